use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value;

/// A whole number that may need 64 bits. It is written as a string, because JavaScript rounds integers above
/// 2^53, and read from a string or from JSON's own number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Number(pub u64);

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.to_string(),
        };
        let text = text.trim();
        // `parse` would accept a plus sign.
        text.parse().ok().filter(|_| !text.starts_with('+')).map(Self).ok_or_else(|| {
            let shown = text[..text.floor_char_boundary(128)].escape_debug();
            de::Error::custom(format!("the value must be a whole number below 2^64, not `{shown}`"))
        })
    }
}
