//! One counter for the whole process, which moves whenever a thread's block of IDs may have gone bad: at a
//! fork, a beat of a pulse, or a change of any generator's terms. While it stands still, a block needs no check.

use std::sync::atomic::{AtomicU64, Ordering};

static STIRS: AtomicU64 = AtomicU64::new(0);

/// Call after making the change.
pub(crate) fn stir() {
    STIRS.fetch_add(1, Ordering::Release);
}

/// Read before checking a block.
#[inline]
pub(crate) fn stirs() -> u64 {
    STIRS.load(Ordering::Acquire)
}
