//! Random faults, several at once, under load on every kind. docs/testing.md lists the settings.

mod evictions;
mod faults;
mod promotions;
mod soak;

use std::sync::Arc;
use std::time::{Duration, Instant};

use evictions::Evictions;
use fahao_testkit::StoreKind;
use faults::Faults;

use crate::cluster::rig::{Cluster, Journal, Load, Stream, assert_never_stopped, on_every_store, setting};
use crate::support::FakeClock;

const NODES: usize = 3;
const STORES: u64 = 6;
const PACE: Duration = Duration::from_millis(100);
const MOST_IDS_A_GENERATOR: u64 = 100_000_000;
/// The longest that a long run may go without coming nearer to its target.
const STALL: Duration = Duration::from_secs(300);

on_every_store!(nothing_repeats);

fn nothing_repeats(kind: StoreKind) {
    let seed = setting("FAHAO_CHAOS_SEED").unwrap_or(1);
    let length = Duration::from_secs(setting("FAHAO_CHAOS_SECONDS").unwrap_or(0));
    // Only the kinds that are reserved count towards the target: a billion UUIDs would prove nothing.
    let quota = setting("FAHAO_CHAOS_IDS").unwrap_or(0).div_ceil(STORES * Stream::RESERVED.len() as u64);
    assert!(
        quota <= MOST_IDS_A_GENERATOR,
        "FAHAO_CHAOS_IDS is at most 2,400,000,000; run more seeds instead"
    );

    let streams =
        [&Stream::RESERVED[..], &Stream::OTHERS, &[Stream::INVOICES, Stream::KEYED, Stream::TSO]].concat();
    let clocks = [(); NODES].map(|()| FakeClock::ahead(0));
    let mut cluster = Cluster::start_with(kind, NODES, &streams, |at, node| {
        node.clock(&clocks[at]).env("FAHAO_OFFLINE_START", (at == 0).to_string())
    });
    let journal = Arc::new(Journal::new());
    let load = Load::start(&cluster.nodes, &streams, &journal, PACE);
    load.wait_for_service();

    let evictions = Evictions::start(&cluster.nodes);

    let mut faults = Faults::new(seed.wrapping_mul(STORES).wrapping_add(kind as u64), &mut cluster, &clocks);
    let began = Instant::now();
    let (mut least_missing, mut advanced) = (u64::MAX, began);
    loop {
        let missing = Stream::RESERVED.map(|stream| quota.saturating_sub(journal.count(&stream)));
        for (stream, missing) in Stream::RESERVED.iter().zip(missing) {
            load.set_batch(stream, batch(missing, length.saturating_sub(began.elapsed())));
        }
        let missing = missing.iter().sum();
        if missing == 0 && began.elapsed() >= length && faults.has_tried_all() {
            break;
        }
        if missing == 0 || missing < least_missing {
            (least_missing, advanced) = (missing, Instant::now());
        }
        assert!(advanced.elapsed() < STALL, "no IDs are coming");
        if faults.step() {
            load.wait_for_service();
        }
    }
    let made = faults.end();
    load.wait_for_service();
    load.finish();
    drop(evictions);

    let seconds = began.elapsed().as_secs();
    let ids = journal.verify();
    journal.assert_no_gap(&Stream::INVOICES);
    assert_never_stopped(&cluster.nodes);
    println!(
        "{kind:?}, seed {seed}: {ids} IDs under {made} faults in {seconds} s; no duplicate, inversion or gap"
    );
}

/// The size of call that spreads the `missing` IDs over the time `left`, if half of the calls are served.
fn batch(missing: u64, left: Duration) -> u32 {
    let calls = left.max(Duration::from_secs(5)).div_duration_f64(PACE) as u64 * NODES as u64 / 2;
    if missing == 0 { 0 } else { (missing / calls).clamp(1000, 100_000) as u32 }
}
