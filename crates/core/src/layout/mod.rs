//! Where the fields of a snowflake lie.

mod explain;
mod parse;
mod presets;
mod reverse;

use std::fmt;
use std::sync::Arc;

pub use explain::{ExplainedField, Explanation};
pub use presets::{plausible_presets, preset_names};

use crate::words::unknown;
use crate::{Decoded, Error, Result, clean_id, low_bits, parse_id, reason};

/// The fields of a snowflake, with its epoch and tick. Cheap to clone.
///
/// `Display` prints the fields as [`parse`](Self::parse) reads them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout(Arc<Parts>);

#[derive(Debug, PartialEq, Eq)]
struct Parts {
    /// From high to low.
    fields: Box<[Field]>,
    epoch_ms: i64,
    tick_ms: u64,
    time: Slot,
    datacenter: Slot,
    worker: Slot,
    sequence: Slot,
    constants: u64,
    caller_mask: u64,
    bits: u32,
    lists_ticks: bool,
}

/// A run of bits in an ID.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Slot {
    pub shift: u32,
    pub bits: u32,
}

impl Slot {
    pub fn highest(self) -> u64 {
        low_bits(self.bits)
    }

    pub fn mask(self) -> u64 {
        self.place(u64::MAX)
    }

    pub fn place(self, value: u64) -> u64 {
        (value & self.highest()).unbounded_shl(self.shift)
    }

    pub fn read(self, id: u64) -> u64 {
        id.unbounded_shr(self.shift) & self.highest()
    }

    fn is_above(self, other: Self) -> bool {
        self.bits == 0 || other.bits == 0 || self.shift > other.shift
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Field {
    name: Box<str>,
    role: Role,
    pub slot: Slot,
}

impl Field {
    fn read(&self, id: u64) -> u64 {
        self.slot.read(id)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Time,
    Datacenter,
    Worker,
    Sequence,
    Constant(u64),
    Caller,
}

impl Role {
    fn of(name: &str) -> Self {
        match name {
            "time" => Self::Time,
            "datacenter" => Self::Datacenter,
            "worker" | "machine" | "node" => Self::Worker,
            "sequence" | "seq" => Self::Sequence,
            _ => Self::Caller,
        }
    }
}

/// The names that [`Role::of`] knows.
pub(crate) const ROLE_NAMES: [&str; 7] =
    ["time", "datacenter", "worker", "machine", "node", "sequence", "seq"];

impl Layout {
    /// The instant of tick 0, in Unix milliseconds.
    #[inline]
    pub fn epoch_ms(&self) -> i64 {
        self.0.epoch_ms
    }

    /// The length of a tick in milliseconds.
    #[inline]
    pub fn tick_ms(&self) -> u64 {
        self.0.tick_ms
    }

    /// The width of the time field.
    #[doc(hidden)]
    #[inline]
    pub fn time_bits(&self) -> u32 {
        self.0.time.bits
    }

    /// The width of datacenter and worker together, at most 32. It may be 0.
    #[doc(hidden)]
    #[inline]
    pub fn worker_bits(&self) -> u32 {
        self.0.datacenter.bits + self.0.worker.bits
    }

    /// The width of the sequence field, from 1 to 32.
    #[doc(hidden)]
    #[inline]
    pub fn sequence_bits(&self) -> u32 {
        self.0.sequence.bits
    }

    /// The lowest bit of the time field.
    #[doc(hidden)]
    #[inline]
    pub fn time_shift(&self) -> u32 {
        self.0.time.shift
    }

    /// The lowest bit of the sequence field.
    #[doc(hidden)]
    #[inline]
    pub fn sequence_shift(&self) -> u32 {
        self.0.sequence.shift
    }

    /// A worker number in position. The datacenter is its high part.
    #[doc(hidden)]
    pub fn place_worker(&self, worker: u64) -> u64 {
        self.0.datacenter.place(worker >> self.0.worker.bits) | self.0.worker.place(worker)
    }

    /// The worker number of an ID: the reverse of [`place_worker`](Self::place_worker).
    #[doc(hidden)]
    pub fn worker_of(&self, id: u64) -> u64 {
        self.0.datacenter.read(id) << self.0.worker.bits | self.0.worker.read(id)
    }

    /// The tick of an ID. A time field at the top takes in all the bits above it, as it does in a
    /// generator that has overflowed.
    #[doc(hidden)]
    pub fn tick_of(&self, id: u64) -> u64 {
        if self.time_is_top() { id >> self.0.time.shift } else { self.0.time.read(id) }
    }

    /// When a tick begins, in Unix milliseconds.
    #[doc(hidden)]
    pub fn time_of(&self, tick: u64) -> i64 {
        self.0.epoch_ms.saturating_add_unsigned(tick.saturating_mul(self.0.tick_ms))
    }

    /// The constant fields in position.
    #[doc(hidden)]
    #[inline]
    pub fn constants(&self) -> u64 {
        self.0.constants
    }

    /// Whether time lies above worker and sequence, so that IDs rise with time.
    #[doc(hidden)]
    pub fn time_leads(&self) -> bool {
        [self.0.datacenter, self.0.worker, self.0.sequence].iter().all(|&slot| self.0.time.is_above(slot))
    }

    /// Whether the caller has fields to fill.
    #[doc(hidden)]
    #[inline]
    pub fn has_caller_fields(&self) -> bool {
        self.0.caller_mask != 0
    }

    /// The names of the fields that the caller fills, from high to low.
    pub fn caller_fields(&self) -> impl Iterator<Item = &str> {
        self.0.fields.iter().filter(|field| field.role == Role::Caller).map(|field| &*field.name)
    }

    /// The caller's fields in position. Each must be given once: as `NAME` with a value that fits, or
    /// as `NAME.key` with a whole shard key, whose low bits are taken.
    #[doc(hidden)]
    pub fn place_fields(&self, values: &[(&str, u64)]) -> Result<u64> {
        self.place_values(values, |field| field.role == Role::Caller).map(|(placed, _)| placed)
    }

    /// The values in position, and the mask of the fields that they fill.
    fn place_values(&self, values: &[(&str, u64)], open: impl Fn(&Field) -> bool) -> Result<(u64, u64)> {
        let (mut placed, mut filled) = (0, 0);
        for &(given, value) in values {
            let shard_key = given.strip_suffix(".key");
            let name = shard_key.unwrap_or(given);
            let Some(field) = self.field(name).filter(|field| open(field)) else {
                let known: Vec<&str> = self.0.fields.iter().filter(|f| open(f)).map(|f| &*f.name).collect();
                return Err(unknown("field", given, &known));
            };
            if filled & field.slot.mask() != 0 {
                return Err(Error::invalid(reason!(
                    field_given_twice,
                    "field `{field}` is given twice: give it once",
                    field = name
                )));
            }
            if shard_key.is_none() && value > field.slot.highest() {
                return Err(Error::invalid(reason!(
                    field_value_too_large,
                    "field `{field}` holds 0 to {highest}, not {value}: give a smaller value, or give a \
                     whole shard key as `{field}.key` to use its low bits",
                    field = name,
                    highest = field.slot.highest(),
                    value
                )));
            }
            placed |= field.slot.place(value);
            filled |= field.slot.mask();
        }
        let missing = self.0.caller_mask & !filled;
        if missing != 0
            && let Some(field) = self.0.fields.iter().find(|field| field.slot.mask() & missing != 0)
        {
            let (name, highest) = (&field.name, field.slot.highest());
            return Err(Error::invalid(reason!(
                field_missing,
                "field `{field}` is missing: give it a value from 0 to {highest}",
                field = name,
                highest
            )));
        }
        Ok((placed, filled))
    }

    /// What an ID means. All 64 bits are read, and constants are reported as found.
    pub fn decode(&self, id: u64) -> Decoded {
        Decoded::snowflake(self, id)
    }

    /// What a pasted decimal ID means. A negative one keeps its sign in the result.
    pub fn decode_text(&self, text: &str) -> Result<Decoded> {
        let text = clean_id(text);
        let decoded = self.decode(parse_id(text)?);
        Ok(if text.starts_with('-') { decoded.signed() } else { decoded })
    }

    /// The field of that name, or of another name for the same thing.
    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        let role = Some(Role::of(name)).filter(|&role| role != Role::Caller);
        let fields = &self.0.fields;
        fields
            .iter()
            .find(|field| *field.name == *name)
            .or_else(|| fields.iter().find(|field| Some(field.role) == role))
    }

    pub(crate) fn field_names(&self) -> Vec<&str> {
        self.0.fields.iter().map(|field| &*field.name).collect()
    }

    /// The fields that decoding reports, from high to low.
    pub(crate) fn values(&self, id: u64) -> impl Iterator<Item = (&str, u64)> {
        let unused = id.unbounded_shr(self.0.bits);
        let unused = (unused != 0 && !self.time_is_top()).then_some(("unused", unused));
        unused.into_iter().chain(self.0.fields.iter().filter_map(move |field| match field.role {
            Role::Time => self.0.lists_ticks.then(|| ("time", self.tick_of(id))),
            _ => Some((&*field.name, field.read(id))),
        }))
    }

    /// Whether a node's IDs still rise when it uses several worker numbers in ascending order.
    pub(crate) fn workers_keep_order(&self) -> bool {
        let Parts { datacenter, worker, sequence, .. } = *self.0;
        self.time_leads()
            && datacenter.is_above(worker)
            && datacenter.is_above(sequence)
            && worker.is_above(sequence)
    }

    /// Whether IDs of one worker number rise with time and sequence, whatever callers put in their fields.
    pub(crate) fn can_be_strict(&self) -> bool {
        let Parts { time, sequence, caller_mask, .. } = *self.0;
        time.is_above(sequence) && caller_mask >> sequence.shift == 0
    }

    /// The highest ID of tick 0.
    pub(crate) fn highest_without_time(&self) -> u64 {
        self.0.constants | self.0.caller_mask | self.place_counters(u64::MAX)
    }

    /// The last tick none of whose IDs is above `highest`.
    pub(crate) fn last_tick_within(&self, highest: u64) -> Option<u64> {
        let room = highest.checked_sub(self.highest_without_time())?;
        Some((room >> self.0.time.shift).min(self.0.time.highest()))
    }

    /// Worker and sequence as one number.
    pub(crate) fn counters_of(&self, id: u64) -> u64 {
        self.worker_of(id) << self.0.sequence.bits | self.0.sequence.read(id)
    }

    /// The reverse of [`counters_of`](Self::counters_of).
    pub(crate) fn place_counters(&self, counters: u64) -> u64 {
        self.place_worker(counters >> self.0.sequence.bits) | self.0.sequence.place(counters)
    }

    /// An ID with its time field cut out.
    pub(crate) fn tail_of(&self, id: u64) -> u64 {
        let Slot { shift, bits } = self.0.time;
        id.unbounded_shr(shift + bits) << shift | id & low_bits(shift)
    }

    /// The reverse of [`tail_of`](Self::tail_of).
    pub(crate) fn join_tail(&self, tick: u64, tail: u64) -> u64 {
        let Slot { shift, bits } = self.0.time;
        (tail >> shift).unbounded_shl(shift + bits) | self.0.time.place(tick) | tail & low_bits(shift)
    }

    fn time_is_top(&self) -> bool {
        self.0.time.shift + self.0.time.bits == self.0.bits
    }
}

fn spell(fields: &[Field]) -> String {
    let spell = |Field { name, role, slot }: &Field| match role {
        Role::Constant(value) => format!("{name}:{}={value}", slot.bits),
        _ => format!("{name}:{}", slot.bits),
    };
    fields.iter().map(spell).collect::<Vec<_>>().join(" ")
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&spell(&self.0.fields))
    }
}
