//! What IDs and definitions mean. Nothing here issues.

use std::ops::RangeInclusive;
use std::time::{SystemTime, UNIX_EPOCH};

use fahao_core::{
    Codec, Decoded, Definition, Error, Explanation, Kind, Origin, Result, Scramble, SnowflakeSpec, Spec,
    parse_span, reason,
};
use fahao_engine::Generator;
use fahao_wire::{Identified, Match, Preview};

use super::session::Session;
use crate::config::Scope;
use crate::text::quoted;

const SAMPLES: u64 = 3;
/// An ID may bear a time this far ahead, after a recovery.
const AHEAD_MS: i64 = 8 * 86_400_000;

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

    /// The generators that could have made `id`, among those that the caller may decode.
    pub async fn identify(&mut self, id: &str) -> Result<Identified> {
        // It names generators, which a caller who may only issue is not told of.
        self.authorize(&[Scope::Decode], None)?;
        let (engine, latest_ms) = (self.service.engine.clone(), self.now_ms() + AHEAD_MS);
        let mut matches = Vec::new();
        for (index, info) in engine.list().await?.into_iter().enumerate() {
            if index % 64 == 63 {
                tokio::task::yield_now().await;
            }
            let is_open = info.refusal.is_none() && self.authenticate()?.covers(&info.name);
            let Some(spec) = is_open.then(|| info.definition.compile().ok()).flatten() else { continue };
            // Any key shows whether the shape fits, and only then is a scrambled generator loaded.
            let mut decoded = Codec::new(&spec, Some(&[0; 32]))?.decode(id);
            if spec.scramble != Scramble::Off && (decoded.is_ok() || matches!(spec.kind, Kind::Snowflake(_)))
            {
                decoded = self.decode(&info.name, id).await;
            }
            let decoded = decoded.ok().filter(|it| spec.could_issue(it) && it.unix_ms() < Some(latest_ms));
            matches.extend(decoded.map(|decoded| Match { name: info.name, decoded: (&decoded).into() }));
        }
        Ok(Identified { matches })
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

    /// The IDs that can bear a time from `from` to `to`.
    pub async fn range(&mut self, name: &str, from: &str, to: &str) -> Result<RangeInclusive<u64>> {
        let spec = self.readable(name).await?.spec();
        let layout = &snowflake(name, &spec)?.layout;
        if !spec.is_integer() || spec.scramble == Scramble::Whole {
            let name = quoted(name);
            return Err(Error::invalid(format!(
                "{name} is formatted or scrambled, so a span of time is no range of IDs"
            )));
        }
        layout.range(*span(&spec, from)?.start(), *span(&spec, to)?.end())
    }

    /// The ID with that time and those fields.
    pub async fn compose(&mut self, name: &str, time: &str, fields: &[(&str, u64)]) -> Result<String> {
        let spec = self.readable(name).await?.spec();
        let snowflake = snowflake(name, &spec)?;
        if spec.scramble != Scramble::Off {
            return Err(Error::invalid(format!(
                "{} is scrambled, so its IDs can only be issued",
                quoted(name)
            )));
        }
        Ok(print(&Codec::new(&spec, None)?, compose(snowflake, *span(&spec, time)?.start(), fields)?, 0))
    }

    /// What a generator with this definition would be like.
    pub fn preview(&mut self, definition: Result<Definition>) -> Result<Preview> {
        self.authorize(&[Scope::Admin, Scope::Monitor], None)?;
        let spec = definition?.compile()?;
        let explanation = match &spec.kind {
            Kind::Snowflake(snowflake) => Some(snowflake.explain()),
            _ => None,
        };
        let warning_reasons = spec.warnings(self.now_ms());
        Ok(Preview {
            issued: false,
            definition: spec.definition().redacted().into(),
            explanation,
            samples: samples(&spec)?,
            warnings: warning_reasons.iter().map(ToString::to_string).collect(),
            warning_reasons,
        })
    }
}

/// A bare date is that day in the generator's zone.
fn span(spec: &Spec, time: &str) -> Result<RangeInclusive<i64>> {
    parse_span(time, spec.definition().timezone.as_deref().unwrap_or("UTC"))
}

fn snowflake<'a>(name: &str, spec: &'a Spec) -> Result<&'a SnowflakeSpec> {
    match &spec.kind {
        Kind::Snowflake(snowflake) => Ok(snowflake),
        _ => Err(Error::invalid(reason!(
            no_layout,
            "{name} has no layout: this needs a snowflake",
            name = quoted(name)
        ))),
    }
}

fn compose(snowflake: &SnowflakeSpec, unix_ms: i64, fields: &[(&str, u64)]) -> Result<u64> {
    let raw = snowflake.layout.compose(unix_ms, fields)?;
    if snowflake.layout.tick_of(raw) > snowflake.last_tick {
        return Err(Error::invalid(reason!(
            time_after_layout,
            "the layout ends at {end}",
            end = snowflake.explain().last_time
        )));
    }
    Ok(raw)
}

fn print<'a>(codec: &Codec, raw: u64, origin: impl Into<Origin<'a>>) -> String {
    text(|out| codec.write(raw, origin, out))
}

fn text(write: impl FnOnce(&mut Vec<u8>)) -> String {
    let mut out = Vec::new();
    write(&mut out);
    String::from_utf8_lossy(&out).into_owned()
}

/// IDs of the right shape. They are scrambled with a key of zeros, since the real one does not exist yet.
fn samples(spec: &Spec) -> Result<Vec<String>> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
    let codec = Codec::new(spec, Some(&[0; 32]))?;
    let noise = |index: u64| {
        (now as u128 + u128::from(index)).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)
    };
    let timed = |index| (now as u128) << 80 | noise(index) >> 48;
    let uuid = |bits: u128, version: u128| {
        text(|out| codec.write_wide(bits & !(0xf << 76 | 3 << 62) | version << 76 | 2 << 62, out))
    };
    let indexes = 0..SAMPLES;
    Ok(match &spec.kind {
        Kind::Snowflake(snowflake) => {
            let layout = &snowflake.layout;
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
            let origin = Origin {
                period: sequence.calendar.period_at(now),
                key: b"7",
                local_ms: codec.date_at(|| now),
            };
            let numbers =
                indexes.map(|index| sequence.start.saturating_add(sequence.increment.saturating_mul(index)));
            numbers
                .filter(|&number| number <= sequence.last)
                .map(|number| print(&codec, number, origin))
                .collect()
        }
        Kind::Uuid4 => indexes.map(|index| uuid(noise(index), 4)).collect(),
        Kind::Uuid7 => indexes.map(|index| uuid(timed(index), 7)).collect(),
        Kind::Ulid => indexes.map(|index| text(|out| fahao_core::write_ulid(timed(index), out))).collect(),
    })
}
