//! What one node knows of the store's past, by which it notices that the store has gone back.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::{Error, Result};
use fahao_store::{Key, Op, Record, Token};

use super::format::decode;
use super::generator::Floors;
use super::identity::Identity;
use super::keys::{self, GENERATORS};
use super::seen::Seen;

#[derive(Default)]
pub(crate) struct Witness {
    seen: Seen,
    /// The key of this node's last grant.
    last_grant: Option<Key>,
    identity: Option<(Token, Arc<Identity>)>,
    stop: Option<Stop>,
    era: u64,
    stops: u64,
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
}

impl Witness {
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
        self.seen.all().map(|(key, _)| key)
    }

    pub(crate) fn check_running(&self) -> Result<()> {
        let Some(Stop { reason, .. }) = &self.stop else { return Ok(()) };
        Err(Error::unavailable(format!(
            "issuing has stopped, because {reason}; make sure that this is the right store, then run `fahao recover`"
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

    /// Stops this node if a record that was `found` has gone back, and otherwise remembers them all.
    pub(crate) fn after_read(
        &mut self,
        keys: &[Key],
        expected: &Expected,
        found: &[Option<Record>],
    ) -> Result<()> {
        self.check_era(expected.era)?;
        for ((key, expected), found) in keys.iter().zip(&expected.records).zip(found) {
            let Some((writes, token)) = *expected else { continue };
            if rule!(
                "seen",
                found.as_ref().is_none_or(|found| found.writes <= writes && found.token != token)
            ) {
                self.saw_loss(&format!("to {} \"{}\"", key.folder, key.name.escape_ascii()));
            }
        }
        for (key, record) in keys.iter().zip(found) {
            record.iter().try_for_each(|record| self.note(key, record))?;
        }
        self.check_running()
    }

    /// Remembers a commit that was sent in `era`. An error means that its grant must not be used.
    pub(crate) fn after_commit(&mut self, era: u64, ops: &[Op]) -> Result<()> {
        // A repair may have run without knowing of this write.
        self.check_era(era)?;
        for op in ops {
            op.record().into_iter().try_for_each(|record| self.note(op.key(), record))?;
        }
        if let Some(op) = ops.iter().find(|op| keys::is_mark(op.key())) {
            self.last_grant = Some(op.key().clone());
        }
        Ok(())
    }

    fn check_era(&self, era: u64) -> Result<()> {
        self.check_running()?;
        match self.era == era {
            true => Ok(()),
            false => Err(Error::unavailable("the cluster was recovered during the call; try again")),
        }
    }

    fn note(&mut self, key: &Key, record: &Record) -> Result<()> {
        self.check_running()?;
        let is_identity = key.folder == keys::CLUSTER && *key == keys::identity();
        if is_identity && self.seen.get(key).is_none_or(|seen| seen.writes <= record.writes) {
            self.adopt_identity(record)?;
            self.check_running()?;
        }
        self.seen.note(key, record);
        Ok(())
    }

    fn adopt_identity(&mut self, record: &Record) -> Result<()> {
        if self.identity.as_ref().is_some_and(|(token, _)| *token == record.token) {
            return Ok(());
        }
        let stored: Identity = decode(&record.value)?;
        if let Some((_, known)) = &self.identity {
            if !stored.continues(known) || stored.recoveries().len() < known.recoveries().len() {
                self.halt("the store lost its data and was set up again".into(), true);
                return Ok(());
            }
            // A whole stop and recovery may have gone by unseen.
            self.era += u64::from(stored.is_recovered_since(known));
        }
        if let Some(reason) = stored.halted() {
            self.halt(reason.into(), false);
        }
        self.identity = Some((record.token, Arc::new(stored)));
        Ok(())
    }

    pub(crate) fn evidence(&self) -> Option<Evidence> {
        let identity = self.seen.get(&keys::identity()).filter(|_| self.stop.is_none())?;
        let last_grant =
            self.last_grant.as_ref().and_then(|key| Some((key.clone(), self.seen.get(key)?.clone())));
        Some(Evidence { identity: identity.clone(), last_grant })
    }

    /// Takes an earlier process's evidence as seen, unless the `stored` identity has been
    /// recovered since, which allowed for whatever was lost.
    pub(crate) fn recall(
        &mut self,
        Evidence { identity, last_grant }: Evidence,
        stored: Option<&Identity>,
    ) -> Result<()> {
        let own: Identity = decode(&identity.value)?;
        if !stored.is_some_and(|stored| stored.is_recovered_since(&own)) {
            self.seen.replace(&keys::identity(), &identity);
            self.identity = Some((identity.token, Arc::new(own)));
            last_grant.iter().for_each(|(key, record)| self.seen.replace(key, record));
            self.last_grant = last_grant.map(|(key, _)| key);
        }
        Ok(())
    }

    /// The definitions and marks to put back, and the floors of the dense counters that were let go. The rest is
    /// rebuilt by the recovery, or of no account.
    pub(crate) fn to_repair(&self) -> (Vec<(Key, Record)>, BTreeMap<String, Floors>) {
        let kept = self.seen.all().filter(|(key, _)| is_repaired(key));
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
        let rest: Vec<_> = self.seen_keys().filter(|key| !is_repaired(key)).cloned().collect();
        rest.iter().for_each(|key| self.seen.forget(key));
        self.stop.iter_mut().for_each(|stop| stop.is_repaired = true);
    }

    /// Lifts the stop, if the `stored` identity has been recovered since it began, and with all that this node
    /// knew. Says whether it did.
    pub(crate) fn resume(&mut self, stored: Option<(Record, Identity)>) -> bool {
        let (Some(stop), Some((_, own))) = (&mut self.stop, &self.identity) else { return false };
        let stored = stored.filter(|(_, stored)| stored.continues(own));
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
        true
    }
}

fn is_repaired(key: &Key) -> bool {
    key.folder == GENERATORS || keys::is_mark(key)
}
