//! Promotions of an asynchronous replica, and the troubles that must not be taken for one.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Definition, Order, Reset};
use fahao_engine::{CounterAction, CounterOp, Engine, Generator, Options, Request};
use fahao_store::Key;
use tokio::time::{Instant, sleep};

use crate::world::{Machine, World, batch, issue, next, seconds};

fn dense() -> Definition {
    Definition::sequence().order(Order::Dense)
}

/// Two nodes of an upgraded cluster whose primary has a replica.
async fn cluster(definition: &Definition) -> (Arc<World>, [(Arc<Machine>, Engine, Generator); 2]) {
    let world = World::new();
    world.server.store(1, Relaxed);
    let start = async || {
        let machine = world.machine();
        let (engine, generator) = machine.start(definition).await;
        (machine, engine, generator)
    };
    let nodes = [start().await, start().await];
    sleep(seconds(8)).await;
    (world, nodes)
}

async fn use_keys(generator: &Generator, count: u32) {
    let raise = |key: u32| CounterOp { key: Some(key.to_be_bytes().into()), action: CounterAction::Raise(1) };
    assert!(generator.counters((0..count).map(raise).collect()).await.iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn a_roll_call_puts_back_counters_replies_and_definitions_exactly() {
    let (world, [(_, engine, first), (_, other, second)]) = cluster(&dense()).await;
    assert!(engine.status().failover.warning.unwrap().contains("`replicas=all`"));
    let replica = world.records.backup();
    let keyed = Request::new(3).idempotency_key(b"invoice");
    assert_eq!((next(&first).await, next(&second).await), (1, 2));
    assert_eq!(issue(&first, keyed).await.unwrap().strings(), ["3", "4", "5"]);
    engine.define("late", dense().redis_keys(["late:*"])).await.unwrap();

    world.promote(replica).await;
    let promoted = Instant::now();
    sleep(Duration::from_millis(300)).await;
    assert_eq!(next(&second).await, 6);
    assert!(promoted.elapsed() < seconds(3));
    assert_eq!(issue(&second, keyed).await.unwrap().strings(), ["3", "4", "5"]);
    assert_eq!(other.route(b"late:1").await.unwrap().generator.name(), "late");
    assert_eq!((engine.status().losses, engine.status().failover.term), (0, 2));
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_was_repeated_in_a_later_period_is_put_back_with_its_counter() {
    let daily =
        dense().reset(Reset::Daily).period_start("15:01").backdate(seconds(200_000)).format("{date:%F}.{n}");
    let keyed = Request::new(1).idempotency_key(b"invoice");
    // The records of a commit that was in doubt, which its own node therefore cannot put back.
    let (elsewhere, [(_, _, writer), _]) = cluster(&daily).await;
    issue(&writer, keyed).await.unwrap();
    let mut in_doubt = elsewhere.records.backup();
    in_doubt.retain(|key, _| ["dense/g", "replies/g"].contains(&key.namespace.as_str()));

    let (world, [(_, _, first), (_, _, second)]) = cluster(&daily).await;
    sleep(seconds(60)).await;
    let replica = world.records.backup();
    world.records.restore(replica.clone().into_iter().chain(in_doubt).collect());
    assert_eq!(issue(&second, keyed).await.unwrap().strings(), ["2026-01-01.1"]);
    world.promote(replica).await;
    sleep(seconds(3)).await;
    let late = Request::new(1).date("2026-01-01".parse().unwrap());
    assert_eq!(issue(&first, late).await.unwrap().strings(), ["2026-01-01.2"]);
}

#[tokio::test(start_paused = true)]
async fn a_roll_call_names_a_missing_node_and_reserves_are_served_meanwhile() {
    let (world, [(_, engine, first), (machine, lost, second)]) = cluster(&Definition::sequence()).await;
    let (own, replica) = (next(&first).await, world.records.backup());
    let issued = batch(&second, 5000).await;
    machine.crash();
    world.promote(replica).await;
    sleep(seconds(60)).await;

    assert_eq!(next(&first).await, own + 1);
    let refusal = issue(&first, Request::new(5000)).await.unwrap_err();
    assert!(
        refusal.detail().contains(&lost.status().node) && refusal.detail().contains("`fahao recover`"),
        "{refusal}"
    );
    assert_eq!(engine.status().failover.missing.len(), 1);
    engine.recover(Some(100_000)).await.unwrap();
    assert!(batch(&first, 5000).await[0] > issued[4999]);
}

#[tokio::test(start_paused = true)]
async fn a_roll_call_waits_for_a_node_that_only_a_survivor_knows_of() {
    let (world, [(_, engine, first), _]) = cluster(&dense()).await;
    let (replica, machine) = (world.records.backup(), world.machine());
    let (_, late) = machine.start(&dense()).await;
    next(&late).await;
    sleep(seconds(2)).await;
    machine.crash();
    world.promote(replica).await;
    sleep(seconds(5)).await;
    assert_eq!((first.next_u64_async().await.ok(), engine.status().failover.missing.len()), (None, 1));
}

#[tokio::test(start_paused = true)]
async fn a_successor_answers_for_a_crashed_node_unless_its_grant_was_lost_or_it_has_rebooted() {
    for (is_lost, reboots, resumes) in [(false, 0, true), (false, 1, false), (true, 0, false)] {
        let (world, [(_, _, first), (machine, _, second)]) = cluster(&dense()).await;
        let early = world.records.backup();
        next(&second).await;
        machine.crash();
        machine.boots.fetch_add(reboots, Relaxed);
        world.promote(if is_lost { early } else { world.records.backup() }).await;
        assert_eq!(machine.open_with(Options::new()).await.is_err(), is_lost);
        sleep(seconds(10)).await;
        assert_eq!(first.next_u64_async().await.ok(), resumes.then_some(2));
    }
}

#[tokio::test(start_paused = true)]
async fn a_node_that_died_or_left_well_before_is_not_waited_for() {
    for crashes in [false, true] {
        let (world, [(_, _, first), (machine, engine, second)]) = cluster(&dense()).await;
        next(&second).await;
        if crashes {
            machine.crash()
        } else {
            engine.close().await.unwrap()
        }
        sleep(seconds(if crashes { 35 } else { 0 })).await;
        world.promote(world.records.backup()).await;
        sleep(seconds(4)).await;
        assert_eq!(next(&first).await, 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_restarted_node_does_not_go_back_to_the_primary_that_it_answered_a_roll_call_against() {
    let (world, [(other, _, first), (machine, engine, _)]) = cluster(&dense()).await;
    let old_primary = world.records.backup();
    world.promote(old_primary.clone()).await;
    while engine.status().failover.term < 2 {
        sleep(Duration::from_millis(1)).await;
    }
    machine.crash();
    assert_eq!(next(&first).await, 1);

    // The other node stays with the new primary, out of sight.
    other.crash();
    world.records.restore(old_primary);
    world.server.store(1, Relaxed);
    let engine = machine.open().await;
    sleep(seconds(5)).await;
    assert_eq!(engine.status().failover.missing.len(), 1);
    assert!(engine.generator("g").await.unwrap().next_u64_async().await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_node_that_failed_many_times_to_check_in_is_not_missed() {
    let (world, [(_, engine, first), _]) = cluster(&dense()).await;
    world.promote(world.records.backup()).await;
    let has_begun = || {
        let identity = world.records.get(&Key::new("cluster", "identity")).unwrap();
        String::from_utf8_lossy(&identity.value).contains("roll_call")
    };
    while !has_begun() {
        sleep(Duration::from_millis(1)).await;
    }
    world.refuses_writes.store(true, Relaxed);
    sleep(seconds(60)).await;
    world.refuses_writes.store(false, Relaxed);
    sleep(seconds(5)).await;
    assert_eq!((engine.status().failover.waiting, next(&first).await), (None, 1));
}

#[tokio::test(start_paused = true)]
async fn a_new_cluster_does_not_upgrade_itself_in_the_quiet_time_after_a_change_of_server() {
    let world = World::new();
    let (engine, _) = world.machine().start(&dense()).await;
    sleep(seconds(1)).await;
    world.server.store(1, Relaxed);
    sleep(Duration::from_millis(2900)).await;
    assert_eq!(engine.status().failover.term, 0);
    sleep(seconds(5)).await;
    assert_eq!(engine.status().failover.term, 1);
}

#[tokio::test(start_paused = true)]
async fn later_writes_do_not_hide_a_lost_grant() {
    let world = World::new();
    let (engine, first) = world.machine().start(&dense()).await;
    let (_, second) = world.machine().start(&dense()).await;
    sleep(seconds(6)).await;
    let backup = world.records.backup();
    next(&first).await;
    world.records.restore(backup);
    next(&second).await;
    next(&second).await;
    sleep(seconds(2)).await;
    assert!(engine.status().halted.unwrap().contains("a grant to this node"));
}

#[tokio::test(start_paused = true)]
async fn a_loss_that_reaches_past_what_a_node_remembers_needs_a_recovery() {
    let (world, [(_, engine, first), _]) = cluster(&dense()).await;
    let replica = world.records.backup();
    for part in 0..14_u8 {
        let raise = |key: u32| CounterOp {
            key: Some(format!("{part} {key}").into()),
            action: CounterAction::Raise(1),
        };
        assert!(first.counters((0..10_000).map(raise).collect()).await.iter().all(Result::is_ok));
    }
    world.promote(replica).await;
    sleep(seconds(2)).await;
    assert!(engine.status().halted.unwrap().contains("more of them than this node remembers"));
}

#[tokio::test(start_paused = true)]
async fn a_node_that_was_away_while_its_seat_and_receipts_were_removed_carries_on() {
    let (world, [(_, engine, first), (_, _, second)]) = cluster(&dense()).await;
    next(&first).await;
    let (mut records, node) = (world.records.backup(), engine.status().node);
    let receipt =
        records.iter().rfind(|(key, _)| key.namespace == "receipts" && key.name.starts_with(node.as_bytes()));
    let swept = receipt.unwrap().1.clone();
    records.retain(|key, _| !key.name.starts_with(node.as_bytes()));
    records.insert(fahao_store::Key::new("cluster", "swept"), swept);
    world.records.restore(records);
    sleep(seconds(5)).await;
    assert_eq!((next(&first).await, next(&second).await, engine.status().losses), (2, 3, 0));
}

#[tokio::test(start_paused = true)]
async fn a_reset_connection_costs_a_few_reads_however_many_keys_are_in_use() {
    let world = World::new();
    let (_, generator) = world.machine().start(&dense()).await;
    sleep(seconds(6)).await;
    use_keys(&generator, 32_000).await;
    world.delay_ms.store(4, Relaxed);
    world.replies_to_lose.store(1, Relaxed);
    let (reset, reads) = (Instant::now(), world.reads.load(Relaxed));
    assert_eq!((next(&generator).await, next(&generator).await), (1, 2));
    assert!(reset.elapsed() < Duration::from_millis(100) && world.reads.load(Relaxed) - reads < 10);
}

#[tokio::test(start_paused = true)]
async fn receipts_of_processes_that_have_ended_are_removed_after_a_day() {
    let (world, [(_, first, generator), (_, second, _)]) = cluster(&dense()).await;
    next(&generator).await;
    let left = |world: &World| {
        world
            .records
            .backup()
            .keys()
            .filter(|it| ["receipts", "departures"].contains(&&*it.namespace))
            .count()
    };
    first.close().await.unwrap();
    second.close().await.unwrap();
    assert_eq!(left(&world), 5);
    sleep(seconds(86_500)).await;
    world.machine().open().await.close().await.unwrap();
    assert_eq!(left(&world), 2);
}
