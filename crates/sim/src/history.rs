//! What callers and operators were told, and in what order.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;

/// A promise that a run can break.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// No ID is issued twice, and no two processes stamp the same tick on one worker number.
    Unique,
    /// IDs rise: across the cluster for strict and dense sequences, else in each process.
    Order,
    /// A dense counter skips no more numbers than failed calls asked for.
    Gap,
    /// A call gets as many IDs as it asked for, each of them one that its definition allows.
    Range,
    /// Nothing at or below an `advance` is issued once it has returned.
    Floor,
    /// What narrowing frees for another site is not issued here.
    Narrowed,
    /// An idempotency key always gets the same IDs.
    Replay,
    /// The cluster stops if, and only if, the store lost writes.
    Halt,
    /// Every generator serves on every machine once the faults end.
    Resume,
    /// No move makes a write that the engine's own checks must refuse.
    Invariant,
    /// The engine neither panics nor spins.
    Panic,
}

/// A broken promise.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// Which one.
    pub rule: Rule,
    /// The evidence.
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.rule, self.detail)
    }
}

/// A place in the one order of all beginnings and endings.
pub(crate) type Moment = u64;

/// What a caller asks for.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Ask {
    pub(crate) subject: usize,
    pub(crate) count: u32,
    /// One of a dense or keyed sequence's keys.
    pub(crate) key: Option<u8>,
    pub(crate) idempotency_key: Option<u64>,
    pub(crate) way: Way,
}

/// How a caller comes by a dense sequence's numbers.
#[derive(Clone, Copy, Debug, Hash, PartialEq)]
pub(crate) enum Way {
    Plain,
    /// Under a business date.
    Dated(&'static str),
    /// It reads the counter, and then sets it one higher.
    ReadThenSet,
    /// A script issues them.
    Script,
    /// A script reads two keys, and sets the one at this place above both.
    Pair(usize),
}

#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub(crate) struct Id {
    /// The ID, read as a number.
    pub(crate) shown: u128,
    /// The same before scrambling.
    pub(crate) raw: u128,
}

#[derive(Clone, Debug, Hash)]
pub(crate) struct Call {
    pub(crate) ask: Ask,
    pub(crate) process: u64,
    pub(crate) began: Moment,
    /// `None` unless it succeeded.
    pub(crate) ended: Option<Moment>,
    pub(crate) ids: Vec<Id>,
}

/// An `advance` that returned.
pub(crate) struct Floor {
    pub(crate) subject: usize,
    pub(crate) above: u64,
    pub(crate) began: Moment,
    pub(crate) ended: Moment,
    /// The nodes that may not have heard, since they were paused or cut off.
    pub(crate) exempt: Vec<u64>,
    /// The clients that had started, and may hold lower numbers.
    pub(crate) clients: Vec<u64>,
}

/// What a narrowing edit said that another site may use.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Freed {
    Numbers { above: u64, increment: u64 },
    Worker { worker: u64, from_ms: i64 },
}

/// Raw numbers that one process drew for another, as seen on the network.
pub(crate) struct Forwarded {
    pub(crate) generator: String,
    pub(crate) from: u64,
    pub(crate) to: u64,
    pub(crate) numbers: Range<u128>,
}

#[derive(Default)]
pub(crate) struct History {
    pub(crate) calls: Vec<Call>,
    pub(crate) floors: Vec<Floor>,
    pub(crate) forwarded: Vec<Forwarded>,
    /// Each with its subject, and the process that made the edit.
    pub(crate) freed: Vec<(usize, u64, Freed)>,
    pub(crate) clients: Vec<u64>,
    /// The subjects whose counters were asked to skip.
    pub(crate) skipping: Vec<usize>,
    /// When the store went back, if it did.
    pub(crate) loss: Option<Moment>,
    /// The loss was a failover's, at some time that the checks need not know.
    pub(crate) is_loss_undated: bool,
    /// How many moves and splits were begun.
    pub(crate) moves: u64,
    pub(crate) splits: u64,
    /// The stores that they claimed.
    pub(crate) targets: BTreeSet<usize>,
    pub(crate) promotions: u64,
    pub(crate) has_lost_node: bool,
    /// A server that had missed a term was promoted.
    pub(crate) may_forget_keys: bool,
    /// A promotion lost the grants of a process that no survivor saw, which fahao does not promise to notice.
    pub(crate) has_unseen_process: bool,
    /// A promoted server was made a replica again, and there has been no recovery since.
    pub(crate) was_called_off: bool,
    /// The subjects with a counter that was raised by more than any margin, which is lower again if that is lost.
    pub(crate) leaping: Vec<usize>,
    /// For each spare name, the definition that is known to be in use.
    pub(crate) lives: BTreeMap<String, char>,
    pub(crate) violation: Option<Violation>,
    moment: Moment,
}

impl History {
    pub(crate) fn moment(&mut self) -> Moment {
        self.moment += 1;
        self.moment
    }

    pub(crate) fn violate(&mut self, rule: Rule, detail: String) {
        self.violation.get_or_insert(Violation { rule, detail });
    }
}
