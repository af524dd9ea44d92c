use fahao_core::SequenceSpec;
use serde::{Deserialize, Serialize};

use crate::{ClockStatus, Run};

/// How one node is doing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// A random name for this run of the node.
    pub node: String,
    /// Why the store cannot be reached.
    pub store_error: Option<String>,
    /// Why issuing has stopped until a recovery.
    pub halted: Option<String>,
    /// How often it has stopped so.
    pub losses: u64,
    /// How many commits this node has made, apart from its reports.
    pub store_writes: u64,
    /// Its clock.
    pub clock: ClockStatus,
    /// The generators that it has been asked for.
    pub generators: Vec<GeneratorStatus>,
}

/// How one generator is doing on one node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GeneratorStatus {
    /// Its name.
    pub name: String,
    /// `snowflake`, `trend`, `strict`, `dense`, `uuid` or `ulid`.
    pub kind: String,
    /// Whether it can issue from memory now.
    pub has_stock: bool,
    /// How long it would go on without the store, at recent demand.
    pub seconds_left: Option<f64>,
    /// A trend sequence's next number on this node, and one above the highest that the node holds.
    pub stock: Option<(u64, u64)>,
    /// The worker numbers that it holds.
    pub workers: Vec<u64>,
    /// The share of the counter, or of its present period, that is gone.
    pub share_used: Option<f64>,
    /// When its layout runs out of time, in Unix milliseconds.
    pub ends_ms: Option<i64>,
    /// Whether this node owns the strict sequence.
    pub owner: bool,
    /// How many changes of owner this node has seen.
    pub owner_changes: u64,
}

impl GeneratorStatus {
    pub(crate) fn note_share(&mut self, spec: &SequenceSpec, left: u64) {
        self.share_used = Some((1.0 - left as f64 / Run::rest_of(spec, 0, 0).count.max(1) as f64).max(0.0));
    }
}

/// What a node last wrote to the store about itself. Nothing but diagnosis and the clock witness rests on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeReport {
    /// A random name for this run of the node.
    pub node: String,
    /// Where other nodes reach it.
    pub address: Option<String>,
    /// Its version of fahao.
    pub version: String,
    /// When it started, in Unix milliseconds.
    pub started_ms: i64,
    /// Its wall clock when it wrote.
    pub wall_ms: i64,
    /// How long ago that was, by the reader's time.
    pub age_ms: i64,
    /// The database server that it was talking to.
    pub store_server: String,
    /// Its clock.
    pub clock: ClockStatus,
    /// Its generators: at most 64, those with the least time left first.
    pub generators: Vec<GeneratorStatus>,
}
