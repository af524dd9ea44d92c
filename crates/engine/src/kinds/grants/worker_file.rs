//! Keeps a snowflake's [`WindowLog`] in the data folder.

use std::io;
use std::sync::Arc;

use fahao_core::{Error, Result, reason};
use parking_lot::Mutex;

use crate::host::Folder;
use crate::protocol::generator::Version;
use crate::protocol::resume::{Anchor, WindowLog};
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

fn anchor_name(generator: &str, number: u64) -> String {
    format!("anchor-{number}-{generator}")
}

/// The generators that have a file in the folder.
pub(crate) fn named_in(folder: &dyn Folder) -> Vec<String> {
    folder.list().iter().filter_map(|file| Some(file.strip_prefix(PREFIX)?.into())).collect()
}

/// Removes a generator's files, which is always safe: a successor then resumes no window.
pub(crate) fn remove_files(folder: &dyn Folder, generator: &str) {
    if let Some(log) = read(folder, generator) {
        let _ = folder.remove(&format!("{PREFIX}{generator}"));
        let _ = folder.remove(&anchor_name(generator, log.anchor().number));
    }
}

/// For a start without the store: the generators that the folder's files describe, and whether each held a window.
pub(crate) fn remembered_generators(folder: &dyn Folder) -> Vec<(Version, bool)> {
    let logs = named_in(folder).into_iter().filter_map(|name| read(folder, &name));
    logs.filter_map(|log| Some((log.generator()?, log.has_granted_window()))).collect()
}

impl WorkerFile {
    pub(super) fn open(folder: Option<Arc<dyn Folder>>, generator: Arc<StoredGenerator>) -> Self {
        let mut log = WindowLog::default();
        if let (Some(folder), Ok(spec)) = (&folder, generator.version().snowflake()) {
            let (left, now) = (read(&**folder, &generator.name), generator.storage.context.now());
            let left = left.unwrap_or_default();
            let birth = folder.birth(&anchor_name(&generator.name, left.anchor().number));
            log = left.succeed(folder.lock_identity(), birth, spec, now.unix_us / 1000, now.elapsed_us);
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
        self.save(&**folder, &mut log).map(|()| changed).map_err(|error| {
            let name = &self.generator.name;
            Error::unavailable(reason!(
                worker_file_unwritable,
                "cannot write or remove {file} in the data folder: {cause}; make it writable",
                file = format!("{PREFIX}{name}"),
                cause = error
            ))
        })
    }

    /// In this order a crash at any point leaves a file whose anchor is in place.
    fn save(&self, folder: &dyn Folder, log: &mut WindowLog) -> io::Result<()> {
        let (generator, old, moves) = (&self.generator.name, log.anchor().number, log.needs_new_anchor());
        let remove_anchor = |number| match anchor_name(generator, number) {
            name if folder.birth(&name).is_some() => folder.remove(&name),
            _ => Ok(()),
        };
        if moves {
            // A crash may have left an anchor on either side of the old one.
            let number = old.wrapping_add(1);
            [old.wrapping_sub(1), number].into_iter().try_for_each(remove_anchor)?;
            let name = anchor_name(generator, number);
            let birth = folder.write(&name, &[]).ok().and_then(|()| folder.birth(&name));
            log.move_to(Anchor { number, birth });
        }
        let name = format!("{PREFIX}{generator}");
        folder.write(&name, &log.write(&self.generator.version())).or_else(|_| folder.remove(&name))?;
        if moves {
            remove_anchor(old)?;
            log.anchored();
        }
        Ok(())
    }
}
