//! Store URLs and replicas that a node must not start on.

use fahao_store::{Key, Op, Outcome, Record, Token};
use fahao_testkit::{ReplicaSet, StoreKind, free_port};

use super::rig::{insist, nodes_on, wait_for_replicas};
use crate::cluster::rig::{Journal, Stream, assert_never_stopped, node_on};

#[track_caller]
fn assert_refused(url: &str, words: &[&str]) {
    let said = node_on(url, &[]).try_start().expect_err("the node started");
    assert!(words.iter().all(|words| said.contains(words)), "{said}");
}

#[test]
fn replicas_all_needs_two_servers() {
    let server = format!("127.0.0.1:{}", free_port());
    for scheme in ["mysql", "postgres", "redis"] {
        assert_refused(&format!("{scheme}://fahao:secret@{server}/0?replicas=all"), &["it names one server"]);
        assert_refused(
            &format!("{scheme}://fahao:secret@{server},{server}/0?replicas=all"),
            &["it repeats one"],
        );
    }
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_must_be_durable() {
    let (set, words) = (ReplicaSet::start(StoreKind::Redis, 2), ["server 2", "appendfsync"]);
    let url = set.url_with("replicas=all");
    // First for a new cluster, and then for one that is running.
    set.members[1].execute("CONFIG SET appendfsync everysec");
    assert_refused(&url, &words);
    set.members[1].execute("CONFIG SET appendfsync always");
    let mut nodes = nodes_on([url.clone()], &[]);
    wait_for_replicas(&set, &nodes);
    nodes[0].stop();
    set.members[1].execute("CONFIG SET appendfsync everysec");
    assert_refused(&url, &words);
}

#[test]
#[ignore = "needs redis-server"]
fn every_node_must_list_the_same_servers_in_the_same_order() {
    let (set, journal) = (ReplicaSet::start(StoreKind::Redis, 3), Journal::new());
    let nodes = nodes_on([set.url_with("replicas=all")], &[Stream::INVOICES]);
    insist(&nodes[0], &journal, &Stream::INVOICES, 1);
    wait_for_replicas(&set, &nodes);
    let url = |order: &[usize]| {
        let ports: Vec<_> = order.iter().map(|&at| set.members[at].port()).collect();
        set.members[0].url_via(&ports) + "?replicas=all"
    };
    assert_refused(&set.url(), &["waits for server 2", "`replicas=all`"]);
    assert_refused(&url(&[0, 1]), &["waits for server 3"]);
    assert_refused(&url(&[1, 0, 2]), &["server 2 is the cluster's server 1", "same order"]);
    assert_refused(&url(&[0, 2, 1]), &["server 2 is the cluster's server 3", "same order"]);

    // A node that was refused has left no seat behind for a vote to wait for.
    set.lag(2);
    insist(&nodes[0], &journal, &Stream::INVOICES, 1);
    assert_never_stopped(&nodes);
    assert!(!nodes[0].log().contains("has fallen silent, and no roll call"));
}

#[test]
#[ignore = "needs redis-server"]
fn replicas_all_needs_an_upgraded_cluster() {
    let set = ReplicaSet::start(StoreKind::Redis, 2);
    let value = br#"1 {"id":"old","former_ids":[],"place":null,"halted":null,"recoveries":[]}"#.into();
    let found = [Op::Create(Key::new("cluster", "identity"), Record { token: Token(1), writes: 1, value })];
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let store = fahao_drivers::open(&set.url()).unwrap();
    assert_eq!(runtime.block_on(store.commit(&found)).unwrap(), Outcome::Committed);

    let url = set.url_with("replicas=all");
    assert_refused(&url, &["`replicas=all`", "`fahao upgrade`"]);
    let mut old = node_on(&set.url(), &[]).started();
    old.cli(&["upgrade"]).ok();
    old.stop();
    wait_for_replicas(&set, &nodes_on([url], &[]));
}
