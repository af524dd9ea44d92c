//! MySQL and MariaDB. A commit is one batch of statements, which the server runs through to `COMMIT` unaided.

mod gtid;
mod identity;
mod replication;
mod session;
mod settings;
mod statements;

use std::collections::HashMap;

use fahao_store::{Key, Op, Page, Probe, Record, StoreError, Token, async_trait};
use identity::{Flavour, Identity};
use mysql_async::{Conn, Error, Row};
use replication::LastMark;
use session::{WRITABLE, convert, require_writable};
pub use session::{batch, check_writable, connect, explain, parse};
use settings::Settings;

use crate::remote::{Address, Connection, Endpoint, Verdict, failure};

const PAGE_RECORDS: usize = 512;
const NO_SUCH_TABLE: u16 = 1146;

/// A failed condition, a duplicate key, a deadlock, a row changed since the snapshot.
const LOST_RACE: [u16; 4] = [statements::CONDITION_FAILED, 1062, 1213, 1020];

const CLOCK: &str = "SELECT CAST(UNIX_TIMESTAMP(NOW(3)) * 1000 AS SIGNED)";

pub(crate) struct MySql {
    conn: Conn,
    table: String,
    flavour: Flavour,
    last_mark: Option<LastMark>,
}

fn code(error: &Error) -> Option<u16> {
    if let Error::Server(refusal) = error { Some(refusal.code) } else { None }
}

fn entry(row: Row) -> Result<(Key, Record), StoreError> {
    let (namespace, name, token, writes, value): (String, Vec<u8>, [u8; 16], _, _) = convert(Some(row))?;
    Ok((Key::new(namespace, name), Record { token: Token(u128::from_be_bytes(token)), writes, value }))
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
        session::parse_with(url, &["table", "replicas"])
    }

    async fn connect(address: &Address, endpoint: &Endpoint) -> Result<Self, StoreError> {
        let (mut conn, table) = (session::connect_to(address, endpoint).await?, address.table()?.to_owned());
        // Asking first spares the user the right to create tables.
        match batch(&mut conn, &statements::scan(&table, &Key::new("", ""), 0)).await {
            Err(error) if code(&error) == Some(NO_SUCH_TABLE) => {
                batch(&mut conn, &statements::create(&table)).await
            }
            other => other,
        }
        .map_err(explain)?;
        Ok(Self { flavour: Flavour::of(&mut conn).await?, conn, table, last_mark: None })
    }

    async fn read(&mut self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        let rows = self.query(&statements::read(&self.table, keys)).await?;
        let found: HashMap<_, _> = rows.into_iter().map(entry).collect::<Result<_, _>>()?;
        Ok(keys.iter().map(|key| found.get(key).cloned()).collect())
    }

    async fn scan(&mut self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        let from = Key::new(namespace, cursor.unwrap_or_default());
        let rows = self.query(&statements::scan(&self.table, &from, PAGE_RECORDS + 1)).await?;
        let records = rows.into_iter().map(|row| entry(row).map(|(key, record)| (key.name, record)));
        let mut records: Vec<_> = records.collect::<Result<_, _>>()?;
        let next = if records.len() > PAGE_RECORDS { records.pop().map(|(name, _)| name) } else { None };
        Ok(Page { records, next })
    }

    async fn commit(&mut self, ops: &[Op]) -> Result<Verdict, StoreError> {
        match batch(&mut self.conn, &statements::commit(&self.table, ops)).await {
            Ok(rows) if rows.len() == 1 => Ok(Verdict::Committed),
            Ok(_) => Err(failure::foreign()),
            Err(error) if code(&error).is_some_and(|code| LOST_RACE.contains(&code)) => {
                self.query(statements::ROLLBACK).await.map(|_| Verdict::Conflict)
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
        let identity = Identity::of(&mut self.conn).await?;
        let replication = identity.replication(&mut self.conn, self.flavour).await?;
        // Last, because it also finds that the server is still writable.
        let unix_ms = convert(self.query(CLOCK).await?.pop())?;
        Ok(Probe { unix_ms, server: identity.run, place: None, replication })
    }

    async fn risks(&mut self) -> Result<Vec<String>, StoreError> {
        Ok(Settings::from_rows(self.query(&Settings::query(&self.table)).await?)?.risks())
    }
}
