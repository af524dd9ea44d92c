//! The generators that this node has been asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use fahao_core::{Error, ErrorKind, Kind, Order, Result, Spec, check_name, parse_key, reason};
use fahao_store::{Record, Token};
use parking_lot::{Mutex, RwLock};

use super::definitions::Definitions;
use crate::host::Task;
use crate::kinds::grants::{Origin, StoreGrants, named_in, remembered_generators, remove_files};
use crate::kinds::{self, Forwarder, Issuer, Leases, Parts, STORE_PATIENCE, Settings};
use crate::peer::{self, Call, Link, Reply};
use crate::protocol::forwarding::{Ask, Spared};
use crate::protocol::generator::{ScrambleKey, Version, not_found};
use crate::protocol::{Run, keys};
use crate::storage::{Attempt, Storage, StoredGenerator};

/// The most names that may be being looked up at once.
const MAX_LOOKUPS: usize = 20_000;

/// The failure of the last look-up of a name, and the turn at which it began.
type Lookup = tokio::sync::Mutex<Option<(u64, Error)>>;

pub(crate) struct Registry {
    storage: Arc<Storage>,
    pub(super) leases: Arc<Leases>,
    pub(super) origin: Origin,
    pub(super) definitions: Arc<Definitions>,
    /// The generators that were loaded without the store, and whose records have not been read since.
    unconfirmed: Mutex<BTreeSet<String>>,
    is_closed: AtomicBool,
    issuers: RwLock<BTreeMap<String, Arc<Issuer>>>,
    lookups: Mutex<BTreeMap<String, Arc<Lookup>>>,
    turns: AtomicU64,
}

pub(crate) fn closed() -> Error {
    Error::unavailable(reason!(node_closed, "this node has shut down; ask another, or open the store again"))
        .permanent()
}

impl Registry {
    pub(super) fn new(storage: Arc<Storage>, link: Arc<Link>, origin: Origin) -> Self {
        let (unconfirmed, is_closed, issuers, lookups, turns) = Default::default();
        let definitions = Arc::new(Definitions::new(storage.clone()));
        let leases = Arc::new(Leases::new(storage.clone(), link));
        Self { storage, leases, origin, definitions, unconfirmed, is_closed, issuers, lookups, turns }
    }

    pub(super) fn is_closed(&self) -> bool {
        self.is_closed.load(Ordering::Acquire)
    }

    /// Stops every generator for good, and returns their give-backs. `None` if that was done before.
    pub(super) fn close(&self) -> Option<Vec<Task<()>>> {
        let is_first = !self.is_closed.swap(true, Ordering::AcqRel);
        is_first.then(|| self.all().iter().filter_map(|issuer| issuer.close(closed())).collect())
    }

    pub(crate) fn loaded(&self, name: &str) -> Option<Arc<Issuer>> {
        self.issuers.read().get(name).cloned()
    }

    pub(crate) fn all(&self) -> Vec<Arc<Issuer>> {
        self.issuers.read().values().cloned().collect()
    }

    /// The issuer of `name`, unless the store should be asked whether there is a later one.
    pub(crate) fn usable(&self, name: &str) -> Option<Arc<Issuer>> {
        self.loaded(name).filter(|issuer| issuer.may_issue())
    }

    /// The issuer of `name`. Callers who arrive together share one read, if it began after they arrived.
    pub(crate) async fn issuer(&self, name: &str) -> Result<Arc<Issuer>> {
        check_name(name)?;
        let arrived = self.turns.fetch_add(1, Ordering::Relaxed);
        let lookup = {
            let mut lookups = self.lookups.lock();
            if lookups.len() >= MAX_LOOKUPS {
                return Err(Error::unavailable(reason!(
                    too_many_lookups,
                    "too many generators are being looked up; try again"
                )));
            }
            lookups.entry(name.into()).or_default().clone()
        };
        let mut last = lookup.lock().await;
        let found = match (self.usable(name), &*last) {
            (Some(issuer), _) => Ok(issuer),
            (None, Some((began, error))) if *began > arrived => Err(error.clone()),
            (None, _) => {
                let began = self.turns.fetch_add(1, Ordering::Relaxed);
                self.look_up(name).await.inspect_err(|error| *last = Some((began, error.clone())))
            }
        };
        drop(last);
        let mut lookups = self.lookups.lock();
        if Arc::strong_count(&lookup) == 2 {
            lookups.remove(name);
        }
        found
    }

    /// Loads `name` from the store, or from this node's copy if the store fails or is slow.
    async fn look_up(&self, name: &str) -> Result<Arc<Issuer>> {
        let storage = &self.storage;
        let mut read = pin!(async {
            let found = storage.retry(|_| async { Ok(Attempt::Done(self.read_issuer(name).await?, None)) });
            found.await.map(|(issuer, _)| issuer)
        });
        let is_out = |error: &Error| {
            error.kind() == ErrorKind::Unavailable && (error.is_retryable() || storage.outage().is_some())
        };
        let failure = match storage.context.timeout(STORE_PATIENCE, &mut read).await {
            Ok(Err(error)) if is_out(&error) => Some(error),
            Ok(found) => return found,
            Err(_) => None,
        };
        match (self.install_copy(name), failure) {
            (Some(issuer), _) => Ok(issuer),
            (None, Some(error)) => Err(error),
            (None, None) => read.await,
        }
    }

    /// Loads `name` from this node's copy of its record, if it is of a kind that can issue without the store.
    fn install_copy(&self, name: &str) -> Option<Arc<Issuer>> {
        let copy = self.definitions.get(name).filter(|_| self.loaded(name).is_none())?;
        // With no write count it yields to any version from the store, and with no token it earns no grant.
        let version = Version::parse(name, &Record { token: Token(0), writes: 0, value: copy.value }).ok()?;
        if version.spec.order() != Order::Trend {
            return None;
        }
        self.install(version, Some(copy.token)).ok().filter(|issuer| issuer.may_issue())
    }

    pub(crate) fn check_folder(&self) -> Result<()> {
        let checked = self.origin.data_folder.as_ref().map_or(Ok(()), |folder| folder.check());
        checked.map_err(|error| {
            Error::unavailable(reason!(
                data_folder_unwritable,
                "cannot write in the data folder: {cause}; make it writable",
                cause = error
            ))
        })
    }

    /// Loads the snowflakes that the data folder describes, and takes up the windows that it holds.
    pub(super) async fn resume_offline(&self) {
        let (context, mut resumptions) = (&self.storage.context, Vec::new());
        let remembered = self.origin.data_folder.iter().flat_map(|folder| remembered_generators(&**folder));
        for (version, has_window) in remembered {
            match self.install(version, None) {
                Ok(issuer) if has_window => {
                    resumptions.push(context.run(async move { issuer.prepare().await }))
                }
                Ok(_) => {}
                Err(error) => tracing::warn!("{error}"),
            }
        }
        for resumption in resumptions {
            // A failure shows in the log, and in the node's readiness.
            let _ = resumption.await;
        }
    }

    /// Removes from the data folder the files of snowflakes that were deleted while no process had them loaded.
    pub(super) fn remove_files_of_deleted(&self) {
        let Some(folder) = &self.origin.data_folder else { return };
        for name in named_in(&**folder) {
            let record = self.definitions.get(&name);
            if record.is_some_and(|record| Version::parse(&name, &record).is_ok_and(|it| it.is_deleted())) {
                remove_files(&**folder, &name);
            }
        }
    }

    pub(super) fn unconfirmed(&self) -> BTreeSet<String> {
        self.unconfirmed.lock().clone()
    }

    /// Tells a loaded generator what the store holds under its name.
    pub(super) fn confirm(&self, name: &str, stored: Option<&Record>) -> Result<()> {
        if self.unconfirmed.lock().remove(name) && stored.is_none() {
            drop(self.loaded(name).map(|issuer| issuer.close(not_found(name))));
        }
        stored.map_or(Ok(()), |stored| self.adopt(name, stored))
    }

    async fn read_issuer(&self, name: &str) -> Result<Arc<Issuer>> {
        let stored = self.storage.read(&[keys::generator(name)]).await?.remove(0);
        let stored = stored.ok_or_else(|| not_found(name))?;
        self.adopt(name, &stored)?;
        let issuer = match self.loaded(name).filter(|issuer| !issuer.settings.lock().is_final) {
            Some(issuer) => issuer,
            None => self.install(Version::parse(name, &stored)?, None)?,
        };
        issuer.settings.lock().check()?;
        Ok(issuer)
    }

    /// Tells a loaded generator of a version of its record.
    pub(super) fn adopt(&self, name: &str, stored: &Record) -> Result<()> {
        let issuer = self.loaded(name);
        issuer.iter().filter_map(|issuer| issuer.stored.as_ref()).try_for_each(|own| own.adopt(stored))
    }

    /// A `version` that is a copy has lost its token, which is then `copied_token`.
    fn install(&self, version: Version, copied_token: Option<Token>) -> Result<Arc<Issuer>> {
        version.check_live()?;
        if self.is_closed() {
            return Err(closed());
        }
        let scramble_key = version.scramble_key(key_from_file(&version.spec)?)?;
        let stored = Arc::new(StoredGenerator::new(self.storage.clone(), version));
        let parts = Parts {
            name: &stored.name,
            context: self.storage.context.clone(),
            settings: Settings::new(stored.version().spec.clone()),
            grants: Arc::new(StoreGrants::new(stored.clone(), self.origin.clone())),
            node: Some((stored.clone(), self.leases.clone())),
        };
        let mut issuer = Issuer::new(kinds::make(&parts)?, parts, scramble_key)?;
        issuer.sources = self.origin.sources.clone();
        let forwarder = || Forwarder::new(stored.clone(), self.leases.link.clone(), copied_token);
        issuer.forwarder = issuer.kind.dispenser().is_some().then(forwarder);
        let issuer = Arc::new(issuer);
        let (weak, first) = (Arc::downgrade(&issuer), stored.version());
        stored.on_change(move |version| match weak.upgrade() {
            Some(issuer) if version.prints_like(&first) && !version.is_outlived() => refresh(&issuer),
            // The name was defined anew, or a repair put back the original of one that the store had lost.
            Some(issuer) => drop(issuer.close(Error::unavailable(reason!(
                generator_replaced,
                "the generator was replaced; look it up again"
            )))),
            None => {}
        });
        self.issuers.write().insert(stored.name.clone(), issuer.clone());
        if stored.version().writes == 0 {
            self.unconfirmed.lock().insert(stored.name.clone());
        }
        refresh(&issuer);
        Ok(issuer)
    }

    /// Brings every generator's settings up to date after a stop or a recovery.
    pub(super) fn refresh_all(&self) {
        self.all().iter().for_each(|issuer| refresh(issuer));
    }
}

impl peer::Handler for Arc<Registry> {
    async fn draw(&self, generator: &str, holder: &str, count: u64) -> Result<Run> {
        self.loaded(generator)
            .ok_or_else(peer::not_the_owner)?
            .kind
            .clone()
            .take_forwarded(holder, count)
            .await
    }

    fn spare(&self, ask: &Ask) -> Option<Spared> {
        self.loaded(&ask.generator)?.spare(ask)
    }

    fn pass(&self) -> Option<String> {
        self.leases.pass()
    }

    async fn answer(&self, call: Call) -> Result<Reply> {
        let could_own = || {
            let is_sound = self.storage.outage().is_none() && !self.storage.is_stopped() && !self.is_closed();
            (is_sound && self.leases.link.address().is_some()).then_some(()).ok_or_else(peer::not_the_owner)
        };
        let issuer = match &call {
            Call::Greet => return could_own().map(|()| Reply::Done),
            Call::Draw { generator, .. } => self.loaded(generator),
            Call::Commit { generator, .. } => could_own().map(|()| self.usable(generator))?,
            Call::Invite { generator, .. } => {
                could_own()?;
                let (registry, name) = (self.clone(), generator.clone());
                Some(self.storage.context.run(async move { registry.issuer(&name).await }).await?)
            }
        };
        issuer.ok_or_else(peer::not_the_owner)?.kind.clone().answer(call).await
    }
}

fn refresh(issuer: &Issuer) {
    let Some(stored) = &issuer.stored else { return };
    issuer.update(|settings| {
        if !settings.is_final {
            let (running, era) = stored.storage.witness(|witness| (witness.check_running(), witness.era()));
            let version = stored.version();
            if let Some(folder) = stored.storage.memory.folder.as_ref().filter(|_| version.is_deleted()) {
                remove_files(&**folder, &version.name);
            }
            // UUIDs and ULIDs rest on no grant, so nothing that the store has lost concerns them.
            let running = running.or_else(|stop| match version.spec.kind {
                Kind::Snowflake(_) | Kind::Sequence(_) => Err(stop),
                Kind::Uuid4 | Kind::Uuid7 | Kind::Ulid => Ok(()),
            });
            let (spec, floors, refusal) =
                (version.spec.clone(), version.floors().clone(), running.and(version.check_live()).err());
            *settings = Settings { spec, floors, refusal, is_final: false, era };
        }
    });
}

/// The key that a definition's `scramble_key_file` holds on this node.
pub(super) fn key_from_file(spec: &Spec) -> Result<Option<ScrambleKey>> {
    use std::io::Read;
    const MAX_BYTES: u64 = 4096;
    let Some(path) = &spec.scramble_key_file else { return Ok(None) };
    let mut text = String::new();
    let is_file = |metadata: std::fs::Metadata| {
        metadata.is_file().then_some(()).ok_or(std::io::ErrorKind::InvalidInput.into())
    };
    (std::fs::metadata(path).and_then(is_file))
        .and_then(|()| std::fs::File::open(path)?.take(MAX_BYTES).read_to_string(&mut text))
        .map_err(|error| {
            Error::invalid(reason!(
                key_file_unreadable,
                [scramble_key_file],
                "cannot read scramble_key_file {path}: {cause}; put the key on every node",
                path = path.display(),
                cause = error
            ))
        })?;
    parse_key(&text).map(Some)
}
