//! This node's copy of the catalog: it keeps loaded generators up to date, and says where a Redis key goes.

use std::collections::BTreeSet;
use std::sync::Arc;

use fahao_core::{Error, ErrorKind, KeyPattern, Result};
use fahao_store::Record;
use parking_lot::RwLock;

use super::registry::Registry;
use crate::kinds::Issuer;
use crate::protocol::catalog::Catalog;
use crate::protocol::{format, keys};
use crate::storage::Storage;

pub(crate) struct Routes {
    storage: Arc<Storage>,
    registry: Arc<Registry>,
    known: RwLock<Known>,
}

#[derive(Default)]
struct Known {
    /// The catalog's write count, or `None` if every definition must be read again.
    writes: Option<u64>,
    patterns: Vec<(KeyPattern, String)>,
}

impl Known {
    #[inline]
    fn owner(&self, key: &[u8]) -> Option<&str> {
        self.patterns.iter().find(|(pattern, _)| pattern.matches(key)).map(|(_, owner)| owner.as_str())
    }
}

impl Routes {
    pub(super) fn new(storage: Arc<Storage>, registry: Arc<Registry>) -> Self {
        Self { storage, registry, known: RwLock::default() }
    }

    /// Calls `then` with the generator whose `redis_keys` match `key`.
    pub(crate) fn with_owner<T>(&self, key: &[u8], then: impl FnOnce(Option<&str>) -> T) -> T {
        then(self.known.read().owner(key))
    }

    /// Tells whether a key is one of the counters of the generator `name`. The routes are locked while it lives.
    #[inline]
    pub(crate) fn counters_of<'a>(&'a self, name: &'a str) -> impl Fn(&[u8]) -> bool {
        let known = self.known.read();
        move |key| known.owner(key) == Some(name) && key != name.as_bytes()
    }

    /// Takes on a version of the catalog, and reads the loaded definitions that have changed.
    pub(super) async fn follow(&self, stored: Option<&Record>) -> Result<()> {
        let (known, writes) = (self.known.read().writes, stored.map_or(0, |stored| stored.writes));
        let (definitions, mut names) = (&self.registry.definitions, self.registry.unconfirmed());
        if known >= Some(writes) {
            definitions.catch_up();
            return self.read_loaded(names).await;
        }
        let catalog: Catalog = format::decode_some(stored)?.unwrap_or_default();
        let changed = known.and_then(|known| catalog.changed_by_last(writes - known));
        definitions.note_changes(changed);
        definitions.catch_up();
        let loaded = self.registry.all().into_iter().map(|issuer| issuer.name.clone());
        names.extend(loaded.filter(|name| changed.is_none_or(|changed| changed.contains(name))));
        self.read_loaded(names).await?;
        let mut known = self.known.write();
        if known.writes < Some(writes) {
            *known = Known { writes: Some(writes), patterns: catalog.routes() };
        }
        Ok(())
    }

    async fn read_loaded(&self, names: BTreeSet<String>) -> Result<()> {
        let keys: Vec<_> = names.iter().map(|name| keys::generator(name)).collect();
        for (name, stored) in names.iter().zip(self.storage.read_now(&keys).await?) {
            // Such a generator's own grants fail with the same error. The others go on.
            if let Err(error) = self.registry.confirm(name, stored.as_ref()) {
                tracing::error!("{error}");
            }
        }
        Ok(())
    }

    pub(super) async fn read_catalog(&self) -> Result<()> {
        self.follow(self.storage.read(&[keys::catalog()]).await?[0].as_ref()).await?;
        self.registry.definitions.fill().await;
        Ok(())
    }

    /// Has every definition read again, since a repair may have changed any.
    pub(super) fn forget(&self) {
        self.known.write().writes = None;
    }

    /// The generator that `INCR key` draws from, and whether `key` is then one of its counters.
    pub(crate) async fn route(&self, key: &[u8]) -> Result<(Arc<Issuer>, bool)> {
        let owner = || self.with_owner(key, |owner| owner.map(str::to_owned));
        let name = str::from_utf8(key).ok().filter(|name| fahao_core::check_name(name).is_ok());
        if let (None, Some(name)) = (owner(), name) {
            match self.registry.issuer(name).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                found => return Ok((found?, false)),
            }
        }
        if owner().is_none() {
            self.read_catalog().await?;
        }
        match owner() {
            Some(owner) => Ok((self.registry.issuer(&owner).await?, name != Some(&owner))),
            None => Err(Error::new(
                ErrorKind::NotFound,
                format!(
                    "\"{}\" is no generator's name and matches no `redis_keys` pattern; create a generator for \
                     it, above any number that the key has had elsewhere",
                    key[..key.len().min(128)].escape_ascii()
                ),
            )),
        }
    }
}
