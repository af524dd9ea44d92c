//! Worker numbers that are the rows of a MySQL table.

use fahao_core::Result;
use mysql_async::Conn;
use mysql_async::prelude::Queryable;

use super::{Place, Registry, WorkerSystem};
use crate::connector::mysql::{TableName, sql_error};
use crate::connector::{Attempt, Connector};
use crate::import::auto_increment::next_automatic;

pub(super) fn open(url: &str, table: &str) -> Result<Place> {
    Ok(Place::Table(Connector::new(url)?, TableName::parse(table)?))
}

impl Registry {
    async fn rows(&self, conn: &mut Conn, table: &TableName) -> Attempt<Vec<u64>> {
        let column = if self.system == WorkerSystem::Vesta { "IP" } else { "HOST_NAME" };
        let select = format!("SELECT ID FROM {table} WHERE {column} LIKE ? AND ID > 0");
        let numbers: Vec<u64> =
            conn.exec(select, (self.prefix.replace('_', "\\_%"),)).await.map_err(sql_error)?;
        Ok(self.usable(numbers.into_iter()))
    }

    pub(super) async fn visit_table(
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
