//! What keeps a format one to one, and how long it stays so.

use std::ops::RangeInclusive;

use super::{Format, Unit};
use crate::calendar::Zone;
use crate::time::{Civil, DAY_MS};
use crate::{Error, Layout, Reset, Result};

/// 2026-01-01. No generator issued before it, so earlier changes of a zone's offset do not count.
const STEADY_FROM_MS: i64 = 1_767_225_600_000;
const TIME_OF_DAY: [Unit; 4] = [Unit::Hour, Unit::Minute, Unit::Second, Unit::Milli];

impl Format {
    /// A format that prints the whole period and nothing finer.
    pub fn for_sequence(text: &str, reset: Reset, zone: Zone) -> Result<Self> {
        let format = Self::parse(text, None, zone)?;
        if reset == Reset::Never {
            if format.has_date {
                return Err(Error::invalid(
                    "a sequence's date is its period: set `reset` to daily, monthly or yearly, or remove {date}",
                ));
            }
            return Ok(format);
        }
        let cure = format!("with `reset = \"{reset}\"`, use {{date:{}}}", Self::date_for(reset));
        let needed = [(Unit::Month, reset != Reset::Yearly), (Unit::Day, reset == Reset::Daily)];
        if !format.prints_year() || needed.iter().any(|&(unit, needed)| needed && !format.prints(unit)) {
            return Err(Error::invalid(format!(
                "it does not print the whole period, so IDs would repeat: {cure}"
            )));
        }
        if format.prints_time_of_day() || needed.iter().any(|&(unit, needed)| !needed && format.prints(unit))
        {
            return Err(Error::invalid(format!(
                "its date is finer than the period, which is all that an ID holds: {cure}"
            )));
        }
        Ok(format)
    }

    /// A format whose number, or whose date and tail, give back the whole snowflake.
    pub fn for_snowflake(text: &str, layout: &Layout, zone: Zone) -> Result<Self> {
        let mut format = Self::parse(text, Some(layout), zone)?;
        if format.prints_time_of_day() {
            // The offset is what gets stored, so that new zone data can never repeat an hour.
            format.zone = format.zone.steady_from(STEADY_FROM_MS).ok_or_else(|| {
                Error::invalid(format!(
                    "it prints the time of day in {}, whose clocks change and repeat an hour: \
                     set `timezone` to UTC or an offset such as +01:00",
                    format.zone.name()
                ))
            })?;
        }
        format.century_from = format.zone.civil(layout.epoch_ms()).year;
        if format.prints_tail() {
            let (finest, date) = match layout.tick_ms() {
                ..1000 => (4, "%Y%m%d%H%M%S%3f"),
                1000..60_000 => (3, "%Y%m%d%H%M%S"),
                60_000..3_600_000 => (2, "%Y%m%d%H%M"),
                _ => (1, "%Y%m%d%H"),
            };
            let mut needed = [Unit::Month, Unit::Day].iter().chain(&TIME_OF_DAY[..finest]);
            if !format.prints_year() || !needed.all(|&unit| format.prints(unit)) {
                return Err(Error::invalid(format!(
                    "{{tail}} leaves out the time, and the date does not tell every tick apart, so IDs would repeat: \
                     use {{date:{date}}}, or a longer `tick`"
                )));
            }
        }
        Ok(format)
    }

    /// The date pattern that prints a whole period.
    pub fn date_for(reset: Reset) -> &'static str {
        match reset {
            Reset::Yearly => "%Y",
            Reset::Monthly => "%Y%m",
            Reset::Daily | Reset::Never => "%Y%m%d",
        }
    }

    /// The highest number that fits.
    pub fn highest(&self) -> u64 {
        if self.number.width == 0 || self.number.is_tail {
            return u64::MAX;
        }
        self.number
            .alphabet
            .radix()
            .checked_pow(self.number.width as u32)
            .map_or(u64::MAX, |values| values - 1)
    }

    /// The years that the date tells apart.
    pub fn years(&self) -> RangeInclusive<i64> {
        if self.prints(Unit::Year) { 1970..=9999 } else { self.century_from..=self.century_from + 99 }
    }

    /// The last tick whose date fits and, where uniqueness rests on it, is like no earlier one.
    pub fn last_tick(&self, layout: &Layout) -> u64 {
        if !self.has_date {
            return u64::MAX;
        }
        let last_year = if self.prints_tail() { *self.years().end() } else { 9999 };
        let end = Civil::date(last_year + 1, 1, 1).to_ms();
        let end = end - self.zone.offset_ms(end - DAY_MS);
        (end - 1 - layout.epoch_ms()) as u64 / layout.tick_ms()
    }

    fn prints_year(&self) -> bool {
        self.prints(Unit::Year) || self.prints(Unit::ShortYear)
    }

    fn prints_time_of_day(&self) -> bool {
        TIME_OF_DAY.iter().any(|&unit| self.prints(unit))
    }
}
