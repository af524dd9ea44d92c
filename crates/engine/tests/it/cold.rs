//! A node that has never served a generator, or has nothing left of it, while it can get no grant.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Definition, ErrorKind, Reset, Scramble};
use fahao_engine::{Engine, Generator, Request, link};
use fahao_store::Key;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::time::{Instant, sleep};

use crate::world::{World, batch, burst, issue, next, seconds};

/// Long enough for nodes to learn of each other, and then for them to notice that the store is down.
async fn lose_the_store(world: &World) {
    sleep(seconds(8)).await;
    world.is_down.store(true, Relaxed);
    sleep(seconds(2)).await;
}

/// A generator that holds a reserve, and another node that has never loaded it, in an outage.
async fn warm_and_cold(definition: &Definition) -> (Arc<World>, Generator, Engine) {
    let world = World::new();
    let cold = world.machine().open().await;
    let (_, warm) = world.machine().start(definition).await;
    warm.prepare().await.unwrap();
    lose_the_store(&world).await;
    (world, warm, cold)
}

#[tokio::test(start_paused = true)]
async fn uuids_and_ulids_are_served_in_an_outage_by_a_node_that_never_served_them() {
    let world = World::new();
    let (early, editor) = (world.machine().open().await, world.machine().open().await);
    // More edits at once than the catalog remembers.
    for index in 0..50 {
        editor.define(&format!("uuid{index}"), Definition::uuid()).await.unwrap();
    }
    sleep(seconds(2)).await;
    editor.define("ulid", Definition::ulid()).await.unwrap();
    editor.delete("uuid1").await.unwrap();
    sleep(seconds(2)).await;
    let late = world.machine().open().await;
    world.is_down.store(true, Relaxed);
    for engine in [early, late] {
        for name in ["uuid0", "uuid49", "ulid"] {
            let generator = engine.generator(name).await.unwrap();
            assert_eq!(issue(&generator, Request::new(3)).await.unwrap().len(), 3);
            issue(&generator, Request::new(1).idempotency_key(b"k")).await.unwrap_err();
        }
        engine.generator("uuid1").await.unwrap_err();
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_hangs_delays_a_cold_call_by_about_two_seconds() {
    let world = World::new();
    let cold = world.machine().open().await;
    next(&world.machine().start(&Definition::snowflake()).await.1).await;
    sleep(seconds(8)).await;
    world.delay_ms.store(60_000, Relaxed);
    let began = Instant::now();
    next(&cold.generator("g").await.unwrap()).await;
    assert!(began.elapsed() < Duration::from_millis(2100));
}

#[tokio::test(start_paused = true)]
async fn uuids_are_served_while_the_cluster_is_stopped_and_nothing_else_is() {
    let world = World::new();
    let (engine, snowflake) = world.machine().start(&Definition::snowflake()).await;
    let used = engine.ensure("used", Definition::uuid()).await.unwrap();
    engine.define("unused", Definition::ulid()).await.unwrap();
    next(&snowflake).await;
    sleep(seconds(2)).await;
    world.records.restore(Default::default());
    sleep(seconds(3)).await;
    assert!(engine.status().halted.is_some());
    issue(&used, Request::new(1)).await.unwrap();
    issue(&used, Request::new(1).idempotency_key(b"k")).await.unwrap_err();
    issue(&engine.generator("unused").await.unwrap(), Request::new(1)).await.unwrap();
    snowflake.next_u64_async().await.unwrap_err();
    engine.generator("default").await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn a_generator_that_was_loaded_in_an_outage_hears_of_its_deletion() {
    let (world, _, cold) = warm_and_cold(&Definition::uuid()).await;
    let generator = cold.generator("g").await.unwrap();
    world.is_down.store(false, Relaxed);
    world.machine().open().await.delete("g").await.unwrap();
    sleep(seconds(2)).await;
    assert_eq!(issue(&generator, Request::new(1)).await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test(start_paused = true)]
async fn a_peer_serves_a_cold_node_whose_ids_rise_through_the_outage_and_after() {
    let narrow = Definition::snowflake().layout("time:41 worker:6 sequence:2");
    for definition in [Definition::snowflake(), narrow, Definition::sequence()] {
        let (world, warm, cold) = warm_and_cold(&definition).await;
        let (cold, mut ids) = (cold.generator("g").await.unwrap(), Vec::new());
        cold.prepare().await.unwrap_err();
        cold.check_ready().await.unwrap();
        let mut others = burst(&[warm.clone(), cold.clone()], 100).await;
        for count in [1, 1, 600] {
            ids.extend(batch(&cold, count).await);
            others.push(next(&warm).await);
        }
        world.is_down.store(false, Relaxed);
        for _ in 0..100 {
            sleep(Duration::from_millis(50)).await;
            ids.push(next(&cold).await);
        }
        assert!(ids.is_sorted_by(|a, b| a < b));
        assert_eq!(ids.iter().chain(&others).collect::<BTreeSet<_>>().len(), 702 + 103);
    }
}

#[tokio::test(start_paused = true)]
async fn forwarded_ids_have_the_callers_fields_and_the_generators_format() {
    let sharded = Definition::snowflake().layout("time:41 worker:6 sequence:8 type:8");
    let cold = warm_and_cold(&sharded).await.2.generator("g").await.unwrap();
    let ids = issue(&cold, Request::new(600).fields(&[("type", 0x35)])).await.unwrap();
    assert_eq!(
        ids.try_integers().unwrap().filter(|id| id & 0xff == 0x35).collect::<BTreeSet<_>>().len(),
        600
    );

    let daily = Definition::sequence().reset(Reset::Daily).format("N{date:%Y%m%d}-{n:9}");
    let cold = warm_and_cold(&daily).await.2.generator("g").await.unwrap();
    assert_eq!(issue(&cold, Request::new(1)).await.unwrap().strings(), ["N20260101-000000001"]);

    let cold = warm_and_cold(&Definition::sequence()).await.2.generator("g").await.unwrap();
    let ids = issue(&cold, Request::new(3).consecutive()).await.unwrap();
    assert_eq!(ids.try_integers().unwrap().collect::<Vec<_>>(), [1, 2, 3]);

    let mut scrambled = Definition::sequence();
    scrambled.scramble = Some(Scramble::Whole);
    let (_, warm, cold) = warm_and_cold(&scrambled).await;
    let id = next(&cold.generator("g").await.unwrap()).await;
    assert_eq!(warm.decode(&id.to_string()).unwrap().number(), Some(1));
}

#[tokio::test(start_paused = true)]
async fn a_node_refuses_rather_than_step_down_to_a_peers_numbers() {
    let world = World::new();
    let (_, low) = world.machine().start(&Definition::sequence()).await;
    assert_eq!(next(&low).await, 1);
    let (_, high) = world.machine().start(&Definition::sequence()).await;
    let first = next(&high).await;
    lose_the_store(&world).await;
    while high.next_u64_async().await.inspect(|id| assert!(*id > first)).is_ok() {}
    // The refusals spent none of the peer's numbers.
    assert_eq!(next(&low).await, 2);
}

#[tokio::test(start_paused = true)]
async fn nodes_that_all_lack_a_reserve_refuse_at_once() {
    let world = World::new();
    let (_, one) = world.machine().start(&Definition::snowflake()).await;
    world.machine().start(&Definition::snowflake()).await;
    lose_the_store(&world).await;
    let began = Instant::now();
    assert!(one.next_u64_async().await.unwrap_err().detail().contains("the store is down"));
    assert!(began.elapsed() < Duration::from_millis(100));
}

#[tokio::test(start_paused = true)]
async fn only_a_reader_of_the_store_that_knows_of_no_later_recovery_is_served() {
    let world = World::new();
    let (engine, generator) = world.machine().start(&Definition::sequence()).await;
    next(&generator).await;
    let token = world.records.backup()[&Key::new("generators", "g")].token.0;
    for (token, recoveries, is_served) in
        [(token, 0, true), (token ^ 1, 0, false), (0, 0, false), (token, 1, false)]
    {
        let (mut near, far) = tokio::io::duplex(4096);
        tokio::spawn(link::serve(engine.clone(), far));
        let ask = format!(
            r#"{{"generator":"g","version":"{token:032x}","recoveries":{recoveries},"count":1,"consecutive":false,"floor":{{"major":0,"number":0}}}}"#
        );
        near.write_all(format!("\0{ask}\n").as_bytes()).await.unwrap();
        let mut answer = String::new();
        near.read_to_string(&mut answer).await.unwrap();
        assert_eq!(answer.contains("\"first\":2"), is_served, "{answer}");
        assert_eq!(answer.contains("forbidden"), !is_served, "{answer}");
    }
}
