//! The moves of a strict generator, whose counter one node owns under a lease.
//!
//! Only order rests on the lease. The numbers are granted like any others, in the same record.

use std::time::Duration;

use fahao_core::{Error, Kind, Result, SUCCESSOR, reason};
use fahao_store::Token;
use serde::{Deserialize, Serialize};

use super::counters::{self, Counter, bounded_share};
use super::format::{Stored, is_default};
use super::generator::Version;
use super::moves::{Holder, Move, Snapshot, give_back};
use super::run::Run;
use super::timestamps::Positions;

/// The fields of a [`Counter`], and who owns it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LeasedCounter {
    next: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    from: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    period: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    recoveries: usize,
    /// The random name of one unbroken ownership.
    #[serde(default, skip_serializing_if = "is_default")]
    holder: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    lease: Option<Lease>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lease {
    /// Where other nodes reach the owner.
    pub(crate) address: String,
    pub(crate) length_us: u64,
    /// The name of a [shared lease](super::shared_leases). Format 1 has none, and renews by writing the counter.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) shared: Option<String>,
}

impl Stored for LeasedCounter {
    const WHAT: &'static str = "a counter's record";
}

impl LeasedCounter {
    pub(super) fn new(counter: Counter, owner: Option<(String, Lease)>) -> Self {
        let (Counter { next, from, period, recoveries }, (holder, lease)) = (counter, owner.unzip());
        Self { next, from, period, recoveries, holder, lease }
    }

    pub(super) fn split(self) -> (Counter, Option<(String, Lease)>) {
        let Self { next, from, period, recoveries, holder, lease } = self;
        (Counter { next, from, period, recoveries }, holder.zip(lease))
    }
}

fn read(snapshot: &Snapshot) -> Result<(Counter, Option<(String, Lease)>)> {
    Ok(snapshot.get::<LeasedCounter>(0)?.unwrap_or_default().split())
}

/// Who owns a counter, and under what lease.
pub(crate) fn owner(snapshot: &Snapshot) -> Result<Option<(String, Lease)>> {
    Ok(read(snapshot)?.1)
}

/// How long the record that renews a lease has stood still, as a node that does not hold the lease has seen it.
#[derive(Clone, Copy)]
pub(crate) struct Observed {
    /// The tokens of that record and of the cluster's identity, which changes when a failover may have lost renewals.
    tokens: (Option<Token>, Token),
    /// When this node first saw those tokens, in elapsed time.
    since_us: u64,
}

impl Observed {
    /// What `snapshot` shows, which was read before `now_us`. A renewal starts the wait anew.
    pub(crate) fn of(snapshot: &Snapshot, earlier: Option<Self>, now_us: u64) -> Self {
        let tokens = (snapshot.token(0), rule!("wait-per-term", snapshot.identity_token, Token(0)));
        let unchanged = earlier.filter(|earlier| rule!("wait-per-token", earlier.tokens == tokens, true));
        Self { tokens, since_us: unchanged.map_or(now_us, |earlier| earlier.since_us) }
    }

    /// How long until `lease` is surely over, with a tenth added for clocks that run at different rates.
    pub(crate) fn left(&self, lease: &Lease, now_us: u64) -> Duration {
        let length_us = lease.length_us.saturating_add(rule!("tenth", lease.length_us / 10));
        Duration::from_micros(rule!("wait", self.since_us.saturating_add(length_us).saturating_sub(now_us)))
    }
}

/// What can be granted from a strict generator's counter at one moment.
pub(crate) struct Offer<'a> {
    snapshot: &'a Snapshot<'a>,
    stored: Counter,
    free: Run,
    /// How many numbers the owner has in hand that it can still use.
    held: u64,
}

impl<'a> Offer<'a> {
    /// `undrawn` is what the asker has in hand, if the counter bears its lease.
    pub(crate) fn new(snapshot: &'a Snapshot, now_ms: i64, undrawn: Option<Undrawn>) -> Result<Self> {
        let stored = read(snapshot)?.0;
        // Between the owner's numbers and the mark may lie a grant of its own whose reply was lost.
        let next = |own: Option<Undrawn>| own.map_or(stored.next, |own| own.end.min(stored.next));
        if let Kind::Snowflake(spec) = &snapshot.generator().spec.kind {
            let positions = Positions::of(spec);
            let free = positions.free(snapshot, stored, next(undrawn), now_ms)?;
            let held = undrawn.map_or(0, |own| own.count.min(own.end.saturating_sub(positions.at(now_ms))));
            return Ok(Self { snapshot, stored, free, held });
        }
        let spec = snapshot.generator().sequence()?;
        // The record holds one period, so a node whose clock is behind must count in the later one.
        let period = spec.calendar.period_at(now_ms).max(rule!("strict-period", stored.period));
        let own = undrawn.filter(|undrawn| undrawn.period == period);
        let counter = snapshot.token(0).map(|_| Counter { next: next(own), ..stored });
        let free = counters::free(snapshot, spec, counter, period);
        Ok(Self { snapshot, stored, free, held: own.map_or(0, |own| own.count) })
    }

    /// The lowest number that would be granted.
    pub(crate) fn first(&self) -> u64 {
        self.free.first
    }

    /// The most numbers that a caller can still get.
    pub(crate) fn room(&self) -> u64 {
        self.held + self.free.count
    }

    /// Writes `holder`'s lease, and tops its numbers up to `need`, and to `ahead` more within reason and `most`.
    /// A snowflake's window reaches a lease ahead instead, so the clock has passed it when a successor begins.
    /// Grants the new numbers, and says how many are left after them.
    pub(crate) fn lease(
        mut self,
        holder: &str,
        lease: Lease,
        need: u64,
        ahead: u64,
        most: u64,
    ) -> Move<(Run, u64)> {
        let wanted = match &self.snapshot.generator().spec.kind {
            Kind::Snowflake(spec) => {
                let positions = Positions::of(spec);
                need.min(positions.largest_batch()) + positions.within(spec.lease.unwrap_or_default())
            }
            _ => (ahead.min(bounded_share(self.free.count)) + need).min(most),
        };
        let run = self.free.take(wanted.saturating_sub(self.held));
        let counter = LeasedCounter::new(self.counter_after(run), Some((holder.into(), lease)));
        let holder = Some(Holder::Name(holder.into()));
        Move::granting((run, self.free.count)).mark(0, &counter, run.first..run.end(), holder)
    }

    /// Grants `count` numbers, which must be within [`room`](Self::room), and leaves the counter with no owner.
    pub(crate) fn draw(mut self, count: u64) -> Move<Run> {
        let run = self.free.take(count);
        Move::granting(run).mark(0, &self.counter_after(run), run.first..run.end(), None)
    }

    fn counter_after(&self, run: Run) -> Counter {
        let mark = if self.stored.period == run.period { self.stored.next } else { 0 };
        Counter::at(self.snapshot, run.period, run.end().max(mark))
    }
}

pub(crate) fn exhausted(generator: &Version) -> Error {
    let name = &generator.name;
    generator.sequence().map_or_else(
        |_| {
            Error::exhausted(reason!(
                layout_ending,
                "the layout of \"{name}\" is running out of time; {SUCCESSOR}",
                name
            ))
        },
        |spec| counters::exhausted(name, spec),
    )
}

/// The numbers that an owner holds and has not issued.
#[derive(Clone, Copy)]
pub(crate) struct Undrawn {
    pub(crate) period: u32,
    /// Above all that the owner knows it was granted.
    pub(crate) end: u64,
    pub(crate) count: u64,
}

pub(crate) fn is_held_by(snapshot: &Snapshot, holder: &str) -> Result<bool> {
    Ok(read(snapshot)?.1.is_some_and(|(stored, _)| stored == holder))
}

/// Ends `holder`'s lease and takes back `unused`, so that a successor need not wait and leaves no gap.
pub(crate) fn release(snapshot: &Snapshot, holder: &str, unused: Run) -> Result<Move<()>> {
    if rule!("own-lease", !is_held_by(snapshot, holder)?) {
        return Ok(Move::granting(()));
    }
    let mut counter = read(snapshot)?.0;
    if counter.period == unused.period && !counter.owes_margin(snapshot) {
        counter.next = give_back(counter.from..counter.next, unused.first);
    }
    Ok(Move::granting(()).mark(0, &counter, 0..0, Some(Holder::Name(holder.into()))))
}
