//! One generator's records, read under its latest definition.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use fahao_core::Result;
use fahao_store::{Key, Record};
use parking_lot::Mutex;

use super::Storage;
use crate::protocol::generator::Version;
use crate::protocol::{Snapshot, keys};

type Listener = Box<dyn Fn(&Version) + Send + Sync>;

pub(crate) struct StoredGenerator {
    pub(crate) name: String,
    pub(crate) storage: Arc<Storage>,
    version: Mutex<Arc<Version>>,
    on_change: OnceLock<Listener>,
    /// The name is known to have a mark in this life, so it will have no other life.
    is_settled: AtomicBool,
}

impl StoredGenerator {
    pub(crate) fn new(storage: Arc<Storage>, version: Version) -> Self {
        Self {
            name: version.name.clone(),
            storage,
            version: Arc::new(version).into(),
            on_change: OnceLock::new(),
            is_settled: false.into(),
        }
    }

    pub(crate) fn version(&self) -> Arc<Version> {
        self.version.lock().clone()
    }

    /// Sets what is called after the definition changes.
    pub(crate) fn on_change(&self, call: impl Fn(&Version) + Send + Sync + 'static) {
        let _ = self.on_change.set(Box::new(call));
    }

    /// Takes on a version of the generator's record, if it is later than the one held.
    pub(crate) fn adopt(&self, stored: &Record) -> Result<()> {
        {
            let mut version = self.version.lock();
            if stored.writes <= version.writes {
                return Ok(());
            }
            *version = Arc::new(version.followed_by(Version::parse(&self.name, stored)?));
        }
        self.on_change.get().into_iter().for_each(|call| call(&self.version()));
        Ok(())
    }

    /// This generator's part of a family of records, such as [`keys::DENSE`].
    pub(crate) fn namespace(&self, family: &str) -> String {
        format!("{family}{}", self.name)
    }

    /// The first half of [`transact`](Self::transact): the records under `keys`, from memory if they are all
    /// known and need not be `fresh`.
    pub(crate) async fn snapshot<'a>(&self, keys: &'a [Key], fresh: bool) -> Result<Snapshot<'a>> {
        let storage = &self.storage;
        storage.trusted().await?;
        let cached: Option<Vec<_>> = storage.witness(|witness| {
            keys.iter().map(|key| witness.seen(key).filter(|_| !fresh).cloned().map(Some)).collect()
        });
        let is_cached = cached.is_some();
        let records = match cached {
            Some(records) => records,
            None => {
                let guards = [keys::identity(), keys::generator(&self.name)];
                let mut records = storage.read(&[&guards, keys].concat()).await?;
                records.drain(..guards.len()).skip(1).flatten().try_for_each(|stored| self.adopt(&stored))?;
                // One read is no snapshot: it may show this life's definition beside a later life's lease or reply.
                if !self.is_settled.load(Relaxed) && records.iter().any(Option::is_some) {
                    storage
                        .read(&guards[1..])
                        .await?
                        .iter()
                        .flatten()
                        .try_for_each(|stored| self.adopt(stored))?;
                    self.is_settled.store(true, Relaxed);
                }
                records
            }
        };
        let (snapshot, version) = (storage.snapshot_of(keys, records)?, self.version());
        version.check_live()?;
        Ok(Snapshot { generator: Some(version), is_cached, ..snapshot })
    }
}
