//! The worker numbers that clients hold, which no node's report has.

use fahao_core::{KindName, Result};
use fahao_engine::Loan;
use fahao_wire::ClusterStatus;

use super::session::Session;

/// How many snowflakes' worker numbers are read from the store at once.
const SCANS_AT_ONCE: usize = 16;

impl Session {
    /// [`status`](Self::status) with its `clients`, which cost a scan for each snowflake.
    pub async fn status_with_clients(&mut self) -> Result<ClusterStatus> {
        let status = self.status().await?;
        let clients = if status.node.store_error.is_none() { self.loans().await.ok() } else { None };
        Ok(ClusterStatus { clients, ..status })
    }

    async fn loans(&mut self) -> Result<Vec<Loan>> {
        let mut snowflakes = self.covered().await?;
        snowflakes.retain(|info| info.refusal.is_none() && info.definition.kind == KindName::Snowflake);
        let mut loans = Vec::new();
        for some in snowflakes.chunks(SCANS_AT_ONCE) {
            let opening: Vec<_> = some.iter().map(|info| self.service.engine.generator(&info.name)).collect();
            let mut scans = Vec::new();
            for generator in opening {
                // One that was deleted just now has no clients to show.
                scans.extend(generator.await.ok().map(|generator| generator.loans()));
            }
            for scan in scans {
                loans.extend(scan.await?);
            }
        }
        Ok(loans)
    }
}
