//! Where other systems hand out worker numbers. Each is asked in its own way, so it never hands ours out.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use fahao_core::{Error, Result};
use fahao_drivers::remote::Address;
use fahao_drivers::zookeeper;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;
use zookeeper_client::{Acls, Client, CreateMode};

use super::column::next_automatic;
use super::{WorkerSystem, Workers};
use crate::link::{self, Attempt, Link, TableName, refuse, sql_error};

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
    Tree(Address, String),
    Table(Link<Conn>, TableName),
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
        let in_tree = |path: &str| {
            let address = link::address(url, &["zookeeper"], zookeeper::parse)?;
            let root = if address.path.is_empty() { String::new() } else { format!("/{}", address.path) };
            Ok::<_, Error>(Place::Tree(address, root + path))
        };
        let in_table = |usual| {
            Ok::<_, Error>(Place::Table(
                Link::new(url)?,
                TableName::parse(table.as_deref().unwrap_or(usual))?,
            ))
        };
        let place = match (system, link::scheme(url) == "zookeeper") {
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
    pub async fn inspect(&self, count: usize) -> Result<Vec<u64>> {
        self.visit(count, false).await
    }

    /// Makes the numbers held up to `count`, all at once or not at all, and returns them.
    pub async fn reserve(&self, count: usize) -> Result<Vec<u64>> {
        self.visit(count, true).await
    }

    async fn visit(&self, count: usize, reserve: bool) -> Result<Vec<u64>> {
        match &self.place {
            Place::Tree(address, parent) => {
                let visit = async {
                    self.visit_tree(&zookeeper::connect(address).await?, parent, count, reserve).await
                };
                link::at(address, visit).await
            }
            Place::Table(link, table) => {
                let visit = |mut conn| async move {
                    self.visit_table(&mut conn, table, count, reserve).await.map(|held| (conn, held))
                };
                link.call(visit).await
            }
        }
    }

    /// Leaf and ecp-uid can take 0 without having been handed it.
    fn usable(&self, numbers: impl Iterator<Item = u64>) -> Vec<u64> {
        numbers.filter(|number| (1..=self.highest).contains(number)).collect()
    }

    fn require_room(&self, missing: usize, free: u64) -> Attempt<()> {
        if missing as u64 <= free {
            return Ok(());
        }
        refuse(format!(
            "{missing} more worker numbers are needed, and {free} are left up to {}: ask for fewer",
            self.highest
        ))
    }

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

    async fn visit_tree(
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

    async fn rows(&self, conn: &mut Conn, table: &TableName) -> Attempt<Vec<u64>> {
        let column = if self.system == WorkerSystem::Vesta { "IP" } else { "HOST_NAME" };
        let select = format!("SELECT ID FROM {table} WHERE {column} LIKE ? AND ID > 0");
        let numbers: Vec<u64> =
            conn.exec(select, (self.prefix.replace('_', "\\_%"),)).await.map_err(sql_error)?;
        Ok(self.usable(numbers.into_iter()))
    }

    async fn visit_table(
        &self,
        conn: &mut Conn,
        table: &TableName,
        count: usize,
        reserve: bool,
    ) -> Attempt<Vec<u64>> {
        let held = self.rows(conn, table).await?;
        let missing = count.saturating_sub(held.len());
        if missing == 0 {
            return Ok(held);
        }
        let (free, claim) = if self.system == WorkerSystem::Vesta {
            let unclaimed = format!("IP IS NULL AND ID BETWEEN 1 AND {}", self.highest);
            let free = conn.query_first(format!("SELECT COUNT(*) FROM {table} WHERE {unclaimed}")).await;
            let claim = format!(
                "UPDATE {table} SET IP = CONCAT(?, ID) WHERE {unclaimed} ORDER BY ID DESC LIMIT {missing}"
            );
            (free.map_err(sql_error)?.unwrap_or(0), claim)
        } else {
            let rows: Vec<_> = (held.len()..count).map(|index| format!("SELECT {index} AS n")).collect();
            let claim = format!(
                "INSERT INTO {table} (HOST_NAME, PORT, TYPE, LAUNCH_DATE, MODIFIED, CREATED) \
                 SELECT CONCAT(?, n), '0', 2, CURDATE(), NOW(), NOW() FROM ({}) AS wanted",
                rows.join(" UNION ALL ")
            );
            ((self.highest + 1).saturating_sub(next_automatic(conn, table).await?.unwrap_or(1)), claim)
        };
        self.require_room(missing, free)?;
        // Rights are checked when a statement is prepared.
        let claim = conn.prep(claim).await.map_err(sql_error)?;
        if !reserve {
            return Ok(held);
        }
        conn.query_drop("BEGIN").await.map_err(sql_error)?;
        conn.exec_drop(claim, (&self.prefix,)).await.map_err(sql_error)?;
        let held = self.rows(conn, table).await?;
        self.require_room(count.saturating_sub(held.len()), 0)?;
        conn.query_drop("COMMIT").await.map_err(sql_error)?;
        Ok(held)
    }
}

impl fmt::Display for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Place::Tree(address, parent) => write!(f, "{address}{parent}"),
            Place::Table(link, table) => write!(f, "{table} at {}", link.address),
        }
    }
}
