//! With `replicas=all`, a replica falls silent.

use fahao_testkit::{ReplicaSet, StoreKind};

use super::rig::{
    SetUp, insist, metric, nodes_on, on_every_set_up, status, wait_for_finding, wait_for_replicas,
    wait_for_standing,
};
use crate::cluster::rig::{Journal, Stream, assert_never_stopped, wait_for_refusal};
use crate::support::{Node, wait_until};

const STREAMS: [Stream; 1] = [Stream::INVOICES];

on_every_set_up!(maintenance_needs_no_operator);

fn serving(set: &ReplicaSet) -> (Vec<Node>, Journal) {
    let (nodes, journal) =
        (nodes_on([(); 2].map(|()| set.url_with("replicas=all")), &STREAMS), Journal::new());
    nodes.iter().for_each(|node| insist(node, &journal, &Stream::INVOICES, 1));
    wait_for_replicas(set, &nodes);
    (nodes, journal)
}

fn maintenance_needs_no_operator(set_up: SetUp) {
    let mut set = set_up.start(2);
    let (nodes, journal) = serving(&set);
    let standings =
        || ["awaited", "excused"].map(|it| metric(&nodes[0], &format!("replicas{{standing={it:?}}}")));
    assert_eq!((standings(), metric(&nodes[0], "replicas_option_missing")), ([1, 0], 0));

    set.members[1].kill();
    nodes.iter().for_each(|node| insist(node, &journal, &Stream::INVOICES, 3));
    wait_for_standing(&nodes, &set.name(1), "excused");
    assert_eq!(standings(), [0, 1]);
    assert_eq!(wait_for_finding(&nodes[0], "replica_excused")["server"], set.name(1));
    let shown = nodes[0].cli(&["status"]).ok();
    assert!(shown.lines().any(|line| line.starts_with(&set.name(1)) && line.contains("excused")), "{shown}");

    set.members[1].restart();
    wait_for_replicas(&set, &nodes);
    nodes.iter().for_each(|node| insist(node, &journal, &Stream::INVOICES, 3));
    journal.verify();
    journal.assert_no_gap(&Stream::INVOICES);
    assert_never_stopped(&nodes);
}

#[test]
#[ignore = "needs redis-server"]
fn a_silent_replica_and_a_silent_node_need_the_operator() {
    let mut set = ReplicaSet::start(StoreKind::Redis, 2);
    let (nodes, journal) = serving(&set);
    let silent = status(&nodes[1])["node"].take();
    nodes[1].pause();
    set.members[1].kill();
    let refusal = wait_for_refusal(&nodes[0], &journal, &Stream::INVOICES, 1, silent.as_str().unwrap());
    assert!(refusal.body.contains("`fahao excuse 2`"), "{}", refusal.body);
    assert_eq!(metric(&nodes[0], r#"replicas{standing="silent"}"#), 1);
    assert_eq!(wait_for_finding(&nodes[0], "replica_silent")["server"], "2");
    wait_for_finding(&nodes[0], "grants_held");

    for name in ["1", "3", ""] {
        nodes[0].cli(&["excuse", name]).fails(1, "give one of 2");
    }
    assert!(nodes[0].cli(&["excuse", "2"]).ok().starts_with("excused server 2;"));
    insist(&nodes[0], &journal, &Stream::INVOICES, 3);
    let is_audit = |line: &str| line.contains(r#"action="excuse""#) && line.contains(r#"outcome="ok""#);
    wait_until("the audit line", || nodes[0].log().lines().any(is_audit));

    nodes[1].resume();
    set.members[1].restart();
    wait_for_replicas(&set, &nodes);
    nodes.iter().for_each(|node| insist(node, &journal, &Stream::INVOICES, 3));
    journal.verify();
    assert_never_stopped(&nodes);
}

/// An excused replica is the one that nodes stay away from when it takes writes, so the command can be tried on it.
#[test]
#[ignore = "needs redis-server"]
fn a_replica_that_takes_writes_is_not_excused() {
    let set = ReplicaSet::start(StoreKind::Redis, 2);
    let (nodes, _) = serving(&set);
    set.lag(1);
    wait_for_standing(&nodes, "2", "excused");
    set.members[1].execute("REPLICAOF NO ONE");
    nodes[0].cli(&["excuse", "2"]).fails(1, "server 2 takes writes");
}

#[test]
fn only_an_admin_of_everything_may_excuse() {
    let tokens = "[tokens.root]\nsecret = 'root'\nallow = ['admin']\n\
        [tokens.team]\nsecret = 'team'\nallow = ['admin']\ngenerators = ['team-*']";
    let node = Node::new().config(tokens).started();
    node.cli(&["excuse", "2", "--token", "team"]).fails(1, "does not cover `*`");
    node.cli(&["excuse", "2", "--token", "root"]).fails(1, "waits for no replica");
    for body in ["", "{}", r#"{"server":"2","force":true}"#] {
        assert_eq!(node.http().post("/v1/excuse", body).status, 401);
        assert_eq!(node.http().token("root").post("/v1/excuse", body).status, 400);
    }
    let is_audit =
        |line: &str| line.contains(r#"action="excuse""#) && line.contains(r#"outcome="forbidden""#);
    wait_until("the audit line", || node.log().lines().any(is_audit));
}
