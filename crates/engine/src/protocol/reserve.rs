//! The numbers that a trend sequence has been granted and has not issued.

use std::collections::{BTreeMap, VecDeque};

use super::counters::RangeGrant;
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
        if run.count > 0 && !self.runs.back_mut().is_some_and(|last| last.absorb(run)) {
            self.runs.push_back(run);
        }
    }

    /// Returns what the dispenser did not hand out.
    pub(crate) fn put_back(&mut self, mut run: Run) {
        if self.runs.front().is_some_and(|next| run.absorb(*next)) {
            self.runs.pop_front();
        }
        self.runs.push_front(run);
    }

    /// Up to `count` numbers from the lowest run.
    pub(crate) fn take(&mut self, count: u64) -> Option<Run> {
        let taken = self.runs.front_mut()?.take(count);
        self.runs.pop_front_if(|run| run.count == 0);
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
