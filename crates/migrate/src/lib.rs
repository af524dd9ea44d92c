//! Moving to fahao from another ID generator.
//!
//! [`ForeignCounters`] lets the engine take ranges from a counter that Leaf, tinyid, ecp-uid, CosId or a Redis
//! client still uses, and fence it. [`import`] reads those systems and plans the generators that replace them.
//!
//! Each database is reached through the cargo feature of its name: `mysql`, `postgres`, `redis` or `zookeeper`.
//! The API is the same without them, and a call that needs a missing one fails, naming it.
#![cfg_attr(
    not(all(feature = "mysql", feature = "postgres", feature = "redis", feature = "zookeeper")),
    allow(unused, reason = "the databases share code, and a build without one leaves some of that unused")
)]

#[cfg(feature = "__link")]
mod connector;
mod counter;
pub mod import;
mod names;

pub use counter::{Counter, Counters, ForeignCounters};
pub use names::generator_name;

fn scheme(url: &str) -> String {
    let url = fahao_core::address::native(url).unwrap_or_else(|_| url.into());
    url.trim().split_once("://").map_or_else(String::new, |(scheme, _)| scheme.to_ascii_lowercase())
}

/// The error for a database whose cargo feature is off.
#[cfg(not(all(feature = "mysql", feature = "postgres", feature = "redis", feature = "zookeeper")))]
fn not_built(feature: &str) -> fahao_core::Error {
    fahao_core::Error::invalid(format!(
        "this build cannot reach an old system in {feature}: build it with the cargo feature `{feature}`"
    ))
}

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
