//! One generator's records, read under its latest definition.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use fahao_core::Result;
use fahao_store::{Key, Record};
use parking_lot::Mutex;

use super::{Storage, interrupted};
use crate::protocol::batch::Reply;
use crate::protocol::generator::{Version, not_found};
use crate::protocol::shares::Share;
use crate::protocol::terms::Term;
use crate::protocol::witness::Witness;
use crate::protocol::{Snapshot, format, keys};

type Listener = Box<dyn Fn(&Version) + Send + Sync>;

pub(crate) struct StoredGenerator {
    pub(crate) name: String,
    pub(crate) storage: Arc<Storage>,
    /// With the node's count of entries into a term when it was read, since a failover can undo an edit.
    version: Mutex<(Arc<Version>, u64)>,
    on_change: OnceLock<Listener>,
    /// The name is known to have a mark in this life, so it will have no other life.
    is_settled: AtomicBool,
}

impl StoredGenerator {
    pub(crate) fn new(storage: Arc<Storage>, version: Version) -> Self {
        let entries = storage.witness(Witness::entries);
        Self {
            name: version.name.clone(),
            storage,
            version: (Arc::new(version), entries).into(),
            on_change: OnceLock::new(),
            is_settled: false.into(),
        }
    }

    pub(crate) fn version(&self) -> Arc<Version> {
        self.version.lock().0.clone()
    }

    /// The part of its numbers that this site grants, as far as this node knows.
    pub(crate) fn share(&self) -> Share {
        self.storage.identity().map(|identity| Share::of(&identity, &self.version())).unwrap_or_default()
    }

    /// Sets what is called after the definition changes.
    pub(crate) fn on_change(&self, call: impl Fn(&Version) + Send + Sync + 'static) {
        let _ = self.on_change.set(Box::new(call));
    }

    /// Takes on a version of the generator's record, if it is later than the one held.
    pub(crate) fn adopt(&self, stored: &Record) -> Result<()> {
        {
            let entries = self.storage.witness(Witness::entries);
            let (version, read_at) = &mut *self.version.lock();
            let is_same_term = std::mem::replace(read_at, entries) == entries;
            if stored.token == version.token || (is_same_term && stored.writes <= version.writes) {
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
        let (is_cached, entries) = (cached.is_some(), storage.witness(Witness::entries));
        let records = match cached {
            Some(records) => records,
            None => self.read_settled(keys).await?,
        };
        if storage.witness(Witness::entries) != entries {
            return Err(interrupted());
        }
        let (snapshot, version) = (storage.snapshot_of(keys, records)?, self.version());
        version.check_live()?;
        version.check_site(&snapshot.identity)?;
        Ok(Snapshot { generator: Some(version), is_cached, ..snapshot })
    }

    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>> {
        let guards = [keys::identity(), keys::generator(&self.name)];
        let mut records = self.storage.read(&[&guards, keys].concat()).await?;
        // A failover may drop a definition that was never confirmed, and every commit would then conflict.
        let stored = records.drain(..guards.len()).nth(1).flatten();
        self.adopt(&stored.ok_or_else(|| not_found(&self.name))?)?;
        // One read is no snapshot: it may show this life's definition beside a later life's lease or reply.
        if !self.is_settled.load(Relaxed) && records.iter().any(Option::is_some) {
            self.storage
                .read(&guards[1..])
                .await?
                .iter()
                .flatten()
                .try_for_each(|stored| self.adopt(stored))?;
            self.is_settled.store(true, Relaxed);
        }
        Ok(records)
    }

    /// A read need not be one snapshot, and a reply that is put back after a failover must not be later than the
    /// counter that is put back with it. So this reads again until it finds no reply that it had not found before.
    async fn read_settled(&self, keys: &[Key]) -> Result<Vec<Option<Record>>> {
        let mut earlier = vec![None; keys.len()];
        loop {
            let records = self.read(keys).await?;
            let is_new = |slot: usize| keys::is_reply(&keys[slot]) && records[slot] != earlier[slot];
            if !self.storage.witness(|it| it.term().is_some_and(Term::keeps_roster)) {
                return Ok(records);
            }
            if !(0..keys.len()).any(is_new) {
                return self.note_counters_of(keys, &records).await.map(|()| records);
            }
            earlier = records;
        }
    }

    /// Shows the witness the counters that replies were drawn from, if a repeat in a later period, or under
    /// another key, has not named them.
    async fn note_counters_of(&self, keys: &[Key], records: &[Option<Record>]) -> Result<()> {
        let replies = keys.iter().zip(records).filter(|(key, _)| keys::is_reply(key));
        let names = replies
            .filter_map(|(_, record)| format::decode::<Reply>(&record.as_ref()?.value).ok()?.into_counter());
        let counters = names.map(|name| Key::new(self.namespace(keys::DENSE), name));
        let others = Vec::from_iter(counters.filter(|key| !keys.contains(key)).collect::<BTreeSet<_>>());
        if others.is_empty() { Ok(()) } else { self.storage.read(&others).await.map(drop) }
    }
}
