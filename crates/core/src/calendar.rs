//! The periods of a sequence that resets, and business dates.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::format::Printed;
use crate::time::{Civil, DAY_MS, HOUR_MS};
use crate::words::quoted;
use crate::zone::Zone;
use crate::{Date, Error, Reset, Result, format_duration, reason};

/// Where periods begin, if not at the calendar's own boundaries.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PeriodStart {
    Usual,
    /// A fiscal year's month and day.
    Day(u32, u32),
    /// The milliseconds after midnight from which the next date is printed.
    CutOff(i64),
}

impl PeriodStart {
    pub fn parse(text: &str, reset: Reset) -> Result<Self> {
        let pair = |separator| {
            let (high, low) = text.trim().split_once(separator)?;
            let number = |part: &str| part.parse::<u32>().ok().filter(|_| part.len() <= 2);
            number(high).zip(number(low))
        };
        match reset {
            Reset::Yearly => match pair('-') {
                Some((1, 1)) => Ok(Self::Usual),
                Some((month, day)) if Civil::date(2001, month, day).is_real() => Ok(Self::Day(month, day)),
                _ => Err(Error::invalid(reason!(
                    bad_day_of_year,
                    "{text} is not a day of every year: write the month and day, such as \"04-01\"",
                    text = quoted(text)
                ))),
            },
            Reset::Daily => match pair(':') {
                Some((0, 0)) => Ok(Self::Usual),
                Some((hour @ ..24, minute @ ..60)) => {
                    Ok(Self::CutOff(i64::from(hour * 60 + minute) * 60_000))
                }
                _ => Err(Error::invalid(reason!(
                    bad_time_of_day,
                    "{text} is not a time of day: write the hour and minute, such as \"23:00\"",
                    text = quoted(text)
                ))),
            },
            _ => Err(Error::invalid(reason!(
                period_start_needs_reset,
                "it moves the start of a year or a day: set `reset` to yearly or daily"
            ))),
        }
    }

    /// Its one spelling.
    pub fn text(self) -> Option<String> {
        match self {
            Self::Usual => None,
            Self::Day(month, day) => Some(format!("{month:02}-{day:02}")),
            Self::CutOff(ms) => Some(format!("{:02}:{:02}", ms / HOUR_MS, ms / 60_000 % 60)),
        }
    }

    /// How long before midnight the date changes.
    fn lead_ms(self) -> i64 {
        if let Self::CutOff(ms) = self { DAY_MS - ms } else { 0 }
    }
}

/// Numbers the periods of a sequence: hours, days, weeks, months or years since 1970 in its time zone.
///
/// A *local time* is what the zone's clocks show, in milliseconds since their 1970.
#[derive(Clone, Debug)]
pub struct Calendar {
    reset: Reset,
    zone: Zone,
    start: PeriodStart,
    first: u32,
    last: u32,
}

impl Calendar {
    /// When a period that never begins is said to begin. It leaves room for arithmetic.
    const NEVER_MS: i64 = i64::MAX / 4;

    /// A calendar over the years that the format can tell apart.
    pub(crate) fn new(reset: Reset, zone: Zone, start: PeriodStart, years: RangeInclusive<i64>) -> Self {
        let mut calendar = Self { reset, zone, start, first: 0, last: u32::MAX };
        // A week counts only if all of it lies inside the years.
        let (first_day, last_day) = if reset == Reset::Weekly { (7, 25) } else { (1, 31) };
        calendar.first = calendar.period_of(Civil::date(*years.start(), 1, first_day));
        let end = Civil { ms_of_day: DAY_MS as u32 - 1, ..Civil::date(*years.end(), 12, last_day) };
        calendar.last = calendar.period_of(end);
        calendar
    }

    /// Whether there is more than one period.
    pub fn resets(&self) -> bool {
        self.reset != Reset::Never
    }

    /// The local time of an instant.
    pub fn local_ms(&self, unix_ms: i64) -> i64 {
        self.zone.local_ms(unix_ms.clamp(-DAY_MS, Self::NEVER_MS))
    }

    /// The period that holds an instant. Outside the years that the format can tell apart, it is the
    /// nearest period inside them, whose counter carries on: no two periods ever print alike.
    pub fn period_at(&self, unix_ms: i64) -> u32 {
        if self.resets() { self.period_of_local(self.local_ms(unix_ms)) } else { 0 }
    }

    /// The period that holds a business date.
    pub fn period_on(&self, date: Date) -> u32 {
        self.period_of_local(date.local_ms())
    }

    /// The business date at an instant. After a cut-off it is the next day's.
    pub fn date_at(&self, unix_ms: i64) -> Date {
        Date::of_local(self.local_ms(unix_ms) + self.start.lead_ms())
    }

    /// Refuses a business date that lies further back than `backdate`, or in a period that has not begun.
    pub fn check_date(&self, date: Date, backdate: Duration, now_ms: i64) -> Result<()> {
        let earliest = self.date_at(now_ms.saturating_sub(backdate.as_millis() as i64));
        let today = self.date_at(now_ms);
        let refusal = match self.reset {
            Reset::Hourly => {
                reason!(
                    date_with_hourly,
                    "a date does not name an hour, and this counter resets hourly; leave it out"
                )
            }
            _ if date < earliest && backdate.is_zero() => {
                reason!(
                    date_before_today,
                    "{date} is before today, {today}, and this generator was defined with no `backdate`",
                    date,
                    today
                )
            }
            _ if date < earliest => reason!(
                date_too_early,
                "{date} is further back than `backdate`, which is {backdate}; give {earliest} or later",
                date,
                backdate = format_duration(backdate),
                earliest
            ),
            _ if date > today && (!self.resets() || self.period_on(date) > self.period_at(now_ms)) => {
                reason!(
                    date_in_future,
                    "{date} is in a period that has not begun; today is {today}",
                    date,
                    today
                )
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(refusal))
    }

    /// The most periods that one span of time as long as `span` can touch.
    pub fn periods_in(&self, span: Duration) -> u64 {
        let shortest_ms = match self.reset {
            Reset::Never => return 1,
            Reset::Hourly => HOUR_MS,
            Reset::Daily => DAY_MS,
            Reset::Weekly => 7 * DAY_MS,
            Reset::Monthly => 28 * DAY_MS,
            Reset::Yearly => 365 * DAY_MS,
        };
        (span.as_millis() as u64).div_ceil(shortest_ms as u64) + 1
    }

    /// When a period begins, in Unix milliseconds. One past the last is millions of years away.
    pub fn start_of(&self, period: u32) -> i64 {
        if period > self.last {
            return Self::NEVER_MS;
        }
        if self.resets() { self.zone.unix_ms(self.local_start(period)) } else { 0 }
    }

    /// A period as people write it: `2026-12-25T18`, `2026-12-25`, `2026-W52`, `2026-12` or `2026`. `None` if
    /// there are no periods.
    pub fn label(&self, period: u32) -> Option<String> {
        let date @ Civil { year, month, day, .. } = self.date_of(period);
        Some(match self.reset {
            Reset::Never => return None,
            Reset::Hourly => format!("{year}-{month:02}-{day:02}T{:02}", date.hour()),
            Reset::Daily => format!("{year}-{month:02}-{day:02}"),
            Reset::Weekly => format!("{}-W{:02}", date.iso_week().0, date.iso_week().1),
            Reset::Monthly => format!("{year}-{month:02}"),
            Reset::Yearly => year.to_string(),
        })
    }

    /// The date that an ID of `period` prints. Whatever `local_ms` is, that date names this period and no other.
    pub(crate) fn printed(&self, period: u32, local_ms: Option<i64>) -> Civil {
        let named = self.date_of(period);
        let Some(local_ms) = local_ms else { return named };
        let end =
            if self.resets() { self.local_start(period + 1) } else { Civil::date(10_000, 1, 1).to_ms() };
        let finer = Civil::from_ms(local_ms.clamp(self.local_start(period), end - 1));
        match self.start {
            PeriodStart::Usual => finer,
            PeriodStart::Day(..) => Civil { year: named.year, ..finer },
            PeriodStart::CutOff(_) => Civil { ms_of_day: finer.ms_of_day, ..named },
        }
    }

    /// The period that a printed date names: by its week if it has one, and otherwise by its day.
    pub(crate) fn period_printed(&self, printed: &Printed, by_week: bool) -> u32 {
        let (year, week) = printed.week;
        // 4 January is always in the first week.
        let in_week = || Civil::from_ms(Civil::date(year, 1, 4).to_ms() + (i64::from(week) - 1) * 7 * DAY_MS);
        self.period_of(if by_week { in_week() } else { printed.date })
    }

    pub(crate) fn is_fiscal(&self) -> bool {
        matches!(self.start, PeriodStart::Day(..))
    }

    fn period_of_local(&self, local_ms: i64) -> u32 {
        let mut date = Civil::from_ms(local_ms + self.start.lead_ms());
        if let PeriodStart::Day(month, day) = self.start {
            date.year -= i64::from((date.month, date.day) < (month, day));
        }
        self.period_of(date)
    }

    fn local_start(&self, period: u32) -> i64 {
        self.date_of(period).to_ms() - self.start.lead_ms()
    }

    /// The period that prints as `date`.
    fn period_of(&self, date: Civil) -> u32 {
        let period = match self.reset {
            Reset::Never => 0,
            Reset::Hourly => date.to_ms().div_euclid(HOUR_MS),
            Reset::Daily => date.to_ms().div_euclid(DAY_MS),
            // 1970 began on a Thursday.
            Reset::Weekly => (date.to_ms().div_euclid(DAY_MS) + 3).div_euclid(7),
            Reset::Monthly => (date.year - 1970) * 12 + i64::from(date.month) - 1,
            Reset::Yearly => date.year - 1970,
        };
        period.clamp(self.first.into(), self.last.into()) as u32
    }

    fn date_of(&self, period: u32) -> Civil {
        let since_1970 = i64::from(period);
        match (self.reset, self.start) {
            (Reset::Never, _) => Civil::date(1970, 1, 1),
            (Reset::Hourly, _) => Civil::from_ms(since_1970 * HOUR_MS),
            (Reset::Daily, _) => Civil::from_ms(since_1970 * DAY_MS),
            (Reset::Weekly, _) => Civil::from_ms((since_1970 * 7 - 3) * DAY_MS),
            (Reset::Monthly, _) => Civil::date(1970 + since_1970 / 12, period % 12 + 1, 1),
            (Reset::Yearly, PeriodStart::Day(month, day)) => Civil::date(1970 + since_1970, month, day),
            (Reset::Yearly, _) => Civil::date(1970 + since_1970, 1, 1),
        }
    }
}
