//! Elapsed time for the price of one load, while a generator is busy enough to need it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use super::{Clock, SystemClock};

const BEAT: Duration = Duration::from_micros(500);
const BEATS_BEFORE_REST: u32 = 40;

/// A thread that publishes the elapsed time, and rests when nobody asks.
#[derive(Default)]
pub(crate) struct Pulse {
    shared: Arc<Shared>,
    thread: OnceLock<Option<Thread>>,
}

struct Shared {
    elapsed_us: AtomicU64,
    wanted: AtomicBool,
    ended: AtomicBool,
}

impl Default for Shared {
    fn default() -> Self {
        Self { elapsed_us: u64::MAX.into(), wanted: false.into(), ended: false.into() }
    }
}

impl Pulse {
    /// The time at the last beat, or `u64::MAX` at rest, so that every deadline looks past.
    #[inline]
    pub(crate) fn elapsed_us(&self) -> u64 {
        self.shared.elapsed_us.load(Ordering::Relaxed)
    }

    /// Keeps the pulse beating for the next few milliseconds.
    pub(crate) fn quicken(&self) {
        if self.shared.wanted.swap(true, Ordering::Relaxed) {
            return;
        }
        let thread = self.thread.get_or_init(|| {
            let shared = self.shared.clone();
            // Without the thread, callers read the clock themselves.
            let spawned = thread::Builder::new().name("fahao-pulse".into()).spawn(move || beat(&shared));
            spawned.ok().map(|handle| handle.thread().clone())
        });
        thread.iter().for_each(Thread::unpark);
    }
}

fn beat(shared: &Shared) {
    while !shared.ended.load(Ordering::Relaxed) {
        while shared.wanted.swap(false, Ordering::Relaxed) {
            for _ in 0..BEATS_BEFORE_REST {
                shared.elapsed_us.store(SystemClock.elapsed_us(), Ordering::Relaxed);
                thread::sleep(BEAT);
            }
        }
        shared.elapsed_us.store(u64::MAX, Ordering::Relaxed);
        thread::park();
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        self.shared.ended.store(true, Ordering::Relaxed);
        self.thread.get().into_iter().flatten().for_each(Thread::unpark);
    }
}
