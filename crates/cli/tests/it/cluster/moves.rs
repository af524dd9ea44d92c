//! `fahao move` from each kind of store to the next, under load, killed at every step and run again.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::sync::Arc;

use fahao_testkit::StoreKind::{self, Etcd, MySql, Postgres, Redis, Sqlite, ZooKeeper};
use fahao_testkit::{Fate, ReplicaSet, StoreServer};

use super::PACE;
use super::rig::{Journal, Load, Stream, assert_never_stopped, node_on, start, wait_for_refusal};
use crate::failover::rig::{nodes_on, wait_for_replicas};
use crate::support::{Node, fahao, run};

const STREAMS: [Stream; 4] = [Stream::SNOWFLAKE, Stream::TREND, Stream::STRICT, Stream::INVOICES];

/// Runs `fahao move` or `fahao split`, kills it as it reports each step, and at last lets it finish.
pub fn run_with_kills(way: &str, from: &str, to: &str) -> String {
    let command = || fahao(&[way, "--from", from, "--to", to]);
    for step in ["claimed", "'s share", "fenced", "copied and checked", "opened"] {
        if (step, way) == ("'s share", "move") || (step, way) == ("fenced", "split") {
            continue;
        }
        let mut child = command().stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let is_reached = lines.any(|line| line.contains(step));
        child.kill().unwrap();
        // An earlier run may have got further than its last line before the kill reached it.
        assert!(
            child.wait().unwrap().code().is_none_or(|code| code == 0) || is_reached,
            "{way} failed at {step}"
        );
    }
    run(&mut command()).ok()
}

fn restart_on(node: &mut Node, url: &str) {
    node.stop();
    node.env.push(("FAHAO_STORE".into(), url.into()));
    start(node);
}

fn move_through(kinds: &[StoreKind]) {
    let (mut old, journal) = (StoreServer::start(kinds[0]), Arc::new(Journal::new()));
    let mut nodes = nodes_on([old.url(), old.url()], &STREAMS);
    for &kind in &kinds[1..] {
        let (new, load) = (StoreServer::start(kind), Load::start(&nodes, &STREAMS, &journal, PACE));
        load.wait_for_service();
        assert!(run_with_kills("move", &old.url(), &new.url()).contains("restart each node"));
        // One node goes on with what it holds while the other already grants from the new store.
        restart_on(&mut nodes[0], &new.url());
        wait_for_refusal(&nodes[1], &journal, &Stream::TREND, 100_000, "the cluster has moved");
        assert_eq!(journal.call(&mut nodes[1].http(), &Stream::SNOWFLAKE, 1, None).unwrap().status, 200);
        assert!(nodes[1].cli(&["status"]).ok().contains("the new store's URL"));
        assert!(node_on(&old.url(), &[]).try_start().unwrap_err().contains("the cluster has moved"));
        restart_on(&mut nodes[1], &new.url());
        old = new;
        load.wait_for_service();
        load.finish();
    }
    assert_never_stopped(&nodes);
    journal.assert_no_gap(&Stream::INVOICES);
    journal.verify();
}

#[test]
fn from_one_file_to_another() {
    move_through(&[Sqlite, Sqlite]);
}

#[test]
#[ignore = "needs mariadb-server, postgresql and redis-server"]
fn from_sqlite_by_mysql_and_postgres_to_redis() {
    move_through(&[Sqlite, MySql, Postgres, Redis]);
}

#[test]
#[ignore = "needs redis-server, etcd-server and zookeeper"]
fn from_redis_by_etcd_and_zookeeper_to_sqlite() {
    move_through(&[Redis, Etcd, ZooKeeper, Sqlite]);
}

#[test]
#[ignore = "needs redis-server"]
fn the_fence_and_the_copy_outlive_a_promotion_at_either_end() {
    let ([mut old, mut new], journal) = ([(); 2].map(|()| ReplicaSet::start(Redis, 2)), Journal::new());
    let (from, to) = (old.url_with("replicas=all"), new.url_with("replicas=all"));
    let mut nodes = nodes_on([from.clone()], &STREAMS);
    wait_for_replicas(&old, &nodes);
    assert_eq!(journal.call(&mut nodes[0].http(), &Stream::INVOICES, 5, None).unwrap().status, 200);
    nodes[0].stop();
    run(&mut fahao(&["move", "--from", &from, "--to", &to])).ok();
    for set in [&mut old, &mut new] {
        set.promote(1, Fate::Killed);
    }
    assert!(node_on(&from, &[]).try_start().unwrap_err().contains("the cluster has moved"));
    nodes[0].env.push(("FAHAO_STORE".into(), to.into()));
    start(&mut nodes[0]);
    crate::failover::rig::insist(&nodes[0], &journal, &Stream::INVOICES, 5);
    journal.assert_no_gap(&Stream::INVOICES);
}

#[test]
fn a_slip_changes_nothing_and_shows_no_password() {
    let (node, other) = (Node::new().started(), Node::new().started());
    let (from, missing) =
        (node.sqlite_url(), format!("sqlite://{}", node.folder().join("typo.db").display()));
    let unreachable = format!("postgres://ids:s3cret@127.0.0.1:{}/ids", fahao_testkit::free_port());
    for (from, to, words) in [
        (&from, &other.sqlite_url(), "not empty"),
        (&from, &from.replace("/fahao.db", "/./fahao.db"), "the same store"),
        (&missing, &from, "there is no store"),
        (&from, &"memory://".into(), "give a database"),
        (&from, &"oracle://ids:s3cret@db/ids".into(), "the new store"),
        (&from, &unreachable, "the new store"),
    ] {
        let ran = run(&mut fahao(&["move", "--from", from, "--to", to])).fails(1, words);
        assert!(!ran.stderr.contains("s3cret"), "{}", ran.stderr);
    }
    node.cli(&["create", "after", "--order", "dense", "--kind", "sequence"]).ok();
    assert_eq!(node.http().numbers("after", 1), [1]);
}
