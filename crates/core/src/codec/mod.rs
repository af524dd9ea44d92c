//! From the engine's raw numbers to IDs, and back.

mod decode;

use std::fmt;

use crate::ff1::LANES;
use crate::format::Printed;
use crate::format::digits::write_decimal;
use crate::scramble::Shuffle;
use crate::uuid::write_type_id;
use crate::{Error, Kind, Layout, Result, Scramble, Spec, low_bits, write_ulid, write_uuid};

/// One generator's scrambling and format: a one-to-one map from a raw number and its [`Origin`] to an ID.
///
/// A raw number must be within its spec's `last` or `last_tick`. Scrambling panics on one that is not,
/// rather than return another number's ID.
pub struct Codec {
    spec: Spec,
    shuffle: Option<Box<Shuffle>>,
    has_finer_date: bool,
}

/// The counter that a number came from, and when. A bare period converts to one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Origin<'a> {
    /// The counter's period.
    pub period: u32,
    /// The counter's key, which has passed [`Codec::check_key`].
    pub key: &'a [u8],
    /// What [`Codec::date_at`] gave when the number was issued.
    pub local_ms: Option<i64>,
}

impl From<u32> for Origin<'_> {
    fn from(period: u32) -> Self {
        Self { period, ..Self::default() }
    }
}

impl Codec {
    /// The codec of a generator. `key` is needed only if it is scrambled.
    pub fn new(spec: &Spec, key: Option<&[u8; 32]>) -> Result<Self> {
        let plain = Self { spec: spec.clone(), shuffle: None, has_finer_date: spec.has_finer_date() };
        let highest = match (&spec.kind, spec.scramble) {
            (_, Scramble::Off) => return Ok(plain),
            (Kind::Snowflake(snowflake), Scramble::Tail) => {
                low_bits(snowflake.layout.worker_bits() + snowflake.layout.sequence_bits())
            }
            _ => spec.printing.highest,
        };
        let key = key.ok_or_else(|| Error::invalid("this generator is scrambled, so it needs its key"))?;
        Ok(Self { shuffle: Some(Box::new(Shuffle::new(key, highest)?)), ..plain })
    }

    /// What it was made from.
    pub fn spec(&self) -> &Spec {
        &self.spec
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

    /// Whether an ID depends on its counter's key.
    #[inline]
    pub fn uses_key(&self) -> bool {
        self.spec.scramble == Scramble::Key
            || self.spec.printing.format.as_ref().is_some_and(|it| it.prints_key())
    }

    /// Refuses a key, or the lack of one, that the format cannot print in a way of its own.
    #[inline]
    pub fn check_key(&self, key: Option<&[u8]>) -> Result<()> {
        self.spec.printing.format.as_ref().map_or(Ok(()), |format| format.check_key(key))
    }

    /// The local time to print, if IDs have a date that is finer than their period. Only then is `unix_ms` called.
    #[inline]
    pub fn date_at(&self, unix_ms: impl FnOnce() -> i64) -> Option<i64> {
        match &self.spec.kind {
            Kind::Sequence(sequence) if self.has_finer_date => Some(sequence.calendar.local_ms(unix_ms())),
            _ => None,
        }
    }

    /// The ID of a generator whose IDs are [integers](Spec::is_integer).
    #[inline]
    pub fn integer<'a>(&self, raw: u64, origin: impl Into<Origin<'a>>) -> u64 {
        self.scrambled(raw, &origin.into())
    }

    /// Appends the ID. It needs no escaping in JSON.
    #[inline]
    pub fn write<'a>(&self, raw: u64, origin: impl Into<Origin<'a>>, out: &mut Vec<u8>) {
        if self.is_identity() {
            return write_decimal(raw, 0, out);
        }
        let origin = origin.into();
        self.print(self.scrambled(raw, &origin), raw, &self.printed(&origin), origin.key, out);
    }

    /// Appends many IDs, each between `before` and `after`. Scrambling is faster this way.
    pub fn write_all<'a>(
        &self,
        raws: &[u64],
        origin: impl Into<Origin<'a>>,
        out: &mut Vec<u8>,
        before: &[u8],
        after: &[u8],
    ) {
        let origin = origin.into();
        if let &[raw] = raws {
            out.extend_from_slice(before);
            self.write(raw, origin, out);
            return out.extend_from_slice(after);
        }
        let (date, mut numbers) = (self.printed(&origin), [0; LANES]);
        for raws in raws.chunks(LANES) {
            let numbers = &mut numbers[..raws.len()];
            self.scramble_all(raws, &origin, numbers);
            for (&number, &raw) in numbers.iter().zip(raws) {
                out.extend_from_slice(before);
                self.print(number, raw, &date, origin.key, out);
                out.extend_from_slice(after);
            }
        }
    }

    /// Appends a UUID, a TypeID or a ULID.
    #[inline]
    pub fn write_wide(&self, bits: u128, out: &mut Vec<u8>) {
        match (&self.spec.kind, &self.spec.definition.prefix) {
            (Kind::Ulid, _) => write_ulid(bits, out),
            (_, Some(prefix)) => write_type_id(prefix, bits, out),
            (_, None) => write_uuid(bits, out),
        }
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

    fn key_in_tweak<'a>(&self, origin: &Origin<'a>) -> &'a [u8] {
        if self.spec.scramble == Scramble::Key { origin.key } else { &[] }
    }

    #[inline]
    fn scrambled(&self, raw: u64, origin: &Origin) -> u64 {
        let Some(shuffle) = &self.shuffle else { return raw };
        let (tweak, hidden) = self.split(raw, origin.period);
        self.join(tweak, shuffle.forward(shuffle.tweak(tweak, self.key_in_tweak(origin)), hidden))
    }

    fn scramble_all(&self, raws: &[u64], origin: &Origin, numbers: &mut [u64]) {
        let Some(shuffle) = &self.shuffle else { return numbers.copy_from_slice(raws) };
        let mut tweaks = [0; LANES];
        for ((tweak, number), &raw) in tweaks.iter_mut().zip(&mut *numbers).zip(raws) {
            (*tweak, *number) = self.split(raw, origin.period);
        }
        if self.spec.scramble == Scramble::Tail {
            shuffle.forward_all(|index| shuffle.tweak(tweaks[index], &[]), numbers);
        } else {
            let shared = shuffle.tweak(tweaks[0], self.key_in_tweak(origin));
            shuffle.forward_all(|_| shared, numbers);
        }
        for (number, tweak) in numbers.iter_mut().zip(tweaks) {
            *number = self.join(tweak, *number);
        }
    }

    fn unscrambled(&self, number: u64, origin: &Origin) -> Option<u64> {
        if number > self.spec.printing.highest {
            return None;
        }
        let Some(shuffle) = &self.shuffle else { return Some(number) };
        let (tweak, hidden) = self.split(number, origin.period);
        Some(self.join(tweak, shuffle.backward(shuffle.tweak(tweak, self.key_in_tweak(origin)), hidden)?))
    }

    /// The date that a sequence's ID prints.
    fn printed(&self, origin: &Origin) -> Printed {
        match (&self.spec.kind, &self.spec.printing.format) {
            (Kind::Sequence(sequence), Some(format)) if format.has_date() => {
                format.printed(sequence.calendar.printed(origin.period, origin.local_ms))
            }
            _ => Printed::default(),
        }
    }

    #[inline]
    fn print(&self, number: u64, raw: u64, date: &Printed, key: &[u8], out: &mut Vec<u8>) {
        match (self.spec.printing.format.as_deref(), &self.spec.kind) {
            (None, _) => write_decimal(number, 0, out),
            (Some(format), Kind::Snowflake(snowflake)) if format.has_date() => {
                let layout = &snowflake.layout;
                let date = format.printed(format.zone().civil(layout.time_of(layout.tick_of(raw))));
                let number = if format.prints_tail() { layout.tail_of(number) } else { number };
                format.write(number, raw, &date, key, out);
            }
            (Some(format), _) => format.write(number, raw, date, key, out),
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
