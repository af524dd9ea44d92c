//! Formats: how a number is printed, and read back.
//!
//! Only the number and the key can vary in width. If both do, a mark that neither can hold lies between them. Each
//! has one spelling. So an ID splits into its parts in just one way, and two IDs are equal only if all their parts
//! are.

pub(crate) mod digits;
mod key;
mod parse;
mod read;
mod rules;

use digits::{Alphabet, Check, write_decimal};
use key::Key;
pub(crate) use read::Reading;

use crate::layout::Slot;
use crate::time::Civil;
use crate::zone::Zone;

#[derive(Debug)]
pub(crate) struct Format {
    parts: Box<[Part]>,
    number: Number,
    key: Option<Key>,
    zone: Zone,
    has_date: bool,
    has_week: bool,
    /// The first of the hundred years that `%y` stands for.
    century_from: i64,
}

#[derive(Debug)]
enum Part {
    Literal(String),
    Date(Unit),
    Number,
    /// With a width of 0 if it is not padded.
    Key {
        width: usize,
    },
    Field {
        slot: Slot,
        width: usize,
    },
    Check(Check),
}

#[derive(Clone, Copy, Debug)]
struct Number {
    alphabet: Alphabet,
    /// 0 if it is not padded.
    width: usize,
    is_tail: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unit {
    Year,
    ShortYear,
    Month,
    Day,
    Hour,
    Minute,
    Second,
    Milli,
    WeekYear,
    Week,
}

/// The date in an ID.
#[derive(Clone, Copy, Default)]
pub(crate) struct Printed {
    pub date: Civil,
    /// The year and week of ISO 8601, if the format has them.
    pub week: (i64, u32),
}

impl Unit {
    fn width(self) -> usize {
        match self {
            Self::Year | Self::WeekYear => 4,
            Self::Milli => 3,
            _ => 2,
        }
    }

    fn write(self, Printed { date, week }: &Printed, out: &mut Vec<u8>) {
        let value = match self {
            Self::Year => date.year as u32,
            Self::ShortYear => (date.year % 100) as u32,
            Self::Month => date.month,
            Self::Day => date.day,
            Self::Hour => date.hour(),
            Self::Minute => date.minute(),
            Self::Second => date.second(),
            Self::Milli => date.milli(),
            Self::WeekYear => week.0 as u32,
            Self::Week => week.1,
        };
        match self.width() {
            2 => out.extend_from_slice(&[b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]),
            width => write_decimal(value.into(), width, out),
        }
    }
}

impl Format {
    pub fn zone(&self) -> &Zone {
        &self.zone
    }

    pub fn has_date(&self) -> bool {
        self.has_date
    }

    pub fn prints_tail(&self) -> bool {
        self.number.is_tail
    }

    pub fn prints_key(&self) -> bool {
        self.key.is_some()
    }

    /// Whether version 0.1.0 lacks one of its placeholders or literals.
    pub fn is_new(&self) -> bool {
        let is_new = |part: &Part| match part {
            Part::Literal(text) => text.contains('/'),
            Part::Key { .. } | Part::Check(Check::Ean | Check::Mod97) => true,
            _ => false,
        };
        self.has_week || self.parts.iter().any(is_new)
    }

    #[inline]
    pub fn printed(&self, date: Civil) -> Printed {
        Printed { date, week: if self.has_week { date.iso_week() } else { (0, 0) } }
    }

    /// Prints one ID. Fields are read from `raw`, and `key` must have passed [`check_key`](Self::check_key).
    pub fn write(&self, number: u64, raw: u64, date: &Printed, key: &[u8], out: &mut Vec<u8>) {
        let start = out.len();
        for part in &self.parts {
            match part {
                Part::Literal(text) => out.extend_from_slice(text.as_bytes()),
                Part::Date(unit) => unit.write(date, out),
                Part::Number => self.number.alphabet.write(number, self.number.width, out),
                Part::Key { width } => digits::write_padded(key, *width, out),
                Part::Field { slot, width } => write_decimal(slot.read(raw), *width, out),
                Part::Check(check) => check.append(self.number.alphabet, start, out),
            }
        }
    }

    fn prints(&self, unit: Unit) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Date(printed) if *printed == unit))
    }
}
