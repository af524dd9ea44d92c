//! Lifting a stop: every counter skips a margin, for the grants that no surviving node saw.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, Result};

use super::catalog::all_generators;
use super::options::Options;
use super::routes::Routes;
use crate::protocol::catalog::Catalog;
use crate::protocol::identity::{self, Identity};
use crate::protocol::losses::QUIET;
use crate::protocol::witness::Witness;
use crate::protocol::{Move, Run, format, keys};
use crate::storage::{Attempt, Storage, Trust};

const DEFAULT_MARGIN: u64 = 1_000_000;
const MAX_MARGIN: u64 = 1 << 48;

pub(crate) struct Recovery {
    storage: Arc<Storage>,
    routes: Arc<Routes>,
    /// The margin with which this node recovers the cluster unasked.
    pub(super) unattended: Option<u64>,
    trust_store: bool,
}

impl Recovery {
    pub(super) fn new(storage: Arc<Storage>, routes: Arc<Routes>, options: &Options) -> Self {
        Self { storage, routes, unattended: options.auto_recover, trust_store: options.trust_store }
    }

    /// Refuses a server whose own settings invite a loss.
    pub(super) async fn check_durability(&self) -> Result<()> {
        match self.storage.risks().await?.join("; ") {
            risks if risks.is_empty() => {}
            risks if self.trust_store => {
                tracing::warn!("the store may lose acknowledged writes, and is trusted anyway: {risks}")
            }
            risks => {
                return Err(Error::conflict(format!(
                    "the store may lose acknowledged writes, which would repeat IDs: {risks}. Change that, or accept it \
                     with --trust-store"
                )));
            }
        }
        Ok(())
    }

    /// Stops the cluster if it is running, gives the nodes time to repair, and starts it again.
    pub(crate) async fn recover(&self, margin: Option<u64>) -> Result<()> {
        let storage = &self.storage;
        let margin = match margin {
            Some(margin) if margin > MAX_MARGIN => {
                return Err(Error::invalid(format!("a margin is at most {MAX_MARGIN}")));
            }
            Some(margin) => margin,
            None => self.check_default_margin().await?,
        };
        let earlier = storage.stop_cluster(Some("a recovery was begun")).await?.1.recoveries().len();
        storage.context.sleep(QUIET).await;
        let (probe, keys) = (storage.probe().await?, [keys::identity(), keys::catalog()]);
        (storage.contend(|| async {
            let stored = storage.peek(&keys).await?;
            let lost_again =
                || Error::unavailable("the store lost writes again during the recovery; run it once more");
            let identity: Identity = format::decode_some(stored[0].as_ref())?.ok_or_else(lost_again)?;
            if identity.recoveries().iter().skip(earlier).any(|recovery| recovery.margin >= margin) {
                return Ok(Attempt::Done((), None));
            }
            let recovery = identity::Recovery { at_ms: storage.context.now_ms(), margin };
            let readable: Vec<_> = all_generators(storage).await?.into_values().flatten().collect();
            let catalog =
                format::decode_some::<Catalog>(stored[1].as_ref()).ok().flatten().unwrap_or_default();
            let made = Move::granting(())
                .put(0, &identity.recovered(recovery, storage.context.random_name(), &probe));
            Ok(storage.amend(&keys, stored, made.put(1, &catalog.rebuilt(&readable)?)).await?.map(drop))
        }))
        .await?;
        tracing::warn!(margin, "recovered: every counter skips ahead by the margin");
        // Long enough for the stopped nodes to notice.
        storage.context.sleep(Duration::from_millis(500)).await;
        Ok(())
    }

    /// The default margin, unless it would use up much of a short counter.
    async fn check_default_margin(&self) -> Result<u64> {
        for version in all_generators(&self.storage).await?.into_values().flatten() {
            let is_short =
                version.sequence().is_ok_and(|spec| Run::rest_of(spec, 0, 0).count < 10 * DEFAULT_MARGIN);
            if is_short && !version.is_deleted() {
                return Err(Error::invalid(format!(
                    "the default margin of {DEFAULT_MARGIN} would use up much of \"{}\"; give a margin above the most \
                     numbers that any one counter may have reserved in the lost time",
                    version.name
                )));
            }
        }
        Ok(DEFAULT_MARGIN)
    }

    /// Lifts this node's stop if the cluster has been recovered since it began.
    pub(super) async fn resume_if_recovered(&self) -> Result<bool> {
        let (storage, stored) = (&self.storage, self.storage.peek_identity().await?);
        storage.set_trust(Trust::Suspect);
        if !storage.tell(|witness| witness.resume(stored)) {
            return Ok(false);
        }
        self.routes.forget();
        if !storage.witness(Witness::has_terms) {
            let suspicions = storage.suspicions();
            storage.recheck().await?;
            self.routes.read_catalog().await?;
            // The recovery has already waited for witnesses.
            storage.trust_after(Duration::ZERO, suspicions);
        }
        tracing::info!("the cluster has been recovered; issuing again");
        Ok(true)
    }
}
