//! Raising the cluster's format, once no older node is left.

use std::collections::BTreeMap;
use std::time::Duration;

use fahao_core::{Error, Result};
use fahao_store::Token;

use super::membership::REPORT_EVERY_US;
use super::status::NodeReport;
use crate::protocol::format::{self, FORMAT, Stored};
use crate::protocol::{Move, keys};
use crate::storage::{Attempt, Storage};

/// False if the cluster had this version's format already.
pub(crate) async fn upgrade(storage: &Storage) -> Result<bool> {
    if storage.snapshot(&[]).await?.identity.format() == FORMAT {
        return Ok(false);
    }
    // A node that crashed leaves its report behind, so only one whose report changes is running.
    let earlier = older_nodes(storage).await?;
    if !earlier.is_empty() {
        storage.context.sleep(Duration::from_micros(2 * REPORT_EVERY_US)).await;
        let mut running = older_nodes(storage).await?;
        running.retain(|node, token| earlier.get(node) != Some(token));
        if !running.is_empty() {
            let nodes = running.into_keys().collect::<Vec<_>>().join(", ");
            return Err(Error::conflict(format!(
                "older nodes are still running: {nodes}; replace or stop them, then run `fahao upgrade` again"
            )));
        }
    }
    set_format(storage, FORMAT).await?;
    tracing::info!("the cluster has been upgraded to format {FORMAT}");
    Ok(true)
}

/// Upgrades a cluster that has been new for the quiet time, or leaves that to the operator if an older node has
/// turned up.
pub(super) async fn settle_new_cluster(storage: &Storage) -> Result<()> {
    set_format(storage, format_of_new_cluster(storage).await?).await
}

pub(super) async fn format_of_new_cluster(storage: &Storage) -> Result<u32> {
    Ok(if older_nodes(storage).await?.is_empty() { FORMAT } else { format::first() })
}

/// A description of each node that cannot read this version's format, with the token of its report.
async fn older_nodes(storage: &Storage) -> Result<BTreeMap<String, Token>> {
    let mut nodes = BTreeMap::new();
    (storage.scan(keys::NODES, |_, record| {
        if let Some(report) = format::decode::<NodeReport>(&record.value).ok().filter(|it| it.format < FORMAT)
        {
            let address = report.address.as_deref().unwrap_or("no address");
            nodes.insert(format!("{} ({address})", report.node), record.token);
        }
        Ok(())
    }))
    .await?;
    Ok(nodes)
}

async fn set_format(storage: &Storage, format: u32) -> Result<()> {
    let keys = [keys::identity()];
    (storage.retry(|_| async {
        let snapshot = storage.snapshot_of(&keys, storage.read(&keys).await?)?;
        match snapshot.identity.in_format(format) {
            _ if snapshot.token(0) != Some(snapshot.identity_token) => Ok(Attempt::Conflict),
            identity if identity == *snapshot.identity => Ok(Attempt::Done((), None)),
            identity => storage.commit(&snapshot, Move::granting(()).put(0, &identity)).await,
        }
    }))
    .await
    .map(drop)
}
