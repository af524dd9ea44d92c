//! One counter for the whole process, which moves whenever a thread's block of IDs may have gone bad: at a
//! fork, a tick of a coarse clock, or a change of any generator's settings. While it stands still, a block needs no
//! check.

use std::sync::atomic::{AtomicU64, Ordering};

static CHANGES: AtomicU64 = AtomicU64::new(0);

/// Call after making the change.
pub(crate) fn note_change() {
    CHANGES.fetch_add(1, Ordering::Release);
}

/// Read before checking a block.
#[inline]
pub(crate) fn changes() -> u64 {
    CHANGES.load(Ordering::Acquire)
}
