use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::{Key, Op, Outcome, Page, Probe, Record, Store, StoreError, async_trait};

const PAGE_RECORDS: usize = 256;

/// A store that forgets everything when the process ends: for tests. Clones share their records.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    records: Arc<Mutex<BTreeMap<Key, Record>>>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// [`Store::read`] for one key, with nothing to await.
    pub fn get(&self, key: &Key) -> Option<Record> {
        self.records.lock().get(key).cloned()
    }

    /// [`Store::commit`], with nothing to await. False is a conflict.
    pub fn apply(&self, ops: &[Op]) -> bool {
        let mut records = self.records.lock();
        if ops.iter().any(|op| records.get(op.key()).map(|record| record.token) != op.expected()) {
            return false;
        }
        for op in ops {
            match op {
                Op::Create(key, record) | Op::Replace(key, _, record) => {
                    records.insert(key.clone(), record.clone())
                }
                Op::Delete(key, _) => records.remove(key),
                Op::Check(..) => None,
            };
        }
        true
    }

    /// A copy of every record, as a backup would take it.
    pub fn backup(&self) -> BTreeMap<Key, Record> {
        self.records.lock().clone()
    }

    /// Replaces every record, as a restore would.
    pub fn restore(&self, backup: BTreeMap<Key, Record>) {
        *self.records.lock() = backup;
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        let records = self.records.lock();
        Ok(keys.iter().map(|key| records.get(key).cloned()).collect())
    }

    async fn scan(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        let from = match cursor {
            Some(name) => Bound::Excluded(Key::new(namespace, name)),
            None => Bound::Included(Key::new(namespace, [])),
        };
        let records: Vec<_> = (self.records.lock().range((from, Bound::Unbounded)))
            .take_while(|(key, _)| key.namespace == namespace)
            .take(PAGE_RECORDS)
            .map(|(key, record)| (key.name.clone(), record.clone()))
            .collect();
        let next = records.get(PAGE_RECORDS - 1).map(|(name, _)| name.clone());
        Ok(Page { records, next })
    }

    async fn commit(&self, ops: &[Op]) -> Result<Outcome, StoreError> {
        Ok(if self.apply(ops) { Outcome::Committed } else { Outcome::Conflict })
    }

    fn max_ops(&self) -> usize {
        1024
    }

    async fn probe(&self) -> Result<Probe, StoreError> {
        Ok(Probe::default())
    }

    async fn risks(&self) -> Result<Vec<String>, StoreError> {
        Ok(Vec::new())
    }
}
