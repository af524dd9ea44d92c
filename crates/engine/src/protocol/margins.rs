//! What a recovery allows for: the grants that the store lost and that no surviving node saw.
//!
//! A recovery is one entry in the identity. The moves that grant work out from it what they must skip, and the
//! limits on how far ahead they may grant are here too, so that the two cannot drift apart.

use std::collections::BTreeMap;

use fahao_core::{Kind, Order, SequenceSpec, SnowflakeSpec, Spec};
use serde::{Deserialize, Serialize};

use super::counters::bounded_share;
use super::format::is_default;
use super::generator::Version;
use super::identity::Identity;
use super::run::Run;
use super::shares::{Share, is_divisible};
use super::timestamps::Positions;
use super::window::{Ticks, WindowRequest};

/// How far two clocks may differ before one of them is no longer believed.
pub(crate) const MAX_SKEW_MS: i64 = 10_000;
/// What a process reserves of a trend or strict sequence, however little it issues.
pub(crate) const LEAST_RESERVATION: u64 = 1000;
/// A recovery also skips in a period that begins this soon, which a node with a fast clock may have entered.
const PERIOD_SKEW_MS: i64 = 600_000;

/// A counter skips its margin when it is next written, so recovering takes one write.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recovery {
    pub(crate) at_ms: i64,
    pub(crate) margin: u64,
    /// The generators with a margin of their own: numbers for a sequence, and seconds for a snowflake. Older nodes
    /// would ignore it, so it is empty in format 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) named: BTreeMap<String, u64>,
    /// A margin counts the numbers that the site issues, which lie further apart the smaller its share is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) share: Share,
}

impl Recovery {
    pub(crate) fn margin_of(&self, name: &str) -> u64 {
        rule!("named-margin", self.named.get(name).copied()).unwrap_or(self.margin)
    }

    /// Whether `other` would add nothing to it.
    pub(crate) fn covers(&self, other: &Self) -> bool {
        self.margin >= other.margin && self.named == other.named
    }
}

/// How far ahead of the clock a snowflake's definition lets a process reserve, in milliseconds.
fn reach_ms(spec: &Spec) -> u64 {
    let Kind::Snowflake(snowflake) = &spec.kind else { return 0 };
    let strict = snowflake.lease.map(|_| Positions::of(snowflake).reach());
    strict.unwrap_or(spec.outage_budget + snowflake.max_drift).as_millis() as u64
}

/// The longest reach of the definitions that edits have replaced, by how many recoveries there had then been.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Reaches(BTreeMap<usize, u64>);

impl Reaches {
    pub(super) fn note(&mut self, identity: &Identity, old: &Spec, new: &Spec) {
        if reach_ms(old) != reach_ms(new) {
            let longest = self.0.entry(identity.recoveries().len()).or_default();
            *longest = reach_ms(old).max(*longest);
        }
    }
}

/// The longest reach under which anything was granted between recovery `index` and the one before it.
pub(crate) fn reach_before(generator: &Version, index: usize) -> u64 {
    let (replaced, present) = (&generator.record.reaches.0, reach_ms(&generator.spec));
    let at_recovery = replaced.range(index + 1..).next().map_or(present, |(_, reach)| *reach);
    rule!("earlier-reach", at_recovery.max(replaced.get(&index).copied().unwrap_or(0)), present)
}

/// The last period in which anything is granted at `now_ms`. A trend sequence is reserved a period ahead.
pub(crate) fn last_period(spec: &SequenceSpec, now_ms: i64) -> u32 {
    spec.calendar.period_at(now_ms) + u32::from(spec.order == Order::Trend && spec.calendar.resets())
}

/// How far a counter of `period` moves for the recoveries after the first `skipped`.
pub(super) fn skip(identity: &Identity, generator: &Version, period: u32, skipped: usize) -> u64 {
    let Kind::Sequence(spec) = &generator.spec.kind else { return 0 };
    let margin = (identity.recoveries().iter().skip(skipped.max(generator.record.born_after)))
        .filter(|recovery| {
            let now_ms = recovery.at_ms.saturating_add(PERIOD_SKEW_MS);
            period <= rule!("next-period", last_period(spec, now_ms), spec.calendar.period_at(now_ms))
        })
        .fold(0, |sum: u64, recovery| {
            let apart =
                if rule!("share-margin", is_divisible(&generator.spec)) { recovery.share.parts() } else { 1 };
            sum.saturating_add(recovery.margin_of(&generator.name).saturating_mul(apart))
        });
    rule!("margin", margin.saturating_mul(spec.increment))
}

/// The lowest number to grant once a counter is set to `value`.
///
/// The store may have lost the same command, and with it the numbers that were issued above `value`. Nothing tells
/// a repeated command from a new one, so each skips the margin until the operator lifts it.
pub(super) fn above(
    identity: &Identity,
    generator: &Version,
    spec: &SequenceSpec,
    period: u32,
    value: u64,
) -> u64 {
    let skip = if generator.is_lifted(identity) { 0 } else { skip(identity, generator, period, 0) };
    value.saturating_add(rule!("repeated-advance", skip)).min(spec.last) + 1
}

/// The first tick that no lost process can have stamped, or can still stamp, after `recovery`.
///
/// `reach_ms` is how long a window may have been, and `now_ms` the time that windows started from.
pub(crate) fn first_tick(
    generator: &Version,
    spec: &SnowflakeSpec,
    recovery: &Recovery,
    reach_ms: u64,
    now_ms: i64,
) -> u64 {
    let (ticks, drift_ms) = (Ticks::of(spec), spec.max_drift.as_millis() as u64);
    let now_ms = now_ms.saturating_add(MAX_SKEW_MS);
    let stamped = ticks.at(now_ms.saturating_add_unsigned(drift_ms)) + 1;
    let reach_ms = match (recovery.named.get(&generator.name), recovery.margin) {
        (Some(0), _) | (None, 0) => return stamped,
        (Some(seconds), _) => seconds.saturating_mul(1000).saturating_add(drift_ms),
        (None, _) => reach_ms,
    };
    // A client's window is lengthened by its skew. The drift, and the tick in use, may each round up by a tick.
    let longest = WindowRequest { now_ms, length_ms: reach_ms.saturating_add(MAX_SKEW_MS as u64) };
    rule!("lost-windows", ticks.until(0, longest) + 2, stamped)
}

/// Where a snowflake's windows may begin since the last recovery.
#[derive(Clone, Copy, Default)]
pub(crate) struct TimeFloor {
    pub(crate) tick: u64,
    /// When that tick begins, and when the recovery was.
    lead: Option<(i64, i64)>,
}

impl TimeFloor {
    pub(crate) fn of(identity: &Identity, generator: &Version, spec: &SnowflakeSpec) -> Self {
        let recoveries = identity.recoveries().iter().enumerate().skip(generator.record.born_after);
        let floor = recoveries.fold(Self::default(), |earlier, (index, recovery)| {
            let (reach_ms, now_ms) = (reach_before(generator, index), earlier.time_at(recovery.at_ms));
            let tick = first_tick(generator, spec, recovery, reach_ms, now_ms);
            Self { tick, lead: Some((Ticks::of(spec).start_ms(tick), recovery.at_ms)) }
        });
        rule!("recovered-time", floor)
    }

    /// The time from which windows start when the clock shows `now_ms`.
    ///
    /// A process whose window opens ahead of its clock stamps at half speed until the clock has caught up. This
    /// keeps pace with it, so that numbers come free, and windows are lengthened, as at any other time.
    pub(crate) fn time_at(&self, now_ms: i64) -> i64 {
        let led =
            |(floor_ms, at_ms): (i64, i64)| floor_ms.saturating_add(now_ms.saturating_sub(at_ms).max(0) / 2);
        self.lead.map_or(now_ms, led).max(now_ms)
    }
}

/// What was lost, as far as anyone can tell.
#[derive(Clone, Copy)]
pub(crate) struct Loss {
    pub(crate) seconds: u64,
    /// The most numbers that one counter issues in a second.
    pub(crate) rate: u64,
    /// How many nodes and clients ran in that time, counting each restart.
    pub(crate) processes: u64,
}

impl Loss {
    /// How many seconds of demand a sequence's processes hold, and the least that each of them holds.
    pub(crate) fn held(spec: &Spec, sequence: &SequenceSpec) -> (u64, u64) {
        let least = rule!("least-reservation", LEAST_RESERVATION.min(bounded_share(capacity(sequence))));
        match sequence.order {
            Order::Dense => (0, 0),
            Order::Strict => (2 * sequence.lease.as_secs() + 2, least),
            _ => (2 * spec.outage_budget.as_secs(), least),
        }
    }

    /// The margin for a sequence. Demand counts twice, since a surge is reserved for as if it would last.
    pub(crate) fn margin(&self, spec: &Spec, sequence: &SequenceSpec) -> u64 {
        let (ahead, least) = Self::held(spec, sequence);
        let demand = self.rate.saturating_mul(self.seconds.saturating_add(ahead)).saturating_mul(2);
        demand.saturating_add(self.processes.saturating_mul(least))
    }
}

/// How many numbers a counter can ever print, in each period if it resets.
pub(crate) fn capacity(spec: &SequenceSpec) -> u64 {
    Run::rest_of(spec, 0, 0).count
}
