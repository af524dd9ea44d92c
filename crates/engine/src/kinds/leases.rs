//! The leases under which this node owns strict counters, and its view of the other nodes' leases.
//!
//! All counters with the same `lease` setting share one, so owning a thousand costs the store as much as owning one,
//! and the death of their owner is waited for once.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use fahao_core::Result;
use fahao_store::{Key, Record};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::peer::{Call, Failure, Link, Reply};
use crate::protocol::forwarding::version_name;
use crate::protocol::leases::{Lease, Observed};
use crate::protocol::moves::Change;
use crate::protocol::shared_leases::{self, SharedLease};
use crate::protocol::{Move, format, keys};
use crate::storage::{Attempt, Storage};

/// A forward that takes longer than this has the lease looked at, and again.
pub(super) const SLOW_FORWARD: Duration = Duration::from_millis(100);
/// For how long one look at another node's lease serves every counter that names it.
const LOOK_LASTS_US: u64 = 20_000;
const LOOKS_KEPT: usize = 1024;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(20);
const SWEEP_EVERY_US: u64 = 600_000_000;

pub(crate) struct Leases {
    storage: Arc<Storage>,
    pub(crate) link: Arc<Link>,
    /// Each is held by this list, by the task that renews it, and by every term under it.
    own: Mutex<Vec<Arc<OwnLease>>>,
    /// Held while a lease is begun, so that all who need one share it. It has the time of the next sweep.
    beginning: tokio::sync::Mutex<u64>,
    looks: Mutex<BTreeMap<String, Arc<Look>>>,
}

pub(super) struct OwnLease {
    pub(super) lease: Lease,
    key: [Key; 1],
    /// The node's era and its count of entries into a term. After either has changed, the store may have lost that
    /// another node ended this lease, so it is never renewed again.
    standing: (u64, u64),
    until_us: AtomicU64,
    is_abandoned: AtomicBool,
    renewed: Notify,
}

impl OwnLease {
    /// The elapsed time at which it ends, unless it is renewed.
    pub(super) fn until_us(&self) -> u64 {
        self.until_us.load(Ordering::Acquire)
    }

    /// Whether it will not be renewed, so that its counters must move to another.
    pub(super) fn is_abandoned(&self) -> bool {
        self.is_abandoned.load(Ordering::Acquire)
    }
}

/// What this node last saw of another's lease.
#[derive(Default)]
struct Look {
    /// With the elapsed time of the read. It is held during a read, so that all who want one share it.
    last: tokio::sync::Mutex<Option<(Observed, u64)>>,
    has_ended: AtomicBool,
}

impl Leases {
    pub(crate) fn new(storage: Arc<Storage>, link: Arc<Link>) -> Self {
        let (own, beginning, looks) = Default::default();
        Self { storage, link, own, beginning, looks }
    }

    /// What admits a node to another's channel: the token of the cluster's identity.
    pub(crate) fn pass(&self) -> Option<String> {
        self.storage.witness(|witness| Some(version_name(witness.identity()?.0)))
    }

    pub(super) async fn call(&self, address: &str, call: &Call) -> Result<Reply, Failure> {
        self.link.call(&self.storage.context, address, || self.pass().unwrap_or_default(), call).await
    }

    /// Whether the node at `address` does what `call` asks within `patience`. If not, it is passed over as an owner.
    pub(super) async fn obliges(&self, address: &str, call: &Call, patience: Duration) -> bool {
        let reply = self.storage.context.timeout(patience, self.call(address, call)).await;
        let is_done = matches!(reply, Ok(Ok(Reply::Done)));
        self.link.note_silence(address, !is_done);
        is_done
    }

    pub(super) fn is_own(&self, name: &str) -> bool {
        self.own.lock().iter().any(|own| own.lease.shared.as_deref() == Some(name))
    }

    /// This node's lease of that length, which is renewed for as long as the result is kept.
    pub(super) async fn hold(self: &Arc<Self>, address: String, length_us: u64) -> Result<Arc<OwnLease>> {
        let (context, mut sweep_at_us) = (&self.storage.context, self.beginning.lock().await);
        self.storage.trusted().await?;
        let standing = self.standing();
        let fits = |own: &&Arc<OwnLease>| {
            own.lease.length_us == length_us && own.standing == standing && !own.is_abandoned()
        };
        if let Some(own) = self.own.lock().iter().find(fits) {
            return Ok(own.clone());
        }
        let name = context.random_name();
        let (key, lease) = ([keys::lease(&name)], Lease { address, length_us, shared: Some(name) });
        let (until_us, is_abandoned, renewed) = Default::default();
        let own = Arc::new(OwnLease { lease, key, standing, until_us, is_abandoned, renewed });
        let (stored, _) = self.storage.retry(|round| self.renew(&own, None, round > 0)).await?;
        self.own.lock().push(own.clone());
        context.spawn(self.clone().keep(own.clone(), stored));
        if context.elapsed_us() >= *sweep_at_us {
            *sweep_at_us = context.elapsed_us() + SWEEP_EVERY_US;
            context.spawn(self.clone().sweep());
        }
        Ok(own)
    }

    fn standing(&self) -> (u64, u64) {
        self.storage.witness(|witness| (witness.era(), witness.entries()))
    }

    /// Writes the lease's record over `stored`, or over what is read if it must be `fresh`. Gives the new record,
    /// unless the lease has been abandoned.
    async fn renew(
        &self,
        own: &OwnLease,
        stored: Option<Record>,
        fresh: bool,
    ) -> Result<Attempt<Option<Record>>> {
        let (storage, context) = (&self.storage, &self.storage.context);
        storage.trusted().await?;
        let snapshot = match fresh {
            true => storage.snapshot(&own.key).await?,
            false => storage.snapshot_of(&own.key, vec![stored])?,
        };
        let is_steady = || rule!("lease-standing", self.standing() == own.standing, true);
        let (sent_us, writes) =
            (context.elapsed_us(), snapshot.records[0].as_ref().map_or(0, |it| it.writes));
        let made = shared_leases::renew(&snapshot, own.until_us() == 0, context.now_ms())?;
        let value = made.writes.iter().find_map(|write| match &write.change {
            Change::Put(value) => Some(value.clone()),
            _ => None,
        });
        let attempt =
            if is_steady() { storage.commit(&snapshot, made).await? } else { Attempt::Done(false, None) };
        let Attempt::Done(is_renewed, token) = attempt else { return Ok(Attempt::Conflict) };
        let stored = token.zip(value).filter(|_| is_renewed && is_steady());
        let from_us = rule!("lease-from-sending", sent_us, context.elapsed_us());
        match stored {
            Some(_) => own.until_us.store(from_us + own.lease.length_us, Ordering::Release),
            None => own.is_abandoned.store(true, Ordering::Release),
        }
        own.renewed.notify_waiters();
        Ok(Attempt::Done(stored.map(|(token, value)| Record { token, writes: writes + 1, value }), None))
    }

    /// Renews a lease three times in its length, and ends it once no term is under it.
    async fn keep(self: Arc<Self>, own: Arc<OwnLease>, mut stored: Option<Record>) {
        let (context, length_us) = (&self.storage.context, own.lease.length_us);
        let mut failures = 0;
        loop {
            let due_us = own.until_us().saturating_sub(length_us - length_us / 3);
            let pause = match failures {
                _ if own.is_abandoned() => Duration::from_micros(length_us / 3),
                0 => Duration::from_micros(due_us.saturating_sub(context.elapsed_us())),
                _ => PAUSE_AFTER_FAILURE * (failures - 1).min(5),
            };
            context.sleep(pause).await;
            if self.end_if_unused(&own, 2).await || !self.own.lock().iter().any(|it| Arc::ptr_eq(it, &own)) {
                return;
            }
            if !own.is_abandoned() {
                match self.renew(&own, stored.take(), failures > 0).await {
                    Ok(Attempt::Done(renewed, _)) => (stored, failures) = (renewed, 0),
                    _ => failures += 1,
                }
            }
        }
    }

    /// Ends `own` if it has no more than so many `holders`, none of which is a term. Says whether it did.
    async fn end_if_unused(&self, own: &Arc<OwnLease>, holders: usize) -> bool {
        {
            // A term gets a lease only from this list, so none can come between the count and the removal.
            let mut all = self.own.lock();
            let Some(index) = all.iter().position(|it| Arc::ptr_eq(it, own)) else { return false };
            if rule!("end-unused", Arc::strong_count(own) > holders) {
                return false;
            }
            all.remove(index);
        }
        let storage = &self.storage;
        // If this fails, whoever meets the lease waits it out.
        let _ = (storage.retry(|_| async {
            let snapshot = storage.snapshot(&own.key).await?;
            storage.commit(&snapshot, shared_leases::end(storage.context.now_ms())).await
        }))
        .await;
        true
    }

    /// Ends at once the leases that no term is under, for a node that is leaving.
    pub(crate) async fn end_unused(&self) {
        let all = self.own.lock().clone();
        for own in &all {
            self.end_if_unused(own, 3).await;
        }
    }

    /// Waits a while for a lease that has lapsed to be renewed or abandoned.
    pub(super) async fn await_renewal(&self, own: &OwnLease) -> Result<()> {
        let (context, renewed) = (&self.storage.context, own.renewed.notified());
        self.storage.trusted().await?;
        if own.until_us() <= context.elapsed_us() && !own.is_abandoned() {
            let _ = context.timeout(SLOW_FORWARD, renewed).await;
        }
        Ok(())
    }

    async fn sweep(self: Arc<Self>) {
        let (storage, now_ms) = (&self.storage, self.storage.context.now_ms());
        let mut page = storage.peek_first_page(keys::LEASES).await.unwrap_or_default();
        page.retain(|(_, it)| {
            format::decode::<SharedLease>(&it.value).is_ok_and(|it| it.is_obsolete(now_ms))
        });
        let obsolete: BTreeMap<_, _> = page.into_iter().take(storage.max_writes()).collect();
        let (keys, records): (Vec<_>, _) =
            obsolete.into_iter().map(|(name, record)| (Key::new(keys::LEASES, name), Some(record))).unzip();
        let deletes =
            (0..keys.len()).fold(Move::granting(()), |made, slot| made.change(slot, Change::Delete));
        // What is left stays until the next sweep.
        let _ = storage.amend(&keys, records, deletes).await;
    }

    /// How long another node's shared `lease` has left, unless it is renewed. It is zero only once the store says that
    /// the lease has ended, which this writes when it has waited long enough. Call it on the engine's runtime.
    pub(super) async fn time_left(&self, lease: &Lease) -> Result<Duration> {
        let (storage, context) = (&self.storage, &self.storage.context);
        let name = lease.shared.as_deref().unwrap_or_default();
        let look = {
            let mut looks = self.looks.lock();
            if looks.len() >= LOOKS_KEPT && !looks.contains_key(name) {
                looks.pop_first();
            }
            looks.entry(name.into()).or_default().clone()
        };
        let mut last = look.last.lock().await;
        if look.has_ended.load(Ordering::Acquire) {
            return Ok(Duration::ZERO);
        }
        let left = |observed: Observed| observed.left(lease, context.elapsed_us());
        let recent = last.filter(|(_, at_us)| context.elapsed_us() < at_us + LOOK_LASTS_US);
        if let Some(left) = recent.map(|(observed, _)| left(observed)).filter(|left| !left.is_zero()) {
            return Ok(left);
        }
        storage.trusted().await?;
        let key = [keys::lease(name)];
        let (snapshot, at_us) = (storage.snapshot(&key).await?, context.elapsed_us());
        let observed = Observed::of(&snapshot, last.map(|(observed, _)| observed), at_us);
        *last = Some((observed, at_us));
        let mut has_ended = shared_leases::has_ended(&snapshot)?;
        if !has_ended && left(observed).is_zero() {
            let end = rule!("end-first", shared_leases::end(context.now_ms()), Move::granting(()));
            has_ended = matches!(storage.commit(&snapshot, end).await?, Attempt::Done(..));
            self.link.note_silence(&lease.address, has_ended);
        }
        look.has_ended.store(has_ended, Ordering::Release);
        Ok(if has_ended { Duration::ZERO } else { left(observed).max(Duration::from_millis(1)) })
    }

    /// Resolves when a forward has grown slow and the shared `lease` has ended. Any executor may await it.
    pub(super) async fn until_ended(self: &Arc<Self>, lease: &Arc<Lease>) {
        let (context, mut pause) =
            (&self.storage.context, SLOW_FORWARD.min(Duration::from_micros(lease.length_us / 4)));
        while !pause.is_zero() {
            context.sleep(pause).await;
            let (leases, lease) = (self.clone(), lease.clone());
            let left = context.run(async move { leases.time_left(&lease).await }).await;
            pause = left.unwrap_or(SLOW_FORWARD).min(SLOW_FORWARD);
        }
    }
}
