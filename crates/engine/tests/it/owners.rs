//! Shared leases, and a dense sequence's owner.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Definition, ErrorKind, Order};
use fahao_engine::{Engine, Generator, Request};
use futures_util::future::join_all;
use tokio::time::{Instant, sleep};

use crate::world::{Machine, World, issue, next, seconds};

fn strict(lease_ms: u64) -> Definition {
    Definition::sequence().order(Order::Strict).lease(Duration::from_millis(lease_ms))
}

async fn many(engine: &Engine, count: usize, definition: &Definition) -> Vec<Generator> {
    let mut generators = Vec::new();
    for index in 0..count {
        generators.push(engine.ensure(&format!("g{index}"), definition.clone()).await.unwrap());
    }
    generators
}

#[tokio::test(start_paused = true)]
async fn idle_generators_share_their_renewals_and_are_then_let_go() {
    let (world, [(_, engine)]) = World::upgraded().await;
    let generators = many(&engine, 300, &strict(2000)).await;
    for generator in &generators {
        next(generator).await;
    }
    let commits_in = async |time| {
        let before = engine.status().store_writes;
        sleep(seconds(time)).await;
        engine.status().store_writes - before
    };
    assert!((14..=16).contains(&commits_in(10).await));
    assert!(commits_in(20).await < 45);
    assert_eq!((commits_in(60).await, engine.status().generators.iter().any(|it| it.owner)), (0, false));
    let other = world.machine().open().await;
    assert_eq!(next(&other.generator("g7").await.unwrap()).await, 2);
}

#[tokio::test(start_paused = true)]
async fn a_dead_owner_is_waited_for_once_and_succeeded_in_few_commits() {
    let (world, [(machine, owner), (_, other)]) = World::upgraded().await;
    let (owned, followed) = (many(&owner, 300, &strict(300)).await, many(&other, 300, &strict(300)).await);
    join_all(owned.iter().map(next)).await;
    assert_eq!(join_all(followed[..200].iter().map(next)).await, [2; 200]);
    assert_eq!(world.dials.load(Relaxed), 1);

    machine.crash();
    let (began, commits) = (Instant::now(), other.status().store_writes);
    assert!(join_all(followed[..200].iter().map(next)).await.iter().all(|id| *id > 2));
    assert!((330..400).contains(&began.elapsed().as_millis()), "{:?}", began.elapsed());
    assert!(other.status().store_writes - commits < 20);
    for generator in &followed[200..205] {
        assert!(next(generator).await > 1);
    }
    assert!(began.elapsed() < Duration::from_millis(450));
}

#[tokio::test(start_paused = true)]
async fn a_counter_that_names_a_node_unknown_to_it_is_served() {
    let (world, [(_, owner), (_, other)]) = World::upgraded().await;
    let (owned, followed) = (many(&owner, 2, &strict(60_000)).await, many(&other, 2, &strict(60_000)).await);
    next(&owned[0]).await;
    // The commit that takes the second is applied, and neither its reply nor a read of it arrives.
    world.fails_after_commit.store(true, Relaxed);
    owned[1].next_u64_async().await.unwrap_err();
    world.is_down.store(false, Relaxed);
    sleep(seconds(1)).await;
    assert!(
        next(&followed[1]).await > 1 && owner.status().generators.iter().filter(|it| it.owner).count() == 2
    );
}

#[tokio::test(start_paused = true)]
async fn a_lease_is_not_renewed_on_a_server_that_has_lost_its_end() {
    let world = World::new();
    world.server.store(1, Relaxed);
    let (machine, (_, second)) = (world.machine(), world.machine().start(&strict(300)).await);
    let (_, first) = machine.start(&strict(300)).await;
    sleep(seconds(8)).await;
    assert_eq!(next(&first).await, 1);

    machine.is_cut_off.store(true, Relaxed);
    sleep(Duration::from_millis(10)).await;
    let replica = world.records.backup();
    let later = next(&second).await;
    world.promote(replica).await;
    machine.is_cut_off.store(false, Relaxed);
    sleep(Duration::from_millis(800)).await;
    while first.next_u64_async().await.inspect(|id| assert!(*id > later)).is_err() {}
}

#[tokio::test(start_paused = true)]
async fn renewals_that_a_failover_lost_are_waited_out() {
    let world = World::new();
    world.server.store(1, Relaxed);
    let (owner, other) = (world.machine().open().await, world.machine().open().await);
    sleep(seconds(8)).await;
    let (owned, followed) = (many(&owner, 2, &strict(20_000)).await, many(&other, 2, &strict(20_000)).await);
    join_all(owned.iter().map(next)).await;
    next(&followed[0]).await;
    let replica = world.records.backup();
    sleep(seconds(21)).await;
    world.promote(replica).await;
    sleep(seconds(4)).await;
    // The other node finds the lease as it saw it more than a lease ago.
    assert!(next(&followed[1]).await < next(&owned[1]).await);
}

type Dense = (Arc<Machine>, Engine, Generator);

async fn dense_nodes() -> (Arc<World>, Vec<Dense>) {
    let (world, nodes) = World::upgraded::<3>().await;
    world.delay_ms.store(4, Relaxed);
    let mut dense = Vec::new();
    for (machine, engine) in nodes {
        let generator = engine.ensure("g", Definition::sequence().order(Order::Dense)).await.unwrap();
        dense.push((machine, engine, generator));
    }
    (world, dense)
}

/// Calls on every node for `time`, and gives each node's numbers.
async fn crowd(nodes: &[Dense], time: Duration) -> Vec<Vec<u64>> {
    let began = Instant::now();
    let call = async |(.., generator): &Dense| {
        let mut ids = Vec::new();
        while began.elapsed() < time {
            ids.push(next(generator).await);
        }
        ids
    };
    join_all(nodes.iter().map(call)).await
}

#[tokio::test(start_paused = true)]
async fn the_nearest_node_commits_for_all_and_a_far_one_is_served_in_full() {
    for far in 0..2 {
        let (_, nodes) = dense_nodes().await;
        nodes[far].0.distance_ms.store(40, Relaxed);
        let ids = crowd(&nodes, seconds(2)).await;
        let counts: Vec<_> = ids.iter().map(Vec::len).collect();
        assert!(counts.iter().all(|count| *count > 150), "{counts:?}");
        let mut all = ids.concat();
        all.sort_unstable();
        assert!(all.iter().copied().eq(1..=all.len() as u64));
        assert_eq!(nodes.iter().filter(|(_, engine, _)| engine.status().store_writes > 50).count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_dense_owner_that_leaves_fails_no_call_and_one_that_dies_only_those_in_doubt() {
    let (_, mut nodes) = dense_nodes().await;
    crowd(&nodes, seconds(1)).await;
    let owner = |nodes: &[Dense]| nodes.iter().position(|(.., generator)| generator.is_owner()).unwrap();
    let (_, leaver, _) = nodes.remove(owner(&nodes));
    let (ids, _) = tokio::join!(crowd(&nodes, seconds(2)), leaver.hand_over());
    let last = ids.concat().into_iter().max().unwrap();

    let (machine, ..) = nodes.remove(owner(&nodes));
    let (_, _, survivor) = &nodes[0];
    machine.distance_ms.store(50, Relaxed);
    let crash = async {
        sleep(Duration::from_millis(10)).await;
        machine.crash();
    };
    let keyed = issue(survivor, Request::new(1).idempotency_key(b"invoice"));
    let (plain, keyed, ()) = tokio::join!(survivor.next_u64_async(), keyed, crash);
    assert_eq!(plain.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(keyed.unwrap().strings(), [(last + 1).to_string()]);
}
