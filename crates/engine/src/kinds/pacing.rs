//! Fair turns at a snowflake whose layout, and not the processor, limits how fast it issues.
//!
//! Left alone, calls race for each new tick. Large ones then split the ticks between them until all time out, and
//! a small one may lose every race. So large calls go one at a time, and let the small ones draw first.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Error, Result, reason};
use tokio::sync::{Mutex, MutexGuard};

use crate::host::CALL_DEADLINE;

/// How long a large call stands back for small ones that are due to wake.
const HEAD_START: Duration = Duration::from_millis(1);

/// The most that a node may issue in one tick, and a tick's length.
#[derive(Clone, Copy)]
pub(super) struct Ceiling {
    pub per_tick: u64,
    pub tick_ms: u64,
}

impl Ceiling {
    fn within(self, time: Duration) -> u64 {
        self.per_tick.saturating_mul((time.as_millis() as u64).div_ceil(self.tick_ms))
    }
}

#[derive(Default)]
pub(super) struct Pacing {
    turn: Mutex<()>,
    /// The IDs that waiting calls still lack: the small calls', and the large calls'.
    lacking: [AtomicU64; 2],
}

/// A call's place among those that wait.
pub(super) struct Place<'a> {
    pacing: &'a Pacing,
    is_large: bool,
    lacking: u64,
    _turn: Option<MutexGuard<'a, ()>>,
}

impl Pacing {
    /// Waits for the turn of a call that lacks `count` IDs. It fails at once if those ahead leave it no time.
    pub(super) async fn join(&self, name: &str, count: u64, ceiling: Ceiling) -> Result<Place<'_>> {
        let is_large = count > ceiling.within(Duration::from_millis(100));
        let ahead = self.lacking[usize::from(is_large)].fetch_add(count, Relaxed);
        let mut place = Place { pacing: self, is_large, lacking: count, _turn: None };
        if is_large && ahead > 0 && ahead + count > ceiling.within(CALL_DEADLINE) {
            let Ceiling { per_tick, tick_ms } = ceiling;
            return Err(Error::unavailable(reason!(
                layout_too_slow,
                "\"{name}\" can issue {per_tick} IDs every {tick_ms} ms on this node, and earlier calls \
                 wait for {ahead}; ask for fewer, or try again later or on another node",
                name,
                per_tick,
                tick_ms,
                ahead
            )));
        }
        if is_large {
            place._turn = Some(self.turn.lock().await);
        }
        Ok(place)
    }
}

impl Place<'_> {
    pub(super) fn now_lacks(&mut self, count: u64) {
        self.pacing.lacking[usize::from(self.is_large)].fetch_sub(self.lacking - count, Relaxed);
        self.lacking = count;
    }

    /// How much longer to wait, once a new tick has come.
    pub(super) fn stand_back(&self) -> Option<Duration> {
        (self.is_large && self.pacing.lacking[0].load(Relaxed) > 0).then_some(HEAD_START)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.now_lacks(0);
    }
}
