//! Reads a layout from a preset's name or a list of fields.

use std::sync::Arc;

use super::presets::{PRESETS, TWITTER_EPOCH, preset_names};
use super::{Field, Layout, Parts, Role};
use crate::words::{about, quoted, unknown};
use crate::{Error, Reason, Result, low_bits, parse_duration, parse_time, reason};

const MAX_FIELDS: usize = 16;
const MAX_NAME_LEN: usize = 32;
const MAX_COUNTER_BITS: u32 = 32;
const MAX_TICK_MS: u128 = 3_600_000;
/// 9000-01-01, which leaves every epoch some life in four-digit years.
const MAX_EPOCH_MS: i64 = 221_845_392_000_000;
/// Decoding prints these beside the fields.
const RESERVED_NAMES: [&str; 4] = ["id", "unix_ms", "ticks", "unused"];

impl Layout {
    /// Reads a preset's name, or fields from high to low such as `time:41 worker:10 sequence:12`.
    /// `epoch` and `tick` default to the preset's, or else to Twitter's.
    pub fn parse(preset_or_fields: &str, epoch: Option<&str>, tick: Option<&str>) -> Result<Self> {
        let text = preset_or_fields.trim();
        let (text, epoch_ms, tick_ms) = match PRESETS.iter().find(|preset| preset.name == text) {
            Some(preset) => (preset.fields, preset.epoch_ms, preset.tick_ms),
            None if text.contains(':') => (text, TWITTER_EPOCH, 1),
            None => {
                return Err(Error::invalid(
                    unknown("layout", text, &preset_names()).reason().clone().at("layout"),
                ));
            }
        };
        let fields = parse_fields(text).map_err(about("layout"))?;
        let epoch_ms = epoch.map_or(Ok(epoch_ms), parse_epoch).map_err(about("epoch"))?;
        let tick_ms = tick.map_or(Ok(tick_ms), parse_tick).map_err(about("tick"))?;

        let slot =
            |role| fields.iter().find(|field| field.role == role).map(|field| field.slot).unwrap_or_default();
        let spelled = super::spell(&fields);
        let constant = |field: &Field| match field.role {
            Role::Constant(value) => value << field.slot.shift,
            _ => 0,
        };
        Ok(Self(Arc::new(Parts {
            epoch_ms,
            tick_ms,
            time: slot(Role::Time),
            datacenter: slot(Role::Datacenter),
            worker: slot(Role::Worker),
            sequence: slot(Role::Sequence),
            constants: fields.iter().map(constant).sum(),
            caller_mask: fields
                .iter()
                .filter(|field| field.role == Role::Caller)
                .map(|field| field.slot.mask())
                .sum(),
            bits: fields.iter().map(|field| field.slot.bits).sum(),
            lists_ticks: PRESETS.iter().any(|preset| preset.lists_ticks() && preset.fields == spelled),
            fields: fields.into(),
        })))
    }
}

fn parse_epoch(text: &str) -> Result<i64> {
    let epoch_ms = parse_time(text)?;
    if !(0..MAX_EPOCH_MS).contains(&epoch_ms) {
        return Err(Error::invalid(reason!(
            epoch_out_of_range,
            "{text} is out of range: use the years 1970 to 8999",
            text = quoted(text)
        )));
    }
    Ok(epoch_ms)
}

fn parse_tick(text: &str) -> Result<u64> {
    match parse_duration(text)?.as_millis() {
        tick_ms @ 1..=MAX_TICK_MS => Ok(tick_ms as u64),
        _ => Err(Error::invalid(reason!(
            tick_out_of_range,
            "{text} is out of range: use 1ms to 1h",
            text = quoted(text)
        ))),
    }
}

fn parse_fields(text: &str) -> Result<Vec<Field>> {
    let mut fields: Vec<Field> = Vec::new();
    for word in text.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty()) {
        let field = parse_field(word)?;
        let shares_role = |other: &Field| {
            other.role == field.role && field.role == Role::of(&field.name) && field.role != Role::Caller
        };
        if let Some(other) = fields.iter().find(|other| other.name == field.name || shares_role(other)) {
            return Err(Error::invalid(reason!(
                field_repeated,
                "`{other}` and `{field}` are the same field: keep one",
                other = other.name,
                field = field.name
            )));
        }
        if fields.len() == MAX_FIELDS {
            return Err(Error::invalid(reason!(
                too_many_fields,
                "the limit is {limit} fields",
                limit = MAX_FIELDS
            )));
        }
        fields.push(field);
    }
    let mut bits = 0;
    for field in fields.iter_mut().rev() {
        field.slot.shift = bits;
        bits += field.slot.bits;
    }
    let bits_of =
        |roles: &[Role]| fields.iter().filter(|f| roles.contains(&f.role)).map(|f| f.slot.bits).sum::<u32>();
    if bits_of(&[Role::Time]) == 0 || bits_of(&[Role::Sequence]) == 0 {
        return Err(Error::invalid(reason!(
            layout_incomplete,
            "it needs `time` and `sequence`, as in \"time:41 worker:10 sequence:12\""
        )));
    }
    // Bit 63 may belong to a field that can leave it clear.
    let spares_sign_bit = match fields[0].role {
        Role::Time => true,
        Role::Constant(value) => value >> (fields[0].slot.bits - 1) == 0,
        _ => false,
    };
    if bits > 63 + u32::from(spares_sign_bit) {
        return Err(Error::invalid(reason!(
            layout_too_wide,
            "the fields take {bits} bits and an ID has 63: narrow them",
            bits
        )));
    }
    if bits_of(&[Role::Sequence]).max(bits_of(&[Role::Datacenter, Role::Worker])) > MAX_COUNTER_BITS {
        return Err(Error::invalid(reason!(
            counter_field_too_wide,
            "worker and sequence have at most {limit} bits each",
            limit = MAX_COUNTER_BITS
        )));
    }
    Ok(fields)
}

fn parse_field(word: &str) -> Result<Field> {
    let refuse = |why: Reason| Error::invalid(why).about(format_args!("{} is not a field", quoted(word)));
    let bad_width = || refuse(reason!(bad_field_width, "its width must be 1 to 63 bits"));
    let (name, rest) = word
        .split_once(':')
        .ok_or_else(|| refuse(reason!(field_syntax, "write NAME:BITS or NAME:BITS=VALUE")))?;
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.len() <= MAX_NAME_LEN
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-');
    if !is_name {
        return Err(refuse(reason!(
            bad_field_name,
            "a name is a letter, then up to 31 letters, digits, _ and -"
        )));
    }
    if RESERVED_NAMES.contains(&name) {
        return Err(refuse(reason!(field_name_reserved, "that name is reserved, so choose another")));
    }
    let (bits, value) = rest.split_once('=').map_or((rest, None), |(bits, value)| (bits, Some(value)));
    let bits = bits.parse().ok().filter(|&bits| bits <= 63).ok_or_else(bad_width)?;
    let role = match (Role::of(name), value) {
        (role, None) => role,
        (Role::Time | Role::Sequence, Some(_)) => {
            return Err(refuse(reason!(field_not_constant, "time and sequence cannot be constants")));
        }
        (_, Some(value)) => Role::Constant(
            (value.parse().ok().filter(|&value| value <= low_bits(bits))).ok_or_else(|| {
                refuse(reason!(
                    constant_too_large,
                    "its value must be 0 to {highest}",
                    highest = low_bits(bits)
                ))
            })?,
        ),
    };
    if bits == 0 && !matches!(role, Role::Worker | Role::Datacenter) {
        return Err(bad_width());
    }
    Ok(Field { name: name.into(), role, slot: super::Slot { shift: 0, bits } })
}
