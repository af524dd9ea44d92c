//! A promotion without `replicas=all`, which loses heartbeats or grants.

use std::thread::sleep;
use std::time::Duration;

use fahao_testkit::{Fate, ReplicaSet, StoreKind};

use super::rig::{granting_term, insist, metric, nodes_on, status, wait_for_finding};
use crate::cluster::rig::{Journal, Stream, assert_never_stopped, on_servers, start, wait_for_refusal};
use crate::support::{Node, wait_until};

const UUID: Stream = Stream::OTHERS[2];
const STREAMS: [Stream; 4] = [Stream::SNOWFLAKE, Stream::TREND, UUID, Stream::INVOICES];

mod lost_heartbeats_stop_nothing {
    super::on_servers!(lost_heartbeats_stop_nothing: mysql postgres redis);
}

mod a_paused_node_is_waited_for {
    super::on_servers!(a_paused_node_is_waited_for: mysql postgres redis);
}

mod a_killed_node_knows_of_its_lost_grant {
    super::on_servers!(a_killed_node_knows_of_its_lost_grant: mysql postgres redis);
}

/// Two nodes that have served every stream, and a replica that has all of that and gets no more.
fn with_a_lagging_replica(kind: StoreKind) -> (ReplicaSet, Vec<Node>, Journal) {
    let (set, journal) = (ReplicaSet::start(kind, 2), Journal::new());
    let nodes = nodes_on([set.url(), set.url()], &STREAMS);
    nodes.iter().for_each(|node| STREAMS.iter().for_each(|stream| insist(node, &journal, stream, 1)));
    set.catch_up(1);
    set.lag(1);
    (set, nodes, journal)
}

fn lost_heartbeats_stop_nothing(kind: StoreKind) {
    let (mut set, nodes, journal) = with_a_lagging_replica(kind);
    let term = metric(&nodes[0], "store_term");
    sleep(Duration::from_secs(4));
    set.promote(1, Fate::Killed);
    for node in &nodes {
        wait_until("the new term", || {
            for stream in [Stream::SNOWFLAKE, Stream::TREND, UUID] {
                let answer = journal.call(&mut node.http(), &stream, 1, None).unwrap();
                assert_eq!(answer.status, 200, "{}", answer.body);
            }
            granting_term(node).is_some_and(|now| now > term)
        });
        insist(node, &journal, &Stream::INVOICES, 1);
    }
    journal.verify();
    journal.assert_no_gap(&Stream::INVOICES);
    assert_never_stopped(&nodes);
}

/// Loses a grant of 500 numbers to the first node, which is `hit` at once. The second must not issue them again.
fn lose_a_grant(kind: StoreKind, hit: fn(&mut Node)) -> (ReplicaSet, Vec<Node>, Journal) {
    let (mut set, mut nodes, journal) = with_a_lagging_replica(kind);
    let name = status(&nodes[0])["node"].take();
    insist(&nodes[0], &journal, &Stream::INVOICES, 500);
    hit(&mut nodes[0]);
    set.promote(1, Fate::Killed);
    // Two writes of the counter would take its write count past the lost one's.
    for _ in 0..2 {
        wait_for_refusal(&nodes[1], &journal, &Stream::INVOICES, 250, name.as_str().unwrap());
    }
    let missing = wait_for_finding(&nodes[1], "roll_call")["missing"].take();
    assert!(missing.as_str().unwrap().contains(name.as_str().unwrap()), "{missing}");
    assert_eq!(journal.count(&Stream::INVOICES), 502, "the new primary granted");
    (set, nodes, journal)
}

fn a_paused_node_is_waited_for(kind: StoreKind) {
    let (_set, nodes, journal) = lose_a_grant(kind, |node| node.pause());
    nodes[0].resume();
    nodes.iter().rev().for_each(|node| insist(node, &journal, &Stream::INVOICES, 500));
    journal.verify();
    journal.assert_no_gap(&Stream::INVOICES);
    assert_never_stopped(&nodes);
}

fn a_killed_node_knows_of_its_lost_grant(kind: StoreKind) {
    let (_set, mut nodes, journal) = lose_a_grant(kind, Node::kill);
    let said = nodes[0].try_start().unwrap_err();
    assert!(said.contains("the store lost") && said.contains("`fahao recover`"), "{said}");
    wait_for_refusal(&nodes[1], &journal, &Stream::INVOICES, 1, "the store lost");

    nodes[1].cli(&["recover", "--margin", "100000"]).ok();
    start(&mut nodes[0]);
    nodes.iter().for_each(|node| insist(node, &journal, &Stream::INVOICES, 500));
    journal.verify();
}

#[test]
#[ignore = "needs redis-server"]
fn an_asynchronous_replica_with_no_option_is_warned_of() {
    let set = ReplicaSet::start(StoreKind::Redis, 2);
    let nodes = nodes_on([set.url()], &[]);
    nodes[0].wait_for_log("add `replicas=all`");
    assert!(nodes[0].cli(&["status"]).ok().starts_with("WARNING: the store's primary has an asynchronous"));
    assert_eq!(metric(&nodes[0], "replicas_option_missing"), 1);
    wait_for_finding(&nodes[0], "replicas_unguarded");
}
