//! Tells a forked child from its parent for the price of one load.

use std::sync::atomic::{AtomicU64, Ordering};

use fahao_core::{Error, Result};

static FORKS: AtomicU64 = AtomicU64::new(0);

/// The process that something was made in.
#[derive(Clone, Copy, Debug)]
pub struct Process(u64);

impl Process {
    /// This process.
    pub fn current() -> Self {
        #[cfg(unix)]
        {
            extern "C" fn count_fork() {
                FORKS.fetch_add(1, Ordering::Relaxed);
                super::changes::note_change();
            }
            static WATCH: std::sync::Once = std::sync::Once::new();
            // SAFETY: the handler only touches atomics, which a child may do straight after `fork`.
            WATCH.call_once(|| unsafe {
                libc::pthread_atfork(None, None, Some(count_fork));
            });
        }
        Self(FORKS.load(Ordering::Relaxed))
    }

    /// Refuses a forked child.
    #[inline]
    pub fn check(self) -> Result<()> {
        if self.is_current() {
            return Ok(());
        }
        Err(Error::conflict(
            "this generator belongs to the parent process; open the store again after fork()",
        ))
    }

    /// False in a forked child.
    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Ordering::Relaxed)
    }
}
