//! The primary and one node are cut off, and the replica is promoted for the other node.

use std::net::TcpListener;

use fahao_testkit::{Fate, Proxy, ReplicaSet, StoreKind};

use super::rig::{insist, metric, status, wait_for_grants, wait_for_replicas};
use crate::cluster::rig::{
    Journal, Stream, assert_never_stopped, node_on, on_servers, start_together, wait_for_refusal,
};
use crate::support::Node;

const STREAMS: [Stream; 3] = [Stream::SNOWFLAKE, Stream::TREND, Stream::INVOICES];
/// More than a node has in reserve, so that the call needs a grant.
const MANY: u32 = 50_000;
const DEAD_END: &str = "127.0.0.2";

mod with_replicas_all_only_the_new_primary_grants {
    super::on_servers!(with_replicas_all_only_the_new_primary_grants: mysql postgres redis);
}

mod with_no_option_the_new_primary_waits_for_the_missing_node {
    super::on_servers!(with_no_option_the_new_primary_waits_for_the_missing_node: mysql postgres redis);
}

/// Two zones, each with a node and a server of the same index.
struct Zones {
    nodes: Vec<Node>,
    /// Each node's way to the other zone's server.
    crossings: [Proxy; 2],
    /// Where each node says that it is. Nothing answers there, so neither can draw on the other's reserve.
    _dead_ends: [TcpListener; 2],
    set: ReplicaSet,
    journal: Journal,
}

impl Zones {
    fn start(kind: StoreKind, query: &str) -> Self {
        let (set, journal) = (ReplicaSet::start(kind, 2), Journal::new());
        let ports = [0, 1].map(|at| set.members[at].port());
        let crossings = [ports[1], ports[0]].map(Proxy::start);
        let ways = [[ports[0], crossings[0].port()], [crossings[1].port(), ports[1]]];
        let nodes = ways.map(|ports| node_on(&(set.members[0].url_via(&ports) + query), &STREAMS));
        let _dead_ends = nodes.each_ref().map(|node| TcpListener::bind((DEAD_END, node.http_port)).unwrap());
        let nodes = start_together(nodes.map(|node| node.env("FAHAO_ADVERTISE", DEAD_END)));
        wait_for_grants(&nodes);
        let zones = Self { nodes, crossings, _dead_ends, set, journal };
        zones.serve_all(1);
        zones.set.catch_up(1);
        zones
    }

    fn serve_all(&self, count: u32) {
        for node in &self.nodes {
            STREAMS.iter().for_each(|stream| insist(node, &self.journal, stream, count));
        }
    }

    fn part(&mut self) {
        self.crossings.iter().for_each(Proxy::black_hole);
        self.set.lag(1);
        self.set.promote(1, Fate::Serving);
    }

    /// The old primary is still not fenced, so its node must find the new one by itself.
    fn heal_and_check(self) {
        self.crossings.iter().for_each(Proxy::heal);
        insist(&self.nodes[1], &self.journal, &Stream::INVOICES, 1);
        self.nodes[0].wait_for_log("server 2 has taken over");
        self.serve_all(10);
        self.nodes.iter().for_each(|node| insist(node, &self.journal, &Stream::TREND, MANY));
        self.journal.verify();
        self.journal.assert_no_gap(&Stream::INVOICES);
        assert_never_stopped(&self.nodes);
    }

    /// The first node goes on, and the second refuses until it is heard from.
    fn assert_roll_call_waits(&self) {
        let (name, waiting) = (status(&self.nodes[0])["node"].take(), &self.nodes[1]);
        insist(&self.nodes[0], &self.journal, &Stream::TREND, MANY);
        insist(&self.nodes[0], &self.journal, &Stream::INVOICES, 5);
        let name = name.as_str().unwrap();
        for (stream, count) in [(Stream::INVOICES, 1), (Stream::TREND, MANY)] {
            let refusal = wait_for_refusal(waiting, &self.journal, &stream, count, "`fahao recover`");
            assert!(refusal.body.contains(name), "{}", refusal.body);
        }
        assert_eq!(self.journal.count(&Stream::INVOICES), 7, "the new primary granted");
        assert_eq!(self.journal.call(&mut waiting.http(), &Stream::SNOWFLAKE, 1, None).unwrap().status, 200);
        assert_eq!(["grants_held", "roll_call_missing_nodes"].map(|name| metric(waiting, name)), [1, 1]);
        let shown = waiting.cli(&["status"]).ok();
        assert!(
            shown.contains("WAITING: ") && shown.contains(&format!("missing from the roll call: {name}")),
            "{shown}"
        );
    }
}

fn with_replicas_all_only_the_new_primary_grants(kind: StoreKind) {
    let mut zones = Zones::start(kind, "?replicas=all");
    wait_for_replicas(&zones.set, &zones.nodes);
    let other = status(&zones.nodes[1])["node"].take();
    zones.part();

    let Zones { nodes, journal, .. } = &zones;
    insist(&nodes[1], journal, &Stream::TREND, MANY);
    insist(&nodes[1], journal, &Stream::INVOICES, 5);
    for (stream, count) in [(Stream::INVOICES, 1), (Stream::TREND, MANY)] {
        let refusal = wait_for_refusal(&nodes[0], journal, &stream, count, other.as_str().unwrap());
        assert!(refusal.body.contains("`fahao excuse 2`"), "{}", refusal.body);
    }
    assert_eq!(journal.call(&mut nodes[0].http(), &Stream::SNOWFLAKE, 1, None).unwrap().status, 200);
    zones.heal_and_check();
}

fn with_no_option_the_new_primary_waits_for_the_missing_node(kind: StoreKind) {
    let mut zones = Zones::start(kind, "");
    zones.part();
    zones.assert_roll_call_waits();
    zones.heal_and_check();
}

#[test]
#[ignore = "needs redis-server"]
fn a_zone_that_is_gone_for_good_takes_a_recovery() {
    let mut zones = Zones::start(StoreKind::Redis, "");
    zones.part();
    zones.assert_roll_call_waits();
    zones.nodes[0].kill();
    zones.set.members[0].kill();

    zones.nodes[1].cli(&["recover", "--margin", "100000000"]).ok();
    STREAMS.iter().for_each(|stream| insist(&zones.nodes[1], &zones.journal, stream, 10));
    insist(&zones.nodes[1], &zones.journal, &Stream::TREND, MANY);
    zones.journal.verify();
}

#[test]
#[ignore = "needs redis-server"]
fn a_promoted_server_that_is_made_a_replica_again_confirms_nothing_while_a_node_is_away() {
    let mut zones = Zones::start(StoreKind::Redis, "?replicas=all");
    wait_for_replicas(&zones.set, &zones.nodes);
    let other = status(&zones.nodes[1])["node"].take();
    zones.part();
    insist(&zones.nodes[1], &zones.journal, &Stream::INVOICES, 5);
    zones.nodes[1].pause();

    zones.set.follow(1, 0);
    zones.crossings.iter().for_each(Proxy::heal);
    let Zones { nodes, journal, .. } = &zones;
    let refusal = wait_for_refusal(&nodes[0], journal, &Stream::INVOICES, 5, "restarted or reloaded), and");
    assert!(refusal.body.contains(other.as_str().unwrap()), "{}", refusal.body);
    journal.verify();
}
