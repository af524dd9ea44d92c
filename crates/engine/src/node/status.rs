//! What a node says of itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::host::ClockStatus;
use crate::kinds::GeneratorStatus;
use crate::protocol::format::{self, Stored};

/// How one node is doing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// A random name for this run of the node.
    pub node: String,
    /// The cluster's random name, and any that it had before its store was emptied.
    #[serde(default)]
    pub cluster: Vec<String>,
    /// The format of the cluster's store, which `upgrade` raises.
    #[serde(default = "format::first")]
    pub format: u32,
    /// Which site this is and what share it has, once the cluster has been split.
    #[serde(default)]
    pub site: Option<String>,
    /// Why the store cannot be reached.
    pub store_error: Option<String>,
    /// Why issuing has stopped until a recovery.
    pub halted: Option<String>,
    /// The store's servers, and whatever grants are waiting for.
    #[serde(default)]
    pub failover: FailoverStatus,
    /// How often it has stopped so.
    pub losses: u64,
    /// How many commits this node has made, apart from its reports.
    pub store_writes: u64,
    /// Its clock.
    pub clock: ClockStatus,
    /// The generators that it has been asked for.
    pub generators: Vec<GeneratorStatus>,
}

/// How a node stands towards a failover of the store.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FailoverStatus {
    /// Rises each time that the store's server restarts, or another takes its place. 0 in format 1.
    pub term: u64,
    /// Why no new grant can be had at present, and what ends the wait.
    pub waiting: Option<String>,
    /// The nodes that a roll call is waiting for.
    pub missing: Vec<String>,
    /// The servers of a store with `replicas=all`.
    pub servers: Vec<ServerStatus>,
    /// What a promotion would put at risk, with its cure.
    pub warning: Option<String>,
}

/// One of the store's servers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ServerStatus {
    /// Its place in the store's URL, or the address that Sentinel knows it by.
    pub name: String,
    /// Where this node reaches it.
    pub address: String,
    /// `primary`, `awaited`, `silent` or `excused`.
    pub standing: String,
}

/// What a node last wrote to the store about itself. Uniqueness does not rest on it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeReport {
    /// A random name for this run of the node.
    pub node: String,
    /// Where other nodes reach it.
    pub address: Option<String>,
    /// Its version of fahao.
    pub version: String,
    /// The highest format of a cluster that it can join.
    #[serde(default = "format::first")]
    pub format: u32,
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

impl NodeReport {
    /// Its address, unless it is of the first format, and so spares no reserve and answers no survey.
    pub(super) fn link_address(&self) -> Option<&str> {
        self.address.as_deref().filter(|_| self.format > format::first())
    }

    /// When it was written, by the time that its node stamps.
    fn written_ms(&self) -> i64 {
        self.wall_ms.saturating_sub(self.clock.offset_ms)
    }

    pub(super) fn aged(self, now_ms: i64) -> Self {
        Self { age_ms: now_ms.saturating_sub(self.written_ms()).max(0), ..self }
    }

    /// Its address and the generators that it has a reserve of.
    pub(super) fn as_peer(&self) -> Option<(&str, Vec<&str>)> {
        let address = self.link_address()?;
        Some((address, self.generators.iter().filter(|it| it.has_stock).map(|it| it.name.as_str()).collect()))
    }
}

/// Leaves out the report that a node left behind when it was killed, once it has started again at the same address.
///
/// Two nodes that run side by side under one address both stay, since the first goes on reporting.
pub(crate) fn without_restarted<T>(mut nodes: Vec<T>, report: impl Fn(&T) -> &NodeReport) -> Vec<T> {
    let mut last_starts = BTreeMap::new();
    for NodeReport { address, started_ms, .. } in nodes.iter().map(&report).filter(|it| it.address.is_some())
    {
        let last = last_starts.entry(address.clone()).or_insert(i64::MIN);
        *last = (*last).max(*started_ms);
    }
    nodes.retain(|node| {
        let report = report(node);
        last_starts
            .get(&report.address)
            .is_none_or(|&last| last == report.started_ms || last < report.written_ms())
    });
    nodes
}

impl Stored for NodeReport {
    const WHAT: &'static str = "a node's report";
}
