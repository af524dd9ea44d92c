use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::{Definition, Order, Scramble};
use fahao_engine::grants::RangeRequest;
use fahao_engine::{Generator, Options, Request};
use tokio::time::sleep;

use crate::world::{World, batch, issue, next, seconds};

fn kinds() -> [Definition; 5] {
    let sequence = Definition::sequence;
    [
        Definition::snowflake().workers("0-1"),
        sequence(),
        sequence().order(Order::Strict),
        sequence().order(Order::Dense),
        sequence().scramble(Scramble::Whole),
    ]
}

async fn issue_new(generators: &[Generator], seen: &mut BTreeSet<u64>) {
    for generator in generators {
        assert!(batch(generator, 5000).await.into_iter().all(|id| seen.insert(id)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_restore_or_a_flush_stops_every_node_until_a_recovery() {
    for (definition, flush) in kinds().into_iter().flat_map(|kind| [(kind.clone(), false), (kind, true)]) {
        let world = World::new();
        let (engine, first) = world.machine().start(&definition).await;
        let generators = [first, world.machine().start(&definition).await.1];
        let (backup, mut seen) = (world.records.backup(), BTreeSet::new());
        issue_new(&generators, &mut seen).await;
        sleep(seconds(2)).await;
        world.records.restore(if flush { Default::default() } else { backup });
        sleep(seconds(4)).await;

        for generator in &generators {
            let refusal = generator.next_u64_async().await.unwrap_err();
            assert!(refusal.detail().contains("fahao recover"), "{refusal}");
        }
        assert!(world.machine().open_with(Options::new()).await.is_err());
        // With no margin, only the survivors' marks stand between old and new.
        engine.recover(Some(0)).await.unwrap();
        issue_new(&generators, &mut seen).await;
        sleep(seconds(30)).await;
        assert_eq!((engine.status().halted, engine.status().losses), (None, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_restart_notices_a_restore_and_an_unattended_recovery_skips_the_margin() {
    let (world, definition) = (World::new(), Definition::sequence());
    let machine = world.machine();
    let (engine, generator) = machine.start(&definition).await;
    let backup = world.records.backup();
    batch(&generator, 500).await;
    engine.close().await.unwrap();
    world.records.restore(backup);

    assert!(machine.open_with(Options::new()).await.unwrap_err().detail().contains("lost writes"));
    let engine = machine.open_with(Options::new().auto_recover(1000)).await.unwrap();
    assert_eq!(next(&engine.generator("g").await.unwrap()).await, 1501);
    // It may be a name that the store lost.
    assert_eq!(next(&engine.ensure("reborn", definition.clone()).await.unwrap()).await, 1001);
    engine.close().await.unwrap();
    sleep(seconds(86_401)).await;
    assert_eq!(next(&machine.open().await.ensure("newer", definition).await.unwrap()).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_scrambled_generator_whose_key_was_lost_is_not_made_again() {
    for definition in [Definition::sequence().max(999_999), Definition::snowflake()] {
        let (world, definition) = (World::new(), definition.scramble(Scramble::Whole));
        let machine = world.machine();
        let (engine, generator) = machine.start(&definition).await;
        batch(&generator, 500).await;
        engine.close().await.unwrap();
        world.records.restore(Default::default());

        let options = || Options::new().auto_recover(1000);
        let at_start = machine.open_with(options().declare("g", definition.clone())).await.unwrap_err();
        let engine = machine.open_with(options()).await.unwrap();
        for refusal in [at_start, engine.define("g", definition).await.unwrap_err()] {
            assert!(refusal.detail().contains("under a new key it would repeat"), "{refusal}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_file_or_a_scrambled_tail_outlives_the_store() {
    let key = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&key, "5a".repeat(32)).unwrap();
    let mut keyed = Definition::sequence().max(999_999).scramble(Scramble::Whole);
    keyed.scramble_key_file = Some(key.path().to_str().unwrap().into());
    for definition in [keyed, Definition::snowflake().scramble(Scramble::Tail)] {
        let (world, mut seen) = (World::new(), BTreeSet::new());
        let machine = world.machine();
        let (engine, generator) = machine.start(&definition).await;
        issue_new(&[generator], &mut seen).await;
        engine.close().await.unwrap();
        world.records.restore(Default::default());
        sleep(seconds(2)).await;

        let engine = machine.open_with(Options::new().auto_recover(20_000)).await.unwrap();
        issue_new(&[engine.ensure("g", definition).await.unwrap()], &mut seen).await;
    }
}

#[tokio::test(start_paused = true)]
async fn dense_counters_that_memory_has_let_go_are_still_covered() {
    let world = World::new();
    let (engine, generator) = world.machine().start(&Definition::sequence().order(Order::Dense)).await;
    issue(&generator, Request::new(700).key(b"early")).await.unwrap();
    let raise = |key: u32| fahao_engine::CounterOp {
        key: Some(key.to_be_bytes().into()),
        action: fahao_engine::CounterAction::Raise(1),
    };
    assert!(generator.counters((0..33_000).map(raise).collect()).await.iter().all(Result::is_ok));
    world.records.restore(Default::default());
    sleep(seconds(4)).await;
    engine.recover(Some(0)).await.unwrap();
    assert_eq!(issue(&generator, Request::new(1).key(b"early")).await.unwrap().strings(), ["701"]);
}

#[tokio::test(start_paused = true)]
async fn a_data_folder_of_another_cluster_is_refused_and_stops_nobody() {
    let (world, other_world) = (World::new(), World::new());
    let machine = world.machine();
    machine.open().await.close().await.unwrap();
    // A spare machine first, so that the two clusters draw different identities.
    other_world.machine();
    other_world.machine().open().await.close().await.unwrap();
    world.records.restore(other_world.records.backup());
    assert!(machine.open_with(Options::new()).await.unwrap_err().detail().contains("another cluster"));
    assert_eq!(world.records.backup(), other_world.records.backup());
}

#[tokio::test(start_paused = true)]
async fn a_report_that_was_swept_away_during_an_outage_is_no_loss() {
    let world = World::new();
    let engine = world.machine().open().await;
    sleep(seconds(30)).await;
    world.is_down.store(true, Relaxed);
    sleep(seconds(460)).await;
    let mut records = world.records.backup();
    records.retain(|key, _| key.namespace != "nodes");
    world.records.restore(records);
    world.is_down.store(false, Relaxed);
    // The first write finds the report gone, and the second makes it anew.
    world.replies_to_spare.store(1, Relaxed);
    world.replies_to_lose.store(1, Relaxed);
    sleep(seconds(10)).await;
    assert_eq!((world.replies_to_lose.load(Relaxed), engine.status().losses), (0, 0));
}

#[tokio::test(start_paused = true)]
async fn a_give_back_after_a_recovery_does_not_eat_into_the_margin() {
    let world = World::new();
    let (engine, generator) = world.machine().start(&Definition::sequence()).await;
    let lender = generator.lend("client").unwrap();
    let grant = lender.range(RangeRequest { want: 5000, ..RangeRequest::default() }).await.unwrap();
    engine.close().await.unwrap();
    let engine = world.machine().open().await;
    engine.recover(Some(100)).await.unwrap();
    sleep(seconds(5)).await;

    let generator = engine.generator("g").await.unwrap();
    generator.lend("client").unwrap().give_back_range(&grant.receipt, grant.run).await.unwrap();
    assert_eq!(next(&generator).await, 5101);
}

#[tokio::test(start_paused = true)]
async fn narrowing_gives_no_bound_from_a_store_that_has_gone_back() {
    for lost_after_ms in 0..12 {
        let (world, pool) = (World::new(), |workers| Definition::snowflake().workers(workers));
        let (engine, generator) = world.machine().start(&pool("0")).await;
        let backup = world.records.backup();
        let stamped_ms = generator.decode(&next(&generator).await.to_string()).unwrap().unix_ms().unwrap();
        let narrowing = engine.define("g", pool("1"));
        sleep(std::time::Duration::from_millis(lost_after_ms)).await;
        world.records.restore(backup);
        match narrowing.await {
            // The window on worker 0 is a minute long.
            Ok(defined) => assert!(defined.ceiling_ms >= Some(stamped_ms + 59_000), "at {lost_after_ms} ms"),
            Err(error) => assert!(error.detail().contains("`fahao recover`"), "{error}"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn where_a_lost_window_overlaps_a_later_one_neither_is_given_back() {
    let (world, definition) = (World::new(), Definition::snowflake().workers("0"));
    let (first_engine, first) = world.machine().start(&definition).await;
    let (second_engine, second) = world.machine().start(&definition).await;
    let backup = world.records.backup();
    next(&first).await;
    world.records.restore(backup);
    next(&second).await;
    sleep(seconds(4)).await;
    first_engine.recover(Some(0)).await.unwrap();
    sleep(seconds(4)).await;
    second_engine.close().await.unwrap();

    let refusal = world.machine().start(&definition).await.1.next_u64_async().await.unwrap_err();
    assert!(refusal.detail().contains("are held"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn a_node_lets_go_of_a_lost_edit_for_a_later_one_with_the_same_write_count() {
    let (world, budget) = (World::new(), |length| Definition::sequence().outage_budget(seconds(length)));
    // In format 2, a node reads every definition afresh in the new term.
    world.run_older_node();
    let (first_engine, first) = world.machine().start(&budget(10)).await;
    let second_engine = world.machine().open().await;
    let backup = world.records.backup();
    first_engine.define("g", budget(20)).await.unwrap();
    world.records.restore(backup);
    second_engine.define("g", budget(30)).await.unwrap();
    sleep(seconds(4)).await;
    first_engine.recover(Some(0)).await.unwrap();
    sleep(seconds(4)).await;
    assert_eq!(next(&first).await, 1);
}
