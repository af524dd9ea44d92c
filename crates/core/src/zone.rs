//! Time zones.

use jiff::Timestamp;
use jiff::tz::{Offset, TimeZone, TimeZoneDatabase};

use crate::time::{Civil, DAY_MS};
use crate::words::quoted;
use crate::{Date, Error, Result, parse_time, reason};

/// 2026-01-01. No generator issued before it, so earlier changes of a zone's offset do not count.
pub(crate) const STEADY_FROM_MS: i64 = 1_767_225_600_000;

/// Zones that are named after another city than the one that people look for.
const OTHER_CITIES: [(&str, &[&str]); 9] = [
    ("Asia/Shanghai", &["beijing", "peking", "shenzhen", "guangzhou", "hangzhou", "china"]),
    ("Asia/Kolkata", &["delhi", "new_delhi", "mumbai", "bangalore", "bengaluru", "chennai", "india"]),
    ("Asia/Tokyo", &["osaka"]),
    ("Asia/Ho_Chi_Minh", &["hanoi"]),
    ("Asia/Dubai", &["abu_dhabi"]),
    ("Europe/Berlin", &["frankfurt", "munich"]),
    ("America/New_York", &["washington", "boston"]),
    ("America/Los_Angeles", &["san_francisco", "seattle"]),
    ("America/Sao_Paulo", &["brasilia", "rio_de_janeiro"]),
];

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
            let example = meant(text, &database).unwrap_or("Asia/Shanghai".into());
            Error::invalid(reason!(
                unknown_zone,
                "unknown time zone {text}: use UTC, an IANA name such as {example}, or an offset such as \
                 +08:00",
                text = quoted(text),
                example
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
        Civil::from_ms(self.local_ms(unix_ms))
    }

    /// What the zone's clocks show at an instant, in milliseconds since their 1970.
    pub fn local_ms(&self, unix_ms: i64) -> i64 {
        unix_ms.saturating_add(self.offset_ms(unix_ms))
    }

    /// This zone as a bare offset, unless its offset still changes.
    ///
    /// The offset is what gets stored, so that new zone data can never repeat an hour.
    pub fn steady(&self) -> Option<Self> {
        let offset = self.0.to_offset(instant(STEADY_FROM_MS));
        let steady = self.0.following(instant(STEADY_FROM_MS)).all(|change| change.offset() == offset);
        steady.then(|| Self(TimeZone::fixed(offset)))
    }

    /// The first instant at which the clocks show `local_ms`, even where daylight saving skips or repeats it.
    pub fn unix_ms(&self, local_ms: i64) -> i64 {
        let shown = Timestamp::from_millisecond(local_ms).map(|shown| Offset::UTC.to_datetime(shown));
        let exact = shown.and_then(|shown| self.0.to_timestamp(shown));
        exact.map_or_else(|_| local_ms - self.offset_ms(local_ms), Timestamp::as_millisecond)
    }
}

/// Reads a time as the instants that it stands for. A bare date is that whole day in `timezone`.
pub fn parse_span(text: &str, timezone: &str) -> Result<std::ops::RangeInclusive<i64>> {
    let zone = Zone::parse(timezone)?;
    match text.parse::<Date>() {
        Ok(date) => Ok(zone.unix_ms(date.local_ms())..=zone.unix_ms(date.local_ms() + DAY_MS) - 1),
        Err(_) => parse_time(text).map(|instant| instant..=instant),
    }
}

/// The zone that `text` was meant to be. A name that is merely alike is another place, so only a slip counts.
fn meant(text: &str, database: &TimeZoneDatabase) -> Option<String> {
    let city = |name: &str| name.rsplit('/').next().unwrap_or(name).to_lowercase().replace(' ', "_");
    let wanted = Some(city(text)).filter(|city| city.len() <= 32)?;
    if let Some((zone, _)) = OTHER_CITIES.iter().find(|(_, cities)| cities.contains(&wanted.as_str())) {
        return Some((*zone).into());
    }
    let names = database.available().map(|name| name.to_string()).filter(|name| name.contains('/'));
    let scored = names.map(|name| (strsim::osa_distance(&wanted, &city(&name)), name));
    scored.filter(|(distance, _)| *distance <= wanted.len() / 4).min().map(|(_, name)| name)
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
