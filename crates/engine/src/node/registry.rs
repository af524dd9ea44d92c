//! The generators that this node has been asked for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use fahao_core::{Error, Result, Spec, check_name, parse_key};
use fahao_store::Record;
use parking_lot::{Mutex, RwLock};

use crate::host::Task;
use crate::kinds::grants::{Origin, StoreGrants};
use crate::kinds::{self, Issuer, Parts, Settings};
use crate::peer::{self, Link};
use crate::protocol::generator::{ScrambleKey, Version, not_found};
use crate::protocol::{Run, keys};
use crate::storage::{Attempt, Storage, StoredGenerator};

/// The most names that may be being looked up at once.
const MAX_LOOKUPS: usize = 20_000;

/// The failure of the last look-up of a name, and the turn at which it began.
type Lookup = tokio::sync::Mutex<Option<(u64, Error)>>;

pub(crate) struct Registry {
    storage: Arc<Storage>,
    link: Arc<Link>,
    pub(super) origin: Origin,
    is_closed: AtomicBool,
    issuers: RwLock<BTreeMap<String, Arc<Issuer>>>,
    lookups: Mutex<BTreeMap<String, Arc<Lookup>>>,
    turns: AtomicU64,
}

pub(crate) fn closed() -> Error {
    Error::unavailable("this node has shut down; ask another, or open the store again").permanent()
}

impl Registry {
    pub(super) fn new(storage: Arc<Storage>, link: Arc<Link>, origin: Origin) -> Self {
        let (is_closed, issuers, lookups, turns) = Default::default();
        Self { storage, link, origin, is_closed, issuers, lookups, turns }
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
                return Err(Error::unavailable("too many generators are being looked up; try again"));
            }
            lookups.entry(name.into()).or_default().clone()
        };
        let mut last = lookup.lock().await;
        let found = match (self.usable(name), &*last) {
            (Some(issuer), _) => Ok(issuer),
            (None, Some((began, error))) if *began > arrived => Err(error.clone()),
            (None, _) => {
                let began = self.turns.fetch_add(1, Ordering::Relaxed);
                let found = self
                    .storage
                    .retry(|_| async { Ok(Attempt::Done(self.read_issuer(name).await?, None)) })
                    .await;
                found.map(|(issuer, _)| issuer).inspect_err(|error| *last = Some((began, error.clone())))
            }
        };
        drop(last);
        let mut lookups = self.lookups.lock();
        if Arc::strong_count(&lookup) == 2 {
            lookups.remove(name);
        }
        found
    }

    async fn read_issuer(&self, name: &str) -> Result<Arc<Issuer>> {
        let stored = self.storage.read(&[keys::generator(name)]).await?.remove(0);
        let stored = stored.ok_or_else(|| not_found(name))?;
        self.adopt(name, &stored)?;
        let issuer = match self.loaded(name).filter(|issuer| !issuer.settings.lock().is_final) {
            Some(issuer) => issuer,
            None => self.install(Version::parse(name, &stored)?)?,
        };
        issuer.settings.lock().check()?;
        Ok(issuer)
    }

    /// Tells a loaded generator of a version of its record.
    pub(super) fn adopt(&self, name: &str, stored: &Record) -> Result<()> {
        let issuer = self.loaded(name);
        issuer.iter().filter_map(|issuer| issuer.stored.as_ref()).try_for_each(|own| own.adopt(stored))
    }

    pub(super) fn install(&self, version: Version) -> Result<Arc<Issuer>> {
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
            node: Some((stored.clone(), self.link.clone())),
        };
        let mut issuer = Issuer::new(kinds::make(&parts)?, parts, scramble_key)?;
        issuer.sources = self.origin.sources.clone();
        let issuer = Arc::new(issuer);
        let (weak, first) = (Arc::downgrade(&issuer), stored.version());
        stored.on_change(move |version| match weak.upgrade() {
            Some(issuer) if version.prints_like(&first) && !version.is_outlived() => refresh(&issuer),
            // The name was defined anew, or a repair put back the original of one that the store had lost.
            Some(issuer) => {
                drop(issuer.close(Error::unavailable("the generator was replaced; look it up again")))
            }
            None => {}
        });
        self.issuers.write().insert(stored.name.clone(), issuer.clone());
        refresh(&issuer);
        Ok(issuer)
    }

    /// Brings every generator's settings up to date after a stop or a recovery.
    pub(super) fn refresh_all(&self) {
        self.all().iter().for_each(|issuer| refresh(issuer));
    }
}

impl peer::Handler for Registry {
    async fn draw(&self, generator: &str, holder: &str, count: u64) -> Result<Run> {
        self.loaded(generator)
            .ok_or_else(peer::not_the_owner)?
            .kind
            .clone()
            .take_forwarded(holder, count)
            .await
    }
}

fn refresh(issuer: &Issuer) {
    let Some(stored) = &issuer.stored else { return };
    issuer.update(|settings| {
        if !settings.is_final {
            let (running, era) = stored.storage.witness(|witness| (witness.check_running(), witness.era()));
            let version = stored.version();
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
            Error::invalid(format!(
                "cannot read scramble_key_file {}: {error}; put the key on every node",
                path.display()
            ))
        })?;
    parse_key(&text).map(Some)
}
