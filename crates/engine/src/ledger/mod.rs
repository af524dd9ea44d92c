//! The engine's only way to the store. It notices a store that went back, and holds grants back until the
//! store can be believed.

mod book;
mod seen;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

pub(crate) use book::{Book, Entry, View};
use fahao_core::{Error, Result};
use fahao_store::{Key, Op, Outcome, Page, Record, Store, StoreError, Token};
use parking_lot::Mutex;
use seen::Seen;
use serde::Serialize;
use tokio::sync::{Notify, Semaphore};

use crate::host::Context;
use crate::records::{self, Identity};

/// After a possible failover, how long a node that saw lost writes is given to say so.
pub(crate) const QUIET: Duration = Duration::from_secs(3);
const STORE_TIMEOUT: Duration = Duration::from_secs(4);
const CALLS_AT_ONCE: usize = 16;

pub(crate) struct Ledger {
    pub(crate) context: Arc<Context>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) state: Mutex<State>,
    /// Wakes the watch.
    pub(crate) alert: Notify,
    pub(crate) commits: AtomicU64,
    trust_changed: Notify,
    calls: Semaphore,
}

#[derive(Default)]
pub(crate) struct State {
    pub(crate) seen: Seen,
    pub(crate) identity: Option<(Token, Arc<Identity>)>,
    pub(crate) trust: Trust,
    pub(crate) stop: Option<Stop>,
    /// Rises at every stop and recovery. A grant is good only in the era that it was made in.
    pub(crate) era: u64,
    /// Rises whenever the store comes under suspicion.
    pub(crate) doubts: u64,
    pub(crate) losses: u64,
}

#[derive(Clone, Default)]
pub(crate) enum Trust {
    /// Grants may be taken from this elapsed time on.
    From(u64),
    /// A call failed, or another server answered. The watch is checking.
    #[default]
    Suspect,
    /// The watch cannot reach the store either.
    Down(Error),
}

/// Why this node issues nothing until a recovery.
#[derive(Clone)]
pub(crate) struct Stop {
    pub(crate) reason: String,
    /// This node saw the loss itself.
    pub(crate) witnessed: bool,
    /// This node has put back what it knew.
    pub(crate) repaired: bool,
}

impl Stop {
    pub(crate) fn error(&self) -> Error {
        Error::unavailable(format!(
            "issuing has stopped, because {}; make sure that this is the right store, then run `fahao recover`",
            self.reason
        ))
    }
}

impl State {
    pub(crate) fn check_running(&self) -> Result<()> {
        self.stop.as_ref().map_or(Ok(()), |stop| Err(stop.error()))
    }

    pub(crate) fn halt(&mut self, reason: String, witnessed: bool) {
        if self.stop.is_none() {
            tracing::error!("issuing has stopped until `fahao recover`: {reason}");
            self.stop = Some(Stop { reason, witnessed, repaired: false });
            self.era += 1;
            self.losses += 1;
        }
    }

    pub(crate) fn suspect(&mut self) {
        self.doubts += 1;
        if matches!(self.trust, Trust::From(_)) {
            self.trust = Trust::Suspect;
        }
    }

    fn adopt_identity(&mut self, record: &Record) -> Result<()> {
        if self.identity.as_ref().is_some_and(|(token, _)| *token == record.token) {
            return Ok(());
        }
        let stored: Identity = records::decode(&record.value)?;
        if let Some((_, known)) = self.identity.clone() {
            if !stored.answers_to(&known.id) || stored.recoveries.len() < known.recoveries.len() {
                self.halt("the store lost its data and was set up again".into(), true);
                return Ok(());
            }
            if stored.recoveries.len() > known.recoveries.len() {
                // A whole stop and recovery went by unseen.
                self.era += 1;
                self.suspect();
            }
        }
        if let Some(reason) = &stored.halted {
            self.halt(reason.clone(), false);
        }
        self.identity = Some((record.token, Arc::new(stored)));
        Ok(())
    }
}

impl Ledger {
    pub(crate) fn new(context: Arc<Context>, store: Arc<dyn Store>) -> Self {
        Self {
            context,
            store,
            state: Mutex::default(),
            alert: Notify::new(),
            commits: AtomicU64::new(0),
            trust_changed: Notify::new(),
            calls: Semaphore::new(CALLS_AT_ONCE),
        }
    }

    /// Makes one call to the store. After any failure, another server may be answering.
    pub(crate) async fn call<T>(&self, call: impl Future<Output = Result<T, StoreError>>) -> Result<T> {
        let error = match self.context.timeout(STORE_TIMEOUT, call).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error,
            Err(_) => StoreError::transient("the store did not answer within 4 s; check that it is running"),
        };
        self.state.lock().suspect();
        self.alert.notify_one();
        Err(Error::unavailable(error.to_string()))
    }

    /// Like [`call`](Self::call), but waits its turn, and fails at once while the store is down.
    async fn queued<T>(&self, call: impl Future<Output = Result<T, StoreError>>) -> Result<T> {
        let _turn = self.calls.acquire().await;
        if let Trust::Down(error) = &self.state.lock().trust {
            return Err(error.clone());
        }
        self.call(call).await
    }

    pub(crate) fn doubts(&self) -> u64 {
        self.state.lock().doubts
    }

    pub(crate) fn set_trust(&self, trust: Trust) {
        self.state.lock().trust = trust;
        self.trust_changed.notify_waiters();
    }

    /// Waits until grants may be taken.
    pub(crate) async fn trusted(&self) -> Result<()> {
        loop {
            let changed = self.trust_changed.notified();
            let trust = {
                let state = self.state.lock();
                state.check_running()?;
                state.trust.clone()
            };
            let pause = match trust {
                Trust::Down(error) => return Err(error),
                Trust::Suspect => QUIET,
                Trust::From(from_us) => {
                    Duration::from_micros(from_us.saturating_sub(self.context.elapsed_us()))
                }
            };
            if pause.is_zero() {
                return Ok(());
            }
            let _ = self.context.timeout(pause, changed).await;
        }
    }

    /// Reads `keys`, and stops the node if any has gone back.
    pub(crate) async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>> {
        self.read_by(keys, |keys| self.queued(self.store.read(keys))).await
    }

    /// [`read`](Self::read) for the watch, which must get through when others cannot.
    pub(crate) async fn read_now(&self, keys: &[Key]) -> Result<Vec<Option<Record>>> {
        self.read_by(keys, |keys| self.call(self.store.read(keys))).await
    }

    async fn read_by<'a, F>(
        &self,
        keys: &'a [Key],
        read: impl Fn(&'a [Key]) -> F,
    ) -> Result<Vec<Option<Record>>>
    where
        F: Future<Output = Result<Vec<Option<Record>>>>,
    {
        let mut found = Vec::with_capacity(keys.len());
        for keys in keys.chunks(self.store.max_ops()) {
            // Only what was known before the read began can accuse it.
            let (era, known): (u64, Vec<_>) = {
                let state = self.state.lock();
                state.check_running()?;
                (
                    state.era,
                    keys.iter()
                        .map(|key| state.seen.get(key).map(|seen| (seen.writes, seen.token)))
                        .collect(),
                )
            };
            let records = read(keys).await?;
            let checked = self.compare(keys, &known, &records, era);
            if self.state.lock().era != era {
                self.alert.notify_one();
                self.trust_changed.notify_waiters();
            }
            checked?;
            found.extend(records);
        }
        Ok(found)
    }

    fn compare(
        &self,
        keys: &[Key],
        known: &[Option<(u64, Token)>],
        found: &[Option<Record>],
        era: u64,
    ) -> Result<()> {
        let mut state = self.state.lock();
        if state.era != era {
            state.check_running()?;
            return Err(Error::unavailable("the cluster was recovered during the call; try again"));
        }
        for ((key, known), found) in keys.iter().zip(known).zip(found) {
            let Some((writes, token)) = *known else { continue };
            if found.as_ref().is_none_or(|found| found.writes <= writes && found.token != token) {
                let (folder, name) = (&key.folder, key.name.escape_ascii());
                state.halt(
                    format!("the store lost writes that it had acknowledged (to {folder} \"{name}\")"),
                    true,
                );
            }
        }
        let identity_key = records::identity_key();
        for (key, record) in keys.iter().zip(found) {
            state.check_running()?;
            let Some(record) = record else { continue };
            if *key == identity_key && state.seen.get(key).is_none_or(|seen| seen.writes <= record.writes) {
                state.adopt_identity(record)?;
                state.check_running()?;
            }
            state.seen.note(key, record);
        }
        state.check_running()
    }

    pub(crate) async fn scan_page(&self, folder: &str, cursor: Option<&[u8]>) -> Result<Page> {
        self.queued(self.store.scan(folder, cursor)).await
    }

    /// Shows `visit` every record of a folder, perhaps twice.
    pub(crate) async fn scan(
        &self,
        folder: &str,
        mut visit: impl FnMut(Vec<u8>, Record) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = None;
        loop {
            let page = self.scan_page(folder, cursor.as_deref()).await?;
            page.records.into_iter().try_for_each(|(name, record)| visit(name, record))?;
            cursor = page.next;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    /// The write that puts `value` in place of `old`, under a fresh token.
    pub(crate) fn write(&self, key: Key, old: Option<&Record>, value: &impl Serialize) -> Op {
        let writes = old.map_or(0, |old| old.writes) + 1;
        let record = Record { token: Token(self.context.random()), writes, value: records::encode(value) };
        match old {
            Some(old) => Op::Replace(key, old.token, record),
            None => Op::Create(key, record),
        }
    }

    /// Commits `ops` if the cluster's identity is unchanged. An error grants nothing, and may have spent numbers.
    pub(crate) async fn commit(&self, mut ops: Vec<Op>, identity: Token) -> Result<Outcome> {
        ops.push(Op::Check(records::identity_key(), identity));
        let turn = self.calls.acquire().await;
        self.trusted().await?;
        let era = self.state.lock().era;
        match self.call(self.store.commit(&ops)).await {
            Ok(Outcome::Conflict) => return Ok(Outcome::Conflict),
            Ok(Outcome::Committed) => {}
            Err(error) if !self.reads_back(&ops).await => return Err(error),
            Err(_) => {}
        }
        drop(turn);
        self.commits.fetch_add(1, Ordering::Relaxed);
        let mut state = self.state.lock();
        if state.era != era {
            // A repair may have run without knowing of this write.
            return Err(Error::unavailable("the cluster stopped during the call; try again"));
        }
        for op in &ops {
            op.record().into_iter().for_each(|record| state.seen.note(op.key(), record));
        }
        if let Some(op) = ops.iter().find(|op| records::holds_marks(&op.key().folder)) {
            state.seen.last_grant = Some(op.key().clone());
        }
        Ok(Outcome::Committed)
    }

    /// Whether a commit whose reply was lost left one of its tokens in the store.
    async fn reads_back(&self, ops: &[Op]) -> bool {
        let (keys, tokens): (Vec<_>, Vec<_>) =
            ops.iter().filter_map(|op| Some((op.key().clone(), op.record()?.token))).unzip();
        let found = self.call(self.store.read(&keys)).await.unwrap_or_default();
        found
            .iter()
            .zip(tokens)
            .any(|(found, token)| found.as_ref().is_some_and(|found| found.token == token))
    }

    /// The identity's token and content, as last read.
    pub(crate) fn identity(&self) -> Result<(Token, Arc<Identity>)> {
        let state = self.state.lock();
        state.check_running()?;
        state
            .identity
            .clone()
            .ok_or_else(|| Error::unavailable("the store has not been reached yet; try again"))
    }

    /// Runs `attempt` until it has an answer. It gives `None` when its commit conflicted.
    ///
    /// Its argument says whether it must read afresh. A failed call is tried again while the store is not
    /// known to be down, so that one lost connection fails no caller.
    pub(crate) async fn retry<T, F>(&self, mut attempt: impl FnMut(bool) -> F) -> Result<T>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        const ATTEMPTS: u32 = 40;
        let mut failures = 0;
        for round in 0..ATTEMPTS {
            let doubts = self.doubts();
            match attempt(round > 0).await {
                Ok(Some(answer)) => return Ok(answer),
                Ok(None) => self.back_off(round).await,
                Err(error) if failures == 2 || self.doubts() == doubts || !error.is_retryable() => {
                    return Err(error);
                }
                Err(_) => {
                    failures += 1;
                    self.trusted().await?;
                }
            }
        }
        Err(Error::unavailable("too many nodes are writing the same record; try again"))
    }

    /// A random pause that grows with each lost race.
    pub(crate) async fn back_off(&self, round: u32) {
        if round > 0 {
            self.context.sleep(Duration::from_micros(self.context.random_below(1000 << round.min(7)))).await;
        }
    }
}
