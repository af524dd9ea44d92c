//! From the engine's raw numbers to IDs, and back.

use std::fmt;

use crate::ff1::LANES;
use crate::format::digits::write_decimal;
use crate::format::{Format, Reading};
use crate::pasted::check_not_rounded;
use crate::scramble::Shuffle;
use crate::time::Civil;
use crate::words::quoted;
use crate::{
    Decoded, Error, Kind, Layout, Result, Scramble, Spec, clean_id, decode_ulid, decode_uuid, low_bits,
    parse_id,
};

/// One generator's scrambling and format: a one-to-one map from a raw number and a period to an ID.
///
/// A raw number must be within its spec's `last` or `last_tick`. Scrambling panics on one that is not,
/// rather than return another number's ID.
pub struct Codec {
    spec: Spec,
    shuffle: Option<Box<Shuffle>>,
}

impl Codec {
    /// The codec of a generator. `key` is needed only if it is scrambled.
    pub fn new(spec: &Spec, key: Option<&[u8; 32]>) -> Result<Self> {
        let highest = match (&spec.kind, spec.scramble) {
            (_, Scramble::Off) => return Ok(Self { spec: spec.clone(), shuffle: None }),
            (Kind::Snowflake(snowflake), Scramble::Tail) => {
                low_bits(snowflake.layout.worker_bits() + snowflake.layout.sequence_bits())
            }
            _ => spec.printing.highest,
        };
        let key = key.ok_or_else(|| Error::invalid("this generator is scrambled, so it needs its key"))?;
        Ok(Self { spec: spec.clone(), shuffle: Some(Box::new(Shuffle::new(key, highest)?)) })
    }

    /// Whether an ID is its raw number: there is no format and no scrambling.
    #[inline]
    pub fn is_identity(&self) -> bool {
        self.shuffle.is_none() && self.spec.printing.format.is_none()
    }

    /// Whether its IDs are [integers](Spec::is_integer).
    #[inline]
    pub fn is_integer(&self) -> bool {
        self.spec.is_integer()
    }

    /// The ID of a generator whose IDs are [integers](Spec::is_integer).
    #[inline]
    pub fn integer(&self, raw: u64) -> u64 {
        self.scrambled(raw, 0)
    }

    /// Appends the ID. It needs no escaping in JSON.
    #[inline]
    pub fn write(&self, raw: u64, period: u32, out: &mut Vec<u8>) {
        if self.is_identity() {
            write_decimal(raw, 0, out);
        } else {
            self.print(self.scrambled(raw, period), raw, &self.period_date(period), out);
        }
    }

    /// Appends many IDs, each between `before` and `after`. Scrambling is faster this way.
    pub fn write_all(&self, raws: &[u64], period: u32, out: &mut Vec<u8>, before: &[u8], after: &[u8]) {
        let date = self.period_date(period);
        let mut numbers = [0; LANES];
        for raws in raws.chunks(LANES) {
            let numbers = &mut numbers[..raws.len()];
            self.scramble_all(raws, period, numbers);
            for (&number, &raw) in numbers.iter().zip(raws) {
                out.extend_from_slice(before);
                self.print(number, raw, &date, out);
                out.extend_from_slice(after);
            }
        }
    }

    /// What a pasted ID means. It does not say that the ID was ever issued.
    pub fn decode(&self, text: &str) -> Result<Decoded> {
        let text = clean_id(text);
        let (raw, period) = match (&self.spec.kind, self.spec.printing.format.as_deref()) {
            (Kind::Uuid4 | Kind::Uuid7, _) => return decode_uuid(text),
            (Kind::Ulid, _) => return decode_ulid(text),
            (_, Some(format)) => self.read(format, text)?,
            (Kind::Snowflake(snowflake), None)
                if self.shuffle.is_none() && (text == "0" || !text.starts_with('0')) =>
            {
                return snowflake.layout.decode_text(text);
            }
            (_, None) => (self.unscrambled(parse_id(text)?, 0).ok_or_else(|| self.foreign(text))?, 0),
        };
        if matches!(&self.spec.kind, Kind::Snowflake(snowflake) if !snowflake.could_issue(raw)) {
            return Err(self.foreign(text));
        }
        let mut id = Vec::with_capacity(text.len());
        self.write(raw, period, &mut id);
        let ignores_case = self.spec.printing.format.as_deref().is_some_and(Format::ignores_case);
        if id != text.as_bytes() && !(ignores_case && id.eq_ignore_ascii_case(text.as_bytes())) {
            return Err(self.foreign(text));
        }
        let id = String::from_utf8_lossy(&id).into_owned();
        Ok(match &self.spec.kind {
            Kind::Snowflake(snowflake) => snowflake.layout.decode(raw).spelled(id),
            Kind::Sequence(sequence) => Decoded::sequence(id, raw, sequence.calendar.label(period)),
            Kind::Uuid4 | Kind::Uuid7 | Kind::Ulid => unreachable!("decoded above"),
        })
    }

    /// The raw number and period that formatted text would have to come from.
    fn read(&self, format: &Format, text: &str) -> Result<(u64, u32)> {
        let folded = if format.ignores_case() { text.to_ascii_uppercase() } else { text.to_owned() };
        let Some(Reading { number, date, check_agrees }) = format.read(folded.as_bytes()) else {
            check_not_rounded(text)?;
            return Err(self.foreign(text));
        };
        if !check_agrees {
            return Err(Error::invalid(format!(
                "{} has a wrong check digit, so a character was mistyped: compare it with the original",
                quoted(text)
            )));
        }
        let (number, period) = match &self.spec.kind {
            Kind::Sequence(sequence) => (number, sequence.calendar.period_of(date)),
            Kind::Snowflake(snowflake) if format.prints_tail() => {
                // The date is the tick's start rounded down, and the zone is a bare offset.
                let layout = &snowflake.layout;
                let since_epoch = date.to_ms() - format.zone().offset_ms(0) - layout.epoch_ms();
                (layout.join_tail((since_epoch.max(0) as u64).div_ceil(layout.tick_ms()), number), 0)
            }
            _ => (number, 0),
        };
        Ok((self.unscrambled(number, period).ok_or_else(|| self.foreign(text))?, period))
    }

    fn foreign(&self, text: &str) -> Error {
        let looks = match &self.spec.definition.format {
            Some(format) => format!("whose format is {format}"),
            None => {
                format!("which issues numbers up to {} with no leading zeros", self.spec.printing.highest)
            }
        };
        Error::invalid(format!(
            "{} is not an ID of this generator, {looks}: check the ID and the generator's name",
            quoted(text)
        ))
    }

    /// The layout whose worker and sequence alone are scrambled.
    fn tail_layout(&self) -> Option<&Layout> {
        match &self.spec.kind {
            Kind::Snowflake(snowflake) if self.spec.scramble == Scramble::Tail => Some(&snowflake.layout),
            _ => None,
        }
    }

    /// Splits a number into its tweak, which stays in clear, and the part that is shuffled.
    fn split(&self, number: u64, period: u32) -> (u64, u64) {
        match (self.tail_layout(), &self.spec.kind) {
            (Some(layout), _) => (number & !layout.place_counters(u64::MAX), layout.counters_of(number)),
            (None, Kind::Sequence(sequence)) if sequence.calendar.resets() => (period.into(), number),
            (None, _) => (0, number),
        }
    }

    fn join(&self, tweak: u64, hidden: u64) -> u64 {
        self.tail_layout().map_or(hidden, |layout| tweak | layout.place_counters(hidden))
    }

    #[inline]
    fn scrambled(&self, raw: u64, period: u32) -> u64 {
        let Some(shuffle) = &self.shuffle else { return raw };
        let (tweak, hidden) = self.split(raw, period);
        self.join(tweak, shuffle.forward(tweak, hidden))
    }

    fn scramble_all(&self, raws: &[u64], period: u32, numbers: &mut [u64]) {
        let Some(shuffle) = &self.shuffle else { return numbers.copy_from_slice(raws) };
        let mut tweaks = [0; LANES];
        for ((tweak, number), &raw) in tweaks.iter_mut().zip(&mut *numbers).zip(raws) {
            (*tweak, *number) = self.split(raw, period);
        }
        shuffle.forward_all(|index| tweaks[index], numbers);
        for (number, tweak) in numbers.iter_mut().zip(tweaks) {
            *number = self.join(tweak, *number);
        }
    }

    fn unscrambled(&self, number: u64, period: u32) -> Option<u64> {
        if number > self.spec.printing.highest {
            return None;
        }
        let Some(shuffle) = &self.shuffle else { return Some(number) };
        let (tweak, hidden) = self.split(number, period);
        Some(self.join(tweak, shuffle.backward(tweak, hidden)?))
    }

    fn period_date(&self, period: u32) -> Civil {
        match &self.spec.kind {
            Kind::Sequence(sequence) => sequence.calendar.date_of(period),
            _ => Civil::default(),
        }
    }

    #[inline]
    fn print(&self, number: u64, raw: u64, period_date: &Civil, out: &mut Vec<u8>) {
        match (self.spec.printing.format.as_deref(), &self.spec.kind) {
            (None, _) => write_decimal(number, 0, out),
            (Some(format), Kind::Snowflake(snowflake)) if format.has_date() => {
                let layout = &snowflake.layout;
                let date = format.zone().civil(layout.time_of(layout.tick_of(raw)));
                format.write(
                    if format.prints_tail() { layout.tail_of(number) } else { number },
                    raw,
                    &date,
                    out,
                );
            }
            (Some(format), _) => format.write(number, raw, period_date, out),
        }
    }
}

impl fmt::Debug for Codec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { spec, .. } = self;
        f.debug_struct("Codec")
            .field("format", &spec.definition.format)
            .field("scramble", &spec.scramble)
            .finish_non_exhaustive()
    }
}
