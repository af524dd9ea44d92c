//! One move for many callers: dense numbers, and the IDs that each idempotency key was given.

use std::collections::BTreeMap;

use fahao_core::{Error, ErrorKind, Result, reason};
use serde::{Deserialize, Serialize};

use super::counters::{CounterAction, Step};
use super::dates;
use super::format::{FORMAT, Stored, is_default};
use super::margins::MAX_SKEW_MS;
use super::moves::{Move, Snapshot};
use super::run::Drawn;
use super::terms::Term;
use super::transactions::{Draft, Transaction};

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
    /// The record of the dense counter that it was drawn from, where a repeat may not name that record itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    counter: Option<Vec<u8>>,
}

impl Stored for Reply {
    const WHAT: &'static str = "an idempotency key's record";
}

impl Reply {
    pub(crate) fn has_expired(&self, now_ms: i64) -> bool {
        self.expires_ms <= now_ms
    }

    /// The counter that must be put back after a failover if this is.
    pub(crate) fn into_counter(self) -> Option<Vec<u8>> {
        rule!("reply-counter", self.counter)
    }

    /// Of two replies to one key, the one with the higher rank is the one that callers were given last.
    pub(super) fn rank(&self) -> (u64, i64) {
        (self.term, self.expires_ms)
    }

    fn replay(&self, key: &IdempotencyKey) -> Result<Answer> {
        if self.request != key.request {
            let detail = reason!(
                idempotency_key_reused,
                "this idempotency key was used with another count, key, date or fields; repeat that \
                 request, or use a new key"
            );
            return Err(Error::because(ErrorKind::IdempotencyMismatch, detail));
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
    /// It cannot be sent to another node.
    #[serde(skip)]
    Transaction(Transaction),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Answer {
    Issued(Drawn),
    Current(Option<u64>),
    Changed(bool),
    /// The idempotency key has not been used.
    Unseen,
    /// What a transaction's script answered.
    Output(Vec<u8>),
}

impl Command {
    /// The names of the counters that it needs.
    pub(crate) fn counters(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let keys = match self {
            Self::Counter(op, _) => std::slice::from_ref(&op.key),
            Self::Transaction(transaction) => &transaction.keys,
            Self::Recall(_) | Self::Remember(..) => &[],
        };
        keys.iter().map(|key| key.as_deref().unwrap_or_default())
    }

    pub(crate) fn idempotency_key(&self) -> Option<&IdempotencyKey> {
        match self {
            Self::Counter(_, key) => key.as_ref(),
            Self::Recall(key) | Self::Remember(key, _) => Some(key),
            Self::Transaction(_) => None,
        }
    }

    /// Whether doing it again, after a try that may have been committed, spends nothing and answers the same.
    pub(crate) fn is_repeatable(&self) -> bool {
        let is_read = matches!(self, Self::Counter(op, _) if matches!(op.action, CounterAction::Current | CounterAction::CurrentOn(_)));
        rule!("forward-in-doubt", is_read || self.idempotency_key().is_some(), true)
    }

    /// Whether its commit proves its answer. Any other answer is only as current as the read behind it.
    pub(crate) fn is_proved_by_commit(&self) -> bool {
        matches!(self, Self::Counter(op, None) if op.action.count().is_some())
            || matches!(self, Self::Transaction(_))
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
    let dated = generator.sequence().ok().filter(|_| generator.spec.has_finer_date());
    let names_counter = term.is_some_and(Term::keeps_roster)
        || generator.sequence().is_ok_and(|spec| !spec.backdate.is_zero());
    let mut drafts = vec![Draft::default(); snapshot.records.len()];
    for &slot in slots.counters.values() {
        drafts[slot] = Draft::of(snapshot, slot)?;
    }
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
            Command::Transaction(transaction) => {
                return transaction.run(snapshot, slots, &mut drafts, now_ms).map(Answer::Output);
            }
            Command::Counter(op, _) => {
                let name = op.key.as_deref().unwrap_or_default();
                let run = match drafts[slots.counters[name]].step(snapshot, name, op.action, now_ms)? {
                    Step::Issued(run) => run,
                    Step::Current(last) => return Ok(Answer::Current(last)),
                    Step::Changed(is_changed) => return Ok(Answer::Changed(is_changed)),
                };
                let local_ms = dated.map(|spec| dates::local_ms(spec, op.action.date(), now_ms));
                Drawn { runs: [run].into(), wide: Vec::new(), local_ms }
            }
        };
        if let Some((key, slot)) =
            key.filter(|_| rule!("reply-with-counter", true, command.counters().len() == 0))
        {
            replies.insert(
                slot,
                Reply {
                    request: key.request.clone(),
                    expires_ms,
                    drawn: drawn.clone(),
                    term: term.map_or(0, Term::number),
                    counter: command.counters().next().filter(|_| names_counter).map(<[u8]>::to_vec),
                },
            );
        }
        Ok(Answer::Issued(drawn))
    };
    let made = Move::granting(commands.map(&mut answer).collect());
    let made =
        drafts.into_iter().enumerate().fold(made, |made, (slot, draft)| draft.finish(snapshot, slot, made));
    Ok(replies.iter().fold(made, |made, (slot, reply)| made.put(*slot, reply)))
}
