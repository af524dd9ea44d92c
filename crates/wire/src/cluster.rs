//! The documents about the whole cluster.

use std::collections::BTreeMap;

use fahao_engine::{Loan, NodeReport, Status};
use serde::{Deserialize, Serialize};

use crate::Number;

/// The reply to `GET /v1/status`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ClusterStatus {
    /// The node that answered, as it is now.
    pub node: Status,
    /// What every node last reported. Empty while the store is down.
    pub nodes: Vec<NodeReport>,
    /// How many IDs the node that answered has issued from each generator since it started.
    pub issued: BTreeMap<String, u64>,
    /// The worker numbers that clients hold, if they were asked for and the store answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clients: Option<Vec<Loan>>,
}

/// The body of `POST /v1/recover`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Recover {
    /// How many numbers every counter skips.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub margin: Option<Number>,
    /// Margins by generator: numbers for a sequence, and seconds for a snowflake.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub margins: BTreeMap<String, Number>,
    /// The site whose store it is, where a lost split leaves that in doubt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
}

/// The reply to `POST /v1/generators/{name}/lift`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lifted {
    /// Always true.
    pub lifted: bool,
}

/// The reply to [`Recover`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Recovered {
    /// Always true.
    pub recovered: bool,
}

/// The body of `POST /v1/excuse`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Excuse {
    /// The replica's name, as the status has it.
    pub server: String,
}

/// The reply to [`Excuse`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Excused {
    /// The replica that commits no longer wait for.
    pub excused: String,
}

/// The reply to `POST /v1/upgrade`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Upgraded {
    /// False if the store had the node's format already.
    pub upgraded: bool,
}
