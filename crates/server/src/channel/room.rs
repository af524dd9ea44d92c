//! Room in the budget for a large reply. It is taken before the IDs are drawn, so a call that waits holds none.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fahao_core::{Error, Result};

use super::budget::Budget;
use super::buffers::Channel;

/// A reply up to this size waits for nothing.
pub(crate) const SMALL_BYTES: usize = 4 << 10;

/// A reply over this size waits for its turn, and may use only half of the budget, which leaves room for smaller ones.
const LARGE_BYTES: usize = 64 << 10;

/// Stands for a reply in the budget, until the reply itself is charged.
#[derive(Default)]
pub(crate) struct Room(Option<(Arc<Budget>, usize)>);

impl Drop for Room {
    #[inline]
    fn drop(&mut self) {
        if let Some((budget, bytes)) = &self.0 {
            budget.add(-(*bytes as isize));
        }
    }
}

/// Counts as waiting until it is dropped.
struct Waiting<'a>(&'a Budget);

impl<'a> Waiting<'a> {
    fn new(budget: &'a Budget) -> Self {
        budget.waiting.fetch_add(1, Relaxed);
        Self(budget)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waiting.fetch_sub(1, Relaxed);
    }
}

impl Channel {
    /// Waits for room, and a turn, for a reply of about `bytes`. It fails if no room comes within `patience`.
    #[inline]
    pub async fn room_for(&self, bytes: usize, patience: Duration) -> Result<Room> {
        if bytes <= SMALL_BYTES {
            Ok(Room(None))
        } else {
            Box::pin(self.wait_for_room(bytes, patience)).await
        }
    }

    async fn wait_for_room(&self, bytes: usize, patience: Duration) -> Result<Room> {
        let (budget, is_large) = (&self.commons.budget, bytes > LARGE_BYTES);
        let ceiling = budget.limit() / 4 * if is_large { 2 } else { 3 };
        // A reply that is larger than a small budget allows still goes, alone.
        let charged = bytes.min(budget.limit() / 8 * 3);
        let (began, mut waiting) = (Instant::now(), None);
        while !budget.add_within(charged, ceiling) {
            if began.elapsed() >= patience || self.is_closed() {
                return Err(Error::unavailable(
                    "this node has no memory free for so large a reply: ask for fewer IDs at once, or raise \
                     `limits.buffer_bytes`",
                ));
            }
            waiting.get_or_insert_with(|| Waiting::new(budget));
            // A newcomer looks more often, so it is not stuck behind a crowd of clients that never read.
            let pause = (began.elapsed() / 4).clamp(Duration::from_millis(1), Duration::from_millis(500));
            tokio::time::sleep(pause).await;
        }
        drop(waiting);
        let room = Room(Some((budget.clone(), charged)));
        if is_large {
            self.commons.take_turn(bytes).await;
        }
        Ok(room)
    }
}
