//! The numbers that a trend sequence has been granted and has not issued.

use std::collections::{BTreeMap, VecDeque};

use super::counters::RangeGrant;
use super::forwarding::Position;
use super::generator::Floors;
use super::run::Run;

#[derive(Default)]
pub(crate) struct Reserve {
    /// The highest period used. It never goes back, whatever the clock does.
    period: u32,
    /// Grants of an earlier era may have been lost by the store, and granted again.
    era: u64,
    /// Boxed, since a map sets aside room for eleven.
    periods: BTreeMap<u32, Box<Ranges>>,
}

/// One period's numbers, lowest first.
#[derive(Default)]
pub(crate) struct Ranges {
    runs: VecDeque<Run>,
    last_grant: Option<RangeGrant>,
    /// No number from this one on has been taken.
    taken_below: u64,
    /// Numbers below this are dropped, since a peer's higher ones have been issued here.
    forwarded_below: u64,
}

impl Reserve {
    pub(crate) fn period(&self) -> u32 {
        self.period
    }

    pub(crate) fn of(&self, period: u32) -> Option<&Ranges> {
        self.periods.get(&period).map(Box::as_ref)
    }

    pub(crate) fn current(&mut self) -> &mut Ranges {
        self.periods.entry(self.period).or_default()
    }

    /// Moves on to the clock's period, if that is later.
    pub(crate) fn enter(&mut self, period: u32) {
        if rule!("trend-period", period > self.period, period != self.period) {
            self.period = period;
            self.periods = self.periods.split_off(&period);
        }
    }

    /// Adds a grant that was asked for in `era`.
    pub(crate) fn add(&mut self, grant: RangeGrant, era: u64, floors: &Floors) {
        if era == self.era && grant.run.period >= self.period {
            let ranges = self.periods.entry(grant.run.period).or_default();
            ranges.push(floors.trim(grant.run));
            ranges.last_grant = Some(grant);
        }
    }

    /// Above all that has been issued.
    pub(crate) fn floor(&self) -> Position {
        let number = self.of(self.period).map_or(0, |ranges| ranges.taken_below.max(ranges.forwarded_below));
        Position { major: self.period.into(), number }
    }

    /// Whether its next number is of the period of `floor`, and not below it.
    pub(crate) fn reaches(&self, floor: Position) -> bool {
        let next = self.of(self.period).and_then(Ranges::bounds);
        floor.major == u64::from(self.period) && next.is_some_and(|(next, _)| next >= floor.number)
    }

    /// Notes that a peer's `run` has been issued here.
    pub(crate) fn note_forwarded(&mut self, run: Run) {
        if rule!("forward-drop", run.period == self.period) {
            let ranges = self.current();
            ranges.forwarded_below = ranges.forwarded_below.max(run.end());
            std::mem::take(&mut ranges.runs).into_iter().for_each(|run| ranges.push(run));
        }
    }

    /// Drops the grants of earlier eras, and what lies below the floors.
    pub(crate) fn update(&mut self, era: u64, floors: &Floors) {
        if std::mem::replace(&mut self.era, era) != era {
            self.periods.clear();
        }
        for ranges in self.periods.values_mut() {
            std::mem::take(&mut ranges.runs).into_iter().for_each(|run| ranges.push(floors.trim(run)));
        }
    }

    /// Empties the reserve. Returns what can be given back: each period's last receipt, and its highest run.
    pub(crate) fn drain(&mut self) -> Vec<(String, Run)> {
        let unused = |ranges: Box<Ranges>| Some((ranges.last_grant?.receipt, *ranges.runs.back()?));
        let all = std::mem::take(&mut self.periods).into_values().filter_map(unused);
        all.filter(|(receipt, _)| !receipt.is_empty()).collect()
    }
}

impl Ranges {
    pub(crate) fn count(&self) -> u64 {
        self.runs.iter().map(|run| run.count).sum()
    }

    /// The lowest number, and one above the highest.
    pub(crate) fn bounds(&self) -> Option<(u64, u64)> {
        Some((self.runs.front()?.first, self.runs.back()?.end()))
    }

    pub(crate) fn last_grant(&self) -> Option<&RangeGrant> {
        self.last_grant.as_ref()
    }

    fn push(&mut self, run: Run) {
        let run = run.from(self.forwarded_below);
        if run.count > 0 && !self.runs.back_mut().is_some_and(|last| last.absorb(run)) {
            self.runs.push_back(run);
        }
    }

    /// Returns what the dispenser did not hand out.
    pub(crate) fn put_back(&mut self, mut run: Run) {
        self.taken_below = run.first;
        if self.runs.front().is_some_and(|next| run.absorb(*next)) {
            self.runs.pop_front();
        }
        self.runs.push_front(run);
    }

    /// Up to `count` numbers from the lowest run.
    pub(crate) fn take(&mut self, count: u64) -> Option<Run> {
        let taken = self.runs.front_mut()?.take(count);
        self.runs.pop_front_if(|run| run.count == 0);
        self.taken_below = taken.end();
        Some(taken)
    }

    /// Whether a request can be met. For consecutive numbers, runs that are too short are dropped.
    pub(crate) fn make_ready(&mut self, count: u64, consecutive: bool) -> bool {
        if !consecutive {
            return self.count() >= count;
        }
        let long_enough = self.runs.iter().position(|run| run.count >= count);
        self.runs.drain(..long_enough.unwrap_or(0));
        long_enough.is_some()
    }
}
