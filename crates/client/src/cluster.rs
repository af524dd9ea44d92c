//! Calls to the cluster: failover, back-off and deadlines. Every call is safe to send twice.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Result};
use fahao_wire::client::{Call, Failure, Node, Reply, Resend};
use tokio::time::{Instant, sleep_until, timeout_at};

use crate::reply::malformed;
use crate::{Builder, nodes};

/// The pause after every node has failed once, and the longest that it grows to.
const PAUSES: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(1));

/// Ends before the engine's own wait of 5 s does, so that a caller is told the cause.
const REFILL_WITHIN: Duration = Duration::from_millis(4500);

const LONGEST_TIMEOUT: Duration = Duration::from_secs(86_400);

/// How long to keep trying.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Patience {
    OneRound,
    Caller,
    Refill,
}

pub(crate) struct Cluster {
    nodes: Vec<Node>,
    /// The node to try first. It stays until it fails.
    current: AtomicUsize,
    timeout: Duration,
    node_timeout: Duration,
}

impl Cluster {
    pub fn new(settings: &Builder) -> Result<Self> {
        let Builder { timeout, node_timeout, .. } = *settings;
        if [timeout, node_timeout].iter().any(|limit| limit.is_zero() || *limit > LONGEST_TIMEOUT) {
            return Err(Error::invalid("a timeout must be above zero and at most a day"));
        }
        let nodes = nodes::from_settings(settings)?;
        // Clients start at different nodes, so that they share the load.
        Ok(Self { current: (random() as usize % nodes.len()).into(), nodes, timeout, node_timeout })
    }

    /// Tries the nodes in turn, until `read` accepts a reply or an error comes that no retry can cure.
    pub async fn call<T>(
        &self,
        call: &Call,
        patience: Patience,
        read: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let within =
            if patience == Patience::Refill { self.timeout.min(REFILL_WITHIN) } else { self.timeout };
        self.try_nodes(&self.current, within, call, patience, read).await
    }

    /// [`call`](Self::call) with its own node to try first, for callers who have `waited` so long already.
    pub async fn call_from<T>(
        &self,
        first: &AtomicUsize,
        waited: Duration,
        call: &Call,
        read: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let within = self.timeout.saturating_sub(waited).max(self.timeout / 10);
        self.try_nodes(first, within, call, Patience::Caller, read).await
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn current(&self) -> usize {
        self.current.load(Relaxed)
    }

    /// One try on one node.
    pub async fn ask_node(&self, index: usize, call: &Call) -> Option<Reply> {
        let sent = self.nodes[index].send(call, Resend::Once);
        timeout_at(Instant::now() + self.node_timeout, sent).await.ok()?.ok()
    }

    async fn try_nodes<T>(
        &self,
        current: &AtomicUsize,
        within: Duration,
        call: &Call,
        patience: Patience,
        read: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let deadline = Instant::now() + within;
        let (mut pause, mut node_timeout) = (PAUSES.0, self.node_timeout);
        let mut failures = vec![None; self.nodes.len()];
        loop {
            let first = current.load(Relaxed);
            for index in (first..self.nodes.len()).chain(0..first) {
                let limit = deadline.min(Instant::now() + node_timeout);
                let sent = timeout_at(limit, self.nodes[index].send(call, Resend::Once)).await;
                let timed_out = sent.is_err();
                let reply = match sent {
                    Ok(outcome) => outcome.map_err(explain),
                    Err(_) => Err(Error::unavailable("no answer in time")),
                };
                let error = match reply.and_then(|reply| read(&reply.body)) {
                    // A node of another site may have a generator that this one lacks.
                    Err(error) if error.is_retryable() || error.kind() == ErrorKind::NotFound => error,
                    outcome => return outcome,
                };
                let is_over_rate = error.kind() == ErrorKind::RateLimited;
                // An attempt that the deadline cut short says less than the one before it.
                if !(timed_out && limit == deadline && failures[index].is_some()) {
                    failures[index] = Some(error);
                }
                if is_over_rate {
                    break;
                }
                _ = current.compare_exchange(index, (index + 1) % self.nodes.len(), Relaxed, Relaxed);
                if Instant::now() >= deadline {
                    break;
                }
            }
            let is_missing =
                failures.iter().all(|it| it.as_ref().is_some_and(|it| it.kind() == ErrorKind::NotFound));
            let resume = Instant::now() + pause / 2 + pause * (random() % 512) as u32 / 1024;
            if is_missing || patience == Patience::OneRound || resume >= deadline {
                return Err(self.summary(failures));
            }
            sleep_until(resume).await;
            (pause, node_timeout) = ((pause * 2).min(PAUSES.1), (node_timeout * 2).min(within));
        }
    }

    fn summary(&self, failures: Vec<Option<Error>>) -> Error {
        if let Some(error) = failures
            .iter()
            .flatten()
            .find(|error| matches!(error.kind(), ErrorKind::RateLimited | ErrorKind::NotFound))
        {
            return error.clone();
        }
        let causes = self
            .nodes
            .iter()
            .zip(failures)
            .filter_map(|(node, error)| Some(format!("{}: {}", node.address(), error?)));
        Error::unavailable(format!("no node could serve. {}", causes.collect::<Vec<_>>().join(". ")))
    }
}

fn explain(failure: Failure) -> Error {
    match failure {
        Failure::Unsendable(why) => Error::invalid(why),
        Failure::Unreachable(cause) | Failure::Tls(cause) | Failure::NoReply(cause) => {
            Error::unavailable(format!("{cause}; check the address, its scheme and that the node is up"))
        }
        Failure::NotFahao(status) => malformed(status),
        Failure::Refused(status, problem) => {
            // A newer server may have codes that this client does not know.
            let by_status =
                if status.is_server_error() { ErrorKind::Unavailable } else { ErrorKind::InvalidRequest };
            Error::because(ErrorKind::from_code(&problem.code).unwrap_or(by_status), problem.reason)
        }
    }
}

fn random() -> u64 {
    RandomState::new().hash_one(())
}
