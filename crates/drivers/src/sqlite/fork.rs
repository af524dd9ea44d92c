//! Closes every SQLite connection before a `fork()`. Each is opened again by its next call.
//!
//! SQLite keeps one table for the whole process of the file locks that it holds. A child inherits the table but
//! not the locks, so even a new connection there would write unprotected: to a log that the parent deletes as it
//! closes, say, and those reservations would be granted again.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, Weak};

use super::database::{Database, FileId};
use super::failure::Failure;

/// Read-locked while SQLite runs, and write-locked across a fork.
static GATE: RwLock<()> = RwLock::new(());
static SLOTS: Mutex<Vec<Weak<Mutex<Contents>>>> = Mutex::new(Vec::new());

/// Where a connection is kept between calls.
pub struct Slot(Arc<Mutex<Contents>>);

#[derive(Default)]
struct Contents {
    database: Option<Database>,
    /// The file whose connection a fork closed.
    closed: Option<FileId>,
}

/// Holds forks off.
pub struct Locked<'a> {
    contents: MutexGuard<'a, Contents>,
    _gate: RwLockReadGuard<'static, ()>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn hold_forks_off() -> RwLockReadGuard<'static, ()> {
    GATE.read().unwrap_or_else(PoisonError::into_inner)
}

impl Slot {
    pub fn new() -> Self {
        #[cfg(unix)]
        handlers::install();
        let (slot, _gate) = (Arc::default(), hold_forks_off());
        let mut slots = lock(&SLOTS);
        slots.retain(|slot| slot.strong_count() > 0);
        slots.push(Arc::downgrade(&slot));
        Self(slot)
    }

    pub fn lock(&self) -> Locked<'_> {
        let _gate = hold_forks_off();
        Locked { contents: lock(&self.0), _gate }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.lock().contents.database = None;
    }
}

impl Locked<'_> {
    pub fn take_or_open(&mut self, path: &Path) -> Result<Database, Failure> {
        if let Some(database) = self.contents.database.take() {
            return Ok(database);
        }
        let database = Database::open(path)?;
        // As a call would have failed if the connection had stayed open.
        match self.contents.closed.take() {
            Some(before) if before != database.file_id() => Err(Failure::Replaced),
            _ => Ok(database),
        }
    }

    pub fn keep(&mut self, database: Database) {
        self.contents.database = Some(database);
    }
}

#[cfg(unix)]
mod handlers {
    use std::cell::Cell;
    use std::sync::{Once, PoisonError, RwLockWriteGuard, Weak};

    use super::{GATE, SLOTS, lock};

    thread_local! {
        static HELD: Cell<Option<RwLockWriteGuard<'static, ()>>> = const { Cell::new(None) };
    }

    pub fn install() {
        static INSTALL: Once = Once::new();
        // SAFETY: `before` runs in the parent, where anything may be done. `after` only releases a lock that its
        // own thread holds, which is what these handlers exist for.
        INSTALL.call_once(|| unsafe {
            libc::pthread_atfork(Some(before), Some(after), Some(after));
        });
    }

    extern "C" fn before() {
        let gate = GATE.write().unwrap_or_else(PoisonError::into_inner);
        for slot in lock(&SLOTS).iter().filter_map(Weak::upgrade) {
            let mut contents = lock(&slot);
            if let Some(database) = contents.database.take() {
                contents.closed = Some(database.file_id());
            }
        }
        _ = HELD.try_with(|held| held.set(Some(gate)));
    }

    extern "C" fn after() {
        _ = HELD.try_with(Cell::take);
    }
}
