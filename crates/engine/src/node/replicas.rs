//! The store's other servers: excusing a replica that falls silent, waiting for it again once it has caught up, and
//! moving to one that has taken over.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, Result};
use fahao_store::Probe;
use parking_lot::Mutex;

use super::roster::Seats;
use super::status::{FailoverStatus, ServerStatus};
use crate::protocol::roster::may_propose;
use crate::protocol::terms::{Standing, Term};
use crate::storage::{ANOTHER_RUN, Storage, interrupted, unconfirmed};

/// How long a replica must fail before it is proposed to excuse it, and confirm before it is waited for again.
const SILENT_AFTER_US: u64 = 1_000_000;
const STEADY_AFTER_US: u64 = 1_500_000;
/// How often the other servers are looked at: while all is well, and while it is not.
const SURVEY_EVERY: (Duration, Duration) = (Duration::from_secs(1), Duration::from_millis(200));

const WARNING: &str = "the store's primary has an asynchronous replica, and its URL has no `replicas` option, so a \
    promotion while any node is unaccounted for stops new grants until a recovery; list the servers and add \
    `replicas=all`";

pub(crate) struct Replicas {
    storage: Arc<Storage>,
    seats: Arc<Seats>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Whether each replica confirmed when it was last asked, and since when in elapsed time.
    answers: BTreeMap<String, (bool, u64)>,
    /// The sitting of this node in which each replica last confirmed. While that lasts, a roll call on the replica
    /// would wait for this node.
    seated_on: BTreeMap<String, u64>,
    /// The reason for a hold, and the warning, that were last logged.
    logged: (Option<Error>, bool),
}

/// A writable server that a node should move to from its own, `own_name`, which holds `term`.
pub(super) async fn better_server(storage: &Storage, term: &Term, own_name: &str) -> Option<String> {
    let (writable, cluster) =
        (storage.writable_servers().await, storage.witness(|it| it.identity().cloned()));
    let is_own_down = writable.iter().all(|(name, _)| name != own_name);
    let is_better = |name: &String, other: &Term| {
        name != own_name && (term.yields_to(own_name, name, other) || (is_own_down && !other.is_behind(term)))
    };
    writable.into_iter().find_map(|(name, identity)| {
        let identity = identity.filter(|it| cluster.as_ref().is_none_or(|(_, own)| it.continues(own)))?;
        is_better(&name, identity.term()?).then_some(name)
    })
}

impl Replicas {
    pub(super) fn new(storage: Arc<Storage>, seats: Arc<Seats>) -> Self {
        Self { storage, seats, state: Mutex::default() }
    }

    /// Looks at the other servers apart from the watch, which may be waiting for a primary that hangs.
    pub(super) async fn steer(self: Arc<Self>, is_closed: impl Fn() -> bool) {
        let storage = &self.storage;
        let mut looked_us = 0;
        while !is_closed() {
            let (probe, age) = storage.last_probe();
            let has_others = probe.replication.servers.len() > 1;
            let is_well = age < SURVEY_EVERY.0 + SURVEY_EVERY.1 && storage.hold().is_none();
            let is_due =
                !is_well || storage.context.elapsed_us() - looked_us >= SURVEY_EVERY.0.as_micros() as u64;
            let term = storage.witness(|it| it.identity().and_then(|(_, identity)| identity.term().cloned()));
            if let Some(term) = term.filter(|_| has_others && is_due) {
                looked_us = storage.context.elapsed_us();
                let better = better_server(storage, &term, &probe.replication.name).await;
                if let Some(name) = better.filter(|_| storage.last_probe().0.server == probe.server) {
                    storage.move_to(&name);
                }
            }
            storage.context.sleep(if has_others { SURVEY_EVERY.1 } else { 10 * SURVEY_EVERY.0 }).await;
        }
    }

    /// Asks every replica to confirm, and changes their standing to match. Says why grants must wait, if they must.
    pub(super) async fn tend(&self, probe: &Probe) -> Result<Option<Error>> {
        let (storage, term) = (&self.storage, self.storage.term()?);
        if probe.replication.replicas != fahao_store::Replicas::All {
            return Ok(None);
        }
        // An old primary that hangs takes a second not to answer, which must not lengthen a hold.
        let is_held = storage.hold().is_some();
        let is_asked = |(name, standing): &(&String, &Standing)| {
            probe.replication.servers.iter().any(|server| server.name == **name)
                && !(is_held && **standing == Standing::Excused)
        };
        let names: Vec<_> = term.replicas().filter(is_asked).map(|(name, _)| name.clone()).collect();
        let sitting = self.seats.sitting();
        let (asked_us, answers) = (storage.context.elapsed_us(), storage.confirm(&term, &names).await?);
        let (now_us, mut next) = (storage.context.elapsed_us(), term.clone());
        let (mut proposals, mut hold) = (Vec::new(), None);
        for ((name, standing), answer) in term.replicas().filter(is_asked).zip(answers) {
            let state = &mut *self.state.lock();
            let earlier = state.answers.get(name).filter(|(did, _)| *did == answer.is_ok()).copied();
            let (_, since_us) = earlier.unwrap_or((answer.is_ok(), asked_us));
            state.answers.insert(name.clone(), (answer.is_ok(), since_us));
            match (answer, standing) {
                (Ok(run), _) if let Err(error) = term.check_run(name, &run) => {
                    hold = Some(Error::unavailable(error.reason().clone()))
                }
                (Ok(run), Standing::Silent(proposal)) if term.is_another_run(name, &run) => {
                    proposals.push((name, proposal.clone(), ANOTHER_RUN.into(), Some(run)));
                }
                (Ok(run), _) if term.is_another_run(name, &run) => {
                    next = next.with_standing(name, Standing::Silent(storage.context.random_name()), None);
                    hold = Some(unconfirmed(name, ANOTHER_RUN, &[]));
                }
                (Ok(run), standing) => {
                    state.seated_on.insert(name.clone(), sitting);
                    let standing =
                        if now_us - since_us >= STEADY_AFTER_US { &Standing::Awaited } else { standing };
                    next = next.with_standing(name, standing.clone(), Some(&run));
                }
                (Err(_), Standing::Excused) => {}
                (Err(cause), Standing::Silent(proposal)) => {
                    proposals.push((name, proposal.clone(), cause.to_string(), None))
                }
                (Err(cause), Standing::Awaited) => {
                    let confirmed = state.seated_on.get(name).copied();
                    if now_us - since_us >= SILENT_AFTER_US && may_propose(confirmed, sitting) {
                        next =
                            next.with_standing(name, Standing::Silent(storage.context.random_name()), None);
                    }
                    hold = Some(unconfirmed(name, &cause.to_string(), &[]));
                }
            }
        }
        self.seats.vote(proposals.iter().map(|(_, proposal, ..)| proposal.clone())).await?;
        for (name, proposal, cause, run) in proposals {
            let undecided: Vec<_> =
                self.seats.read().await?.undecided(&proposal).map(|(_, it)| it.1.label.clone()).collect();
            let standing = if run.is_some() { Standing::Awaited } else { Standing::Excused };
            match undecided.is_empty() {
                true => next = next.with_standing(name, standing, run.as_deref()),
                false => hold = Some(unconfirmed(name, &cause, &undecided)),
            }
        }
        if next != term {
            if !storage.amend_term(&term, next.clone()).await? {
                return Err(interrupted());
            }
            let changed = next.replicas().zip(term.replicas()).filter(|(now, was)| now != was);
            changed.for_each(|((name, now), _)| tracing::warn!("server {name} is now {}", word(now)));
            storage.alert.notify_one();
        }
        Ok(hold)
    }

    /// Refuses to start beside a replica whose own settings may lose writes, or that the cluster knows by another
    /// name.
    pub(super) async fn check_start(&self) -> Result<()> {
        let Ok(term) = self.storage.term() else { return Ok(()) };
        let names = term.awaited();
        let answers = self.storage.confirm(&term, &names).await.unwrap_or_default();
        let checked = names.iter().zip(answers).try_for_each(|(name, answer)| match answer {
            Ok(run) => term.check_run(name, &run),
            Err(cause) if cause.is_permanent() => {
                Err(Error::conflict(format!("server {name} cannot confirm writes: {cause}")))
            }
            Err(_) => Ok(()),
        });
        if checked.is_err() {
            // Otherwise votes and roll calls would wait for a node that never ran.
            let _ = self.seats.leave().await;
        }
        checked
    }

    /// The operator's word that a replica has not been promoted, given for the nodes that cannot give theirs.
    pub(crate) async fn excuse(&self, name: &str) -> Result<()> {
        let storage = &self.storage;
        for _ in 0..10 {
            let identity = storage.snapshot(&[]).await?.identity;
            let standing =
                identity.term().and_then(|term| Some((term, term.replicas().find(|it| it.0 == name)?.1)));
            let Some((term, standing)) = standing else {
                let names: Vec<_> =
                    identity.term().iter().flat_map(|term| term.replicas()).map(|it| it.0.as_str()).collect();
                return Err(Error::invalid(match names.join(", ") {
                    names if names.is_empty() => {
                        "this cluster waits for no replica, so there is none to excuse".into()
                    }
                    names => format!(
                        "that is not one of the replicas; give one of {names}, as `fahao status` lists them"
                    ),
                }));
            };
            if storage.writable_servers().await.iter().any(|(writable, _)| writable == name) {
                return Err(Error::conflict(format!(
                    "server {name} takes writes, so it may have been promoted and be serving other nodes; if it has, \
                     stop the old primary, and otherwise make server {name} a replica again"
                )));
            }
            if !term.is_granting() {
                return Err(Error::conflict(
                    "a roll call is under way; `fahao status` says what it is waiting for",
                ));
            }
            if let Standing::Silent(proposal) = standing {
                let roster = self.seats.read().await?;
                for seat in
                    roster.undecided(proposal).filter(|(node, _)| **node != storage.node).collect::<Vec<_>>()
                {
                    self.seats.remove(&[seat]).await?;
                }
            }
            if storage.amend_term(term, term.clone().with_standing(name, Standing::Excused, None)).await? {
                tracing::warn!("server {name} is excused by the operator");
                storage.alert.notify_one();
                return Ok(());
            }
        }
        Err(interrupted())
    }

    /// Holds grants back for `hold`, and logs what has lasted.
    pub(super) fn announce(&self, hold: Option<Error>, probe: &Probe) {
        self.storage.set_hold(hold);
        let (lasting, is_at_risk) = (self.storage.outage(), is_at_risk(probe));
        let (was_lasting, was_at_risk) =
            std::mem::replace(&mut self.state.lock().logged, (lasting.clone(), is_at_risk));
        if let (Some(reason), None) = (lasting, was_lasting) {
            tracing::error!("{reason}");
        }
        if is_at_risk && !was_at_risk {
            tracing::warn!("{WARNING}");
        }
    }

    pub(super) fn status(&self, missing: Vec<String>) -> FailoverStatus {
        let (probe, term) =
            (self.storage.last_probe().0, self.storage.witness(|it| it.identity()?.1.term().cloned()));
        let server = |name: &str, standing: &str| {
            let listed = probe.replication.servers.iter().find(|server| server.name == name);
            let address = listed.map(|server| server.address.clone()).unwrap_or_default();
            ServerStatus { name: name.into(), address, standing: standing.into() }
        };
        let mut servers: Vec<_> =
            term.iter().flat_map(Term::replicas).map(|(name, it)| server(name, word(it))).collect();
        servers.extend(
            term.as_ref().filter(|_| !servers.is_empty()).map(|term| server(term.primary(), "primary")),
        );
        servers.sort_by(|a, b| a.name.cmp(&b.name));
        FailoverStatus {
            term: term.map_or(0, |term| term.number()),
            waiting: self.storage.hold().map(|(reason, _)| reason.to_string()),
            missing,
            servers,
            warning: is_at_risk(&probe).then(|| WARNING.into()),
        }
    }
}

fn is_at_risk(probe: &Probe) -> bool {
    probe.replication.has_asynchronous_replica
        && probe.replication.replicas == fahao_store::Replicas::Unstated
}

fn word(standing: &Standing) -> &'static str {
    match standing {
        Standing::Awaited => "awaited",
        Standing::Silent(_) => "silent",
        Standing::Excused => "excused",
    }
}
