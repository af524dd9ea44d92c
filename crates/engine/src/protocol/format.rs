//! How a record is written: its format number, a space, and JSON.
//!
//! Each value is written in the lowest format that can hold it, so a node that cannot read one record still
//! reads the others. The identity's format is the cluster's.

use fahao_core::{Error, Result, reason};
use fahao_store::Record;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The format of a cluster that has been upgraded to this version.
pub(crate) const FORMAT: u32 = 2;

/// Something that is kept in the store or the data folder.
pub(crate) trait Stored: Serialize + DeserializeOwned {
    /// What messages call it.
    const WHAT: &'static str;
    /// The highest format of it that this version reads.
    const NEWEST: u32 = 1;

    /// The lowest format whose readers understand this value.
    fn format(&self) -> u32 {
        1
    }
}

pub(crate) fn encode(value: &impl Stored) -> Vec<u8> {
    let mut bytes = format!("{} ", value.format()).into_bytes();
    serde_json::to_writer(&mut bytes, value).expect("records hold only what JSON can");
    bytes
}

/// A value's format and its JSON.
pub(super) fn split(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let (format, json) = bytes.split_at(bytes.iter().position(|byte| *byte == b' ')?);
    Some((str::from_utf8(format).ok()?.parse().ok().filter(|format| *format > 0)?, json))
}

pub(crate) fn decode<T: Stored>(bytes: &[u8]) -> Result<T> {
    let (what, newest) = (T::WHAT, T::NEWEST);
    let damaged = || {
        let cure = "restore the store from a backup, then run `fahao recover`";
        Error::unavailable(reason!(record_damaged, "{what} is damaged; {cure}")).permanent()
    };
    match split(bytes).ok_or_else(damaged)? {
        (format, _) if format > newest => Err(Error::unavailable(reason!(
            record_too_new,
            "{what} has format {format}, and this fahao reads up to {newest}; upgrade fahao on this machine",
            format,
            newest
        ))
        .permanent()),
        (_, json) => serde_json::from_slice(json).map_err(|error| damaged().caused_by(&error)),
    }
}

pub(crate) fn decode_some<T: Stored>(record: Option<&Record>) -> Result<Option<T>> {
    record.map(|record| decode(&record.value)).transpose()
}

/// The refusal of `feature` by a cluster that may still have nodes of an older format.
pub(crate) fn needs_upgrade(feature: &str) -> Error {
    Error::conflict(reason!(
        needs_upgrade,
        "{feature} needs a newer format than this cluster has; once every node runs this version, run \
         `fahao upgrade`"
    ))
}

/// The text of a file in the data folder: a checksum, then a stored value, on one line.
pub(crate) fn seal(value: &impl Stored) -> Vec<u8> {
    let value = encode(value);
    [format!("{:08x} ", crc32fast::hash(&value)).as_bytes(), &value, b"\n"].concat()
}

/// What [`seal`] wrote: `None` if it is torn, and an error if it is of a newer format.
pub(crate) fn unseal<T: Stored>(bytes: &[u8]) -> Result<Option<T>> {
    let line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let whole = line
        .split_at_checked(9)
        .filter(|(sum, value)| *sum == format!("{:08x} ", crc32fast::hash(value)).as_bytes());
    whole.map(|(_, value)| decode(value)).transpose()
}

/// Fields at their defaults are left out, so that older versions see the JSON that they know.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The format of whatever does not state one.
pub(crate) fn first() -> u32 {
    1
}
