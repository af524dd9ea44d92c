//! Elapsed time for the price of one load, while a generator is busy enough to need it.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::Duration;

use super::{Clock, SystemClock, stir};

const BEAT: Duration = Duration::from_micros(500);
const BEATS_BEFORE_REST: u32 = 40;
const AT_REST: u64 = u64::MAX - 1;

/// A thread that publishes the elapsed time, and rests when nobody asks.
#[derive(Default)]
pub(crate) struct Pulse {
    pub(super) beat: Arc<Beat>,
    thread: OnceLock<Option<Thread>>,
}

/// What the pulse publishes.
pub(crate) struct Beat {
    elapsed_us: AtomicU64,
    wanted: AtomicBool,
    ended: AtomicBool,
}

impl Default for Beat {
    fn default() -> Self {
        Self { elapsed_us: AT_REST.into(), wanted: false.into(), ended: false.into() }
    }
}

impl Beat {
    /// True if the pulse shows `elapsed_us` to be still to come. At rest it shows that only of `u64::MAX`.
    #[inline]
    pub(crate) fn is_before(&self, elapsed_us: u64) -> bool {
        self.elapsed_us.load(Ordering::Relaxed) < elapsed_us
    }

    fn publish(&self, elapsed_us: u64) {
        self.elapsed_us.store(elapsed_us, Ordering::Relaxed);
        stir();
    }
}

impl Pulse {
    /// Keeps the pulse beating for the next few milliseconds.
    pub(crate) fn quicken(&self) {
        if self.beat.wanted.swap(true, Ordering::Relaxed) {
            return;
        }
        let thread = self.thread.get_or_init(|| {
            let beat = self.beat.clone();
            // Without the thread, callers read the clock themselves.
            let spawned = thread::Builder::new().name("fahao-pulse".into()).spawn(move || run(&beat));
            spawned.ok().map(|handle| handle.thread().clone())
        });
        thread.iter().for_each(Thread::unpark);
    }
}

fn run(beat: &Beat) {
    while !beat.ended.load(Ordering::Relaxed) {
        while beat.wanted.swap(false, Ordering::Relaxed) {
            for _ in 0..BEATS_BEFORE_REST {
                beat.publish(SystemClock.elapsed_us());
                thread::sleep(BEAT);
            }
        }
        beat.publish(AT_REST);
        thread::park();
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        self.beat.ended.store(true, Ordering::Relaxed);
        self.thread.get().into_iter().flatten().for_each(Thread::unpark);
    }
}
