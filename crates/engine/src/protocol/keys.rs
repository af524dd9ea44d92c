//! Where each record lives.

use fahao_store::Key;

pub(crate) const CLUSTER: &str = "cluster";
pub(crate) const GENERATORS: &str = "generators";
pub(crate) const NODES: &str = "nodes";
pub(crate) const TURNS: &str = "turns";
pub(crate) const LEASES: &str = "leases";
pub(crate) const ROSTER: &str = "roster";
pub(crate) const RECEIPTS: &str = "receipts";
pub(crate) const DEPARTURES: &str = "departures";

// A generator's name follows each of these.
pub(crate) const COUNTERS: &str = "counters/";
pub(crate) const DENSE: &str = "dense/";
pub(crate) const WORKERS: &str = "workers/";
pub(crate) const REPLIES: &str = "replies/";
pub(crate) const FAMILIES: [&str; 4] = [COUNTERS, DENSE, WORKERS, REPLIES];

/// The namespaces that a move copies whole, beside each generator's own.
pub(crate) const MOVED: [&str; 3] = [RECEIPTS, TURNS, LEASES];

pub(crate) fn identity() -> Key {
    Key::new(CLUSTER, "identity")
}

pub(crate) fn catalog() -> Key {
    Key::new(CLUSTER, "catalog")
}

pub(crate) fn generator(name: &str) -> Key {
    Key::new(GENERATORS, name)
}

/// A trend sequence has a counter for each period, and a keyed one for each section. Any other strict generator has
/// only counter 0, which holds its period.
pub(crate) fn counter(generator: &str, number: u32) -> Key {
    Key::new(format!("{COUNTERS}{generator}"), number.to_string())
}

pub(crate) fn worker(generator: &str, worker: u64) -> Key {
    Key::new(format!("{WORKERS}{generator}"), worker.to_string())
}

/// The number in the name of a [`worker`] key.
pub(crate) fn worker_number(name: &[u8]) -> Option<u64> {
    str::from_utf8(name).ok()?.parse().ok()
}

/// Whether the record under `key` holds a high-water mark.
pub(crate) fn is_mark(key: &Key) -> bool {
    [COUNTERS, DENSE, WORKERS].iter().any(|family| key.namespace.starts_with(family))
}

pub(crate) fn is_reply(key: &Key) -> bool {
    key.namespace.starts_with(REPLIES)
}

pub(crate) fn lease(name: &str) -> Key {
    Key::new(LEASES, name)
}

pub(crate) fn seat(node: &str) -> Key {
    Key::new(ROSTER, node)
}

pub(crate) fn departure(seat: &str) -> Key {
    Key::new(DEPARTURES, seat)
}

pub(crate) fn receipt(name: &str) -> Key {
    Key::new(RECEIPTS, name)
}

/// The record that says how far old receipts have been removed.
pub(crate) fn swept() -> Key {
    Key::new(CLUSTER, "swept")
}
