//! The moves of a sequence's counter: ranges for a trend sequence, and single steps for a dense one.

use fahao_core::{Date, Error, Order, Result, SUCCESSOR, SequenceSpec, reason};
use fahao_store::Token;
use serde::{Deserialize, Serialize};

use super::format::{Stored, is_default};
use super::generator::check_limit;
use super::margins;
use super::moves::{Holder, Move, Snapshot, give_back};
use super::run::Run;

/// How far a counter has been granted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Counter {
    /// The high-water mark.
    pub(super) next: u64,
    /// Where the last holder's unbroken holding began.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) from: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) period: u32,
    /// How many recoveries `next` has skipped.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) recoveries: usize,
}

impl Stored for Counter {
    const WHAT: &'static str = "a counter's record";
}

impl Counter {
    /// The counter whose frontier has been moved on to `next`.
    pub(super) fn at(snapshot: &Snapshot, period: u32, next: u64) -> Self {
        Self { next, from: 0, period, recoveries: snapshot.identity.recoveries().len() }
    }

    pub(crate) fn period(&self) -> u32 {
        self.period
    }

    pub(crate) fn next(&self) -> u64 {
        self.next
    }

    /// A dense counter that has issued or been set is above 0. One at 0 only guards a transaction.
    pub(crate) fn is_used(&self) -> bool {
        self.next > 0
    }

    /// A recovery's margin counts from the mark, and lost grants may lie just above it, so the mark may not fall.
    pub(super) fn owes_margin(&self, snapshot: &Snapshot) -> bool {
        self.recoveries < snapshot.identity.recoveries().len()
    }
}

/// The lowest number of `period` that nobody can have been granted, or `None` for a counter never used.
///
/// It allows for the mark, for every `advance`, and for the margin of every recovery since the mark was written.
fn frontier(snapshot: &Snapshot, spec: &SequenceSpec, counter: Option<Counter>, period: u32) -> Option<u64> {
    let (generator, identity, is_dense) =
        (snapshot.generator(), &snapshot.identity, spec.order == Order::Dense);
    // The operator can load only the present period, so earlier ones that are in reach keep their floor.
    let is_loaded =
        rule!("lift-period", spec.backdate.is_zero() || period >= generator.record.lifted_in, true);
    let (is_lifted, all) = (generator.is_lifted(identity) && is_loaded, identity.recoveries().len());
    // A trend sequence's lost range may lie in a period that no `advance` reaches, so only a new one starts afresh.
    let starts_afresh =
        is_lifted && counter.is_none() && (is_dense || generator.is_born_since_recovery(identity));
    let counter = counter.filter(|counter| counter.period == period);
    let skipped = if starts_afresh { all } else { counter.map_or(0, |counter| counter.recoveries) };
    let mark = counter.map(|counter| rule!("range-floor", counter.next, counter.next.saturating_sub(1)));
    // A dense sequence's floors stand for the keys that a repair no longer remembered, and end with the margin.
    let floor = generator.record.floors.of(period).filter(|_| !(is_dense && is_lifted && skipped >= all));
    let known = mark.max(rule!("advance-floor", floor));
    let skip = margins::skip(identity, generator, period, skipped);
    (known.is_some() || skip > 0).then(|| known.unwrap_or(0).max(spec.start).saturating_add(skip))
}

/// Above all that a counter may have issued in `period`, so that another site may start there.
pub(crate) fn height(snapshot: &Snapshot, spec: &SequenceSpec, counter: Option<Counter>, period: u32) -> u64 {
    rule!("narrow-margin", frontier(snapshot, spec, counter, period), counter.map(|counter| counter.next))
        .unwrap_or(spec.start)
}

/// Every number of `period` that is still free.
pub(crate) fn free(snapshot: &Snapshot, spec: &SequenceSpec, counter: Option<Counter>, period: u32) -> Run {
    snapshot.share().numbers(spec, frontier(snapshot, spec, counter, period).unwrap_or(0), period)
}

/// The most of a counter's `left` numbers to hold ahead of need, so that restarts do not exhaust it.
pub(crate) fn bounded_share(left: u64) -> u64 {
    left.div_ceil(1000)
}

pub(crate) fn exhausted(name: &str, spec: &SequenceSpec) -> Error {
    let last = spec.last;
    Error::exhausted(match spec.calendar.resets() {
        true => reason!(
            period_exhausted,
            "\"{name}\" has too few numbers left below its limit of {last}; wait for the next period, or \
             {SUCCESSOR}",
            name,
            last
        ),
        false => reason!(
            sequence_exhausted,
            "\"{name}\" has too few numbers left below its limit of {last}; {SUCCESSOR}",
            name,
            last
        ),
    })
}

/// What a trend sequence asks for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RangeRequest {
    /// The period to count in.
    pub period: u32,
    /// How many numbers it would like.
    pub want: u64,
    /// How many its callers are waiting for.
    pub need: u64,
    /// The receipt of its last range, so that both can be given back as one.
    pub after: Option<String>,
}

/// Numbers that are the holder's alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RangeGrant {
    /// At least one number.
    pub run: Run,
    /// Proves the grant at a give-back. Empty if nothing can be given back.
    pub receipt: String,
    /// How many numbers nobody has been granted yet.
    pub left: u64,
}

/// The receipt of a range is the token of the write that granted it.
pub(crate) fn receipt(token: Token) -> String {
    format!("{:032x}", token.0)
}

impl RangeRequest {
    /// How many of `free` numbers to grant.
    pub(crate) fn count(&self, free: u64) -> u64 {
        self.want.min(bounded_share(free)).max(self.need).max(1)
    }
}

/// Grants a range, and says how many numbers are left after it.
pub(crate) fn reserve(snapshot: &Snapshot, request: &RangeRequest) -> Result<Move<(Run, u64)>> {
    let (spec, old) = (snapshot.generator().sequence()?, snapshot.get::<Counter>(0)?);
    let mut free = free(snapshot, spec, old, request.period);
    let run = free.take(request.count(free.count));
    if run.count == 0 {
        return Err(exhausted(&snapshot.generator().name, spec));
    }
    let is_own = snapshot.token(0).is_some_and(|token| request.after == Some(receipt(token)));
    let unbroken = old.filter(|old| is_own && run.first.wrapping_sub(old.next) < run.step);
    let from = unbroken.map_or(run.first, |old| old.from);
    let counter = Counter { from, ..Counter::at(snapshot, run.period, run.end()) };
    Ok(Move::granting((run, free.count)).mark(0, &counter, run.first..run.end(), None))
}

/// Takes back the numbers from `unused` on, if the counter's last write is the one that `held` is the receipt of.
pub(crate) fn give_back_range(snapshot: &Snapshot, held: &str, unused: u64) -> Result<Move<()>> {
    let own = snapshot.token(0).filter(|token| rule!("own-range", receipt(*token) == held, true));
    let old = snapshot.get::<Counter>(0)?.filter(|old| !old.owes_margin(snapshot));
    let Some((token, old)) = own.zip(old) else { return Ok(Move::granting(())) };
    // Floors need no care here: every grant starts above them, wherever the mark is.
    let counter = Counter { next: give_back(old.from..old.next, unused), ..old };
    Ok(Move::granting(()).mark(0, &counter, 0..0, Some(Holder::Token(token))))
}

/// What to do to a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum CounterAction {
    /// Issues numbers.
    Next {
        /// How many.
        count: u32,
        /// Refuses a generator whose IDs are not consecutive integers.
        consecutive: bool,
    },
    /// Reads the last number, spending nothing.
    Current,
    /// Makes later numbers exceed this one. Does nothing if they already would.
    Raise(u64),
    /// Like `Raise`, but refuses a number below the last.
    Set(u64),
    /// Like `Raise`, but only for a counter never used.
    SetIfAbsent(u64),
    /// Like `Set`, but refuses the last number too. So of two callers who read a counter and set it one higher,
    /// only one succeeds.
    SetAbove(u64),
    /// Issues numbers under a business date.
    NextOn {
        /// How many.
        count: u32,
        /// A day within the definition's `backdate`.
        date: Date,
    },
    /// Reads the last number of the period that holds a business date.
    CurrentOn(Date),
}

impl CounterAction {
    /// How many numbers it issues.
    #[doc(hidden)]
    pub fn count(self) -> Option<u32> {
        if let Self::Next { count, .. } | Self::NextOn { count, .. } = self { Some(count) } else { None }
    }

    pub(crate) fn date(self) -> Option<Date> {
        if let Self::NextOn { date, .. } | Self::CurrentOn(date) = self { Some(date) } else { None }
    }
}

/// What a [`CounterAction`] did.
pub enum Step {
    /// It issued these numbers.
    Issued(Run),
    /// The last number, or `None` for a counter never used.
    Current(Option<u64>),
    /// Whether it raised the counter.
    Changed(bool),
}

/// A dense counter's last number in `period`.
///
/// A key that the store does not hold has a floor after a recovery, and is unused all the same.
pub(crate) fn last(
    snapshot: &Snapshot,
    spec: &SequenceSpec,
    counter: Option<Counter>,
    period: u32,
) -> Option<u64> {
    counter.filter(|counter| counter.period == period)?;
    frontier(snapshot, spec, counter, period).map(|next| next.saturating_sub(1))
}

/// Applies `action` to a dense `counter`, in the period that [`dates`](super::dates) gave.
pub(super) fn step(
    snapshot: &Snapshot,
    period: u32,
    counter: &mut Option<Counter>,
    action: CounterAction,
) -> Result<Step> {
    use CounterAction::{Current, CurrentOn, Next, NextOn, Raise, Set, SetAbove, SetIfAbsent};
    let (name, spec) = (&snapshot.generator().name, snapshot.generator().sequence()?);
    let value = match action {
        Current | CurrentOn(_) => return Ok(Step::Current(last(snapshot, spec, *counter, period))),
        // `increment` may have been edited since the call was admitted.
        Next { consecutive: true, .. } if spec.increment != 1 => {
            return Err(Error::invalid(format!(
                "\"{name}\" does not issue consecutive integers; add 1 at a time"
            )));
        }
        Next { count, .. } | NextOn { count, .. } => {
            let run = free(snapshot, spec, *counter, period).take(count.into());
            if run.count < count.into() {
                return Err(exhausted(name, spec));
            }
            *counter = Some(Counter::at(snapshot, period, run.end()));
            return Ok(Step::Issued(run));
        }
        Raise(value) | Set(value) | SetAbove(value) | SetIfAbsent(value) => value,
    };
    let (frontier, last) =
        (frontier(snapshot, spec, *counter, period), last(snapshot, spec, *counter, period));
    if last.is_some() && matches!(action, SetIfAbsent(_)) {
        return Ok(Step::Changed(false));
    }
    check_limit(name, spec, value)?;
    let next = margins::above(&snapshot.identity, snapshot.generator(), spec, period, value);
    let raises = last.is_none() || frontier < Some(next);
    if raises {
        *counter = Some(Counter::at(snapshot, period, next.max(frontier.unwrap_or(0))));
    }
    // A `Set` that is refused may still be one that the store lost, so its margin has been skipped first.
    let refusal = match (action, last, frontier) {
        (Set(_) | SetAbove(_), Some(last), _) if last > value => format!(
            "the counter is at {last}, and setting it to {value} would repeat numbers; set a higher value, \
             or leave it as it is"
        ),
        (SetAbove(_), Some(last), _) if rule!("set-same", last == value) => format!(
            "the counter is at {last} already, so another caller may have taken that number; count with INCR, \
             or guard the SET with WATCH or a script"
        ),
        // Its caller has read that the key is unused, and may take `value` for a number of its own.
        (SetAbove(_), None, Some(floor)) if rule!("set-floor", (spec.start..floor).contains(&value)) => {
            format!(
                "numbers below {floor} may have been issued under this key before a recovery; count with INCR, \
             seed it with SETNX, or set a higher value"
            )
        }
        _ => return Ok(Step::Changed(raises)),
    };
    Err(Error::conflict(refusal))
}
