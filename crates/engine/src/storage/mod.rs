//! The only holder of the [`Store`]. It shows every read to the node's [`Witness`], and holds grants back while
//! the store cannot be believed. Every write goes through [`transact`].

mod copy;
mod generator;
mod group;
mod memory;
mod receipts;
mod repair;
mod servers;
mod transact;
mod upgrade;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use fahao_core::{Error, Result, reason};
use fahao_store::{Key, Page, Probe, Record, Store, StoreError};
pub(crate) use generator::StoredGenerator;
use memory::Memory;
use parking_lot::Mutex;
use receipts::Slots;
pub(crate) use servers::{ANOTHER_RUN, unconfirmed};
use tokio::sync::{Notify, Semaphore};
pub(crate) use transact::Attempt;

use crate::host::{Context, Folder};
use crate::protocol::identity::Identity;
use crate::protocol::losses::QUIET;
use crate::protocol::witness::{Verdict, Witness};
use crate::protocol::{Snapshot, format, keys};

const STORE_TIMEOUT: Duration = Duration::from_secs(4);
const CALLS_AT_ONCE: usize = 16;
/// How long callers wait for a hold to end, counted from its start. An ordinary failover takes less.
const HOLD_PATIENCE_US: u64 = 4_500_000;

pub(crate) struct Storage {
    pub(crate) context: Arc<Context>,
    /// A random name for this run of the node.
    pub(crate) node: String,
    pub(crate) memory: Memory,
    /// This process is moving the cluster, so a fence does not hold its commits back.
    pub(crate) is_mover: bool,
    /// Wakes the node's watch.
    pub(crate) alert: Notify,
    pub(crate) commits: AtomicU64,
    /// How many writes were refused for breaking an invariant. Each is a bug.
    pub(crate) broken_invariants: AtomicU64,
    store: Arc<dyn Store>,
    state: Mutex<State>,
    trust_changed: Notify,
    calls: Semaphore,
    slots: Mutex<Slots>,
    group: Mutex<group::Queue>,
}

#[derive(Default)]
struct State {
    witness: Witness,
    trust: Trust,
    suspicions: u64,
    /// Why no grant can be had from a store that is sound, and since when in elapsed time.
    hold: Option<(Error, u64)>,
    /// What the last probe said, and when.
    probed: (Probe, u64),
    has_just_moved: bool,
}

#[derive(Clone, Default)]
pub(crate) enum Trust {
    /// Grants may be taken from this elapsed time on.
    From(u64),
    /// A call failed, or another server answered. The watch is checking.
    #[default]
    Suspect,
    /// The watch cannot use the store either.
    Down(Error),
}

/// The failure of work that a suspicion of the store has cut short. It says nothing against the store.
pub(crate) fn interrupted() -> Error {
    Error::unavailable(reason!(
        store_interrupted,
        "the store's server may have changed during the call; try again"
    ))
}

impl State {
    fn suspect(&mut self) {
        self.suspicions += 1;
        if matches!(self.trust, Trust::From(_)) {
            self.trust = Trust::Suspect;
        }
    }
}

impl Storage {
    pub(crate) fn new(context: Arc<Context>, store: Arc<dyn Store>, folder: Option<Arc<dyn Folder>>) -> Self {
        let (alert, commits, broken_invariants, state, trust_changed, slots) = Default::default();
        let (node, memory) = (context.random_name()[..12].into(), Memory::new(folder));
        let calls = Semaphore::new(CALLS_AT_ONCE);
        Self {
            context,
            node,
            memory,
            is_mover: false,
            alert,
            commits,
            broken_invariants,
            store,
            state,
            trust_changed,
            calls,
            slots,
            group: Mutex::default(),
        }
    }

    /// Asks the witness a question.
    pub(crate) fn witness<T>(&self, ask: impl FnOnce(&Witness) -> T) -> T {
        ask(&self.state.lock().witness)
    }

    /// Tells the witness something, and wakes whoever must know if that ends an era.
    pub(crate) fn tell<T>(&self, tell: impl FnOnce(&mut Witness) -> T) -> T {
        let mut state = self.state.lock();
        let era = state.witness.era();
        let told = tell(&mut state.witness);
        if state.witness.era() != era {
            if let Some(stop) = state.witness.stop() {
                tracing::error!("issuing has stopped until `fahao recover`: {}", stop.reason);
            }
            state.suspect();
            self.alert.notify_one();
            self.trust_changed.notify_waiters();
        }
        told
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.witness(|witness| witness.stop().is_some())
    }

    pub(crate) fn trust(&self) -> Trust {
        self.state.lock().trust.clone()
    }

    /// Why a call that needs a grant would fail at once, if it would.
    pub(crate) fn outage(&self) -> Option<Error> {
        match (self.trust(), self.hold()) {
            (Trust::Down(error), _) => Some(error),
            (_, hold) => hold.filter(|(_, patience)| patience.is_zero()).map(|(error, _)| error),
        }
    }

    /// Why grants are held back, and how much longer callers wait for that to end.
    pub(crate) fn hold(&self) -> Option<(Error, Duration)> {
        if let Some(fenced) = self.witness(|it| self.check_unfenced(&it.identity()?.1).err()) {
            return Some((fenced, Duration::ZERO));
        }
        let (error, since_us) = self.state.lock().hold.clone()?;
        Some((
            error,
            Duration::from_micros((since_us + HOLD_PATIENCE_US).saturating_sub(self.context.elapsed_us())),
        ))
    }

    pub(crate) fn check_unfenced(&self, identity: &Identity) -> Result<()> {
        if self.is_mover { Ok(()) } else { identity.site().check_unfenced() }
    }

    pub(crate) fn set_hold(&self, reason: Option<Error>) {
        let (now_us, hold) = (self.context.elapsed_us(), &mut self.state.lock().hold);
        match (reason, hold.take()) {
            (Some(reason), earlier) => {
                *hold = Some((reason, earlier.map_or(now_us, |(_, since_us)| since_us)))
            }
            (None, Some(_)) => self.trust_changed.notify_waiters(),
            (None, None) => {}
        }
    }

    pub(crate) fn set_trust(&self, trust: Trust) {
        self.state.lock().trust = trust;
        self.trust_changed.notify_waiters();
    }

    /// Holds grants back until the watch has checked the store.
    pub(crate) fn suspect(&self) {
        self.state.lock().suspect();
        self.alert.notify_one();
    }

    /// How often the store has come under suspicion.
    pub(crate) fn suspicions(&self) -> u64 {
        self.state.lock().suspicions
    }

    /// Allows grants after `quiet`, unless the store has come under suspicion again since it had `suspicions`.
    pub(crate) fn trust_after(&self, quiet: Duration, suspicions: u64) -> bool {
        let (from_us, mut state) = (self.context.elapsed_us() + quiet.as_micros() as u64, self.state.lock());
        let is_cleared = state.suspicions == suspicions;
        if is_cleared {
            state.trust = Trust::From(from_us);
            self.trust_changed.notify_waiters();
        }
        is_cleared
    }

    /// Waits until grants may be taken.
    pub(crate) async fn trusted(&self) -> Result<()> {
        self.wait_until(|from_us| match self.hold() {
            Some((error, Duration::ZERO)) => Err(error),
            Some((_, patience)) => Ok(patience),
            None => Ok(Duration::from_micros(from_us.saturating_sub(self.context.elapsed_us()))),
        })
        .await
    }

    /// Waits out any quiet time, but not a hold.
    pub(crate) async fn out_of_quiet(&self) -> Result<()> {
        self.wait_until(|from_us| {
            Ok(Duration::from_micros(from_us.saturating_sub(self.context.elapsed_us())))
        })
        .await
    }

    /// Waits until the watch has found out which server answers.
    pub(crate) async fn examined(&self) -> Result<()> {
        self.wait_until(|_| Ok(Duration::ZERO)).await
    }

    async fn wait_until(&self, time_left: impl Fn(u64) -> Result<Duration>) -> Result<()> {
        loop {
            let changed = self.trust_changed.notified();
            self.witness(Witness::check_running)?;
            let pause = match self.trust() {
                Trust::Down(error) => return Err(error),
                Trust::Suspect => QUIET,
                Trust::From(from_us) => time_left(from_us)?,
            };
            if pause.is_zero() {
                return Ok(());
            }
            let _ = self.context.timeout(pause, changed).await;
        }
    }

    /// Fails if the store has come under suspicion since it had `suspicions`, as it does when another server answers.
    pub(crate) fn check_unbroken(&self, suspicions: u64) -> Result<()> {
        if self.suspicions() == suspicions { Ok(()) } else { Err(interrupted()) }
    }

    /// Whether a call has failed since there were `suspicions`, and the store has turned out to be sound.
    pub(crate) async fn was_passing_failure(&self, suspicions: u64) -> bool {
        self.suspicions() != suspicions && self.trusted().await.is_ok()
    }

    /// Makes one call to the store. After any failure, another server may be answering.
    async fn call<T>(&self, call: impl Future<Output = Result<T, StoreError>>) -> Result<T> {
        let cause = match self.context.timeout(STORE_TIMEOUT, call).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => error,
            Err(_) => StoreError::transient("the store did not answer within 4 s; check that it is running"),
        };
        self.suspect();
        let error = Error::unavailable(reason!(store_failed, "{cause}", cause)).caused_by(&cause);
        Err(if cause.is_permanent() { error.permanent() } else { error })
    }

    /// Like [`call`](Self::call), but waits its turn, and fails at once while the store is down.
    async fn queued<T>(&self, call: impl Future<Output = Result<T, StoreError>>) -> Result<T> {
        let _turn = self.calls.acquire().await;
        if let Trust::Down(error) = self.trust() {
            return Err(error);
        }
        self.call(call).await
    }

    pub(crate) fn max_ops(&self) -> usize {
        self.store.max_ops()
    }

    /// Asks the store who it is, and takes its clock as the witness of this machine's.
    pub(crate) async fn probe(&self) -> Result<Probe> {
        let probe = self.call(self.store.probe()).await?;
        if let Some(unix_ms) = probe.unix_ms {
            self.context.timeline.lock().hear(unix_ms.saturating_mul(1000), self.context.elapsed_us());
        }
        let now_us = self.context.elapsed_us();
        self.state.lock().probed = (probe.clone(), now_us);
        Ok(probe)
    }

    /// What the last probe said, and how long ago.
    pub(crate) fn last_probe(&self) -> (Probe, Duration) {
        let (probe, at_us) = self.state.lock().probed.clone();
        (probe, Duration::from_micros(self.context.elapsed_us().saturating_sub(at_us)))
    }

    pub(crate) async fn risks(&self) -> Result<Vec<String>> {
        self.call(self.store.risks()).await
    }

    /// Reads `keys`, and shows them to the witness.
    pub(crate) async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>> {
        for _ in 0..CALLS_AT_ONCE {
            if self.witness(Witness::has_terms) {
                self.examined().await?;
            }
            match self.read_by(keys, |keys| self.queued(self.store.read(keys))).await {
                Err(error) if error == interrupted() => self.examined().await?,
                read => return read,
            }
        }
        Err(interrupted())
    }

    /// [`read`](Self::read) for the watch, which must get through when others cannot.
    pub(crate) async fn read_now(&self, keys: &[Key]) -> Result<Vec<Option<Record>>> {
        self.read_by(keys, |keys| self.peek(keys)).await
    }

    async fn read_by<'a, F>(
        &self,
        keys: &'a [Key],
        read: impl Fn(&'a [Key]) -> F,
    ) -> Result<Vec<Option<Record>>>
    where
        F: Future<Output = Result<Vec<Option<Record>>>>,
    {
        let (mut found, suspicions) = (Vec::with_capacity(keys.len()), self.suspicions());
        for keys in keys.chunks(self.max_ops()) {
            let (expected, has_terms) =
                self.witness(|witness| (witness.before_read(keys), witness.has_terms()));
            let (expected, records) = (expected?, read(keys).await?);
            if has_terms && (self.suspicions() != suspicions || !matches!(self.trust(), Trust::From(_))) {
                // Another server's record must not take the place of one that this node may have to put back.
                return Err(interrupted());
            }
            if self.tell(|witness| witness.after_read(keys, &expected, &records))? == Verdict::Doubtful {
                self.suspect();
                return Err(interrupted());
            }
            found.extend(records);
        }
        Ok(found)
    }

    /// Reads every record that this node remembers, which stops the node if one has gone back.
    pub(crate) async fn recheck(&self) -> Result<()> {
        let mut all = vec![keys::identity()];
        self.witness(|witness| {
            all.extend(witness.seen_keys().filter(|key| **key != keys::identity()).cloned())
        });
        if self.witness(Witness::has_terms) { self.read(&all).await } else { self.read_now(&all).await }
            .map(drop)
    }

    /// Reads `keys` at once and without the witness, so it works on a store that is stopped or out of use.
    pub(crate) async fn peek(&self, keys: &[Key]) -> Result<Vec<Option<Record>>> {
        let mut found = Vec::with_capacity(keys.len());
        for keys in keys.chunks(self.max_ops()) {
            found.extend(self.call(self.store.read(keys)).await?);
        }
        Ok(found)
    }

    pub(crate) async fn peek_identity(&self) -> Result<Option<(Record, Identity)>> {
        let stored = self.peek(&[keys::identity()]).await?.remove(0);
        Ok(format::decode_some(stored.as_ref())?.zip(stored).map(|(identity, record)| (record, identity)))
    }

    /// The first records of a namespace, read as by [`peek`](Self::peek).
    pub(crate) async fn peek_first_page(&self, namespace: &str) -> Result<Vec<(Vec<u8>, Record)>> {
        let mut page = self.call(self.store.scan(namespace, None)).await?;
        while page.records.is_empty() && page.next.is_some() {
            page = self.call(self.store.scan(namespace, page.next.as_deref())).await?;
        }
        Ok(page.records)
    }

    /// Every record of a namespace, read as by [`peek`](Self::peek).
    pub(crate) async fn peek_all(&self, namespace: &str) -> Result<Vec<(Vec<u8>, Record)>> {
        let mut all = self.call(self.store.scan(namespace, None)).await?;
        while let Some(cursor) = all.next {
            let page = self.call(self.store.scan(namespace, Some(&cursor))).await?;
            all.records.extend(page.records);
            all.next = page.next;
        }
        Ok(all.records)
    }

    /// A page of a namespace, read as by [`peek`](Self::peek).
    pub(crate) async fn peek_page(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page> {
        self.call(self.store.scan(namespace, cursor)).await
    }

    pub(crate) async fn scan_page(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page> {
        self.queued(self.store.scan(namespace, cursor)).await
    }

    /// Shows `visit` every record of a namespace, perhaps twice. It does not notice a store that has gone back.
    pub(crate) async fn scan(
        &self,
        namespace: &str,
        mut visit: impl FnMut(Vec<u8>, Record) -> Result<()>,
    ) -> Result<()> {
        let mut cursor = None;
        loop {
            let page = self.scan_page(namespace, cursor.as_deref()).await?;
            page.records.into_iter().try_for_each(|(name, record)| visit(name, record))?;
            cursor = page.next;
            if cursor.is_none() {
                return Ok(());
            }
        }
    }

    /// Reads `keys` for a move that concerns no one generator's marks.
    pub(crate) async fn snapshot<'a>(&self, keys: &'a [Key]) -> Result<Snapshot<'a>> {
        let records = self.read(&[&[keys::identity()], keys].concat()).await?.split_off(1);
        self.snapshot_of(keys, records)
    }

    /// A snapshot of `records` under the identity that this node last read.
    pub(crate) fn snapshot_of<'a>(
        &self,
        keys: &'a [Key],
        records: Vec<Option<Record>>,
    ) -> Result<Snapshot<'a>> {
        let known = self.witness(|witness| witness.check_running().map(|()| witness.identity().cloned()))?;
        let (identity_token, identity) = known.ok_or_else(|| {
            Error::unavailable(reason!(store_not_reached, "the store has not been reached yet; try again"))
        })?;
        Ok(Snapshot { identity, identity_token, generator: None, keys, records, is_cached: false })
    }

    /// The cluster's identity, as last read.
    pub(crate) fn identity(&self) -> Result<Arc<Identity>> {
        Ok(self.snapshot_of(&[], Vec::new())?.identity)
    }
}
