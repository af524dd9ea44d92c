//! What can be done to a dense counter.

use fahao_core::{Error, Result, SequenceSpec};

use super::Answer;
use crate::grants::sequence_exhausted;
use crate::ledger::View;
use crate::records::Mark;
use crate::{Ids, Run};

/// One command for one counter of a dense sequence.
#[derive(Clone, Debug)]
pub struct CounterOp {
    /// The counter: a key, or `None` for the generator's own.
    pub key: Option<Vec<u8>>,
    /// What to do.
    pub action: CounterAction,
}

/// What to do to a counter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
}

/// The answer to a [`CounterAction`].
#[derive(Debug)]
#[non_exhaustive]
pub enum CounterReply {
    /// The IDs of `Next`.
    Issued(Ids),
    /// The last number, or `None` for a counter never used.
    Current(Option<u64>),
    /// Whether the counter was raised.
    Changed(bool),
}

/// Applies `action` to `mark` at a time when the clock is in `clock_period`.
pub(super) fn apply(
    name: &str,
    view: &View,
    spec: &SequenceSpec,
    clock_period: u32,
    mark: &mut Option<Mark>,
    action: CounterAction,
) -> Result<Answer> {
    let period = clock_period.max(mark.as_ref().map_or(0, |mark| mark.period));
    let frontier = view.frontier(spec, mark.as_ref(), period);
    let last = frontier.map(|next| next.saturating_sub(1));
    let above = match action {
        CounterAction::Current => return Ok(Answer::Current(last)),
        CounterAction::Next { count, .. } => {
            let run = Run::rest_of(spec, frontier.unwrap_or(0), period).take(count.into());
            if run.count < count.into() {
                return Err(sequence_exhausted(name, spec));
            }
            *mark = Some(view.mark_at(run.end(), period));
            return Ok(Answer::Issued(run.into()));
        }
        CounterAction::Set(value) if last > Some(value) => {
            let last = last.unwrap_or_default();
            return Err(Error::conflict(format!(
                "the counter is at {last}, and setting it to {value} would repeat numbers; set a higher value, or use a new key"
            )));
        }
        CounterAction::SetIfAbsent(_) if last.is_some() => return Ok(Answer::Changed(false)),
        CounterAction::Raise(value) | CounterAction::Set(value) | CounterAction::SetIfAbsent(value) => value,
    };
    if above > spec.last {
        return Err(Error::invalid(format!(
            "{above} is past the limit of \"{name}\"; give at most {}",
            spec.last
        )));
    }
    let raises = last < Some(above);
    if raises {
        *mark = Some(view.mark_at(above + 1, period));
    }
    Ok(Answer::Changed(raises))
}
