//! Where a primary and its replicas stand, by their GTIDs.
//!
//! Only applied transactions count. A promotion may throw the relay log away, and it is not synced by default.

use std::sync::Arc;

use fahao_store::{Key, Record, Sighting, StoreError, async_trait};
use mysql_async::Conn;

use super::identity::{Flavour, Identity};
use super::session::{self, WRITABLE, batch, convert, explain};
use super::settings::Settings;
use super::{MySql, NO_SUCH_TABLE, code, entry, gtid, statements};
use crate::remote::replicas::{History, Look, Mark, Position, Replicated, SERVER_WAIT, Standing, Visitor};
use crate::remote::{Address, Endpoint};

/// InnoDB shows a commit just before its GTID moves from the first of these sets to the second.
const MYSQL_MARK: &str = "SELECT @@global.gtid_owned;
    SELECT @@global.gtid_executed, @@global.gtid_mode = 'ON' AND @@log_bin, @@server_uuid";

const MARIADB_MARK: &str =
    "SELECT @@global.gtid_binlog_state, @@global.gtid_slave_pos, @@log_bin, @@session.gtid_domain_id";

/// Filters can change while a replica runs, unseen by fahao's user, so a canary proves no more than this.
const CANARY_SECONDS: u32 = 10;

/// What a connection knew at its last mark. Reading the identity takes longer than a commit, so it is read
/// again only when the GTIDs are not what the server's own commits would have made of them.
pub struct LastMark {
    identity: Identity,
    written: History,
    replicated: History,
}

fn unreadable() -> StoreError {
    StoreError::permanent("the server's GTIDs cannot be read: replicas=all needs MySQL or MariaDB itself")
}

fn needs(setting: &str) -> StoreError {
    StoreError::permanent(format!("replicas=all finds writes by their GTIDs: set {setting} on every server"))
}

impl MySql {
    /// The position, what to wait for, and the transactions that came from other servers.
    async fn position(&mut self) -> Result<(Position, String, History), StoreError> {
        if self.flavour == Flavour::MariaDb {
            let (logged, applied, is_logging, domain): (String, String, bool, u64) =
                convert(self.query(MARIADB_MARK).await?.pop())?;
            if !is_logging {
                return Err(needs("log_bin"));
            }
            let applied = gtid::mariadb(&applied).ok_or_else(unreadable)?;
            let all = [gtid::mariadb(&logged).ok_or_else(unreadable)?, applied.clone()].concat();
            // The wait watches `gtid_slave_pos`, which never shows a domain that the replica itself once wrote.
            let last = all.iter().filter(|gtid| gtid.domain == domain).max_by_key(|gtid| gtid.number);
            let awaited = last.map(|last| format!("{domain}-{}-{}", last.server, last.number));
            let position = Position { committed: gtid::by_domain(&all), written: gtid::by_server(&all) };
            return Ok((position, awaited.unwrap_or_default(), gtid::by_server(&applied)));
        }
        let mut rows = self.query(MYSQL_MARK).await?;
        let (executed, has_gtids, uuid): (String, bool, String) = convert(rows.pop())?;
        if !has_gtids {
            return Err(needs("log_bin and gtid_mode = ON"));
        }
        let owned: String = convert(rows.pop())?;
        let all = gtid::mysql(&format!("{owned},{executed}")).ok_or_else(unreadable)?;
        let mut replicated = History::default();
        for (source, first, last) in all.ranges().filter(|(source, ..)| !source.starts_with(&uuid)) {
            replicated.add(source, first, last);
        }
        let awaited = gtid::print_mysql(&all);
        Ok((all.into(), awaited, replicated))
    }
}

#[async_trait]
impl Replicated for MySql {
    type Visitor = MySqlVisitor;

    const SOURCE: &str = "the GTID source";

    async fn mark(&mut self) -> Result<Mark, StoreError> {
        let (position, awaited, replicated) = self.position().await?;
        let identity = match self.last_mark.take() {
            Some(last)
                if last.replicated == replicated && position.written.lacks(&last.written).is_none() =>
            {
                last.identity
            }
            _ => Identity::of(&mut self.conn).await?,
        };
        let Identity { instance, run: server, .. } = identity.clone();
        self.last_mark = Some(LastMark { identity, written: position.written.clone(), replicated });
        Ok(Mark { server, instance, position, awaited })
    }
}

pub(crate) struct MySqlVisitor {
    conn: Conn,
    table: String,
    flavour: Flavour,
    /// As of the last check of the settings. One that is out of date never equals a later one.
    identity: Identity,
}

#[async_trait]
impl Visitor for MySqlVisitor {
    type Memory = ();

    async fn open(address: &Address, endpoint: &Endpoint, _: Arc<()>) -> Result<Self, StoreError> {
        let (mut conn, _) = session::open(address, endpoint).await?;
        let flavour = Flavour::of(&mut conn).await?;
        Ok(Self { conn, table: address.table()?.into(), flavour, identity: Identity::default() })
    }

    async fn read(&mut self, key: &Key) -> Result<Option<Record>, StoreError> {
        match batch(&mut self.conn, &statements::read(&self.table, std::slice::from_ref(key))).await {
            Ok(mut rows) => rows.pop().map(|row| Ok(entry(row)?.1)).transpose(),
            Err(error) if code(&error) == Some(NO_SUCH_TABLE) => Ok(None),
            Err(error) => Err(explain(error)),
        }
    }

    async fn sight(&mut self, key: &Key) -> Result<Sighting, StoreError> {
        let is_writable = session::is_writable(&mut self.conn).await?;
        Ok(if is_writable { Sighting::Writable(self.read(key).await?) } else { Sighting::ReadOnly })
    }

    async fn risks(&mut self) -> Result<Vec<String>, StoreError> {
        self.identity = Identity::of(&mut self.conn).await?;
        let rows = batch(&mut self.conn, &Settings::query(&self.table)).await.map_err(explain)?;
        Ok(Settings::from_rows(rows)?.replica_risks(self.flavour))
    }

    async fn look(&mut self, mark: &Mark) -> Result<Look, StoreError> {
        // With `log_slave_updates`, MariaDB's binary log shows a transaction before it is synced. Its
        // `gtid_current_pos` takes only the server's own transactions from there.
        let (wait, committed, written) = match self.flavour {
            Flavour::MySql => {
                ("WAIT_FOR_EXECUTED_GTID_SET", "@@global.gtid_executed", "@@global.gtid_executed")
            }
            Flavour::MariaDb => (
                "MASTER_GTID_WAIT",
                "@@global.gtid_current_pos",
                "CONCAT(@@global.gtid_binlog_state, ',', @@global.gtid_slave_pos)",
            ),
        };
        // In this order: it had the writes before any promotion, and any write of its own before a demotion shows.
        let sql = format!(
            "DO {wait}('{}', {}); SELECT {committed}; SELECT {WRITABLE};
             SELECT {written}, CONCAT(UNIX_TIMESTAMP() DIV {CANARY_SECONDS})",
            mark.awaited,
            SERVER_WAIT.as_secs_f64()
        );
        let mut rows = batch(&mut self.conn, &sql).await.map_err(explain)?;
        let (written, period): (String, String) = convert(rows.pop())?;
        let (is_writable, committed): (bool, String) = (convert(rows.pop())?, convert(rows.pop())?);
        let histories = match self.flavour {
            Flavour::MySql => gtid::mysql(&committed).zip(gtid::mysql(&written)),
            Flavour::MariaDb => (gtid::mariadb(&committed).zip(gtid::mariadb(&written)))
                .map(|(committed, written)| (gtid::by_domain(&committed), gtid::by_server(&written))),
        };
        let (committed, written) = histories.ok_or_else(unreadable)?;
        let Identity { instance, run, .. } = self.identity.clone();
        let standing = if is_writable {
            Standing::Writable
        } else {
            let stream = Some(format!("{run} {period}"));
            Standing::Following { position: Position { committed, written }, stream }
        };
        Ok(Look { instance, run, standing })
    }
}
