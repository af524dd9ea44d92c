//! A snowflake's time: its ticks, and windows of them.

use fahao_core::{Error, Result, SUCCESSOR, SnowflakeSpec, format_time, reason};
use serde::{Deserialize, Serialize};

/// Ticks of one worker number that are the holder's alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// The worker number.
    pub worker: u64,
    /// The first tick.
    pub from: u64,
    /// The tick after the last.
    pub until: u64,
    /// Proves the grant at an extension or a give-back.
    pub receipt: String,
}

/// The time that a snowflake asks for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct WindowRequest {
    /// The asker's time.
    pub now_ms: i64,
    /// How far past that the window should reach.
    pub length_ms: u64,
}

/// Converts between a layout's ticks and Unix time.
#[derive(Clone, Copy)]
pub(crate) struct Ticks {
    epoch_ms: i64,
    pub(crate) tick_ms: u64,
    pub(crate) last: u64,
}

impl Ticks {
    pub(crate) fn of(spec: &SnowflakeSpec) -> Self {
        Self { epoch_ms: spec.layout.epoch_ms(), tick_ms: spec.layout.tick_ms(), last: spec.last_tick }
    }

    /// The tick that holds `unix_ms`; 0 before the epoch.
    pub(crate) fn at(&self, unix_ms: i64) -> u64 {
        unix_ms.saturating_sub(self.epoch_ms).max(0) as u64 / self.tick_ms
    }

    pub(crate) fn start_ms(&self, tick: u64) -> i64 {
        self.epoch_ms.saturating_add_unsigned(tick.saturating_mul(self.tick_ms))
    }

    /// Refuses a time before the layout's life or a tick after it.
    pub(crate) fn check(&self, name: &str, now_ms: i64, tick: u64) -> Result<()> {
        if now_ms < self.epoch_ms {
            let (now, epoch) = (format_time(now_ms), format_time(self.epoch_ms));
            return Err(Error::unavailable(reason!(
                before_epoch,
                "the time, {now}, is before the epoch of \"{name}\", {epoch}; check this machine's clock",
                now,
                name,
                epoch
            )));
        }
        if tick > self.last {
            return Err(Error::exhausted(reason!(
                layout_ended,
                "the layout of \"{name}\" ran out of time at {end}; {SUCCESSOR}. Another epoch, tick or \
                 layout alone would repeat them",
                name,
                end = format_time(self.start_ms(self.last + 1))
            )));
        }
        Ok(())
    }

    /// Where a window that opens at `from` should end.
    pub(super) fn until(&self, from: u64, request: WindowRequest) -> u64 {
        let length = request.length_ms.div_ceil(self.tick_ms);
        from.max(self.at(request.now_ms)).saturating_add(length).min(self.last) + 1
    }
}
