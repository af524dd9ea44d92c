//! Moves and splits: cut short at every step, refused, and undone by a restore or a promotion.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Definition, Order, Result, Scramble};
use fahao_engine::host::Host;
use fahao_engine::{
    Engine, Options, Progress, RecoveryOptions, Request, Task, TransferRequest, Transferred, Way,
};
use fahao_store::{Key, Store};
use tokio::time::sleep;

use crate::world::{Machine, World, batch, issue, next, seconds};

fn dense() -> Definition {
    Definition::sequence().order(Order::Dense)
}

/// An upgraded cluster with one node, which has the trend sequence `g` and the dense one `invoice`.
async fn cluster() -> (Arc<World>, Arc<Machine>, Engine) {
    cluster_in(World::new()).await
}

async fn cluster_in(world: Arc<World>) -> (Arc<World>, Arc<Machine>, Engine) {
    let machine = world.machine();
    let (engine, _) = machine.start(&Definition::sequence()).await;
    engine.define("invoice", dense()).await.unwrap();
    sleep(seconds(8)).await;
    (world, machine, engine)
}

async fn open(machine: &Arc<Machine>, store: &Arc<World>) -> Result<Engine> {
    let store = store.clone() as Arc<dyn Store>;
    Engine::open(Options::new().host(machine.host()), || Ok(store)).await
}

/// Runs a transfer on `machine`. A second world shares no seeds with the first, so the machine is always the source's.
fn start(
    machine: &Arc<Machine>,
    (from, to): (&Arc<World>, &Arc<World>),
    (way, redirects): (Way, bool),
    progress: impl Fn(Progress) + Send + Sync + 'static,
) -> Task<Transferred> {
    let (from, to) = (from.clone() as Arc<dyn Store>, to.clone() as Arc<dyn Store>);
    let options = Options::new().host(Host { folder: None, ..machine.host() });
    let request = TransferRequest { way, redirects, progress: Box::new(progress) };
    Engine::transfer(options, || Ok(from), || Ok(to), request)
}

async fn transfer(way: Way, from: &Arc<World>, to: &Arc<World>) -> Result<Transferred> {
    start(&from.machine(), (from, to), (way, false), |_| ()).await
}

/// Splits a new site off, and starts a node there.
async fn split(from: &Arc<World>, seeds: &Arc<World>) -> (Arc<World>, Engine) {
    let site = World::new();
    start(&seeds.machine(), (from, &site), (Way::Split, false), |_| ()).await.unwrap();
    let engine = open(&seeds.machine(), &site).await.unwrap();
    (site, engine)
}

async fn ids(engine: &Engine, name: &str, count: u32) -> Vec<u64> {
    batch(&engine.generator(name).await.unwrap(), count).await
}

async fn refusal(engine: &Engine, name: &str, request: Request<'_>) -> String {
    issue(&engine.generator(name).await.unwrap(), request).await.unwrap_err().to_string()
}

#[track_caller]
fn assert_unique(ids: Vec<u64>) {
    assert_eq!(BTreeSet::from_iter(&ids).len(), ids.len());
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, words: &str) {
    let said = outcome.err().expect("it is refused").to_string();
    assert!(said.contains(words), "{said}");
}

#[tokio::test(start_paused = true)]
async fn a_move_carries_on_exactly_and_the_old_store_grants_no_more() {
    let (old, machine, engine) = cluster().await;
    let keyed = Request::new(3).key(b"acme").idempotency_key(b"once");
    let invoices = engine.generator("invoice").await.unwrap();
    assert_eq!(invoices.strings_async(&keyed).await.unwrap(), ["1", "2", "3"]);
    engine.define("coupon", Definition::sequence().scramble(Scramble::Whole)).await.unwrap();
    let (mut orders, coupons) = (ids(&engine, "g", 10).await, ids(&engine, "coupon", 10).await);

    let new = World::new();
    transfer(Way::Move, &old, &new).await.unwrap();
    orders.extend(ids(&engine, "g", 10).await);
    assert!(refusal(&engine, "invoice", Request::new(1)).await.contains("the cluster has moved"));
    assert!(refusal(&engine, "g", Request::new(50_000)).await.contains("the cluster has moved"));
    assert_refused(engine.define("late", dense()).await, "the cluster has moved");
    assert_refused(engine.recover(None).await, "recover that one");
    assert_refused(open(&old.machine(), &old).await, "the cluster has moved");

    machine.crash();
    let engine = open(&machine, &new).await.unwrap();
    let invoices = engine.generator("invoice").await.unwrap();
    assert_eq!(invoices.strings_async(&keyed).await.unwrap(), ["1", "2", "3"]);
    assert_eq!(invoices.strings_async(&Request::new(1).key(b"acme")).await.unwrap(), ["4"]);
    let coupon = engine.generator("coupon").await.unwrap().decode(&coupons[0].to_string()).unwrap();
    assert_eq!(coupon.number(), Some(1));
    orders.extend(ids(&engine, "g", 5000).await);
    assert_unique(orders);
}

#[tokio::test(start_paused = true)]
async fn cut_short_at_any_moment_it_never_lets_both_grant_and_a_rerun_finishes() {
    for way in [Way::Move, Way::Split] {
        for millis in 0.. {
            let ((old, _, engine), new) = (cluster().await, World::new());
            let (mover, mut orders) = (old.machine(), ids(&engine, "g", 1).await);
            let cut = tokio::time::timeout(
                Duration::from_millis(millis),
                start(&mover, (&old, &new), (way, false), |_| ()),
            );
            if cut.await.is_ok() {
                assert!(millis > 20, "each call to a store takes a millisecond");
                break;
            }
            mover.crash();
            let is_claimed = !new.records.backup().is_empty();
            let early = if is_claimed { open(&old.machine(), &new).await.ok() } else { None };
            for engine in early.iter().chain([&engine]) {
                let generator = engine.generator("g").await.unwrap();
                orders.extend(generator.integers_async(&Request::new(3000)).await.unwrap_or_default());
            }
            transfer(way, &old, &new).await.unwrap();
            let there = open(&old.machine(), &new).await.unwrap();
            orders.extend(ids(&there, "g", 6000).await);
            assert_unique(orders);
            assert_eq!(there.status().site.is_some_and(|site| site.contains("one in 2 ")), way == Way::Split);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_slip_is_refused_before_anything_is_fenced() {
    let ((old, _, engine), (used, ..)) = (cluster().await, cluster().await);
    // Two worlds draw the same random names.
    let mut records = used.records.backup();
    records.remove(&Key::new("cluster", "identity"));
    used.records.restore(records);
    assert_refused(transfer(Way::Move, &old, &used).await, "not empty");
    assert_refused(transfer(Way::Move, &old, &old).await, "the same store");
    let (empty, other) = (World::new(), World::new());
    assert_refused(transfer(Way::Move, &empty, &other).await, "holds no cluster");
    assert_refused(start(&old.machine(), (&old, &other), (Way::Move, true), |_| ()).await, "to redirect");
    engine.define("tiny", Definition::snowflake().workers("2,4")).await.unwrap();
    assert_refused(
        transfer(Way::Split, &old, &other).await,
        "\"tiny\": the pool of workers 2,4 is too small",
    );
    assert!(empty.records.backup().is_empty() && other.records.backup().is_empty());
    assert_eq!((ids(&engine, "invoice", 1).await, ids(&engine, "g", 2).await), (vec![1], vec![1, 2]));

    let released = World::new();
    let _older = released.run_older_node();
    let (released, ..) = cluster_in(released).await;
    assert_refused(transfer(Way::Move, &released, &other).await, "`fahao upgrade`");
}

/// Begins a move that stalls once it has come to `stop`, and leaves the machine that runs it alive.
async fn stall(old: &Arc<World>, new: &Arc<World>, stop: fn(Progress) -> bool) -> Arc<Machine> {
    let (mover, target) = (old.machine(), new.clone());
    let hang = move |progress: Progress| {
        if stop(progress) {
            target.delay_ms.store(3000, Relaxed);
        }
    };
    tokio::spawn(start(&mover, (old, new), (Way::Move, false), hang));
    sleep(seconds(1)).await;
    assert_eq!(new.delay_ms.swap(1, Relaxed), 3000);
    mover
}

#[tokio::test(start_paused = true)]
async fn a_rerun_finishes_only_the_same_target_unless_it_is_redirected() {
    let ((old, _, engine), first, second) = (cluster().await, World::new(), World::new());
    assert_eq!(ids(&engine, "invoice", 1).await, [1]);
    stall(&old, &first, |progress| matches!(progress, Progress::Begun)).await.crash();
    assert_refused(open(&old.machine(), &first).await, "being filled");
    assert_refused(transfer(Way::Move, &old, &second).await, "is not finished");
    assert_refused(transfer(Way::Split, &old, &first).await, "is not finished");
    let redirected = start(&old.machine(), (&old, &second), (Way::Move, true), |_| ()).await.unwrap();
    assert_eq!(redirected.halted, None);
    assert_refused(transfer(Way::Move, &old, &first).await, "already moved");
    assert_eq!(ids(&open(&old.machine(), &second).await.unwrap(), "invoice", 1).await, [2]);
}

#[tokio::test(start_paused = true)]
async fn a_run_that_wakes_late_writes_nothing_to_the_open_store() {
    let ((old, _, engine), new) = (cluster().await, World::new());
    assert_eq!(ids(&engine, "invoice", 1).await, [1]);
    // A second run replaces what it finds, where the first only creates.
    stall(&old, &new, |progress| matches!(progress, Progress::Begun)).await.crash();
    let _late = stall(&old, &new, |progress| matches!(progress, Progress::Begun)).await;
    transfer(Way::Move, &old, &new).await.unwrap();
    let there = open(&old.machine(), &new).await.unwrap();
    assert_eq!(ids(&there, "invoice", 1).await, [2]);
    sleep(seconds(10)).await;
    assert_eq!(ids(&open(&old.machine(), &new).await.unwrap(), "invoice", 1).await, [3]);
}

#[tokio::test(start_paused = true)]
async fn a_target_that_loses_part_of_the_copy_is_filled_again() {
    let ((old, _, engine), new) = (cluster().await, World::new());
    assert_eq!(ids(&engine, "invoice", 1).await, [1]);
    let target = new.clone();
    let promote = move |progress: Progress| {
        let mut records = target.records.backup();
        let is_lost = records.remove(&Key::new("dense/invoice", "")).is_some();
        if is_lost && matches!(progress, Progress::Copied(_)) && target.server.swap(1, Relaxed) == 0 {
            target.records.restore(records);
        }
    };
    start(&old.machine(), (&old, &new), (Way::Move, false), promote).await.unwrap();
    assert_eq!(new.server.load(Relaxed), 1);
    assert_eq!(ids(&open(&old.machine(), &new).await.unwrap(), "invoice", 1).await, [2]);
}

#[tokio::test(start_paused = true)]
async fn a_target_that_went_back_to_before_it_opened_needs_a_recovery() {
    let ((old, ..), new) = (cluster().await, World::new());
    stall(&old, &new, |progress| matches!(progress, Progress::Begun)).await.crash();
    let backup = new.records.backup();
    transfer(Way::Move, &old, &new).await.unwrap();
    new.records.restore(backup);
    assert!(transfer(Way::Move, &old, &new).await.unwrap().halted.is_some());
    assert_refused(open(&old.machine(), &new).await, "`fahao recover`");
}

#[tokio::test(start_paused = true)]
async fn three_sites_divide_every_counter_and_pool() {
    let (first, _, a) = cluster().await;
    let (mut orders, mut stamps) = (ids(&a, "g", 10).await, ids(&a, "default", 10).await);
    let (second, b) = split(&first, &first).await;
    orders.extend(ids(&b, "g", 10).await);
    let (_, c) = split(&second, &first).await;
    for (engine, site, parts, remainder) in [(&a, "site1", 2, 0), (&b, "site2", 4, 1), (&c, "site4", 4, 3)] {
        orders.extend(ids(engine, "g", 20_000).await);
        assert_eq!((orders.last().unwrap() - 1) % parts, remainder);
        stamps.extend(ids(engine, "default", 10).await);
        assert_eq!((stamps.last().unwrap() >> 12) % parts, remainder);
        assert!(engine.status().site.unwrap().starts_with(site));
    }
    assert_unique(orders);
    assert_unique(stamps);
    assert!(refusal(&a, "g", Request::new(5).consecutive()).await.contains("consecutive"));
    assert_eq!(ids(&a, "invoice", 2).await, [1, 2]);
    assert!(refusal(&b, "invoice", Request::new(1)).await.contains("only site1 serves it"));
}

#[tokio::test(start_paused = true)]
async fn a_call_for_consecutive_numbers_that_a_split_overtakes_is_refused() {
    let (first, _, a) = cluster().await;
    let orders = a.generator("g").await.unwrap();
    sleep(Duration::from_millis(300)).await;
    transfer(Way::Split, &first, &World::new()).await.unwrap();
    assert_eq!(a.status().site, None, "the node has not heard yet");
    assert_refused(issue(&orders, Request::new(5).consecutive()).await, "consecutive");
}

#[tokio::test(start_paused = true)]
async fn no_definition_can_reach_into_another_site() {
    let (first, _, a) = cluster().await;
    a.define("unused", Definition::sequence()).await.unwrap();
    let (_, b) = split(&first, &first).await;
    assert_refused(b.define("g", Definition::sequence().increment(2)).await, "`increment` is frozen");
    assert_refused(b.define("even", Definition::snowflake().workers("2,4")).await, "site2 would have none");
    assert_refused(
        a.define("coupon", Definition::sequence().scramble(Scramble::Whole)).await,
        "scramble_key_file",
    );
    assert_refused(b.define("receipt", dense()).await, "begin its name");
    assert_refused(b.define("site22-receipt", dense()).await, "begin its name");
    assert_refused(b.define("site2-keys", dense().redis_keys(["order:*"])).await, "begin its name");
    for pattern in ["site2*", "s*", "*:total"] {
        assert_refused(a.define("keys", dense().redis_keys([pattern])).await, "at any site");
    }
    a.define("keys", dense().redis_keys(["shop:*"])).await.unwrap();
    assert_refused(a.define("site2-receipt", dense()).await, "define it there");
    b.declare("receipt", dense()).await.unwrap();
    assert_refused(b.generator("receipt").await, "no generator");
    b.define("site2-receipt", dense()).await.unwrap();
    assert_eq!(ids(&b, "site2-receipt", 2).await, [1, 2]);

    a.delete("unused").await.unwrap();
    assert_refused(a.define("unused", Definition::sequence().start(2)).await, "another site has it");
    a.define("later", Definition::sequence()).await.unwrap();
    a.delete("later").await.unwrap();
    a.define("later", Definition::sequence().start(2)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_data_folder_narrows_a_backup_from_before_the_split_and_the_margin_counts_its_own_numbers() {
    let (first, machine, a) = cluster().await;
    let mut orders = ids(&a, "g", 1).await;
    let backup = first.records.backup();
    let (second, b) = split(&first, &first).await;
    let lost = first.machine();
    orders.extend(ids(&lost.open().await, "g", 9000).await);
    sleep(seconds(2)).await;
    lost.crash();
    machine.crash();
    assert_refused(open(&machine, &second).await, "belong to site1");
    assert_eq!(b.status().halted, None);

    first.records.restore(backup);
    assert_refused(open(&machine, &first).await, "a move or a split");
    let (store, options) = (first.clone() as Arc<dyn Store>, Options::new().host(machine.host()));
    Engine::recover_store(options, || Ok(store), Some(11_000)).await.unwrap();
    let a = machine.open().await;
    assert!(a.plan_recovery(Default::default()).await.unwrap().site.contains("one in 2"));
    orders.extend([ids(&a, "g", 20_000).await, ids(&b, "g", 40_000).await].concat());
    assert_unique(orders);
}

/// `fahao recover` on `store`, with the data folder of `machine`.
async fn recover_as(site: Option<&str>, machine: &Arc<Machine>, store: &Arc<World>) -> Result<()> {
    let (store, mut recovery) = (store.clone() as Arc<dyn Store>, RecoveryOptions::from(Some(10_000)));
    recovery.site = site.map(Into::into);
    Engine::recover_store(Options::new().host(machine.host()), || Ok(store), recovery).await
}

#[tokio::test(start_paused = true)]
async fn a_store_that_lost_a_split_is_not_taken_over_by_the_other_sites_data_folder() {
    let (first, machine, _) = cluster().await;
    let (backup, stray) = (first.records.backup(), first.machine());
    let (second, b) = split(&first, &first).await;
    let mut orders = ids(&open(&stray, &second).await.unwrap(), "g", 10).await;
    sleep(seconds(2)).await;
    stray.crash();
    machine.crash();
    first.records.restore(backup);
    assert_refused(recover_as(Some("site1"), &first.machine(), &first).await, "shows no split");

    let (store, unattended) = (first.clone() as Arc<dyn Store>, Options::new().auto_recover(10_000));
    assert_refused(Engine::open(unattended.host(stray.host()), || Ok(store)).await, "site1, site2");
    assert_refused(recover_as(None, &stray, &first).await, "site1, site2");
    assert_refused(recover_as(None, &first.machine(), &first).await, "site1, site2");
    assert_refused(recover_as(Some("site3"), &machine, &first).await, "does not show the site");
    assert_refused(recover_as(Some("site1"), &stray, &first).await, "on a node of that site");
    assert_refused(open(&first.machine(), &first).await, "issuing has stopped");

    // With no data folder that knows of the split, too, site1 is left only its own half.
    recover_as(Some("site1"), &first.machine(), &first).await.unwrap();
    assert_refused(open(&stray, &first).await, "belong to site2");
    let a = open(&first.machine(), &first).await.unwrap();
    assert_eq!(ids(&a, "invoice", 1).await, [10_001]);
    orders.extend([ids(&a, "g", 20_000).await, ids(&b, "g", 40_000).await].concat());
    assert_unique(orders);
}

#[tokio::test(start_paused = true)]
async fn a_later_site_that_was_restored_from_before_its_split_resumes_once_it_is_named() {
    for is_running in [true, false] {
        let ((first, _, a), second) = (cluster().await, World::new());
        let (backup, machine) = (first.records.backup(), first.machine());
        transfer(Way::Split, &first, &second).await.unwrap();
        let mut b = open(&machine, &second).await.unwrap();
        let mut orders = ids(&b, "g", 30_000).await;
        sleep(seconds(2)).await;
        if is_running {
            second.records.restore(backup);
            sleep(seconds(3)).await;
            assert_eq!(b.plan_recovery(Default::default()).await.unwrap().sites, ["site1", "site2"]);
            assert_refused(b.recover(None).await, "site1, site2");
            let mut recovery = RecoveryOptions::from(Some(10_000));
            recovery.site = Some("site2".into());
            b.recover_with(recovery).await.unwrap();
        } else {
            machine.crash();
            second.records.restore(backup);
            recover_as(Some("site2"), &machine, &second).await.unwrap();
            b = open(&machine, &second).await.unwrap();
        }
        assert!(b.status().site.unwrap().starts_with("site2"));
        orders.extend([ids(&a, "g", 60_000).await, ids(&b, "g", 30_000).await].concat());
        assert_unique(orders);
    }
}

#[tokio::test(start_paused = true)]
async fn a_disputed_store_takes_the_narrowest_share_that_any_folder_of_the_named_site_knew() {
    let ((first, older, _), second) = (cluster().await, World::new());
    let (backup, stale, current) = (first.records.backup(), first.machine(), first.machine());
    transfer(Way::Split, &first, &second).await.unwrap();
    open(&stale, &second).await.unwrap().close().await.unwrap();
    let (_, fourth) = split(&second, &first).await;
    open(&current, &second).await.unwrap().close().await.unwrap();
    older.crash();
    second.records.restore(backup);

    assert_refused(open(&stale, &second).await, "site1, site2");
    // A stray folder of the first site narrows the store to that site's half, which settles nothing.
    assert_refused(open(&older, &second).await, "issuing has stopped");
    assert_refused(open(&current, &second).await, "site1, site2");
    assert_refused(recover_as(Some("site2"), &first.machine(), &second).await, "on a node of that site");
    recover_as(Some("site2"), &stale, &second).await.unwrap();
    let b = open(&first.machine(), &second).await.unwrap();
    assert!(b.status().site.unwrap().starts_with("site2, with one in 4"));
    assert_unique([ids(&b, "g", 20_000).await, ids(&fourth, "g", 40_000).await].concat());
}

#[tokio::test(start_paused = true)]
async fn a_node_that_heard_of_a_dispute_puts_it_back_when_the_store_loses_it() {
    let ((first, machine, _), second) = (cluster().await, World::new());
    let (backups, stray) = ([first.records.backup(), first.records.backup()], first.machine());
    transfer(Way::Split, &first, &second).await.unwrap();
    open(&stray, &second).await.unwrap().close().await.unwrap();
    machine.crash();
    let [once, again] = backups;
    first.records.restore(once);
    let unaware = first.machine().open().await;
    assert_refused(open(&stray, &first).await, "site1, site2");
    sleep(seconds(3)).await;
    first.records.restore(again);
    sleep(seconds(3)).await;
    assert_refused(unaware.recover(None).await, "site1, site2");
}

#[tokio::test(start_paused = true)]
async fn a_data_folder_fences_a_backup_from_before_the_move() {
    let ((old, machine, _), new) = (cluster().await, World::new());
    let backup = old.records.backup();
    transfer(Way::Move, &old, &new).await.unwrap();
    machine.crash();
    open(&machine, &new).await.unwrap().close().await.unwrap();
    assert_refused(open(&machine, &old).await, "the cluster has moved");
    old.records.restore(backup);
    assert_refused(open(&machine, &old).await, "a move or a split");
    let (store, options) = (old.clone() as Arc<dyn Store>, Options::new().host(old.machine().host()));
    Engine::recover_store(options, || Ok(store), None).await.unwrap();
    assert_refused(open(&old.machine(), &old).await, "the cluster has moved");
    assert_eq!(ids(&open(&machine, &new).await.unwrap(), "invoice", 1).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_promoted_replica_that_lacks_the_split_is_given_it() {
    let first = World::new();
    first.server.store(1, Relaxed);
    let (first, _, a) = cluster_in(first).await;
    let (generator, replica) = (a.generator("g").await.unwrap(), first.records.backup());
    let (_, b) = split(&first, &first).await;
    sleep(seconds(2)).await;
    first.promote(replica).await;
    sleep(seconds(4)).await;
    assert_eq!(a.status().halted, None);
    if !a.status().failover.missing.is_empty() {
        a.recover(Some(0)).await.unwrap();
    }
    assert_eq!(next(&generator).await % 2, 1);
    assert_unique([batch(&generator, 3000).await, ids(&b, "g", 3000).await].concat());
}

#[tokio::test(start_paused = true)]
async fn a_node_of_a_later_site_does_not_lift_a_fence_and_a_finished_split_is_not_redirected() {
    let ((first, ..), moved, site) = (cluster().await, World::new(), World::new());
    transfer(Way::Move, &first, &moved).await.unwrap();
    start(&first.machine(), (&moved, &site), (Way::Split, false), |_| ()).await.unwrap();
    let machine = first.machine();
    open(&machine, &site).await.unwrap().close().await.unwrap();
    assert_refused(open(&machine, &first).await, "the cluster has moved");
    assert_refused(open(&first.machine(), &first).await, "the cluster has moved");
    let again = start(&first.machine(), (&moved, &World::new()), (Way::Split, true), |_| ());
    assert_refused(again.await, "no unfinished");
}

#[tokio::test(start_paused = true)]
async fn a_data_folder_narrows_a_backup_from_before_the_split_that_was_moved() {
    let ((first, machine, _), moved) = (cluster().await, World::new());
    let backup = first.records.backup();
    split(&first, &first).await;
    sleep(seconds(2)).await;
    machine.crash();
    first.records.restore(backup);
    transfer(Way::Move, &first, &moved).await.unwrap();
    assert_refused(open(&machine, &moved).await, "a move or a split");
    let (store, options) = (moved.clone() as Arc<dyn Store>, Options::new().host(first.machine().host()));
    Engine::recover_store(options, || Ok(store), None).await.unwrap();
    assert!(open(&machine, &moved).await.unwrap().status().site.unwrap().contains("one in 2"));
}
