//! The last record that this node saw under each key: its cache, and its evidence if the store goes back.

use std::collections::BTreeMap;

use fahao_store::{Key, Record};

use crate::records::{self, CLUSTER, DENSE, GENERATORS, Mark, TURNS};

/// Dense counters are remembered in two generations of this size, so memory does not grow with their number.
const DENSE_GENERATION: usize = 16_384;

#[derive(Default)]
pub(crate) struct Seen {
    lasting: BTreeMap<Key, Record>,
    young: BTreeMap<Key, Record>,
    old: BTreeMap<Key, Record>,
    /// By generator and period, the highest of the dense counters that were let go.
    pub(crate) forgotten: BTreeMap<String, BTreeMap<u32, u64>>,
    /// The key of this node's last grant.
    pub(crate) last_grant: Option<Key>,
}

impl Seen {
    pub(crate) fn get(&self, key: &Key) -> Option<&Record> {
        if key.folder.starts_with(DENSE) {
            self.young.get(key).or_else(|| self.old.get(key))
        } else {
            self.lasting.get(key)
        }
    }

    /// Remembers `record`, unless a later one is known or its kind may be deleted.
    pub(crate) fn note(&mut self, key: &Key, record: &Record) {
        let is_kept =
            records::holds_marks(&key.folder) || [GENERATORS, CLUSTER, TURNS].contains(&key.folder.as_str());
        if is_kept && self.get(key).is_none_or(|known| known.writes < record.writes) {
            self.replace(key, record);
        }
    }

    pub(crate) fn replace(&mut self, key: &Key, record: &Record) {
        if !key.folder.starts_with(DENSE) {
            self.lasting.insert(key.clone(), record.clone());
            return;
        }
        self.old.remove(key);
        self.young.insert(key.clone(), record.clone());
        if self.young.len() >= DENSE_GENERATION {
            for (key, record) in std::mem::replace(&mut self.old, std::mem::take(&mut self.young)) {
                if let Ok(mark) = records::decode::<Mark>(&record.value) {
                    let floors = self.forgotten.entry(key.folder[DENSE.len()..].into()).or_default();
                    records::raise_floor(floors, mark.period, mark.next);
                }
            }
        }
    }

    pub(crate) fn forget(&mut self, key: &Key) {
        self.lasting.remove(key);
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = (&Key, &Record)> {
        self.lasting.iter().chain(&self.old).chain(&self.young)
    }
}
