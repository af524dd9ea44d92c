//! Recoveries from a loss that no node saw, so that only the margin stands between old IDs and new.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::{Definition, ErrorKind, Order, Reset, Result};
use fahao_engine::grants::{RangeRequest, WindowRequest};
use fahao_engine::{
    CounterAction, CounterOp, CounterReply, Engine, Generator, Options, RecoveryOptions, Request,
};
use fahao_store::{Key, Record};
use tokio::time::sleep;

use crate::world::{Machine, World, batch, issue, next, seconds};

/// A cluster of one node, and a backup of it.
struct Cluster {
    world: Arc<World>,
    machine: Arc<Machine>,
    engine: Engine,
    generator: Generator,
    backup: BTreeMap<Key, Record>,
}

impl Cluster {
    async fn new(definition: Definition) -> Self {
        let world = World::new();
        let machine = world.machine();
        let (engine, generator) = machine.start(&definition).await;
        sleep(seconds(5)).await;
        Self { backup: world.records.backup(), world, machine, engine, generator }
    }

    /// Loses the node and all since the backup, and starts another node.
    async fn restore(&mut self) {
        self.machine.crash();
        self.world.records.restore(self.backup.clone());
        self.machine = self.world.machine();
        self.engine = self.machine.open().await;
    }

    async fn recover(&mut self, options: impl Into<RecoveryOptions>) {
        self.engine.recover_with(options.into()).await.unwrap();
        self.generator = self.engine.generator("g").await.unwrap();
    }

    async fn restore_and_recover(&mut self, margin: u64) {
        self.restore().await;
        self.recover(Some(margin)).await;
    }

    async fn on_key(&self, key: &str, action: CounterAction) -> Result<CounterReply> {
        self.generator.counters(vec![CounterOp { key: Some(key.into()), action }]).await.remove(0)
    }

    async fn next_of(&self, key: &str) -> u64 {
        issue(&self.generator, Request::new(1).key(key.as_bytes())).await.unwrap().strings()[0]
            .parse()
            .unwrap()
    }

    async fn stamp_ms(&self) -> i64 {
        self.generator.decode(&next(&self.generator).await.to_string()).unwrap().unix_ms().unwrap()
    }
}

fn dense() -> Definition {
    Definition::sequence().order(Order::Dense)
}

fn named(margin: u64, own: u64) -> RecoveryOptions {
    let mut options = RecoveryOptions::from(Some(margin));
    options.margins.insert("g".into(), own);
    options
}

#[tokio::test(start_paused = true)]
async fn a_lost_advance_that_is_repeated_skips_the_margin() {
    for order in [Order::Trend, Order::Strict, Order::Dense] {
        let mut cluster = Cluster::new(Definition::sequence().order(order)).await;
        cluster.engine.advance("g", 5_000_000).await.unwrap();
        assert_eq!(batch(&cluster.generator, 100).await[99], 5_000_100);
        cluster.restore_and_recover(2000).await;
        assert_eq!(next(&cluster.generator).await, 2001);
        cluster.engine.advance("g", 5_000_000).await.unwrap();
        assert_eq!(next(&cluster.generator).await, 5_002_001, "{order:?}");

        cluster.engine.lift("g").await.unwrap();
        cluster.engine.advance("g", 9_000_000).await.unwrap();
        assert_eq!(next(&cluster.generator).await, 9_000_001, "{order:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_lost_set_that_is_repeated_skips_the_margin_even_if_it_is_refused() {
    let mut cluster = Cluster::new(dense()).await;
    cluster.restore_and_recover(1000).await;
    assert_eq!(cluster.next_of("k").await, 1001);
    // The lost one may have been followed by a thousand numbers.
    let refusal = cluster.on_key("k", CounterAction::Set(600)).await.unwrap_err();
    assert_eq!((refusal.kind(), cluster.next_of("k").await), (ErrorKind::Conflict, 1601));
}

#[tokio::test(start_paused = true)]
async fn an_unknown_key_is_unused_and_has_a_floor_until_that_is_lifted() {
    let mut cluster = Cluster::new(dense()).await;
    assert_eq!(cluster.next_of("held").await, 1);
    cluster.backup = cluster.world.records.backup();
    cluster.restore_and_recover(1000).await;

    assert!(matches!(cluster.on_key("k", CounterAction::Current).await, Ok(CounterReply::Current(None))));
    for (key, value) in [("k", 5_000_000), ("zero", 0)] {
        let set = || cluster.on_key(key, CounterAction::SetIfAbsent(value));
        assert!(matches!(
            (set().await, set().await),
            (Ok(CounterReply::Changed(true)), Ok(CounterReply::Changed(false)))
        ));
        assert_eq!(cluster.next_of(key).await, value + 1001);
    }
    assert_eq!(cluster.next_of("unknown").await, 1001);

    cluster.engine.lift("g").await.unwrap();
    assert_eq!((cluster.next_of("new").await, cluster.next_of("held").await), (1, 1002));
    // The store may lose what was loaded before the lift.
    cluster.recover(Some(10)).await;
    assert_eq!(cluster.next_of("newer").await, 1011);
}

#[tokio::test(start_paused = true)]
async fn the_next_period_skips_the_margin_if_it_could_be_reserved() {
    for (order, tomorrow) in [(Order::Trend, "20260102000001001"), (Order::Dense, "20260102000000001")] {
        let daily = Definition::sequence().order(order).reset(Reset::Daily).format("{date:%Y%m%d}{n:9}");
        let mut cluster = Cluster::new(daily.timezone("Asia/Shanghai")).await;
        if let Ok(lender) = cluster.generator.lend("client") {
            let today = (cluster.world.now_ms() / 86_400_000) as u32;
            let ask = |period| lender.range(RangeRequest { period, want: 500, ..Default::default() });
            assert_eq!((ask(today + 1).await.is_ok(), ask(today + 2).await.is_ok()), (true, false));
        }
        cluster.restore_and_recover(1000).await;
        sleep(seconds(3600)).await;
        assert_eq!(issue(&cluster.generator, Request::new(1)).await.unwrap().strings(), [tomorrow]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_snowflake_leaves_the_tick_that_it_was_recovered_in() {
    let mut cluster =
        Cluster::new(Definition::snowflake().layout("time:30 worker:4 sequence:16").tick("1m")).await;
    let lost = batch(&cluster.generator, 5000).await;
    cluster.restore_and_recover(0).await;
    assert!(next(&cluster.generator).await >> 20 > lost[4999] >> 20);
}

#[tokio::test(start_paused = true)]
async fn a_snowflake_goes_on_above_a_lost_window_however_its_budget_was_edited() {
    let budget = |length| Definition::snowflake().outage_budget(seconds(length));
    let mut cluster = Cluster::new(budget(900)).await;
    let request = WindowRequest { now_ms: cluster.world.now_ms(), length_ms: 900_000 };
    let lost = cluster.generator.lend("client").unwrap().claim(request).await.unwrap();
    cluster.restore().await;
    cluster.engine.define("g", budget(10)).await.unwrap();
    cluster.recover(Some(1)).await;
    cluster.engine.define("g", budget(86_400)).await.unwrap();
    assert!(next(&cluster.generator).await >> 22 >= lost.until);
    let lead_ms = cluster.stamp_ms().await - cluster.world.now_ms();
    assert!((900_000..930_000).contains(&lead_ms), "{lead_ms}");

    sleep(seconds(1900)).await;
    assert!((cluster.stamp_ms().await - cluster.world.now_ms()).abs() < 1000);
}

#[tokio::test(start_paused = true)]
async fn worker_numbers_come_free_as_usual_while_ids_are_ahead() {
    let mut cluster = Cluster::new(Definition::snowflake().workers("0")).await;
    cluster.restore_and_recover(1).await;
    let mut last = 0;
    for _ in 0..5 {
        let id = next(&cluster.generator).await;
        assert!(id > std::mem::replace(&mut last, id));
        cluster.engine.close().await.unwrap();
        sleep(seconds(1)).await;
        cluster.engine = cluster.world.machine().open().await;
        cluster.generator = cluster.engine.generator("g").await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_window_from_before_a_recovery_is_not_extended_into_a_lost_one() {
    let mut cluster = Cluster::new(Definition::snowflake().workers("0-1")).await;
    let minute = |world: &World| WindowRequest { now_ms: world.now_ms(), length_ms: 60_000 };
    let known = cluster.generator.lend("slow").unwrap().claim(minute(&cluster.world)).await.unwrap();
    cluster.backup = cluster.world.records.backup();
    sleep(seconds(61)).await;
    let lost = cluster.generator.lend("quick").unwrap().claim(minute(&cluster.world)).await.unwrap();
    assert_eq!(lost.worker, known.worker);
    cluster.restore_and_recover(1).await;
    let lender = cluster.generator.lend("slow").unwrap();
    assert_eq!(lender.extend(&known, minute(&cluster.world)).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn the_plan_changes_nothing_and_counts_what_each_process_reserves() {
    let mut cluster = Cluster::new(Definition::sequence().outage_budget(seconds(1))).await;
    let mut highest = 0;
    for machine in [(); 4].map(|()| cluster.world.machine()) {
        highest = next(&machine.start(&Definition::sequence()).await.1).await;
        machine.crash();
    }
    cluster.machine.crash();
    cluster.world.records.restore(cluster.backup.clone());
    sleep(seconds(20)).await;

    let mut lost = RecoveryOptions::default();
    (lost.lost, lost.rate) = (Some(seconds(30)), Some(1));
    let (world, options) = (cluster.world.clone(), Options::new().host(cluster.world.machine().host()));
    let plan = Engine::plan_store_recovery(options, move || Ok(world), lost).await.unwrap();
    sleep(seconds(10)).await;
    assert_eq!(cluster.world.records.backup(), cluster.backup);
    assert!(plan.missing.len() == 1 && plan.missing[0].contains(&cluster.engine.status().node), "{plan:?}");

    cluster.restore().await;
    cluster.recover(named(plan.margin, plan.margins["g"])).await;
    assert!(highest > 3000 && next(&cluster.generator).await > highest + 1000);
}

#[tokio::test(start_paused = true)]
async fn over_half_of_a_counter_is_skipped_only_by_name() {
    let mut cluster = Cluster::new(dense().max(999_999)).await;
    let mut misspelt = named(1, 1);
    misspelt.margins.insert("h".into(), 1);
    for (options, words) in [(Some(2_700_000).into(), "--margin g=N"), (misspelt, "no generator named \"h\"")]
    {
        let refusal = cluster.engine.recover_with(options).await.unwrap_err();
        assert!(refusal.detail().contains(words), "{refusal}");
    }
    assert_eq!(next(&cluster.generator).await, 1);
    cluster.recover(named(2_700_000, 600_000)).await;
    assert_eq!(next(&cluster.generator).await, 600_002);
    assert_eq!(next(&cluster.engine.ensure("other", dense()).await.unwrap()).await, 2_700_001);
}

#[tokio::test(start_paused = true)]
async fn a_cluster_with_older_nodes_is_recovered_in_their_format() {
    let world = World::new();
    world.run_older_node();
    let (engine, generator) = world.machine().start(&dense().max(999)).await;
    sleep(seconds(10)).await;
    for refusal in [engine.recover_with(named(600, 5)).await, engine.lift("g").await] {
        assert!(refusal.unwrap_err().detail().ends_with("run `fahao upgrade`"));
    }
    let plan = engine.plan_recovery(RecoveryOptions::default()).await.unwrap();
    assert_eq!(plan.margins["g"], plan.margin);
    engine.recover_with(named(600, 600)).await.unwrap();
    assert_eq!(next(&generator).await, 601);
    assert!(world.records.backup().values().all(|record| record.value.starts_with(b"1 ")));
}
