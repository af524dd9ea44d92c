//! Everything that fahao stores, and where. A value is a format version, a space, and JSON.

use std::collections::BTreeMap;

use fahao_core::{Definition, Error, Result};
use fahao_store::{Key, Record};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

/// How many periods keep their floor: enough for any node whose clock is a period off.
const FLOORS_KEPT: usize = 4;

pub(crate) const CLUSTER: &str = "cluster";
pub(crate) const GENERATORS: &str = "generators";
pub(crate) const NODES: &str = "nodes";
pub(crate) const COUNTERS: &str = "counters/";
pub(crate) const DENSE: &str = "dense/";
pub(crate) const WORKERS: &str = "workers/";
pub(crate) const REPLIES: &str = "replies/";
pub(crate) const TURNS: &str = "turns";

pub(crate) fn identity_key() -> Key {
    Key::new(CLUSTER, "identity")
}

pub(crate) fn catalog_key() -> Key {
    Key::new(CLUSTER, "catalog")
}

pub(crate) fn generator_key(name: &str) -> Key {
    Key::new(GENERATORS, name)
}

/// Whether the records of `folder` are [`Mark`]s.
pub(crate) fn holds_marks(folder: &str) -> bool {
    [COUNTERS, DENSE, WORKERS].iter().any(|family| folder.starts_with(family))
}

/// Which cluster this is, and whether it may issue. Every grant is conditional on this record.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) id: String,
    /// Identities that the store lost and that a survivor brought back.
    pub(crate) former_ids: Vec<String>,
    /// Where a store that is a file was.
    pub(crate) place: Option<String>,
    /// Why nobody may issue.
    pub(crate) halted: Option<String>,
    pub(crate) recoveries: Vec<Recovery>,
}

impl Identity {
    pub(crate) fn answers_to(&self, id: &str) -> bool {
        self.id == id || self.former_ids.iter().any(|former| former == id)
    }
}

/// Every counter skips `margin` numbers when it is next written, so recovering takes one write.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Recovery {
    pub(crate) at_ms: i64,
    pub(crate) margin: u64,
}

/// Changes with every definition, so that a node polls one record however many generators there are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Catalog {
    /// The generator that each of the last writes changed, oldest first.
    pub(crate) recent: Vec<String>,
    pub(crate) claims: Vec<Claim>,
}

/// A `redis_keys` pattern that a generator has, or once had.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub(crate) pattern: String,
    pub(crate) generator: String,
    pub(crate) active: bool,
}

/// A generator. Every grant is conditional on this record too. It is never removed.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct GeneratorRecord {
    pub(crate) definition: Definition,
    pub(crate) deleted: bool,
    pub(crate) born_ms: i64,
    /// How many recoveries came well before it, which its counters need not skip.
    pub(crate) born_after: usize,
    /// How many recoveries and edits came before this version. Repairs raise the write count, but not this.
    #[serde(default)]
    pub(crate) edition: (usize, u64),
    pub(crate) scramble_key: Option<[u8; 32]>,
    pub(crate) key_fingerprint: Option<String>,
    /// The lowest number that may be granted, by period.
    pub(crate) floors: BTreeMap<u32, u64>,
    /// Every `redis_keys` pattern that it ever had.
    pub(crate) patterns: Vec<String>,
}

impl GeneratorRecord {
    pub(crate) fn raise_floor(&mut self, period: u32, floor: u64) {
        raise_floor(&mut self.floors, period, floor);
    }
}

pub(crate) fn raise_floor(floors: &mut BTreeMap<u32, u64>, period: u32, floor: u64) {
    let kept = floors.entry(period).or_default();
    *kept = floor.max(*kept);
    while floors.len() > FLOORS_KEPT {
        floors.pop_first();
    }
}

/// How far a counter, or a worker number's time, has been granted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// The lowest number, or tick, that nobody has been granted.
    pub(crate) next: u64,
    /// Where the last holder's unbroken holding began. A give-back stops here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) from: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) period: u32,
    /// How many recoveries `next` has skipped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) recoveries: usize,
    /// A random name that only the holder of a window or lease writes, so a record that bears it is the
    /// holder's own last write, even one whose reply was lost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) holder: Option<String>,
    /// The client that a window is lent to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) client: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) lease: Option<Lease>,
}

/// The terms on which a strict sequence is owned.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lease {
    pub(crate) address: String,
    pub(crate) length_us: u64,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = format!("{FORMAT} ").into_bytes();
    serde_json::to_writer(&mut bytes, value).expect("records hold only what JSON can");
    bytes
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    let damaged =
        || Error::unavailable("a stored record is damaged; restore the store, then run `fahao recover`");
    let (format, json) = bytes.split_at(bytes.iter().position(|byte| *byte == b' ').ok_or_else(damaged)?);
    match str::from_utf8(format).ok().and_then(|digits| digits.parse::<u32>().ok()) {
        Some(FORMAT) => serde_json::from_slice(json).map_err(|_| damaged()),
        Some(newer) if newer > FORMAT => Err(Error::unavailable(format!(
            "a stored record has format {newer}, and this fahao reads up to {FORMAT}; upgrade fahao"
        ))),
        _ => Err(damaged()),
    }
}

pub(crate) fn decode_some<T: DeserializeOwned>(record: Option<&Record>) -> Result<Option<T>> {
    record.map(|record| decode(&record.value)).transpose()
}

/// The text of a file in the data folder: a checksum, then a stored value, on one line.
pub(crate) fn seal(value: &impl Serialize) -> Vec<u8> {
    let value = encode(value);
    [format!("{:08x} ", crc32fast::hash(&value)).as_bytes(), &value, b"\n"].concat()
}

/// What [`seal`] wrote: `None` if it is torn, and an error if it is of a newer format.
pub(crate) fn unseal<T: DeserializeOwned>(bytes: &[u8]) -> Result<Option<T>> {
    let line = bytes.split(|byte| *byte == b'\n').next().unwrap_or_default();
    let whole = line
        .split_at_checked(9)
        .filter(|(sum, value)| *sum == format!("{:08x} ", crc32fast::hash(value)).as_bytes());
    whole.map(|(_, value)| decode(value)).transpose()
}
