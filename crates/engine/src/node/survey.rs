//! Every node's figures as they are now, asked of the nodes themselves, so that they can be had without the store.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::Node;
use super::capacity::{Capacities, Capacity};
use super::status::{FailoverStatus, NodeReport, without_restarted};
use super::traffic::Traffic;
use crate::storage::Trust;

/// The most peers that are asked, those that reported last first.
const MAX_ASKED: usize = 256;
/// How long a survey waits for the store before it goes by what it knows.
const STORE_PATIENCE: Duration = Duration::from_secs(1);
/// Those who ask within this long of a survey share it.
const SHARED_US: u64 = 250_000;

/// The nodes of a cluster, and what is left of its generators.
#[derive(Debug)]
#[non_exhaustive]
pub struct Survey {
    /// Each node once, in order of address.
    pub nodes: Vec<Surveyed>,
    /// Every generator, in use or not.
    pub capacities: Arc<BTreeMap<String, Capacity>>,
}

/// One node in a [`Survey`].
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Surveyed {
    /// If it answered, its report as of now and with every generator. Otherwise its last one in the store.
    pub report: NodeReport,
    /// False for a node with no address, or of a version that cannot answer.
    pub was_asked: bool,
    /// What it said besides.
    pub answer: Option<NodeAnswer>,
}

/// What only a node itself can tell.
#[derive(Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NodeAnswer {
    /// Why it cannot reach the store.
    pub store_error: Option<String>,
    /// Why it has stopped until a recovery.
    pub halted: Option<String>,
    /// How it stands towards a failover.
    pub failover: FailoverStatus,
    /// By generator.
    pub traffic: BTreeMap<String, Traffic>,
}

#[derive(Default)]
pub(super) struct Surveys {
    /// The last one, and the elapsed time at which it ended. It is held during the next.
    last: tokio::sync::Mutex<Option<(u64, Arc<Survey>)>>,
    capacities: Capacities,
}

impl Node {
    pub(crate) async fn answer_survey(&self) -> Surveyed {
        let traffic = self.meter.read(&self.context).await;
        let status = self.status();
        let (store_error, halted, failover) =
            (status.store_error.clone(), status.halted.clone(), status.failover.clone());
        let report = self.membership.whole_report(status, &self.storage.last_probe().0.server);
        Surveyed {
            report,
            was_asked: true,
            answer: Some(NodeAnswer { store_error, halted, failover, traffic }),
        }
    }

    pub(crate) async fn survey(self: &Arc<Self>) -> Arc<Survey> {
        let (context, mut last) = (&self.context, self.surveys.last.lock().await);
        if let Some((_, recent)) = last.as_ref().filter(|(at_us, _)| context.elapsed_us() - at_us < SHARED_US)
        {
            return recent.clone();
        }
        // A task of its own, so that a long reading goes on after this survey has stopped waiting for it.
        let node = self.clone();
        let reading = context.run(async move {
            node.surveys.capacities.refresh(&node).await;
            Ok(())
        });
        let (nodes, _) = tokio::join!(self.ask_nodes(), context.timeout(STORE_PATIENCE, reading));
        let survey = Arc::new(Survey { nodes, capacities: self.surveys.capacities.known() });
        last.insert((context.elapsed_us(), survey)).1.clone()
    }

    async fn ask_nodes(&self) -> Vec<Surveyed> {
        let mut reports = self.peer_reports().await;
        reports.sort_by_key(|report| report.age_ms);
        let pass = self.registry.leases.pass().unwrap_or_default();
        let asks = reports.into_iter().enumerate().map(|(rank, report)| self.ask(report, rank, &pass));
        let (own, others) = tokio::join!(self.answer_survey(), join_all(asks));
        let mut nodes = BTreeMap::new();
        // An address may be answered by a node that has no report yet, or by one that another address reached too.
        let (answers, unanswered): (Vec<_>, Vec<_>) = others.into_iter().unzip();
        for node in unanswered.into_iter().chain(answers.into_iter().flatten()).chain([own]) {
            nodes.insert(node.report.node.clone(), node);
        }
        let mut nodes = without_restarted(nodes.into_values().collect(), |node| &node.report);
        nodes.sort_by(|a, b| a.report.address.cmp(&b.report.address));
        nodes
    }

    /// The answer from the address in `report`, and what stands for the node if that is not its own.
    async fn ask(&self, report: NodeReport, rank: usize, pass: &str) -> (Option<Surveyed>, Surveyed) {
        let address = report.link_address().filter(|_| rank < MAX_ASKED);
        let answer = match address {
            Some(address) => self.link.survey(&self.context, address, pass).await.ok(),
            None => None,
        };
        (answer, Surveyed { was_asked: address.is_some(), report, answer: None })
    }

    /// The other nodes' reports: from the store, or else as they were last read.
    async fn peer_reports(&self) -> Vec<NodeReport> {
        let mut stored = None;
        if !matches!(self.storage.trust(), Trust::Down(_)) {
            let read = self.context.timeout(STORE_PATIENCE, self.membership.stored_reports()).await;
            stored = read.ok().and_then(Result::ok);
        }
        let mut reports = stored.unwrap_or_else(|| self.membership.remembered_reports());
        reports.retain(|report| report.node != self.storage.node);
        without_restarted(reports, |report| report)
    }
}
