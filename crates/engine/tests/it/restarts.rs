//! What a stop, or an older copy of the data folder, leaves for the next process.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::Definition;
use fahao_engine::Options;
use tokio::time::sleep;

use crate::world::{World, batch, next, seconds};

fn one_worker() -> Definition {
    Definition::snowflake().workers("0")
}

#[tokio::test(start_paused = true)]
async fn an_offline_start_from_an_older_copy_does_not_use_a_window_that_was_given_away() {
    let world = World::new();
    let machine = world.machine();
    let (engine, generator) = machine.start(&one_worker()).await;
    next(&generator).await;
    sleep(seconds(2)).await;
    let older = machine.copy_files();
    engine.close().await.unwrap();
    machine.crash();
    next(&world.machine().start(&one_worker()).await.1).await;

    machine.restore(&older);
    world.is_down.store(true, Relaxed);
    let engine = machine.open_with(Options::new().offline_start(true)).await.unwrap();
    let generator = engine.generator("g").await.unwrap();
    generator.next_u64_async().await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn an_older_copy_repeats_nothing_after_the_clock_has_gone_ahead_and_back() {
    let (world, definition) = (World::new(), Definition::snowflake().workers("0-1"));
    let machine = world.machine();
    let (_, generator) = machine.start(&definition).await;
    next(&generator).await;
    let older = machine.copy_files();
    machine.clock_error_ms.store(4000, Relaxed);
    sleep(Duration::from_millis(2)).await;
    let stamped = next(&generator).await;
    machine.crash();
    machine.clock_error_ms.store(0, Relaxed);
    machine.restore(&older);
    let resumed = next(&machine.start(&definition).await.1).await;
    assert!(resumed > stamped || resumed >> 12 & 1023 != stamped >> 12 & 1023);
}

#[tokio::test(start_paused = true)]
async fn a_node_that_starts_offline_is_ready_before_its_first_call() {
    let world = World::new();
    let machine = world.machine();
    next(&machine.start(&one_worker()).await.1).await;
    machine.crash();
    world.is_down.store(true, Relaxed);
    let engine = machine.open_with(Options::new().offline_start(true)).await.unwrap();
    assert!(engine.can_issue());
}

#[tokio::test(start_paused = true)]
async fn a_window_that_a_stop_could_not_give_back_is_resumed() {
    for is_offline in [false, true] {
        let world = World::new();
        let (machine, options) = (world.machine(), Options::new().worker(0).offline_start(is_offline));
        let engine = machine.open_with(options.clone()).await.unwrap();
        let before = next(&engine.generator("default").await.unwrap()).await;
        world.is_down.store(true, Relaxed);
        engine.close().await.unwrap();
        machine.crash();
        world.is_down.store(is_offline, Relaxed);
        let engine = machine.open_with(options).await.unwrap();
        assert!(next(&engine.generator("default").await.unwrap()).await > before);
    }
}

#[tokio::test(start_paused = true)]
async fn a_stop_gives_back_for_as_long_as_the_store_answers() {
    let world = World::new();
    let engine = world.machine().open().await;
    for index in 0..300 {
        batch(&engine.ensure(&format!("g{index}"), one_worker()).await.unwrap(), 1).await;
    }
    world.delay_ms.store(400, Relaxed);
    engine.close().await.unwrap();
    let held = world.records.backup().into_iter().filter(|(key, record)| {
        key.namespace.starts_with("workers/") && String::from_utf8_lossy(&record.value).contains("holder")
    });
    assert_eq!(held.count(), 0);
}

#[tokio::test(start_paused = true)]
async fn nodes_on_one_clock_show_no_skew_and_a_wrong_clock_shows() {
    let (world, machine) = (World::new(), World::machine);
    let (first, other) = (machine(&world).open().await, machine(&world));
    sleep(Duration::from_millis(300)).await;
    other.open().await;
    sleep(seconds(20)).await;
    assert_eq!(first.status().clock.witness_offset_ms, Some(0));
    other.clock_error_ms.store(-5000, Relaxed);
    sleep(seconds(20)).await;
    assert!((3800..=5000).contains(&first.status().clock.witness_offset_ms.unwrap()));
}
