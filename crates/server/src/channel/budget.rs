//! `limits.buffer_bytes`: what all connections together may hold of requests and replies.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

/// How near the node is to its budget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Pressure {
    None,
    /// Half is in use, or a reply waits for room. Clients that do not read get no more answers.
    Tight,
    /// Seven eighths are in use. The last eighth is shared out evenly, and whoever holds more is closed.
    Full,
}

pub(crate) struct Budget {
    limit: usize,
    used: AtomicIsize,
    /// Replies that wait for room.
    pub(super) waiting: AtomicUsize,
}

impl Budget {
    pub fn new(limit: usize) -> Self {
        Self { limit, used: 0.into(), waiting: 0.into() }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    #[inline]
    pub fn used(&self) -> usize {
        self.used.load(Relaxed).max(0) as usize
    }

    /// What each of `connections` may hold however full the node is.
    pub fn allowance(&self, connections: usize) -> usize {
        self.limit / 8 / connections.max(1)
    }

    #[inline]
    pub fn pressure(&self) -> Pressure {
        match self.used() {
            used if used > self.limit / 8 * 7 => Pressure::Full,
            used if used > self.limit / 2 || self.waiting.load(Relaxed) > 0 => Pressure::Tight,
            _ => Pressure::None,
        }
    }

    pub(super) fn add(&self, bytes: isize) {
        self.used.fetch_add(bytes, Relaxed);
    }

    /// Adds `bytes`, unless the total would pass `ceiling`.
    pub(super) fn add_within(&self, bytes: usize, ceiling: usize) -> bool {
        let add = |used: isize| Some(used + bytes as isize).filter(|&total| total <= ceiling as isize);
        self.used.fetch_update(Relaxed, Relaxed, add).is_ok()
    }
}
