//! Outages that find a node unprepared: it has never served a generator, or has just been stopped.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use fahao_testkit::StoreKind;

use super::rig::{Cluster, Journal, Order, Stream, assert_never_stopped, on_every_store};
use crate::support::{Node, wait_until};

/// Their definitions are JSON, since they go to a running node. A declared one would be reserved everywhere.
const STREAMS: [Stream; 5] = [
    Stream::new("snowflake", r#"{"kind":"snowflake"}"#, Order::Node),
    Stream::new("trend", r#"{"kind":"sequence"}"#, Order::Node),
    Stream::new("coupon", r#"{"kind":"sequence","scramble":true,"format":"C{n:12}"}"#, Order::None),
    Stream::new("uuid", r#"{"kind":"uuid"}"#, Order::Node),
    Stream::new("ulid", r#"{"kind":"ulid"}"#, Order::Node),
];

on_every_store!(a_node_serves_what_it_never_served);

fn a_node_serves_what_it_never_served(kind: StoreKind) {
    let (mut cluster, journal) = (Cluster::start(kind, 2, &[]), Journal::new());
    let issue = |node: &Node, stream: &Stream| {
        let response = journal.call(&mut node.http(), stream, 20, None).unwrap();
        assert_eq!(response.status, 200, "{}: {}", stream.name, response.body);
        response.body
    };
    for stream in &STREAMS {
        cluster.nodes[0].http().define(stream.name, stream.definition);
        issue(&cluster.nodes[0], stream);
    }
    // Nothing shows when a node has read its peers' reports, which it does every three seconds.
    sleep(Duration::from_secs(8));
    cluster.kill_store();
    let cold = &cluster.nodes[1];
    wait_until("the alarm", || cold.http().get("/metrics").body.contains("\nfahao_store_up 0"));
    assert_eq!(cold.http().get("/readyz?generator=trend").status, 200);
    let mut trend = String::new();
    for _ in 0..5 {
        for stream in &STREAMS {
            issue(&cluster.nodes[0], stream);
            issue(cold, stream);
        }
        trend += &issue(cold, &STREAMS[1]);
    }

    // Alone, it still has UUIDs and its own reserve of `default`.
    cluster.nodes[0].kill();
    let cold = &cluster.nodes[1];
    assert_eq!(cold.http().get("/readyz").status, 200);
    assert_eq!(cold.http().numbers("default", 1).len(), 1);
    issue(cold, &STREAMS[3]);
    assert_eq!(cold.http().issue("trend", 1).unwrap().status, 503);
    assert_eq!(cold.http().get("/readyz?generator=trend").status, 503);

    cluster.restart_store();
    let cold = &cluster.nodes[1];
    wait_until("the store", || cold.http().get("/readyz?generator=trend").status == 200);
    trend += &issue(cold, &STREAMS[1]);
    assert!(trend.lines().map(|id| id.parse::<u64>().unwrap()).is_sorted());
    assert_never_stopped(&cluster.nodes);
    journal.verify();
}

fn copy_files(from: &Path, to: &Path) {
    for file in fs::read_dir(from).unwrap().map(Result::unwrap) {
        fs::copy(file.path(), to.join(file.file_name())).unwrap();
    }
}

#[test]
fn an_offline_start_takes_up_what_a_stop_left_but_nothing_from_an_older_copy() {
    let pinned = |_, node: Node| node.args(["--offline-start", "--worker", "7"]);
    let mut cluster = Cluster::start_with(StoreKind::Sqlite, 1, &[], pinned);
    let (node, link) = (&mut cluster.nodes[0], &cluster.links[0]);
    let before = node.http().numbers("default", 1)[0];
    link.cut();
    node.stop();
    node.start();
    assert_eq!(node.http().get("/readyz").status, 200);
    assert!(node.http().numbers("default", 1)[0] > before);

    link.heal();
    wait_until("the store", || node.http().get("/metrics").body.contains("\nfahao_store_up 1"));
    node.kill();
    node.start();
    let (slot, copy) = (node.data_dir().join("node-0"), tempfile::tempdir().unwrap());
    copy_files(&slot, copy.path());
    node.stop();
    copy_files(copy.path(), &slot);
    link.cut();
    node.args.truncate(node.args.len() - 2);
    node.start();
    assert_eq!(node.http().get("/readyz").status, 503);
    assert_eq!(node.http().issue("default", 1).unwrap().status, 503);
}
