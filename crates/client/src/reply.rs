//! Reading what nodes send, and checking it before it is believed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt::Display;

use fahao_core::{Error, MAX_ID, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// The first instant of the year 10000, in Unix milliseconds.
const END_OF_TIME_MS: i64 = 253_402_300_800_000;

pub(crate) fn read<T: DeserializeOwned>(reply: &[u8]) -> Result<T> {
    serde_json::from_slice(reply).map_err(malformed)
}

/// Retryable, since the next node may do better.
pub(crate) fn malformed(why: impl Display) -> Error {
    Error::unavailable(format!("the reply is malformed ({why}): check that this is a fahao node's HTTP port"))
}

/// What a caller takes an ID as.
pub(crate) trait Id: Send + Sync + Sized + 'static {
    fn read(text: &str) -> Option<Self>;
}

impl Id for u64 {
    fn read(text: &str) -> Option<Self> {
        text.parse().ok().filter(|&id| id <= MAX_ID)
    }
}

impl Id for String {
    fn read(text: &str) -> Option<Self> {
        Some(text.into())
    }
}

/// The `count` IDs of an [`Issued`](fahao_wire::Issued), without a string made for each.
pub(crate) fn ids<T: Id>(reply: &[u8], count: u32) -> Result<Vec<T>> {
    #[derive(Deserialize)]
    struct Text<'a>(#[serde(borrow)] Cow<'a, str>);
    #[derive(Deserialize)]
    struct Issued<'a> {
        #[serde(borrow)]
        ids: Vec<Text<'a>>,
    }
    let Issued { ids } = serde_json::from_slice(reply).map_err(malformed)?;
    let ids = ids.iter().map(|Text(text)| T::read(text)).collect::<Option<Vec<_>>>();
    ids.filter(|ids| ids.len() == count as usize).ok_or_else(|| malformed("it lacks the IDs asked for"))
}

/// A node's time is the witness of this machine's clock, so a wild one must not be taken.
pub(crate) fn check_time(now_ms: i64) -> Result<()> {
    if (0..END_OF_TIME_MS).contains(&now_ms) { Ok(()) } else { Err(malformed("`now_ms` is not a time")) }
}

/// An ID taken apart.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "fahao_wire::Decoded")]
#[non_exhaustive]
pub struct Decoded {
    /// The ID in its one spelling.
    pub id: String,
    /// The time that it bears, in Unix milliseconds.
    pub unix_ms: Option<i64>,
    /// A snowflake's fields, or a UUID's version.
    pub fields: BTreeMap<String, u64>,
    /// A sequence's number, before scrambling and formatting.
    pub n: Option<u64>,
    /// The period of a sequence that resets, such as `2026-12-25`.
    pub period: Option<String>,
    /// The key of a sequence whose format prints it.
    pub key: Option<String>,
}

#[doc(hidden)]
impl From<fahao_wire::Decoded> for Decoded {
    fn from(decoded: fahao_wire::Decoded) -> Self {
        let fahao_wire::Decoded { id, unix_ms, n, period, key, fields, .. } = decoded;
        Self { id, unix_ms, fields: fields.0.into_iter().collect(), n: n.map(|n| n.0), period, key }
    }
}
