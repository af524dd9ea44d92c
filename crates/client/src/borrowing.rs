//! A snowflake that cannot get a worker number asks nodes for its IDs, until its refill task gets one.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::Error;

const HOLDING: u8 = 0;
/// The last claim failed. An earlier window may still serve.
const REFUSED: u8 = 1;
const BORROWING: u8 = 2;

/// Which of two sources a call tries. Either is safe at any time.
#[derive(Default)]
pub(crate) struct Borrowing(AtomicU8);

impl Borrowing {
    #[inline]
    pub fn is_on(&self) -> bool {
        self.0.load(Relaxed) == BORROWING
    }

    pub fn note_window(&self) {
        self.0.store(HOLDING, Relaxed);
    }

    pub fn note_failed_claim(&self, error: &Error) {
        match error.is_retryable() {
            true => _ = self.0.fetch_max(REFUSED, Relaxed),
            // Callers must meet what no retry can cure, such as a grant that overlaps.
            false => self.0.store(HOLDING, Relaxed),
        }
    }

    /// Whether a call that failed in this process should go to a node. If so, later calls go straight there.
    #[cold]
    pub fn begins_after(&self, error: &Error) -> bool {
        error.is_retryable() && self.0.compare_exchange(REFUSED, BORROWING, Relaxed, Relaxed) != Err(HOLDING)
    }
}
