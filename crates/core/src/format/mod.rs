//! Formats: how a number is printed, and read back.
//!
//! Every part but the number has a fixed width, and the number has one spelling. So an ID splits into
//! its parts in just one way, and two IDs are equal only if all their parts are.

pub(crate) mod digits;
mod parse;
mod rules;

use digits::{Alphabet, write_decimal};

use crate::calendar::Zone;
use crate::layout::Slot;
use crate::time::Civil;

#[derive(Debug)]
pub(crate) struct Format {
    parts: Box<[Part]>,
    number: Number,
    zone: Zone,
    has_date: bool,
    /// The first of the hundred years that `%y` stands for.
    century_from: i64,
}

#[derive(Debug)]
enum Part {
    Literal(String),
    Date(Unit),
    Number,
    Field { slot: Slot, width: usize },
    Check,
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
}

impl Unit {
    fn width(self) -> usize {
        match self {
            Self::Year => 4,
            Self::Milli => 3,
            _ => 2,
        }
    }

    fn write(self, at: &Civil, out: &mut Vec<u8>) {
        let value = match self {
            Self::Year => at.year as u32,
            Self::ShortYear => (at.year % 100) as u32,
            Self::Month => at.month,
            Self::Day => at.day,
            Self::Hour => at.hour(),
            Self::Minute => at.minute(),
            Self::Second => at.second(),
            Self::Milli => at.milli(),
        };
        match self.width() {
            2 => out.extend_from_slice(&[b'0' + (value / 10) as u8, b'0' + (value % 10) as u8]),
            width => write_decimal(value.into(), width, out),
        }
    }
}

/// What an ID's text says, before it is checked against the generator.
pub(crate) struct Reading {
    pub number: u64,
    pub date: Civil,
    pub check_agrees: bool,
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

    /// Whether an ID may be pasted in either case.
    pub fn ignores_case(&self) -> bool {
        self.number.alphabet == Alphabet::Base32
    }

    /// Prints one ID. Fields are read from `raw`.
    pub fn write(&self, number: u64, raw: u64, date: &Civil, out: &mut Vec<u8>) {
        let start = out.len();
        for part in &self.parts {
            match part {
                Part::Literal(text) => out.extend_from_slice(text.as_bytes()),
                Part::Date(unit) => unit.write(date, out),
                Part::Number => self.number.alphabet.write(number, self.number.width, out),
                Part::Field { slot, width } => write_decimal(slot.read(raw), *width, out),
                Part::Check => out.push(self.number.alphabet.check(&out[start..])),
            }
        }
    }

    /// Splits an ID into its parts. Only printing the result again shows that it is spelled right.
    pub fn read(&self, text: &[u8]) -> Option<Reading> {
        let fixed: usize = self.parts.iter().map(|part| part.width(0)).sum();
        let number_width = text.len().checked_sub(fixed)?;
        if self.number.width != 0 && number_width != self.number.width {
            return None;
        }
        let mut reading = Reading { number: 0, date: Civil::date(1970, 1, 1), check_agrees: true };
        let mut time = [0; 4];
        let mut seen = Vec::with_capacity(text.len());
        for part in &self.parts {
            let piece = &text[seen.len()..][..part.width(number_width)];
            let piece = match part {
                Part::Literal(literal) if piece.eq_ignore_ascii_case(literal.as_bytes()) => {
                    literal.as_bytes()
                }
                Part::Literal(_) => return None,
                _ => piece,
            };
            match part {
                Part::Number => reading.number = self.number.alphabet.read(piece)?,
                Part::Check => reading.check_agrees = piece[0] == self.number.alphabet.check(&seen),
                Part::Date(unit) => {
                    let value = Alphabet::Decimal.read(piece)? as u32;
                    let date = &mut reading.date;
                    match unit {
                        Unit::Year => date.year = value.into(),
                        Unit::ShortYear if self.prints(Unit::Year) => {}
                        Unit::ShortYear => {
                            date.year =
                                self.century_from + (i64::from(value) - self.century_from).rem_euclid(100)
                        }
                        Unit::Month => date.month = value,
                        Unit::Day => date.day = value,
                        Unit::Hour => time[0] = value * 3_600_000,
                        Unit::Minute => time[1] = value * 60_000,
                        Unit::Second => time[2] = value * 1000,
                        Unit::Milli => time[3] = value,
                    }
                }
                Part::Literal(_) | Part::Field { .. } => {}
            }
            seen.extend_from_slice(piece);
        }
        reading.date.ms_of_day = time.iter().sum();
        Some(reading)
    }

    fn prints(&self, unit: Unit) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Date(printed) if *printed == unit))
    }
}

impl Part {
    fn width(&self, number_width: usize) -> usize {
        match self {
            Self::Literal(text) => text.len(),
            Self::Date(unit) => unit.width(),
            Self::Number => number_width,
            Self::Field { width, .. } => *width,
            Self::Check => 1,
        }
    }
}
