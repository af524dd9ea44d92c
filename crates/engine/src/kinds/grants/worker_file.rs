//! Keeps a snowflake's [`WindowLog`] in the data folder.

use std::sync::Arc;

use fahao_core::{Error, Result};
use parking_lot::Mutex;

use crate::host::Folder;
use crate::protocol::generator::Version;
use crate::protocol::resume::WindowLog;
use crate::storage::StoredGenerator;

const PREFIX: &str = "worker-";

pub(super) struct WorkerFile {
    /// Without one, the log is kept only in memory.
    folder: Option<Arc<dyn Folder>>,
    generator: Arc<StoredGenerator>,
    log: Mutex<WindowLog>,
}

fn read(folder: &dyn Folder, generator: &str) -> Option<WindowLog> {
    WindowLog::read(generator, &folder.read(&format!("{PREFIX}{generator}"))?)
}

/// The generators that the folder's files describe, for a start without the store.
pub(crate) fn remembered_generators(folder: &dyn Folder) -> Vec<Version> {
    folder.list().iter().filter_map(|file| read(folder, file.strip_prefix(PREFIX)?)?.generator()).collect()
}

impl WorkerFile {
    pub(super) fn open(folder: Option<Arc<dyn Folder>>, generator: Arc<StoredGenerator>) -> Self {
        let mut log = WindowLog::default();
        if let (Some(folder), Ok(spec)) = (&folder, generator.version().snowflake()) {
            let (left, now) = (read(&**folder, &generator.name), generator.storage.context.now());
            log = left.unwrap_or_default().succeed(
                folder.lock_identity(),
                spec,
                now.unix_us / 1000,
                now.elapsed_us,
            );
        }
        Self { folder, generator, log: log.into() }
    }

    pub(super) fn read<T>(&self, read: impl FnOnce(&mut WindowLog) -> T) -> T {
        read(&mut self.log.lock())
    }

    /// After `Ok`, the file says what `change` made the log say, or is gone.
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut WindowLog) -> T) -> Result<T> {
        let mut log = self.log.lock();
        let now = self.generator.storage.context.now();
        log.set_time(now.unix_us / 1000, now.elapsed_us);
        let changed = change(&mut log);
        let Some(folder) = &self.folder else { return Ok(changed) };
        let (name, bytes) =
            (format!("{PREFIX}{}", self.generator.name), log.write(&self.generator.version()));
        folder.write(&name, &bytes).or_else(|_| folder.remove(&name)).map(|()| changed).map_err(|error| {
            Error::unavailable(format!(
                "cannot write or remove {name} in the data folder: {error}; make it writable"
            ))
        })
    }
}
