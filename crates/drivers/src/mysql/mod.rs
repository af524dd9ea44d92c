//! MySQL and MariaDB. A commit is one batch of statements, which the server runs through to `COMMIT` unaided.

mod session;
mod statements;

use std::collections::HashMap;

use fahao_store::{Key, Op, Outcome, Page, Probe, Record, StoreError, Token, async_trait};
use mysql_async::{Conn, Error, Row};
use session::{WRITABLE, convert, require_writable};
pub use session::{batch, check_writable, connect, explain, parse};

use crate::remote::{Address, Connection, failure};

const PAGE_RECORDS: usize = 512;
const NO_SUCH_TABLE: u16 = 1146;

/// A failed condition, a duplicate key, a deadlock, a row changed since the snapshot.
const LOST_RACE: [u16; 4] = [statements::CONDITION_FAILED, 1062, 1213, 1020];

/// The top 40 bits of `UUID_SHORT()` are the server's id and the second at which it started.
const PROBE: &str = "SELECT CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED),
    CONCAT_WS(' ', @@hostname, @@port, @@server_id, UUID_SHORT() >> 24)";

const SETTINGS: &str = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('innodb_flush_log_at_trx_commit',
    'innodb_flush_method', 'log_bin', 'sync_binlog', 'wsrep_on', 'group_replication_single_primary_mode')";

pub(crate) struct MySql {
    conn: Conn,
    table: String,
}

fn code(error: &Error) -> Option<u16> {
    if let Error::Server(refusal) = error { Some(refusal.code) } else { None }
}

fn entry(row: Row) -> Result<(Key, Record), StoreError> {
    let (folder, name, token, writes, value): (String, Vec<u8>, [u8; 16], _, _) = convert(Some(row))?;
    Ok((Key::new(folder, name), Record { token: Token(u128::from_be_bytes(token)), writes, value }))
}

impl MySql {
    /// A primary can be demoted under a live connection, so every query also asks whether it has been.
    async fn query(&mut self, sql: &str) -> Result<Vec<Row>, StoreError> {
        require_writable(batch(&mut self.conn, &format!("{sql}; SELECT {WRITABLE}")).await.map_err(explain)?)
    }
}

#[async_trait]
impl Connection for MySql {
    const MAX_OPS: usize = 512;

    fn parse(url: &str) -> Result<Address, StoreError> {
        parse(url)
    }

    async fn connect(address: &Address) -> Result<Self, StoreError> {
        let (mut conn, table) = (connect(address).await?, address.table()?.to_owned());
        // Asking first spares the user the right to create tables.
        match batch(&mut conn, &statements::scan(&table, &Key::new("", ""), 0)).await {
            Err(error) if code(&error) == Some(NO_SUCH_TABLE) => {
                batch(&mut conn, &statements::create(&table)).await
            }
            other => other,
        }
        .map_err(explain)?;
        Ok(Self { conn, table })
    }

    async fn read(&mut self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        let rows = self.query(&statements::read(&self.table, keys)).await?;
        let found: HashMap<_, _> = rows.into_iter().map(entry).collect::<Result<_, _>>()?;
        Ok(keys.iter().map(|key| found.get(key).cloned()).collect())
    }

    async fn scan(&mut self, folder: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        let from = Key::new(folder, cursor.unwrap_or_default());
        let rows = self.query(&statements::scan(&self.table, &from, PAGE_RECORDS + 1)).await?;
        let records = rows.into_iter().map(|row| entry(row).map(|(key, record)| (key.name, record)));
        let mut records: Vec<_> = records.collect::<Result<_, _>>()?;
        let next = if records.len() > PAGE_RECORDS { records.pop().map(|(name, _)| name) } else { None };
        Ok(Page { records, next })
    }

    async fn commit(&mut self, ops: &[Op]) -> Result<Outcome, StoreError> {
        match batch(&mut self.conn, &statements::commit(&self.table, ops)).await {
            Ok(rows) if rows.len() == 1 => Ok(Outcome::Committed),
            Ok(_) => Err(failure::foreign()),
            Err(error) if code(&error).is_some_and(|code| LOST_RACE.contains(&code)) => {
                self.query(statements::ROLLBACK).await.map(|_| Outcome::Conflict)
            }
            Err(error) => Err(explain(error)),
        }
    }

    /// InnoDB shows a commit before it has synced it. Its log is in order, so a later write syncs both.
    async fn flush(&mut self) -> Result<(), StoreError> {
        let sql = statements::flush(&self.table, self.conn.id());
        self.query(&sql).await.map(drop)
    }

    async fn probe(&mut self) -> Result<Probe, StoreError> {
        let (unix_ms, server) = convert(self.query(PROBE).await?.pop())?;
        Ok(Probe { unix_ms, server, ..Probe::default() })
    }

    async fn risks(&mut self) -> Result<Vec<String>, StoreError> {
        let sql = format!(
            "{SETTINGS}; SELECT 'engine', engine FROM information_schema.tables
             WHERE table_schema = DATABASE() AND table_name = '{}'",
            self.table
        );
        let settings = self.query(&sql).await?.into_iter().map(|row| convert(Some(row)));
        let settings: HashMap<String, String> = settings.collect::<Result<_, _>>()?;
        let is =
            |name: &str, values: &[&str]| settings.get(name).is_some_and(|value| values.contains(&&**value));
        let risks = [
            (
                !is("innodb_flush_log_at_trx_commit", &["1", "3"]),
                "MySQL does not show that it syncs each commit: set innodb_flush_log_at_trx_commit = 1",
            ),
            (
                is("innodb_flush_method", &["nosync"]),
                "MySQL has innodb_flush_method = nosync: remove that setting",
            ),
            (
                is("log_bin", &["ON"]) && !is("sync_binlog", &["1"]),
                "MySQL's recovery can undo commits that its binary log lost: set sync_binlog = 1",
            ),
            (
                !is("engine", &["InnoDB"]),
                "fahao's table is not in InnoDB: run ALTER TABLE ... ENGINE = InnoDB",
            ),
            (
                is("wsrep_on", &["ON"]) || is("group_replication_single_primary_mode", &["OFF"]),
                "this cluster takes writes on several servers, which do not share locks: use a single primary",
            ),
        ];
        Ok(risks.into_iter().filter(|(present, _)| *present).map(|(_, risk)| risk.into()).collect())
    }
}
