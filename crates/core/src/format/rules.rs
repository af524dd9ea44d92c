//! What keeps a format one to one, and how long it stays so.

use std::ops::RangeInclusive;

use super::{Format, Part, Unit};
use crate::time::{Civil, DAY_MS};
use crate::zone::Zone;
use crate::{Calendar, Error, Layout, Reset, Result, reason};

const TIME_OF_DAY: [Unit; 4] = [Unit::Hour, Unit::Minute, Unit::Second, Unit::Milli];

impl Format {
    /// A sequence's format. Whether it tells periods apart is for the caller to ask.
    pub fn for_sequence(text: &str, zone: Zone) -> Result<Self> {
        Self::parse(text, None, zone)
    }

    /// Whether the date in an ID names its period.
    pub fn prints_period(&self, reset: Reset) -> bool {
        let below_year: &[Unit] = match reset {
            Reset::Never => return true,
            Reset::Weekly if self.prints_week() => return true,
            Reset::Yearly => &[],
            Reset::Monthly => &[Unit::Month],
            Reset::Daily | Reset::Weekly => &[Unit::Month, Unit::Day],
            Reset::Hourly => &[Unit::Month, Unit::Day, Unit::Hour],
        };
        self.prints_year() && below_year.iter().all(|&unit| self.prints(unit))
    }

    pub fn prints_week(&self) -> bool {
        self.prints(Unit::WeekYear) && self.prints(Unit::Week)
    }

    pub fn has_week(&self) -> bool {
        self.has_week
    }

    /// Whether its date can change within a period.
    pub fn is_finer_than(&self, reset: Reset) -> bool {
        use Unit::{Day, Hour, Month, ShortYear, Week, WeekYear, Year};
        let settled: &[Unit] = match reset {
            Reset::Never => &[],
            Reset::Yearly => &[Year, ShortYear],
            Reset::Monthly => &[Year, ShortYear, Month],
            Reset::Weekly => &[WeekYear, Week],
            Reset::Daily => &[Year, ShortYear, Month, Day, WeekYear, Week],
            Reset::Hourly => &[Year, ShortYear, Month, Day, WeekYear, Week, Hour],
        };
        self.parts.iter().any(|part| matches!(part, Part::Date(unit) if !settled.contains(unit)))
    }

    /// Two periods in which `number` prints alike, in words. For a format that does not print its period.
    pub fn repeat(&self, calendar: &Calendar, number: u64) -> Option<String> {
        /// Enough days for a date with no year to come round again.
        const DAYS: i64 = 800;
        let (from_ms, mut seen) = (Civil::date(2024, 1, 1).to_ms(), std::collections::HashMap::new());
        let times = (0..DAYS).flat_map(|day| [0, DAY_MS / 24].map(|hour| from_ms + day * DAY_MS + hour));
        for unix_ms in times {
            let (period, mut id) = (calendar.period_at(unix_ms), Vec::new());
            let date = calendar.printed(period, Some(calendar.local_ms(unix_ms)));
            self.write(number, 0, &self.printed(date), b"1", &mut id);
            let id = String::from_utf8_lossy(&id).into_owned();
            if let Some(earlier) = seen.insert(id.clone(), period).filter(|&earlier| earlier != period) {
                return Some(format!(
                    "{} and {} would both print {id}",
                    calendar.label(earlier)?,
                    calendar.label(period)?
                ));
            }
        }
        None
    }

    /// How many of the number's first characters are 0 in every ID, if none is above `highest`.
    pub fn constant_zeros(&self, highest: u64) -> usize {
        let needed = highest.checked_ilog(self.number.alphabet.radix()).unwrap_or(0) as usize + 1;
        self.number.width.saturating_sub(needed)
    }

    /// A format whose number, or whose date and tail, give back the whole snowflake.
    pub fn for_snowflake(text: &str, layout: &Layout, zone: Zone) -> Result<Self> {
        let mut format = Self::parse(text, Some(layout), zone)?;
        if format.prints_time_of_day() {
            format.zone = format.zone.steady().ok_or_else(|| {
                Error::invalid(reason!(
                    time_in_shifting_zone,
                    [timezone],
                    "it prints the time of day in {zone}, whose clocks change and repeat an hour: set \
                     `timezone` to UTC or an offset such as +01:00",
                    zone = format.zone.name()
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
                return Err(Error::invalid(reason!(
                    tail_needs_finer_date,
                    "{{tail}} leaves out the time, and the date does not tell every tick apart, so IDs \
                     would repeat: use {{date:{date}}}, or a longer `tick`",
                    date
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
            Reset::Weekly => "%G%V",
            Reset::Daily | Reset::Never => "%Y%m%d",
            Reset::Hourly => "%Y%m%d%H",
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
