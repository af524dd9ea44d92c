use std::sync::Arc;
use std::time::Instant;

use super::rig::{Cluster, Journal};
use crate::support::{Http, assert_unique, wait_until};

/// What is defined, edited, advanced or deleted on one node holds on all.
pub fn reach_every_node(cluster: &mut Cluster, _: &Arc<Journal>) {
    let mut nodes: Vec<_> = cluster.nodes.iter().map(|node| node.http()).collect();
    for node in &mut nodes {
        assert_eq!(node.issue("tickets", 1).unwrap().status, 404);
    }
    nodes[0].define("tickets", r#"{"kind":"sequence"}"#);
    nodes[0].define("events", r#"{"kind":"snowflake"}"#);
    let mut tickets: Vec<_> = nodes.iter_mut().rev().flat_map(|node| node.numbers("tickets", 5)).collect();
    let workers: Vec<_> = nodes.iter_mut().map(worker).collect();
    assert!(workers.iter().all(|&worker| worker < 1000));
    assert_unique(workers);

    nodes[1].define("events", r#"{"kind":"snowflake","workers":"1000-1023"}"#);
    let edited = Instant::now();
    wait_until("the edit", || nodes.iter_mut().all(|node| worker(node) >= 1000));
    println!("an edit reached every node in {:.1?}", edited.elapsed());

    // The site keeps the odd numbers, and moves above another system's.
    nodes[2].define("tickets", r#"{"kind":"sequence","increment":2}"#);
    cluster.nodes[0].cli(&["advance", "tickets", "--above", "5000000"]).ok();
    for node in &mut nodes {
        let numbers = node.numbers("tickets", 5);
        assert!(numbers.iter().all(|number| *number > 5_000_000 && number % 2 == 1), "{numbers:?}");
        tickets.extend(numbers);
    }

    assert_eq!(nodes[1].send("DELETE", "/v1/generators/tickets", &[], "").unwrap().status, 204);
    let deleted = Instant::now();
    wait_until("the deletion", || {
        nodes.iter_mut().all(|node| node.issue("tickets", 1).unwrap().status == 404)
    });
    println!("a deletion reached every node in {:.1?}", deleted.elapsed());

    nodes[2].define("tickets", r#"{"kind":"sequence","increment":2}"#);
    tickets.extend(nodes.iter_mut().flat_map(|node| node.numbers("tickets", 5)));
    assert_unique(tickets);
}

/// The ten bits of datacenter and worker in the node's next ID.
fn worker(node: &mut Http) -> u64 {
    node.numbers("events", 1)[0] >> 12 & 1023
}
