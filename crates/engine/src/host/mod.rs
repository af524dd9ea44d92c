//! What the engine takes from the machine: time, randomness, a folder and somewhere to run.
//!
//! Each is a seam, so that a seeded simulation can run the real engine.

mod changes;
mod clock;
mod coarse_clock;
mod context;
mod folder;
mod fork;
mod task;
mod timeline;

use std::pin::Pin;
use std::sync::Arc;

pub(crate) use changes::{changes, note_change};
pub use clock::{Clock, SystemClock};
pub(crate) use coarse_clock::CoarseTime;
pub(crate) use context::{CALL_DEADLINE, Context, Now, too_late};
pub(crate) use folder::DiskFolder;
pub use folder::Folder;
pub use fork::Process;
pub use task::Task;
pub(crate) use task::{EngineThread, block_on};
pub use timeline::ClockStatus;

/// Work for the background.
pub type Job = Pin<Box<dyn Future<Output = ()> + Send>>;

/// A stand-in for the machine. With one, the engine starts no thread and runs on the current tokio runtime.
#[derive(Clone)]
pub struct Host {
    /// The machine's clocks.
    pub clock: Arc<dyn Clock>,
    /// Seeds every random choice, tokens included: no two engines may share one.
    pub seed: u64,
    /// Runs a job in the background.
    pub spawn: Arc<dyn Fn(Job) + Send + Sync>,
    /// The data folder.
    pub folder: Option<Arc<dyn Folder>>,
}
