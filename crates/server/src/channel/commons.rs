//! What the connections of one thread share: spare buffers, an account with the budget, and turns at large work.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::budget::Budget;

const NEW_BUFFER_BYTES: usize = 512;
const SPARE_BUFFER_BYTES: usize = 4 << 10;
const SPARE_BUFFERS: usize = 512;

/// The budget is shared between cores, so smaller changes are added up here and posted once a round.
const POST_BYTES: usize = 32 << 10;

/// The large work that may begin in one round, in KiB of replies. Small calls are answered between rounds.
const ROUND_KIB: usize = 256;

pub(crate) struct Commons {
    pub budget: Arc<Budget>,
    unposted: Cell<isize>,
    spares: RefCell<Vec<Vec<u8>>>,
    turns: Semaphore,
}

impl Commons {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self { budget, unposted: 0.into(), spares: RefCell::default(), turns: Semaphore::new(ROUND_KIB) }
    }

    /// An empty buffer: the one last used, which is the likeliest to be in the processor's cache.
    #[inline]
    pub fn buffer(&self) -> Vec<u8> {
        self.spares.borrow_mut().pop().unwrap_or_else(|| Vec::with_capacity(NEW_BUFFER_BYTES))
    }

    #[inline]
    pub fn recycle(&self, mut buffer: Vec<u8>) {
        let mut spares = self.spares.borrow_mut();
        if (NEW_BUFFER_BYTES..=SPARE_BUFFER_BYTES).contains(&buffer.capacity())
            && spares.len() < SPARE_BUFFERS
        {
            buffer.clear();
            spares.push(buffer);
        }
    }

    #[inline]
    pub(super) fn charge(&self, bytes: isize) {
        self.unposted.update(|unposted| unposted + bytes);
        if self.unposted.get().unsigned_abs() > POST_BYTES {
            self.budget.add(self.unposted.take());
        }
    }

    /// Waits for the right to make about `bytes` of replies. Turns are first come, first served.
    pub async fn take_turn(&self, bytes: usize) {
        if let Ok(turn) = self.turns.acquire_many((bytes >> 10) as u32).await {
            turn.forget();
        }
    }

    /// Ends a round. Returns true if turns are still awaited, so the thread must not sleep.
    #[inline]
    pub fn end_round(&self) -> bool {
        if self.unposted.get() != 0 {
            self.budget.add(self.unposted.take());
        }
        let left = self.turns.available_permits();
        if left < ROUND_KIB {
            self.turns.add_permits(ROUND_KIB - left);
        }
        self.turns.available_permits() == 0
    }
}

impl Drop for Commons {
    fn drop(&mut self) {
        self.budget.add(self.unposted.take());
    }
}
