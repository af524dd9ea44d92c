//! A *term* is the time in which one database server is the cluster's primary. Grants are made only in a term
//! that names the server, so whoever finds another server must begin a new term before anyone can use it.
//!
//! A new term grants nothing until it is known that its server holds every earlier grant. Either each node has
//! answered a roll call and put back what the server lacks, or one node vouches that every grant waited for it.

use std::collections::BTreeMap;

use fahao_core::{Error, Result, reason};
use fahao_store::{Probe, Replicas, Replication};
use serde::{Deserialize, Serialize};

use super::format::is_default;

/// How many earlier terms are remembered. A node that slept through more has a roll call held.
const TERMS_KEPT: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Term {
    number: u64,
    /// The random names of the terms whose writes this server began with, and last this term's own.
    lineage: Vec<String>,
    /// The number of the last term that is known to have granted.
    settled: u64,
    /// That term's name, unless it is the first. Two replicas that are promoted in turn may open terms of one number.
    #[serde(default, skip_serializing_if = "is_default")]
    settled_name: String,
    /// The [`Probe::server`] that it runs on, and that server's name in the URL.
    server: String,
    primary: String,
    phase: Phase,
    /// A replica may be promoted without the latest writes, so a node must have a seat in order to get a grant.
    keeps_roster: bool,
    /// The other servers, by name, of a cluster with `replicas=all`.
    #[serde(default, skip_serializing_if = "is_default")]
    replicas: BTreeMap<String, Replica>,
    /// Terms whose last writes on this server were left behind by a failover, and never granted. The numbers in
    /// their replies to idempotency keys may have gone to other callers since.
    #[serde(default, skip_serializing_if = "is_default")]
    void: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    /// Every node must check in. If the server was a replica that commits waited for, as of this write count of
    /// the identity, a node may vouch for it instead.
    RollCall {
        awaited_at: Option<u64>,
    },
    /// No replica can have lost anything. A node that knows better has a few seconds to stop the cluster.
    Quiet,
    Granting,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Replica {
    standing: Standing,
    /// The [`Replication::run`] that last confirmed.
    run: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Standing {
    /// Every commit waits for it.
    Awaited,
    /// The same, but it has fallen silent or come back as another run, and nodes are voting under this random name
    /// to excuse it or to accept that run.
    Silent(String),
    Excused,
}

/// Orders all terms, also those that were begun at the same time on two servers.
#[derive(Clone, Debug, PartialEq, PartialOrd, Serialize, Deserialize)]
pub(crate) struct Ballot(u64, String);

impl Term {
    pub(super) fn first(name: String, probe: &Probe) -> Self {
        let (server, primary) = (probe.server.clone(), probe.replication.name.clone());
        let (replicas, void, settled_name) = Default::default();
        let (lineage, phase) = (vec![name], Phase::Granting);
        let term = Self {
            number: 1,
            lineage,
            settled: 1,
            settled_name,
            server,
            primary,
            phase,
            keeps_roster: false,
            replicas,
            void,
        };
        term.with_servers(&probe.replication)
    }

    /// The term that follows this one in another store, whose servers have nothing to do with this one's.
    pub(super) fn transplanted(&self, name: String, probe: &Probe) -> Self {
        Self { number: self.number + 1, void: self.void.clone(), ..Self::first(name, probe) }.granting()
    }

    /// The term that follows this one, which `probe`'s server holds in its identity's write number `writes`.
    ///
    /// The node that begins it `knew` some term, and has `promised` to enter none below a ballot.
    pub(super) fn succeed(
        &self,
        writes: u64,
        knew: Option<&Self>,
        promised: Option<&Ballot>,
        name: String,
        probe: &Probe,
    ) -> Self {
        let Replication { replicas: promise, name: primary, run, .. } = &probe.replication;
        let mut term = knew.map_or_else(|| self.clone(), |knew| self.clone().with_knowledge_of(knew));
        term.number = term.number.max(promised.map_or(0, |ballot| ballot.0)) + 1;
        term.lineage.drain(..term.lineage.len().saturating_sub(TERMS_KEPT));
        term.lineage.push(name);
        (term.server, term.primary) = (probe.server.clone(), primary.clone());

        let own = term.replicas.remove(primary);
        let is_listed = |name: &String| probe.replication.servers.iter().any(|server| server.name == *name);
        term.replicas.retain(|name, replica| {
            *promise == Replicas::All && (replica.standing != Standing::Excused || is_listed(name))
        });
        for replica in term.replicas.values_mut().filter(|replica| replica.standing != Standing::Excused) {
            // It may come to follow this server as another run.
            *replica = Replica { standing: Standing::Awaited, run: String::new() };
        }
        if *promise == Replicas::All {
            // An old primary that lives on can grant nothing, since it still waits for this server.
            for old in [self].into_iter().chain(knew).map(|old| &old.primary).filter(|old| *old != primary) {
                term.replicas
                    .insert(old.clone(), Replica { standing: Standing::Excused, run: String::new() });
            }
        }
        term.keeps_roster &= matches!(promise, Replicas::Unstated | Replicas::All);
        term = term.with_servers(&probe.replication);

        // A replica that restarted or was reloaded since it confirmed may hold anything.
        let was_awaited = own.is_some_and(|own| {
            rule!("vouch-excused", own.standing == Standing::Awaited, true)
                && rule!("vouch-run", own.run == *run, true)
        });
        let is_latest = self.is_granting() && promised.is_none_or(|ballot| *ballot == self.ballot());
        term.phase = match rule!("roll-call", term.keeps_roster) {
            true => Phase::RollCall { awaited_at: (was_awaited && is_latest).then_some(writes) },
            false => Phase::Quiet,
        };
        term
    }

    /// This term, as a server that has missed a later one must hold it.
    pub(super) fn with_knowledge_of(mut self, other: &Self) -> Self {
        if other.settled > self.settled {
            // A node may have read a void reply on the other server, and put it back on this one.
            self.void.extend(&other.void);
            self.void.push(std::mem::replace(&mut self.settled, other.settled));
            self.settled_name.clone_from(&other.settled_name);
        } else if self.overlooks_rival(other) {
            // Either may have handed out the numbers of the other's replies, and of the last ones before them.
            self.void.extend([self.settled - 1, self.settled]);
        }
        // The earliest terms are dropped, since their replies are the first to expire.
        self.void.sort_unstable();
        self.void.dedup();
        self.void.drain(..self.void.len().saturating_sub(TERMS_KEPT));
        Self {
            number: self.number.max(other.number),
            keeps_roster: self.keeps_roster || other.keeps_roster,
            ..self
        }
    }

    /// This term, with whatever a node's view of the servers adds to it.
    pub(crate) fn with_servers(mut self, view: &Replication) -> Self {
        let may_lose = matches!(view.replicas, Replicas::Unstated | Replicas::All);
        self.keeps_roster |= may_lose && (view.is_replicated || view.servers.len() > 1);
        if view.replicas == Replicas::All {
            // A server that joins a set is waited for once it has caught up.
            let standing = if self.replicas.is_empty() { Standing::Awaited } else { Standing::Excused };
            if self.replicas.is_empty() {
                self.primary.clone_from(&view.name);
            }
            for server in view.servers.iter().filter(|server| server.name != view.name) {
                let replica = Replica { standing: standing.clone(), run: String::new() };
                self.replicas.entry(server.name.clone()).or_insert(replica);
            }
        }
        self
    }

    /// Refuses a node that would wait for fewer servers than the cluster does, or that knows them by other names.
    pub(crate) fn check_servers(&self, probe: &Probe) -> Result<()> {
        let view = &probe.replication;
        let is_listed =
            |name: &String| view.replicas == Replicas::All && view.servers.iter().any(|it| it.name == *name);
        if let Some(name) = self.awaited().into_iter().find(|name| !is_listed(name)) {
            return Err(Error::conflict(reason!(
                replica_not_listed,
                "the cluster waits for server {server}, which this node's store URL does not name under \
                 `replicas=all`; give it the other nodes' URL, or retire that server with `fahao excuse \
                 {server}`",
                server = name
            )));
        }
        let is_primary =
            self.server == probe.server && !self.replicas.is_empty() && view.replicas == Replicas::All;
        if is_primary && self.primary != view.name {
            return Err(other_order(&view.name, &self.primary));
        }
        self.check_run(&view.name, &view.run)
    }

    /// Refuses a node whose server `name` is one that the cluster knows by another.
    pub(crate) fn check_run(&self, name: &str, run: &str) -> Result<()> {
        let known = self.replicas.iter().find(|(_, replica)| !run.is_empty() && replica.run == run);
        known.filter(|(known, _)| *known != name).map_or(Ok(()), |(known, _)| Err(other_order(name, known)))
    }

    /// Whether the replica `name`, which commits wait for, has been restarted or reloaded since it last confirmed.
    ///
    /// Meanwhile it may have been promoted, and have granted to nodes that left this primary for it. So it confirms
    /// nothing until every node has shown by its vote that it is still here.
    pub(crate) fn is_another_run(&self, name: &str, run: &str) -> bool {
        let replica = self.replicas.get(name).filter(|replica| replica.standing != Standing::Excused);
        rule!("another-run", replica.is_some_and(|replica| !replica.run.is_empty() && replica.run != run))
    }

    /// Whether the replica `name` confirms as a `run` that the term does not hold yet. Until it does, no node could
    /// tell that the replica had become another.
    pub(crate) fn lacks_run(&self, name: &str, run: &str) -> bool {
        !run.is_empty() && self.replicas.get(name).is_some_and(|replica| replica.run.is_empty())
    }

    pub(crate) fn granting(self) -> Self {
        Self { phase: Phase::Granting, settled: self.number, settled_name: self.name().into(), ..self }
    }

    /// This term with a roll call that every node must answer, if until now one could have vouched instead.
    pub(super) fn without_vouching(&self) -> Option<Self> {
        matches!(self.phase, Phase::RollCall { awaited_at: Some(_) })
            .then(|| Self { phase: Phase::RollCall { awaited_at: None }, ..self.clone() })
    }

    /// This term with a replica's new standing, and the run that has just confirmed if one has.
    pub(crate) fn with_standing(mut self, name: &str, standing: Standing, run: Option<&str>) -> Self {
        if let Some(replica) = self.replicas.get_mut(name) {
            *replica = Replica { standing, run: run.unwrap_or(&replica.run).into() };
        }
        self
    }

    pub(crate) fn number(&self) -> u64 {
        self.number
    }

    pub(crate) fn name(&self) -> &str {
        self.lineage.last().map_or("", String::as_str)
    }

    pub(super) fn ballot(&self) -> Ballot {
        Ballot(self.number, self.name().into())
    }

    pub(crate) fn server(&self) -> &str {
        &self.server
    }

    pub(crate) fn primary(&self) -> &str {
        &self.primary
    }

    pub(crate) fn phase(&self) -> Phase {
        self.phase
    }

    pub(crate) fn is_granting(&self) -> bool {
        self.phase == Phase::Granting
    }

    pub(crate) fn is_roll_call(&self) -> bool {
        matches!(self.phase, Phase::RollCall { .. })
    }

    pub(crate) fn keeps_roster(&self) -> bool {
        self.keeps_roster
    }

    pub(crate) fn replicas(&self) -> impl Iterator<Item = (&String, &Standing)> {
        self.replicas.iter().map(|(name, replica)| (name, &replica.standing))
    }

    /// The servers that must hold a commit before it counts.
    pub(crate) fn awaited(&self) -> Vec<String> {
        self.replicas()
            .filter(|(_, standing)| **standing != Standing::Excused)
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub(super) fn is_void(&self, term: u64) -> bool {
        rule!("void-replies", self.void.contains(&term))
    }

    /// Whether this server has missed a term that granted.
    pub(crate) fn is_behind(&self, known: &Self) -> bool {
        self.settled < known.settled
    }

    /// Whether `other` shows that two servers have each opened a term with the number that this one has settled.
    pub(super) fn has_rival(&self, other: &Self) -> bool {
        self.settled == other.settled
            && (self.settled_name != other.settled_name || other.void.contains(&other.settled))
    }

    /// Whether it has a rival, and would still repeat the replies of either.
    pub(super) fn overlooks_rival(&self, other: &Self) -> bool {
        self.has_rival(other) && !self.void.contains(&self.settled)
    }

    pub(super) fn descends_from(&self, ballot: &Ballot) -> bool {
        self.lineage.contains(&ballot.1)
    }

    /// Whether a node that has answered the term `promised` may enter this one. That term may have granted since
    /// on the strength of the answer, so this one must hold its writes, or be about to ask for them.
    pub(super) fn admits(&self, promised: &Ballot) -> bool {
        self.descends_from(promised) || (!self.is_granting() && self.ballot() > *promised)
    }

    /// Whether a node that has a seat on this server can vouch for it. The node `knew` the identity at this write
    /// count, and a replica is excused only once every such node has seen a later one that proposes it.
    pub(super) fn is_vouched_by(&self, knew: &Self, writes: u64) -> bool {
        let Phase::RollCall { awaited_at: Some(awaited_at) } = self.phase else { return false };
        let follows = self.lineage.iter().rev().nth(1).is_some_and(|earlier| earlier == knew.name());
        follows && rule!("vouch-stale", writes <= awaited_at, true)
    }

    /// Whether a node whose server holds this term should move to the writable server `name`, which holds `other`.
    ///
    /// Every node ranks two terms alike, so all that can reach both servers end up on one.
    pub(crate) fn yields_to(&self, own_name: &str, name: &str, other: &Self) -> bool {
        if other.name() == self.name() {
            // A replica that commits wait for has been promoted, so this primary will never grant again.
            return own_name == self.primary && self.awaited().iter().any(|awaited| awaited == name);
        }
        (other.settled, other.ballot()) > (self.settled, self.ballot())
    }
}

fn other_order(here: &str, there: &str) -> Error {
    Error::conflict(reason!(
        servers_in_other_order,
        "this node's server {here} is the cluster's server {there}; list the servers in the same order on \
         every node",
        here,
        there
    ))
}
