//! The node's poll: changes of definitions, the store's clock, and whether the store can be believed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::Result;
use fahao_store::Probe;

use super::{Node, Purpose, upgrade};
use crate::protocol::keys;
use crate::protocol::losses::{self, QUIET};
use crate::protocol::witness::Witness;
use crate::storage::{Trust, interrupted};

const POLL: Duration = Duration::from_secs(1);
const POLL_IN_TROUBLE: Duration = Duration::from_millis(200);

pub(super) struct Watch {
    node: Arc<Node>,
    /// The database server that was last found sound.
    server: Option<String>,
    /// The era that the generators were last told of, and whether the node was stopped.
    told: (u64, bool),
    /// The count of commits, and the identity's write count, when the data folder was last written.
    remembered: (u64, Option<u64>),
    purpose: Purpose,
    has_clock_alarm: bool,
    /// When to decide whether a new cluster upgrades itself, in elapsed time.
    settle_at_us: Option<u64>,
}

impl Watch {
    pub(super) fn new(node: Arc<Node>, server: Option<String>, purpose: Purpose) -> Self {
        let (told, remembered) = Default::default();
        Self { node, server, told, remembered, purpose, has_clock_alarm: false, settle_at_us: None }
    }

    pub(super) async fn run(mut self) {
        let Node { context, storage, registry, .. } = &*self.node.clone();
        let (mut is_sound, mut has_just_stopped) = (self.server.is_some(), false);
        self.watch_new_cluster();
        if self.purpose == Purpose::Issue {
            let is_closed = {
                let registry = registry.clone();
                move || registry.is_closed()
            };
            context.spawn(self.node.replicas.clone().steer(is_closed.clone()));
            context.spawn(self.node.seats.clone().tend(is_closed));
        }
        loop {
            if is_sound {
                let pause = if storage.hold().is_some_and(|(_, patience)| !patience.is_zero()) {
                    POLL_IN_TROUBLE / 2
                } else {
                    POLL
                };
                let _ = context.timeout(pause, storage.alert.notified()).await;
            } else if !has_just_stopped {
                context.sleep(POLL_IN_TROUBLE).await;
            }
            if registry.is_closed() {
                return;
            }
            self.tell_generators();
            let (was_suspect, was_stopped) = (!matches!(storage.trust(), Trust::From(_)), self.told.1);
            // An interruption has raised the alert, so the next poll follows at once.
            let polled = self.poll().await.or_else(|error| {
                // The first call after a move fails too, which says nothing against the new server.
                (error == interrupted() || storage.has_just_moved()).then(|| storage.suspect()).ok_or(error)
            });
            self.tell_generators();
            let is_stopped = storage.is_stopped();
            // The other nodes learn of a stop from the next poll, so that must not wait.
            has_just_stopped = is_stopped && !was_stopped;
            // The first failure may be one stale connection, and is checked again at once.
            is_sound = (polled.is_ok() || !was_suspect) && !is_stopped;
            if let (Err(error), true, false) = (polled, was_suspect, is_stopped) {
                if !matches!(storage.trust(), Trust::Down(_)) {
                    tracing::error!("the store is out of use; serving what is reserved: {error}");
                }
                storage.set_trust(Trust::Down(error));
            }
            self.watch_clock();
        }
    }

    async fn poll(&mut self) -> Result<()> {
        let node @ Node { storage, membership, .. } = &*self.node.clone();
        let mut suspicions = storage.suspicions();
        let probe = storage.probe().await?;
        if self.server.as_ref() != Some(&probe.server) && matches!(storage.trust(), Trust::From(_)) {
            storage.suspect();
            suspicions += 1;
        }
        if storage.is_stopped() {
            return self.tend_stop().await;
        }
        if !matches!(storage.trust(), Trust::From(_)) {
            match self.purpose == Purpose::Issue && node.failover.examine(&probe, suspicions).await? {
                true => self.server = Some(probe.server.clone()),
                false => self.examine(&probe, suspicions).await?,
            }
        }
        let stored = storage.read_with_receipts(&[keys::identity(), keys::catalog()]).await?;
        if self.purpose == Purpose::Issue {
            self.tend_term(&probe).await?;
        }
        node.routes.follow(stored[1].as_ref()).await?;
        if membership.is_report_due() && !node.registry.is_closed() {
            membership.report(node.status(), &probe.server).await?;
        }
        if probe.unix_ms.is_none() {
            membership.hear_peers().await?;
        }
        let written = (storage.commits.load(Relaxed), stored[0].as_ref().map(|identity| identity.writes));
        if std::mem::replace(&mut self.remembered, written) != written {
            let _ = storage.remember();
        }
        self.watch_new_cluster();
        Ok(())
    }

    /// Moves the term on where it can, and says what grants are still waiting for.
    async fn tend_term(&self, probe: &Probe) -> Result<()> {
        let Node { storage, failover, replicas, .. } = &*self.node;
        if !storage.witness(Witness::has_terms) {
            return failover.hold_without_terms(probe);
        }
        let hold = match failover.tend(probe).await? {
            None => replicas.tend(probe).await?,
            hold => hold,
        };
        replicas.announce(hold, probe);
        Ok(())
    }

    /// Checks a store of format 1 that is under suspicion, and trusts it again if it has lost nothing.
    async fn examine(&mut self, probe: &Probe, suspicions: u64) -> Result<()> {
        let node @ Node { storage, .. } = &*self.node;
        // Evidence of a loss first: it must be told even of a server that is then refused.
        storage.recheck().await?;
        node.membership.report(node.status(), &probe.server).await?;
        if self.server.as_ref() != Some(&probe.server) {
            node.recovery.check_durability().await?;
            storage.identity()?.check_place(probe.place.as_deref())?;
        }
        self.server = Some(probe.server.clone());
        storage.trust_after(losses::quiet_after_doubt(), suspicions).then_some(()).ok_or_else(interrupted)?;
        tracing::info!("the store answers, and has every mark that this node saw");
        Ok(())
    }

    async fn tend_stop(&self) -> Result<()> {
        let node = self.node.clone();
        let is_repaired = |witness: &Witness| witness.stop().is_none_or(|stop| stop.is_repaired);
        if node.recovery.resume_if_recovered().await? || node.storage.witness(is_repaired) {
            return Ok(());
        }
        node.storage.repair().await?;
        node.membership.forget_report();
        let Some(margin) = node.recovery.unattended else { return Ok(()) };
        self.node.context.spawn(async move {
            while node.storage.is_stopped() && !node.registry.is_closed() {
                let Err(error) = node.recovery.recover(Some(margin)).await else { return };
                tracing::error!("cannot recover yet: {error}");
                node.context.sleep(QUIET).await;
            }
        });
        Ok(())
    }

    fn watch_new_cluster(&mut self) {
        let (storage, now_us) = (self.node.storage.clone(), self.node.context.elapsed_us());
        if !storage.identity().is_ok_and(|identity| identity.upgrades_itself()) {
            self.settle_at_us = None;
        } else if now_us >= *self.settle_at_us.get_or_insert(now_us + QUIET.as_micros() as u64) {
            self.settle_at_us = None;
            // Apart from the watch, since its scan waits its turn.
            self.node.context.spawn(async move {
                drop(upgrade::settle_new_cluster(&storage).await);
                storage.alert.notify_one();
            });
        }
    }

    fn tell_generators(&mut self) {
        let present = self.node.storage.witness(|witness| (witness.era(), witness.stop().is_some()));
        if std::mem::replace(&mut self.told, present) != present {
            self.node.registry.refresh_all();
        }
    }

    fn watch_clock(&mut self) {
        let clock = self.node.context.clock_status();
        if !std::mem::replace(&mut self.has_clock_alarm, clock.alarm) && clock.alarm {
            tracing::error!(
                offset_ms = clock.offset_ms,
                witness_offset_ms = clock.witness_offset_ms,
                "the wall clock is over 10 s off; IDs stay unique, but check this machine's time and the store's"
            );
        }
    }
}
