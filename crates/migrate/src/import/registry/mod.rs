//! Where other systems hand out worker numbers. Each is asked in its own way, so it never hands ours out.

#[cfg(feature = "mysql")]
mod table;
#[cfg(feature = "zookeeper")]
mod tree;

use std::fmt;

use fahao_core::{Error, Result};
use futures_util::future::LocalBoxFuture;

use super::{WorkerSystem, Workers};
#[cfg(feature = "__link")]
use crate::connector::{self, Attempt, refuse};
use crate::scheme;

/// vesta ships with 1021 to 1023 in its configuration files, whatever its table says.
const VESTA_HIGHEST: u64 = 1020;

pub(super) struct Registry {
    place: Place,
    system: WorkerSystem,
    /// Begins the name of each of our reservations.
    prefix: String,
    highest: u64,
}

enum Place {
    /// The parent of sequential nodes.
    #[cfg(feature = "zookeeper")]
    Tree(fahao_drivers::remote::Address, String),
    #[cfg(feature = "mysql")]
    Table(connector::Connector<mysql_async::Conn>, connector::mysql::TableName),
}

impl Registry {
    pub fn open(wanted: &Workers, highest: u64) -> Result<Self> {
        let Workers { system, url, table, label, .. } = wanted;
        // A second hyphen in a node's name stops Leaf from starting.
        if !(1..=32).contains(&label.len())
            || !label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
        {
            return Err(Error::invalid("--label takes 1 to 32 of a-z and 0-9"));
        }
        #[cfg(feature = "zookeeper")]
        let in_tree = |path: &str| tree::open(url, path);
        #[cfg(not(feature = "zookeeper"))]
        let in_tree = |_: &str| Err(crate::not_built("zookeeper"));
        #[cfg(feature = "mysql")]
        let in_table = |usual| table::open(url, table.as_deref().unwrap_or(usual));
        #[cfg(not(feature = "mysql"))]
        let in_table = |_: &str| Err(crate::not_built("mysql"));
        let place = match (system, scheme(url) == "zookeeper") {
            (WorkerSystem::Leaf(name), _) => in_tree(&format!("/snowflake/{name}/forever"))?,
            (WorkerSystem::EcpUid, true) => in_tree("/ecp-uid/forever")?,
            (WorkerSystem::EcpUid, false) => {
                return Err(Error::invalid(
                    "of ecp-uid's sources only ZooKeeper can reserve a number: give a zookeeper:// URL, \
                     or decode recent IDs and set `workers` to numbers that they do not use",
                ));
            }
            (WorkerSystem::UidGenerator, true) => in_tree("/uid-generator/workId/sequence")?,
            (WorkerSystem::UidGenerator, false) => in_table("WORKER_NODE")?,
            (WorkerSystem::Vesta, _) => in_table("DB_MACHINE_ID_PROVIDER")?,
        };
        let highest = if *system == WorkerSystem::Vesta { highest.min(VESTA_HIGHEST) } else { highest };
        Ok(Self { place, system: system.clone(), prefix: format!("{label}_"), highest })
    }

    /// The numbers held now. Fails if they could not be made up to `count`.
    pub fn inspect(&self, count: usize) -> LocalBoxFuture<'_, Result<Vec<u64>>> {
        Box::pin(self.visit(count, false))
    }

    /// Makes the numbers held up to `count`, all at once or not at all, and returns them.
    pub fn reserve(&self, count: usize) -> LocalBoxFuture<'_, Result<Vec<u64>>> {
        Box::pin(self.visit(count, true))
    }

    async fn visit(&self, count: usize, reserve: bool) -> Result<Vec<u64>> {
        match self.place {
            #[cfg(feature = "zookeeper")]
            Place::Tree(ref address, ref parent) => {
                let visit = async {
                    self.visit_tree(
                        &fahao_drivers::zookeeper::connect(address).await?,
                        parent,
                        count,
                        reserve,
                    )
                    .await
                };
                connector::at(address, visit).await
            }
            #[cfg(feature = "mysql")]
            Place::Table(ref connector, ref table) => {
                let visit = |mut conn| async move {
                    self.visit_table(&mut conn, table, count, reserve).await.map(|held| (conn, held))
                };
                connector.call(visit).await
            }
        }
    }

    /// Leaf and ecp-uid can take 0 without having been handed it.
    fn usable(&self, numbers: impl Iterator<Item = u64>) -> Vec<u64> {
        numbers.filter(|number| (1..=self.highest).contains(number)).collect()
    }

    #[cfg(feature = "__link")]
    fn require_room(&self, missing: usize, free: u64) -> Attempt<()> {
        if missing as u64 <= free {
            return Ok(());
        }
        refuse(format!(
            "{missing} more worker numbers are needed, and {free} are left up to {}: ask for fewer",
            self.highest
        ))
    }
}

impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place {
            #[cfg(feature = "zookeeper")]
            Place::Tree(ref address, ref parent) => write!(f, "{address}{parent}"),
            #[cfg(feature = "mysql")]
            Place::Table(ref connector, ref table) => write!(f, "{table} at {}", connector.address),
        }
    }
}
