use std::time::Duration;

use fahao_core::{Definition, ErrorKind, Order, Scramble};
use fahao_engine::Options;
use tokio::time::{Instant, sleep};

use crate::world::{World, batch, next, seconds};

#[tokio::test(start_paused = true)]
async fn a_deleted_name_stops_everywhere_and_comes_back_only_as_it_was() {
    let (world, scrambled) = (World::new(), Definition::sequence().scramble(Scramble::Whole));
    let (engine, _) = world.machine().start(&scrambled).await;
    let (other, generator) = world.machine().start(&scrambled).await;
    let first = next(&generator).await;
    engine.delete("g").await.unwrap();
    sleep(seconds(2)).await;
    assert_eq!(generator.next_u64_async().await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(engine.ensure("g", scrambled.clone()).await.unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(engine.define("g", Definition::sequence()).await.unwrap_err().kind(), ErrorKind::Conflict);

    assert!(engine.define("g", scrambled).await.unwrap().created);
    let back = other.generator("g").await.unwrap();
    assert_eq!(back.decode(&first.to_string()).unwrap().number(), Some(1));
    assert_eq!(back.decode(&next(&back).await.to_string()).unwrap().number(), Some(2));
}

#[tokio::test(start_paused = true)]
async fn narrowing_the_increment_frees_numbers_above_the_mark() {
    let (world, odd) = (World::new(), Definition::sequence().increment(2));
    let (engine, _) = world.machine().start(&odd).await;
    let (_, generator) = world.machine().start(&odd).await;
    next(&generator).await;
    let mark = engine.define("g", odd.increment(4)).await.unwrap().mark.unwrap();
    let ids = batch(&generator, 50_000).await;
    assert!(ids.iter().all(|id| id % 4 == 1 || *id <= mark));
    assert!(ids[49_999] > mark);
}

#[tokio::test(start_paused = true)]
async fn narrowing_the_workers_moves_a_running_node() {
    let world = World::new();
    let (engine, generator) = world.machine().start(&Definition::snowflake()).await;
    assert_eq!(next(&generator).await >> 12 & 1023, 0);
    let defined = engine.define("g", Definition::snowflake().workers("512-1023")).await.unwrap();
    assert!(defined.ceiling_ms >= Some(world.now_ms() - 10));
    sleep(seconds(1)).await;
    assert_eq!(next(&generator).await >> 12 & 1023, 512);
}

#[tokio::test(start_paused = true)]
async fn redis_keys_stay_with_their_generator() {
    let world = World::new();
    let counters = |pattern| Definition::sequence().order(Order::Dense).redis_keys([pattern]);
    let (other, engine) = (world.machine().open().await, world.machine().open().await);
    engine.define("orders", counters("order:*")).await.unwrap();
    let route = other.route(b"order:\xff").await.unwrap();
    assert_eq!((route.generator.name(), route.keyed), ("orders", true));
    engine.delete("orders").await.unwrap();
    assert_eq!(engine.route(b"order:1").await.unwrap_err().kind(), ErrorKind::NotFound);
    for (name, definition) in
        [("a", counters("*:1")), ("order:1", Definition::sequence()), ("b", counters("def*"))]
    {
        assert_eq!(engine.define(name, definition).await.unwrap_err().kind(), ErrorKind::Conflict, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_store_beats_a_declaration() {
    let world = World::new();
    let declaring = |definition| Options::new().declare("default", definition);
    let engine = world.machine().open_with(declaring(Definition::sequence())).await.unwrap();
    engine.define("default", Definition::sequence().increment(2)).await.unwrap();
    let stale = world.machine().open_with(declaring(Definition::sequence())).await.unwrap();
    assert_eq!(batch(&stale.generator("default").await.unwrap(), 2).await, [1, 3]);
    let clash = world.machine().open_with(declaring(Definition::sequence().start(5))).await.unwrap_err();
    assert!(clash.detail().contains("start"), "{clash}");
}

#[tokio::test(start_paused = true)]
async fn a_record_of_a_newer_format_is_refused() {
    let world = World::new();
    world.machine().open().await.close().await.unwrap();
    let mut records = world.records.backup();
    records.values_mut().for_each(|record| record.value[0] = b'2');
    world.records.restore(records);
    let refusal = world.machine().open_with(Options::new()).await.unwrap_err();
    assert!(refusal.detail().contains("upgrade fahao"), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn many_declared_generators_start_in_a_few_calls_and_idle_quietly() {
    let world = World::new();
    let declare = |options: Options, index| options.declare(format!("g{index}"), Definition::snowflake());
    let options = (0..1200).fold(Options::new(), declare);
    let start = async |options: Options| {
        let (began, engine) = (Instant::now(), world.machine().open_with(options).await.unwrap());
        assert!(
            began.elapsed() < Duration::from_millis(200),
            "each call takes a millisecond: {:?}",
            began.elapsed()
        );
        engine
    };
    let engine = start(options.clone()).await;
    assert_eq!(start(options.clone()).await.list().await.unwrap().len(), 1201);
    let clash = options.declare("g7", Definition::sequence());
    assert!(world.machine().open_with(clash).await.unwrap_err().to_string().contains("generator \"g7\""));

    for index in 0..300 {
        next(&engine.generator(&format!("g{index}")).await.unwrap()).await;
    }
    sleep(seconds(120)).await;
    let before = engine.status().store_writes;
    sleep(seconds(900)).await;
    assert!(engine.status().store_writes - before <= 2 * 300);
    assert!(engine.status().generators.iter().all(|it| it.seconds_left > Some(400.0)));
}

#[tokio::test(start_paused = true)]
async fn a_deleted_snowflake_leaves_no_file() {
    let world = World::new();
    let [running, stopped] = [world.machine(), world.machine()];
    let has_files =
        |machine: &crate::world::Machine| machine.copy_files().keys().any(|name| name.ends_with("-g"));
    let (engine, generator) = running.start(&Definition::snowflake()).await;
    let earlier = [next(&generator).await, next(&stopped.start(&Definition::snowflake()).await.1).await];
    stopped.crash();
    assert!(has_files(&running) && has_files(&stopped));
    engine.delete("g").await.unwrap();
    stopped.open().await;
    assert!(!has_files(&running) && !has_files(&stopped));
    engine.define("g", Definition::snowflake()).await.unwrap();
    assert!(!earlier.contains(&next(&generator).await));
}
