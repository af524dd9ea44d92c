//! From times and fields back to IDs.

use std::ops::RangeInclusive;

use super::{Layout, Role};
use crate::{Error, MAX_ID, Result, format_time, low_bits, reason};

impl Layout {
    /// The ID with that time and those fields. It is not issued: a generator may issue the same one.
    /// Worker and sequence default to 0, and constants to their values.
    pub fn compose(&self, unix_ms: i64, fields: &[(&str, u64)]) -> Result<u64> {
        let (placed, filled) = self.place_values(fields, |field| field.role != Role::Time)?;
        Ok(self.0.time.place(self.tick_at(unix_ms)?) | placed | self.0.constants & !filled)
    }

    /// The lowest and highest ID that can bear a time from `from_ms` to `to_ms`, both included.
    pub fn range(&self, from_ms: i64, to_ms: i64) -> Result<RangeInclusive<u64>> {
        let mut above_time = self.0.fields.iter().take_while(|field| field.role != Role::Time);
        if let Some(field) =
            above_time.find(|field| field.slot.bits > 0 && !matches!(field.role, Role::Constant(_)))
        {
            return Err(Error::invalid(format!(
                "`{0}` lies above time, so a span of time is not one range of IDs: \
                 make it a constant, as in {0}:{1}=0, to get the range for one value",
                field.name, field.slot.bits
            )));
        }
        if from_ms > to_ms {
            return Err(Error::invalid("the span ends before it begins: swap the two times"));
        }
        let first = self.tick_at(from_ms.max(self.epoch_ms()))?;
        let last = self.tick_at(to_ms.min(self.time_of(self.last_tick())))?;
        let below = low_bits(self.time_shift());
        let above = self.0.constants & !below;
        Ok(above | self.0.time.place(first)..=above | self.0.time.place(last) | below)
    }

    pub(super) fn last_tick(&self) -> u64 {
        self.last_tick_within(MAX_ID).unwrap_or(0)
    }

    fn tick_at(&self, unix_ms: i64) -> Result<u64> {
        let tick = unix_ms.abs_diff(self.epoch_ms()) / self.tick_ms();
        if unix_ms < self.epoch_ms() || tick > self.last_tick() {
            return Err(Error::invalid(reason!(
                time_outside_layout,
                "{time} is outside this layout's life: use a time from {first} to {last}",
                time = format_time(unix_ms),
                first = format_time(self.epoch_ms()),
                last = format_time(self.time_of(self.last_tick()))
            )));
        }
        Ok(tick)
    }
}
