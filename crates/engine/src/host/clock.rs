use std::time::{SystemTime, UNIX_EPOCH};

/// A machine's two clocks, in microseconds.
pub trait Clock: Send + Sync + 'static {
    /// Unix time as the machine believes it. It may step either way.
    fn wall_us(&self) -> i64;
    /// Time since boot. It never goes back, and it counts suspension.
    fn elapsed_us(&self) -> u64;
}

/// The operating system's clocks, read through libc.
#[derive(Clone, Copy, Debug)]
pub struct SystemClock;

impl Clock for SystemClock {
    fn wall_us(&self) -> i64 {
        match SystemTime::now().duration_since(UNIX_EPOCH) {
            Ok(since) => since.as_micros() as i64,
            Err(before) => -(before.duration().as_micros() as i64),
        }
    }

    #[cfg(unix)]
    fn elapsed_us(&self) -> u64 {
        // `Instant` stops during suspension, which would let a lease outlive its term.
        #[cfg(any(target_os = "linux", target_os = "android"))]
        const CLOCK: libc::clockid_t = libc::CLOCK_BOOTTIME;
        #[cfg(not(any(target_os = "linux", target_os = "android")))]
        const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;

        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `now` is a valid timespec for the length of the call.
        unsafe { libc::clock_gettime(CLOCK, &mut now) };
        now.tv_sec as u64 * 1_000_000 + now.tv_nsec as u64 / 1_000
    }

    #[cfg(not(unix))]
    fn elapsed_us(&self) -> u64 {
        static START: std::sync::LazyLock<std::time::Instant> =
            std::sync::LazyLock::new(std::time::Instant::now);
        START.elapsed().as_micros() as u64
    }
}
