//! Numbers, before they are printed.

use fahao_core::SequenceSpec;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Evenly spaced numbers, before any format or scrambling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    /// The lowest.
    pub first: u64,
    /// How many.
    pub count: u64,
    /// The distance from each to the next.
    pub step: u64,
    /// The period that they count in; 0 for a generator that never resets.
    pub period: u32,
}

impl Run {
    /// Every number of a sequence from `floor` on.
    pub(crate) fn rest_of(spec: &SequenceSpec, floor: u64, period: u32) -> Self {
        let count = spec.last.checked_sub(spec.start).map_or(0, |span| span / spec.increment + 1);
        Self { first: spec.start, count, step: spec.increment, period }.from(floor)
    }

    /// Whether it holds at least one number, each once, and all of them possible IDs.
    pub fn is_sound(&self) -> bool {
        let span = self.count.checked_sub(1).and_then(|steps| steps.checked_mul(self.step));
        self.step > 0
            && span
                .and_then(|span| span.checked_add(self.first))
                .is_some_and(|last| last <= fahao_core::MAX_ID)
    }

    /// The part that is not below `floor`.
    pub(crate) fn from(mut self, floor: u64) -> Self {
        self.take(floor.saturating_sub(self.first).div_ceil(self.step.max(1)));
        self
    }

    /// Removes and returns the lowest `count` numbers, or all if there are fewer.
    pub(crate) fn take(&mut self, count: u64) -> Self {
        let taken = Self { count: count.min(self.count), ..*self };
        self.first = taken.following();
        self.count -= taken.count;
        taken
    }

    /// One above the highest number.
    pub(crate) fn end(&self) -> u64 {
        self.count.checked_sub(1).map_or(self.first, |steps| self.first + steps * self.step + 1)
    }

    /// Joins `next` on, if it carries on where this run ends.
    pub(crate) fn absorb(&mut self, next: Self) -> bool {
        let joins = (self.following(), self.step, self.period) == (next.first, next.step, next.period);
        if joins {
            self.count += next.count;
        }
        joins
    }

    pub(crate) fn numbers(self) -> impl Iterator<Item = u64> {
        (0..self.count).map(move |index| self.first + index * self.step)
    }

    fn following(&self) -> u64 {
        self.first.saturating_add(self.count.saturating_mul(self.step))
    }
}

/// The raw numbers of one call, in issue order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Drawn {
    pub(crate) runs: SmallVec<[Run; 1]>,
    /// UUIDs or ULIDs.
    pub(crate) wide: Vec<u128>,
    /// The local time to print, where a format's date is finer than the period.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) local_ms: Option<i64>,
}

impl Drawn {
    #[inline]
    pub(crate) fn push(&mut self, run: Run) {
        if run.count > 0 && !self.runs.last_mut().is_some_and(|last| last.absorb(run)) {
            self.runs.push(run);
        }
    }

    /// Sets `bits` in every number. They must be clear in all.
    pub(crate) fn fill(&mut self, bits: u64) {
        self.runs.iter_mut().for_each(|run| run.first |= bits);
    }

    pub(crate) fn clear(&mut self) {
        self.runs.clear();
        self.wide.clear();
        self.local_ms = None;
    }
}
