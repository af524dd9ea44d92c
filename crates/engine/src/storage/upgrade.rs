//! Holds back what older nodes could not read.

use std::time::Duration;

use fahao_core::Result;

use super::Storage;
use crate::protocol::format::{self, FORMAT, Stored};

impl Storage {
    /// Refuses `feature` unless the cluster has this version's format. One that is about to is waited for.
    pub(crate) async fn await_upgrade(&self, feature: &str) -> Result<()> {
        for _ in 0..40 {
            match self.snapshot(&[]).await?.identity {
                identity if identity.format() == FORMAT => return Ok(()),
                identity if identity.upgrades_itself() => {
                    self.context.sleep(Duration::from_millis(250)).await
                }
                _ => break,
            }
        }
        Err(format::needs_upgrade(feature))
    }
}
