//! One of a store's servers, asked whether it has the primary's writes or takes writes itself.

use std::sync::Arc;
use std::time::Duration;

use fahao_store::{Key, Sighting, StoreError};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::canary::Canary;
use super::visits::{Visit, Visits};
use super::{Mark, Miss, Replicated, Standing, Visitor};
use crate::remote::Address;
use crate::remote::directory::Member;
use crate::remote::pool::Pool;

/// How long a replica's settings are believed before they are read again.
const SETTINGS_LIFE: Duration = Duration::from_secs(1);

/// A healthy replica answers within this, so until then it is asked again at once: a timer's least step is longer
/// than the wait that is left.
const EAGER: Duration = Duration::from_millis(3);
const MAX_PAUSE: Duration = Duration::from_millis(20);

pub struct Peer<C: Replicated> {
    pub member: Member,
    /// The process that last answered at this address.
    pub instance: Mutex<Option<String>>,
    visits: Arc<Visits<C::Visitor>>,
    turns: Semaphore,
    canary: Canary,
}

fn refused(reason: impl Into<String>) -> Miss {
    Miss::Refused(StoreError::transient(reason))
}

pub fn same_server(other: impl std::fmt::Display) -> StoreError {
    StoreError::permanent(format!(
        "it is the same server as {other}: name each server once, by its own address"
    ))
}

impl<C: Replicated> Peer<C> {
    pub fn new(address: &Address, member: Member) -> Self {
        Self {
            visits: Visits::new(address, &member.endpoint),
            member,
            instance: Mutex::default(),
            turns: Semaphore::new(address.pool_size),
            canary: Canary::default(),
        }
    }

    /// Whether a connection's failure is worth a second try on a new one.
    fn may_have_gone_stale(&self, visit: &Visit<C::Visitor>) -> bool {
        self.visits.clear();
        visit.is_reused
    }

    pub async fn sight(&self, key: &Key) -> Sighting {
        while let Ok(mut visit) = self.visits.take().await {
            match visit.visitor.sight(key).await {
                Ok(sighting) => {
                    self.visits.give_back(visit);
                    return sighting;
                }
                Err(_) if self.may_have_gone_stale(&visit) => {}
                Err(_) => break,
            }
        }
        Sighting::Silent
    }

    /// The replica's run, once it has all that `mark` stands for. It is not asked again after `until`.
    pub async fn confirm(&self, primary: &Pool<C>, mark: &Mark, until: Instant) -> Result<String, Miss> {
        let _turn = self.turns.acquire().await;
        loop {
            let mut visit = self.visits.take().await.map_err(Miss::Broken)?;
            match self.wait(primary, &mut visit, mark, until).await {
                Err(Miss::Broken(_)) if self.may_have_gone_stale(&visit) => {}
                broken @ Err(Miss::Broken(_)) => return broken,
                answer => {
                    self.visits.give_back(visit);
                    return answer;
                }
            }
        }
    }

    async fn wait(
        &self,
        primary: &Pool<C>,
        visit: &mut Visit<C::Visitor>,
        mark: &Mark,
        until: Instant,
    ) -> Result<String, Miss> {
        check_settings(visit).await?;
        let began = Instant::now();
        loop {
            let look = visit.visitor.look(mark).await.map_err(Miss::Broken)?;
            *self.instance.lock() = Some(look.instance.clone());
            if look.instance == mark.instance {
                return Err(Miss::Refused(same_server("the primary")));
            }
            let wanting = match &look.standing {
                Standing::Writable => {
                    return Err(refused(
                        "it takes writes: if it is not the primary, make it a read-only replica",
                    ));
                }
                Standing::Unready(reason) => reason,
                Standing::Following { position, stream } => {
                    // A replica is often past the mark. It is never past where its primary is afterwards.
                    if mark.position.written.lacks(&position.written).is_some() {
                        let later = primary.mark(&mark.server).await.map_err(Miss::Primary)?;
                        if let Some(source) = later.position.written.lacks(&position.written) {
                            self.canary.withdraw().await;
                            return Err(refused(format!(
                                "it is not on the primary's history, for it has writes of {} {source} that the \
                                 primary does not show: point it at the primary, or rebuild it from there",
                                C::SOURCE
                            )));
                        }
                    }
                    if position.committed.lacks(&mark.position.committed).is_some() {
                        "it lacks the primary's latest writes: check that it is replicating, and its lag"
                    } else if let Some(stream) = stream
                        && !self
                            .canary
                            .has_proved(primary, &mut visit.visitor, (&mark.server, stream))
                            .await?
                    {
                        "it does not show what the primary writes to fahao's table: check which server it \
                         follows, its replication filters, and that it applies what it receives"
                    } else {
                        return Ok(look.run);
                    }
                }
            };
            if began.elapsed() > EAGER {
                sleep((began.elapsed() / 8).min(MAX_PAUSE)).await;
            }
            if Instant::now() >= until {
                return Err(refused(wanting));
            }
        }
    }
}

async fn check_settings<V: Visitor>(visit: &mut Visit<V>) -> Result<(), Miss> {
    if visit.checked.is_none_or(|checked| checked.elapsed() > SETTINGS_LIFE) {
        let risks = visit.visitor.risks().await.map_err(Miss::Broken)?;
        if !risks.is_empty() {
            return Err(Miss::Refused(StoreError::permanent(risks.join("; "))));
        }
        visit.checked = Some(Instant::now());
    }
    Ok(())
}
