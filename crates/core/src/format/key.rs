//! The caller's key inside an ID: what it may hold, and how it is told from the number.

use super::{Format, Part};
use crate::time::Civil;
use crate::words::quoted;
use crate::{Error, Result, reason};

/// What an unpadded key may hold beside letters and digits.
const PUNCTUATION: &str = "_-.:";

#[derive(Debug)]
pub(super) struct Key {
    /// 0 if it is not padded.
    pub width: usize,
    /// Set if the number is not padded either.
    pub divide: Option<Divide>,
}

/// Where the first of two unpadded parts ends.
#[derive(Clone, Copy, Debug)]
pub(super) struct Divide {
    /// The first punctuation between them, which neither may hold.
    pub mark: u8,
    /// Where in an ID the first part begins, and how many bytes lie between its end and the mark.
    pub from: usize,
    pub gap: usize,
    pub is_key_first: bool,
}

impl Format {
    /// Refuses a key that this format cannot print, or that would print like another.
    pub fn check_key(&self, key: Option<&[u8]>) -> Result<()> {
        let Some(Key { width, divide }) = self.key else { return Ok(()) };
        let key = key.filter(|key| !key.is_empty());
        let key = key.ok_or_else(|| {
            Error::invalid(reason!(
                printed_key_missing,
                "its IDs print a key, so every call needs one; give `key`"
            ))
        })?;
        let is_mark = |c: char| divide.is_some_and(|divide| char::from(divide.mark) == c);
        let is_allowed = |c: char| c.is_alphanumeric() || (PUNCTUATION.contains(c) && !is_mark(c));
        let cure = match key {
            _ if width == 0 && str::from_utf8(key).is_ok_and(|key| key.chars().all(is_allowed)) => {
                return Ok(());
            }
            _ if width == 0 => reason!(
                bad_printed_key,
                "use letters, digits and {marks}",
                marks = PUNCTUATION.replace(is_mark, "")
            ),
            _ if key.len() > width || !key.iter().all(u8::is_ascii_digit) => {
                reason!(key_not_digits, "use 1 to {width} digits", width)
            }
            [b'0', _, ..] => reason!(
                key_has_leading_zero,
                "it would print like the same number with no leading zero, so give that"
            ),
            _ => return Ok(()),
        };
        let key = quoted(&String::from_utf8_lossy(key));
        Err(Error::invalid(cure.reworded(|cure| format!("the key {key} cannot be printed in an ID; {cure}"))))
    }

    /// Finds what divides an unpadded key from an unpadded number, and refuses the format if nothing does.
    pub(super) fn divide_key(&mut self) -> Result<()> {
        let key_at = self.parts.iter().position(|part| matches!(part, Part::Key { width: 0 }));
        let number_at = self.parts.iter().position(|part| matches!(part, Part::Number));
        let Some((key_at, number_at)) = key_at.zip(number_at).filter(|_| self.number.width == 0) else {
            return Ok(());
        };
        let (first, is_key_first) = (key_at.min(number_at), key_at < number_at);
        let (from, mut gap) = (self.parts[..first].iter().map(|part| part.width(0, 0)).sum(), 0);
        for part in &self.parts[first + 1..key_at.max(number_at)] {
            if let Part::Literal(text) = part
                && let Some(at) = text.bytes().position(|byte| byte.is_ascii_punctuation())
            {
                let divide = Divide { mark: text.as_bytes()[at], from, gap: gap + at, is_key_first };
                self.key = Some(Key { width: 0, divide: Some(divide) });
                return Ok(());
            }
            gap += part.width(0, 0);
        }
        let example = self.clash(from, gap, is_key_first).unwrap_or_default();
        Err(Error::invalid(reason!(
            key_runs_into_number,
            "{{key}} and {{n}} both vary in width, with no punctuation between them{example}: put - between \
             them, or give one a width"
        )))
    }

    /// Two keys and numbers that print alike, if the number can hold what lies between them.
    fn clash(&self, from: usize, gap: usize, is_key_first: bool) -> Option<String> {
        let print = |(key, number): &(String, u64)| {
            let mut id = Vec::new();
            self.write(*number, 0, &self.printed(Civil::date(2026, 12, 25)), key.as_bytes(), &mut id);
            String::from_utf8_lossy(&id).into_owned()
        };
        let between = print(&("1".into(), 1)).get(from + 1..from + 1 + gap)?.to_owned();
        let splits = [("1".to_owned(), format!("2{between}3")), (format!("1{between}2"), "3".to_owned())];
        let [one, other] = splits.map(|(first, second)| {
            let (key, number) = if is_key_first { (first, second) } else { (second, first) };
            Some((key, self.number.alphabet.read(number.as_bytes())?))
        });
        let (one, other) = (one?, other?);
        (print(&one) == print(&other)).then(|| {
            let (id, (key, number), (other_key, other_number)) = (print(&one), one, other);
            format!(
                ", so number {number} of key \"{key}\" and number {other_number} of key \"{other_key}\" would both \
                 print {id}"
            )
        })
    }
}
