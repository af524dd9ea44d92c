//! The store's several servers: waiting for replicas, and choosing among primaries.

use fahao_core::{Error, Result, reason};
use fahao_store::{Confirmation, Replicas, Sighting};

use super::{Attempt, Storage, interrupted};
use crate::protocol::identity::Identity;
use crate::protocol::moves::Change;
use crate::protocol::terms::Term;
use crate::protocol::{Move, format, keys};

pub(crate) const ANOTHER_RUN: &str = "it has been restarted or reloaded";

impl Storage {
    /// What this node's URL promises of replicas.
    pub(crate) fn replicas(&self) -> Replicas {
        self.state.lock().probed.0.replication.replicas
    }

    /// The term that this node has entered.
    pub(crate) fn term(&self) -> Result<Term> {
        self.witness(|witness| witness.term().cloned()).ok_or_else(interrupted)
    }

    /// Asks each of `replicas` whether it holds all that the primary of `term` does.
    pub(crate) async fn confirm(&self, term: &Term, replicas: &[String]) -> Result<Vec<Confirmation>> {
        if replicas.is_empty() {
            return Ok(Vec::new());
        }
        self.call(self.store.confirm(term.server(), replicas)).await
    }

    /// Waits for every replica that is not excused. The error says what to hold grants back for, unless it is the
    /// primary that has failed.
    pub(super) async fn confirm_awaited(&self) -> Result<(), Option<Error>> {
        let identity = self.witness(|it| it.term().and(it.identity()).map(|(_, identity)| identity.clone()));
        let term = identity.as_ref().and_then(|identity| identity.term()).ok_or(None)?;
        let awaited = term.awaited();
        let answers = self.confirm(term, &awaited).await.map_err(|_| None)?;
        let refusal = |(name, answer): (&String, Confirmation)| match answer {
            // A node that lists the replicas in another order has asked the wrong one.
            Ok(run) if let Err(error) = term.check_run(name, &run) => {
                Some(Error::unavailable(error.reason().clone()))
            }
            Ok(run) if term.lacks_run(name, &run) => Some(Error::unavailable(reason!(
                replica_just_begun,
                "server {server} has only just begun to confirm writes; try again",
                server = name
            ))),
            Ok(run) => term.is_another_run(name, &run).then(|| unconfirmed(name, ANOTHER_RUN, &[])),
            Err(cause) => Some(unconfirmed(name, &cause.to_string(), &[])),
        };
        let Some(refusal) = awaited.iter().zip(answers).find_map(refusal) else { return Ok(()) };
        self.alert.notify_one();
        Err(Some(refusal))
    }

    /// Each server that takes writes, with its identity if it has one that this node can read.
    pub(crate) async fn writable_servers(&self) -> Vec<(String, Option<Identity>)> {
        let writable = |(name, sighting)| match sighting {
            Sighting::Writable(record) => Some((name, format::decode_some(record.as_ref()).ok().flatten())),
            Sighting::ReadOnly | Sighting::Silent => None,
        };
        self.store.survey(&keys::identity()).await.into_iter().filter_map(writable).collect()
    }

    /// Sends later calls to the server `name`.
    pub(crate) fn move_to(&self, name: &str) {
        tracing::warn!("server {name} has taken over the store; moving to it");
        self.store.prefer(name);
        self.state.lock().has_just_moved = true;
        self.suspect();
    }

    /// Whether this node has moved since it last asked, which makes one call fail.
    pub(crate) fn has_just_moved(&self) -> bool {
        std::mem::take(&mut self.state.lock().has_just_moved)
    }

    /// Puts `term` in the identity in place of `was`. False if another node changed it first, or has struck
    /// this one off.
    pub(crate) async fn amend_term(&self, was: &Term, term: Term) -> Result<bool> {
        let known = self.witness(|it| Some((it.seen(&keys::identity())?.clone(), it.identity()?.1.clone())));
        let Some((record, identity)) = known.filter(|(_, identity)| identity.term() == Some(was)) else {
            return Ok(false);
        };
        self.check_examined()?;
        let keys = [keys::identity(), keys::seat(&self.node)];
        let seat = self.witness(|it| it.seat().map(|(record, _)| record.clone()));
        let mut made = Move::granting(()).put(0, &identity.with_term(term));
        if seat.is_some() {
            made = made.change(1, Change::Keep);
        }
        let amended = self.amend(&keys, vec![Some(record), seat], made).await?;
        self.read_now(&keys[..1]).await?;
        Ok(matches!(amended, Attempt::Done(..)))
    }

    /// Fails unless the server that answers is the one that the watch last examined.
    pub(crate) fn check_examined(&self) -> Result<()> {
        if matches!(self.trust(), super::Trust::From(_)) { Ok(()) } else { Err(interrupted()) }
    }
}

/// The refusal to grant while the replica `name` does not confirm, and the `undecided` nodes keep it from being
/// excused.
pub(crate) fn unconfirmed(name: &str, cause: &str, undecided: &[String]) -> Error {
    let (nodes, stopped) = match undecided {
        [] => Default::default(),
        nodes => (
            format!(", and these nodes have not agreed to go on without it: {}", nodes.join(", ")),
            " and that those nodes are stopped",
        ),
    };
    Error::unavailable(reason!(
        replica_unconfirmed,
        "no new numbers are granted, because server {server} does not confirm writes ({cause}){nodes}; if \
         that lasts, make sure that it has not been promoted{stopped}, then run `fahao excuse {server}`",
        server = name,
        cause
    ))
}
