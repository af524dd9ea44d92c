//! The plan of a recovery: what the store knows of each generator, and a margin for what it does not.

use std::collections::BTreeMap;
use std::time::Duration;

use fahao_core::{Definition, Kind, Order, Result, SequenceSpec, SnowflakeSpec, format_time};
use serde::{Deserialize, Serialize};

use super::Node;
use super::catalog::all_generators;
use super::recovery::{DEFAULT_MARGIN, MAX_MARGIN, MAX_NAMED, RecoveryOptions, takes_named_margins};
use super::status::NodeReport;
use crate::protocol::counters::Counter;
use crate::protocol::generator::Version;
use crate::protocol::identity::Identity;
use crate::protocol::margins::{self, Loss, Recovery, TimeFloor};
use crate::protocol::shares::Share;
use crate::protocol::timestamps::Positions;
use crate::protocol::window::Ticks;
use crate::protocol::windows::Worker;
use crate::protocol::{format, keys};

/// A running node reports several times in this long.
const SILENT_MS: i64 = 10_000;
const HOUR_S: u64 = 3600;
/// Clients and restarts leave no trace in the store, so this many processes are allowed for each node that does.
const PROCESSES_A_NODE: u64 = 100;
/// How far the peak of demand is taken to lie above its average.
const PEAK: u64 = 10;

/// What a recovery would need. Making it changes nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RecoveryPlan {
    /// Why issuing has stopped, if it has.
    pub halted: Option<String>,
    /// The site that it would resume as, and its share. A backup from before a split shows too wide a share.
    #[serde(default)]
    pub site: String,
    /// If the store has lost a split and may belong to several sites, their names. The recovery must name one.
    #[serde(default)]
    pub sites: Vec<String>,
    /// The nodes that the store has not heard from lately. Each that is gone took what it knew with it.
    pub missing: Vec<String>,
    /// How much time the store is taken to have lost.
    pub lost_seconds: u64,
    /// The margin proposed for the generators that `margins` does not name, those that were lost whole included.
    pub margin: u64,
    /// The margins proposed by name.
    pub margins: BTreeMap<String, u64>,
    /// Every sequence and snowflake.
    pub generators: Vec<GeneratorPlan>,
}

/// One generator's part in a [`RecoveryPlan`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GeneratorPlan {
    /// Its name.
    pub name: String,
    /// What the store holds of it.
    pub known: String,
    /// The margin proposed: numbers for a sequence, and seconds for a snowflake.
    pub margin: u64,
    /// How that was worked out.
    pub why: String,
    /// What it costs.
    pub cost: String,
}

/// The nodes that have stopped reporting, and those that a roll call `awaits` and the store has never heard of.
fn missing(reports: &[NodeReport], mut awaits: Vec<String>) -> Vec<String> {
    let describe = |report: &NodeReport| {
        let address = report.address.as_deref().unwrap_or("no address");
        format!("{} ({address}), last heard at {}", report.node, format_time(report.wall_ms))
    };
    let silent = || reports.iter().filter(|report| report.age_ms > SILENT_MS);
    awaits.retain(|label| silent().all(|report| !label.starts_with(&report.node)));
    silent().map(describe).chain(awaits).collect()
}

struct Planner<'a> {
    node: &'a Node,
    identity: Identity,
    now_ms: i64,
    /// Its rate is the operator's, and 0 if none was given.
    loss: Loss,
}

pub(crate) async fn plan(node: &Node, options: &RecoveryOptions) -> Result<RecoveryPlan> {
    let stored = node.storage.peek_identity().await?.map(|(_, identity)| identity);
    let halted = stored.as_ref().map_or(Some("the store is empty"), Identity::halted).map(str::to_owned);
    let reports = node.membership.reports(node.status()).await?;
    // A restored store has the reports of the time of its backup.
    let silent_s = reports.iter().map(|report| report.age_ms as u64 / 1000).max().unwrap_or(0);
    let loss = Loss {
        seconds: options.lost.map_or(silent_s.max(HOUR_S), |lost| lost.as_millis().div_ceil(1000) as u64),
        rate: options.rate.unwrap_or(0),
        processes: PROCESSES_A_NODE * reports.len() as u64,
    };
    let can_name = takes_named_margins(&node.storage, stored.as_ref()).await?;
    let identity = stored.unwrap_or_else(|| Identity::found(String::new(), &Default::default()));
    let planner = Planner { node, identity, now_ms: node.context.now_ms(), loss };

    let (mut generators, mut sequences) = (Vec::new(), Vec::new());
    for (name, version) in all_generators(&node.storage).await? {
        match version.as_ref().map(|version| (version, &version.spec.kind)) {
            Ok((version, Kind::Sequence(spec))) => {
                let plan = planner.sequence(version, spec).await?;
                sequences.push((
                    Share::of(&planner.identity, version).numbers(spec, 0, 0).count,
                    name,
                    plan.margin,
                ));
                generators.push(plan);
            }
            Ok((version, Kind::Snowflake(spec))) => generators.push(planner.snowflake(version, spec).await?),
            Ok(_) => {}
            Err(error) => generators.push(GeneratorPlan {
                name,
                known: error.to_string(),
                margin: 0,
                why: "none can be proposed here".into(),
                cost: "it skips the margin of the generators that are not named".into(),
            }),
        }
    }

    // The shortest counters are named, and the rest share the margin that suits the busiest of them.
    sequences.sort();
    let shared = sequences.iter().skip(if can_name { MAX_NAMED } else { 0 }).map(|(.., margin)| *margin);
    let margin = shared.fold(planner.margin_of_unknown()?, u64::max);
    let margins = (sequences.into_iter().take(MAX_NAMED))
        .filter(|(capacity, _, own)| (can_name && *own != margin) || margin > capacity / 2)
        .map(|(_, name, own)| (name, if can_name { own } else { margin }))
        .collect();
    let shares = planner.identity.shares();
    Ok(RecoveryPlan {
        halted,
        site: shares.iter().map(Share::to_string).collect::<Vec<_>>().join("; or "),
        sites: shares.iter().filter(|_| planner.identity.is_disputed()).map(|share| share.site()).collect(),
        missing: missing(&reports, node.failover.missing()),
        lost_seconds: loss.seconds,
        margin,
        margins,
        generators,
    })
}

impl Planner<'_> {
    /// The margin for a sequence that the store has lost whole.
    fn margin_of_unknown(&self) -> Result<u64> {
        let spec = Definition::sequence().compile()?;
        let Kind::Sequence(sequence) = &spec.kind else { unreachable!("it was defined as a sequence") };
        let least = if self.loss.rate == 0 { DEFAULT_MARGIN } else { 0 };
        Ok(self.loss.margin(&spec, sequence).clamp(least, MAX_MARGIN))
    }

    async fn sequence(&self, version: &Version, spec: &SequenceSpec) -> Result<GeneratorPlan> {
        let (name, period) = (&version.name, spec.calendar.period_at(self.now_ms));
        let family = if spec.order == Order::Dense { keys::DENSE } else { keys::COUNTERS };
        // The busiest counter of any period, since the present one may have only just begun.
        let (mut mark, mut highest) = (None, 0);
        (self.node.storage.scan(&format!("{family}{name}"), |_, record| {
            let counter: Counter = format::decode(&record.value)?;
            highest = counter.next().max(highest);
            mark = mark.max((counter.period() == period).then_some(counter.next()));
            Ok(())
        }))
        .await?;
        let left = |mark| Share::of(&self.identity, version).numbers(spec, mark, 0).count;
        let capacity = left(0);
        let mut age_ms =
            self.now_ms - version.record().born_ms() - 1000 * self.loss.seconds.min(1 << 40) as i64;
        if spec.calendar.resets() {
            age_ms = age_ms.min(spec.calendar.start_of(period + 1) - spec.calendar.start_of(period));
        }
        let average = (capacity - left(highest)) as f64 / (age_ms / 1000).max(HOUR_S as i64) as f64;
        let (rate, least) = match self.loss.rate {
            0 => ((average * PEAK as f64).ceil() as u64, DEFAULT_MARGIN.min(capacity / 10)),
            given => (given, 0),
        };
        let margin = Loss { rate, ..self.loss }.margin(&version.spec, spec).clamp(least, MAX_MARGIN);

        let (Loss { seconds, processes, .. }, (ahead, each)) = (self.loss, Loss::held(&version.spec, spec));
        let mut why = format!("2 × {rate} a second × ({seconds} s lost + {ahead} s reserved ahead)");
        if each > 0 {
            why += &format!(" + {processes} processes × {each}");
        }
        if self.loss.rate == 0 {
            why += &format!(", and at least {least}. The rate is a guess, at {PEAK} times the average");
        }
        if spec.source.is_some() {
            why += ". If its source was restored too, the rate must count the other system's numbers";
        }
        let period = spec.calendar.label(period).map_or(String::new(), |label| format!(" in {label}"));
        let known = match mark.max(version.floors().of(spec.calendar.period_at(self.now_ms))) {
            Some(mark) => format!("the store shows numbers below {mark} reserved{period}"),
            None => format!("the store shows no number reserved{period}"),
        };
        let mut cost = match margin >= left(mark.unwrap_or(0)) {
            true => format!("it has no number left{period}"),
            false => format!(
                "a gap of {margin} in {}, which is {:.1}% of what it can print{period}",
                if spec.order == Order::Dense { "every key" } else { "the counter" },
                100.0 * margin as f64 / capacity as f64
            ),
        };
        if margins::last_period(spec, self.now_ms) > spec.calendar.period_at(self.now_ms) {
            cost += ". The next period skips it too, since that may have been reserved ahead";
        }
        Ok(GeneratorPlan { name: name.clone(), known, margin, why, cost })
    }

    async fn snowflake(&self, version: &Version, spec: &SnowflakeSpec) -> Result<GeneratorPlan> {
        let (name, ticks, mut end) = (&version.name, Ticks::of(spec), None);
        (self.node.storage.scan(&format!("{}{name}", keys::WORKERS), |_, record| {
            end = end.max(Some(format::decode::<Worker>(&record.value)?.next()));
            Ok(())
        }))
        .await?;
        let mut end_ms = end.map(|end| ticks.start_ms(end));
        if spec.lease.is_some() {
            let stored = self.node.storage.peek(&[keys::counter(name, 0)]).await?;
            let counter = format::decode_some::<Counter>(stored[0].as_ref())?;
            end_ms = counter.map(|counter| Positions::of(spec).time_of(counter.next()));
        }
        let known = end_ms.map_or("the store shows no window".into(), |end_ms| {
            format!("its last window ends at {}", format_time(end_ms))
        });
        let setting = if spec.lease.is_some() { "`lease` and two batches" } else { "`outage_budget`" };
        let reach_ms = margins::reach_before(version, self.identity.recoveries().len());
        let now_ms = TimeFloor::of(&self.identity, version, spec).time_at(self.now_ms);
        let recovery = Recovery { margin: DEFAULT_MARGIN, ..Recovery::default() };
        let first = margins::first_tick(version, spec, &recovery, reach_ms, now_ms);
        let lead_s = (ticks.start_ms(first) - self.now_ms) / 1000;
        Ok(GeneratorPlan {
            name: name.clone(),
            known,
            margin: Duration::from_millis(reach_ms).saturating_sub(spec.max_drift).as_secs(),
            why: format!("seconds of {setting}, since a lost process may still hold a window so long"),
            cost: format!(
                "its IDs show a time {lead_s} s ahead, and come at half the peak rate, for {} s",
                2 * lead_s
            ),
        })
    }
}
