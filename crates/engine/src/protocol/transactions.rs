//! Several steps on several dense counters, which are committed together or not at all.
//!
//! A script works on drafts of its counters, inside its batch's move. So what it reads is what the commit is
//! conditional on, it is run again whenever that commit loses a race, and one that fails leaves nothing behind.

use std::ops::Range;
use std::sync::Arc;

use fahao_core::Result;

use super::batch::Slots;
use super::counters::{self, Counter, CounterAction, Step};
use super::dates;
use super::format::{self, FORMAT, Stored};
use super::moves::{Change, Move, Snapshot};

/// The most counters in one transaction. Every store can commit that many.
pub const MAX_TRANSACTION_KEYS: usize = 32;

/// The steps of a transaction. It must be quick, and have no effect but on `counters`, since it may be run again.
pub trait Script: Send + Sync {
    /// Answers with the counters to commit, and with what to tell the caller once they are.
    fn run(&self, counters: Counters) -> Result<(Counters, Vec<u8>)>;
}

/// A script, and the counters that it may use.
#[derive(Clone)]
pub struct Transaction {
    /// Each is a key, or `None` for the generator's own counter.
    pub keys: Vec<Option<Vec<u8>>>,
    /// What to do with them.
    pub script: Arc<dyn Script>,
}

/// A transaction's counters, by their place among its keys.
pub struct Counters {
    snapshot: Snapshot<'static>,
    now_ms: i64,
    /// A key that is named twice uses its first draft.
    drafts: Vec<(Vec<u8>, Draft)>,
}

/// What a counter holds: its period and its last number. Neither ever falls, so one that is the same is unchanged.
pub type Standing = (u32, Option<u64>);

/// One counter, as the commands of a batch have left it so far.
#[derive(Clone, Default)]
pub(super) struct Draft {
    stored: Option<Counter>,
    counter: Option<Counter>,
    granted: Range<u64>,
    guard: Guard,
}

/// How a commit is made conditional on a counter that it does not change.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Guard {
    #[default]
    None,
    /// On its record, if it has one.
    Record,
    /// On its having none, too. No store can check that, so a record is made that says that it is unused.
    Absence,
}

impl Draft {
    pub(super) fn of(snapshot: &Snapshot, slot: usize) -> Result<Self> {
        let stored = snapshot.get::<Counter>(slot)?.filter(Counter::is_used);
        Ok(Self { stored, counter: stored, ..Self::default() })
    }

    pub(super) fn step(
        &mut self,
        snapshot: &Snapshot,
        name: &[u8],
        action: CounterAction,
        now_ms: i64,
    ) -> Result<Step> {
        let period =
            dates::period(snapshot.generator().sequence()?, name, self.counter, action.date(), now_ms)?;
        let step = counters::step(snapshot, period, &mut self.counter, action)?;
        if let Step::Issued(run) = &step {
            self.granted = if self.granted.is_empty() { run.first } else { self.granted.start }..run.end();
        }
        Ok(step)
    }

    /// Adds to `made` the write that stores this draft, or that guards it.
    pub(super) fn finish<G>(self, snapshot: &Snapshot, slot: usize, made: Move<G>) -> Move<G> {
        match (self.counter, &snapshot.records[slot]) {
            (Some(counter), _) if self.counter != self.stored => {
                made.mark(slot, &counter, self.granted, None)
            }
            (_, Some(_)) if rule!("guard-read", self.guard >= Guard::Record) => {
                made.change(slot, Change::Keep)
            }
            (_, None) if rule!("guard-absent", self.guard == Guard::Absence) => {
                made.mark(slot, &Counter::at(snapshot, 0, 0), 0..0, None)
            }
            _ => made,
        }
    }
}

impl Counters {
    /// Applies an action to the counter at `index`.
    pub fn apply(&mut self, index: usize, action: CounterAction) -> Result<Step> {
        let first = self.first(index);
        let (name, draft) = &mut self.drafts[first];
        draft.step(&self.snapshot, name, action, self.now_ms)
    }

    /// Sets a counter that the script has had sight of. It may therefore stay as it is, but never fall.
    pub fn set(&mut self, index: usize, value: u64) -> Result<()> {
        match self.standing(index)? {
            (_, Some(last)) if last == value => Ok(()),
            _ => self.apply(index, CounterAction::SetAbove(value)).map(drop),
        }
    }

    /// What the counter at `index` holds.
    pub fn standing(&self, index: usize) -> Result<Standing> {
        let (spec, (name, draft)) = (self.snapshot.generator().sequence()?, &self.drafts[self.first(index)]);
        let period = dates::period(spec, name, draft.counter, None, self.now_ms)?;
        Ok((period, counters::last(&self.snapshot, spec, draft.counter, period)))
    }

    fn first(&self, index: usize) -> usize {
        self.drafts.iter().position(|(name, _)| *name == self.drafts[index].0).unwrap_or(index)
    }
}

impl Transaction {
    /// The names of its counters' records.
    pub(crate) fn names(&self) -> impl Iterator<Item = &[u8]> {
        self.keys.iter().map(|key| key.as_deref().unwrap_or_default())
    }

    /// Runs the script, and takes its drafts on if it succeeds.
    pub(super) fn run(
        &self,
        snapshot: &Snapshot,
        slots: &Slots,
        drafts: &mut [Draft],
        now_ms: i64,
    ) -> Result<Vec<u8>> {
        // One counter that was just read is current as it is. A remembered one, or several, need the commit's word.
        let guard = if snapshot.is_cached || self.keys.len() > 1 { Guard::Record } else { Guard::None };
        let own = self.names().map(|name| {
            let draft = &mut drafts[slots.counters[name]];
            draft.guard = guard.max(draft.guard);
            (name.to_vec(), draft.clone())
        });
        let counters = Counters { snapshot: snapshot.without_records(), now_ms, drafts: own.collect() };
        let (Counters { drafts: mut own, .. }, output) = self.script.run(counters)?;

        let changes = own.iter().any(|(name, draft)| draft.counter != drafts[slots.counters[name]].counter);
        // From the last to the first, so that a key that is named twice ends up with its first draft.
        own.reverse();
        let is_absent = |name: &[u8]| {
            let draft = own.iter().rfind(|(other, _)| other == name);
            snapshot.records[slots.counters[name]].is_none()
                && draft.is_some_and(|(_, it)| it.counter.is_none())
        };
        let guards_absence = changes && self.names().any(is_absent);
        if guards_absence && snapshot.identity.format() < FORMAT {
            // An older node would take the record for that of a counter in use.
            return Err(format::needs_upgrade("changing one key on condition that another is unused"));
        }
        for (name, mut draft) in own {
            draft.guard = if guards_absence { Guard::Absence } else { draft.guard };
            drafts[slots.counters[&name]] = draft;
        }
        Ok(output)
    }
}
