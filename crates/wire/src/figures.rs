//! The documents that a dashboard is drawn from.

use std::collections::BTreeMap;

use fahao_engine::{ClockStatus, GeneratorStatus, Status};
use serde::{Deserialize, Serialize};

use crate::Number;

/// The reply to `GET /v1/cluster`. Its figures are sums over the nodes that answered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterFigures {
    /// The node that was asked, without its generators.
    pub node: Status,
    /// What needs an operator.
    pub health: Health,
    /// The IDs a second that nodes issue.
    pub rate: f64,
    /// The numbers a second that clients reserved over the last five minutes.
    pub reserved_rate: f64,
    /// How many worker numbers clients hold.
    pub clients: u64,
    /// The least time left of any generator that is not exhausted.
    pub seconds_left: Option<f64>,
    /// That generator's name.
    pub shortest: Option<String>,
    /// Each node once, in order of address.
    pub nodes: Vec<NodeFigures>,
    /// Every generator that some node has loaded, in order of name.
    pub generators: Vec<GeneratorFigures>,
}

/// Whether the cluster needs an operator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Health {
    /// `healthy`, or the severity of the worst finding.
    pub verdict: String,
    /// At most 100, the worst first.
    pub findings: Vec<Finding>,
    /// How many more there are.
    pub omitted: usize,
}

/// One thing that is wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Its name, which outlasts changes to the wording.
    pub code: String,
    /// `warning`, or `critical` if calls fail or soon will.
    pub severity: String,
    /// The values in `detail`.
    pub params: BTreeMap<String, String>,
    /// The cause and the cure, in English.
    pub detail: String,
}

/// One node of a cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NodeFigures {
    /// A random name for this run of the node.
    pub node: String,
    /// Where other nodes reach it.
    pub address: Option<String>,
    /// Its version of fahao.
    pub version: String,
    /// The highest format of a cluster that it can join.
    pub format: u32,
    /// When it started, in Unix milliseconds.
    pub started_ms: i64,
    /// Its wall clock when it answered, or else when it last reported.
    pub wall_ms: i64,
    /// How long ago that was.
    pub age_ms: i64,
    /// The database server that it was talking to.
    pub store_server: String,
    /// Its clock.
    pub clock: ClockStatus,
    /// `answered`; `unreachable` or `unasked` if it only reports to the store; `silent` if it does neither.
    pub state: String,
    /// The IDs a second that it issues, if it answered.
    pub rate: Option<f64>,
    /// Why it cannot reach the store.
    pub store_error: Option<String>,
    /// How many generators it has loaded.
    pub generator_count: usize,
    /// At most 64 of them, those with the least time left first.
    pub generators: Vec<GeneratorOnNode>,
}

/// How one generator is doing on one node.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GeneratorOnNode {
    /// What it holds.
    #[serde(flatten)]
    pub status: GeneratorStatus,
    /// The IDs that the node has issued since it started.
    pub issued: Number,
    /// The same, a second.
    pub rate: f64,
}

/// How one generator is doing in the whole cluster.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GeneratorFigures {
    /// Its name.
    pub name: String,
    /// `snowflake`, `trend`, `strict`, `dense`, `uuid` or `ulid`.
    pub kind: String,
    /// The IDs that nodes have issued, each since it started.
    pub issued: Number,
    /// The same, a second.
    pub rate: f64,
    /// The numbers that clients have reserved, those that they gave back included.
    pub reserved: Number,
    /// The same, a second, over the last five minutes.
    pub reserved_rate: f64,
    /// How many of its worker numbers clients hold.
    pub clients: u64,
    /// How long until the next node runs out without the store, or 0 once all have. Only a snowflake or a trend
    /// sequence has a reserve.
    pub seconds_left: Option<f64>,
    /// The share of its counter, or of the present period, that has been reserved.
    pub share_used: Option<f64>,
    /// When its layout runs out of time, in Unix milliseconds.
    pub ends_ms: Option<i64>,
    /// Whether the store has no number left, and some node refuses calls for that reason.
    pub exhausted: bool,
    /// How many nodes have it loaded.
    pub nodes: usize,
    /// The node that owns a strict generator, or those that own a keyed one's sections.
    pub owners: Vec<String>,
}

/// The reply to `GET /v1/caller`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rights {
    /// The token's name, or `anonymous`.
    pub name: String,
    /// Whether the caller was let in with no token.
    pub anonymous: bool,
    /// The token's `allow`.
    pub scopes: Vec<String>,
    /// The token's `generators`.
    pub patterns: Vec<String>,
    /// Of `monitor`, `preview`, `create`, `identify` and `recover`.
    pub may: Vec<String>,
    /// The generators that it covers. A caller who may only issue is told of none.
    pub generators: Vec<GeneratorRights>,
}

/// What the caller may do with one generator.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GeneratorRights {
    /// Its name.
    pub name: String,
    /// As in [`GeneratorFigures`].
    pub kind: String,
    /// Of `issue`, `decode`, `describe`, `counter`, `edit`, `advance` and `delete`.
    pub may: Vec<String>,
}

/// The reply to `GET /v1/generators/{name}/counter`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Counter {
    /// What a trend or strict sequence was last raised above, in the present period.
    pub floor: Option<Number>,
    /// A dense sequence's last number. Any other has issued nothing above this in the present period.
    pub current: Option<Number>,
    /// Whether `current` is the last number issued.
    pub exact: bool,
    /// The counter's limit.
    pub last: Number,
}
