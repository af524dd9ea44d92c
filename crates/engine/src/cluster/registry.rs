//! The generators that this node has been asked for.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use fahao_core::{Error, Result, Spec, check_name, fingerprint, parse_key};
use fahao_store::Record;
use parking_lot::{Mutex, RwLock};

use super::{Node, closed};
use crate::grants::{Origin, StoreGrants, WorkerFile};
use crate::issuer::{Issuer, Parts};
use crate::kinds::Terms;
use crate::ledger::{Book, Entry};
use crate::records::{self, GeneratorRecord};

/// The most names that may be being looked up at once.
const MAX_LOOKUPS: usize = 20_000;

/// The failure of the last look-up of a name, and the turn at which it began.
type Lookup = tokio::sync::Mutex<Option<(u64, Error)>>;

#[derive(Default)]
pub(crate) struct Registry {
    issuers: RwLock<BTreeMap<String, Arc<Issuer>>>,
    lookups: Mutex<BTreeMap<String, Arc<Lookup>>>,
    turns: AtomicU64,
}

impl Registry {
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
}

impl Node {
    /// The issuer of `name`. Callers who arrive together share one read, if it began after they arrived.
    pub(crate) async fn issuer(&self, name: &str) -> Result<Arc<Issuer>> {
        check_name(name)?;
        let registry = &self.registry;
        let arrived = registry.turns.fetch_add(1, Ordering::Relaxed);
        let lookup = {
            let mut lookups = registry.lookups.lock();
            if lookups.len() >= MAX_LOOKUPS {
                return Err(Error::unavailable("too many generators are being looked up; try again"));
            }
            lookups.entry(name.into()).or_default().clone()
        };
        let mut last = lookup.lock().await;
        let found = match (registry.usable(name), &*last) {
            (Some(issuer), _) => Ok(issuer),
            (None, Some((began, error))) if *began > arrived => Err(error.clone()),
            (None, _) => {
                let began = registry.turns.fetch_add(1, Ordering::Relaxed);
                let found = self.ledger.retry(|_| async { self.read_issuer(name).await.map(Some) }).await;
                found.inspect_err(|error| *last = Some((began, error.clone())))
            }
        };
        drop(last);
        let mut lookups = registry.lookups.lock();
        if Arc::strong_count(&lookup) == 2 {
            lookups.remove(name);
        }
        found
    }

    async fn read_issuer(&self, name: &str) -> Result<Arc<Issuer>> {
        let stored = self.ledger.read(&[records::generator_key(name)]).await?.remove(0);
        let stored = stored.ok_or_else(|| Entry::not_found(name))?;
        self.adopt(name, &stored)?;
        let issuer = match self.registry.loaded(name).filter(|issuer| !issuer.terms.lock().is_final) {
            Some(issuer) => issuer,
            None => self.install(name, Entry::parse(&stored)?)?,
        };
        issuer.terms.lock().check()?;
        Ok(issuer)
    }

    /// Tells a loaded generator of a version of its record.
    pub(super) fn adopt(&self, name: &str, stored: &Record) -> Result<()> {
        let issuer = self.registry.loaded(name);
        issuer.iter().filter_map(|issuer| issuer.stored.as_ref()).try_for_each(|own| own.book.adopt(stored))
    }

    pub(super) fn install(&self, name: &str, entry: Entry) -> Result<Arc<Issuer>> {
        if entry.record.deleted {
            return Err(Entry::not_found(name));
        }
        if self.is_closed() {
            return Err(closed());
        }
        let scramble_key = scramble_key(name, &entry.spec, &entry.record)?;
        let (spec, keys) =
            (entry.spec.clone(), (entry.record.scramble_key, entry.record.key_fingerprint.clone()));
        let book = Arc::new(Book::new(name, self.ledger.clone(), entry));
        let worker_file =
            self.folder.clone().and_then(|folder| WorkerFile::open(folder, book.clone())).map(Arc::new);
        let issuer = Arc::new(Issuer::new(Parts {
            name,
            context: self.context.clone(),
            terms: Terms { spec, floors: BTreeMap::new(), refusal: None, is_final: false, era: 0 },
            scramble_key,
            grants: Arc::new(StoreGrants::new(book.clone(), Origin { worker_file, ..self.origin.clone() })),
            store: Some((book.clone(), self.link.clone())),
            sources: self.origin.sources.clone(),
        })?);
        let weak = Arc::downgrade(&issuer);
        book.on_change(move |entry| {
            let Some(issuer) = weak.upgrade() else { return };
            let has_same_key = keys == (entry.record.scramble_key, entry.record.key_fingerprint.clone());
            if has_same_key && is_same_generator(&issuer.frozen, &entry.spec) {
                refresh(&issuer);
            } else {
                // Only a repair does this: the name was made anew in a store that had lost it.
                drop(
                    issuer.close(Error::unavailable(
                        "the generator was replaced in a recovery; look it up again",
                    )),
                );
            }
        });
        self.registry.issuers.write().insert(name.into(), issuer.clone());
        refresh(&issuer);
        Ok(issuer)
    }

    /// Brings every generator's terms up to date after a stop or a recovery.
    pub(super) fn refresh_all(&self) {
        self.registry.all().iter().for_each(|issuer| refresh(issuer));
    }
}

fn refresh(issuer: &Issuer) {
    let Some(stored) = &issuer.stored else { return };
    issuer.update(|terms| {
        if terms.is_final {
            return;
        }
        let (entry, state) = (stored.book.entry(), stored.book.ledger.state.lock());
        let deleted = entry.record.deleted.then(|| Entry::not_found(&issuer.name));
        terms.refusal = state.check_running().err().or(deleted);
        (terms.spec, terms.floors, terms.era) = (entry.spec.clone(), entry.record.floors.clone(), state.era);
    });
}

/// Whether two definitions differ only by what edits and a detach can change, in either direction.
pub(super) fn is_same_generator(one: &Spec, other: &Spec) -> bool {
    let (one, other) = (one.without_source(), other.without_source());
    one.check_edit(&other).is_ok() || other.check_edit(&one).is_ok()
}

/// The key that a definition's `scramble_key_file` holds on this node.
pub(super) fn key_from_file(spec: &Spec) -> Result<Option<[u8; 32]>> {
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

pub(super) fn scramble_key(name: &str, spec: &Spec, record: &GeneratorRecord) -> Result<Option<[u8; 32]>> {
    match key_from_file(spec)? {
        Some(key) if Some(fingerprint(&key)) != record.key_fingerprint => Err(Error::conflict(format!(
            "this node's scramble_key_file is not the one that \"{name}\" was created with, and would repeat its IDs; \
             copy the original here"
        ))),
        key => Ok(key.or(record.scramble_key)),
    }
}
