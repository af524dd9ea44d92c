//! The last record that this node saw under each key: its cache, and its evidence if the store goes back.

use std::collections::BTreeMap;

use fahao_store::{Key, Record};

use super::counters::Counter;
use super::format;
use super::generator::Floors;
use super::keys::{self, CLUSTER, DENSE, GENERATORS, TURNS};

/// Dense counters are remembered in two generations of this size, so memory does not grow with their number.
const DENSE_GENERATION: usize = 16_384;

#[derive(Default)]
pub(super) struct Seen {
    lasting: BTreeMap<Key, Record>,
    young: BTreeMap<Key, Record>,
    old: BTreeMap<Key, Record>,
    /// By generator and period, the highest of the dense counters that were let go.
    pub(super) forgotten: BTreeMap<String, Floors>,
}

impl Seen {
    pub(super) fn get(&self, key: &Key) -> Option<&Record> {
        if key.folder.starts_with(DENSE) {
            self.young.get(key).or_else(|| self.old.get(key))
        } else {
            self.lasting.get(key)
        }
    }

    /// Remembers `record`, unless a later one is known or its kind may be deleted.
    pub(super) fn note(&mut self, key: &Key, record: &Record) {
        let is_kept = keys::is_mark(key) || [GENERATORS, CLUSTER, TURNS].contains(&key.folder.as_str());
        if is_kept && self.get(key).is_none_or(|known| known.writes < record.writes) {
            self.replace(key, record);
        }
    }

    pub(super) fn replace(&mut self, key: &Key, record: &Record) {
        if !key.folder.starts_with(DENSE) {
            self.lasting.insert(key.clone(), record.clone());
            return;
        }
        self.old.remove(key);
        self.young.insert(key.clone(), record.clone());
        if self.young.len() >= DENSE_GENERATION {
            for (key, record) in std::mem::replace(&mut self.old, std::mem::take(&mut self.young)) {
                if let Ok(counter) = format::decode::<Counter>(&record.value) {
                    let floors = self.forgotten.entry(key.folder[DENSE.len()..].into()).or_default();
                    floors.raise(counter.period, counter.next);
                }
            }
        }
    }

    pub(super) fn forget(&mut self, key: &Key) {
        self.lasting.remove(key);
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&Key, &Record)> {
        self.lasting.iter().chain(&self.old).chain(&self.young)
    }
}
