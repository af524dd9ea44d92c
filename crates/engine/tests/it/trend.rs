use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Definition, ErrorKind, Reset};
use fahao_engine::Request;
use tokio::time::{Instant, sleep};

use crate::world::{World, batch, burst, issue, next, seconds};

#[tokio::test(start_paused = true)]
async fn one_node_counts_without_gaps_through_refills_and_clean_restarts() {
    let (machine, definition) = (World::new().machine(), Definition::sequence().start(7).increment(3));
    let mut ids = Vec::new();
    for _ in 0..3 {
        let (engine, generator) = machine.start(&definition).await;
        for _ in 0..3000 {
            ids.push(next(&generator).await);
        }
        ids.extend(batch(&generator, 50_000).await);
        engine.close().await.unwrap();
        assert_eq!(generator.next_u64_async().await.unwrap_err().kind(), ErrorKind::Unavailable);
    }
    assert!(ids.iter().copied().eq((0..159_000).map(|index| 7 + 3 * index)));
}

#[tokio::test(start_paused = true)]
async fn a_tail_is_not_given_back_under_another_nodes_range() {
    let (world, definition) = (World::new(), Definition::sequence());
    let (engine, first) = world.machine().start(&definition).await;
    next(&first).await;
    let (_, second) = world.machine().start(&definition).await;
    let held_by_second = next(&second).await;
    engine.close().await.unwrap();
    let (_, third) = world.machine().start(&definition).await;
    assert!(next(&third).await > held_by_second + 500);
}

#[tokio::test(start_paused = true)]
async fn a_cold_burst_on_a_slow_store_is_no_error() {
    let world = World::new();
    let (_, generator) = world.machine().start(&Definition::sequence()).await;
    world.delay_ms.store(50, Relaxed);
    assert!(burst(&[generator], 5000).await.into_iter().eq(1..=5000));
}

#[tokio::test(start_paused = true)]
async fn slow_demand_is_refilled_before_the_reserve_is_spent() {
    let world = World::new();
    let (_engine, generator) = world.machine().start(&Definition::sequence()).await;
    for _ in 0..900 {
        next(&generator).await;
        sleep(Duration::from_millis(200)).await;
    }
    world.is_down.store(true, Relaxed);
    assert!(issue(&generator, Request::new(500)).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_ridden_out_for_the_budget_then_refused_at_once_then_over() {
    let world = World::new();
    let (_, generator) = world.machine().start(&Definition::sequence().outage_budget(seconds(20))).await;
    let demand = async || {
        sleep(Duration::from_millis(100)).await;
        issue(&generator, Request::new(1000)).await
    };
    for _ in 0..50 {
        demand().await.unwrap();
    }
    world.is_down.store(true, Relaxed);
    let began = Instant::now();
    while demand().await.is_ok() {}
    assert!((seconds(20)..seconds(45)).contains(&began.elapsed()), "{:?}", began.elapsed());
    let asked = Instant::now();
    assert_eq!(demand().await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert!(asked.elapsed() < Duration::from_millis(200));
    world.is_down.store(false, Relaxed);
    sleep(seconds(1)).await;
    demand().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_bounded_counter_survives_crashes_and_gives_its_last_number() {
    let (machine, definition) = (World::new().machine(), Definition::sequence().max(9999));
    let mut last = 0;
    for _ in 0..100 {
        last = next(&machine.start(&definition).await.1).await;
        machine.crash();
    }
    assert!(last < 2000, "{last}");
    let (_, generator) = machine.start(&definition).await;
    let too_many = issue(&generator, Request::new(10_000)).await;
    assert_eq!(too_many.unwrap_err().kind(), ErrorKind::Exhausted);
    while let Ok(id) = generator.next_u64_async().await {
        last = id;
    }
    assert_eq!(last, 9999);
}

#[tokio::test(start_paused = true)]
async fn advance_reaches_numbers_that_other_nodes_hold() {
    let (world, definition) = (World::new(), Definition::sequence().increment(10));
    let (engine, _) = world.machine().start(&definition).await;
    let (_, other) = world.machine().start(&definition).await;
    assert_eq!(next(&other).await, 1);
    engine.advance("g", 1_000_005).await.unwrap();
    assert_eq!(next(&other).await, 1_000_011);
}

#[tokio::test(start_paused = true)]
async fn midnight_passes_with_the_store_down_and_a_clock_step_does_not_undo_it() {
    let (world, format) = (World::new(), "{date:%Y%m%d}-{n:6}");
    let (machine, daily) = (world.machine(), Definition::sequence().reset(Reset::Daily));
    let (_, generator) = machine.start(&daily.timezone("Asia/Shanghai").format(format)).await;
    let text = async || issue(&generator, Request::new(1)).await.unwrap().strings().remove(0);
    assert_eq!(text().await, "20260101-000001");
    sleep(seconds(3590)).await;
    assert_eq!(text().await, "20260101-000002");
    world.is_down.store(true, Relaxed);
    sleep(seconds(11)).await;
    assert_eq!(text().await, "20260102-000001");
    machine.clock_error_ms.store(-5000, Relaxed);
    assert_eq!(text().await, "20260102-000002");
    // Their bare numbers recur each day.
    assert!(issue(&generator, Request::new(2)).await.unwrap().try_integers().is_err());
}
