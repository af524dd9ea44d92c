//! The documents that hold IDs.

use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::Number;

/// The reply to `POST /v1/ids/{name}`. The server prints it without building it, to save an allocation an ID.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Issued {
    /// The IDs, in the order of their issue.
    pub ids: Vec<String>,
    /// With `unique = "period"`: the period within which they are unique.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<String>,
}

/// The reply to `GET /v1/generators/{name}/keys`: some of a dense sequence's counters, in no order.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Keys {
    /// It may be empty though more follow.
    pub keys: Vec<KeyNumber>,
    /// The `cursor` of the next page, or `null` at the end.
    pub next: Option<String>,
}

/// One dense counter. The generator's own has neither `key` nor `key_hex`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeyNumber {
    /// Its key, if that is text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Its key in hex, if not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key_hex: Option<String>,
    /// The period that it counts in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<String>,
    /// Its last number.
    pub current: Number,
}

impl KeyNumber {
    /// The entry for a key of any bytes.
    pub fn new(key: Option<Vec<u8>>, period: Option<String>, last: u64) -> Self {
        let (key, key_hex) = match key.map(String::from_utf8).transpose() {
            Ok(key) => (key, None),
            Err(bytes) => (None, Some(bytes.as_bytes().iter().map(|byte| format!("{byte:02x}")).collect())),
        };
        Self { key, key_hex, period, current: Number(last) }
    }
}

/// The reply to `GET /v1/decode/{id}`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Identified {
    /// The generators that could have made the ID, in order of name.
    pub matches: Vec<Match>,
}

/// What an ID means under one generator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Match {
    /// The generator.
    pub name: String,
    /// The ID, taken apart.
    pub decoded: Decoded,
}

/// The reply to `GET /v1/generators/{name}/current`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Current {
    /// A dense counter's last number, or `null` if it was never used.
    pub current: Option<Number>,
}

/// The reply to `GET /v1/generators/{name}/range`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Bounds {
    /// The lowest ID that can bear a time in the span.
    pub min: Number,
    /// The highest.
    pub max: Number,
}

/// The reply to `GET /v1/generators/{name}/compose`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Composed {
    /// The ID with the time and fields that were given.
    pub id: String,
    /// Always false.
    pub issued: bool,
}

/// The reply to `GET /v1/ids/{name}/{id}`: an ID taken apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Decoded {
    /// The ID in its one spelling.
    pub id: String,
    /// The time that it bears, in Unix milliseconds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unix_ms: Option<i64>,
    /// The same time in RFC 3339.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// A sequence's number, before scrambling and formatting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub n: Option<Number>,
    /// The period of a sequence that resets.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<String>,
    /// The key of a sequence whose format prints it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Why the ID may not be the one that was issued.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The same, with its code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning_reason: Option<fahao_core::Reason>,
    /// A snowflake's fields, or a UUID's version.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub fields: Fields,
    /// With `?holder=true`: the node or client that held a snowflake's worker number then, if that is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holder: Option<String>,
}

impl From<&fahao_core::Decoded> for Decoded {
    fn from(decoded: &fahao_core::Decoded) -> Self {
        Self {
            id: decoded.id(),
            unix_ms: decoded.unix_ms(),
            time: decoded.unix_ms().map(fahao_core::format_time),
            n: decoded.counter().map(Number),
            period: decoded.period().map(String::from),
            key: decoded.key().map(String::from),
            warning: decoded.warning().map(String::from),
            warning_reason: decoded.warning_reason().cloned(),
            fields: Fields(decoded.fields().map(|(name, value)| (name.to_owned(), value)).collect()),
            holder: None,
        }
    }
}

/// An object of names and values that keeps its order, which for a snowflake is from high bits to low.
#[derive(Clone, Debug, Default)]
pub struct Fields(pub Vec<(String, u64)>);

impl Fields {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Fields {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, fahao_core::js_safe(*value))))
    }
}

impl<'de> Deserialize<'de> for Fields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(FieldsVisitor)
    }
}

struct FieldsVisitor;

impl<'de> Visitor<'de> for FieldsVisitor {
    type Value = Fields;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Fields, A::Error> {
        let mut fields = Vec::new();
        while let Some((name, Number(value))) = map.next_entry()? {
            fields.push((name, value));
        }
        Ok(Fields(fields))
    }
}
