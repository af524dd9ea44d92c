//! Worker numbers that are the numbers of sequential nodes in ZooKeeper.

use std::time::{SystemTime, UNIX_EPOCH};

use fahao_core::Result;
use fahao_drivers::zookeeper;
use zookeeper_client::{Acls, Client, CreateMode};

use super::{Place, Registry, WorkerSystem};
use crate::connector::{self, Attempt, refuse};

pub(super) fn open(url: &str, path: &str) -> Result<Place> {
    let address = connector::address(url, &["zookeeper"], zookeeper::parse)?;
    let root = if address.path.is_empty() { String::new() } else { format!("/{}", address.path) };
    Ok(Place::Tree(address, root + path))
}

impl Registry {
    /// The numbers held, and the number that the next child will get.
    async fn children(&self, client: &Client, parent: &str) -> Attempt<(Vec<u64>, u64)> {
        let (children, stat) = match client.get_children(parent).await {
            Err(zookeeper_client::Error::NoNode) => {
                return refuse(format!(
                    "there is no {parent}: check the URL's path and the old system's name"
                ));
            }
            found => found.map_err(zookeeper::explain)?,
        };
        let ours = children.iter().filter(|child| child.starts_with(&self.prefix));
        let numbers = ours.filter_map(|child| child.get(child.len().checked_sub(10)?..)?.parse().ok());
        // `cversion` counts creations and deletions, and a child is numbered by the creations before it.
        Ok((self.usable(numbers), (i64::from(stat.cversion) + i64::from(stat.num_children)) as u64 / 2))
    }

    pub(super) async fn visit_tree(
        &self,
        client: &Client,
        parent: &str,
        count: usize,
        reserve: bool,
    ) -> Attempt<Vec<u64>> {
        let (held, next) = self.children(client, parent).await?;
        let missing = count.saturating_sub(held.len());
        self.require_room(missing, (self.highest + 1).saturating_sub(next.max(1)))?;
        if !reserve || missing == 0 {
            return Ok(held);
        }
        let now_ms = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let options = CreateMode::PersistentSequential.with_acls(Acls::anyone_all());
        let mut writer = client.new_multi_writer();
        for index in next..next.max(1) + missing as u64 {
            let host = format!("{}{index}", self.prefix);
            let (child, payload) = match self.system {
                WorkerSystem::Leaf(_) => {
                    (format!("{host}:0-"), format!(r#"{{"ip":"{host}","port":"0","timestamp":{now_ms}}}"#))
                }
                WorkerSystem::UidGenerator => (format!("{host}#0-"), now_ms.to_string()),
                _ => (format!("{host}_0"), String::new()),
            };
            writer
                .add_create(&format!("{parent}/{child}"), payload.as_bytes(), &options)
                .map_err(zookeeper::explain)?;
        }
        writer.commit().await.map_err(|error| zookeeper::explain(error.into()))?;
        let (held, _) = self.children(client, parent).await?;
        self.require_room(count.saturating_sub(held.len()), 0)?;
        Ok(held)
    }
}
