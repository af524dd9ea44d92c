//! Counters. Each serving thread has its own, so counting never moves a cache line between cores.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fahao_core::ErrorKind;
use parking_lot::Mutex;

use crate::protocol::Protocol;

/// One call in this many is timed.
const SAMPLE_EVERY: u64 = 64;

/// The upper bounds of the latency buckets.
pub(super) const BUCKETS_US: [u64; 12] =
    [1, 10, 100, 250, 1000, 2500, 10_000, 25_000, 100_000, 250_000, 1_000_000, 5_000_000];

#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    /// Returns the count before.
    #[inline]
    pub fn add(&self, amount: u64) -> u64 {
        self.0.fetch_add(amount, Relaxed)
    }

    /// As [`add`](Self::add), without a locked instruction, for a count that only its own thread raises.
    #[inline]
    pub fn add_own(&self, amount: u64) -> u64 {
        let before = self.get();
        self.0.store(before + amount, Relaxed);
        before
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// A count on a cache line of its own.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Issued(pub Count);

/// One thread's counters.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Tally {
    protocols: [ProtocolTally; Protocol::ALL.len()],
    pub(super) issued: Mutex<HashMap<String, Arc<Issued>>>,
    /// Connections closed for saying nothing.
    pub closed_idle: Count,
    /// Connections closed for leaving a request unfinished or a reply unread.
    pub closed_stalled: Count,
    /// Connections closed for being over the limit.
    pub closed_over_limit: Count,
    /// Connections closed for holding more than their share of a budget that had run short.
    pub closed_for_memory: Count,
    /// Connections closed in the TLS handshake.
    pub closed_tls: Count,
}

impl Tally {
    pub(super) fn of(&self, protocol: Protocol) -> &ProtocolTally {
        &self.protocols[protocol as usize]
    }

    pub(super) fn issued_by(&self, generator: &str) -> Arc<Issued> {
        let mut issued = self.issued.lock();
        issued
            .get(generator)
            .cloned()
            .unwrap_or_else(|| issued.entry(generator.to_owned()).or_default().clone())
    }
}

/// How many IDs these threads have issued from each generator.
pub(super) fn issued(tallies: &[Arc<Tally>]) -> BTreeMap<String, u64> {
    let mut total = BTreeMap::new();
    for tally in tallies {
        for (name, issued) in tally.issued.lock().iter() {
            *total.entry(name.clone()).or_default() += issued.0.get();
        }
    }
    total
}

#[derive(Default)]
pub(super) struct ProtocolTally {
    pub calls: Count,
    pub errors: [Count; ErrorKind::ALL.len()],
    /// The last is for calls beyond every bound.
    pub buckets: [Count; BUCKETS_US.len() + 1],
    pub sampled_ns: Count,
}

impl ProtocolTally {
    #[inline]
    pub fn next_is_timed(&self) -> bool {
        self.calls.get().is_multiple_of(SAMPLE_EVERY)
    }

    /// Counts a call, and starts the clock if it is one to time.
    #[inline]
    pub fn begin(&self) -> Option<Instant> {
        self.calls.add_own(1).is_multiple_of(SAMPLE_EVERY).then(Instant::now)
    }

    #[inline]
    pub fn end(&self, began: Option<Instant>) {
        if let Some(took) = began.map(|began| began.elapsed()) {
            self.buckets[BUCKETS_US.partition_point(|&bound| Duration::from_micros(bound) < took)].add(1);
            self.sampled_ns.add(took.as_nanos() as u64);
        }
    }

    pub fn failed(&self, kind: ErrorKind) {
        if let Some(index) = ErrorKind::ALL.iter().position(|&known| known == kind) {
            self.errors[index].add(1);
        }
    }
}
