//! Splits an ID into the parts of its format.

use super::digits::Alphabet;
use super::{Format, Part, Printed, Unit};
use crate::time::Civil;

/// What an ID's text says, before it is checked against the generator.
pub(crate) struct Reading {
    pub number: u64,
    pub key: Vec<u8>,
    pub printed: Printed,
    pub check_agrees: bool,
    /// The text, without the liberties that base32 allows.
    pub spelled: Vec<u8>,
}

impl Format {
    /// Only printing the result again shows that it is spelled right.
    pub fn read(&self, text: &[u8]) -> Option<Reading> {
        let (alphabet, (number_width, key_width)) = (self.number.alphabet, self.widths(text)?);
        let is_lenient = alphabet == Alphabet::Base32;
        // A leap year, so that a date with no year may be 29 February.
        let mut printed = Printed { date: Civil::date(2000, 1, 1), week: (2000, 1) };
        let (mut number, mut key, mut check_agrees, mut time) = (0, Vec::new(), true, [0; 4]);
        let (mut rest, mut spelled) = (text, Vec::with_capacity(text.len()));
        for part in &self.parts {
            let (start, piece) = (spelled.len(), rest.split_off(..part.width(number_width, key_width))?);
            match part {
                Part::Literal(literal) if is_lenient && piece.eq_ignore_ascii_case(literal.as_bytes()) => {
                    spelled.extend_from_slice(literal.as_bytes())
                }
                Part::Literal(literal) if piece != literal.as_bytes() => return None,
                Part::Number | Part::Check(_) if is_lenient => {
                    spelled.extend(super::digits::crockford(piece))
                }
                _ => spelled.extend_from_slice(piece),
            }
            match part {
                Part::Number => number = alphabet.read(&spelled[start..])?,
                Part::Key { width: 0 } => key = piece.to_vec(),
                Part::Key { .. } => {
                    let zeros = piece[..piece.len() - 1].iter().take_while(|&&digit| digit == b'0').count();
                    key = piece[zeros..].to_vec();
                }
                Part::Check(check) => {
                    let mut right = spelled[..start].to_vec();
                    check.append(alphabet, 0, &mut right);
                    check_agrees = right == spelled;
                }
                Part::Date(unit) => {
                    let (value, date) = (Alphabet::Decimal.read(piece)? as u32, &mut printed.date);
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
                        Unit::WeekYear => printed.week.0 = value.into(),
                        Unit::Week => printed.week.1 = Some(value).filter(|week| (1..=53).contains(week))?,
                    }
                }
                Part::Literal(_) | Part::Field { .. } => {}
            }
        }
        printed.date.ms_of_day = time.iter().sum();
        let is_whole = rest.is_empty() && (self.key.is_none() || self.check_key(Some(&key)).is_ok());
        is_whole.then_some(Reading { number, key, printed, check_agrees, spelled })
    }

    /// The widths of the number and of an unpadded key in `text`.
    fn widths(&self, text: &[u8]) -> Option<(usize, usize)> {
        let spare = text.len().checked_sub(self.parts.iter().map(|part| part.width(0, 0)).sum())?;
        let Some(key) = self.key.as_ref().filter(|key| key.width == 0) else {
            // People break base32 up with hyphens.
            let fits = [0, spare].contains(&self.number.width) || self.number.alphabet == Alphabet::Base32;
            return fits.then_some((spare, 0));
        };
        let Some(divide) = key.divide else {
            return Some((self.number.width, spare.checked_sub(self.number.width)?));
        };
        let found = memchr::memchr(divide.mark, text.get(divide.from..)?)?;
        let first = found.checked_sub(divide.gap)?;
        let second = spare.checked_sub(first)?;
        Some(if divide.is_key_first { (second, first) } else { (first, second) })
    }
}

impl Part {
    pub(super) fn width(&self, number_width: usize, key_width: usize) -> usize {
        match self {
            Self::Literal(text) => text.len(),
            Self::Date(unit) => unit.width(),
            Self::Number => number_width,
            Self::Key { width: 0 } => key_width,
            Self::Key { width } | Self::Field { width, .. } => *width,
            Self::Check(check) => check.width(),
        }
    }
}
