//! Raising the cluster's format, once no older node is left.

use std::collections::BTreeMap;
use std::time::Duration;

use fahao_core::{Error, Result, reason};
use fahao_store::Token;

use super::membership::REPORT_EVERY_US;
use super::status::NodeReport;
use crate::protocol::format::{self, FORMAT, Stored};
use crate::protocol::{Move, keys};
use crate::storage::{Attempt, Storage, interrupted};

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
            return Err(Error::conflict(reason!(
                older_nodes_running,
                "older nodes are still running: {nodes}; replace or stop them, then run `fahao upgrade` \
                 again",
                nodes
            )));
        }
    }
    storage
        .retry(|_| async {
            storage.trusted().await?;
            settle(storage, true).await
        })
        .await?;
    // Reads the new identity, so that this node has entered its first term before the answer is given.
    storage.snapshot(&[]).await?;
    tracing::info!("the cluster has been upgraded to format {FORMAT}");
    Ok(true)
}

/// Upgrades a cluster that has been new for the quiet time, or leaves that to the operator if an older node has
/// turned up.
pub(super) async fn settle_new_cluster(storage: &Storage) -> Result<()> {
    let upgrades = !has_older_nodes(storage).await?;
    storage.contend(|| settle(storage, upgrades)).await
}

pub(super) async fn has_older_nodes(storage: &Storage) -> Result<bool> {
    Ok(!older_nodes(storage).await?.is_empty())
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

async fn settle(storage: &Storage, upgrades: bool) -> Result<Attempt<()>> {
    // Grants in format 1 leave no receipts, so after a change of server only its quiet time shows that one was lost.
    storage.out_of_quiet().await?;
    let (suspicions, examined) = (storage.suspicions(), storage.last_probe().0.server);
    let probe = storage.probe().await?;
    if probe.server != examined {
        storage.suspect();
    }
    let stored = storage.peek_identity().await?;
    let (record, old) = stored.filter(|(_, it)| it.halted().is_none()).ok_or_else(interrupted)?;
    let new =
        if upgrades { old.upgraded(storage.context.random_name(), &probe) } else { old.awaiting_upgrade() };
    storage.check_unbroken(suspicions)?;
    if new == old {
        return Ok(Attempt::Done((), None));
    }
    Ok(storage
        .amend(&[keys::identity()], vec![Some(record)], Move::granting(()).put(0, &new))
        .await?
        .map(drop))
}
