//! Instants and durations as text.

use std::time::Duration;

use crate::format::digits::write_decimal;
use crate::words::quoted;
use crate::{Error, Result, reason};

pub(crate) const DAY_MS: i64 = 86_400_000;
pub(crate) const HOUR_MS: i64 = 3_600_000;
const UNITS: [(&str, u64); 5] = [("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];

/// Reads a duration such as `250ms`, `2s`, `1h30m` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let read = || {
        let mut rest = text.trim();
        if rest == "0" {
            return Some(0);
        }
        let mut total = 0u64;
        loop {
            let (number, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
            let after = after.trim_start();
            let (unit, after) =
                after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
            let (_, unit_ms) = UNITS.iter().find(|(name, _)| *name == unit)?;
            total = total.checked_add(number.parse::<u64>().ok()?.checked_mul(*unit_ms)?)?;
            rest = after.trim_start();
            if rest.is_empty() {
                return Some(total);
            }
        }
    };
    read().map(Duration::from_millis).ok_or_else(|| {
        Error::invalid(reason!(
            bad_duration,
            "{text} is not a duration: write a whole number and a unit (ms, s, m, h or d), such as \"15m\"",
            text = quoted(text)
        ))
    })
}

/// Prints whole milliseconds in the largest unit that divides them, as [`parse_duration`] reads.
pub fn format_duration(duration: Duration) -> String {
    let ms = duration.as_millis();
    if ms == 0 {
        return "0s".to_owned();
    }
    // One day reads better as "24h".
    let fits =
        |&&(name, unit): &&(&str, u64)| ms.is_multiple_of(unit.into()) && (name != "d" || ms > unit.into());
    let (name, unit) = UNITS.iter().find(fits).unwrap_or(&("ms", 1));
    format!("{}{name}", ms / u128::from(*unit))
}

/// Reads RFC 3339, a bare date (midnight UTC) or Unix milliseconds, as Unix milliseconds.
pub fn parse_time(text: &str) -> Result<i64> {
    let text = text.trim();
    if let Ok(unix_ms) = text.parse() {
        return Ok(unix_ms);
    }
    let parsed = match text.len() {
        10 => format!("{text}T00:00:00Z").parse::<jiff::Timestamp>(),
        _ => text.parse(),
    };
    parsed.map(|instant| instant.as_millisecond()).map_err(|_| {
        Error::invalid(reason!(
            bad_time,
            "{text} is not a time: write RFC 3339 with an offset, such as 2026-01-01T00:00:00Z, or Unix \
             milliseconds",
            text = quoted(text)
        ))
    })
}

/// Prints an instant in UTC, such as `2023-11-14T22:13:20.999Z`.
pub fn format_time(unix_ms: i64) -> String {
    let mut out = Vec::with_capacity(24);
    write_time(unix_ms, &mut out);
    String::from_utf8_lossy(&out).into_owned()
}

pub(crate) fn write_time(unix_ms: i64, out: &mut Vec<u8>) {
    let at = Civil::from_ms(unix_ms);
    if (0..=9999).contains(&at.year) {
        write_decimal(at.year.unsigned_abs(), 4, out);
    } else {
        out.push(if at.year < 0 { b'-' } else { b'+' });
        write_decimal(at.year.unsigned_abs(), 6, out);
    }
    let parts =
        [(b'-', at.month), (b'-', at.day), (b'T', at.hour()), (b':', at.minute()), (b':', at.second())];
    for (separator, value) in parts {
        out.extend_from_slice(&[separator, b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]);
    }
    out.push(b'.');
    write_decimal(at.milli().into(), 3, out);
    out.push(b'Z');
}

/// A Gregorian date and time in no zone. Wide layouts and foreign IDs reach past the year 9999,
/// where `jiff` stops, so this covers every `i64` of milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Civil {
    pub year: i64,
    pub month: u32,
    pub day: u32,
    pub ms_of_day: u32,
}

/// Years are counted from 1 March, so that the leap day comes last, in eras of 400 years.
const ERA_DAYS: i64 = 146_097;
const DAYS_BEFORE_1970: i64 = 719_468;

impl Civil {
    pub fn date(year: i64, month: u32, day: u32) -> Self {
        Self { year, month, day, ms_of_day: 0 }
    }

    pub fn from_ms(ms: i64) -> Self {
        let days = ms.div_euclid(DAY_MS) + DAYS_BEFORE_1970;
        let of_era = days.rem_euclid(ERA_DAYS) as u32;
        let year = (of_era - of_era / 1460 + of_era / 36_524 - of_era / 146_096) / 365;
        let of_year = of_era - (365 * year + year / 4 - year / 100);
        let from_march = (5 * of_year + 2) / 153;
        Self {
            year: days.div_euclid(ERA_DAYS) * 400 + i64::from(year) + i64::from(from_march >= 10),
            month: (from_march + 2) % 12 + 1,
            day: of_year - (153 * from_march + 2) / 5 + 1,
            ms_of_day: ms.rem_euclid(DAY_MS) as u32,
        }
    }

    pub fn to_ms(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let of_era = year.rem_euclid(400);
        let of_year = i64::from((153 * ((self.month + 9) % 12) + 2) / 5 + self.day) - 1;
        let days = year.div_euclid(400) * ERA_DAYS + 365 * of_era + of_era / 4 - of_era / 100 + of_year;
        (days - DAYS_BEFORE_1970) * DAY_MS + i64::from(self.ms_of_day)
    }

    /// Whether the calendar has this day, and the day this time.
    pub fn is_real(self) -> bool {
        Self::from_ms(self.to_ms()) == self
    }

    /// The year and week of ISO 8601, which are those of the week's Thursday.
    pub fn iso_week(self) -> (i64, u32) {
        let days = self.to_ms().div_euclid(DAY_MS);
        let thursday_ms = (days + 3).div_euclid(7) * 7 * DAY_MS;
        let year = Self::from_ms(thursday_ms).year;
        (year, ((thursday_ms - Self::date(year, 1, 1).to_ms()) / (7 * DAY_MS)) as u32 + 1)
    }

    pub fn hour(self) -> u32 {
        self.ms_of_day / 3_600_000
    }

    pub fn minute(self) -> u32 {
        self.ms_of_day / 60_000 % 60
    }

    pub fn second(self) -> u32 {
        self.ms_of_day / 1000 % 60
    }

    pub fn milli(self) -> u32 {
        self.ms_of_day % 1000
    }
}
