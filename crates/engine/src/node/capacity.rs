//! How much of each generator is left, by the store. A node's own view ends at its last grant, and it has none of a
//! generator that it has not loaded.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::{Kind, Order, Result, SequenceSpec};
use fahao_store::{Key, Record};
use parking_lot::Mutex;

use super::Node;
use crate::protocol::batch::CounterOp;
use crate::protocol::counters::{self, Counter, CounterAction};
use crate::protocol::generator::Version;
use crate::protocol::window::Ticks;
use crate::protocol::{Snapshot, dates, format, keys};
use crate::storage::StoredGenerator;

/// The pause after a reading, and what each generator adds to it.
const PAUSE_US: (u64, u64) = (500_000, 3000);
/// How many generators are compiled and read at once.
const PAGE: usize = 128;

/// What is left of one generator.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Capacity {
    /// How many numbers of its present period nobody has reserved, and how many the period has at this site.
    pub numbers: Option<(u64, u64)>,
    /// When its layout runs out of time, in Unix milliseconds.
    pub ends_ms: Option<i64>,
    /// Why this version of fahao cannot read it.
    pub refusal: Option<String>,
}

impl Capacity {
    /// The share of its numbers that has been reserved.
    pub fn share_used(&self) -> Option<f64> {
        self.numbers.map(|(left, all)| all.saturating_sub(left) as f64 / all.max(1) as f64)
    }
}

/// Where a sequence's own counter stands in the present period.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CounterStanding {
    /// What it was last raised above. A dense counter has none, since raising it moves `current`.
    pub floor: Option<u64>,
    /// A dense counter's last number. Any other has issued nothing above this.
    pub current: Option<u64>,
    /// Whether it is dense.
    pub is_exact: bool,
    /// Its limit.
    pub last: u64,
}

/// The last reading of every generator's capacity.
#[derive(Default)]
pub(super) struct Capacities {
    known: Mutex<Arc<BTreeMap<String, Capacity>>>,
    /// The elapsed time before which no reading is made. It is held during one.
    next_us: tokio::sync::Mutex<u64>,
}

impl Capacities {
    pub(super) fn known(&self) -> Arc<BTreeMap<String, Capacity>> {
        self.known.lock().clone()
    }

    /// Reads every counter again, if that is due. While the store fails, the last numbers stand.
    pub(super) async fn refresh(&self, node: &Node) {
        let Ok(mut next_us) = self.next_us.try_lock() else { return };
        if node.context.elapsed_us() < *next_us {
            return;
        }
        let (earlier, mut all) = (self.known(), BTreeMap::<String, Capacity>::new());
        let mut can_read = node.storage.outage().is_none();
        for page in node.registry.definitions.all().chunks(PAGE) {
            let mut sequences = Vec::new();
            for (name, record) in page {
                let mut capacity = Capacity::default();
                match Version::parse(name, record) {
                    Ok(version) if version.is_deleted() => continue,
                    Ok(version) => match &version.spec.kind {
                        Kind::Snowflake(spec) => {
                            capacity.ends_ms = Some(Ticks::of(spec).start_ms(spec.last_tick + 1));
                        }
                        Kind::Sequence(spec) if spec.keyed.is_none() => {
                            capacity.numbers = earlier.get(name).and_then(|it| it.numbers);
                            sequences.push(Arc::new(version));
                        }
                        _ => {}
                    },
                    Err(error) => capacity.refusal = Some(error.to_string()),
                }
                all.insert(name.clone(), capacity);
            }
            can_read = can_read && read_counters(node, &sequences, &mut all).await.is_ok();
            tokio::task::yield_now().await;
        }
        *next_us = node.context.elapsed_us() + PAUSE_US.0 + PAUSE_US.1 * all.len() as u64;
        *self.known.lock() = Arc::new(all);
    }
}

async fn read_counters(
    node: &Node,
    sequences: &[Arc<Version>],
    all: &mut BTreeMap<String, Capacity>,
) -> Result<()> {
    let now_ms = node.context.now_ms();
    let key = |version: &Arc<Version>| Ok(own_counter(&version.name, version.sequence()?, now_ms));
    let keys: Vec<_> = sequences.iter().map(key).collect::<Result<_>>()?;
    for (version, record) in sequences.iter().zip(node.storage.peek(&keys).await?) {
        let snapshot = node.storage.snapshot_of(&[], Vec::new())?;
        let (snapshot, spec) =
            (Snapshot { generator: Some(version.clone()), ..snapshot }, version.sequence()?);
        let counter = version.check_site(&snapshot.identity).and_then(|()| counted(spec, &record, now_ms));
        all.entry(version.name.clone()).or_default().numbers = counter.ok().map(|(counter, period)| {
            let whole = snapshot.share().numbers(spec, 0, period);
            (counters::free(&snapshot, spec, counter, period).count, whole.count)
        });
    }
    Ok(())
}

/// The record of the counter that a call with no key draws from.
fn own_counter(name: &str, spec: &SequenceSpec, now_ms: i64) -> Key {
    match spec.order {
        Order::Dense => {
            let own = dates::place(spec, CounterOp { key: None, action: CounterAction::Current }, now_ms);
            Key::new(format!("{}{name}", keys::DENSE), own.key.unwrap_or_default())
        }
        Order::Strict => keys::counter(name, 0),
        _ => keys::counter(name, spec.calendar.period_at(now_ms)),
    }
}

/// A counter, and the period that it counts in: another node's clock may have moved it on.
fn counted(spec: &SequenceSpec, record: &Option<Record>, now_ms: i64) -> Result<(Option<Counter>, u32)> {
    let counter = format::decode_some::<Counter>(record.as_ref())?.filter(Counter::is_used);
    Ok((counter, spec.calendar.period_at(now_ms).max(counter.map_or(0, |counter| counter.period()))))
}

/// Of a keyed sequence, the section that has come furthest.
pub(crate) async fn standing(node: &Node, name: &str) -> Result<CounterStanding> {
    let version = node.catalog.version(name).await?;
    let (spec, now_ms) = (version.sequence()?.clone(), node.context.now_ms());
    let keys: Vec<_> = match spec.keyed {
        Some(keyed) => (0..keyed.sections).map(|section| keys::counter(name, section)).collect(),
        None => vec![own_counter(name, &spec, now_ms)],
    };
    let snapshot = StoredGenerator::new(node.storage.clone(), version).snapshot(&[], false).await?;
    let is_exact = spec.order == Order::Dense;
    let mut standing = CounterStanding { floor: None, current: None, is_exact, last: spec.last };
    for record in node.storage.peek(&keys).await? {
        let (counter, period) = counted(&spec, &record, now_ms)?;
        let floor = snapshot.generator().floors().of(period).filter(|_| !is_exact);
        standing.floor = standing.floor.max(floor.map(|lowest| lowest.saturating_sub(1)));
        standing.current = standing.current.max(counters::last(&snapshot, &spec, counter, period));
    }
    Ok(standing)
}
