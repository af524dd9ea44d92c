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
    let round = |_| trials.iter().map(|trial| trial()).collect();
    Ok(without_drift(&(0..rounds).map(round).collect::<Result<Vec<_>>>()?))
}

/// Each column's median, once every round has been scaled to the pace of the middle one.
///
/// Plain medians could come from different rounds, and their ratio would then measure the drift.
fn without_drift<const N: usize>(rounds: &[Vec<f64>]) -> [f64; N] {
    let pace = |round: &Vec<f64>| round.iter().product::<f64>().powf(1.0 / N as f64);
    let usual = median(rounds.iter().map(pace).collect());
    std::array::from_fn(|trial| {
        median(rounds.iter().map(|round| round[trial] * usual / pace(round)).collect())
    })
}

/// Nanoseconds a call, over all threads' calls. Each thread makes `calls` calls to what `prepare` gives it.
pub fn nanos<F: FnMut() -> u64>(threads: u64, calls: u64, prepare: impl Fn(u64) -> F + Sync) -> Result<f64> {
    let clock = if BY_CPU_TIME.load(Relaxed) { libc::CLOCK_THREAD_CPUTIME_ID } else { libc::CLOCK_MONOTONIC };
    let (together, prepare) = (&Barrier::new(threads as usize), &prepare);
    let run = move |thread| {
        let mut call = prepare(thread);
        pin_to(thread as usize);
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

/// Left alone, two short loops may share a core, and then never contend.
pub fn pin_to(core: usize) {
    // SAFETY: all zeroes is an empty set, and the calls touch only that set.
    let failed = unsafe {
        let mut cores = std::mem::zeroed();
        libc::CPU_SET(core, &mut cores);
        libc::sched_setaffinity(0, size_of_val(&cores), &cores)
    };
    assert_eq!(failed, 0, "cannot run on core {core}");
}

pub fn seconds_on(clock: libc::clockid_t) -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes only to `time`.
    let failed = unsafe { libc::clock_gettime(clock, &mut time) };
    assert_eq!(failed, 0, "cannot read a clock");
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_machine_that_slows_down_within_a_round_does_not_move_the_ratio() {
        let [ours, peer] = super::without_drift(&[vec![1.0, 4.0], vec![1.0, 9.0], vec![4.0, 16.0]]);
        assert_eq!((ours, peer), (1.5, 6.0));
    }
}
