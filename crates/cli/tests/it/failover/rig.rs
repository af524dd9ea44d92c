//! Nodes on a replica set, and what they say of it.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use fahao_testkit::{ReplicaSet, StoreKind};
use serde_json::Value;

use crate::cluster::rig::{Journal, Stream, node_on, start_together};
use crate::support::{Node, wait_until};

/// A kind of replica set.
#[derive(Clone, Copy, Debug)]
pub enum SetUp {
    Listed(StoreKind),
    Sentinel,
}

impl SetUp {
    pub fn start(self, servers: usize) -> ReplicaSet {
        match self {
            Self::Listed(kind) => ReplicaSet::start(kind, servers),
            Self::Sentinel => ReplicaSet::start_with_sentinel(servers),
        }
    }
}

/// Declares a module of tests that call `$body` with each set-up.
macro_rules! on_every_set_up {
    ($body:ident) => {
        mod $body {
            use $crate::failover::rig::SetUp;

            fn listed(kind: fahao_testkit::StoreKind) {
                super::$body(SetUp::Listed(kind));
            }

            mod listed {
                $crate::cluster::rig::on_servers!(listed: mysql postgres redis);
            }

            #[test]
            #[ignore = "needs redis-server"]
            fn sentinel() {
                super::$body(SetUp::Sentinel);
            }
        }
    };
}

pub(crate) use on_every_set_up;

/// Starts a node on each URL, and waits until the new cluster has upgraded itself and grants.
pub fn nodes_on(urls: impl IntoIterator<Item = String>, streams: &[Stream]) -> Vec<Node> {
    let nodes = start_together(urls.into_iter().map(|url| node_on(&url, streams)));
    wait_for_grants(&nodes);
    nodes
}

pub fn wait_for_grants(nodes: &[Node]) {
    wait_until("every node to grant in a term", || nodes.iter().all(|node| granting_term(node).is_some()));
}

/// The node's term, unless it is holding grants back. It is read from the metrics, which touch no store.
pub fn granting_term(node: &Node) -> Option<u64> {
    let page = node.http().get("/metrics").body;
    let is_granting = sample(&page, "grants_held") == 0 && sample(&page, "store_up") == 1;
    Some(sample(&page, "store_term")).filter(|&term| term > 0 && is_granting)
}

/// The value of a metric, named without `fahao_` and with its labels.
pub fn metric(node: &Node, name: &str) -> u64 {
    sample(&node.http().get("/metrics").body, name)
}

fn sample(page: &str, name: &str) -> u64 {
    let value =
        page.lines().find_map(|line| line.strip_prefix("fahao_")?.strip_prefix(name)?.strip_prefix(' '));
    value.unwrap_or_else(|| panic!("no {name} in {page}")).parse().unwrap()
}

/// The node's own part of `/v1/status`.
pub fn status(node: &Node) -> Value {
    node.http().get("/v1/status").json()["node"].take()
}

/// Waits until every node gives the server `name` this standing.
pub fn wait_for_standing(nodes: &[Node], name: &str, standing: &str) {
    let has_it = |node| {
        let status = status(node);
        status["failover"]["servers"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["name"] == name && it["standing"] == standing)
    };
    wait_until(&format!("server {name} to be {standing}"), || nodes.iter().all(has_it));
}

/// Waits until commits wait for every replica, and each has all that the nodes have written.
pub fn wait_for_replicas(set: &ReplicaSet, nodes: &[Node]) {
    wait_for_standing(nodes, &set.name(set.primary()), "primary");
    for replica in set.others() {
        wait_for_standing(nodes, &set.name(replica), "awaited");
    }
    wait_for_grants(nodes);
    set.others().into_iter().for_each(|replica| set.catch_up(replica));
}

/// Asks one node for IDs until it gives them, always with the same idempotency key if the stream has keys.
pub fn insist(node: &Node, journal: &Journal, stream: &Stream, count: u32) {
    static KEYS: AtomicU64 = AtomicU64::new(0);
    let key = stream.retries.then(|| format!("insist-{}", KEYS.fetch_add(1, Relaxed)));
    let (began, mut http) = (Instant::now(), node.http());
    wait_until(&format!("{} to serve {}", node.url(), stream.name), || {
        journal.call_since(began, &mut http, stream, count, key.as_deref()).unwrap().status == 200
    });
}

/// Waits until the cluster's health has a finding with `code`, and returns its parameters.
pub fn wait_for_finding(node: &Node, code: &str) -> Value {
    let mut found = None;
    wait_until(code, || {
        let findings = node.http().get("/v1/cluster").json()["health"]["findings"].take();
        found = findings.as_array().unwrap().iter().find(|it| it["code"] == code).cloned();
        found.is_some()
    });
    found.unwrap()["params"].take()
}
