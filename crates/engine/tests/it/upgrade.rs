//! Formats: raising the cluster's, and meeting records that this version cannot read.

use std::error::Error as _;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::{Definition, ErrorKind, Order};
use fahao_engine::Options;
use fahao_store::{Key, Token};
use tokio::time::sleep;

use crate::world::{World, next, seconds};

fn formats(world: &World) -> Vec<u8> {
    world.records.backup().values().map(|record| record.value[0]).collect()
}

#[tokio::test(start_paused = true)]
async fn a_new_cluster_upgrades_itself_after_the_quiet_time() {
    let world = World::new();
    let engine = world.machine().open().await;
    sleep(seconds(2)).await;
    assert_eq!(engine.status().format, 1);
    sleep(seconds(2)).await;
    assert_eq!((engine.status().format, engine.upgrade().await), (2, Ok(false)));
}

#[tokio::test(start_paused = true)]
async fn the_upgrade_waits_for_the_operator_and_for_older_nodes_to_go() {
    let world = World::new();
    let older_node = world.run_older_node();
    let (engine, generator) = world.machine().start(&Definition::sequence().order(Order::Dense)).await;
    next(&generator).await;
    sleep(seconds(60)).await;
    let refusal = engine.upgrade().await.unwrap_err();
    assert!(refusal.detail().contains("still running: older (tcp://there)"), "{refusal}");
    assert!(formats(&world).iter().all(|format| *format == b'1'));

    // It crashes, and leaves its report.
    older_node.abort();
    assert_eq!(engine.upgrade().await, Ok(true));
    assert!(world.records.backup()[&Key::new("cluster", "identity")].value.starts_with(b"2 "));
    assert_eq!((next(&generator).await, engine.status().losses), (2, 0));
}

#[tokio::test(start_paused = true)]
async fn a_generator_that_cannot_be_read_is_refused_alone() {
    let cases = [
        (
            "\"kind\":",
            "\"colour\":\"red\",\"kind\":",
            "does not understand its definition (unknown key \"colour\"",
        ),
        ("\"dense\"", "\"lunar\"", "does not understand its definition"),
        ("1 {", "9 {", "has format 9, and this fahao reads up to 2; upgrade fahao"),
        ("\"deleted\"", "\"deleted", "is damaged; restore the store from a backup, then run `fahao recover`"),
    ];
    for (text, replacement, reason) in cases {
        let world = World::new();
        let engine = world.machine().open().await;
        engine.define("odd", Definition::sequence().order(Order::Dense).redis_keys(["odd:*"])).await.unwrap();
        engine.close().await.unwrap();
        let mut records = world.records.backup();
        let record = records.get_mut(&Key::new("generators", "odd")).unwrap();
        record.value = String::from_utf8_lossy(&record.value).replacen(text, replacement, 1).into();
        record.token = Token(1);
        world.records.restore(records);

        let (engine, generator) = world.machine().start(&Definition::sequence()).await;
        let refusal = engine.generator("odd").await.unwrap_err();
        assert!(refusal.detail().starts_with("generator \"odd\": ") && !refusal.is_retryable());
        assert!(refusal.detail().contains(reason), "{refusal}");
        let listed: Vec<_> = engine.list().await.unwrap().into_iter().map(|info| info.refusal).collect();
        assert_eq!(listed, [None, None, Some(refusal.to_string())]);

        engine.recover(None).await.unwrap();
        assert_eq!(next(&generator).await, 1_000_001);
        let capture = Definition::sequence().order(Order::Dense).redis_keys(["odd:*"]);
        assert_eq!(engine.define("other", capture).await.unwrap_err().kind(), ErrorKind::Conflict);
    }
}

#[tokio::test(start_paused = true)]
async fn an_error_keeps_its_cause_and_whether_waiting_can_help() {
    let world = World::new();
    world.is_down.store(true, Relaxed);
    let outage = world.machine().open_with(Options::new()).await.unwrap_err();
    assert!(outage.is_retryable());
    assert_eq!(outage.source().unwrap().to_string(), "the store is down");

    world.is_down.store(false, Relaxed);
    let (engine, generator) = world.machine().start(&Definition::sequence()).await;
    engine.close().await.unwrap();
    assert!(!generator.next_u64_async().await.unwrap_err().is_retryable());

    world.refuses_login.store(true, Relaxed);
    let login = world.machine().open_with(Options::new()).await.unwrap_err();
    assert_eq!((login.kind(), login.is_retryable()), (ErrorKind::Unavailable, false));
}
