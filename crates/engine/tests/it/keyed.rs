//! Keyed strict sequences.

use std::sync::atomic::Ordering::Relaxed;

use fahao_core::{Definition, ErrorKind, Order};
use fahao_engine::{CounterAction, CounterOp, CounterReply, Engine, Generator, Options, Request};
use tokio::time::sleep;

use crate::world::{World, issue, seconds};

fn keyed() -> Definition {
    Definition::sequence().order(Order::Strict).keyed(true)
}

async fn next_of(generator: &Generator, key: &str) -> u64 {
    generator.integers_async(&Request::new(1).key(key.as_bytes())).await.unwrap()[0]
}

/// One number for each of the keys, as one pipeline.
async fn pipeline(generator: &Generator, keys: impl Iterator<Item = u32>) -> Vec<u64> {
    let action = CounterAction::Next { count: 1, consecutive: false };
    let ops = keys.map(|key| CounterOp { key: Some(key.to_be_bytes().into()), action });
    let number = |reply| match reply {
        Ok(CounterReply::Issued(ids)) => ids.try_integers().unwrap().next().unwrap(),
        other => panic!("{other:?}"),
    };
    generator.counters(ops.collect()).await.into_iter().map(number).collect()
}

fn sections(engine: &Engine) -> u32 {
    engine.status().generators.iter().map(|it| it.sections).sum()
}

fn all_rose(before: &[u64], after: &[u64]) -> bool {
    before.iter().zip(after).all(|(before, after)| before < after)
}

#[tokio::test(start_paused = true)]
async fn each_key_rises_by_its_increment_on_any_node() {
    let (world, [(_, first), (_, second)]) = World::upgraded().await;
    let library = world.machine().open_with(Options::new()).await.unwrap();
    let mut generators = Vec::new();
    for engine in [&first, &second, &library] {
        generators.push(engine.ensure("g", keyed().start(5).increment(10)).await.unwrap());
    }
    for round in 0..1500 {
        for key in ["a", "b", "会话"] {
            assert_eq!(next_of(&generators[round as usize % 3], key).await, 5 + 10 * round);
        }
    }
    assert_eq!(pipeline(&generators[1], [7, 8, 7, 7, 9, 8].into_iter()).await, [5, 5, 15, 25, 5, 15]);
}

#[tokio::test(start_paused = true)]
async fn a_missing_key_or_a_command_that_reads_is_refused_and_spends_nothing() {
    let (_, [(_, engine)]) = World::upgraded().await;
    let generator = engine.ensure("g", keyed()).await.unwrap();
    let plain = engine.ensure("plain", keyed().keyed(false)).await.unwrap();
    let read =
        generator.counters(vec![CounterOp { key: Some("a".into()), action: CounterAction::Current }]).await;
    let refusals = [
        generator.next_u64_async().await.unwrap_err(),
        issue(&plain, Request::new(1).key(b"a")).await.unwrap_err(),
        read[0].as_ref().unwrap_err().clone(),
        generator.lend("client").err().unwrap(),
    ];
    assert!(refusals.iter().all(|refusal| refusal.kind() == ErrorKind::InvalidRequest), "{refusals:?}");
    assert_eq!((next_of(&generator, "a").await, plain.next_u64_async().await.unwrap()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn an_evicted_key_goes_on_above_all_that_its_section_has_issued() {
    let (_, [(_, engine)]) = World::upgraded().await;
    let generator = engine.ensure("g", keyed().sections(1).max_keys(100)).await.unwrap();
    assert_eq!(next_of(&generator, "quiet").await, 1);
    for round in 0..30 {
        assert_eq!(next_of(&generator, "busy").await, 1 + u64::from(round));
        pipeline(&generator, 10 * round..10 * round + 10).await;
    }
    assert!(next_of(&generator, "quiet").await > 20);
}

#[tokio::test(start_paused = true)]
async fn one_key_can_run_out_while_the_others_go_on() {
    let (_, [(_, engine)]) = World::upgraded().await;
    let generator = engine.ensure("g", keyed().sections(1).max(50)).await.unwrap();
    issue(&generator, Request::new(45).key(b"a")).await.unwrap();
    let refusal = issue(&generator, Request::new(6).key(b"a")).await.unwrap_err();
    assert_eq!(refusal.kind(), ErrorKind::Exhausted);
    assert_eq!(issue(&generator, Request::new(50).key(b"b")).await.unwrap().len(), 50);
    assert_eq!(next_of(&generator, "a").await, 46);
}

#[tokio::test(start_paused = true)]
async fn sections_spread_as_nodes_come_and_go_and_a_pipeline_makes_one_call_to_each_owner() {
    let (world, [(_, first)]) = World::upgraded().await;
    let generator = first.ensure("g", keyed()).await.unwrap();
    let alone = pipeline(&generator, 0..2000).await;
    assert_eq!((sections(&first), alone.iter().max()), (64, Some(&1)));
    assert!(first.status().store_writes < 15);

    let machine = world.machine();
    let (second, third) = (machine.open().await, world.machine().open().await);
    sleep(seconds(10)).await;
    let spread = pipeline(&generator, 0..2000).await;
    let shares = [&first, &second, &third].map(sections);
    assert!(shares.iter().sum::<u32>() == 64 && shares.iter().all(|share| *share >= 12), "{shares:?}");
    let lines = world.lines.load(Relaxed);
    let again = pipeline(&generator, 0..2000).await;
    assert_eq!(world.lines.load(Relaxed) - lines, 2);
    assert!(
        all_rose(&alone, &spread) && spread.iter().zip(&again).all(|(before, after)| before + 1 == *after)
    );

    machine.crash();
    assert!(all_rose(&again, &pipeline(&generator, 0..2000).await));
    assert!(sections(&first) > shares[0] && sections(&third) > shares[2]);
    assert_eq!(sections(&first) + sections(&third), 64);
}

#[tokio::test(start_paused = true)]
async fn an_advance_and_a_recovery_raise_every_key() {
    let (world, [(machine, engine)]) = World::upgraded().await;
    let (generator, backup) = (engine.ensure("g", keyed()).await.unwrap(), world.records.backup());
    let lost = pipeline(&generator, (0..5000).map(|index| index % 100)).await;
    machine.crash();
    world.records.restore(backup);
    let engine = world.machine().open().await;
    engine.recover(Some(2000)).await.unwrap();
    let generator = engine.generator("g").await.unwrap();
    assert!(all_rose(&lost[4900..], &pipeline(&generator, 0..100).await));
    engine.advance("g", 1_000_000).await.unwrap();
    assert!(pipeline(&generator, 0..200).await.iter().all(|id| *id > 1_000_000));
}

#[tokio::test(start_paused = true)]
async fn the_new_kinds_wait_for_the_upgrade() {
    let world = World::new();
    let older_node = world.run_older_node();
    let engine = world.machine().open().await;
    for definition in [keyed(), Definition::snowflake().order(Order::Strict)] {
        let refusal = engine.define("g", definition).await.unwrap_err();
        assert!(refusal.detail().contains("`fahao upgrade`"), "{refusal}");
    }
    // These mean what their absence means, and are not stored.
    engine.define("plain", keyed().keyed(false)).await.unwrap();
    engine.define("flake", Definition::snowflake().order(Order::Trend)).await.unwrap();
    assert!(world.records.backup().values().all(|it| !String::from_utf8_lossy(&it.value).contains("keyed")));
    older_node.abort();
    engine.upgrade().await.unwrap();
    assert_eq!(next_of(&engine.ensure("g", keyed()).await.unwrap(), "a").await, 1);
}
