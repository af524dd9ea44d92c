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
