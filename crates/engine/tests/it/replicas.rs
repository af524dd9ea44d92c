//! `replicas=all` on two servers: who may excuse the replica, and who may vouch for it once it is promoted.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::{Definition, Order};
use fahao_engine::{Engine, Generator};
use fahao_store::{Key, Record};
use tokio::time::sleep;

use crate::world::{Machine, World, next, seconds};

type Node = (Arc<Machine>, Engine, Generator);

async fn start(world: &Arc<World>) -> Node {
    let machine = world.machine();
    let (engine, generator) = machine.start(&Definition::sequence().order(Order::Dense)).await;
    sleep(seconds(5)).await;
    (machine, engine, generator)
}

async fn cluster() -> (Arc<World>, Node) {
    let world = World::new();
    world.server.store(1, Relaxed);
    world.waits_for_replica.store(true, Relaxed);
    world.replica_run.store(1, Relaxed);
    let node = start(&world).await;
    (world, node)
}

async fn standing_later(engine: &Engine) -> String {
    sleep(seconds(5)).await;
    engine.status().failover.servers.remove(1).standing
}

fn without_seat(world: &World, engine: &Engine) -> BTreeMap<Key, Record> {
    let mut records = world.records.backup();
    records.remove(&Key::new("roster", engine.status().node)).unwrap();
    records
}

/// Kills the `other` node, promotes a replica that holds `records` as `run`, and asks `node` for a number.
async fn promote(
    world: &World,
    node: &Node,
    other: Node,
    records: BTreeMap<Key, Record>,
    run: u64,
) -> Option<u64> {
    other.0.crash();
    world.is_down.store(true, Relaxed);
    world.replica_run.store(run, Relaxed);
    world.promote(records).await;
    sleep(seconds(5)).await;
    node.2.next_u64_async().await.ok()
}

#[tokio::test(start_paused = true)]
async fn a_node_that_the_replica_never_confirmed_to_does_not_excuse_it() {
    let (world, (_, first, _)) = cluster().await;
    first.close().await.unwrap();
    world.replica_run.store(0, Relaxed);
    assert_eq!(standing_later(&world.machine().open().await).await, "awaited");
}

#[tokio::test(start_paused = true)]
async fn nor_does_one_that_has_been_struck_off_since() {
    let (world, (_, engine, _)) = cluster().await;
    world.records.restore(without_seat(&world, &engine));
    world.replica_run.store(0, Relaxed);
    assert_eq!(standing_later(&engine).await, "awaited");
}

#[tokio::test(start_paused = true)]
async fn a_replica_that_returns_as_another_run_counts_once_every_node_has_voted() {
    let (world, (_, engine, generator)) = cluster().await;
    let (other, away, _) = start(&world).await;
    world.replica_run.store(2, Relaxed);
    assert_eq!((standing_later(&engine).await.as_str(), next(&generator).await), ("awaited", 1));

    other.crash();
    world.replica_run.store(3, Relaxed);
    let refusal = generator.next_u64_async().await.unwrap_err();
    assert!(refusal.detail().contains(&away.status().node), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn one_node_vouches_for_an_awaited_replica_unless_that_was_reloaded() {
    for (run, issued) in [(1, Some(2)), (2, None)] {
        let (world, node) = cluster().await;
        let other = start(&world).await;
        next(&other.2).await;
        assert_eq!(promote(&world, &node, other, world.records.backup(), run).await, issued);
    }
}

#[tokio::test(start_paused = true)]
async fn nobody_vouches_for_an_excused_replica_whether_or_not_it_knows() {
    for knows in [false, true] {
        let (world, node) = cluster().await;
        let (other, unaware) = (start(&world).await, world.records.backup());
        // By the operator, since a vote would change the seat, which alone keeps a node from vouching.
        node.1.excuse("2").await.unwrap();
        let replica = if knows { world.records.backup() } else { unaware };
        next(&other.2).await;
        assert_eq!(promote(&world, &node, other, replica, 1).await, None);
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_with_no_seat_on_the_replica_does_not_vouch() {
    let (world, node) = cluster().await;
    let other = start(&world).await;
    assert_eq!(promote(&world, &node, other, without_seat(&world, &node.1), 1).await, None);
}
