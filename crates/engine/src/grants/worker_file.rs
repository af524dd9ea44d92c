//! What a node leaves for its successor in the same data folder, so that a crash burns no worker number.
//!
//! The file is a hint, unless it was written under the very lock that this process now holds. Then its writer
//! is dead, and the rest of its windows can be used from above anything that it may have stamped.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, Kind, Result};
use fahao_store::{Record, Token};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Ticks, Window};
use crate::host::{Context, Folder};
use crate::ledger::{Book, Entry};
use crate::records::{self, GeneratorRecord};

const PREFIX: &str = "worker-";

#[derive(Default, Serialize, Deserialize)]
struct Contents {
    generator: String,
    /// For a start without the store. Left out if it holds a key.
    definition: Option<Box<GeneratorRecord>>,
    lock: Option<String>,
    last_worker: Option<u64>,
    /// No tick from this one on has been stamped.
    mark: u64,
    /// The latest time that could be stamped at `elapsed_us`.
    reach_ms: i64,
    elapsed_us: u64,
    windows: Vec<Held>,
}

impl Contents {
    /// The latest time that its writer can have stamped by `elapsed_us`; `None` if that is before it was written.
    fn reach_at(&self, elapsed_us: u64) -> Option<i64> {
        Some(self.reach_ms.saturating_add_unsigned(elapsed_us.checked_sub(self.elapsed_us)?.div_ceil(1000)))
    }
}

#[derive(Serialize, Deserialize)]
struct Held {
    window: Window,
    /// False while its commit is in doubt: only the store can then say that it was granted.
    granted: bool,
    /// Left by a dead process, and not taken up yet.
    #[serde(skip)]
    inherited: bool,
}

pub(crate) struct WorkerFile {
    folder: Arc<dyn Folder>,
    book: Arc<Book>,
    ticks: Ticks,
    contents: Mutex<Contents>,
}

impl WorkerFile {
    /// The file of a snowflake generator.
    pub(crate) fn open(folder: Arc<dyn Folder>, book: Arc<Book>) -> Option<Self> {
        let entry = book.entry();
        let Kind::Snowflake(spec) = &entry.spec.kind else { return None };
        let (ticks, lock) = (Ticks::of(spec), folder.lock_identity());
        let left = read(&*folder, &book.name).unwrap_or_default();
        let mut contents =
            Contents { generator: book.name.clone(), last_worker: left.last_worker, ..Contents::default() };
        if lock.is_some() && left.lock == lock {
            contents.windows = inherit(left, ticks, spec.max_drift, &book.ledger.context);
        }
        contents.lock = lock;
        Some(Self { folder, book, ticks, contents: contents.into() })
    }

    /// The generators that the folder's files describe, for a start without the store.
    pub(crate) fn remembered(folder: &dyn Folder) -> Vec<(String, Entry)> {
        let entry = |name: &str| {
            let value = records::encode(&read(folder, name)?.definition?);
            // No write count, so that any version from the store replaces it.
            Some((name.to_owned(), Entry::parse(&Record { token: Token(0), writes: 0, value }).ok()?))
        };
        folder.list().iter().filter_map(|file| entry(file.strip_prefix(PREFIX)?)).collect()
    }

    pub(super) fn last_worker(&self) -> Option<u64> {
        self.contents.lock().last_worker
    }

    /// The first safe tick of the window that a dead process held on `worker` as `holder`.
    pub(super) fn inherited(&self, worker: u64, holder: &str) -> Option<u64> {
        let contents = self.contents.lock();
        let mut left = contents.windows.iter().filter(|held| held.inherited).map(|held| &held.window);
        left.find(|window| window.worker == worker && window.receipt == holder).map(|window| window.from)
    }

    pub(super) fn resume_offline(&self, now_ms: i64, pinned: Option<u64>) -> Option<Window> {
        let mut contents = self.contents.lock();
        let held = contents.windows.iter_mut().find(|Held { window, granted, inherited }| {
            let has_time = window.from.max(self.ticks.at(now_ms)) < window.until;
            *inherited && *granted && has_time && pinned.is_none_or(|pinned| pinned == window.worker)
        })?;
        held.inherited = false;
        Some(held.window.clone())
    }

    /// Notes a window before it is asked for, so that a crash just after the commit does not orphan it.
    pub(super) fn intend(&self, window: &Window, max_drift: Duration) -> Result<()> {
        let now = self.book.ledger.context.now();
        let reach_ms =
            (now.unix_us / 1000 + max_drift.as_millis() as i64).max(self.ticks.start_ms(window.from));
        self.change(|contents| {
            // Every version of the file that names the window must bound its stamps.
            contents.reach_ms = reach_ms.max(contents.reach_at(now.elapsed_us).unwrap_or(0));
            contents.elapsed_us = now.elapsed_us;
            contents.windows.retain(|held| held.window.receipt != window.receipt);
            contents.windows.push(Held { window: window.clone(), granted: false, inherited: false });
        })
    }

    /// Notes a window that has been granted or extended. It replaces any other on its number.
    pub(super) fn hold(&self, window: &Window) -> Result<()> {
        let now = self.ticks.at(self.book.ledger.context.now_ms());
        self.change(|contents| {
            let mut window = window.clone();
            let earlier = contents.windows.iter().find(|held| held.window.receipt == window.receipt);
            // After an offline start, the store's idea of the first tick is the dead process's.
            window.from = earlier.map_or(0, |held| held.window.from).max(window.from);
            contents.windows.retain(|held| held.window.worker != window.worker && held.window.until > now);
            contents.last_worker = Some(window.worker);
            contents.windows.push(Held { window, granted: true, inherited: false });
        })
    }

    pub(super) fn drop_window(&self, receipt: &str) -> Result<()> {
        self.change(|contents| contents.windows.retain(|held| held.window.receipt != receipt))
    }

    pub(super) fn raise(&self, mark: u64, reach_ms: i64) -> Result<()> {
        let elapsed_us = self.book.ledger.context.elapsed_us();
        self.change(|contents| {
            (contents.mark, contents.reach_ms, contents.elapsed_us) = (mark, reach_ms, elapsed_us)
        })
    }

    /// After `Ok`, the file says what `change` made it say, or is gone.
    fn change(&self, change: impl FnOnce(&mut Contents)) -> Result<()> {
        let mut contents = self.contents.lock();
        change(&mut contents);
        let entry = self.book.entry();
        contents.definition = entry.record.scramble_key.is_none().then(|| entry.record.clone().into());
        let (name, bytes) = (format!("{PREFIX}{}", self.book.name), records::seal(&*contents));
        contents.definition = None;
        contents.windows.shrink_to_fit();
        self.folder.write(&name, &bytes).or_else(|_| self.folder.remove(&name)).map_err(|error| {
            Error::unavailable(format!(
                "cannot write or remove {name} in the data folder: {error}; make it writable"
            ))
        })
    }
}

fn read(folder: &dyn Folder, generator: &str) -> Option<Contents> {
    let contents: Contents = records::unseal(&folder.read(&format!("{PREFIX}{generator}"))?).ok()??;
    // Some file systems take two names that differ in case for one.
    (contents.generator == generator).then_some(contents)
}

/// The windows of a dead process, each cut to start above all that it may have stamped.
fn inherit(left: Contents, ticks: Ticks, max_drift: Duration, context: &Context) -> Vec<Held> {
    // The mark would do alone, unless an older copy of the file has been put back over it.
    let Some(reach_ms) = left.reach_at(context.elapsed_us()) else { return Vec::new() };
    // Such a copy knows nothing of a later step of the clock, or of a larger drift.
    let reach_ms = reach_ms.max(context.now_ms() + max_drift.as_millis() as i64);
    let start = left.mark.max(ticks.at(reach_ms) + 1);
    let cut = |held: Held| Held {
        window: Window { from: held.window.from.max(start), ..held.window },
        inherited: true,
        ..held
    };
    left.windows.into_iter().map(cut).collect()
}
