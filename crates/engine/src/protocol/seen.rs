//! The last record that this node saw under each key: its cache, its evidence if the store goes back, and what it
//! puts back then.

use std::collections::BTreeMap;

use fahao_core::MAX_PERIODS_IN_REACH;
use fahao_store::{Key, Record};

use super::counters::Counter;
use super::format;
use super::generator::Floors;
use super::keys::{self, CLUSTER, DENSE, GENERATORS, REPLIES, TURNS};

/// Dense counters and replies are remembered in two generations of this size, so memory does not grow with their
/// number. Where a replica may be promoted they must reach back over its lag, and take the larger.
const GENERATION: (usize, usize) = (16_384, 65_536);
/// A generation also ends once replies of this many bytes have been put in it.
const GENERATION_BYTES: usize = 32 << 20;

/// Each record has the serial number that the node had reached when it first saw it.
type Records = BTreeMap<Key, (Record, u64)>;

pub(super) struct Seen {
    lasting: Records,
    young: Records,
    young_bytes: usize,
    old: Records,
    /// The serial number of this node's next commit.
    pub(super) serial: u64,
    /// The serial number by which all of the old generation had been seen, and all that has been let go.
    pub(super) old_by: u64,
    pub(super) forgotten_by: u64,
    /// By generator and period, the highest of the dense counters that were let go.
    pub(super) forgotten: BTreeMap<String, Floors>,
    pub(super) keeps_replies: bool,
}

impl Default for Seen {
    fn default() -> Self {
        let (lasting, young, old, forgotten) = Default::default();
        Self {
            lasting,
            young,
            young_bytes: 0,
            old,
            serial: 1,
            old_by: 0,
            forgotten_by: 0,
            forgotten,
            keeps_replies: false,
        }
    }
}

impl Seen {
    /// Never a reply, which may have expired and been removed.
    pub(super) fn get(&self, key: &Key) -> Option<&Record> {
        match key.namespace.starts_with(DENSE) {
            true => self.young.get(key).or_else(|| self.old.get(key)),
            false => self.lasting.get(key),
        }
        .map(|(record, _)| record)
    }

    /// Remembers `record`, unless a later one is known or its kind may be deleted.
    pub(super) fn note(&mut self, key: &Key, record: &Record) {
        let is_kept = keys::is_mark(key) || [GENERATORS, CLUSTER, TURNS].contains(&key.namespace.as_str());
        if is_kept && self.get(key).is_none_or(|known| known.writes < record.writes) {
            self.replace(key, record);
        }
    }

    /// Remembers a reply that a caller may be given. Its counter must have been noted since it was written.
    pub(super) fn note_reply(&mut self, key: &Key, record: &Record) {
        if self.keeps_replies && key.namespace.starts_with(REPLIES) {
            self.replace(key, record);
        }
    }

    pub(super) fn replace(&mut self, key: &Key, record: &Record) {
        let entry = (record.clone(), self.serial);
        if !key.namespace.starts_with(DENSE) && !key.namespace.starts_with(REPLIES) {
            self.lasting.insert(key.clone(), entry);
            return;
        }
        self.old.remove(key);
        self.young.insert(key.clone(), entry);
        self.young_bytes += if keys::is_reply(key) { record.value.len() } else { 0 };
        let most = if self.keeps_replies { GENERATION.1 } else { GENERATION.0 };
        if self.young.len() >= most || self.young_bytes >= GENERATION_BYTES {
            self.young_bytes = 0;
            self.forgotten_by = self.forgotten_by.max(std::mem::replace(&mut self.old_by, self.serial));
            for (key, (record, _)) in std::mem::replace(&mut self.old, std::mem::take(&mut self.young)) {
                if let Some(name) = key.namespace.strip_prefix(DENSE)
                    && let Ok(counter) = format::decode::<Counter>(&record.value)
                {
                    let floors = self.forgotten.entry(name.into()).or_default();
                    floors.raise_reaching(counter.period, counter.next, MAX_PERIODS_IN_REACH);
                }
            }
        }
    }

    pub(super) fn forget(&mut self, key: &Key) {
        [&mut self.lasting, &mut self.young, &mut self.old]
            .into_iter()
            .for_each(|records| drop(records.remove(key)));
    }

    pub(super) fn forget_replies(&mut self) {
        self.young.retain(|key, _| !keys::is_reply(key));
        self.old.retain(|key, _| !keys::is_reply(key));
    }

    /// What a store that holds the receipt with the serial number `horizon` may still lack.
    pub(super) fn after(&self, horizon: u64) -> impl Iterator<Item = (&Key, &Record)> {
        let all = self.lasting.iter().chain(&self.old).chain(&self.young);
        all.filter(move |(_, (_, serial))| *serial > horizon).map(|(key, (record, _))| (key, record))
    }
}
