//! Which period a dense counter counts in, given the clock and the caller's business date.
//!
//! Without `backdate` a key has one record, which moves on from period to period and never back. With it, a key
//! has a record for each period, which is named in the record's name. `backdate` is frozen, so the two never mix.

use fahao_core::{Date, Error, Result, SequenceSpec, reason};

use super::batch::CounterOp;
use super::counters::Counter;

/// `op`, with the name of its counter's record in place of its key.
pub(crate) fn place(spec: &SequenceSpec, op: CounterOp, now_ms: i64) -> CounterOp {
    if spec.backdate.is_zero() {
        return op;
    }
    let today = || spec.calendar.period_at(now_ms);
    let period = op.action.date().map_or_else(today, |date| spec.calendar.period_on(date));
    let name = [format!("{period}:").as_bytes(), op.key.as_deref().unwrap_or_default()].concat();
    CounterOp { key: Some(name), ..op }
}

/// The period in a record's name, if it has one, and the key.
pub(crate) fn split<'a>(spec: &SequenceSpec, name: &'a [u8]) -> (Option<u32>, &'a [u8]) {
    let read = |at: usize| Some((Some(str::from_utf8(&name[..at]).ok()?.parse().ok()?), &name[at + 1..]));
    let colon = if spec.backdate.is_zero() { None } else { name.iter().position(|&byte| byte == b':') };
    colon.and_then(read).unwrap_or((None, name))
}

/// The period in which the record called `name` counts a call.
pub(super) fn period(
    spec: &SequenceSpec,
    name: &[u8],
    counter: Option<Counter>,
    date: Option<Date>,
    now_ms: i64,
) -> Result<u32> {
    let calendar = &spec.calendar;
    date.map_or(Ok(()), |date| calendar.check_date(date, spec.backdate, now_ms))?;
    if let (Some(named), _) = split(spec, name) {
        return Ok(rule!("named-period", named, calendar.period_at(now_ms)));
    }
    // The record holds one period, so a node whose clock is behind must count in the later one.
    let period =
        calendar.period_at(now_ms).max(rule!("dense-period", counter.map_or(0, |counter| counter.period)));
    match date {
        Some(date) if calendar.period_on(date) != period => Err(Error::invalid(reason!(
            period_left,
            "the counter has left the period of {date}, and this generator was defined with no `backdate`",
            date
        ))),
        _ => Ok(period),
    }
}

/// The local time that an ID prints. Any day but today has no time of day.
pub(super) fn local_ms(spec: &SequenceSpec, date: Option<Date>, now_ms: i64) -> i64 {
    let other_day = date.filter(|&date| date != spec.calendar.date_at(now_ms));
    other_day.map_or_else(|| spec.calendar.local_ms(now_ms), Date::local_ms)
}

/// The periods in which a call can count at `now_ms`.
pub(crate) fn in_reach(spec: &SequenceSpec, now_ms: i64) -> std::ops::RangeInclusive<u32> {
    let earliest = spec.calendar.date_at(now_ms.saturating_sub(spec.backdate.as_millis() as i64));
    let present = spec.calendar.period_at(now_ms);
    (if spec.backdate.is_zero() { present } else { spec.calendar.period_on(earliest) })..=present
}
