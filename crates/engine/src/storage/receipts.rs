//! Writes this node's receipts, and checks that the store still holds them.

use fahao_core::Result;
use fahao_store::{Key, Op, Record, Token};

use super::{CALLS_AT_ONCE, Storage, interrupted};
use crate::protocol::receipts::{Receipt, Stamp};
use crate::protocol::witness::Witness;
use crate::protocol::{format, keys};

/// After so many conflicts in a row a receipt is read again, in case it was swept away.
const CONFLICTS_BEFORE_READING: u32 = 3;

/// One receipt for each commit that may be under way at once, so that they do not conflict with each other.
#[derive(Default)]
pub(super) struct Slots(Vec<State>);

#[derive(Clone, Default)]
struct State {
    stored: Option<Record>,
    is_busy: bool,
    /// A commit of unknown outcome may have been applied, or still may be.
    is_in_doubt: bool,
    conflicts: u32,
    /// The node's count of entries into a term when `stored` was last right.
    entries: u64,
}

/// The use of one receipt, for one commit.
pub(super) struct Slot<'a> {
    storage: &'a Storage,
    index: usize,
    state: State,
    sent: Option<(Record, Stamp)>,
}

impl Slot<'_> {
    fn name(&self) -> String {
        self.storage.receipt_name(self.index + 1)
    }

    pub(super) fn next_receipt(&mut self) -> Op {
        let (context, key) = (&self.storage.context, keys::receipt(&self.name()));
        let now_ms = context.now_ms();
        let stamp = self.storage.tell(|witness| witness.next_stamp(now_ms));
        let writes = self.state.stored.as_ref().map_or(0, |old| old.writes) + 1;
        let record = Record { token: Token(context.random()), writes, value: format::encode(&stamp) };
        self.sent = Some((record.clone(), stamp));
        match &self.state.stored {
            Some(old) => Op::Replace(key, old.token, record),
            None => Op::Create(key, record),
        }
    }

    pub(super) fn conflicted(&mut self) {
        (self.sent, self.state.conflicts) = (None, self.state.conflicts + 1);
    }

    pub(super) fn committed(&mut self) {
        let stored = self.sent.as_ref().map(|(record, _)| record.clone());
        self.state = State { stored, entries: self.state.entries, ..State::default() };
    }

    /// Makes the last receipt evidence, since its grant is about to be used.
    pub(super) fn keep(&self, witness: &mut Witness) {
        self.sent.iter().for_each(|(_, stamp)| witness.keep_receipt(self.name(), *stamp));
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let is_unheard = self.sent.as_ref().is_some_and(|(sent, _)| self.state.stored.as_ref() != Some(sent));
        let is_in_doubt = self.state.is_in_doubt || is_unheard;
        self.storage.slots.lock().0[self.index] = State { is_busy: false, is_in_doubt, ..self.state.clone() };
    }
}

impl Storage {
    /// Number 0 is written with the node's seat, and the others with its grants.
    pub(crate) fn receipt_name(&self, number: usize) -> String {
        format!("{}.{number}", self.node)
    }

    /// The key of every receipt that this process may have written.
    pub(crate) fn receipt_keys(&self) -> Vec<Key> {
        let slots = self.slots.lock().0.len();
        (0..=slots).map(|number| keys::receipt(&self.receipt_name(number))).collect()
    }

    /// Waits until grants may be taken, and then gives a receipt to write. Format 1 has none.
    pub(super) async fn ready_slot(&self) -> Result<Option<Slot<'_>>> {
        loop {
            self.trusted().await?;
            let suspicions = self.suspicions();
            let (has_terms, is_ready, entries) = self.witness(|witness| {
                let is_ready = witness.term().is_some_and(|term| {
                    term.is_granting() && (witness.seat().is_some() || !term.keeps_roster())
                });
                (witness.has_terms(), is_ready, witness.entries())
            });
            if !has_terms {
                return Ok(None);
            }
            if !is_ready {
                self.suspect();
                continue;
            }
            let mut slot = self.free_slot(entries);
            let State { is_in_doubt, conflicts, .. } = slot.state;
            if is_in_doubt || conflicts >= CONFLICTS_BEFORE_READING || slot.state.entries != entries {
                let key = keys::receipt(&slot.name());
                let stored = self.peek(std::slice::from_ref(&key)).await?.remove(0);
                if self.check_unbroken(suspicions).is_err() {
                    continue;
                }
                // Writing over a receipt that has gone back would hide the loss.
                if self.witness(|it| {
                    it.receipts().iter().any(|own| own.key() == key && !own.is_in(stored.as_ref()))
                }) {
                    self.suspect();
                    continue;
                }
                slot.state = State { stored, conflicts: 0, entries, ..slot.state.clone() };
            }
            return Ok(Some(slot));
        }
    }

    fn free_slot(&self, entries: u64) -> Slot<'_> {
        let slots = &mut self.slots.lock().0;
        let index = slots.iter().position(|slot| !slot.is_busy).unwrap_or(slots.len());
        debug_assert!(index < CALLS_AT_ONCE, "each commit waits its turn");
        slots.resize(slots.len().max(index + 1), State { entries, ..State::default() });
        slots[index].is_busy = true;
        Slot { storage: self, index, state: slots[index].clone(), sent: None }
    }

    /// Those of `receipts` that the store has lost, given what it was `found` to hold under their keys.
    pub(crate) async fn lost_among(
        &self,
        receipts: Vec<Receipt>,
        found: &[Option<Record>],
    ) -> Result<Vec<Receipt>> {
        let mut lost = Vec::new();
        for (receipt, found) in
            receipts.into_iter().zip(found).filter(|(it, found)| !it.is_in(found.as_ref()))
        {
            match found.is_none() && receipt.may_be_swept(self.peek(&[keys::swept()]).await?[0].as_ref()) {
                true => self.tell(|witness| witness.drop_swept(&receipt)),
                false => lost.push(receipt),
            }
        }
        Ok(lost)
    }

    /// The watch's read of `keys`. The same call finds out whether this node's seat and receipts are still there.
    pub(crate) async fn read_with_receipts(&self, keys: &[Key]) -> Result<Vec<Option<Record>>> {
        let (receipts, seat) =
            self.witness(|it| (it.receipts().to_vec(), it.seat().map(|(record, _)| record.clone())));
        let own = receipts.iter().map(Receipt::key).chain(seat.iter().map(|_| keys::seat(&self.node)));
        let mut found = self.read_now(&keys.iter().cloned().chain(own).collect::<Vec<_>>()).await?;
        let own = found.split_off(keys.len());
        let is_whole = receipts.iter().zip(&own).all(|(receipt, found)| receipt.is_in(found.as_ref()));
        if !self.witness(Witness::has_terms)
            || (is_whole && seat.as_ref().is_none_or(|_| own.last() == Some(&seat)))
        {
            return Ok(found);
        }
        Err(interrupted())
    }
}
