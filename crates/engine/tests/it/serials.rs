//! Business numbers: keys in IDs, dates, and transactions over dense counters.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Definition, Error, ErrorKind, Order, Reset, Result, Scramble, Unique};
use fahao_engine::transaction::{Counters, Script, Transaction};
use fahao_engine::{CounterAction, CounterOp, Generator, Request};
use tokio::time::sleep;

use crate::world::{World, issue, seconds};

const DAY: Duration = Duration::from_hours(24);
const NEXT: CounterAction = CounterAction::Next { count: 1, consecutive: false };

fn dense() -> Definition {
    Definition::sequence().order(Order::Dense)
}

async fn one(generator: &Generator, request: Request<'_>) -> Result<String> {
    Ok(issue(generator, request).await?.strings().remove(0))
}

fn on(date: &str) -> Request<'static> {
    Request::new(1).date(date.parse().unwrap())
}

#[tokio::test(start_paused = true)]
async fn each_key_prints_its_own_serials() {
    let definition = dense().reset(Reset::Daily).format("P{date:%y%m%d}{key:4}{n:6}").scramble(Scramble::Key);
    let (_, generator) = World::new().machine().start(&definition).await;
    for refused in [Request::new(1), Request::new(1).key(b"007")] {
        assert_eq!(one(&generator, refused).await.unwrap_err().kind(), ErrorKind::InvalidRequest);
    }
    let (seven, eight) = (Request::new(1).key(b"7"), Request::new(1).key(b"8"));
    let (seven, eight) = (one(&generator, seven).await.unwrap(), one(&generator, eight).await.unwrap());
    assert!(seven.starts_with("P2601010007") && seven[11..] != eight[11..], "{seven} {eight}");
    let decoded = generator.decode(&eight).unwrap();
    assert_eq!((decoded.key(), decoded.number()), (Some("8"), Some(1)));
}

#[tokio::test(start_paused = true)]
async fn a_late_document_goes_on_in_its_own_period() {
    let definition = dense().reset(Reset::Monthly).backdate(DAY * 20).format("{date:%F}.{n}");
    let machine = World::new().machine();
    let (_, generator) = machine.start(&definition).await;
    let late = on("2025-12-30").idempotency_key(b"late");
    let calls = [Request::new(1), on("2025-12-31"), late, Request::new(1), on("2025-12-20").key(b"k")];
    let mut ids = Vec::new();
    for request in calls {
        ids.push(one(&generator, request).await.unwrap());
    }
    assert_eq!(ids, ["2026-01-01.1", "2025-12-31.1", "2025-12-30.2", "2026-01-01.2", "2025-12-20.1"]);
    assert_eq!(generator.current(None, "2025-12-15".parse().ok()).await, Ok(Some(2)));
    for (date, reason) in [("2025-12-11", "further back"), ("2026-02-01", "has not begun")] {
        assert!(one(&generator, on(date)).await.unwrap_err().detail().contains(reason));
    }
    let mismatch = one(&generator, on("2025-12-31").idempotency_key(b"late")).await.unwrap_err();
    assert_eq!(mismatch.kind(), ErrorKind::IdempotencyMismatch);

    let page = generator.keys(None).await.unwrap();
    let mut listed: Vec<_> =
        page.counters.into_iter().map(|it| (it.period.unwrap(), it.key, it.last)).collect();
    listed.sort();
    let expected =
        [("2025-12".into(), None, 2), ("2025-12".into(), Some(b"k".into()), 1), ("2026-01".into(), None, 2)];
    assert_eq!((listed, page.next), (expected.into(), None));
}

#[tokio::test(start_paused = true)]
async fn a_repeat_gets_the_date_that_was_first_printed() {
    for order in [Order::Trend, Order::Strict, Order::Dense] {
        let definition = Definition::sequence().order(order).format("{date:%H%M}-{n}");
        let (_, generator) = World::new().machine().start(&definition).await;
        let request = Request::new(1).idempotency_key(b"k");
        assert_eq!(one(&generator, request).await.unwrap(), "1500-1");
        sleep(seconds(60)).await;
        assert_eq!(one(&generator, request).await.unwrap(), "1500-1");
        assert!(one(&generator, Request::new(1)).await.unwrap().starts_with("1501-"));
    }
}

#[tokio::test(start_paused = true)]
async fn numbers_that_are_unique_by_period_begin_again_and_name_it() {
    for order in [Order::Strict, Order::Dense] {
        let machine = World::new().machine();
        let definition = Definition::sequence()
            .order(order)
            .reset(Reset::Daily)
            .period_start("15:01")
            .unique(Unique::Period);
        let (_, generator) = machine.start(&definition).await;
        for period in ["2026-01-01", "2026-01-02"] {
            let ids = issue(&generator, Request::new(2)).await.unwrap();
            assert_eq!((ids.strings().join(" "), ids.period()), ("1 2".into(), Some(period.into())));
            sleep(seconds(61)).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn what_older_nodes_would_misread_waits_for_the_upgrade() {
    let world = World::new();
    let older_node = world.run_older_node();
    let engine = world.machine().open().await;
    sleep(seconds(10)).await;
    let definitions = [
        dense().format("{key}-{n}"),
        dense().format("{date:%Y}{n}"),
        dense().reset(Reset::Daily).unique(Unique::Period),
        Definition::snowflake().format("a/{n}"),
        Definition::uuid().prefix("user"),
    ];
    for definition in &definitions {
        let refusal = engine.define("g", definition.clone()).await.unwrap_err();
        assert!(refusal.detail().contains("fahao upgrade"), "{refusal}");
    }
    older_node.abort();
    engine.upgrade().await.unwrap();
    engine.define("g", definitions[4].clone()).await.unwrap();
    assert!(engine.generator("g").await.unwrap().next_string_async().await.unwrap().starts_with("user_0"));
}

#[tokio::test(start_paused = true)]
async fn a_recovery_skips_in_every_period_in_reach() {
    let (world, definition) =
        (World::new(), dense().reset(Reset::Daily).backdate(DAY * 30).format("{date:%F}.{n}"));
    let machine = world.machine();
    let (_, generator) = machine.start(&definition).await;
    let backup = world.records.backup();
    one(&generator, on("2025-12-05")).await.unwrap();
    machine.crash();
    world.records.restore(backup);
    let engine = world.machine().open().await;
    engine.recover(Some(100)).await.unwrap();
    let generator = engine.generator("g").await.unwrap();
    assert_eq!(one(&generator, on("2025-12-05")).await.unwrap(), "2025-12-05.101");
    // Only today's counters can have been loaded.
    engine.lift("g").await.unwrap();
    assert_eq!(one(&generator, on("2025-12-06")).await.unwrap(), "2025-12-06.101");
    assert_eq!(one(&generator, Request::new(1)).await.unwrap(), "2026-01-01.1");
}

struct Steps(fn(&mut Counters) -> Result<()>);

impl Script for Steps {
    fn run(&self, mut counters: Counters) -> Result<(Counters, Vec<u8>)> {
        self.0(&mut counters).map(|()| (counters, Vec::new()))
    }
}

async fn transact(
    generator: &Generator,
    keys: &[&str],
    steps: fn(&mut Counters) -> Result<()>,
) -> Result<()> {
    let keys = keys.iter().map(|key| Some(key.as_bytes().into())).collect();
    generator.transact(vec![Transaction { keys, script: Arc::new(Steps(steps)) }]).await.remove(0).map(drop)
}

#[tokio::test(start_paused = true)]
async fn a_transaction_commits_all_of_its_steps_or_none() {
    let (_, generator) = World::new().machine().start(&dense()).await;
    sleep(seconds(5)).await;
    let all = |counters: &mut Counters| (0..3).try_for_each(|index| counters.apply(index, NEXT).map(drop));
    transact(&generator, &["a", "b", "a", "unused"], all).await.unwrap();
    let fails = |counters: &mut Counters| counters.apply(0, NEXT).and(Err(Error::invalid("no")));
    assert_eq!(transact(&generator, &["a"], fails).await, Err(Error::invalid("no")));
    for (key, last) in [("a", Some(2)), ("b", Some(1)), ("unused", None)] {
        assert_eq!(generator.current(Some(key.as_bytes()), None).await, Ok(last));
    }
    assert_eq!(generator.keys(None).await.unwrap().counters.len(), 2);
    assert_eq!(one(&generator, Request::new(1).key(b"unused")).await.unwrap(), "1");
}

#[tokio::test(start_paused = true)]
async fn only_a_guarded_set_may_name_the_present_value() {
    let (_, generator) = World::new().machine().start(&dense()).await;
    let set = |value| CounterOp { key: Some(b"k".into()), action: CounterAction::SetAbove(value) };
    let replies = generator.counters(vec![set(5), set(5), set(4), set(6)]).await;
    assert_eq!(replies.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, false, true]);
    assert_eq!(transact(&generator, &["k"], |counters| counters.set(0, 6)).await, Ok(()));
    assert!(transact(&generator, &["k"], |counters| counters.set(0, 5)).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn keys_are_listed_in_pages() {
    let (_, generator) = World::new().machine().start(&dense()).await;
    generator
        .counters(
            (0..1500).map(|key| CounterOp { key: Some(format!("{key}").into()), action: NEXT }).collect(),
        )
        .await;
    let (mut listed, mut page) = (0, generator.keys(None).await.unwrap());
    assert!(generator.keys(page.next.as_ref().map(|next| &next[..next.len() - 2])).await.is_err());
    while let Some(next) = page.next {
        listed += page.counters.len();
        page = generator.keys(Some(&next)).await.unwrap();
    }
    assert_eq!(listed + page.counters.len(), 1500);
}
