use std::sync::atomic::Ordering::Relaxed;

use fahao_core::{Definition, ErrorKind, Order};
use fahao_engine::{CounterAction, CounterOp, CounterReply, Request};
use tokio::time::{Instant, sleep};

use crate::world::{World, burst, issue, next, seconds};

fn dense() -> Definition {
    Definition::sequence().order(Order::Dense)
}

#[tokio::test(start_paused = true)]
async fn concurrent_callers_share_commits_and_leave_no_gap() {
    let world = World::new();
    let (engine, first) = world.machine().start(&dense()).await;
    let (_, second) = world.machine().start(&dense()).await;
    assert!(burst(&[first, second], 4000).await.into_iter().eq(1..=4000));
    assert!(engine.status().store_writes < 20);
}

#[tokio::test(start_paused = true)]
async fn every_node_gets_through_on_a_hot_key() {
    let world = World::new();
    let mut callers = Vec::new();
    for _ in 0..4 {
        let (_, generator) = world.machine().start(&dense()).await;
        callers.push(tokio::spawn(async move {
            let (began, mut served) = (Instant::now(), 0);
            while began.elapsed() < seconds(5) {
                next(&generator).await;
                served += 1;
            }
            served
        }));
    }
    for caller in callers {
        assert!(caller.await.unwrap() > 100);
    }
}

#[tokio::test(start_paused = true)]
async fn counter_commands_apply_in_order_over_more_keys_than_a_commit_holds() {
    use CounterAction::{Current, Next, Raise, Set, SetIfAbsent};
    let (_, generator) = World::new().machine().start(&dense()).await;
    let actions = [
        Current,
        SetIfAbsent(10),
        SetIfAbsent(50),
        Next { count: 2, consecutive: true },
        Set(3),
        Raise(3),
        Current,
    ];
    let ops = (0..200u8).flat_map(|key| actions.map(|action| CounterOp { key: Some(vec![key]), action }));
    let replies = generator.counters(ops.collect()).await;
    let shown = replies.iter().map(|reply| match reply {
        Ok(CounterReply::Issued(ids)) => ids.strings().join(","),
        Ok(CounterReply::Current(last)) => format!("{last:?}"),
        Ok(CounterReply::Changed(changed)) => changed.to_string(),
        Ok(other) => panic!("unexpected {other:?}"),
        Err(error) => error.kind().code().into(),
    });
    assert_eq!(
        shown.collect::<Vec<_>>(),
        ["None", "true", "false", "11,12", "conflict", "false", "Some(12)"].repeat(200)
    );
}

#[tokio::test(start_paused = true)]
async fn a_commit_whose_reply_was_lost_is_read_back() {
    let world = World::new();
    let (_, generator) = world.machine().start(&dense()).await;
    world.replies_to_lose.store(1, Relaxed);
    assert_eq!([next(&generator).await, next(&generator).await], [1, 2]);
}

#[tokio::test(start_paused = true)]
async fn an_idempotency_key_gets_the_same_ids_on_any_node_until_it_is_swept() {
    let kinds = [
        dense(),
        Definition::sequence(),
        dense().order(Order::Strict),
        Definition::snowflake(),
        Definition::ulid(),
    ];
    for definition in kinds.map(|definition| definition.idempotency_ttl(seconds(60))) {
        let world = World::new();
        let (_, first) = world.machine().start(&definition).await;
        let (_, second) = world.machine().start(&definition).await;
        let request = Request::new(3).idempotency_key(b"payment 1");
        let (one, other) = tokio::join!(issue(&first, request), issue(&second, request));
        let ids = one.unwrap().strings();
        assert_eq!(other.unwrap().strings(), ids);
        let changed = issue(&second, Request::new(4).idempotency_key(b"payment 1")).await;
        assert_eq!(changed.unwrap_err().kind(), ErrorKind::IdempotencyMismatch);
        sleep(seconds(80)).await;
        assert!(!world.records.backup().keys().any(|key| key.namespace.starts_with("replies/")));
        assert_ne!(issue(&first, request).await.unwrap().strings(), ids);
    }
}

#[tokio::test(start_paused = true)]
async fn a_clock_that_is_ahead_neither_sweeps_nor_forgets_live_idempotency_keys() {
    let (world, definition) = (World::new(), dense().idempotency_ttl(seconds(600)));
    let ahead = world.machine();
    ahead.clock_error_ms.store(3_600_000, Relaxed);
    let (_, right) = world.machine().start(&definition).await;
    let (_, wrong) = ahead.start(&definition).await;
    let request = Request::new(1).idempotency_key(b"payment 1");
    let ids = issue(&right, request).await.unwrap().strings();
    sleep(seconds(5)).await;
    issue(&wrong, Request::new(1).idempotency_key(b"payment 2")).await.unwrap();
    sleep(seconds(300)).await;
    for generator in [&right, &wrong] {
        assert_eq!(issue(generator, request).await.unwrap().strings(), ids);
    }
}

#[tokio::test(start_paused = true)]
async fn bad_requests_spend_nothing() {
    let (engine, generator) = World::new().machine().start(&dense()).await;
    let trend = engine.ensure("trend", Definition::sequence()).await.unwrap();
    let one = Request::new(1);
    for request in
        [Request::new(0), Request::new(100_001), one.key(&[0; 257]), one.key(b""), one.fields(&[("a", 1)])]
    {
        assert_eq!(issue(&generator, request).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    }
    assert_eq!(issue(&trend, one.key(b"k")).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    assert_eq!([next(&generator).await, next(&trend).await], [1, 1]);
}
