//! Time zones, and the periods of a sequence that resets.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

use crate::time::{Civil, DAY_MS};
use crate::words::{nearest, quoted};
use crate::{Error, Reset, Result};

/// A time zone from the bundled data, so that nodes do not depend on their hosts' copies.
#[derive(Clone, Debug)]
pub(crate) struct Zone(TimeZone);

impl Zone {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.eq_ignore_ascii_case("utc") || text == "Z" {
            return Ok(Self(TimeZone::UTC));
        }
        let database = TimeZoneDatabase::bundled();
        let named = || database.get(text).ok().filter(|zone| zone.iana_name().is_some());
        parse_offset(text).map(TimeZone::fixed).or_else(named).map(Self).ok_or_else(|| {
            let names: Vec<String> = database.available().map(|name| name.to_string()).collect();
            let names: Vec<&str> =
                names.iter().map(String::as_str).filter(|name| name.contains('/')).collect();
            let example = nearest(text, &names).unwrap_or("Asia/Shanghai");
            Error::invalid(format!(
                "unknown time zone {}: use UTC, an IANA name such as {example}, or an offset such as +08:00",
                quoted(text)
            ))
        })
    }

    /// The one spelling of this zone.
    pub fn name(&self) -> String {
        let minutes = self.offset_ms(0) / 60_000;
        match self.0.iana_name() {
            Some(name) => name.to_owned(),
            None if minutes == 0 => "UTC".to_owned(),
            None => format!(
                "{}{:02}:{:02}",
                if minutes < 0 { '-' } else { '+' },
                minutes.abs() / 60,
                minutes.abs() % 60
            ),
        }
    }

    pub fn offset_ms(&self, unix_ms: i64) -> i64 {
        i64::from(self.0.to_offset(instant(unix_ms)).seconds()) * 1000
    }

    pub fn civil(&self, unix_ms: i64) -> Civil {
        Civil::from_ms(unix_ms.saturating_add(self.offset_ms(unix_ms)))
    }

    /// This zone as a bare offset, unless its offset changes after `unix_ms`.
    pub fn steady_from(&self, unix_ms: i64) -> Option<Self> {
        let offset = self.0.to_offset(instant(unix_ms));
        let steady = self.0.following(instant(unix_ms)).all(|change| change.offset() == offset);
        steady.then(|| Self(TimeZone::fixed(offset)))
    }

    /// The first instant of a day, even where daylight saving skips or repeats its midnight.
    fn start_of(&self, date: Civil) -> Option<i64> {
        let date =
            jiff::civil::Date::new(date.year.try_into().ok()?, date.month as i8, date.day as i8).ok()?;
        Some(self.0.to_timestamp(date.into()).ok()?.as_millisecond())
    }
}

fn instant(unix_ms: i64) -> Timestamp {
    Timestamp::from_second(unix_ms.div_euclid(1000)).unwrap_or(if unix_ms < 0 {
        Timestamp::MIN
    } else {
        Timestamp::MAX
    })
}

fn parse_offset(text: &str) -> Option<Offset> {
    let (sign, rest) = text.split_at_checked(1).filter(|(sign, _)| matches!(*sign, "+" | "-"))?;
    let (hours, minutes) = match rest.split_once(':') {
        Some(parts) => parts,
        None if rest.len() == 4 => rest.split_at_checked(2)?,
        None => (rest, "0"),
    };
    let number = |part: &str| part.parse::<u8>().ok().filter(|_| !part.starts_with('+')).map(i32::from);
    let seconds = number(hours).filter(|&h| h <= 18)? * 3600 + number(minutes).filter(|&m| m < 60)? * 60;
    Offset::from_seconds(if sign == "-" { -seconds } else { seconds }).ok()
}

/// Numbers the periods of a sequence: days, months or years since 1970 in its time zone.
#[derive(Clone, Debug)]
pub struct Calendar {
    reset: Reset,
    zone: Zone,
    first: u32,
    last: u32,
}

impl Calendar {
    /// When a period that never begins is said to begin. It leaves room for arithmetic.
    const NEVER_MS: i64 = i64::MAX / 4;

    /// A calendar over the years that the format can tell apart.
    pub(crate) fn new(reset: Reset, zone: Zone, years: RangeInclusive<i64>) -> Self {
        let mut calendar = Self { reset, zone, first: 0, last: u32::MAX };
        calendar.first = calendar.period_of(Civil::date(*years.start(), 1, 1));
        calendar.last = calendar.period_of(Civil::date(*years.end(), 12, 31));
        calendar
    }

    /// Whether there is more than one period.
    pub fn resets(&self) -> bool {
        self.reset != Reset::Never
    }

    /// The period that holds an instant. Outside the years that the format can tell apart, it is the
    /// nearest period inside them, whose counter carries on: no two periods ever print alike.
    pub fn period_at(&self, unix_ms: i64) -> u32 {
        if self.resets() {
            self.period_of(self.zone.civil(unix_ms.clamp(-DAY_MS, Self::NEVER_MS)))
        } else {
            0
        }
    }

    /// When a period begins, in Unix milliseconds. One past the last is millions of years away.
    pub fn start_of(&self, period: u32) -> i64 {
        if period > self.last {
            return Self::NEVER_MS;
        }
        if !self.resets() {
            return 0;
        }
        let date = self.date_of(period);
        self.zone.start_of(date).unwrap_or_else(|| date.to_ms() - self.zone.offset_ms(date.to_ms()))
    }

    /// A period as people write it: `2026-12-25`, `2026-12` or `2026`. `None` if there are no periods.
    pub fn label(&self, period: u32) -> Option<String> {
        let Civil { year, month, day, .. } = self.date_of(period);
        match self.reset {
            Reset::Never => None,
            Reset::Daily => Some(format!("{year}-{month:02}-{day:02}")),
            Reset::Monthly => Some(format!("{year}-{month:02}")),
            Reset::Yearly => Some(year.to_string()),
        }
    }

    pub(crate) fn period_of(&self, date: Civil) -> u32 {
        let period = match self.reset {
            Reset::Never => 0,
            Reset::Daily => date.to_ms().div_euclid(DAY_MS),
            Reset::Monthly => (date.year - 1970) * 12 + i64::from(date.month) - 1,
            Reset::Yearly => date.year - 1970,
        };
        period.clamp(self.first.into(), self.last.into()) as u32
    }

    pub(crate) fn date_of(&self, period: u32) -> Civil {
        match self.reset {
            Reset::Never => Civil::default(),
            Reset::Daily => Civil::from_ms(i64::from(period) * DAY_MS),
            Reset::Monthly => Civil::date(1970 + i64::from(period / 12), period % 12 + 1, 1),
            Reset::Yearly => Civil::date(1970 + i64::from(period), 1, 1),
        }
    }
}
