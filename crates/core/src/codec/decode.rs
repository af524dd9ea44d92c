//! From a pasted ID back to its number.

use super::{Codec, Origin};
use crate::format::{Format, Printed, Reading};
use crate::pasted::{check_not_rounded, forgiving};
use crate::time::Civil;
use crate::words::quoted;
use crate::{
    Decoded, Error, Kind, Reset, Result, Scramble, SequenceSpec, SnowflakeSpec, decode_type_id, decode_ulid,
    decode_uuid, parse_id, reason,
};

impl Codec {
    /// What a pasted ID means. It does not say that the ID was ever issued.
    pub fn decode(&self, text: &str) -> Result<Decoded> {
        forgiving(text, |text| match (&self.spec.kind, &self.spec.definition.prefix) {
            (Kind::Snowflake(snowflake), _) => self.snowflake(snowflake, text),
            (Kind::Sequence(sequence), _) => self.sequence(sequence, text),
            (Kind::Ulid, _) => decode_ulid(text),
            (Kind::Uuid4 | Kind::Uuid7, None) => decode_uuid(text),
            (Kind::Uuid4 | Kind::Uuid7, Some(prefix)) => {
                let found = text.rsplit_once('_').map_or("", |(found, _)| found);
                if found.eq_ignore_ascii_case(prefix) {
                    decode_type_id(text)
                } else {
                    Err(self.foreign(text))
                }
            }
        })
    }

    fn snowflake(&self, snowflake: &SnowflakeSpec, text: &str) -> Result<Decoded> {
        let layout = &snowflake.layout;
        if self.is_identity() && (text == "0" || !text.starts_with('0')) {
            return layout.decode_text(text);
        }
        let Reading { mut number, printed, spelled, .. } = self.read(text)?;
        if let Some(format) = self.spec.printing.format.as_deref().filter(|format| format.prints_tail()) {
            // The date is the tick's start rounded down, and the zone is a bare offset.
            let since_epoch = printed.date.to_ms() - format.zone().offset_ms(0) - layout.epoch_ms();
            number = layout.join_tail((since_epoch.max(0) as u64).div_ceil(layout.tick_ms()), number);
        }
        let raw = self.unscrambled(number, &Origin::default()).filter(|&raw| snowflake.could_issue(raw));
        let (raw, mut id) = (raw.ok_or_else(|| self.foreign(text))?, Vec::with_capacity(text.len()));
        self.write(raw, 0, &mut id);
        Ok(layout.decode(raw).spelled(self.same(id, &spelled, text)?))
    }

    fn sequence(&self, sequence: &SequenceSpec, text: &str) -> Result<Decoded> {
        let (calendar, format) = (&sequence.calendar, self.spec.printing.format.as_deref());
        let Reading { number, key, mut printed, spelled, .. } = self.read(text)?;
        let reset = self.spec.definition.reset.unwrap_or_default();
        let period = format.filter(|format| format.prints_period(reset) && calendar.resets());
        let period =
            period.map(|it| calendar.period_printed(&printed, reset == Reset::Weekly && it.prints_week()));
        let has_key = format.is_some_and(Format::prints_key);
        let lacking = match self.spec.scramble {
            Scramble::Key if !has_key => {
                Some(reason!(scrambled_by_hidden_key, "this generator scrambles by the key"))
            }
            Scramble::Key | Scramble::Whole if calendar.resets() && period.is_none() => {
                Some(reason!(scrambled_by_hidden_period, "this generator scrambles by the period"))
            }
            _ => None,
        };
        if let Some(lacking) = lacking {
            return Err(Error::invalid(lacking.reworded(|lacking| {
                format!("{lacking}, which its IDs do not print, so they cannot be decoded")
            })));
        }
        let origin = Origin { period: period.unwrap_or(0), key: &key, local_ms: None };
        let raw = self.unscrambled(number, &origin).ok_or_else(|| self.foreign(text))?;
        if period.is_some() && !self.has_finer_date {
            printed = self.printed(&origin);
        } else if !is_possible(&printed, calendar.is_fiscal()) {
            return Err(self.foreign(text));
        }
        let mut id = Vec::with_capacity(text.len());
        self.print(number, raw, &printed, &key, &mut id);
        let key = has_key.then(|| String::from_utf8_lossy(&key).into_owned());
        let label = period.and_then(|period| calendar.label(period));
        Ok(Decoded::sequence(self.same(id, &spelled, text)?, raw, label, key))
    }

    fn read(&self, text: &str) -> Result<Reading> {
        let Some(format) = &self.spec.printing.format else {
            let (number, printed) =
                (parse_id(text)?, Printed { date: Civil::date(1970, 1, 1), week: (0, 0) });
            return Ok(Reading {
                number,
                key: Vec::new(),
                printed,
                check_agrees: true,
                spelled: text.into(),
            });
        };
        let Some(reading) = format.read(text.as_bytes()) else {
            check_not_rounded(text)?;
            return Err(self.foreign(text));
        };
        if !reading.check_agrees {
            return Err(Error::invalid(reason!(
                wrong_check_digit,
                "{text} has a wrong check digit, so a character was mistyped: compare it with the original",
                text = quoted(text)
            )));
        }
        Ok(reading)
    }

    /// The ID that was printed from a reading, if it is the one that was read.
    fn same(&self, printed: Vec<u8>, read: &[u8], text: &str) -> Result<String> {
        String::from_utf8(printed).ok().filter(|id| id.as_bytes() == read).ok_or_else(|| self.foreign(text))
    }

    fn foreign(&self, text: &str) -> Error {
        let looks = match (&self.spec.definition.format, &self.spec.definition.prefix) {
            (Some(format), _) => reason!(id_of_other_format, "whose format is {format}", format),
            (_, Some(prefix)) => reason!(id_of_other_prefix, "whose prefix is {prefix:?}", prefix),
            _ => reason!(
                id_out_of_range,
                "which issues numbers up to {highest} with no leading zeros",
                highest = self.spec.printing.highest
            ),
        };
        let text = quoted(text);
        Error::invalid(looks.reworded(|looks| {
            format!("{text} is not an ID of this generator, {looks}: check the ID and the generator's name")
        }))
    }
}

/// A fiscal year's February may be that of the next year, so it is judged as a leap year's.
fn is_possible(Printed { date, .. }: &Printed, is_fiscal: bool) -> bool {
    date.year >= 1970 && Civil { year: if is_fiscal { 2000 } else { date.year }, ..*date }.is_real()
}
