//! How much goes through this node. Rates are worked out only when someone asks, from counts that the server keeps.

use std::collections::{BTreeMap, VecDeque};
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::host::Context;

/// A rate is measured over a span between these two.
const SHORTEST_SPAN_US: u64 = 500_000;
const LONGEST_SPAN_US: u64 = 5_000_000;
/// Clients reserve seldom and in bulk, so their rate is a mean over so many slots of this length.
const SLOTS: u64 = 30;
const SLOT_US: u64 = 10_000_000;
/// The most worker numbers of one generator whose windows are remembered.
const MAX_WINDOWS: usize = 4096;

type Counts = BTreeMap<String, u64>;

/// One generator's traffic through one node, since the node started.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    /// The IDs sent to callers.
    pub issued: u64,
    /// The same, a second.
    pub rate: f64,
    /// The numbers granted to clients.
    pub reserved: u64,
    /// The same, a second, over the last five minutes.
    pub reserved_rate: f64,
    /// What this node last did with each worker number that it lent.
    pub windows: BTreeMap<u64, LentWindow>,
}

/// A client's window, which another node may since have extended or taken back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LentWindow {
    /// When it was granted, extended or given back, in Unix milliseconds. Windows are ordered by this.
    pub noted_ms: i64,
    /// When it ends.
    pub until_ms: i64,
}

#[derive(Default)]
pub(crate) struct Meter {
    pub(crate) issued: OnceLock<Box<dyn Fn() -> Counts + Send + Sync>>,
    sample: tokio::sync::Mutex<Option<Sample>>,
    lent: Mutex<BTreeMap<String, Lent>>,
}

struct Sample {
    at_us: u64,
    counts: Counts,
    rates: BTreeMap<String, f64>,
}

#[derive(Default)]
struct Lent {
    reserved: u64,
    /// The numbers reserved in each recent slot, the latest last.
    slots: VecDeque<(u64, u64)>,
    windows: BTreeMap<u64, LentWindow>,
}

impl Meter {
    pub(crate) fn note_range(&self, context: &Context, generator: &str, count: u64) {
        let (slot, mut all) = (context.elapsed_us() / SLOT_US, self.lent.lock());
        let lent = all.entry(generator.into()).or_default();
        lent.reserved = lent.reserved.saturating_add(count);
        lent.slots.retain(|(earlier, _)| earlier + SLOTS > slot);
        match lent.slots.back_mut() {
            Some((last, sum)) if *last == slot => *sum = sum.saturating_add(count),
            _ => lent.slots.push_back((slot, count)),
        }
    }

    pub(crate) fn note_window(&self, context: &Context, generator: &str, worker: u64, until_ms: i64) {
        let (noted_ms, mut all) = (context.now_ms(), self.lent.lock());
        let windows = &mut all.entry(generator.into()).or_default().windows;
        windows.insert(worker, LentWindow { noted_ms, until_ms });
        if windows.len() > MAX_WINDOWS {
            let oldest = windows.iter().min_by_key(|(_, window)| **window).map(|(worker, _)| *worker);
            windows.retain(|worker, _| Some(*worker) != oldest);
        }
    }

    /// Every generator's traffic. It waits half a second if there is no recent sample to compare with.
    pub(super) async fn read(&self, context: &Context) -> BTreeMap<String, Traffic> {
        let mut last = self.sample.lock().await;
        let mut sample = match last.take().filter(|it| context.elapsed_us() - it.at_us <= LONGEST_SPAN_US) {
            Some(recent) => recent,
            None => {
                let first = self.sample_after(context, None);
                context.sleep(Duration::from_micros(SHORTEST_SPAN_US)).await;
                self.sample_after(context, Some(&first))
            }
        };
        if context.elapsed_us() - sample.at_us >= SHORTEST_SPAN_US {
            sample = self.sample_after(context, Some(&sample));
        }
        let (rates, mut all) = (&last.insert(sample).rates, BTreeMap::new());
        for (name, issued) in self.counts() {
            let rate = rates.get(&name).copied().unwrap_or_default();
            all.insert(name, Traffic { issued, rate, ..Traffic::default() });
        }
        let slot = context.elapsed_us() / SLOT_US;
        for (name, lent) in self.lent.lock().iter() {
            let recent = lent.slots.iter().filter(|(earlier, _)| earlier + SLOTS > slot);
            let lately = recent.fold(0.0, |sum, (_, count)| sum + *count as f64);
            let traffic: &mut Traffic = all.entry(name.clone()).or_default();
            (traffic.reserved, traffic.windows) = (lent.reserved, lent.windows.clone());
            traffic.reserved_rate = lately * 1e6 / (SLOTS * SLOT_US) as f64;
        }
        all
    }

    fn counts(&self) -> Counts {
        self.issued.get().map(|count| count()).unwrap_or_default()
    }

    fn sample_after(&self, context: &Context, earlier: Option<&Sample>) -> Sample {
        let (at_us, counts, mut rates) = (context.elapsed_us(), self.counts(), BTreeMap::new());
        if let Some(earlier) = earlier {
            for (name, count) in &counts {
                let more = count.saturating_sub(earlier.counts.get(name).copied().unwrap_or_default());
                rates.insert(name.clone(), more as f64 * 1e6 / (at_us - earlier.at_us).max(1) as f64);
            }
        }
        Sample { at_us, counts, rates }
    }
}
