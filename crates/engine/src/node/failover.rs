//! Following the store from term to term: examining the server that answers, checking in, and the roll call.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, Result, reason};
use fahao_store::{Key, Probe, Record, Replicas};
use parking_lot::Mutex;

use super::catalog::all_generators;
use super::recovery::Recovery;
use super::replicas::better_server;
use super::roster::Seats;
use super::routes::Routes;
use crate::protocol::catalog::Catalog;
use crate::protocol::failover::{Arrival, Found, Review};
use crate::protocol::identity::Identity;
use crate::protocol::receipts::Receipt;
use crate::protocol::terms::Term;
use crate::protocol::witness::{Witness, describe};
use crate::protocol::{Move, format, keys, losses};
use crate::storage::{Attempt, Storage, interrupted};

/// How long an old primary that has come back is left alone, in case the present one is only restarting.
const DEPOSED_PATIENCE_US: u64 = 10_000_000;
/// The most missing nodes that a message names.
const NODES_NAMED: usize = 8;

pub(super) struct Failover {
    storage: Arc<Storage>,
    routes: Arc<Routes>,
    seats: Arc<Seats>,
    recovery: Arc<Recovery>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The server whose settings were last checked.
    durable: Option<String>,
    /// When this node entered its term, and when it first found only an old primary, in elapsed time.
    entered_us: u64,
    deposed_us: Option<u64>,
    missing: Vec<String>,
}

impl Failover {
    pub(super) fn new(
        storage: Arc<Storage>,
        routes: Arc<Routes>,
        seats: Arc<Seats>,
        recovery: Arc<Recovery>,
    ) -> Self {
        Self { storage, routes, seats, recovery, state: Mutex::default() }
    }

    /// The nodes that a roll call is waiting for.
    pub(super) fn missing(&self) -> Vec<String> {
        self.state.lock().missing.clone()
    }

    /// Finds out what the server of `probe` is, and trusts it once this node is in its term. After a mere
    /// reconnection that takes one read. False if the cluster has no terms.
    ///
    /// `suspicions` was counted before the probe. Nothing is written once it has risen, since another server may
    /// be answering by then.
    pub(super) async fn examine(&self, probe: &Probe, suspicions: u64) -> Result<bool> {
        let (storage, mut surveys) = (&self.storage, true);
        loop {
            let (receipts, own) = (storage.witness(|it| it.receipts().to_vec()), storage.receipt_keys());
            let firsts = [keys::identity(), keys::seat(&storage.node)];
            let all: Vec<_> =
                firsts.into_iter().chain(own.clone()).chain(receipts.iter().map(Receipt::key)).collect();
            let found = storage.peek(&all).await?;
            let (own, kept) = found[2..].split_at(own.len());
            let mut lost = storage.lost_among(receipts, kept).await?;
            storage.tell(|witness| {
                witness.settle_put_back(&mut lost, storage.receipt_name(0), own[0].as_ref())
            })?;
            // Once is enough, and a survey is slow while the old primary hangs.
            self.check_server(probe, found[0].as_ref(), std::mem::take(&mut surveys)).await?;
            storage.check_unbroken(suspicions)?;
            let (identity, seat, name) =
                (found[0].as_ref(), found[1].as_ref(), storage.context.random_name());
            let arrival =
                storage.tell(|witness| witness.arrive(Found { probe, identity, seat, lost: &lost }, name))?;
            let record = match (&arrival, identity) {
                (Arrival::NoTerm, _) => return Ok(false),
                (Arrival::Stopped, _) | (_, None) => {
                    return storage.witness(Witness::check_running).map(|()| true);
                }
                (_, Some(record)) => record,
            };
            if self.state.lock().durable.as_ref() != Some(&probe.server) {
                self.recovery.check_durability().await?;
                format::decode::<Identity>(&record.value)?.check_place(probe.place.as_deref())?;
                self.state.lock().durable = Some(probe.server.clone());
            }
            storage.check_unbroken(suspicions)?;
            match arrival {
                Arrival::Write(identity) => {
                    // This may vouch for the server, which a successor must know even if it is the last thing done.
                    storage.remember()?;
                    let write = Move::granting(()).put(0, &identity);
                    storage.amend(&[keys::identity()], vec![Some(record.clone())], write).await?;
                }
                Arrival::Enter(identity, review) => {
                    self.enter(record, identity, review, own, suspicions).await?;
                    if !lost.is_empty() {
                        tracing::warn!("the new server lacked this node's latest grants, which are put back");
                    }
                }
                _ => return self.trust(probe, suspicions).map(|()| true),
            }
        }
    }

    /// Moves on from a server that another has taken over from.
    async fn check_server(&self, probe: &Probe, identity: Option<&Record>, surveys: bool) -> Result<()> {
        let (storage, view) = (&self.storage, &probe.replication);
        let stored: Option<Identity> = format::decode_some(identity)?;
        let Some(term) = stored.as_ref().and_then(Identity::term) else { return Ok(()) };
        let known =
            storage.witness(|witness| witness.identity().and_then(|(_, known)| known.term().cloned()));
        let is_home =
            term.server() == probe.server && storage.term().is_ok_and(|own| own.name() == term.name());
        if view.servers.len() > 1 && !is_home {
            if surveys && let Some(name) = better_server(storage, term, &view.name).await {
                storage.move_to(&name);
                return Err(interrupted());
            }
            if term.primary() == view.name && known.is_some_and(|known| term.is_behind(&known)) {
                let (now_us, name) = (storage.context.elapsed_us(), &view.name);
                if now_us - *self.state.lock().deposed_us.get_or_insert(now_us) < DEPOSED_PATIENCE_US {
                    tracing::warn!("only server {name} takes writes, and it is an old primary");
                    storage.context.sleep(Duration::from_secs(1)).await;
                    return Err(interrupted());
                }
            }
        }
        // A node that does not know the servers by the cluster's names must not begin a term.
        if term.server() != probe.server {
            term.check_servers(probe)?;
        }
        Ok(())
    }

    fn trust(&self, probe: &Probe, suspicions: u64) -> Result<()> {
        let (storage, term) = (&self.storage, self.storage.term()?);
        let is_complete = term.clone().with_servers(&probe.replication) == term;
        if storage.hold().is_none() && !(term.is_granting() && is_complete) {
            storage.set_hold(Some(Error::unavailable(reason!(
                failover_being_checked,
                "the store's server has changed, and is being checked; try again"
            ))));
        }
        self.state.lock().deposed_us = None;
        storage.remember()?;
        storage.trust_after(Default::default(), suspicions).then_some(()).ok_or_else(interrupted)
    }

    /// Reviews what this node has seen since its last receipt among `receipts`, and checks in.
    async fn enter(
        &self,
        record: &Record,
        identity: Identity,
        review: Review,
        receipts: &[Option<Record>],
        suspicions: u64,
    ) -> Result<()> {
        let (storage, term) = (&self.storage, identity.term().ok_or_else(interrupted)?);
        let seen = storage.tell(|witness| witness.begin_entry(term, review, receipts))?;
        // A successor is bound by the answer that follows.
        storage.remember()?;
        let mut reviewed = Vec::new();
        for part in storage.parts(&seen) {
            let keys: Vec<Key> = part.iter().map(|(key, _)| key.clone()).collect();
            let stored = match review {
                Review::PutBack => {
                    let unchanged = || async {
                        let is_same = storage.peek(&[keys::identity()]).await?[0].as_ref() == Some(record);
                        storage
                            .check_unbroken(suspicions)
                            .and(is_same.then(|| record.clone()).ok_or_else(interrupted))
                    };
                    storage.contend(|| storage.put_back(part, None, unchanged())).await?
                }
                Review::Forget | Review::Stop => storage.peek(&keys).await?,
            };
            storage.check_unbroken(suspicions)?;
            let has_gone_back = |(seen, stored): &(&(Key, Record), &Option<Record>)| {
                review == Review::Stop && losses::has_gone_back(seen.1.writes, seen.1.token, stored.as_ref())
            };
            if let Some(((key, _), _)) = part.iter().zip(&stored).find(has_gone_back) {
                return storage.tell(|witness| {
                    witness.saw_loss(&describe(key));
                    witness.check_running()
                });
            }
            reviewed.extend(keys.into_iter().zip(stored));
        }
        storage.tell(|witness| witness.end_review(reviewed));
        let seat = match term.keeps_roster() {
            true => Some(self.seats.take(record, term, receipts[0].clone(), suspicions).await?),
            false => None,
        };
        storage.check_unbroken(suspicions)?;
        storage.tell(|witness| {
            witness.end_entry(record, identity.clone());
            witness.set_seat(seat);
        });
        self.routes.forget();
        self.state.lock().entered_us = storage.context.elapsed_us();
        Ok(())
    }

    /// Refuses to start a node whose servers are not those of the nodes that are running.
    pub(super) async fn check_start(&self, probe: &Probe) -> Result<()> {
        let Err(error) = self.storage.term()?.check_servers(probe) else { return Ok(()) };
        if self.seats.read().await?.0.len() == 1 {
            // With no other node, this one must run so that the operator can retire a server through it.
            return Ok(());
        }
        let _ = self.seats.leave().await;
        Err(error)
    }

    /// Format 1 cannot record which replicas are waited for.
    pub(super) fn hold_without_terms(&self, probe: &Probe) -> Result<()> {
        if probe.replication.replicas == Replicas::All {
            if !self.storage.identity()?.upgrades_itself() {
                return Err(format::needs_upgrade("`replicas=all`"));
            }
            self.storage.set_hold(Some(Error::unavailable(reason!(
                cluster_starting,
                "the cluster is new, and about to upgrade itself; try again"
            ))));
        }
        Ok(())
    }

    /// Ends the term's roll call or quiet time if it can. Otherwise says why grants must wait.
    pub(super) async fn tend(&self, probe: &Probe) -> Result<Option<Error>> {
        let (storage, term) = (&self.storage, self.storage.term()?);
        let suspicions = storage.suspicions();
        if let Err(error) = term.check_servers(probe) {
            return Ok(Some(Error::unavailable(error.reason().clone())));
        }
        let complete = term.clone().with_servers(&probe.replication);
        if complete != term {
            storage.amend_term(&term, complete).await?;
            return Err(interrupted());
        }
        if term.keeps_roster() && storage.witness(|witness| witness.seat().is_none()) {
            return Err(interrupted());
        }
        let missing = if term.is_roll_call() { self.seats.missing(&term).await? } else { Vec::new() };
        self.state.lock().missing.clone_from(&missing);
        if term.is_granting() {
            return Ok(None);
        }
        if !missing.is_empty() {
            let (count, named) = (missing.len(), missing[..missing.len().min(NODES_NAMED)].join(", "));
            return Ok(Some(Error::unavailable(reason!(
                roll_call_incomplete,
                "no new numbers are granted, because another server has taken over the store and {count} of \
                 the nodes have not checked in with it: {nodes}; bring them back, or stop them and the old \
                 primary and run `fahao recover`",
                count,
                nodes = named
            ))));
        }
        let waited_us = storage.context.elapsed_us() - self.state.lock().entered_us;
        if waited_us >= losses::least_wait(term.phase()).as_micros() as u64
            && self.open(&term, suspicions).await?
        {
            tracing::info!(term = term.number(), "the new server holds every grant; granting again");
            return Ok(None);
        }
        Ok(Some(Error::unavailable(reason!(
            roll_call_under_way,
            "the store's server has changed, and nodes are checking in; try again"
        ))))
    }

    /// Lets `term` grant. The catalog is made anew with it, since definitions may have been put back.
    async fn open(&self, term: &Term, suspicions: u64) -> Result<bool> {
        let (storage, keys) = (&self.storage, [keys::identity(), keys::catalog()]);
        let stored = storage.peek(&keys).await?;
        let Some(identity) = format::decode_some::<Identity>(stored[0].as_ref())?
            .filter(|it| it.term() == Some(term) && it.halted().is_none())
        else {
            return Ok(false);
        };
        let readable: Vec<_> = all_generators(storage).await?.into_values().flatten().collect();
        let catalog =
            format::decode_some::<Catalog>(stored[1].as_ref())?.unwrap_or_default().rebuilt(&readable)?;
        let made = Move::granting(()).put(0, &identity.with_term(term.clone().granting())).put(1, &catalog);
        storage.check_unbroken(suspicions)?;
        let is_open = matches!(storage.amend(&keys, stored, made).await?, Attempt::Done(..));
        storage.read_now(&keys[..1]).await.map(|_| is_open)
    }
}
