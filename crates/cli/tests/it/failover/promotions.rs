//! One promotion after another under load, with every node surviving.
//!
//! `FAHAO_PROMOTIONS` sets how many lagging replicas each cluster promotes, and `FAHAO_CHAOS_SEED` their lags.

use std::sync::Arc;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use fahao_testkit::{Fate, ReplicaSet};
use fastrand::Rng;

use super::rig::{
    SetUp, granting_term, insist, metric, nodes_on, on_every_set_up, wait_for_grants, wait_for_replicas,
};
use crate::cluster::rig::{Journal, Load, Stream, assert_never_stopped, setting};
use crate::support::{Node, wait_until};

const FATES: [Fate; 3] = [Fate::Killed, Fate::Paused, Fate::Serving];
const PACE: Duration = Duration::from_millis(250);
/// Far above the target of 5 s: on a busy machine a test can show only that nothing hangs.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// How long an old primary that nobody fenced goes on taking writes.
const UNFENCED: Duration = Duration::from_millis(1500);
/// The most dense numbers that a node's callers ask for at once.
const MOST_IN_A_COMMIT: u64 = 4;
/// The kinds whose calls must not fail.
const UNBROKEN: [Stream; 4] = [Stream::SNOWFLAKE, Stream::TREND, Stream::OTHERS[2], Stream::OTHERS[3]];

on_every_set_up!(with_replicas_all);
on_every_set_up!(with_no_option);

fn with_replicas_all(set_up: SetUp) {
    side_by_side(set_up, true);
}

fn with_no_option(set_up: SetUp) {
    side_by_side(set_up, false);
}

fn side_by_side(set_up: SetUp, is_confirmed: bool) {
    thread::scope(|scope| {
        for servers in [2, 3] {
            let option = if is_confirmed { "replicas=all" } else { "no option" };
            let cluster = thread::Builder::new().name(format!("{set_up:?}, {servers} servers, {option}"));
            cluster.spawn_scoped(scope, move || promote_in_turn(set_up, servers, is_confirmed)).unwrap();
        }
    });
}

fn promote_in_turn(set_up: SetUp, servers: usize, is_confirmed: bool) {
    let promotions = setting("FAHAO_PROMOTIONS").unwrap_or(FATES.len() as u64) as usize;
    let mut random = Rng::with_seed(setting("FAHAO_CHAOS_SEED").unwrap_or(1) * 4 + servers as u64);
    let label = thread::current().name().unwrap().to_owned();
    let streams = [&Stream::RESERVED[..], &Stream::OTHERS, &[Stream::INVOICES]].concat();
    let (mut set, journal) = (set_up.start(servers), Arc::new(Journal::new()));
    let url = if is_confirmed { set.url_with("replicas=all") } else { set.url() };
    let nodes = nodes_on([url.clone(), url], &streams);
    let load = Load::start(&nodes, &streams, &journal, PACE);
    // This one reserves for 2 s at a time, so each lag hides some of its ranges from the replica.
    load.set_batch(&Stream::OTHERS[1], 100);
    load.wait_for_service();
    let failures = || UNBROKEN.map(|stream| (stream.name, load.calls(&stream).1));
    let before = failures();
    let settle = |set: &ReplicaSet| {
        if is_confirmed {
            wait_for_replicas(set, &nodes);
        }
        load.wait_for_calls(1, |_| true);
        wait_for_grants(&nodes);
        assert_never_stopped(&nodes);
        assert_eq!(failures(), before, "calls failed");
    };

    let mut fail_backs = 0;
    for round in 0..promotions {
        settle(&set);
        let (heir, fate) = (random.choice(set.others()).unwrap(), FATES[round % FATES.len()]);
        // With `replicas=all` the replica is still awaited after a short lag, and excused after a long one.
        let is_short = (round + servers).is_multiple_of(2);
        let lag = Duration::from_millis(random.u64(if is_short { 300..800 } else { 800..4000 }));
        set.lag(heir);
        sleep(lag);
        let (old, pause) = promote(&mut set, heir, fate, &nodes, &journal);
        println!("{label}: {fate:?} after a lag of {lag:.1?}; dense calls back in {} ms", pause.as_millis());
        assert!(pause < LONGEST_PAUSE);
        if round % 6 == 2 {
            settle(&set);
            set.switch_over(old);
            fail_backs += 1;
        }
    }
    settle(&set);
    load.finish();
    let ids = journal.verify();
    let skipped = journal.skipped(&Stream::INVOICES);
    println!(
        "{label}: {ids} IDs over {promotions} promotions and {fail_backs} fail-backs; no duplicate, and {skipped} \
         dense numbers skipped"
    );
    match set_up {
        SetUp::Listed(_) => journal.assert_no_gap(&Stream::INVOICES),
        // Nodes follow Sentinel one at a time, away from a primary that still serves. The first may leave a commit
        // in doubt, whose counter the second reads and puts back without the reply.
        SetUp::Sentinel => {
            assert!(skipped <= MOST_IN_A_COMMIT * (promotions / FATES.len() + fail_backs) as u64)
        }
    }
}

/// Promotes `heir` and mends the set. Returns the old primary, and the longest pause of a node's dense calls.
fn promote(
    set: &mut ReplicaSet,
    heir: usize,
    fate: Fate,
    nodes: &[Node],
    journal: &Journal,
) -> (usize, Duration) {
    let term = nodes.iter().map(|node| metric(node, "store_term")).max().unwrap();
    let old = set.promote(heir, fate);
    let promoted = Instant::now();
    let pause = thread::scope(|scope| {
        let callers =
            nodes.iter().map(|node| scope.spawn(move || dense_pause(node, journal, term, promoted)));
        let callers: Vec<_> = callers.collect();
        set.others().into_iter().filter(|&other| other != old).for_each(|other| set.repoint(other));
        if fate == Fate::Serving {
            sleep(UNFENCED.saturating_sub(promoted.elapsed()));
            set.rejoin(old);
        }
        callers.into_iter().map(|caller| caller.join().unwrap()).max().unwrap()
    });
    if fate != Fate::Serving {
        set.rejoin(old);
    }
    (old, pause)
}

/// How long the node took to serve a dense call in a term after `term`: from the promotion, or from the last call
/// that the old primary served if that came later.
fn dense_pause(node: &Node, journal: &Journal, term: u64, promoted: Instant) -> Duration {
    let (mut served, mut pause) = (promoted, Duration::ZERO);
    wait_until("a dense call in the new term", || {
        insist(node, journal, &Stream::INVOICES, 1);
        pause = pause.max(std::mem::replace(&mut served, Instant::now()).elapsed());
        granting_term(node).is_some_and(|now| now > term)
    });
    pause
}
