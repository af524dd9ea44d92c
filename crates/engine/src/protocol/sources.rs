//! The moves of a sequence that takes its ranges from another system's counter.
//!
//! That counter may go back like any other, so a range from it is granted only by a write that finds it above the
//! mark in the store.

use std::ops::Range;

use fahao_core::{Error, Result, reason};

use super::counters::{self, Counter, RangeRequest, exhausted};
use super::generator::Version;
use super::identity::Identity;
use super::margins;
use super::moves::{Move, Snapshot};
use super::run::Run;
use super::shares::Share;

/// The other system shares what is left, and may keep the step in 32 bits.
const MAX_SPAN: u64 = 100_000_000;

/// What the store said before the source was asked.
pub(crate) struct Draw {
    /// How many numbers to ask for.
    pub(crate) span: u64,
    pub(crate) mark: u64,
    /// The margin that is still to be skipped, if a recovery has come since the last range.
    skip: Option<u64>,
    recoveries: usize,
    share: Share,
}

impl Draw {
    pub(crate) fn new(snapshot: &Snapshot, request: &RangeRequest) -> Result<Self> {
        let (generator, old) = (snapshot.generator(), snapshot.get::<Counter>(0)?);
        let (spec, recoveries) = (generator.sequence()?, snapshot.identity.recoveries().len());
        if let Some(mark) = rule!("source-stays-refused", generator.record.source_went_below) {
            return Err(went_back(&generator.name, mark, true));
        }
        let free = counters::free(snapshot, spec, old, 0);
        let span = request.count(free.count).saturating_mul(free.step);
        let (mark, skipped) = old.map_or((0, 0), |old| (old.next, old.recoveries));
        let skip = margins::skip(&snapshot.identity, generator, 0, skipped);
        let skip = rule!("source-margin", (skip > 0).then_some(skip));
        Ok(Self { span: span.min(MAX_SPAN.max(free.step)), mark, skip, recoveries, share: snapshot.share() })
    }

    /// The lowest number to use of a source that was found at `position`, or `None` if it has gone back.
    ///
    /// A source that was restored with the store has lost the same time, so the margin counts from it too.
    pub(crate) fn floor(&self, position: u64) -> Option<u64> {
        match self.skip {
            Some(skip) => Some(position.max(self.mark).saturating_add(skip)),
            None => (position >= self.mark).then_some(position),
        }
    }

    /// Grants what was `taken` from `floor` on, and says how many numbers are left after it. Grants nothing if
    /// another range, a recovery or a split has overtaken it.
    pub(crate) fn reserve(
        &self,
        snapshot: &Snapshot,
        floor: u64,
        taken: &Range<u64>,
    ) -> Result<Move<Option<(Run, u64)>>> {
        let (generator, old) = (snapshot.generator(), snapshot.get::<Counter>(0)?);
        let (name, spec, first) = (&generator.name, generator.sequence()?, floor.max(taken.start));
        let mark = old.map_or(0, |old| old.next);
        let is_current = spec.source.is_some()
            && generator.record.source_went_below.is_none()
            && snapshot.identity.recoveries().len() == self.recoveries
            && snapshot.share() == self.share;
        if !is_current || first >= taken.end || rule!("source-above-mark", first < mark) {
            return Ok(Move::granting(None));
        }
        let mut free = self.share.numbers(spec, first, 0);
        let run = free.take(free.count - free.from(taken.end).count);
        match (run.count, free.count) {
            (0, 0) => Err(exhausted(name, spec)),
            (0, _) => Err(Error::conflict(reason!(
                source_below_start,
                "the source counter of \"{name}\" is below `start`; raise the counter",
                name
            ))),
            _ => {
                let next = mark.max(taken.end);
                let counter = Counter { from: next, ..Counter::at(snapshot, 0, next) };
                Ok(Move::granting(Some((run, free.count))).mark(0, &counter, run.first..run.end(), None))
            }
        }
    }
}

/// The refusal of a source that was found below `mark`. Before the upgrade, the store cannot keep it.
pub(crate) fn went_back(name: &str, mark: u64, is_kept: bool) -> Error {
    let then = if is_kept { format!(", then run `fahao recover --lift {name}`") } else { String::new() };
    Error::conflict(reason!(
        source_went_back,
        "the source counter of \"{name}\" went backwards, to below {mark}; raise it well above every number \
         issued, by either system{then}",
        name,
        mark
    ))
}

/// A counter that nobody can take from any more.
#[derive(Clone, Copy, Debug)]
pub struct Fence {
    /// The lowest number that nobody took.
    pub next: u64,
    /// The [`FenceOwner::number`] of whoever set it first.
    pub owner: Option<u64>,
}

/// A generator of one cluster, which alone may carry on above a fence that it sets.
#[derive(Clone, Debug)]
pub struct FenceOwner {
    name: String,
    /// One for each name that the cluster has had, the present one first.
    numbers: Vec<u64>,
}

impl FenceOwner {
    /// The generator `name` of the cluster that answers to `cluster`, as its status lists them.
    pub fn new(cluster: &[String], name: &str) -> Self {
        // Thirty bits fit a spare column of every system's table.
        let number = |cluster| u64::from(crc32fast::hash(format!("{cluster}/{name}").as_bytes()) >> 2);
        Self { name: name.into(), numbers: cluster.iter().map(number).collect() }
    }

    pub(crate) fn of(identity: &Identity, generator: &Version) -> Self {
        Self::new(&identity.names(), &generator.name)
    }

    /// What its fences are signed with.
    pub fn number(&self) -> u64 {
        self.numbers.first().copied().unwrap_or_default()
    }

    /// Refuses a fence that another has set, since that one issues the numbers above it.
    pub fn check(&self, fence: Fence) -> Result<u64> {
        if rule!("own-fence", fence.owner.is_some_and(|owner| self.numbers.contains(&owner)), true) {
            return Ok(fence.next);
        }
        Err(Error::conflict(format!(
            "the counter was fenced at {} by another cluster or generator than \"{}\", or by an older fahao, which may \
             be issuing the numbers above; send these callers there. If nothing issues from it any more, put the \
             counter back in use above every number issued, and try again",
            fence.next, self.name
        )))
    }
}
