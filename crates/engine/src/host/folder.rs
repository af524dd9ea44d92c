use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use fahao_core::{Error, Result};
use parking_lot::Mutex;

/// How many processes may use one data folder at once.
const SLOTS: usize = 256;

/// Small files that one process at a time keeps for its successor. They need not survive a reboot.
pub trait Folder: Send + Sync + 'static {
    /// The file's bytes, if it can be read.
    fn read(&self, name: &str) -> Option<Vec<u8>>;
    /// Writes over the start of the file. Bytes of a longer, earlier text may follow.
    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()>;
    /// Removes the file, if it is there.
    fn remove(&self, name: &str) -> io::Result<()>;
    /// The names of the files.
    fn list(&self) -> Vec<String>;
    /// Tells this file from an earlier or later one of its name, such as a copy that was put back. `None` if there
    /// is no such file.
    fn birth(&self, name: &str) -> Option<String> {
        self.read(name).map(|_| String::new())
    }
    /// Fails if files can no longer be changed or removed here.
    fn check(&self) -> io::Result<()> {
        Ok(())
    }
    /// Names this boot and the lock that is held. A process that wrote the same text is dead.
    fn lock_identity(&self) -> Option<String>;
}

/// The first unlocked slot of a data folder, locked for as long as this value lives.
pub(crate) struct DiskFolder {
    path: PathBuf,
    lock: File,
    /// The last file that could not be removed.
    stuck: Mutex<Option<PathBuf>>,
}

impl DiskFolder {
    pub(crate) fn lock(data_dir: &Path) -> Result<Self> {
        let unusable = |cause: &dyn std::fmt::Display| {
            let folder = data_dir.display();
            Error::invalid(format!(
                "cannot use the data folder {folder}: {cause}; make it writable, or name another and keep the \
                 same store, since a new store issues the same IDs again"
            ))
        };
        for slot in 0..SLOTS {
            let path = data_dir.join(format!("node-{slot}"));
            fs::create_dir_all(&path).map_err(|error| unusable(&error))?;
            let lock = open_in_place(&path.join("lock")).map_err(|error| unusable(&error))?;
            match lock.try_lock() {
                Ok(()) => return Ok(Self { path, lock, stuck: Mutex::default() }),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(unusable(&error)),
            }
        }
        Err(unusable(&format_args!("{SLOTS} processes use it already")))
    }
}

fn open_in_place(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

impl Folder for DiskFolder {
    fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.path.join(name)).ok()
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        // Truncating or renaming would make some file systems flush, on a path that callers wait for.
        open_in_place(&self.path.join(name))?.write_all(bytes)
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        match fs::remove_file(self.path.join(name)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result.inspect_err(|_| *self.stuck.lock() = Some(self.path.join(name))),
        }
    }

    /// A full disk and a folder that is gone pass, since a file that cannot be written is removed instead.
    fn check(&self) -> io::Result<()> {
        use io::ErrorKind::{IsADirectory, NotADirectory, PermissionDenied, ReadOnlyFilesystem};
        let (probe, stuck) = (self.path.join("probe"), self.stuck.lock().clone());
        let made = open_in_place(&probe).and_then(|_| fs::remove_file(&probe));
        let reopened = || stuck.map_or(Ok(()), |path| File::options().write(true).open(path).map(drop));
        match made.and_then(|()| reopened()) {
            Err(error)
                if matches!(
                    error.kind(),
                    IsADirectory | NotADirectory | PermissionDenied | ReadOnlyFilesystem
                ) =>
            {
                Err(error)
            }
            _ => Ok(()),
        }
    }

    fn list(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().into_string().ok()).collect()
    }

    /// No copying tool can set a birth time, or the time of the inode's last change. The first outlasts a `chown`.
    #[cfg(unix)]
    fn birth(&self, name: &str) -> Option<String> {
        use std::os::unix::fs::MetadataExt;
        let file = fs::metadata(self.path.join(name)).ok()?;
        let born = file.created().ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        let time = match born.filter(|born| !born.is_zero()) {
            Some(born) => born.as_nanos().to_string(),
            None => format!("{}.{}", file.ctime(), file.ctime_nsec()),
        };
        Some(format!("{} {time}", file.ino()))
    }

    #[cfg(unix)]
    fn lock_identity(&self) -> Option<String> {
        use std::os::unix::fs::MetadataExt;
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        let lock = self.lock.metadata().ok()?;
        Some(format!("{} {} {}", boot.trim(), lock.dev(), lock.ino()))
    }

    #[cfg(not(unix))]
    fn lock_identity(&self) -> Option<String> {
        let _held = &self.lock;
        None
    }
}
