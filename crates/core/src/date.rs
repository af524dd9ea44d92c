//! A business date.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::time::{Civil, DAY_MS};
use crate::words::quoted;
use crate::{Error, Result, reason};

/// A day of the calendar, in a generator's own time zone. It is read and printed as `2026-11-30`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Date {
    days_since_1970: i32,
}

impl Date {
    /// Its midnight, as the zone's clocks show it.
    #[doc(hidden)]
    pub fn local_ms(self) -> i64 {
        i64::from(self.days_since_1970) * DAY_MS
    }

    pub(crate) fn of_local(local_ms: i64) -> Self {
        Self { days_since_1970: local_ms.div_euclid(DAY_MS).clamp(i32::MIN.into(), i32::MAX.into()) as i32 }
    }
}

impl FromStr for Date {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let mut parts = text.trim().splitn(3, '-');
            let mut part = |width| {
                let digits = parts.next().filter(|it| it.len() == width && !it.starts_with('+'))?;
                digits.parse::<u32>().ok()
            };
            Some(Civil::date(part(4)?.into(), part(2)?, part(2)?)).filter(|date| date.is_real())
        };
        read().map(|date| Self::of_local(date.to_ms())).ok_or_else(|| {
            Error::invalid(reason!(
                bad_date,
                "{text} is not a date: write YYYY-MM-DD, such as 2026-11-30",
                text = quoted(text)
            ))
        })
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Civil { year, month, day, .. } = Civil::from_ms(self.local_ms());
        write!(f, "{year:04}-{month:02}-{day:02}")
    }
}

impl TryFrom<String> for Date {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Date> for String {
    fn from(date: Date) -> Self {
        date.to_string()
    }
}
