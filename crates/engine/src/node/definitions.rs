//! A copy of every generator's record, so that a node can load one that it has never served while the store is out.
//!
//! It costs one scan at the start and one read for each edit. The records are not compiled until they are needed,
//! and the witness is not shown them, so a check of the store stays as short as the node's own use of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fahao_core::Result;
use fahao_store::Record;
use parking_lot::Mutex;

use crate::protocol::keys;
use crate::storage::Storage;

/// The most records that are kept. Any others need the store to be loaded.
const MAX_KEPT: usize = 50_000;
/// The pause after a scan, for each record in it, so that a flood of edits does not keep every node scanning.
const PAUSE_PER_RECORD_US: u64 = 3000;

pub(super) struct Definitions {
    storage: Arc<Storage>,
    state: Mutex<State>,
    /// Held while the store is read, so that an older answer never replaces a newer.
    reading: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct State {
    records: BTreeMap<String, Record>,
    changed: BTreeSet<String>,
    /// Changes have been missed, so only a scan will do.
    has_missed: bool,
    /// The elapsed time before which no scan is made. `None` until the first has succeeded.
    next_scan_us: Option<u64>,
}

impl Definitions {
    pub(super) fn new(storage: Arc<Storage>) -> Self {
        Self { storage, state: Mutex::default(), reading: Arc::default() }
    }

    pub(super) fn get(&self, name: &str) -> Option<Record> {
        self.state.lock().records.get(name).cloned()
    }

    pub(super) fn all(&self) -> Vec<(String, Record)> {
        self.state.lock().records.iter().map(|(name, record)| (name.clone(), record.clone())).collect()
    }

    /// Notes which generators have changed. With `None`, any may have.
    pub(super) fn note_changes(&self, names: Option<&[String]>) {
        let state = &mut *self.state.lock();
        state.changed.extend(names.into_iter().flatten().cloned());
        state.has_missed |= names.is_none();
    }

    /// Reads what has changed, in the background. What fails is read at a later call.
    pub(super) fn catch_up(self: &Arc<Self>) {
        let is_behind = {
            let state = self.state.lock();
            state.has_missed || !state.changed.is_empty()
        };
        if is_behind && let Ok(reading) = self.reading.clone().try_lock_owned() {
            let this = self.clone();
            self.storage.context.spawn(async move {
                this.read().await;
                drop(reading);
            });
        }
    }

    /// Waits for the first scan to be tried, so that a node that has started knows every generator.
    pub(super) async fn fill(&self) {
        let is_empty = || self.state.lock().next_scan_us.is_none();
        if is_empty() {
            let _reading = self.reading.lock().await;
            if is_empty() {
                self.read().await;
            }
        }
    }

    async fn read(&self) {
        let now_us = self.storage.context.elapsed_us();
        let (changed, scans) = {
            let state = &mut *self.state.lock();
            let scans = state.has_missed && state.next_scan_us <= Some(now_us);
            state.has_missed &= !scans;
            (Vec::from_iter(std::mem::take(&mut state.changed)), scans)
        };
        let read = if scans { self.scan().await } else { self.read_named(&changed).await };
        if read.is_err() {
            let state = &mut *self.state.lock();
            state.changed.extend(changed);
            state.has_missed |= scans;
        }
    }

    async fn scan(&self) -> Result<()> {
        let mut records = BTreeMap::new();
        (self.storage.scan(keys::GENERATORS, |name, record| {
            keep(&mut records, String::from_utf8_lossy(&name).into(), record);
            Ok(())
        }))
        .await?;
        let next_scan_us = self.storage.context.elapsed_us() + records.len() as u64 * PAUSE_PER_RECORD_US;
        let state = &mut *self.state.lock();
        (state.records, state.next_scan_us) = (records, Some(next_scan_us));
        Ok(())
    }

    async fn read_named(&self, names: &[String]) -> Result<()> {
        for names in names.chunks(self.storage.max_ops()) {
            let keys: Vec<_> = names.iter().map(|name| keys::generator(name)).collect();
            let found = self.storage.peek(&keys).await?;
            let records = &mut self.state.lock().records;
            for (name, record) in names.iter().zip(found) {
                record.into_iter().for_each(|record| keep(records, name.clone(), record));
            }
        }
        Ok(())
    }
}

fn keep(records: &mut BTreeMap<String, Record>, name: String, record: Record) {
    if records.len() < MAX_KEPT || records.contains_key(&name) {
        records.insert(name, record);
    }
}
