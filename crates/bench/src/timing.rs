//! Interleaved repeats, and timed loops.

use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use anyhow::Result;

static BY_CPU_TIME: AtomicBool = AtomicBool::new(false);

/// One measurement, which can be repeated.
pub type Trial<'a> = &'a dyn Fn() -> Result<f64>;

/// Makes timed loops ignore the time that they spend off the CPU, waits for the store included.
pub fn use_cpu_time() {
    BY_CPU_TIME.store(true, Relaxed);
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Each trial's median. The trials take turns, so that a machine whose speed drifts treats all alike.
pub fn medians<const N: usize>(rounds: usize, trials: [Trial; N]) -> Result<[f64; N]> {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for (trial, samples) in trials.iter().zip(&mut samples) {
            samples.push(trial()?);
        }
    }
    Ok(samples.map(median))
}

/// Nanoseconds a call, over all threads' calls. Each thread makes `calls` calls to what `prepare` gives it.
pub fn nanos<F: FnMut() -> u64>(threads: u64, calls: u64, prepare: impl Fn(u64) -> F + Sync) -> Result<f64> {
    let clock = if BY_CPU_TIME.load(Relaxed) { libc::CLOCK_THREAD_CPUTIME_ID } else { libc::CLOCK_MONOTONIC };
    let (together, prepare) = (&Barrier::new(threads as usize), &prepare);
    let run = move |thread| {
        let mut call = prepare(thread);
        together.wait();
        let began = seconds_on(clock);
        for _ in 0..calls {
            black_box(call());
        }
        seconds_on(clock) - began
    };
    let slowest = thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|thread| scope.spawn(move || run(thread))).collect();
        running.into_iter().map(|thread| thread.join().expect("a timed loop failed")).fold(0.0, f64::max)
    });
    Ok(slowest * 1e9 / (threads * calls) as f64)
}

pub fn seconds_on(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    let failed = unsafe { libc::clock_gettime(clock, &mut time) };
    assert_eq!(failed, 0, "cannot read a clock");
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}
