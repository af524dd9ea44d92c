//! The documents that nodes send.

use std::collections::BTreeMap;
use std::fmt::Display;

use fahao_core::{Definition, Error, MAX_ID, Result};
use serde::de::{self, DeserializeOwned};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

pub(crate) fn read<T: DeserializeOwned>(reply: &[u8]) -> Result<T> {
    serde_json::from_slice(reply).map_err(malformed)
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap_or_default()
}

/// Retryable, since the next node may do better.
pub(crate) fn malformed(why: impl Display) -> Error {
    Error::unavailable(format!("the reply is malformed ({why}): check that this is a fahao node's HTTP port"))
}

pub(crate) fn integer(text: String) -> Option<u64> {
    text.parse().ok().filter(|&id| id <= MAX_ID)
}

/// A whole number, as a string or as JSON's own.
pub(crate) struct Number(pub u64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let number = value.as_u64().or_else(|| value.as_str()?.parse().ok());
        number.map(Self).ok_or_else(|| de::Error::custom("expected a whole number"))
    }
}

/// A node's time in Unix milliseconds, before the year 10000.
pub(crate) struct Time(pub i64);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match i64::deserialize(deserializer)? {
            unix_ms @ 0..253_402_300_800_000 => Ok(Self(unix_ms)),
            _ => Err(de::Error::custom("expected a time")),
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Terms {
    pub local: bool,
    pub integer: bool,
    pub order: Option<String>,
    pub definition: Option<Definition>,
    pub now_ms: Time,
}

#[derive(Deserialize)]
pub(crate) struct Issued {
    pub ids: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) struct Problem {
    pub code: String,
    pub detail: String,
}

/// What every reply to `reserve` holds.
#[derive(Deserialize)]
pub(crate) struct Reserved {
    pub now_ms: Time,
    #[serde(default)]
    pub lost: bool,
}

#[derive(Deserialize)]
pub(crate) struct Range {
    pub first: Number,
    pub count: u64,
    pub increment: u64,
    pub period: u32,
    pub receipt: String,
    pub left: Number,
}

#[derive(Deserialize)]
pub(crate) struct Window {
    pub worker: u64,
    pub from: Number,
    pub until: Number,
    pub receipt: String,
}

/// An ID taken apart.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Decoded {
    /// The ID in its one spelling.
    pub id: String,
    /// The time that it bears, in Unix milliseconds.
    pub unix_ms: Option<i64>,
    /// A snowflake's fields, or a UUID's version.
    #[serde(default, deserialize_with = "fields")]
    pub fields: BTreeMap<String, u64>,
    /// A sequence's number, before scrambling and formatting.
    #[serde(default, deserialize_with = "number")]
    pub n: Option<u64>,
    /// The period of a sequence that resets, such as `2026-12-25`.
    pub period: Option<String>,
}

fn fields<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, u64>, D::Error> {
    let fields = BTreeMap::<String, Number>::deserialize(deserializer)?;
    Ok(fields.into_iter().map(|(name, value)| (name, value.0)).collect())
}

fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    Number::deserialize(deserializer).map(|number| Some(number.0))
}
