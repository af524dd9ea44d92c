use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Definition, ErrorKind};
use fahao_engine::{Options, Request};
use tokio::time::sleep;

use crate::world::{START_MS, World, batch, issue, next, seconds};

fn stamp_ms(id: u64) -> i64 {
    (id >> 22) as i64 + 1_288_834_974_657
}

fn worker(id: u64) -> u64 {
    id >> 12 & 1023
}

#[tokio::test(start_paused = true)]
async fn nodes_find_distinct_numbers_and_an_empty_pool_says_when_one_is_free() {
    let (world, definition) = (World::new(), Definition::snowflake().workers("3,7,9"));
    let mut workers = BTreeSet::new();
    for _ in 0..3 {
        let id = next(&world.machine().start(&definition).await.1).await;
        assert_eq!(stamp_ms(id), world.now_ms());
        workers.insert(worker(id));
    }
    assert_eq!(workers, [3, 7, 9].into());
    let refusal = world.machine().start(&definition).await.1.next_u64_async().await.unwrap_err();
    assert!(refusal.detail().contains("comes free at 2026-01-01T15:01:00"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn crashes_and_clean_stops_neither_burn_the_pool_nor_go_back() {
    let (world, definition) = (World::new(), Definition::snowflake().workers("0-1"));
    let (machine, mut last) = (world.machine(), 0);
    for round in 0..300 {
        let (engine, generator) = machine.start(&definition).await;
        let ids = batch(&generator, 10).await;
        assert!(ids[0] > last && worker(ids[0]) == 0, "round {round}");
        assert!(stamp_ms(ids[0]) - world.now_ms() < 10_000);
        last = ids[9];
        sleep(Duration::from_millis(600)).await;
        if round % 3 == 0 {
            engine.close().await.unwrap();
        }
        machine.crash();
    }
}

#[tokio::test(start_paused = true)]
async fn a_worker_file_from_another_boot_is_only_a_hint() {
    let (machine, definition) = (World::new().machine(), Definition::snowflake());
    assert_eq!(worker(next(&machine.start(&definition).await.1).await), 0);
    machine.crash();
    machine.boots.store(1, Relaxed);
    assert_eq!(worker(next(&machine.start(&definition).await.1).await), 1);
}

#[tokio::test(start_paused = true)]
async fn an_offline_start_resumes_above_all_that_was_issued() {
    let world = World::new();
    let machine = world.machine();
    let before = batch(&machine.start(&Definition::snowflake()).await.1, 100_000).await[99_999];
    machine.crash();
    world.is_down.store(true, Relaxed);
    machine.clock_error_ms.store(-30_000, Relaxed);
    assert!(machine.open_with(Options::new()).await.is_err());
    let engine = machine.open_with(Options::new().offline_start(true)).await.unwrap();
    let generator = engine.generator("g").await.unwrap();
    let after = next(&generator).await;
    assert!(after > before && worker(after) == worker(before));
    world.is_down.store(false, Relaxed);
    sleep(seconds(600)).await;
    assert_eq!(worker(next(&generator).await), worker(before));
}

#[tokio::test(start_paused = true)]
async fn ids_rise_while_the_clock_steps_back_and_a_leap_is_not_followed() {
    let world = World::new();
    let machine = world.machine();
    let (engine, generator) = machine.start(&Definition::snowflake()).await;
    let mut last = 0;
    for error_ms in [0, -3_600_000, 0, 86_400_000] {
        machine.clock_error_ms.store(error_ms, Relaxed);
        for _ in 0..100 {
            sleep(Duration::from_millis(7)).await;
            let id = next(&generator).await;
            assert!(id > last && (stamp_ms(id) - world.now_ms()).abs() < 1000);
            last = id;
        }
    }
    assert!(engine.status().clock.alarm);
}

#[tokio::test(start_paused = true)]
async fn a_live_peer_keeps_a_leap_from_ever_being_followed() {
    let (world, definition) = (World::new(), Definition::snowflake());
    let machine = world.machine();
    let (_, generator) = machine.start(&definition).await;
    world.machine().open().await;
    sleep(seconds(20)).await;
    machine.clock_error_ms.store(86_400_000, Relaxed);
    sleep(seconds(900)).await;
    assert_eq!(stamp_ms(next(&generator).await), world.now_ms());
}

#[tokio::test(start_paused = true)]
async fn quiet_ticks_fill_shards_evenly() {
    let (_, generator) = World::new().machine().start(&Definition::snowflake()).await;
    let mut shards = [0; 16];
    for _ in 0..3200 {
        sleep(Duration::from_millis(2)).await;
        shards[(next(&generator).await % 1024 / 64) as usize] += 1;
    }
    assert!(shards.iter().all(|count| (140..260).contains(count)), "{shards:?}");
}

#[tokio::test(start_paused = true)]
async fn a_full_tick_runs_ahead_by_the_drift_or_takes_more_numbers() {
    for (max_workers, most_lead_ms) in [(1, 50), (8, 4)] {
        let (world, definition) =
            (World::new(), Definition::snowflake().max_drift(Duration::from_millis(50)));
        let (engine, generator) = world.machine().start(&definition.max_workers(max_workers)).await;
        let mut ids = Vec::new();
        for _ in 0..10 {
            ids.extend(batch(&generator, 100_000).await);
            assert!(stamp_ms(ids[ids.len() - 1]) - world.now_ms() <= most_lead_ms);
        }
        assert!(ids.is_sorted_by(|a, b| a < b));
        assert_eq!(ids.iter().map(|id| worker(*id)).collect::<BTreeSet<_>>().len(), max_workers as usize);
        sleep(seconds(200)).await;
        assert_eq!(engine.status().generators[0].workers.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_older_worker_file_repeats_nothing_after_a_larger_drift_or_a_step_ahead() {
    let slow = |drift_ms| Definition::snowflake().workers("0").max_drift(Duration::from_millis(drift_ms));
    for (drift_ms, step_ms) in [(1000, 0), (10, 4000)] {
        let machine = World::new().machine();
        let (engine, generator) = machine.start(&slow(10)).await;
        next(&generator).await;
        let older = machine.copy_files();
        engine.define("g", slow(drift_ms)).await.unwrap();
        machine.clock_error_ms.store(step_ms, Relaxed);
        let mut last = 0;
        for _ in 0..20 {
            last = batch(&generator, 100_000).await[99_999];
        }
        machine.crash();
        machine.roll_back(older);
        assert!(next(&machine.start(&slow(drift_ms)).await.1).await > last);
    }
}

#[tokio::test(start_paused = true)]
async fn a_further_number_that_opens_far_ahead_is_not_kept() {
    let (world, definition) = (World::new(), Definition::snowflake().workers("0-1").max_workers(2));
    let machine = world.machine();
    machine.clock_error_ms.store(3_600_000, Relaxed);
    next(&machine.start(&definition).await.1).await;
    machine.crash();
    machine.clock_error_ms.store(0, Relaxed);

    let (engine, generator) = machine.start(&definition).await;
    batch(&generator, 100_000).await;
    sleep(seconds(1)).await;
    assert_eq!(engine.status().generators[0].workers, [1]);
    // Had worker 0 been kept, it alone would be left, and an hour away.
    engine.define("g", definition.max_workers(1)).await.unwrap();
    sleep(seconds(1)).await;
    assert!(stamp_ms(next(&generator).await) <= world.now_ms());
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_ridden_out_to_the_end_of_the_window() {
    let world = World::new();
    let (_, generator) = world.machine().start(&Definition::snowflake()).await;
    next(&generator).await;
    sleep(seconds(2000)).await;
    world.is_down.store(true, Relaxed);
    sleep(seconds(660)).await;
    next(&generator).await;
    sleep(seconds(241)).await;
    assert_eq!(generator.next_u64_async().await.unwrap_err().kind(), ErrorKind::Unavailable);
    world.is_down.store(false, Relaxed);
    sleep(seconds(1)).await;
    assert_eq!(worker(next(&generator).await), 0);
}

#[tokio::test(start_paused = true)]
async fn a_layout_ends_with_exhausted() {
    let short = Definition::snowflake().layout("time:12 worker:4 sequence:8").epoch(START_MS.to_string());
    let (_, generator) = World::new().machine().start(&short).await;
    sleep(seconds(4)).await;
    assert!(next(&generator).await < 1 << 24);
    sleep(Duration::from_millis(100)).await;
    assert_eq!(generator.next_u64_async().await.unwrap_err().kind(), ErrorKind::Exhausted);
}

#[tokio::test(start_paused = true)]
async fn caller_fields_are_required_and_placed() {
    let sharded = Definition::snowflake().layout("time:41 worker:6 sequence:8 type:4 gene:4");
    let (_, generator) = World::new().machine().start(&sharded).await;
    assert_eq!(generator.next_u64_async().await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    let ids =
        issue(&generator, Request::new(600).fields(&[("type", 3), ("gene.key", 0x1235)])).await.unwrap();
    assert_eq!(
        ids.try_integers().unwrap().filter(|id| id & 0xff == 0x35).collect::<BTreeSet<_>>().len(),
        600
    );
}

#[tokio::test(start_paused = true)]
async fn large_calls_on_a_slow_layout_take_turns_and_small_ones_go_first() {
    let world = World::new();
    let (_engine, generator) = world.machine().start(&Definition::snowflake().layout("sonyflake")).await;
    next(&generator).await;
    let large = || {
        let generator = generator.clone();
        tokio::spawn(async move { generator.integers_async(&Request::new(100_000)).await })
    };
    let calls = [large(), large(), large()];
    for _ in 0..100 {
        sleep(Duration::from_millis(7)).await;
        let began = world.now_ms();
        next(&generator).await;
        assert!(world.now_ms() - began <= 11, "a single call waited for more than a tick");
    }
    let [first, second, third] = calls;
    assert!(second.is_finished() && third.is_finished());
    assert!(second.await.unwrap().unwrap_err().detail().contains("256 IDs every 10 ms"));
    assert_eq!(first.await.unwrap().unwrap().into_iter().collect::<BTreeSet<_>>().len(), 100_000);
}
