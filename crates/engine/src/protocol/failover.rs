//! What a node does when it finds a term other than the one that it has been granting in.

use std::collections::BTreeMap;

use fahao_core::Result;
use fahao_store::{Key, Probe, Record, Replicas};

use super::format::{decode, decode_some};
use super::identity::Identity;
use super::keys;
use super::receipts::{Receipt, Stamp, serial_of};
use super::roster::{Roster, Seat};
use super::terms::Term;
use super::witness::{Witness, is_repaired};

/// What a node has found on the server that answers.
pub(crate) struct Found<'a> {
    pub(crate) probe: &'a Probe,
    pub(crate) identity: Option<&'a Record>,
    /// The record of this node's seat.
    pub(crate) seat: Option<&'a Record>,
    /// The receipts of grants that the server has lost.
    pub(crate) lost: &'a [Receipt],
}

pub(crate) enum Arrival {
    /// The node has stopped, and the cluster needs a recovery.
    Stopped,
    /// The cluster has format 1, and so no terms.
    NoTerm,
    /// It is the node's own term, and nothing is lost.
    Home,
    /// The node must store this identity, and look again.
    Write(Identity),
    /// The node must go through what it has seen lately, and take a seat.
    Enter(Identity, Review),
}

/// What to do about a record that the node has seen and the server lacks.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Review {
    PutBack,
    /// It was never confirmed, or another node has put back all that counted.
    Forget,
    /// Nothing explains its loss, so the cluster stops.
    Stop,
}

impl Witness {
    /// `name` is a random name, in case a term must be begun.
    pub(crate) fn arrive(&mut self, found: Found, name: String) -> Result<Arrival> {
        let Found { probe, identity: record, seat, lost } = found;
        let known = self.identity.as_ref().map(|(_, known)| known.clone());
        let knew = known.as_ref().and_then(|known| known.term());
        let stored = record.map(|record| decode::<Identity>(&record.value)).transpose()?;
        stored.iter().try_for_each(|stored| self.check_usable(stored))?;
        // A promoted replica may lack a fence or a halving, which is then put back like a mark.
        let is_promoted = knew.is_some_and(|knew| {
            knew.server() != probe.server
                && (knew.keeps_roster() || probe.replication.replicas == Replicas::Synchronous)
        });
        let mended = (stored.as_ref().zip(known.as_deref()))
            .filter(|(it, known)| is_promoted && it.continues(known) && it.site().is_same_store(known.site()))
            .filter(|(it, _)| it.halted().is_none())
            .and_then(|(stored, known)| stored.with_lost_transfer(known));
        let (is_mended, stored) = (mended.is_some(), mended.or(stored));
        let Some((record, stored, term)) =
            record.zip(stored.as_ref()).and_then(|(record, it)| Some((record, it, it.term()?)))
        else {
            return Ok(if knew.is_some() {
                self.stop_for("the cluster's identity")
            } else {
                Arrival::NoTerm
            });
        };
        if self.hear_of_stop(record.token, stored) {
            return Ok(Arrival::Stopped);
        }
        // The terms of the store that the cluster has moved from say nothing of this one's servers.
        let knew = knew.filter(|_| known.as_ref().is_some_and(|it| !stored.site().is_moved_since(it.site())));
        let is_same_server = self.entered.is_some() && knew.is_some_and(|knew| knew.server() == probe.server);
        let is_line_broken = self.promised.as_ref().is_some_and(|promised| !term.descends_from(promised));
        if is_same_server && knew.is_some_and(|knew| !term.descends_from(&knew.ballot())) {
            return Ok(self.stop_for("the cluster's term"));
        }

        let is_behind = self.promised.is_some()
            && knew.is_some_and(|knew| term.is_behind(knew) || term.overlooks_rival(knew));
        let is_admitted =
            self.promised.as_ref().is_none_or(|promised| rule!("ballot", term.admits(promised), true));
        if term.server() != probe.server || is_behind || !is_admitted {
            let next = term.succeed(record.writes, knew, self.promised.as_ref(), name, probe);
            // With no replica to explain it, a server that lacks a term has been restored.
            let is_restored =
                is_line_broken && !next.keeps_roster() && probe.replication.replicas != Replicas::Synchronous;
            return Ok(match is_restored {
                true => self.stop_for("the cluster's term"),
                false => Arrival::Write(stored.with_term(next)),
            });
        }

        if is_mended {
            return Ok(Arrival::Write(stored.clone()));
        }

        let is_home = self.entered.as_deref() == Some(term.name()) && self.promised == Some(term.ballot());
        let can_put_back = term.is_roll_call() && !is_home && !lost.iter().any(Receipt::is_inherited);
        if !lost.is_empty() && !can_put_back {
            return Ok(self.stop_for("a grant to this node"));
        }
        let has_seat =
            self.seat.as_ref().is_some_and(|(own, _)| rule!("vouch-seat", Some(own) == seat, true));
        if is_home {
            if let Some(what) = self.setback.take() {
                return Ok(self.stop_for(&what));
            }
            if has_seat || !term.keeps_roster() {
                self.adopt(record, stored.clone());
                return Ok(Arrival::Home);
            }
        }
        let known_writes = self.seen.get(&keys::identity()).map_or(u64::MAX, |known| known.writes);
        let is_steady =
            lost.is_empty() && has_seat && knew.is_some_and(|knew| self.promised == Some(knew.ballot()));
        if is_steady && knew.is_some_and(|knew| term.is_vouched_by(knew, known_writes)) {
            self.promised = Some(term.ballot());
            return Ok(Arrival::Write(stored.with_term(term.clone().granting())));
        }
        // This node may put back a dense counter that includes another's unconfirmed commit. If that one vouched
        // afterwards it would forget its reply, and its caller's retry would leave a gap.
        if let Some(term) =
            term.without_vouching().filter(|_| self.entries > 0 && self.promised.is_some() && !is_home)
        {
            return Ok(Arrival::Write(stored.with_term(term)));
        }
        let may_lose_reads = term.keeps_roster() || probe.replication.replicas == Replicas::Synchronous;
        let review = match knew {
            Some(_) if term.is_roll_call() => Review::PutBack,
            Some(_) if may_lose_reads => Review::Forget,
            _ => Review::Stop,
        };
        Ok(Arrival::Enter(stored.clone(), review))
    }

    fn stop_for(&mut self, what: &str) -> Arrival {
        self.saw_loss(what);
        Arrival::Stopped
    }

    /// Begins to enter `term`, on a server that holds `receipts` of this process. From now on no commit that was
    /// sent before counts. Returns the records to review, replies last, so that none is put back before its counter.
    pub(crate) fn begin_entry(
        &mut self,
        term: &Term,
        review: Review,
        receipts: &[Option<Record>],
    ) -> Result<Vec<(Key, Record)>> {
        let horizon =
            receipts.iter().try_fold(0, |most, it| serial_of(it.as_ref()).map(|serial| serial.max(most)))?;
        (self.entries, self.entered, self.promised) = (self.entries + 1, None, Some(term.ballot()));
        if review == Review::PutBack && rule!("forgotten", self.seen.forgotten_by > horizon) {
            self.saw_loss("more of them than this node remembers");
        }
        self.check_running()?;
        // A term that granted without this node held every reply that counted. The numbers in any other, which was
        // never confirmed, may have gone to other callers in that term. The term that this node knew may have as
        // high a number, if it was begun on another server and never opened.
        let knew = self.identity.as_ref().and_then(|(_, known)| known.term());
        let has_slept =
            rule!("slept-replies", knew.is_some_and(|knew| knew.is_behind(term) || knew.has_rival(term)));
        if has_slept {
            // Also those that this server holds, or they would be put back on the next.
            self.seen.forget_replies();
        }
        let is_reviewed = |key: &Key| is_repaired(key) || (keys::is_reply(key) && review == Review::PutBack);
        let (mut records, rest): (Vec<_>, Vec<_>) = self
            .seen
            .after(horizon)
            .map(|(key, record)| (key.clone(), record.clone()))
            .partition(|it| is_reviewed(&it.0));
        rest.iter().filter(|(key, _)| *key != keys::identity()).for_each(|(key, _)| self.seen.forget(key));
        records.sort_by_key(|(key, _)| keys::is_reply(key));
        Ok(records)
    }

    /// The seats that this node has seen and that are not on `roster`, by ID, each with its label.
    pub(crate) fn seats_not_on(&self, roster: &Roster) -> BTreeMap<String, String> {
        self.acquaintances.not_on(roster)
    }

    /// A seat in `term`, and the receipt that is written with it.
    pub(crate) fn new_seat(
        &mut self,
        term: &Term,
        id: String,
        label: &str,
        wanted: BTreeMap<String, String>,
        now_ms: i64,
    ) -> (Seat, Stamp) {
        let seat = Seat {
            id,
            label: label.into(),
            term: term.name().into(),
            wanted,
            votes: [].into(),
            is_struck: false,
        };
        // Others may see it, even if this node never hears that it was written.
        self.acquaintances.meet(&seat);
        (seat, self.next_stamp(now_ms))
    }

    /// Notes records as the server now has them. That must precede the seat, since its receipt keeps them from being
    /// reviewed again even if this node never hears that it was written.
    pub(crate) fn end_review(&mut self, reviewed: Vec<(Key, Option<Record>)>) {
        // Until it has entered its first term, this node takes any record that goes back for a loss. It must not learn
        // of one that was written in that term, which a second promotion may lose and its own writer put back.
        if !self.has_terms() {
            return;
        }
        for (key, stored) in reviewed {
            match stored {
                Some(stored) => self.seen.replace(&key, &stored),
                None => self.seen.forget(&key),
            }
        }
    }

    pub(crate) fn end_entry(&mut self, record: &Record, identity: Identity) {
        (self.entered, self.setback) = (identity.term().map(|term| term.name().into()), None);
        self.seen.forget(&keys::identity());
        self.adopt(record, identity);
    }

    /// The term in which this node takes grants, if it has entered one.
    pub(crate) fn term(&self) -> Option<&Term> {
        self.identity.as_ref()?.1.term().filter(|term| self.entered.as_deref() == Some(term.name()))
    }

    /// Rises whenever this node begins to enter a term.
    pub(crate) fn entries(&self) -> u64 {
        self.entries
    }

    pub(crate) fn seat(&self) -> Option<&(Record, Seat)> {
        self.seat.as_ref()
    }

    pub(crate) fn set_seat(&mut self, seat: Option<(Record, Seat)>) {
        self.seat = seat;
    }

    pub(crate) fn saw_roster(&mut self, roster: &Roster, now_us: u64) {
        let forgotten_by = self.acquaintances.update(roster, now_us, self.seen.serial);
        self.seen.forgotten_by = self.seen.forgotten_by.max(forgotten_by);
    }

    pub(crate) fn next_stamp(&mut self, at_ms: i64) -> Stamp {
        self.seen.serial += 1;
        Stamp { serial: self.seen.serial - 1, at_ms }
    }

    /// The receipts that a store must hold, unless it has lost a grant.
    pub(crate) fn receipts(&self) -> &[Receipt] {
        &self.receipts
    }

    /// Notes a receipt whose grant is about to be used. It stands for all that were acknowledged before it was sent.
    pub(crate) fn keep_receipt(&mut self, name: String, stamp: Stamp) {
        self.receipts.retain(|earlier| earlier.acknowledged > stamp.serial && earlier.name != name);
        self.receipts.push(Receipt { name, stamp, acknowledged: self.seen.serial });
    }

    /// Takes off `lost` the grants that were put back. The receipt `name`, which is written with a seat and only
    /// after everything has been put back, stands for them from now on.
    pub(crate) fn settle_put_back(
        &mut self,
        lost: &mut Vec<Receipt>,
        name: String,
        stored: Option<&Record>,
    ) -> Result<()> {
        let Some(stamp) = decode_some::<Stamp>(stored)? else { return Ok(()) };
        if lost.extract_if(.., |it| !it.is_inherited() && it.acknowledged <= stamp.serial).count() > 0 {
            self.keep_receipt(name, stamp);
            // It may have been written after the copy, and the new store would then seem to have lost it.
            if self.identity.as_ref().is_some_and(|(_, known)| known.site().is_fenced()) {
                self.receipts.pop();
            }
        }
        Ok(())
    }

    pub(crate) fn drop_swept(&mut self, swept: &Receipt) {
        self.receipts.retain(|kept| (&kept.name, kept.stamp.serial) != (&swept.name, swept.stamp.serial));
    }

    /// Whether this node should write a receipt with no grant, since no receipt covers what it is going to forget.
    pub(crate) fn wants_receipt(&self) -> bool {
        let latest = self.receipts.iter().filter(|it| !it.is_inherited()).map(|it| it.stamp.serial).max();
        let to_forget = self.seen.old_by.max(self.seen.forgotten_by).max(self.acquaintances.latest_gone());
        self.term().is_some_and(Term::keeps_roster) && latest.unwrap_or(0) < to_forget
    }
}
