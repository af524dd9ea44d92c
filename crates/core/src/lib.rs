//! The pure rules of fahao. Nothing here does I/O or reads a clock.
//!
//! A [`Definition`] is what a user writes. It compiles to a [`Spec`], from which the engine draws raw
//! numbers, and a [`Codec`] maps those one to one onto IDs.
//!
//! ```
//! use fahao_core::{Codec, Definition};
//!
//! let spec = Definition::sequence().format("INV-{n:6}{luhn}").compile()?;
//! let codec = Codec::new(&spec, None)?;
//! let mut id = Vec::new();
//! codec.write(42, 0, &mut id);
//! assert_eq!(id, b"INV-0000422");
//! assert_eq!(codec.decode("INV-0000422")?.number(), Some(42));
//! # Ok::<(), fahao_core::Error>(())
//! ```

pub mod address;
mod calendar;
mod codec;
mod date;
mod decoded;
mod definition;
mod error;
mod ff1;
mod format;
mod key_pattern;
mod layout;
mod pasted;
mod reason;
mod scramble;
mod source;
mod spec;
mod time;
mod uuid;
mod warnings;
mod words;
mod workers;
mod zone;

pub use calendar::Calendar;
pub use codec::{Codec, Origin};
pub use date::Date;
pub use decoded::Decoded;
pub use definition::{
    Change, Definition, KindName, MAX_PERIODS_IN_REACH, Order, Patch, Reset, Scramble, Unique,
};
pub use error::{Error, ErrorKind, Result};
#[doc(hidden)]
pub use ff1::{Ff1, Tweak};
pub use format::digits::write_decimals;
pub use key_pattern::KeyPattern;
pub use layout::{ExplainedField, Explanation, Layout, plausible_presets, preset_names};
pub use pasted::{clean_id, parse_id, tidy_id};
#[doc(hidden)]
pub use reason::Reason;
pub use scramble::{fingerprint, parse_key};
pub use source::{Source, System};
pub use spec::{Keyed, Kind, SequenceSpec, SnowflakeSpec, Spec};
pub use time::{format_duration, format_time, parse_duration, parse_time};
pub use uuid::{
    decode_by_shape, decode_ksuid, decode_object_id, decode_type_id, decode_ulid, decode_uuid, write_ulid,
    write_uuid,
};
pub use words::{check_name, nearest};
pub use workers::WorkerSet;
pub use zone::parse_span;

/// How to replace a generator without repeating its IDs. Another name alone does not do that.
pub const SUCCESSOR: &str = "move to a new generator whose IDs cannot equal this one's, such as one whose \
    `format` begins with another letter";

/// The highest integer ID. Bit 63 stays clear, so IDs fit a signed 64-bit column.
pub const MAX_ID: u64 = i64::MAX as u64;

/// The highest integer that JavaScript holds exactly.
const MAX_JS_INTEGER: u64 = (1 << 53) - 1;

/// A number whose low `bits` bits are set.
const fn low_bits(bits: u32) -> u64 {
    if bits == 0 { 0 } else { u64::MAX >> (64 - bits) }
}

/// A JSON number, or a string where JavaScript would round it.
pub fn js_safe(number: u64) -> serde_json::Value {
    if number > MAX_JS_INTEGER { number.to_string().into() } else { number.into() }
}
