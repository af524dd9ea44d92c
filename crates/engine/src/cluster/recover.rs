//! Lifting a stop: every counter skips a margin, for the grants that no surviving node saw.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, Kind, Result};
use fahao_store::Outcome;

use super::Node;
use super::repair::contended;
use crate::Run;
use crate::ledger::{QUIET, Trust};
use crate::records::{self, Catalog, Identity, Recovery};

const DEFAULT_MARGIN: u64 = 1_000_000;
const MAX_MARGIN: u64 = 1 << 48;

impl Node {
    /// Stops the cluster if it is running, gives the nodes time to repair, and starts it again.
    pub(crate) async fn recover(&self, margin: Option<u64>) -> Result<()> {
        let ledger = &self.ledger;
        let margin = match margin {
            Some(margin) if margin > MAX_MARGIN => {
                return Err(Error::invalid(format!("a margin is at most {MAX_MARGIN}")));
            }
            Some(margin) => margin,
            None => self.check_default_margin().await?,
        };
        let earlier = self.halt_cluster(Some("a recovery was begun")).await?.1.recoveries.len();
        self.context.sleep(QUIET).await;
        let place = ledger.call(ledger.store.probe()).await?.place;
        for round in 0..50 {
            let stored =
                ledger.call(ledger.store.read(&[records::identity_key(), records::catalog_key()])).await?;
            let lost_again =
                || Error::unavailable("the store lost writes again during the recovery; run it once more");
            let identity: Identity = records::decode_some(stored[0].as_ref())?.ok_or_else(lost_again)?;
            if identity.recoveries.iter().skip(earlier).any(|recovery| recovery.margin >= margin) {
                return Ok(());
            }
            let recoveries =
                [identity.recoveries.as_slice(), &[Recovery { at_ms: self.context.now_ms(), margin }]]
                    .concat();
            let recovered = Identity { halted: None, place: place.clone(), recoveries, ..identity };
            let mut catalog = Catalog::default();
            for (name, record) in self.all_generators().await? {
                catalog.set_claims(&name, &record.patterns, &record.active_patterns()?);
            }
            let writes = [
                self.write_above(records::identity_key(), stored[0].as_ref(), records::encode(&recovered)),
                self.write_above(records::catalog_key(), stored[1].as_ref(), records::encode(&catalog)),
            ];
            if ledger.call(ledger.store.commit(&writes)).await? == Outcome::Committed {
                tracing::warn!(margin, "recovered: every counter skips ahead by the margin");
                // Long enough for the stopped nodes to notice.
                self.context.sleep(Duration::from_millis(500)).await;
                return Ok(());
            }
            ledger.back_off(round).await;
        }
        Err(contended())
    }

    pub(super) async fn recover_unattended(&self) {
        while self.ledger.state.lock().stop.is_some() && !self.is_closed() {
            match self.recover(self.auto_recover).await {
                Ok(()) => return,
                Err(error) => tracing::error!("cannot recover yet: {error}"),
            }
            self.context.sleep(QUIET).await;
        }
    }

    /// The default margin, unless it would use up much of a short counter.
    async fn check_default_margin(&self) -> Result<u64> {
        for (name, record) in self.all_generators().await?.into_iter().filter(|(_, record)| !record.deleted) {
            if let Kind::Sequence(spec) = record.definition.compile()?.kind
                && Run::rest_of(&spec, 0, 0).count < 10 * DEFAULT_MARGIN
            {
                return Err(Error::invalid(format!(
                    "the default margin of {DEFAULT_MARGIN} would use up much of \"{name}\"; give a margin above the most \
                     numbers that any one counter may have reserved in the lost time"
                )));
            }
        }
        Ok(DEFAULT_MARGIN)
    }

    /// Lifts this node's stop if the cluster has been recovered since it began.
    pub(super) async fn resume_if_recovered(&self) -> Result<bool> {
        let stored = self.stored_identity().await?;
        {
            let state = &mut *self.ledger.state.lock();
            let (Some(stop), Some((_, own))) = (&mut state.stop, &state.identity) else { return Ok(false) };
            let stored = stored.filter(|(_, stored)| stored.answers_to(&own.id));
            let is_recovered = |(_, stored): &(_, Identity)| stored.recoveries.len() > own.recoveries.len();
            let is_still_halted = stored.as_ref().is_some_and(|(_, stored)| stored.halted.is_some());
            let Some((record, identity)) = stored.filter(is_recovered).filter(|_| !is_still_halted) else {
                // If the store has gone back again, it has lost the stop and the repair too.
                stop.repaired &= is_still_halted;
                return Ok(false);
            };
            if stop.witnessed && !stop.repaired {
                return Ok(false);
            }
            state.seen.replace(&records::identity_key(), &record);
            state.seen.forget(&records::catalog_key());
            state.identity = Some((record.token, Arc::new(identity)));
            (state.stop, state.trust) = (None, Trust::Suspect);
        }
        self.routes.write().writes = None;
        let doubts = self.ledger.doubts();
        self.recheck().await?;
        self.read_catalog().await?;
        if self.ledger.doubts() == doubts {
            // The recovery has already waited for witnesses.
            self.ledger.set_trust(Trust::From(0));
        }
        tracing::info!("the cluster has been recovered; issuing again");
        Ok(true)
    }
}
