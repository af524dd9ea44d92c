//! Checks a definition and pins its defaults.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use super::{Definition, KindName, Order, Reset, Scramble, periods};
use crate::format::Format;
use crate::scramble::{MIN_DOMAIN, MIN_TAIL_BITS};
use crate::spec::Printing;
use crate::words::about;
use crate::zone::Zone;
use crate::{
    Error, KeyPattern, Keyed, Kind, Layout, MAX_ID, Result, SequenceSpec, SnowflakeSpec, Spec, WorkerSet,
    format_duration, format_time, reason,
};

const SECOND: Duration = Duration::from_secs(1);
const HOUR: Duration = Duration::from_hours(1);
const DAY: Duration = Duration::from_hours(24);
const MAX_WORKERS: u64 = 256;
const MAX_SECTIONS: u64 = 1024;
/// As many as fill the tables of 64 sections, which then take 71 MB.
const DEFAULT_MAX_KEYS: u64 = 3_500_000;
const MAX_REDIS_KEYS: usize = 64;
const MAX_PATH_BYTES: usize = 4096;

fn kinds_of(key: &str) -> &'static [KindName] {
    use KindName::{Sequence, Snowflake, Ulid, Uuid};
    match key {
        "layout" | "epoch" | "tick" | "workers" | "max_workers" | "max_drift" => &[Snowflake],
        "start" | "increment" | "reset" | "source" | "redis_keys" => &[Sequence],
        "keyed" | "sections" | "max_keys" => &[Sequence],
        "order" | "lease" => &[Sequence, Snowflake],
        "max" | "timezone" | "format" | "scramble" | "scramble_key_file" => &[Snowflake, Sequence],
        "period_start" | "unique" | "backdate" => &[Sequence],
        "version" | "prefix" => &[Uuid],
        _ => &[Snowflake, Sequence, Uuid, Ulid],
    }
}

impl Definition {
    /// Checks every key. A definition that could issue one ID twice is refused, with the reason.
    #[doc(hidden)]
    pub fn compile(&self) -> Result<Spec> {
        if let Some((key, _)) = self.entries().iter().find(|(key, _)| !kinds_of(key).contains(&self.kind)) {
            return Err(Error::invalid(
                reason!(
                    key_of_other_kind,
                    "`{key}` does not apply to a {kind}: remove it, or set `kind` to \"{wanted}\"",
                    key,
                    kind = self.kind,
                    wanted = kinds_of(key)[0]
                )
                .at(key),
            ));
        }
        let mut pinned = self.clone();
        let outage_budget = duration("outage_budget", &mut pinned.outage_budget, HOUR / 4, SECOND..=DAY * 7)?;
        let idempotency_ttl =
            duration("idempotency_ttl", &mut pinned.idempotency_ttl, DAY, SECOND..=DAY * 30)?;
        let (kind, printing) = match self.kind {
            KindName::Snowflake => snowflake(&mut pinned)?,
            KindName::Sequence => sequence(&mut pinned)?,
            KindName::Ulid => (Kind::Ulid, Printing::default()),
            KindName::Uuid => match pinned.version.get_or_insert(7) {
                7 => (Kind::Uuid7, Printing::default()),
                4 => (Kind::Uuid4, Printing::default()),
                other => {
                    return Err(Error::invalid(reason!(
                        bad_uuid_version,
                        [version],
                        "`version` must be 7 or 4, not {value}",
                        value = other
                    )));
                }
            },
        };
        if let Some(prefix) = &pinned.prefix {
            crate::uuid::check_prefix(prefix, matches!(kind, Kind::Uuid7)).map_err(about("prefix"))?;
        }
        Ok(Spec {
            kind,
            outage_budget,
            idempotency_ttl,
            scramble: pinned.scramble.unwrap_or_default(),
            scramble_key_file: pinned.scramble_key_file.clone(),
            is_zone_given: self.timezone.is_some(),
            printing,
            definition: Arc::new(pinned),
        })
    }
}

fn snowflake(pinned: &mut Definition) -> Result<(Kind, Printing)> {
    let layout = pinned.layout.as_deref().unwrap_or("twitter");
    let layout = Layout::parse(layout, pinned.epoch.as_deref(), pinned.tick.as_deref())?;
    pinned.layout = Some(layout.to_string());
    pinned.epoch = Some(format_time(layout.epoch_ms()));
    pinned.tick = Some(format_duration(Duration::from_millis(layout.tick_ms())));

    let workers = workers(pinned.workers.as_deref(), &layout).map_err(about("workers"))?;
    pinned.workers = Some(workers.to_string());
    let max_workers = *pinned.max_workers.get_or_insert(1);
    integer("max_workers", &mut Some(max_workers.into()), 1, 1..=MAX_WORKERS)?;
    if max_workers > 1 && !layout.workers_keep_order() {
        return Err(Error::invalid(reason!(
            max_workers_needs_order,
            [max_workers, layout],
            "`max_workers` above 1 needs a layout with time above worker above sequence: reorder the \
             fields, or remove `max_workers`"
        )));
    }
    let max_drift = duration("max_drift", &mut pinned.max_drift, SECOND, Duration::ZERO..=HOUR)?;
    let lease = snowflake_lease(pinned, &layout)?;

    let zone = zone(pinned)?;
    let format = pinned.format.as_deref().map(|text| Format::for_snowflake(text, &layout, zone));
    let format = format.transpose().map_err(about("format"))?;
    if let Some(format) = &format {
        pinned.timezone = Some(format.zone().name());
    }
    let printing = printing(pinned, format)?;
    let format = printing.format.as_deref();
    match pinned.scramble {
        Some(Scramble::Key) => {
            return Err(Error::invalid(reason!(
                snowflake_scrambled_by_key,
                [scramble],
                "`scramble = \"key\"` is for sequences with keys: use `scramble = true`"
            )));
        }
        Some(Scramble::Whole) if format.is_some_and(Format::prints_tail) => {
            return Err(Error::invalid(reason!(
                scramble_hides_time,
                [scramble, format],
                "`scramble = true` hides the time, which a format with {{tail}} prints: use `scramble = \
                 \"tail\"`"
            )));
        }
        Some(Scramble::Tail) if layout.worker_bits() + layout.sequence_bits() < MIN_TAIL_BITS => {
            return Err(Error::invalid(reason!(
                tail_too_narrow,
                [scramble, layout],
                "`scramble = \"tail\"` needs at least {least} bits of worker and sequence together: widen \
                 them",
                least = MIN_TAIL_BITS
            )));
        }
        _ => {}
    }
    let last_tick = layout.last_tick_within(printing.highest).ok_or_else(|| {
        Error::invalid(reason!(
            no_tick_fits,
            [max, format, layout],
            "no tick of this layout fits under {highest}: raise `max`, widen the number in `format`, or use \
             fewer bits",
            highest = printing.highest
        ))
    })?;
    let last_tick = format.map_or(last_tick, |format| last_tick.min(format.last_tick(&layout)));
    let snowflake = SnowflakeSpec { layout, workers, max_workers, max_drift, last_tick, lease };
    Ok((Kind::Snowflake(snowflake), printing))
}

fn lease(pinned: &mut Definition) -> Result<Duration> {
    duration("lease", &mut pinned.lease, SECOND * 2, SECOND / 10..=SECOND * 60)
}

/// The lease of a strict snowflake. Any other stores no `order`, so that older versions can read it.
fn snowflake_lease(pinned: &mut Definition, layout: &Layout) -> Result<Option<Duration>> {
    pinned.order = pinned.order.filter(|order| *order != Order::Trend);
    let refusal = match pinned.order {
        None if pinned.lease.is_none() => return Ok(None),
        None => reason!(
            lease_needs_strict,
            [lease],
            "`lease` applies only to a strict snowflake: remove it, or set `order = \"strict\"`"
        ),
        Some(Order::Dense) => {
            reason!(
                snowflake_not_dense,
                [order],
                "a snowflake cannot be dense: set `order = \"strict\"`, or set `kind` to \"sequence\""
            )
        }
        _ if !layout.can_be_strict() => {
            reason!(
                strict_needs_layout,
                [order, layout],
                "`order = \"strict\"` needs a layout with time above sequence above any field of the \
                 caller's: reorder the fields, or use the layout \"tso\""
            )
        }
        _ if pinned.max_workers > Some(1) => {
            reason!(
                strict_has_one_worker,
                [max_workers],
                "a strict snowflake has one owner and one worker number: remove `max_workers`"
            )
        }
        _ => return lease(pinned).map(Some),
    };
    Err(Error::invalid(refusal))
}

/// The settings of a keyed sequence. Any other stores none of these keys, so that older versions can read it.
fn keyed(pinned: &mut Definition) -> Result<Option<Keyed>> {
    pinned.keyed = pinned.keyed.filter(|is_keyed| *is_keyed);
    let refusal = match pinned.keyed {
        None if pinned.sections.is_none() && pinned.max_keys.is_none() => return Ok(None),
        None => {
            reason!(
                sections_need_keyed,
                [sections, max_keys],
                "`sections` and `max_keys` apply only to a keyed sequence: remove them, or set `keyed = true`"
            )
        }
        _ if pinned.order != Some(Order::Strict) => {
            reason!(
                keyed_needs_strict,
                [keyed, order],
                "`keyed` needs `order = \"strict\"`: set that, or remove `keyed`, since a dense sequence \
                 takes keys as it is"
            )
        }
        _ if pinned.reset.is_some_and(|reset| reset != Reset::Never) => {
            reason!(
                keyed_cannot_reset,
                [reset, keyed],
                "a keyed sequence cannot start again each period: remove `reset`, or use `order = \"dense\"`"
            )
        }
        _ => {
            let sections = *pinned.sections.get_or_insert(64);
            integer("sections", &mut Some(sections.into()), 1, 1..=MAX_SECTIONS)?;
            let limits = 2 * u64::from(sections)..=1 << 30;
            let max_keys = integer("max_keys", &mut pinned.max_keys, DEFAULT_MAX_KEYS, limits)?;
            return Ok(Some(Keyed { sections, max_keys }));
        }
    };
    Err(Error::invalid(refusal))
}

fn workers(text: Option<&str>, layout: &Layout) -> Result<WorkerSet> {
    let highest = crate::low_bits(layout.worker_bits());
    let workers = match text.map(str::trim) {
        None | Some("all") => WorkerSet::up_to(highest as u32),
        Some(text) => text.parse()?,
    };
    if workers.highest() > highest {
        return Err(Error::invalid(reason!(
            worker_beyond_layout,
            "{worker} is beyond this layout: use 0 to {highest}",
            worker = workers.highest(),
            highest
        )));
    }
    Ok(workers)
}

fn sequence(pinned: &mut Definition) -> Result<(Kind, Printing)> {
    let order = *pinned.order.get_or_insert_default();
    let lease = lease(pinned)?;
    let start = integer("start", &mut pinned.start, 1, 0..=MAX_ID)?;
    let increment = integer("increment", &mut pinned.increment, 1, 1..=MAX_ID)?;
    let keyed = keyed(pinned)?;
    if pinned.scramble == Some(Scramble::Tail) {
        return Err(Error::invalid(reason!(
            sequence_scrambled_by_tail,
            [scramble],
            "`scramble = \"tail\"` is for snowflakes: use `scramble = true`"
        )));
    }
    let zone = zone(pinned)?;
    let (calendar, format) = periods::compile(pinned, zone)?;
    let has_keys = order == Order::Dense || keyed.is_some();
    if !has_keys
        && (pinned.scramble == Some(Scramble::Key) || format.as_ref().is_some_and(Format::prints_key))
    {
        return Err(Error::invalid(reason!(
            key_needs_counters,
            [order],
            "{{key}} and `scramble = \"key\"` need a counter for each key: set `order = \"dense\"` or \
             `keyed = true`"
        )));
    }
    let printing = printing(pinned, format)?;
    let last = printing.highest;
    if start > last {
        return Err(Error::invalid(reason!(
            start_above_limit,
            [start],
            "`start` is above {last}, the highest number that `max` and `format` allow: lower it",
            last
        )));
    }

    let is_plain = pinned.format.is_none() && pinned.scramble == Some(Scramble::Off);
    let source = pinned.source.clone();
    if let Some(source) = &source {
        source.check().map_err(about("source"))?;
        // tinyid alone divides its numbers, by a row's delta and remainder.
        let divides = source.system != crate::System::Tinyid && (start != 1 || increment != 1);
        if !is_plain || order != Order::Trend || divides {
            return Err(Error::invalid(reason!(
                source_needs_plain,
                [source],
                "`source` needs a plain trend sequence, since the other system decides the numbers: remove \
                 `order`, `start`, `increment`, `reset`, `format` and `scramble`"
            )));
        }
    }
    let redis_keys = patterns(&pinned.redis_keys.take().unwrap_or_default()).map_err(about("redis_keys"))?;
    if !redis_keys.is_empty() {
        if !is_plain || (order != Order::Dense && keyed.is_none()) {
            return Err(Error::invalid(reason!(
                redis_keys_need_counters,
                [redis_keys],
                "`redis_keys` needs a counter such as Redis keeps: set `order = \"dense\"` or `keyed = \
                 true`, with no `format` or `scramble`"
            )));
        }
        pinned.redis_keys = Some(redis_keys.iter().map(KeyPattern::to_string).collect());
    }
    let backdate = pinned.backdate.unwrap_or_default();
    let sequence =
        SequenceSpec { backdate, order, start, increment, last, lease, keyed, calendar, source, redis_keys };
    Ok((Kind::Sequence(sequence), printing))
}

fn patterns(texts: &[String]) -> Result<Vec<KeyPattern>> {
    if texts.len() > MAX_REDIS_KEYS {
        return Err(Error::invalid(reason!(
            too_many_patterns,
            "the limit is {limit} patterns: join some with *",
            limit = MAX_REDIS_KEYS
        )));
    }
    let mut patterns = texts.iter().map(|text| KeyPattern::parse(text)).collect::<Result<Vec<_>>>()?;
    patterns.sort_by_cached_key(KeyPattern::to_string);
    patterns.dedup();
    Ok(patterns)
}

fn zone(pinned: &mut Definition) -> Result<Zone> {
    let zone = Zone::parse(pinned.timezone.as_deref().unwrap_or("UTC")).map_err(about("timezone"))?;
    pinned.timezone = Some(zone.name());
    Ok(zone)
}

/// Settles `max` and scrambling, which snowflakes and sequences share.
fn printing(pinned: &mut Definition, format: Option<Format>) -> Result<Printing> {
    let max = integer("max", &mut pinned.max, MAX_ID, 0..=MAX_ID)?;
    let highest = format.as_ref().map_or(max, |format| max.min(format.highest()));
    let scramble = *pinned.scramble.get_or_insert_default();
    if matches!(scramble, Scramble::Whole | Scramble::Key) && highest + 1 < MIN_DOMAIN {
        return Err(Error::invalid(reason!(
            too_few_to_scramble,
            [scramble, max, format],
            "`scramble` needs at least {least} values and has {count}: raise `max`, or print 6 digits or \
             more",
            least = MIN_DOMAIN,
            count = highest + 1
        )));
    }
    if let Some(path) = &pinned.scramble_key_file {
        if scramble == Scramble::Off {
            return Err(Error::invalid(reason!(
                key_file_needs_scramble,
                [scramble_key_file],
                "`scramble_key_file` does nothing alone: set `scramble`, or remove it"
            )));
        }
        if !path.to_str().is_some_and(|path| (1..=MAX_PATH_BYTES).contains(&path.len())) {
            return Err(Error::invalid(reason!(
                bad_key_file_path,
                [scramble_key_file],
                "`scramble_key_file` must be a path of 1 to {limit} bytes of UTF-8",
                limit = MAX_PATH_BYTES
            )));
        }
    }
    Ok(Printing { format: format.map(Arc::new), highest })
}

fn integer(key: &str, slot: &mut Option<u64>, default: u64, limits: RangeInclusive<u64>) -> Result<u64> {
    let value = *slot.get_or_insert(default);
    if !limits.contains(&value) {
        return Err(Error::invalid(
            reason!(
                number_out_of_range,
                "`{key}` must be from {low} to {high}, not {value}",
                key,
                low = limits.start(),
                high = limits.end(),
                value
            )
            .at(key),
        ));
    }
    Ok(value)
}

fn duration(
    key: &str,
    slot: &mut Option<Duration>,
    default: Duration,
    limits: RangeInclusive<Duration>,
) -> Result<Duration> {
    let value = *slot.get_or_insert(default);
    if !limits.contains(&value) || !value.subsec_nanos().is_multiple_of(1_000_000) {
        let (low, high) = (format_duration(*limits.start()), format_duration(*limits.end()));
        return Err(Error::invalid(
            reason!(
                duration_out_of_range,
                "`{key}` must be from {low} to {high} in whole milliseconds, not {value:?}",
                key,
                low,
                high
            )
            .at(key),
        ));
    }
    Ok(value)
}
