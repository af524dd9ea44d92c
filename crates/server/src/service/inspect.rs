//! What IDs and definitions mean. Nothing here issues.

use std::ops::RangeInclusive;
use std::time::{SystemTime, UNIX_EPOCH};

use fahao_core::{
    Codec, Decoded, Definition, Error, Explanation, Kind, Result, Scramble, SnowflakeSpec, Spec,
};
use fahao_engine::Generator;
use fahao_wire::Preview;

use super::session::Session;
use crate::config::Scope;
use crate::text::quoted;

const SAMPLES: u64 = 3;

impl Session {
    /// Whoever may issue an ID can read it anyway, unless it is scrambled.
    async fn readable(&mut self, name: &str) -> Result<Generator> {
        self.authorize(&[Scope::Decode, Scope::Issue], Some(name))?;
        let generator = self.generator(name).await?;
        if generator.is_scrambled() {
            self.authorize(&[Scope::Decode], Some(name))?;
        }
        Ok(generator)
    }

    pub async fn decode(&mut self, name: &str, id: &str) -> Result<Decoded> {
        self.readable(name).await?.decode(id)
    }

    /// Who held the worker number of `id`. Callers who may only issue are not told of nodes and tokens, and a
    /// store that is down does not stop an ID from being read.
    pub async fn holder_of(&mut self, name: &str, id: &Decoded) -> Option<String> {
        self.authorize(&[Scope::Decode, Scope::Monitor], Some(name)).ok()?;
        self.generator(name).await.ok()?.holder_of(id).await.ok()?
    }

    pub async fn explain(&mut self, name: &str) -> Result<Explanation> {
        self.authorize(&[Scope::Monitor, Scope::Decode, Scope::Admin], Some(name))?;
        Ok(snowflake(name, &self.generator(name).await?.spec())?.explain())
    }

    /// The IDs that can bear a time in `span`.
    pub async fn range(&mut self, name: &str, span: RangeInclusive<i64>) -> Result<RangeInclusive<u64>> {
        let spec = self.readable(name).await?.spec();
        let layout = &snowflake(name, &spec)?.layout;
        if !spec.is_integer() || spec.scramble == Scramble::Whole {
            let name = quoted(name);
            return Err(Error::invalid(format!(
                "{name} is formatted or scrambled, so a span of time is no range of IDs"
            )));
        }
        layout.range(*span.start(), *span.end())
    }

    /// The ID with that time and those fields.
    pub async fn compose(&mut self, name: &str, unix_ms: i64, fields: &[(&str, u64)]) -> Result<String> {
        let spec = self.readable(name).await?.spec();
        let snowflake = snowflake(name, &spec)?;
        if spec.scramble != Scramble::Off {
            return Err(Error::invalid(format!(
                "{} is scrambled, so its IDs can only be issued",
                quoted(name)
            )));
        }
        Ok(print(&Codec::new(&spec, None)?, compose(snowflake, unix_ms, fields)?, 0))
    }

    /// What a generator with this definition would be like.
    pub fn preview(&mut self, definition: Result<Definition>) -> Result<Preview> {
        self.authorize(&[Scope::Admin, Scope::Monitor], None)?;
        let spec = definition?.compile()?;
        let explanation = match &spec.kind {
            Kind::Snowflake(snowflake) => Some(snowflake.explain()),
            _ => None,
        };
        Ok(Preview {
            issued: false,
            definition: spec.definition().redacted().into(),
            explanation,
            samples: samples(&spec)?,
            warnings: spec.warnings(self.now_ms()),
        })
    }
}

fn snowflake<'a>(name: &str, spec: &'a Spec) -> Result<&'a SnowflakeSpec> {
    match &spec.kind {
        Kind::Snowflake(snowflake) => Ok(snowflake),
        _ => Err(Error::invalid(format!("{} has no layout: this needs a snowflake", quoted(name)))),
    }
}

fn compose(snowflake: &SnowflakeSpec, unix_ms: i64, fields: &[(&str, u64)]) -> Result<u64> {
    let raw = snowflake.layout.compose(unix_ms, fields)?;
    if snowflake.layout.tick_of(raw) > snowflake.last_tick {
        return Err(Error::invalid(format!("the layout ends at {}", snowflake.explain().last_time)));
    }
    Ok(raw)
}

fn print(codec: &Codec, raw: u64, period: u32) -> String {
    text(|out| codec.write(raw, period, out))
}

fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// IDs of the right shape. They are scrambled with a key of zeros, since the real one does not exist yet.
fn samples(spec: &Spec) -> Result<Vec<String>> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
    let codec = || Codec::new(spec, Some(&[0; 32]));
    let noise = |index: u64| {
        (now as u128 + u128::from(index)).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
    };
    let timed = |index| (now as u128) << 80 | noise(index) >> 48;
    let uuid = |bits: u128, version: u128| {
        text(|out| fahao_core::write_uuid(bits & !(0xf << 76 | 3 << 62) | version << 76 | 2 << 62, out))
    };
    let indexes = 0..SAMPLES;
    Ok(match &spec.kind {
        Kind::Snowflake(snowflake) => {
            let (layout, codec) = (&snowflake.layout, codec()?);
            let fields: Vec<_> = layout.caller_fields().map(|name| (name, 0)).collect();
            let first = compose(
                snowflake,
                now.clamp(layout.epoch_ms(), layout.time_of(snowflake.last_tick)),
                &fields,
            )?;
            let in_tick = indexes.filter(|index| index >> layout.sequence_bits() == 0);
            in_tick.map(|index| print(&codec, first | index << layout.sequence_shift(), 0)).collect()
        }
        Kind::Sequence(sequence) => {
            let (period, codec) = (sequence.calendar.period_at(now), codec()?);
            let numbers =
                indexes.map(|index| sequence.start.saturating_add(sequence.increment.saturating_mul(index)));
            numbers
                .filter(|&number| number <= sequence.last)
                .map(|number| print(&codec, number, period))
                .collect()
        }
        Kind::Uuid4 => indexes.map(|index| uuid(noise(index), 4)).collect(),
        Kind::Uuid7 => indexes.map(|index| uuid(timed(index), 7)).collect(),
        Kind::Ulid => indexes.map(|index| text(|out| fahao_core::write_ulid(timed(index), out))).collect(),
    })
}
