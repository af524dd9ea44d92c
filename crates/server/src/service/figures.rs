//! The whole cluster's figures, summed from a survey of its nodes.

use std::collections::BTreeMap;

use fahao_core::Result;
use fahao_engine::survey::{Capacity, LentWindow, Surveyed, Traffic};
use fahao_engine::{GeneratorStatus, NodeReport};
use fahao_wire::{ClusterFigures, GeneratorFigures, GeneratorOnNode, NodeFigures, Number};

use super::health::{self, NodeState};
use super::session::Session;
use crate::config::Scope;

const GENERATORS_A_NODE: usize = 64;

/// One generator on one node.
#[derive(Clone, Copy)]
struct Holding<'a> {
    report: &'a NodeReport,
    status: &'a GeneratorStatus,
    traffic: Option<&'a Traffic>,
}

impl Session {
    /// The figures of the generators that the caller's token covers, or of `only` one.
    pub async fn figures(&mut self, only: Option<&str>) -> Result<ClusterFigures> {
        let engine = self.service.engine.clone();
        let caller = self.authorize(&[Scope::Monitor], only)?;
        let survey = engine.survey().await?;
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for holding in survey.nodes.iter().flat_map(holdings).filter(|it| caller.covers(&it.status.name)) {
            by_name.entry(holding.status.name.as_str()).or_default().push(holding);
        }
        let now_ms = engine.now_ms();
        let mut generators: BTreeMap<_, _> = (by_name.iter())
            .map(|(&name, holdings)| (name, sum(holdings, survey.capacities.get(name), now_ms)))
            .collect();
        let health = health::judge(&survey, &generators, |name| caller.covers(name), now_ms);

        generators.retain(|name, _| only.is_none_or(|only| only == *name));
        let nodes = survey.nodes.iter().map(|node| node_figures(node, &generators)).collect();
        let generators: Vec<_> = generators.into_values().collect();
        let reserves =
            generators.iter().filter(|it| !it.exhausted && it.ends_ms.is_none_or(|ms| ms > now_ms));
        let shortest =
            reserves.filter_map(|it| Some((it.seconds_left?, &it.name))).min_by(|a, b| a.0.total_cmp(&b.0));
        let mut node = engine.status();
        node.generators.clear();
        Ok(ClusterFigures {
            node,
            health,
            rate: total(generators.iter().map(|it| it.rate)),
            reserved_rate: total(generators.iter().map(|it| it.reserved_rate)),
            clients: generators.iter().map(|it| it.clients).sum(),
            seconds_left: shortest.map(|(seconds, _)| seconds),
            shortest: shortest.map(|(_, name)| name.clone()),
            nodes,
            generators,
        })
    }
}

/// A node that was asked and did not answer may be dead, so its last report counts for nothing.
fn holdings(node: &Surveyed) -> impl Iterator<Item = Holding<'_>> {
    let is_believed = matches!(NodeState::of(node), NodeState::Answered | NodeState::Unasked);
    node.report.generators.iter().filter(move |_| is_believed).map(|status| Holding {
        report: &node.report,
        status,
        traffic: node.answer.as_ref().and_then(|answer| answer.traffic.get(&status.name)),
    })
}

/// `Iterator::sum` of nothing is -0.0, which JSON would show.
fn total(rates: impl Iterator<Item = f64>) -> f64 {
    rates.fold(0.0, |sum, rate| sum + rate)
}

fn sum(holdings: &[Holding<'_>], capacity: Option<&Capacity>, now_ms: i64) -> GeneratorFigures {
    let statuses = || holdings.iter().map(|it| it.status);
    let traffic = || holdings.iter().filter_map(|it| it.traffic);
    let GeneratorStatus { name, kind, ends_ms, .. } = holdings[0].status;
    let mut windows = BTreeMap::<u64, LentWindow>::new();
    for (&worker, &window) in traffic().flat_map(|it| &it.windows) {
        windows.entry(worker).and_modify(|latest| *latest = window.max(*latest)).or_insert(window);
    }
    let numbers = capacity.and_then(|it| it.numbers);
    let share_used = (capacity.and_then(Capacity::share_used))
        .or_else(|| statuses().filter_map(|it| it.share_used).max_by(f64::total_cmp));
    let is_served = match kind.as_str() {
        // A node that has none refuses its callers, whatever its peers still hold.
        "trend" => statuses().all(|it| it.has_stock),
        _ => statuses().any(|it| it.owner && it.share_used < Some(1.0)),
    };
    let is_reserved = numbers.map_or(share_used >= Some(1.0), |(left, _)| left == 0);
    // A node that has run out is served by its peers, so it is no longer the one to watch.
    let reserves = || statuses().filter_map(|it| it.seconds_left).filter(|_| kind != "strict");
    let seconds_left = reserves().filter(|&left| left > 0.0).min_by(f64::total_cmp).or(reserves().next());
    GeneratorFigures {
        name: name.clone(),
        kind: kind.clone(),
        issued: Number(traffic().map(|it| it.issued).fold(0, u64::saturating_add)),
        rate: total(traffic().map(|it| it.rate)),
        reserved: Number(traffic().map(|it| it.reserved).fold(0, u64::saturating_add)),
        reserved_rate: total(traffic().map(|it| it.reserved_rate)),
        clients: windows.values().filter(|window| window.until_ms > now_ms).count() as u64,
        seconds_left,
        share_used,
        ends_ms: capacity.and_then(|it| it.ends_ms).or(*ends_ms),
        exhausted: is_reserved && !is_served,
        nodes: holdings.len(),
        owners: owners(holdings),
    }
}

/// Nodes are not all heard at one instant, so of two that claim one lease, the one whose lease ends later has it.
fn owners(holdings: &[Holding<'_>]) -> Vec<String> {
    let mut owners: Vec<_> = holdings.iter().filter(|it| it.status.owner).collect();
    if owners.iter().all(|it| it.status.sections == 0) {
        let ends_in =
            |it: &Holding<'_>| it.status.seconds_left.unwrap_or(0.0) - it.report.age_ms as f64 / 1e3;
        owners = owners.into_iter().max_by(|a, b| ends_in(a).total_cmp(&ends_in(b))).into_iter().collect();
    }
    owners.into_iter().map(|it| it.report.node.clone()).collect()
}

fn node_figures(node: &Surveyed, shown: &BTreeMap<&str, GeneratorFigures>) -> NodeFigures {
    let mut held: Vec<_> = holdings(node).filter(|it| shown.contains_key(it.status.name.as_str())).collect();
    let left = |it: &Holding<'_>| it.status.seconds_left.unwrap_or(f64::MAX);
    held.sort_by(|a, b| left(a).total_cmp(&left(b)));
    let on_node = |Holding { report, status, traffic }: &Holding<'_>| {
        let mut status = GeneratorStatus::clone(status);
        status.owner = shown[status.name.as_str()].owners.contains(&report.node);
        let (issued, rate) = traffic.map_or((0, 0.0), |it| (it.issued, it.rate));
        GeneratorOnNode { status, issued: Number(issued), rate }
    };
    let (report, answer) = (&node.report, node.answer.as_ref());
    NodeFigures {
        node: report.node.clone(),
        address: report.address.clone(),
        version: report.version.clone(),
        format: report.format,
        started_ms: report.started_ms,
        wall_ms: report.wall_ms,
        age_ms: report.age_ms,
        store_server: report.store_server.clone(),
        clock: report.clock.clone(),
        state: NodeState::of(node).word().into(),
        rate: answer.map(|_| total(held.iter().filter_map(|it| it.traffic).map(|it| it.rate))),
        store_error: answer.and_then(|it| it.store_error.clone()),
        generator_count: held.len(),
        generators: held.iter().take(GENERATORS_A_NODE).map(on_node).collect(),
    }
}
