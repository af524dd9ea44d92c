//! Reads the text of a format.

use super::digits::{Alphabet, Check};
use super::{Format, Key, Number, Part, Unit};
use crate::words::{quoted, unknown};
use crate::zone::Zone;
use crate::{Error, Layout, Result, reason};

const MAX_FORMAT_BYTES: usize = 256;
const MAX_WIDTH: usize = 32;
const PLACEHOLDERS: [&str; 9] = ["n", "date", "key", "tail", "field.NAME", "luhn", "check", "ean", "mod97"];

struct Parser<'a> {
    layout: Option<&'a Layout>,
    parts: Vec<Part>,
    number: Option<Number>,
    key: Option<Key>,
}

impl Format {
    pub(super) fn parse(text: &str, layout: Option<&Layout>, zone: Zone) -> Result<Self> {
        if text.len() > MAX_FORMAT_BYTES {
            return Err(Error::invalid(reason!(
                format_too_long,
                "the limit is {limit} bytes",
                limit = MAX_FORMAT_BYTES
            )));
        }
        let mut parser = Parser { layout, parts: Vec::new(), number: None, key: None };
        let mut rest = text;
        while let Some((literal, after)) = rest.split_once('{') {
            parser.literal(literal)?;
            let (inside, after) = after
                .split_once('}')
                .ok_or_else(|| Error::invalid(reason!(brace_not_closed, "a {{ is not closed: add }}")))?;
            parser.placeholder(inside)?;
            rest = after;
        }
        parser.literal(rest)?;
        let number = parser.number.ok_or_else(|| {
            Error::invalid(reason!(
                format_lacks_number,
                "it has no number, so IDs would repeat: add {{n}}, {{n:WIDTH}}, {{n:base32}} or {{n:base62}}"
            ))
        })?;
        let has_date = parser.parts.iter().any(|part| matches!(part, Part::Date(_)));
        let has_week =
            parser.parts.iter().any(|part| matches!(part, Part::Date(Unit::Week | Unit::WeekYear)));
        let (parts, key) = (parser.parts.into(), parser.key);
        let mut format = Self { parts, number, key, zone, has_date, has_week, century_from: 2000 };
        format.divide_key()?;
        Ok(format)
    }
}

impl<'a> Parser<'a> {
    fn literal(&mut self, text: &str) -> Result<()> {
        // IDs go into JSON and lines of text with no escaping.
        let allowed = |c: char| c.is_alphanumeric() || (c.is_ascii_graphic() && !"\"'`\\{}".contains(c));
        if let Some(c) = text.chars().find(|&c| !allowed(c)) {
            return Err(Error::invalid(reason!(
                bad_format_character,
                "an ID cannot hold {character:?}: use letters, digits, and ASCII punctuation other than \
                 quotes, backslashes and braces",
                character = c
            )));
        }
        match self.parts.last_mut() {
            _ if text.is_empty() => {}
            Some(Part::Literal(before)) => before.push_str(text),
            _ => self.parts.push(Part::Literal(text.to_owned())),
        }
        Ok(())
    }

    fn placeholder(&mut self, inside: &str) -> Result<()> {
        let (name, argument) =
            inside.split_once(':').map_or((inside, None), |(name, rest)| (name, Some(rest)));
        if let Some(field) = name.strip_prefix("field.") {
            return self.field(field, argument);
        }
        match (name, argument) {
            ("n", _) => {
                let (alphabet, width) = match argument
                    .map(|text| text.split_once(':').map_or((text, None), |(a, w)| (a, Some(w))))
                {
                    Some(("base32", width)) => (Alphabet::Base32, width),
                    Some(("base62", width)) => (Alphabet::Base62, width),
                    Some((word, _)) if word.starts_with(char::is_alphabetic) => {
                        return Err(unknown("alphabet", word, &["base32", "base62"]));
                    }
                    _ => (Alphabet::Decimal, argument),
                };
                self.number(Number {
                    alphabet,
                    width: width.map_or(Ok(0), |text| parse_width(text, 1))?,
                    is_tail: false,
                })
            }
            ("tail", _) => {
                let layout = self.layout("{tail}")?;
                let width = width_for(layout.tail_of(layout.highest_without_time()), argument)?;
                self.number(Number { alphabet: Alphabet::Decimal, width, is_tail: true })
            }
            ("date", Some(pattern)) if pattern.contains('%') => self.date(pattern),
            ("date", _) => Err(Error::invalid(reason!(
                date_needs_pattern,
                "{{date}} needs a pattern, such as {{date:%Y%m%d}}"
            ))),
            ("key", _) => self.key(argument),
            ("luhn" | "check", None) => self.check(name, Check::Luhn),
            ("ean", None) => self.check(name, Check::Ean),
            ("mod97", None) => self.check(name, Check::Mod97),
            _ => Err(unknown("placeholder", inside, &PLACEHOLDERS)),
        }
    }

    fn key(&mut self, width: Option<&str>) -> Result<()> {
        if self.layout.is_some() {
            return Err(Error::invalid(reason!(
                key_in_snowflake,
                "{{key}} is a sequence's: a snowflake prints {{field.NAME}}"
            )));
        }
        let width = width.map_or(Ok(0), |text| parse_width(text, 1))?;
        if self.key.replace(Key { width, divide: None }).is_some() {
            return Err(Error::invalid(reason!(two_keys, "it has two keys: keep one {{key}}")));
        }
        if self.has_check() {
            return Err(Error::invalid(reason!(
                check_before_key,
                "a check covers what is before it: move it after {{key}}"
            )));
        }
        self.parts.push(Part::Key { width });
        Ok(())
    }

    fn has_check(&self) -> bool {
        self.parts.iter().any(|part| matches!(part, Part::Check(_)))
    }

    fn layout(&self, placeholder: &str) -> Result<&'a Layout> {
        self.layout.ok_or_else(|| {
            Error::invalid(reason!(
                placeholder_needs_snowflake,
                "{placeholder} is part of a snowflake: a sequence has only {{n}}",
                placeholder
            ))
        })
    }

    fn number(&mut self, number: Number) -> Result<()> {
        if self.number.replace(number).is_some() {
            return Err(Error::invalid(reason!(
                two_numbers,
                "it has two numbers: keep one {{n}} or {{tail}}"
            )));
        }
        self.parts.push(Part::Number);
        Ok(())
    }

    fn field(&mut self, name: &str, width: Option<&str>) -> Result<()> {
        let layout = self.layout("{field.NAME}")?;
        let slot = layout.field(name).ok_or_else(|| unknown("field", name, &layout.field_names()))?.slot;
        self.parts.push(Part::Field { slot, width: width_for(slot.highest(), width)? });
        Ok(())
    }

    fn check(&mut self, name: &str, check: Check) -> Result<()> {
        let Some(number) = self.number else {
            return Err(Error::invalid(reason!(
                check_before_number,
                "{{{name}}} covers what is before it: move it after the number",
                name
            )));
        };
        if name != "check" && number.alphabet != Alphabet::Decimal {
            return Err(Error::invalid(reason!(
                check_needs_digits,
                "{{{name}}} covers only digits: use {{check}} after base32 or base62",
                name
            )));
        }
        if self.has_check() {
            return Err(Error::invalid(reason!(two_checks, "it has two check characters: keep one")));
        }
        self.parts.push(Part::Check(check));
        Ok(())
    }

    fn date(&mut self, pattern: &str) -> Result<()> {
        const UNITS: [(&str, Unit); 10] = [
            ("Y", Unit::Year),
            ("y", Unit::ShortYear),
            ("m", Unit::Month),
            ("d", Unit::Day),
            ("H", Unit::Hour),
            ("M", Unit::Minute),
            ("S", Unit::Second),
            ("3f", Unit::Milli),
            ("G", Unit::WeekYear),
            ("V", Unit::Week),
        ];
        let pattern = pattern.replace("%F", "%Y-%m-%d").replace("%T", "%H:%M:%S").replace("%.3f", ".%3f");
        let mut pieces = pattern.split('%');
        self.literal(pieces.next().unwrap_or_default())?;
        for piece in pieces {
            let found = UNITS.iter().find_map(|&(code, unit)| Some((unit, piece.strip_prefix(code)?)));
            let (unit, literal) = found.ok_or_else(|| {
                Error::invalid(reason!(
                    bad_date_code,
                    "{text} is not a date code: use %Y, %y, %m, %d, %H, %M, %S, %3f (milliseconds), and %G \
                     and %V (the week)",
                    text = quoted(&format!("%{piece}"))
                ))
            })?;
            self.parts.push(Part::Date(unit));
            self.literal(literal)?;
        }
        Ok(())
    }
}

/// The width that holds `highest`, or a wider one that was asked for.
fn width_for(highest: u64, asked: Option<&str>) -> Result<usize> {
    let needed = highest.checked_ilog10().unwrap_or(0) as usize + 1;
    asked.map_or(Ok(needed), |text| parse_width(text, needed))
}

fn parse_width(text: &str, least: usize) -> Result<usize> {
    text.parse().ok().filter(|width| (least..=MAX_WIDTH).contains(width)).ok_or_else(|| {
        Error::invalid(reason!(
            bad_width,
            "{text} is not a width for this part: use {least} to {limit}",
            text = quoted(text),
            least,
            limit = MAX_WIDTH
        ))
    })
}
