//! Strict snowflakes.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Definition, ErrorKind, Order};
use fahao_engine::{Options, Request};
use tokio::time::{Instant, sleep};

use crate::world::{World, batch, issue, next, seconds};

fn tso() -> Definition {
    Definition::snowflake().layout("tso").order(Order::Strict)
}

fn time_of(id: u64) -> i64 {
    (id >> 18) as i64
}

#[tokio::test(start_paused = true)]
async fn timestamps_rise_across_nodes_and_keep_to_the_clock() {
    let (world, [(_, first), (machine, second)]) = World::upgraded().await;
    machine.clock_error_ms.store(-3000, Relaxed);
    let generators = [first.ensure("g", tso()).await.unwrap(), second.generator("g").await.unwrap()];
    let (mut last, commits) = (0, first.status().store_writes);
    for round in 0..2000 {
        let id = next(&generators[round % 2]).await;
        assert!(id > last && (time_of(id) - world.now_ms()).abs() <= 1);
        assert_eq!(generators[1].decode(&id.to_string()).unwrap().unix_ms(), Some(time_of(id)));
        last = id;
        sleep(Duration::from_millis(5)).await;
    }
    assert!(first.status().store_writes - commits < 45);
}

#[tokio::test(start_paused = true)]
async fn a_successor_goes_on_above_the_bound_without_waiting_for_its_clock() {
    for ahead_ms in [0, 9000] {
        let (world, [(machine, first), (_, second)]) = World::upgraded().await;
        machine.clock_error_ms.store(ahead_ms, Relaxed);
        let last = next(&first.ensure("g", tso()).await.unwrap()).await;
        machine.crash();
        let (began, generator) = (Instant::now(), second.generator("g").await.unwrap());
        let ids = [batch(&generator, 100_000).await, batch(&generator, 100_000).await].concat();
        assert!(ids[0] > last && ids.is_sorted() && began.elapsed() < Duration::from_millis(2300));
        assert!((time_of(ids[0]) - world.now_ms() - ahead_ms).abs() < 300);
    }
}

#[tokio::test(start_paused = true)]
async fn a_narrow_layout_keeps_to_its_drift_and_refuses_a_batch_that_cannot_fit() {
    let (world, [(_, engine)]) = World::upgraded().await;
    let definition = tso().layout("time:41 worker:3 sequence:2 gene:4").workers("5-7").tick("10ms");
    let generator = engine.ensure("g", definition).await.unwrap();
    let (mut last, request) = (0, Request::new(300).fields(&[("gene", 9)]));
    for _ in 0..10 {
        let ids = generator.integers_async(&request).await.unwrap();
        assert!(ids[0] > last && ids.is_sorted_by(|a, b| a < b));
        assert!(ids.iter().all(|id| id & 0xf == 9 && id >> 6 & 7 == 5));
        last = ids[299];
        assert!(generator.decode(&last.to_string()).unwrap().unix_ms().unwrap() <= world.now_ms() + 1000);
    }
    let refusal = issue(&generator, Request::new(401).fields(&[("gene", 9)])).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::TooLarge);
}

#[tokio::test(start_paused = true)]
async fn a_process_that_cannot_listen_commits_its_own_timestamps() {
    let engine = World::new().machine().open_with(Options::new()).await.unwrap();
    let generator = engine.ensure("g", tso()).await.unwrap();
    assert!([next(&generator).await, next(&generator).await].is_sorted_by(|a, b| a < b));
    assert!(generator.lend("client").is_err());
}

#[tokio::test(start_paused = true)]
async fn a_recovery_goes_on_above_a_lost_owner_whose_clock_was_ahead() {
    let (world, [(machine, engine)]) = World::upgraded().await;
    let (generator, backup) = (engine.ensure("g", tso()).await.unwrap(), world.records.backup());
    machine.clock_error_ms.store(9000, Relaxed);
    sleep(seconds(1)).await;
    let lost = next(&generator).await;
    machine.crash();
    world.records.restore(backup);
    let engine = world.machine().open().await;
    engine.recover(None).await.unwrap();
    let id = next(&engine.generator("g").await.unwrap()).await;
    assert!(id > lost && time_of(id) < world.now_ms() + 30_000);
}
