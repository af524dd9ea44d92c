//! One move for many callers: dense numbers, and the IDs that each idempotency key was given.

use std::collections::BTreeMap;
use std::ops::Range;

use fahao_core::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::counters::{self, Counter, CounterAction, Step};
use super::format::{FORMAT, Stored, is_default};
use super::margins::MAX_SKEW_MS;
use super::moves::{Move, Snapshot};
use super::run::Drawn;
use super::terms::Term;

/// One command for one counter of a dense sequence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CounterOp {
    /// The counter: a key, or `None` for the generator's own.
    pub key: Option<Vec<u8>>,
    /// What to do.
    pub action: CounterAction,
}

/// An idempotency key, with a description of the request that it came with.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct IdempotencyKey {
    pub(crate) key: Vec<u8>,
    pub(crate) request: String,
}

/// The IDs that an idempotency key was given.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reply {
    request: String,
    expires_ms: i64,
    drawn: Drawn,
    /// The number of the term that it was written in.
    #[serde(default, skip_serializing_if = "is_default")]
    term: u64,
}

impl Stored for Reply {
    const WHAT: &'static str = "an idempotency key's record";
}

impl Reply {
    pub(crate) fn has_expired(&self, now_ms: i64) -> bool {
        self.expires_ms <= now_ms
    }

    /// Of two replies to one key, the one with the higher rank is the one that callers were given last.
    pub(super) fn rank(&self) -> (u64, i64) {
        (self.term, self.expires_ms)
    }

    fn replay(&self, key: &IdempotencyKey) -> Result<Answer> {
        if self.request != key.request {
            let detail = "this idempotency key was used with another count, key or fields; repeat that request, or use a new key";
            return Err(Error::new(ErrorKind::IdempotencyMismatch, detail));
        }
        Ok(Answer::Issued(self.drawn.clone()))
    }
}

/// What a node's report says of its time.
#[derive(Serialize, Deserialize)]
pub(crate) struct ReportedTime {
    wall_ms: i64,
    clock: ReportedClock,
}

#[derive(Serialize, Deserialize)]
struct ReportedClock {
    offset_ms: i64,
}

impl Stored for ReportedTime {
    const WHAT: &'static str = "a node's report";
    const NEWEST: u32 = FORMAT;
}

impl ReportedTime {
    /// The part of `now_ms` that this node bears out. A reply expires only when every node's clock says so, since
    /// one that is ahead would otherwise give a caller's retry new IDs.
    pub(crate) fn bear_out(&self, now_ms: i64) -> i64 {
        let reported_ms = self.wall_ms.saturating_sub(self.clock.offset_ms);
        rule!("agreed-expiry", now_ms.min(reported_ms.saturating_add(MAX_SKEW_MS)), now_ms)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Command {
    Counter(CounterOp, Option<IdempotencyKey>),
    /// Asks what an idempotency key was given, if anything.
    Recall(IdempotencyKey),
    /// Gives these numbers to an idempotency key, unless it has some.
    Remember(IdempotencyKey, Drawn),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Issued(Drawn),
    Current(Option<u64>),
    Changed(bool),
    /// The idempotency key has not been used.
    Unseen,
}

impl Command {
    pub(crate) fn counter(&self) -> Option<&[u8]> {
        match self {
            Self::Counter(op, _) => Some(op.key.as_deref().unwrap_or_default()),
            _ => None,
        }
    }

    pub(crate) fn idempotency_key(&self) -> Option<&IdempotencyKey> {
        match self {
            Self::Counter(_, key) => key.as_ref(),
            Self::Recall(key) | Self::Remember(key, _) => Some(key),
        }
    }

    /// Whether doing it again, after a try that may have been committed, spends nothing and answers the same.
    pub(crate) fn is_repeatable(&self) -> bool {
        let is_read = matches!(self, Self::Counter(CounterOp { action: CounterAction::Current, .. }, _));
        rule!("forward-in-doubt", is_read || self.idempotency_key().is_some(), true)
    }

    /// Whether its commit proves its answer. Any other answer is only as current as the read behind it.
    pub(crate) fn is_proved_by_commit(&self) -> bool {
        matches!(self, Self::Counter(CounterOp { action: CounterAction::Next { .. }, .. }, None))
    }
}

/// Where in the snapshot each counter and each idempotency key is.
#[derive(Default)]
pub(crate) struct Slots {
    pub(crate) counters: BTreeMap<Vec<u8>, usize>,
    pub(crate) replies: BTreeMap<Vec<u8>, usize>,
}

/// Answers `commands` in order. A reply is stored in the same commit as the counter that it was drawn from.
///
/// `agreed_ms` is the time by which replies expire.
pub(crate) fn apply<'a>(
    snapshot: &Snapshot,
    slots: &Slots,
    commands: impl Iterator<Item = &'a Command>,
    now_ms: i64,
    agreed_ms: i64,
) -> Result<Move<Vec<Result<Answer>>>> {
    let (generator, term) = (snapshot.generator(), snapshot.identity.term());
    let expires_ms = now_ms.saturating_add(generator.spec.idempotency_ttl.as_millis() as i64);
    let period = generator.sequence().map_or(0, |spec| spec.calendar.period_at(now_ms));
    let mut stored: Vec<Option<Counter>> = vec![None; snapshot.records.len()];
    for &slot in slots.counters.values() {
        stored[slot] = snapshot.get(slot)?;
    }
    let (mut counters, mut granted) = (stored.clone(), vec![0..0; stored.len()]);
    let mut replies = BTreeMap::<usize, Reply>::new();

    let mut answer = |command: &Command| {
        let key = command.idempotency_key().map(|key| (key, slots.replies[&key.key]));
        if let Some((key, slot)) = key {
            let stored: Option<Reply> = snapshot.get(slot)?;
            let stored = stored.filter(|reply| !term.is_some_and(|term| term.is_void(reply.term)));
            let earlier = replies.get(&slot).or(stored.as_ref());
            if let Some(reply) = earlier.filter(|reply| rule!("replay", !reply.has_expired(agreed_ms))) {
                return reply.replay(key);
            }
        }
        let drawn = match command {
            Command::Recall(_) => return Ok(Answer::Unseen),
            Command::Remember(_, drawn) => drawn.clone(),
            Command::Counter(op, _) => {
                let slot = slots.counters[op.key.as_deref().unwrap_or_default()];
                let run = match counters::step(snapshot, period, &mut counters[slot], op.action)? {
                    Step::Issued(run) => run,
                    Step::Current(last) => return Ok(Answer::Current(last)),
                    Step::Changed(is_changed) => return Ok(Answer::Changed(is_changed)),
                };
                let so_far: &Range<u64> = &granted[slot];
                granted[slot] = if so_far.is_empty() { run.first } else { so_far.start }..run.end();
                Drawn { runs: [run].into(), wide: Vec::new() }
            }
        };
        if let Some((key, slot)) =
            key.filter(|_| rule!("reply-with-counter", true, command.counter().is_none()))
        {
            replies.insert(
                slot,
                Reply {
                    request: key.request.clone(),
                    expires_ms,
                    drawn: drawn.clone(),
                    term: term.map_or(0, Term::number),
                },
            );
        }
        Ok(Answer::Issued(drawn))
    };
    let mut made = Move::granting(commands.map(&mut answer).collect());
    for (slot, (counter, granted)) in counters.iter().zip(granted).enumerate() {
        if let Some(counter) = counter.filter(|_| *counter != stored[slot]) {
            made = made.mark(slot, &counter, granted, None);
        }
    }
    Ok(replies.iter().fold(made, |made, (slot, reply)| made.put(*slot, reply)))
}
