//! Edits that name some keys, names that are defined anew, and who held a worker number.

use fahao_core::{Definition, ErrorKind, Order};
use fahao_engine::Engine;
use serde_json::json;
use tokio::time::sleep;

use crate::world::{World, next, seconds};

/// A node of a cluster that has upgraded itself.
async fn upgraded(world: &std::sync::Arc<World>) -> Engine {
    let engine = world.machine().open().await;
    engine.upgrade().await.unwrap();
    engine
}

#[tokio::test(start_paused = true)]
async fn an_edit_keeps_the_workers_and_redis_keys_that_it_does_not_name() {
    let engine = World::new().machine().open().await;
    engine.define("g", Definition::snowflake().workers("512-1023").max_workers(2)).await.unwrap();
    let patch = json!({ "outage_budget": "1h" }).as_object().unwrap().clone();
    let changes = engine.patch("g", patch).await.unwrap().changes;
    assert_eq!(
        changes.iter().map(ToString::to_string).collect::<Vec<_>>(),
        [r#"outage_budget: "15m" -> "1h""#]
    );
    let put = engine.define("g", Definition::snowflake()).await.unwrap().info.definition;
    assert_eq!((put.workers.as_deref(), put.max_workers), (Some("512-1023"), Some(1)));
    let widened = engine.plan("g", Definition::snowflake().workers("all")).await.unwrap();
    assert!(widened.warnings[0].contains("gains numbers"));
    assert_eq!(engine.describe("g").await.unwrap().definition, put);

    let dense = Definition::sequence().order(Order::Dense);
    engine.define("d", dense.clone().redis_keys(["order:*"])).await.unwrap();
    assert_eq!(engine.define("d", dense.clone()).await.unwrap().changes, []);
    assert_eq!(engine.define("d", dense.redis_keys([""; 0])).await.unwrap().info.definition.redis_keys, None);
}

#[tokio::test(start_paused = true)]
async fn a_name_that_never_issued_is_defined_anew_and_its_old_holders_get_nothing() {
    for order in [Order::Trend, Order::Strict, Order::Dense] {
        let (world, sequence) = (World::new(), Definition::sequence().order(order));
        let engine = upgraded(&world).await;
        let (other, stale) = world.machine().start(&sequence).await;
        let anew = sequence.format("B{n}");
        assert_eq!(engine.define("g", anew.clone()).await.unwrap_err().kind(), ErrorKind::Conflict);
        engine.delete("g").await.unwrap();
        assert!(engine.define("g", anew).await.unwrap().created);
        assert!(stale.next_u64_async().await.is_err(), "{order}");
        let fresh = other.generator("g").await.unwrap();
        assert_eq!(fresh.next_string_async().await.unwrap(), "B1");
        assert!(fresh.lend("a client that read the old definition").is_err());
    }
}

#[tokio::test(start_paused = true)]
async fn a_name_that_may_have_issued_is_not_defined_anew() {
    let (world, sequence) = (World::new(), Definition::sequence());
    let older = world.run_older_node();
    let engine = world.machine().open().await;
    for name in ["unused", "used", "raised"] {
        engine.define(name, sequence.clone()).await.unwrap();
    }
    engine.define("uuid", Definition::uuid()).await.unwrap();
    next(&engine.generator("used").await.unwrap()).await;
    engine.advance("raised", 7).await.unwrap();
    let refused = async |name: &str, why: &str| {
        let _ = engine.delete(name).await;
        let refusal = engine.define(name, sequence.clone().start(5)).await.unwrap_err();
        assert!(refusal.detail().contains(why), "{refusal}");
    };
    refused("unused", "fahao upgrade").await;
    older.abort();
    engine.upgrade().await.unwrap();
    refused("used", "has reserved").await;
    refused("raised", "was raised").await;
    refused("uuid", "without reserving").await;
    engine.recover(Some(10)).await.unwrap();
    sleep(seconds(2)).await;
    refused("unused", "was recovered").await;
}

#[tokio::test(start_paused = true)]
async fn a_lost_definition_anew_is_put_back() {
    let world = World::new();
    let engine = upgraded(&world).await;
    engine.define("g", Definition::sequence()).await.unwrap();
    let backup = world.records.backup();
    engine.delete("g").await.unwrap();
    engine.define("g", Definition::sequence().start(5)).await.unwrap();
    next(&engine.generator("g").await.unwrap()).await;
    world.records.restore(backup);
    sleep(seconds(5)).await;
    engine.recover(Some(10)).await.unwrap();
    sleep(seconds(2)).await;
    assert_eq!(engine.describe("g").await.unwrap().definition.start, Some(5));
}

#[tokio::test(start_paused = true)]
async fn the_last_sixteen_holders_of_a_worker_number_are_known() {
    let (world, one_worker) = (World::new(), Definition::snowflake().workers("3"));
    let mut issued = Vec::new();
    for _ in 0..17 {
        let (engine, generator) = world.machine().start(&one_worker).await;
        issued.push((next(&generator).await, engine.status().node));
        engine.close().await.unwrap();
        sleep(seconds(2)).await;
    }
    let (_, generator) = world.machine().start(&one_worker).await;
    let holder =
        async |id: u64| generator.holder_of(&generator.decode(&id.to_string()).unwrap()).await.unwrap();
    assert_eq!(holder(issued[0].0).await, None);
    for (id, node) in &issued[1..] {
        assert!(holder(*id).await.unwrap().starts_with(&format!("node {node}")));
        // By then it had been given back.
        assert_eq!(holder(id + (1500 << 22)).await, None);
    }
}
