//! Moving to fahao from another ID generator.
//!
//! [`ForeignCounters`] lets the engine take ranges from a counter that Leaf, tinyid, ecp-uid, CosId or a Redis
//! client still uses, and fence it. [`import`] reads those systems and plans the generators that replace them.

mod counter;
pub mod import;
mod link;
mod names;

pub use counter::{Counter, Counters, ForeignCounters};
pub use names::generator_name;

/// Another system's text, escaped and cut short, for use in a message.
fn quoted(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let mut shown = String::from('"');
    for chunk in text[..text.len().min(400)].utf8_chunks() {
        shown.extend(chunk.valid().escape_debug());
        shown.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    shown + "\""
}
