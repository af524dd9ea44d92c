//! Checks the keys that decide a sequence's periods, and how its format shows them.

use std::time::Duration;

use super::{Definition, Order, Reset, Unique};
use crate::calendar::PeriodStart;
use crate::format::Format;
use crate::words::about;
use crate::zone::Zone;
use crate::{Calendar, Error, Result, reason};

/// The most periods that `backdate` may reach over. A generator's record may hold a floor for each.
pub const MAX_PERIODS_IN_REACH: u64 = 402;
const MAX_BACKDATE: Duration = Duration::from_hours(24 * 3660);

/// The calendar and format of a sequence. Keys that version 0.1.0 lacks are left out at their defaults.
pub(super) fn compile(pinned: &mut Definition, mut zone: Zone) -> Result<(Calendar, Option<Format>)> {
    let reset = *pinned.reset.get_or_insert_default();
    let start = pinned.period_start.as_deref().map(|text| PeriodStart::parse(text, reset));
    let start = start.transpose().map_err(about("period_start"))?.unwrap_or(PeriodStart::Usual);
    pinned.period_start = start.text();
    pinned.unique.take_if(|unique| *unique == Unique::Always);
    pinned.backdate.take_if(|backdate| backdate.is_zero());
    if reset == Reset::Hourly || matches!(start, PeriodStart::CutOff(_)) {
        zone = zone.steady().ok_or_else(|| {
            Error::invalid(reason!(
                period_in_shifting_zone,
                [timezone],
                "its periods begin at a time of day in {zone}, whose clocks change and repeat an hour: set \
                 `timezone` to UTC or an offset such as +01:00",
                zone = zone.name()
            ))
        })?;
        pinned.timezone = Some(zone.name());
    }

    let format = pinned.format.as_deref().map(|text| Format::for_sequence(text, zone.clone()));
    let format = format.transpose().map_err(about("format"))?;
    let by_date =
        format.as_ref().filter(|it| it.prints_period(reset) && !(reset == Reset::Weekly && it.prints_week()));
    let calendar = Calendar::new(reset, zone, start, by_date.map_or(1970..=9999, Format::years));
    if calendar.is_fiscal() && format.as_ref().is_some_and(Format::has_week) {
        return Err(Error::invalid(reason!(
            weeks_in_fiscal_year,
            [format],
            "`format`: weeks are not counted in a fiscal year: remove %G and %V"
        )));
    }
    check_unique(pinned, &calendar, format.as_ref())?;
    check_backdate(pinned, &calendar, format.as_ref()).map_err(about("backdate"))?;
    Ok((calendar, format))
}

fn check_unique(pinned: &Definition, calendar: &Calendar, format: Option<&Format>) -> Result<()> {
    let (reset, first) = (pinned.reset.unwrap_or_default(), pinned.start.unwrap_or(1));
    let (date, is_trend) = (Format::date_for(reset), pinned.order == Some(Order::Trend));
    let or_waive = if is_trend { "" } else { "; or set `unique = \"period\"` if they may" };
    let refusal = match (pinned.unique, format) {
        (Some(_), _) if !calendar.resets() => {
            reason!(
                unique_needs_reset,
                [unique, reset],
                "`unique = \"period\"` needs periods: set `reset`, or remove it"
            )
        }
        (Some(_), _) if is_trend => {
            reason!(
                unique_needs_order,
                [unique, order],
                "`unique = \"period\"` needs `order` to be strict or dense, since trend nodes enter a \
                 period at different moments"
            )
        }
        (None, None) if calendar.resets() => reason!(
            reset_needs_format,
            [format, reset],
            "`reset = \"{reset}\"` repeats numbers, and every period would begin with {first}, so it needs \
             a `format` that prints the period, such as \"{{date:{date}}}{{n:8}}\"{or_waive}",
            reset,
            first,
            date
        ),
        (None, Some(format)) if !format.prints_period(reset) => {
            let example =
                format.repeat(calendar, first).map_or(String::new(), |example| format!(" ({example})"));
            reason!(
                format_lacks_period,
                [format, reset],
                "`format`: it does not print the whole period, so IDs would repeat{example}: with `reset = \
                 \"{reset}\"`, use {{date:{date}}}{or_waive}",
                reset,
                date
            )
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(refusal))
}

fn check_backdate(pinned: &Definition, calendar: &Calendar, format: Option<&Format>) -> Result<()> {
    let Some(backdate) = pinned.backdate else { return Ok(()) };
    let refusal = match pinned.reset {
        _ if pinned.order != Some(Order::Dense) => {
            reason!(backdate_needs_dense, "only a dense sequence takes a date: set `order = \"dense\"`")
        }
        Some(Reset::Hourly) => {
            reason!(backdate_with_hourly, "a date does not name an hour: use a longer `reset`")
        }
        _ if !calendar.resets() && !format.is_some_and(Format::has_date) => {
            reason!(backdate_needs_date, "a date would change nothing: set `reset`, or print {{date}}")
        }
        _ if backdate > MAX_BACKDATE
            || calendar.periods_in(backdate) >= MAX_PERIODS_IN_REACH
            || !backdate.subsec_nanos().is_multiple_of(1_000_000) =>
        {
            reason!(backdate_too_long, "the limit is 3660d, and 400 periods, in whole milliseconds")
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(refusal))
}
