//! What one node knows of the store's past, by which it notices that the store has gone back.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::{Error, Result, reason};
use fahao_store::{Key, Op, Record, Token};

use super::format::decode;
use super::generator::Floors;
use super::identity::Identity;
use super::keys::{self, GENERATORS};
use super::losses;
use super::moves::Snapshot;
use super::receipts::Receipt;
use super::roster::{Acquaintances, Seat};
use super::seen::Seen;
use super::terms::{Ballot, Term};

/// Its part in a failover is in [`failover`](super::failover).
#[derive(Default)]
pub(crate) struct Witness {
    pub(super) seen: Seen,
    /// The key of this node's last grant.
    last_grant: Option<Key>,
    pub(super) identity: Option<(Token, Arc<Identity>)>,
    stop: Option<Stop>,
    era: u64,
    stops: u64,
    /// The process is here only to recover the store, and enters no term.
    is_bystander: bool,
    /// What a read has shown to have gone back. It is a loss unless a failover explains it.
    pub(super) setback: Option<String>,
    /// The name of the term that this node has entered, and how often it has begun to enter one.
    pub(super) entered: Option<String>,
    pub(super) entries: u64,
    /// The last term that it may have answered.
    pub(super) promised: Option<Ballot>,
    pub(super) receipts: Vec<Receipt>,
    pub(super) seat: Option<(Record, Seat)>,
    pub(super) acquaintances: Acquaintances,
}

/// Why this node issues nothing until a recovery.
#[derive(Clone)]
pub(crate) struct Stop {
    pub(crate) reason: String,
    /// This node saw the loss itself, and did not just hear of it.
    is_witnessed: bool,
    /// This node has put back what it knew.
    pub(crate) is_repaired: bool,
}

/// What a node knew before it began a read. A record that it learns of meanwhile may be later than the one that
/// the read returns, with nothing lost.
pub(crate) struct Expected {
    era: u64,
    records: Vec<Option<(u64, Token)>>,
}

/// What a node leaves in its data folder. A store loses its latest writes first, so one that still has the node's
/// last grant has all the earlier ones.
pub(crate) struct Evidence {
    pub(crate) identity: Record,
    pub(crate) last_grant: Option<(Key, Record)>,
    pub(crate) receipts: Vec<Receipt>,
    pub(crate) promised: Option<Ballot>,
}

/// What a read or a commit has shown.
#[derive(PartialEq)]
pub(crate) enum Verdict {
    Sound,
    /// It may have gone to another server. It counts for nothing until the node has examined the store.
    Doubtful,
}

impl Witness {
    pub(crate) fn stand_by(&mut self) {
        self.is_bystander = true;
    }

    /// Whether this node takes part in terms. In format 1, any loss stops the cluster at once.
    pub(crate) fn has_terms(&self) -> bool {
        !self.is_bystander && self.identity.as_ref().is_some_and(|(_, identity)| identity.term().is_some())
    }

    /// Rises at every stop and recovery. A grant is good only in the era that it was made in.
    pub(crate) fn era(&self) -> u64 {
        self.era
    }

    pub(crate) fn stop(&self) -> Option<&Stop> {
        self.stop.as_ref()
    }

    /// How often this node has stopped.
    pub(crate) fn stops(&self) -> u64 {
        self.stops
    }

    pub(crate) fn identity(&self) -> Option<&(Token, Arc<Identity>)> {
        self.identity.as_ref()
    }

    pub(crate) fn seen(&self, key: &Key) -> Option<&Record> {
        self.seen.get(key)
    }

    pub(crate) fn seen_keys(&self) -> impl Iterator<Item = &Key> {
        self.seen.after(0).map(|(key, _)| key).filter(|key| !keys::is_reply(key))
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        let Some(Stop { reason, .. }) = &self.stop else { return Ok(()) };
        Err(Error::unavailable(reason!(
            issuing_stopped,
            "issuing has stopped, because {cause}; make sure that this is the right store, then run `fahao \
             recover`",
            cause = reason
        )))
    }

    /// Stops this node, which has found that the store lost `what`.
    pub(crate) fn saw_loss(&mut self, what: &str) {
        self.halt(format!("the store lost writes that it had acknowledged ({what})"), true);
    }

    fn halt(&mut self, reason: String, is_witnessed: bool) {
        if self.stop.is_none() {
            self.stop = Some(Stop { reason, is_witnessed, is_repaired: false });
            self.era += 1;
            self.stops += 1;
        }
    }

    pub(crate) fn before_read(&self, keys: &[Key]) -> Result<Expected> {
        self.check_running()?;
        let records = keys.iter().map(|key| self.seen.get(key).map(|seen| (seen.writes, seen.token)));
        Ok(Expected { era: self.era, records: records.collect() })
    }

    /// Remembers the records that were `found`, unless one has gone back.
    pub(crate) fn after_read(
        &mut self,
        keys: &[Key],
        expected: &Expected,
        found: &[Option<Record>],
    ) -> Result<Verdict> {
        self.check_era(expected.era)?;
        for ((key, expected), found) in keys.iter().zip(&expected.records).zip(found) {
            if expected.is_some_and(|(writes, token)| losses::has_gone_back(writes, token, found.as_ref())) {
                if self.has_terms() {
                    self.setback.get_or_insert(describe(key));
                    return Ok(Verdict::Doubtful);
                }
                self.saw_loss(&describe(key));
            }
        }
        self.note_all(keys.iter().zip(found).filter_map(|(key, record)| Some((key, record.as_ref()?))))
    }

    /// Remembers a commit that was sent in `era`, and the replies among the records that it was made from.
    pub(crate) fn after_commit(&mut self, era: u64, ops: &[Op], snapshot: &Snapshot) -> Result<()> {
        // A repair may have run without knowing of this write.
        self.check_era(era)?;
        let written = || ops.iter().filter_map(|op| Some((op.key(), op.record()?)));
        self.note_all(written())?;
        let read = snapshot
            .keys
            .iter()
            .zip(&snapshot.records)
            .filter_map(|(key, record)| Some((key, record.as_ref()?)));
        read.chain(written()).for_each(|(key, record)| self.seen.note_reply(key, record));
        ops.iter().filter(|op| matches!(op, Op::Delete(..))).for_each(|op| self.seen.forget(op.key()));
        if let Some(op) = ops.iter().find(|op| keys::is_mark(op.key())) {
            self.last_grant = Some(op.key().clone());
        }
        Ok(())
    }

    pub(crate) fn check_era(&self, era: u64) -> Result<()> {
        self.check_running()?;
        match self.era == era {
            true => Ok(()),
            false => Err(Error::unavailable(reason!(
                recovered_during_call,
                "the cluster was recovered during the call; try again"
            ))),
        }
    }

    fn note_all<'a>(&mut self, records: impl Iterator<Item = (&'a Key, &'a Record)>) -> Result<Verdict> {
        for (key, record) in records {
            self.check_running()?;
            if key.namespace != keys::CLUSTER || *key != keys::identity() {
                self.seen.note(key, record);
                continue;
            }
            let is_known = self.identity.as_ref().is_some_and(|(token, _)| *token == record.token);
            if is_known || self.seen.get(key).is_some_and(|seen| seen.writes > record.writes) {
                continue;
            }
            let stored: Identity = decode(&record.value)?;
            let is_entered = stored.term().map(Term::name) == self.entered.as_deref()
                && stored.halted().is_none()
                && self.check_usable(&stored).is_ok();
            if !self.is_bystander && (self.has_terms() || stored.term().is_some()) && !is_entered {
                return Ok(Verdict::Doubtful);
            }
            if !self.hear_of_stop(record.token, &stored) {
                self.adopt(record, stored);
            }
        }
        self.check_running().map(|()| Verdict::Sound)
    }

    /// Refuses a store that this node must neither use nor stop.
    pub(crate) fn check_usable(&self, stored: &Identity) -> Result<()> {
        stored.check_usable(self.identity.as_ref().map(|(_, known)| &**known))
    }

    /// Stops this node if the `stored` identity says so, or is not its cluster's. Says whether it has stopped.
    pub(super) fn hear_of_stop(&mut self, token: Token, stored: &Identity) -> bool {
        if let Some((_, known)) = self.identity.clone() {
            if !stored.continues(&known) || stored.recoveries().len() < known.recoveries().len() {
                self.halt("the store lost its data and was set up again".into(), true);
                return true;
            }
            if stored.with_lost_transfer(&known).is_some() || stored.is_disputed_by(&known) {
                self.saw_loss("a move or a split");
                return true;
            }
            if stored.is_recovered_since(&known) || stored.site().is_moved_since(known.site()) {
                // Either a whole stop and recovery went by unseen, or this store has none of the old one's terms.
                self.era += u64::from(stored.is_recovered_since(&known));
                self.identity = Some((token, stored.clone().into()));
                self.begin_afresh();
            }
        }
        if let Some(reason) = stored.halted() {
            self.halt(reason.into(), false);
            let known = self.identity.as_ref().map_or(stored, |(_, known)| known);
            self.identity = Some((token, stored.clone().stopped(known, None).into()));
        }
        self.stop.is_some()
    }

    /// A recovery or a move has allowed for every node and term before it.
    fn begin_afresh(&mut self) {
        (self.entered, self.promised, self.setback, self.acquaintances) = Default::default();
    }

    pub(super) fn adopt(&mut self, record: &Record, identity: Identity) {
        let key = keys::identity();
        if self.seen.get(&key).is_none_or(|seen| seen.writes <= record.writes) {
            self.seen.replace(&key, record);
            self.seen.keeps_replies = identity.term().is_some_and(Term::keeps_roster);
            self.identity = Some((record.token, Arc::new(identity)));
        }
    }

    pub(crate) fn evidence(&self) -> Option<Evidence> {
        let identity = self.seen.get(&keys::identity()).filter(|_| self.stop.is_none())?;
        let last_grant =
            self.last_grant.as_ref().and_then(|key| Some((key.clone(), self.seen.get(key)?.clone())));
        let (receipts, promised) = (self.receipts.clone(), self.promised.clone());
        Some(Evidence { identity: identity.clone(), last_grant, receipts, promised })
    }

    /// Takes an earlier process's evidence as seen, unless the `stored` identity has been
    /// recovered since, which allowed for whatever was lost.
    pub(crate) fn recall(
        &mut self,
        Evidence { identity, last_grant, receipts, promised }: Evidence,
        stored: Option<&Identity>,
    ) -> Result<()> {
        let own: Identity = decode(&identity.value)?;
        stored.iter().try_for_each(|stored| stored.check_usable(Some(&own)))?;
        if !stored.is_some_and(|it| it.is_recovered_since(&own) && it.with_lost_transfer(&own).is_none()) {
            // A roll call may have ended on the strength of the earlier process's answer.
            let has_roll_calls = own.term().is_some_and(Term::keeps_roster);
            self.promised = rule!("kept-promise", promised.filter(|_| has_roll_calls));
            self.seen.replace(&keys::identity(), &identity);
            self.identity = Some((identity.token, Arc::new(own)));
            last_grant.iter().for_each(|(key, record)| self.seen.replace(key, record));
            (self.last_grant, self.receipts) = (last_grant.map(|(key, _)| key), receipts);
        }
        Ok(())
    }

    /// The definitions and marks to put back, and the floors of the dense counters that were let go. The rest is
    /// rebuilt by the recovery, or of no account.
    pub(crate) fn to_repair(&self) -> (Vec<(Key, Record)>, BTreeMap<String, Floors>) {
        let kept = self.seen.after(0).filter(|(key, _)| is_repaired(key));
        (kept.map(|(key, record)| (key.clone(), record.clone())).collect(), self.seen.forgotten.clone())
    }

    /// Notes a record as a repair has left it.
    pub(crate) fn repaired(&mut self, key: &Key, record: &Record) {
        self.seen.replace(key, record);
    }

    /// Notes the identity with which this node has stopped the cluster.
    pub(crate) fn stopped_as(&mut self, token: Token, identity: Identity) {
        self.identity = Some((token, identity.into()));
    }

    pub(crate) fn end_repair(&mut self) {
        let rest: Vec<_> =
            self.seen.after(0).map(|(key, _)| key).filter(|key| !is_repaired(key)).cloned().collect();
        rest.iter().for_each(|key| self.seen.forget(key));
        self.stop.iter_mut().for_each(|stop| stop.is_repaired = true);
    }

    /// Lifts the stop, if the `stored` identity has been recovered since it began, and with all that this node
    /// knew. Says whether it did.
    pub(crate) fn resume(&mut self, stored: Option<(Record, Identity)>) -> bool {
        let (Some(stop), Some((_, own))) = (&mut self.stop, &self.identity) else { return false };
        let stored = stored.filter(|(_, it)| {
            it.continues(own) && it.check_usable(Some(own)).is_ok() && it.with_lost_transfer(own).is_none()
        });
        let is_halted = stored.as_ref().is_some_and(|(_, stored)| stored.halted().is_some());
        let Some((record, identity)) =
            stored.filter(|(_, stored)| stored.is_recovered_since(own) && !is_halted)
        else {
            // If the store has gone back again, it has lost the stop and the repair too.
            stop.is_repaired &= is_halted;
            return false;
        };
        if stop.is_witnessed && !stop.is_repaired {
            return false;
        }
        self.seen.replace(&keys::identity(), &record);
        self.seen.forget(&keys::catalog());
        (self.identity, self.stop) = (Some((record.token, Arc::new(identity))), None);
        self.receipts.clear();
        self.begin_afresh();
        true
    }
}

pub(super) fn is_repaired(key: &Key) -> bool {
    key.namespace == GENERATORS || keys::is_mark(key)
}

/// A record, as the reason for a stop names it.
pub(crate) fn describe(key: &Key) -> String {
    format!("to {} \"{}\"", key.namespace, key.name.escape_ascii())
}
