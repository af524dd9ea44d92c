//! Elapsed time for the price of one load, while a generator is busy enough to need it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use super::changes::note_change;
use super::clock::{Clock, SystemClock};

const TICK: Duration = Duration::from_micros(500);
const TICKS_BEFORE_REST: u32 = 40;
const AT_REST: u64 = u64::MAX - 1;

/// A thread that publishes the elapsed time, and rests when nobody asks.
#[derive(Default)]
pub(crate) struct CoarseClock {
    pub(super) time: Arc<CoarseTime>,
    thread: OnceLock<Option<Thread>>,
}

/// What the coarse clock publishes.
pub(crate) struct CoarseTime {
    elapsed_us: AtomicU64,
    wanted: AtomicBool,
    ended: AtomicBool,
}

impl Default for CoarseTime {
    fn default() -> Self {
        Self { elapsed_us: AT_REST.into(), wanted: false.into(), ended: false.into() }
    }
}

impl CoarseTime {
    /// True if the coarse clock shows `elapsed_us` to be still to come. At rest it shows that only of `u64::MAX`.
    #[inline]
    pub(crate) fn is_before(&self, elapsed_us: u64) -> bool {
        self.elapsed_us.load(Ordering::Relaxed) < elapsed_us
    }

    fn publish(&self, elapsed_us: u64) {
        self.elapsed_us.store(elapsed_us, Ordering::Relaxed);
        note_change();
    }
}

impl CoarseClock {
    /// Keeps the coarse clock running for the next few milliseconds.
    pub(crate) fn start(&self) {
        if self.time.wanted.swap(true, Ordering::Relaxed) {
            return;
        }
        let thread = self.thread.get_or_init(|| {
            let time = self.time.clone();
            // Without the thread, callers read the clock themselves.
            let spawned = thread::Builder::new().name("fahao-clock".into()).spawn(move || run(&time));
            spawned.ok().map(|handle| handle.thread().clone())
        });
        thread.iter().for_each(Thread::unpark);
    }
}

fn run(time: &CoarseTime) {
    while !time.ended.load(Ordering::Relaxed) {
        while time.wanted.swap(false, Ordering::Relaxed) {
            for _ in 0..TICKS_BEFORE_REST {
                time.publish(SystemClock.elapsed_us());
                thread::sleep(TICK);
            }
        }
        time.publish(AT_REST);
        thread::park();
    }
}

impl Drop for CoarseClock {
    fn drop(&mut self) {
        self.time.ended.store(true, Ordering::Relaxed);
        self.thread.get().into_iter().flatten().for_each(Thread::unpark);
    }
}
