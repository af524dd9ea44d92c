//! A strict snowflake is a strict counter of *positions*, which skips ahead to keep up with the clock.
//!
//! A position is a tick and a sequence value, as one number. Each is printed as one ID, so positions that are unique
//! and rise give IDs that do.

use std::time::Duration;

use fahao_core::{Result, SnowflakeSpec};

use super::counters::Counter;
use super::margins::{MAX_SKEW_MS, TimeFloor};
use super::moves::Snapshot;
use super::run::{Drawn, Run};
use super::window::Ticks;

#[derive(Clone, Copy)]
pub(crate) struct Positions<'a> {
    spec: &'a SnowflakeSpec,
    ticks: Ticks,
    bits: u32,
}

/// The tick at which a term began, and when in elapsed time.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outset {
    tick: u64,
    elapsed_us: u64,
}

impl<'a> Positions<'a> {
    pub(crate) fn of(spec: &'a SnowflakeSpec) -> Self {
        Self { spec, ticks: Ticks::of(spec), bits: spec.layout.sequence_bits() }
    }

    /// The first position of `tick`, or one past the last of all.
    fn start_of(&self, tick: u64) -> u64 {
        tick.min(self.ticks.last + 1) << self.bits
    }

    pub(crate) fn at(&self, unix_ms: i64) -> u64 {
        self.start_of(self.ticks.at(unix_ms))
    }

    pub(crate) fn time_of(&self, position: u64) -> i64 {
        self.ticks.start_ms(position >> self.bits)
    }

    pub(crate) fn last(&self) -> u64 {
        self.start_of(u64::MAX) - 1
    }

    /// How many positions so long a time has, in whole ticks.
    pub(crate) fn within(&self, time: Duration) -> u64 {
        self.start_of((time.as_millis() as u64).div_ceil(self.ticks.tick_ms))
    }

    /// The most IDs that are drawn at once, since a batch may reach past `max_drift` by its own length.
    pub(crate) fn largest_batch(&self) -> u64 {
        self.within(self.longest_batch())
    }

    fn longest_batch(&self) -> Duration {
        self.spec.max_drift.max(Duration::from_secs(1)).max(Duration::from_millis(self.ticks.tick_ms))
    }

    /// How far ahead of the clock a grant may end: the drift, a batch drawn, one waiting, and the window.
    pub(super) fn reach(&self) -> Duration {
        self.spec.max_drift + 2 * self.longest_batch() + self.spec.lease.unwrap_or_default()
    }

    /// Every position from `next` on that the clock has not passed, and that no lost owner can have had.
    pub(super) fn free(&self, snapshot: &Snapshot, stored: Counter, next: u64, now_ms: i64) -> Result<Run> {
        let generator = snapshot.generator();
        let floor = TimeFloor::of(&snapshot.identity, generator, self.spec);
        // The floor goes by the clock, and an owner whose clock was ahead has left the mark above it.
        let is_owed = snapshot.token(0).is_some() && stored.owes_margin(snapshot);
        let lead = Duration::from_millis(MAX_SKEW_MS as u64) + self.reach();
        let next = if is_owed { stored.next.saturating_add(self.within(lead)) } else { next };
        let first = rule!("timestamp-mark", next).max(self.start_of(floor.tick)).max(self.at(now_ms));
        self.ticks.check(&generator.name, now_ms, first >> self.bits)?;
        Ok(Run { first, count: self.last() + 1 - first, step: 1, period: 0 })
    }

    pub(crate) fn outset(&self, first: u64, elapsed_us: u64) -> Outset {
        Outset { tick: first >> self.bits, elapsed_us }
    }

    /// How long it is until `count` positions from `first` may be issued.
    ///
    /// A term that began ahead of the clock, above its predecessor's window, goes on at half speed at most.
    pub(crate) fn wait(&self, first: u64, count: u64, outset: Outset, now: (i64, u64)) -> Duration {
        let (now_ms, elapsed_us) = now;
        let (first_tick, last_tick) = (first >> self.bits, (first + count - 1) >> self.bits);
        let drift = self.spec.max_drift.as_millis() as u64 / self.ticks.tick_ms;
        let tick = first_tick.min(last_tick.saturating_sub(drift));
        let by_clock_ms = self.ticks.start_ms(tick).saturating_sub(now_ms).max(0) as u64;
        let by_outset_us = first_tick.saturating_sub(outset.tick).saturating_mul(2000 * self.ticks.tick_ms);
        let by_outset_us = by_outset_us.saturating_sub(elapsed_us.saturating_sub(outset.elapsed_us));
        Duration::from_millis(by_clock_ms).min(Duration::from_micros(by_outset_us))
    }

    /// The same for a process that is no owner, and commits each draw by itself.
    pub(crate) fn wait_unowned(&self, first: u64, count: u64, now_ms: i64) -> Duration {
        let at_half_speed_us = (u128::from(count) * u128::from(2000 * self.ticks.tick_ms)) >> self.bits;
        self.wait(first, count, Outset::default(), (now_ms, 0))
            .min(Duration::from_micros(at_half_speed_us as u64))
    }

    /// Adds the raw IDs of `positions` to `out`.
    #[inline]
    pub(crate) fn print(&self, mut positions: Run, out: &mut Drawn) {
        let layout = &self.spec.layout;
        let fixed = layout.constants() | layout.place_worker(self.spec.workers.nth(0).unwrap_or_default());
        while positions.count > 0 {
            let (tick, sequence) = (positions.first >> self.bits, positions.first & ((1 << self.bits) - 1));
            let count = positions.take((1 << self.bits) - sequence).count;
            let first = fixed | tick << layout.time_shift() | sequence << layout.sequence_shift();
            out.push(Run { first, count, step: 1 << layout.sequence_shift(), period: 0 });
        }
    }
}
