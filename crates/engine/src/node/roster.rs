//! This node's seat, and its part in keeping the roster: remembering the others, and removing the dead.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::Result;
use fahao_store::{Key, Record, Token};
use parking_lot::Mutex;

use crate::protocol::moves::Change;
use crate::protocol::receipts::Stamp;
use crate::protocol::roster::{Roster, Seat};
use crate::protocol::terms::Term;
use crate::protocol::witness::Witness;
use crate::protocol::{Move, format, keys};
use crate::storage::{Attempt, Storage, interrupted};

/// How often the roster is read, and how much each node in a large cluster adds to that.
const READ_EVERY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_millis(50));
/// Reports are looked at after so many reads, and a node is struck off when so many looks find no change.
const READS_A_LOOK: u64 = 10;
const STILL_LOOKS: u32 = 2;
/// Receipts and departures are removed at this age.
const SWEEP_AFTER_MS: i64 = 86_400_000;
const SWEEP_EVERY_US: u64 = 3_600_000_000;
/// The most earlier seats of its own that a node vacates at once.
const OWN_SEATS: usize = 16;

pub(super) struct Seats {
    storage: Arc<Storage>,
    label: String,
    /// Rises whenever this node finds that it has no seat, or has been struck off.
    sitting: AtomicU64,
    /// The term and the ID of the last seat that it tried to take.
    tried: Mutex<(String, String)>,
}

/// A move that is built a record at a time.
#[derive(Default)]
struct Writes {
    keys: Vec<Key>,
    records: Vec<Option<Record>>,
    changes: Vec<Change>,
}

impl Writes {
    fn add(&mut self, key: Key, old: Option<Record>, change: Change) {
        self.keys.push(key);
        self.records.push(old);
        self.changes.push(change);
    }

    fn depart(&mut self, seat: &str, now_ms: i64) {
        if !self.keys.contains(&keys::departure(seat)) {
            self.add(keys::departure(seat), None, Change::Put(format::encode(&Stamp::at(now_ms))));
        }
    }

    fn remove(&mut self, node: &str, (record, seat): &(Record, Seat), now_ms: i64) {
        self.add(keys::seat(node), Some(record.clone()), Change::Delete);
        self.depart(&seat.id, now_ms);
    }

    async fn amend(self, storage: &Storage) -> Result<Attempt<Vec<Option<Record>>>> {
        let changes = self.changes.into_iter().enumerate();
        let made = changes.fold(Move::granting(()), |made, (slot, change)| made.change(slot, change));
        storage.amend(&self.keys, self.records, made).await
    }
}

impl Seats {
    pub(super) fn new(storage: Arc<Storage>, address: Option<&str>) -> Self {
        let label = format!("{} ({})", storage.node, address.unwrap_or("no address"));
        Self { storage, label, sitting: 0.into(), tried: Mutex::default() }
    }

    pub(super) fn sitting(&self) -> u64 {
        self.sitting.load(Relaxed)
    }

    pub(super) async fn read(&self) -> Result<Roster> {
        let mut roster = Roster::default();
        for (node, record) in self.storage.peek_all(keys::ROSTER).await? {
            let seat = format::decode(&record.value)?;
            roster.0.insert(String::from_utf8_lossy(&node).into(), (record, seat));
        }
        Ok(roster)
    }

    /// Those of `seats`, by ID, whose departure the server does not hold.
    async fn not_departed<T>(
        &self,
        seats: impl IntoIterator<Item = (String, T)>,
    ) -> Result<BTreeMap<String, T>> {
        let seats: Vec<_> = seats.into_iter().collect();
        let departures: Vec<_> = seats.iter().map(|(id, _)| keys::departure(id)).collect();
        let found = self.storage.peek(&departures).await?;
        Ok(seats.into_iter().zip(found).filter(|(_, found)| found.is_none()).map(|(seat, _)| seat).collect())
    }

    /// Takes a seat in `term`, once the server holds all that this node and its predecessor did in earlier ones.
    pub(super) async fn take(
        &self,
        identity: &Record,
        term: &Term,
        receipt: Option<Record>,
        suspicions: u64,
    ) -> Result<(Record, Seat)> {
        let (storage, context) = (&self.storage, &self.storage.context);
        let (roster, now_ms) = (self.read().await?, context.now_ms());
        let mut wanted = self.not_departed(storage.witness(|witness| witness.seats_not_on(&roster))).await?;
        // A try that left no trace is repeated under its ID, or failed tries would pile up as seats to ask after.
        let (tried_in, tried) = self.tried.lock().clone();
        let is_repeated = tried_in == term.name() && wanted.remove(&tried).is_some();
        let id = if is_repeated { tried } else { context.random_name() };
        *self.tried.lock() = (term.name().into(), id.clone());
        let own: Vec<_> = wanted.extract_if(.., |_, label| *label == self.label).take(OWN_SEATS).collect();
        wanted.retain(|_, label| term.is_roll_call() && *label != self.label);
        let (seat, stamp) = storage.tell(|witness| witness.new_seat(term, id, &self.label, wanted, now_ms));

        let (mut writes, old) = (Writes::default(), roster.0.get(&storage.node));
        if old.is_none_or(|(_, seat)| seat.is_struck) {
            self.sitting.fetch_add(1, Relaxed);
        }
        writes.add(
            keys::seat(&storage.node),
            old.map(|old| old.0.clone()),
            Change::Put(format::encode(&seat)),
        );
        writes.add(keys::identity(), Some(identity.clone()), Change::Keep);
        writes.add(keys::receipt(&storage.receipt_name(0)), receipt, Change::Put(format::encode(&stamp)));
        own.iter().map(|(id, _)| id).chain(old.map(|old| &old.1.id)).for_each(|id| writes.depart(id, now_ms));
        let predecessor = storage.memory.predecessor.lock().clone();
        if let Some((node, id)) = predecessor {
            match roster.0.get(&node) {
                // Its questions after other nodes must stand until the roll call is over.
                Some(left) if left.1.term == term.name() && term.is_roll_call() => {}
                Some(left) if left.1.id == id => writes.remove(&node, left, now_ms),
                _ => self.not_departed([(id, ())]).await?.keys().for_each(|id| writes.depart(id, now_ms)),
            }
        }
        storage.check_unbroken(suspicions)?;
        let Attempt::Done(mut written, _) = writes.amend(storage).await? else { return Err(interrupted()) };
        let now_us = context.elapsed_us();
        storage.tell(|witness| witness.saw_roster(&roster, now_us));
        *storage.memory.predecessor.lock() = None;
        Ok((written.remove(0).ok_or_else(interrupted)?, seat))
    }

    /// Records which proposals to excuse a replica this node agrees to.
    pub(super) async fn vote(&self, votes: impl IntoIterator<Item = String>) -> Result<()> {
        let (storage, votes) = (&self.storage, votes.into_iter().collect());
        let Some((record, old)) = storage.witness(|it| it.seat().filter(|it| it.1.votes != votes).cloned())
        else {
            return Ok(());
        };
        let mut seat = old;
        seat.votes = votes;
        storage.check_examined()?;
        let write = Move::granting(()).put(0, &seat);
        let Attempt::Done(mut written, _) =
            storage.amend(&[keys::seat(&storage.node)], vec![Some(record)], write).await?
        else {
            return Err(interrupted());
        };
        storage.tell(|witness| witness.set_seat(written.remove(0).zip(Some(seat))));
        Ok(())
    }

    /// The labels of the nodes that the roll call of `term` is waiting for.
    pub(super) async fn missing(&self, term: &Term) -> Result<Vec<String>> {
        let roster = self.read().await?;
        let wanted = roster.wanted().into_iter().map(|(id, label)| (id.clone(), label.clone()));
        let mut missing = roster.absent(term);
        missing.extend(self.not_departed(wanted.collect::<Vec<_>>()).await?.into_values());
        // A node that was asked after may have checked in since the roster was read, and ask after others.
        if missing.is_empty() && self.read().await? != roster {
            return Err(interrupted());
        }
        missing.sort();
        missing.dedup();
        Ok(missing)
    }

    /// Removes seats on condition of the identity that this node knows. False if something had changed.
    pub(super) async fn remove(&self, seats: &[(&String, &(Record, Seat))]) -> Result<bool> {
        let (storage, mut writes) = (&self.storage, Writes::default());
        let now_ms = storage.context.now_ms();
        let identity = storage.witness(|it| {
            it.term().filter(|term| term.is_granting()).and(it.seen(&keys::identity()).cloned())
        });
        writes.add(keys::identity(), Some(identity.ok_or_else(interrupted)?), Change::Keep);
        seats.iter().for_each(|(node, seat)| writes.remove(node, seat, now_ms));
        storage.check_examined()?;
        Ok(matches!(writes.amend(storage).await?, Attempt::Done(..)))
    }

    /// Gives up this node's seat, so that no roll call waits for it.
    pub(super) async fn leave(&self) -> Result<()> {
        if let Some(seat) = self.storage.witness(|witness| witness.seat().cloned()) {
            self.storage.examined().await?;
            self.remove(&[(&self.storage.node, &seat)]).await?;
        }
        self.sweep(1).await
    }

    pub(super) async fn tend(self: Arc<Self>, is_closed: impl Fn() -> bool) {
        let (storage, context) = (&self.storage, &self.storage.context);
        let (mut reports, mut size) = (BTreeMap::new(), 0);
        let mut sweep_at_us = context.elapsed_us() + SWEEP_EVERY_US / 60;
        for round in 1.. {
            context.sleep(READ_EVERY.0.max(READ_EVERY.1 * size)).await;
            if is_closed() {
                return;
            }
            let tended = async {
                if context.elapsed_us() >= sweep_at_us {
                    sweep_at_us = context.elapsed_us() + SWEEP_EVERY_US;
                    self.sweep(usize::MAX).await?;
                }
                if !storage.term()?.keeps_roster() {
                    return Ok(());
                }
                let suspicions = storage.check_examined().map(|()| storage.suspicions())?;
                let (roster, now_us) = (self.read().await?, context.elapsed_us());
                storage.check_unbroken(suspicions)?;
                storage.tell(|witness| witness.saw_roster(&roster, now_us));
                size = roster.0.len() as u32;
                if storage.hold().is_none() && storage.witness(Witness::wants_receipt) {
                    storage.write_receipt().await?;
                }
                if round % READS_A_LOOK == 0 {
                    self.strike_silent(&roster, &mut reports).await
                } else {
                    Ok(())
                }
            };
            if let Err(error) = tended.await {
                tracing::debug!("the roster was not tended: {error}");
            }
        }
    }

    /// Removes the seats of nodes whose reports have stopped changing. One that is alive after all takes another.
    ///
    /// `reports` holds each node's last token, and how many looks have found it unchanged.
    async fn strike_silent(
        &self,
        roster: &Roster,
        reports: &mut BTreeMap<String, (Option<Token>, u32)>,
    ) -> Result<()> {
        let storage = &self.storage;
        let others: Vec<_> = roster.0.iter().filter(|(node, _)| **node != storage.node).collect();
        let keys: Vec<_> = others.iter().map(|(node, _)| Key::new(keys::NODES, node.as_str())).collect();
        let (found, earlier) = (storage.peek(&keys).await?, std::mem::take(reports));
        for ((node, (record, seat)), report) in others.into_iter().zip(found) {
            let token = report.map(|report| report.token);
            let looks = earlier.get(node).filter(|(was, _)| *was == token).map_or(0, |(_, looks)| looks + 1);
            reports.insert(node.clone(), (token, looks));
            if looks < STILL_LOOKS || storage.hold().is_some() {
                continue;
            }
            // In two steps, so that the seat counts in a vote until the replicas know that its node cannot vouch.
            let (keys, mut struck) = ([keys::seat(node)], seat.clone());
            struck.is_struck = true;
            let snapshot = storage.snapshot_of(&keys, vec![Some(record.clone())])?;
            if let Attempt::Done((), Some(token)) =
                storage.commit(&snapshot, Move::granting(()).put(0, &struck)).await?
            {
                tracing::warn!("node {} has fallen silent, and no roll call will wait for it", seat.label);
                self.remove(&[(node, &(Record { token, ..record.clone() }, struck))]).await?;
            }
        }
        Ok(())
    }

    /// Removes old receipts and departures, from at most so many pages of each.
    async fn sweep(&self, pages: usize) -> Result<()> {
        let storage = &self.storage;
        for namespace in [keys::RECEIPTS, keys::DEPARTURES].into_iter().filter(|_| storage.term().is_ok()) {
            let mut cursor = None;
            for _ in 0..pages {
                let (page, before_ms) = (
                    storage.scan_page(namespace, cursor.as_deref()).await?,
                    storage.context.now_ms() - SWEEP_AFTER_MS,
                );
                let aged = |(name, record): (Vec<u8>, Record)| {
                    Some((name, (format::decode::<Stamp>(&record.value).ok()?.at_ms, record)))
                };
                let old: BTreeMap<_, _> =
                    page.records.into_iter().filter_map(aged).filter(|(_, it)| it.0 < before_ms).collect();
                for part in Vec::from_iter(old).chunks(storage.max_writes()) {
                    let (swept, mut writes) =
                        (storage.peek(&[keys::swept()]).await?.remove(0), Writes::default());
                    let earlier = format::decode_some::<Stamp>(swept.as_ref())?.map(|stamp| stamp.at_ms);
                    let latest = part.iter().map(|(_, (at_ms, _))| *at_ms).chain(earlier).max().unwrap_or(0);
                    writes.add(keys::swept(), swept, Change::Put(format::encode(&Stamp::at(latest))));
                    for (name, (_, record)) in part {
                        writes.add(Key::new(namespace, name.clone()), Some(record.clone()), Change::Delete);
                    }
                    writes.amend(storage).await?;
                }
                let Some(next) = page.next else { break };
                cursor = Some(next);
            }
        }
        Ok(())
    }
}
