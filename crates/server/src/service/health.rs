//! What in a survey needs an operator.

use std::collections::{BTreeMap, BTreeSet};

use fahao_core::format_time;
use fahao_engine::survey::{Survey, Surveyed};
use fahao_wire::{Finding, GeneratorFigures, Health};

const MAX_FINDINGS: usize = 100;
/// Five of a node's reports.
const SILENT_AFTER_MS: i64 = 15_000;
const NEARLY_EXHAUSTED: f64 = 0.8;
const DAY_MS: i64 = 86_400_000;
const LAYOUT_ENDING_MS: i64 = 365 * DAY_MS;

const CRITICAL: &str = "critical";
const WARNING: &str = "warning";

/// A finding, from its severity, its code, a sentence and the sentence's parameters.
macro_rules! finding {
    ($severity:ident, $code:ident, $sentence:literal, $($name:ident),+) => {
        Finding {
            code: stringify!($code).into(),
            severity: $severity.into(),
            params: [$((stringify!($name).into(), $name.to_string())),+].into(),
            detail: format!($sentence),
        }
    };
}

#[derive(Clone, Copy)]
pub(super) enum NodeState {
    Answered,
    /// It did not answer, though it has lately reported to the store.
    Unreachable,
    /// It reports to the store, and cannot be asked.
    Unasked,
    Silent,
}

impl NodeState {
    pub fn of(node: &Surveyed) -> Self {
        match node {
            _ if node.answer.is_some() => Self::Answered,
            _ if node.report.age_ms > SILENT_AFTER_MS => Self::Silent,
            _ if node.was_asked => Self::Unreachable,
            _ => Self::Unasked,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Answered => "answered",
            Self::Unreachable => "unreachable",
            Self::Unasked => "unasked",
            Self::Silent => "silent",
        }
    }
}

/// `in_use` holds the figures of the generators that nodes have loaded. The others are judged by the store alone.
pub(super) fn judge(
    survey: &Survey,
    in_use: &BTreeMap<&str, GeneratorFigures>,
    covers: impl Fn(&str) -> bool,
    now_ms: i64,
) -> Health {
    let mut findings = of_the_store(&survey.nodes);
    findings.extend(survey.nodes.iter().filter_map(of_a_node));
    for (&name, it) in in_use {
        findings.extend(of_a_counter(name, it.exhausted, it.share_used));
        findings.extend(of_a_layout(name, it.ends_ms, now_ms));
    }
    for (generator, capacity) in survey.capacities.iter().filter(|(name, _)| covers(name)) {
        findings.extend(capacity.refusal.iter().map(|cause| {
            finding!(
                WARNING,
                generator_unreadable,
                "this node cannot serve \"{generator}\": {cause}",
                generator,
                cause
            )
        }));
        if !in_use.contains_key(generator.as_str()) {
            let is_exhausted = matches!(capacity.numbers, Some((0, _)));
            findings.extend(of_a_counter(generator, is_exhausted, capacity.share_used()));
            findings.extend(of_a_layout(generator, capacity.ends_ms, now_ms));
        }
    }
    findings.sort_by_key(|finding| finding.severity != CRITICAL);
    let omitted = findings.len().saturating_sub(MAX_FINDINGS);
    findings.truncate(MAX_FINDINGS);
    let verdict = findings.first().map_or("healthy", |worst| &worst.severity).into();
    Health { verdict, findings, omitted }
}

fn label(node: &Surveyed) -> &str {
    let address = node.report.address.as_deref();
    address.map_or(&node.report.node, |address| address.split_once("://").map_or(address, |(_, rest)| rest))
}

/// Each trouble once, however many nodes see it.
fn of_the_store(nodes: &[Surveyed]) -> Vec<Finding> {
    let answers = || nodes.iter().filter_map(|node| Some((label(node), node.answer.as_ref()?)));
    let failovers = || answers().map(|(_, answer)| &answer.failover);
    let mut found = Vec::new();
    if let Some((node, cause)) = answers().find_map(|(node, it)| Some((node, it.halted.as_ref()?))) {
        found.push(finding!(
            CRITICAL,
            halted,
            "{node} has stopped issuing until a recovery: {cause}",
            node,
            cause
        ));
    }
    let (cut_off, causes): (Vec<_>, Vec<_>) =
        answers().filter_map(|(node, it)| Some((node, it.store_error.as_ref()?))).unzip();
    if let (nodes, Some(cause)) = (cut_off.join(", "), causes.first()) {
        found.push(finding!(
            CRITICAL,
            store_down,
            "the store is out of reach from {nodes}, so only reserves are served there: {cause}",
            nodes,
            cause
        ));
    }
    let waiting = || failovers().filter(|it| it.waiting.is_some());
    let missing: BTreeSet<_> = waiting().flat_map(|it| &it.missing).map(String::as_str).collect();
    if !missing.is_empty() {
        let missing = Vec::from_iter(missing).join(", ");
        found.push(finding!(
            CRITICAL,
            roll_call,
            "a roll call holds back every grant until these nodes check in: {missing}; start them, or run \
             `fahao recover --plan`",
            missing
        ));
    } else if let Some(cause) = failovers().find_map(|it| it.waiting.as_ref()) {
        found.push(finding!(CRITICAL, grants_held, "no new grant can be had: {cause}", cause));
    }
    let behind =
        failovers().flat_map(|it| &it.servers).filter(|it| matches!(&*it.standing, "silent" | "excused"));
    for (server, it) in behind.map(|it| (&it.name, it)).collect::<BTreeMap<_, _>>() {
        let address = &it.address;
        found.push(match &*it.standing {
            "silent" => finding!(
                WARNING,
                replica_silent,
                "the replica {server} ({address}) does not confirm commits: bring it back",
                server,
                address
            ),
            _ => finding!(
                WARNING,
                replica_excused,
                "commits no longer wait for the replica {server} ({address}): do not promote it until it has caught up",
                server,
                address
            ),
        });
    }
    let unguarded = failovers().find_map(|it| it.warning.as_ref());
    found.extend(unguarded.map(|cause| finding!(WARNING, replicas_unguarded, "{cause}", cause)));
    found
}

fn of_a_node(surveyed: &Surveyed) -> Option<Finding> {
    let node = label(surveyed);
    Some(match NodeState::of(surveyed) {
        NodeState::Silent => {
            finding!(
                WARNING,
                node_silent,
                "{node} neither answers nor reports: see whether it is running",
                node
            )
        }
        NodeState::Unreachable => finding!(
            WARNING,
            node_unreachable,
            "{node} does not answer, so its IDs are not counted: see whether it is running, and check its `advertise`",
            node
        ),
        _ if surveyed.report.clock.alarm => {
            finding!(
                WARNING,
                clock_alarm,
                "the clock of {node} is over 10 s out: check its time service",
                node
            )
        }
        _ => return None,
    })
}

fn of_a_counter(generator: &str, is_exhausted: bool, share_used: Option<f64>) -> Option<Finding> {
    if is_exhausted {
        return Some(finding!(
            CRITICAL,
            exhausted,
            "\"{generator}\" has no number left: wait for its next period if it resets, or move to a new generator",
            generator
        ));
    }
    let percent = (share_used.filter(|&share| share >= NEARLY_EXHAUSTED)? * 100.0).floor();
    Some(finding!(
        WARNING,
        nearly_exhausted,
        "\"{generator}\" has used {percent}% of its numbers: plan the move to a new generator",
        generator,
        percent
    ))
}

fn of_a_layout(generator: &str, ends_ms: Option<i64>, now_ms: i64) -> Option<Finding> {
    let ends_ms = ends_ms.filter(|&ms| ms < now_ms + LAYOUT_ENDING_MS)?;
    let (time, days) = (format_time(ends_ms), (ends_ms - now_ms) / DAY_MS);
    Some(match ends_ms <= now_ms {
        true => finding!(
            CRITICAL,
            layout_ended,
            "the layout of \"{generator}\" ended at {time}: move to a new generator, and delete this one",
            generator,
            time
        ),
        false => finding!(
            WARNING,
            layout_ending,
            "the layout of \"{generator}\" ends in {days} days, at {time}: plan the move to a new generator",
            generator,
            time,
            days
        ),
    })
}
