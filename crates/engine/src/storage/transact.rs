//! Carries out moves: checks their writes against the invariants, commits them, and only then releases the grant.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Error, Result, reason};
use fahao_store::{Key, Op, Outcome, Page, Record, Replicas, Token};

use super::receipts::Slot;
use super::{Storage, StoredGenerator, interrupted};
use crate::protocol::moves::{Change, Write};
use crate::protocol::witness::Witness;
use crate::protocol::{Move, Snapshot, invariants, keys};

const ATTEMPTS: u32 = 50;
/// The parts of a commit that are not its move's: the identity, the definition, the seat and the receipt.
const GUARDS: usize = 4;

/// How one try at a move ended.
pub(crate) enum Attempt<G> {
    /// With the grant, and the token of the move's first write if it made one.
    Done(G, Option<Token>),
    /// Nothing was written, since the snapshot was out of date.
    Conflict,
}

impl<G> Attempt<G> {
    pub(crate) fn map<T>(self, change: impl FnOnce(G) -> T) -> Attempt<T> {
        if let Self::Done(grant, token) = self {
            Attempt::Done(change(grant), token)
        } else {
            Attempt::Conflict
        }
    }
}

impl StoredGenerator {
    /// Reads `keys`, applies `make_move` and commits, again if another node got in between.
    pub(crate) async fn transact<G>(
        &self,
        keys: &[Key],
        make_move: impl Fn(&Snapshot) -> Result<Move<G>>,
    ) -> Result<(G, Option<Token>)> {
        let make_move = &make_move;
        (self.storage.retry(|round| async move {
            let snapshot = self.snapshot(keys, round > 0).await?;
            match make_move(&snapshot) {
                // Another node may have given back what this one remembers as spent.
                Err(_) if snapshot.is_cached => Ok(Attempt::Conflict),
                made => self.storage.commit(&snapshot, made?).await,
            }
        }))
        .await
    }
}

impl Storage {
    /// The most records that one move may write.
    pub(crate) fn max_writes(&self) -> usize {
        self.max_ops() - GUARDS
    }

    /// The second half of [`transact`](StoredGenerator::transact). An error grants nothing, and may have spent
    /// numbers.
    pub(crate) async fn commit<G>(&self, snapshot: &Snapshot<'_>, mut made: Move<G>) -> Result<Attempt<G>> {
        self.check_unfenced(&snapshot.identity)?;
        let writes = std::mem::take(&mut made.writes);
        if writes.is_empty() && (snapshot.is_cached || !self.must_confirm_read(snapshot)) {
            // With nothing to commit, only a read can show that the answer is current.
            return Ok(if snapshot.is_cached {
                Attempt::Conflict
            } else {
                Attempt::Done(made.release(), None)
            });
        }
        let ops = self.guarded(snapshot, writes)?;
        let token = ops.iter().find_map(Op::record).map(|record| record.token);
        Ok(match self.send(snapshot, ops).await? {
            Outcome::Committed => Attempt::Done(made.release(), token),
            Outcome::Conflict => Attempt::Conflict,
        })
    }

    /// [`commit`](Self::commit), shared with the other moves that are waiting. It conflicts if any of them does.
    pub(crate) async fn commit_with_others<G>(
        self: &Arc<Self>,
        snapshot: &Snapshot<'_>,
        mut made: Move<G>,
    ) -> Result<Attempt<G>> {
        if made.writes.is_empty() {
            return self.commit(snapshot, made).await;
        }
        self.check_unfenced(&snapshot.identity)?;
        let ops = self.guarded(snapshot, std::mem::take(&mut made.writes))?;
        let token = ops.iter().find_map(Op::record).map(|record| record.token);
        let outcome = self.send_with_others(ops).await?;
        Ok(match rule!("group-outcome", outcome, Outcome::Committed) {
            Outcome::Committed => Attempt::Done(made.release(), token),
            Outcome::Conflict => Attempt::Conflict,
        })
    }

    /// The operations of `writes`, on condition of the definition and the identity that they were worked out from.
    fn guarded(&self, snapshot: &Snapshot, writes: Vec<Write>) -> Result<Vec<Op>> {
        for write in &writes {
            invariants::check_format(&snapshot.identity, &snapshot.keys[write.slot], write)?;
        }
        let mut ops = self.operations(snapshot.keys, &snapshot.records, writes, false)?;
        if let Some(generator) = &snapshot.generator {
            rule!("definition", ops.push(Op::Check(keys::generator(&generator.name), generator.token)));
        }
        if snapshot.keys.first() != Some(&keys::identity()) {
            rule!("identity", ops.push(Op::Check(keys::identity(), snapshot.identity_token)));
        }
        Ok(ops)
    }

    /// Commits nothing but a receipt.
    pub(crate) async fn write_receipt(&self) -> Result<Attempt<()>> {
        let snapshot = self.snapshot(&[]).await?;
        let outcome =
            self.send(&snapshot, vec![Op::Check(keys::identity(), snapshot.identity_token)]).await?;
        Ok(if outcome == Outcome::Committed { Attempt::Done((), None) } else { Attempt::Conflict })
    }

    /// Whether a caller must not be told what `snapshot` holds until a commit has followed it. A reply is as good as
    /// a grant, and a counter may have been read before its replicas had it.
    fn must_confirm_read(&self, snapshot: &Snapshot) -> bool {
        let Some(term) = snapshot.identity.term() else { return false };
        let is_awaited = !term.awaited().is_empty() || self.replicas() == Replicas::Synchronous;
        let mut present = snapshot.keys.iter().zip(&snapshot.records).filter(|(_, record)| record.is_some());
        let is_told = |key: &Key| match keys::is_reply(key) {
            true => is_awaited || term.keeps_roster(),
            false => is_awaited && key.namespace.starts_with(keys::DENSE),
        };
        rule!("confirm-reads", present.any(|(key, _)| is_told(key)))
    }

    /// Sends a commit with its receipt. `Committed` means that it is on every server that may be promoted without a
    /// roll call, and that this node will put it back on any other.
    pub(super) async fn send(&self, snapshot: &Snapshot<'_>, mut ops: Vec<Op>) -> Result<Outcome> {
        let _turn = self.calls.acquire().await;
        let mut slot = self.ready_slot().await?;
        let (era, entries, suspicions) =
            (self.witness(Witness::era), self.witness(Witness::entries), self.suspicions());
        if let Some(slot) = &mut slot {
            ops.push(slot.next_receipt());
            let seat = self.witness(|witness| witness.seat().map(|(record, _)| record.token));
            ops.extend(rule!("seat", seat).map(|token| Op::Check(keys::seat(&self.node), token)));
        }
        let is_read_back = match self.call(self.store.commit(&ops)).await {
            Ok(Outcome::Conflict) => {
                slot.iter_mut().for_each(Slot::conflicted);
                return Ok(Outcome::Conflict);
            }
            Ok(Outcome::Committed) => false,
            Err(error) if rule!("read-back", !self.reads_back(&ops).await) => return Err(error),
            Err(_) => true,
        };
        self.commits.fetch_add(1, Relaxed);
        let Some(mut slot) = slot else {
            return self
                .tell(|witness| witness.after_commit(era, &ops, snapshot))
                .map(|()| Outcome::Committed);
        };

        // Once this node has answered a roll call without this commit, the new server may grant the same.
        let check_term = |witness: &Witness| match rule!("same-term", witness.entries() == entries, true) {
            true => witness.check_era(era),
            false => Err(interrupted()),
        };
        slot.committed();
        if self.suspicions() != suspicions {
            self.examined().await?;
        }
        self.tell(|witness| check_term(witness).and_then(|()| witness.after_commit(era, &ops, snapshot)))?;
        if is_read_back && rule!("further-commit", self.replicas() == Replicas::Synchronous) {
            // A primary shows a write while its synchronous standby still lacks it.
            let (suspicions, again) = (self.suspicions(), [slot.next_receipt()]);
            let outcome = self.call(self.store.commit(&again)).await?;
            self.check_unbroken(suspicions)?;
            (outcome == Outcome::Committed).then(|| slot.committed()).ok_or_else(interrupted)?;
        }
        while let Err(reason) = rule!("confirm", self.confirm_awaited().await, Ok(())) {
            reason.into_iter().for_each(|reason| self.set_hold(Some(reason)));
            self.trusted().await?;
            self.witness(check_term)?;
        }
        self.tell(|witness| check_term(witness).map(|()| slot.keep(witness)))?;
        rule!("receipt-in-folder", self.remember(), Ok(())).map(|()| Outcome::Committed)
    }

    /// Commits writes that grant nothing, whether or not the cluster is running: reports, repairs and recoveries.
    /// Answers with the records as they then are.
    pub(crate) async fn amend(
        &self,
        keys: &[Key],
        mut records: Vec<Option<Record>>,
        made: Move<()>,
    ) -> Result<Attempt<Vec<Option<Record>>>> {
        let slots: Vec<_> = made.writes.iter().map(|write| write.slot).collect();
        let ops = self.operations(keys, &records, made.writes, true)?;
        if !ops.is_empty() && self.call(self.store.commit(&ops)).await? == Outcome::Conflict {
            return Ok(Attempt::Conflict);
        }
        for (slot, op) in slots.into_iter().zip(&ops).filter(|(_, op)| !matches!(op, Op::Check(..))) {
            records[slot] = op.record().cloned();
        }
        Ok(Attempt::Done(records, None))
    }

    /// Deletes expired replies. That grants nothing, so it needs no receipt, which a full store would refuse.
    pub(crate) async fn discard_replies(&self, replies: &[(Key, Token)]) -> Result<()> {
        let deletes: Vec<_> = replies.iter().map(|(key, token)| Op::Delete(key.clone(), *token)).collect();
        // A conflict means that another node is sweeping, or that a key was used again.
        self.call(self.store.commit(&deletes)).await.map(drop)
    }

    /// [`scan`](Self::scan), for a bound that another site will issue above. It fails if the store has gone back.
    pub(crate) async fn scan_checked(
        &self,
        namespace: &str,
        visit: impl FnMut(Vec<u8>, Record) -> Result<()>,
    ) -> Result<()> {
        let entries = self.witness(Witness::entries);
        self.scan(namespace, visit).await?;
        self.confirm_scan(entries).await
    }

    /// A page of a namespace that may be told to a caller.
    pub(crate) async fn page_checked(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page> {
        self.trusted().await?;
        let entries = self.witness(Witness::entries);
        let page = self.scan_page(namespace, cursor).await?;
        self.confirm_scan(entries).await.map(|()| page)
    }

    async fn confirm_scan(&self, entries: u64) -> Result<()> {
        rule!("narrow-recheck", self.recheck().await, Ok(()))?;
        // The bound is as good as a grant, and must outlive a failover like one.
        if self.witness(Witness::has_terms) { self.write_receipt_since(entries).await } else { Ok(()) }
    }

    async fn write_receipt_since(&self, entries: u64) -> Result<()> {
        self.retry(|_| self.write_receipt()).await?;
        if self.witness(Witness::entries) == entries { Ok(()) } else { Err(interrupted()) }
    }

    /// One conditional operation for each write, under a fresh token.
    fn operations(
        &self,
        keys: &[Key],
        old: &[Option<Record>],
        writes: Vec<Write>,
        is_repair: bool,
    ) -> Result<Vec<Op>> {
        let operation = |write: Write| {
            let (key, old) = (keys[write.slot].clone(), old[write.slot].as_ref());
            if let Some(number) = rule!("assertions", invariants::broken(&key, old, &write, is_repair)?) {
                self.broken_invariants.fetch_add(1, Relaxed);
                let detail =
                    format!("a write to {} would break invariant {number}, and was not made", key.namespace);
                tracing::error!("{detail}");
                return Err(Error::unavailable(format!(
                    "{detail}; this is a bug in fahao, so please report it"
                )));
            }
            Ok(match (write.change, old) {
                (Change::Put(value), _) => {
                    // After a loss, other nodes take a record as later than theirs only if its count is higher.
                    let seen = is_repair.then(|| self.witness(|witness| Some(witness.seen(&key)?.writes)));
                    let writes = old.map(|old| old.writes).max(seen.flatten()).unwrap_or(0) + 1;
                    let token = Token(rule!("random-token", self.context.random(), writes.into()));
                    match old {
                        Some(old) => Op::Replace(key, old.token, Record { token, writes, value }),
                        None => Op::Create(key, Record { token, writes, value }),
                    }
                }
                (Change::Delete, Some(old)) => Op::Delete(key, old.token),
                (Change::Keep, Some(old)) => Op::Check(key, old.token),
                (_, None) => unreachable!("a move deletes or keeps only what its snapshot holds"),
            })
        };
        writes.into_iter().map(operation).collect()
    }

    /// Whether a commit whose reply was lost left one of its tokens in the store.
    async fn reads_back(&self, ops: &[Op]) -> bool {
        let (keys, tokens): (Vec<_>, Vec<_>) =
            ops.iter().filter_map(|op| Some((op.key().clone(), op.record()?.token))).unzip();
        let found = self.peek(&keys).await.unwrap_or_default();
        let is_own = |found: &Record, token| rule!("read-back-token", found.token == token, true);
        found
            .iter()
            .zip(tokens)
            .any(|(found, token)| found.as_ref().is_some_and(|found| is_own(found, token)))
    }

    /// Runs `attempt`, which is told how often it has run before, until it is done.
    ///
    /// A failed call is tried again while the store is not known to be down, so that one lost connection fails no
    /// caller.
    pub(crate) async fn retry<G, F>(&self, mut attempt: impl FnMut(u32) -> F) -> Result<(G, Option<Token>)>
    where
        F: Future<Output = Result<Attempt<G>>>,
    {
        let mut failures = 0;
        for round in 0..ATTEMPTS {
            let suspicions = self.suspicions();
            match attempt(round).await {
                Ok(Attempt::Done(grant, token)) => return Ok((grant, token)),
                Ok(Attempt::Conflict) => self.back_off(round).await,
                Err(error) if failures == 2 || self.suspicions() == suspicions || !error.is_retryable() => {
                    return Err(error);
                }
                Err(_) => {
                    failures += 1;
                    self.trusted().await?;
                }
            }
        }
        Err(contended())
    }

    /// [`retry`](Self::retry) for the watch, which cannot wait for itself to clear the store.
    pub(crate) async fn contend<G, F>(&self, mut attempt: impl FnMut() -> F) -> Result<G>
    where
        F: Future<Output = Result<Attempt<G>>>,
    {
        for round in 0..ATTEMPTS {
            match attempt().await? {
                Attempt::Done(done, _) => return Ok(done),
                Attempt::Conflict => self.back_off(round).await,
            }
        }
        Err(contended())
    }

    /// A random pause that grows with each lost race.
    async fn back_off(&self, round: u32) {
        if round > 0 {
            self.context.sleep(Duration::from_micros(self.context.random_below(1000 << round.min(7)))).await;
        }
    }
}

fn contended() -> Error {
    Error::unavailable(reason!(store_contended, "too many nodes are writing the same record; try again"))
}
