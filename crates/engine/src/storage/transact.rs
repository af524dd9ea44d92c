//! Carries out moves: checks their writes against the invariants, commits them, and only then releases the grant.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Error, Result};
use fahao_store::{Key, Op, Outcome, Record, Token};

use super::{Storage, StoredGenerator};
use crate::protocol::moves::{Change, Write};
use crate::protocol::witness::Witness;
use crate::protocol::{Move, Snapshot, invariants, keys};

const ATTEMPTS: u32 = 50;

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
    /// The second half of [`transact`](StoredGenerator::transact). An error grants nothing, and may have spent
    /// numbers.
    pub(crate) async fn commit<G>(&self, snapshot: &Snapshot<'_>, mut made: Move<G>) -> Result<Attempt<G>> {
        let writes = std::mem::take(&mut made.writes);
        if writes.is_empty() {
            // With nothing to commit, only a read can show that the answer is current.
            return Ok(if snapshot.is_cached {
                Attempt::Conflict
            } else {
                Attempt::Done(made.release(), None)
            });
        }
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
        let _turn = self.calls.acquire().await;
        self.trusted().await?;
        let era = self.witness(Witness::era);
        match self.call(self.store.commit(&ops)).await {
            Ok(Outcome::Conflict) => return Ok(Attempt::Conflict),
            Err(error) if rule!("read-back", !self.reads_back(&ops).await) => return Err(error),
            Ok(Outcome::Committed) | Err(_) => {}
        }
        self.commits.fetch_add(1, Relaxed);
        self.tell(|witness| witness.after_commit(era, &ops))?;
        Ok(Attempt::Done(made.release(), ops.iter().find_map(Op::record).map(|record| record.token)))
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

    /// [`scan`](Self::scan), for a bound that another site will issue above. It fails if the store has gone back.
    pub(crate) async fn scan_checked(
        &self,
        namespace: &str,
        visit: impl FnMut(Vec<u8>, Record) -> Result<()>,
    ) -> Result<()> {
        self.scan(namespace, visit).await?;
        rule!("narrow-recheck", self.recheck().await, Ok(()))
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
                    format!("a write to {} would break invariant {number}, and was not made", key.folder);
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
    Error::unavailable("too many nodes are writing the same record; try again")
}
