//! Where a primary and its standbys stand, by timeline and WAL position.
//!
//! WAL that a standby has flushed counts before it is replayed, because a promotion replays all of it first.

use std::sync::Arc;

use fahao_store::{Key, Record, Replication, Sighting, StoreError, async_trait};
use tokio_postgres::Client;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

use super::{IDENTITY, Postgres, Session, column, explain, quoted_table, record, risks};
use crate::remote::replicas::{History, Look, Mark, Replicated, Standing, Visitor};
use crate::remote::{Address, Endpoint, failure};

/// A WAL file's name begins with its timeline.
const TIMELINE: &str = "('x' || left(pg_walfile_name(pg_current_wal_flush_lsn()), 8))::bit(32)::bigint";

/// Any user sees that there is a WAL sender, but only some see whether commits wait for it.
const SIGNS: &str = "SELECT EXISTS (SELECT FROM pg_stat_replication) OR EXISTS (SELECT FROM pg_replication_slots)
        OR current_setting('synchronous_standby_names') <> '' OR {timeline} > 1,
    EXISTS (SELECT FROM pg_stat_replication sender WHERE application_name <> 'pg_basebackup'
        AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE active_pid = sender.pid AND slot_type = 'logical')
        AND (sync_state IN ('async', 'potential') OR current_setting('synchronous_standby_names') = ''
            OR current_setting('synchronous_commit') IN ('local', 'off')))";

const MARK: &str = "SELECT {identity}, {timeline}, (pg_current_wal_flush_lsn() - '0/0')::bigint,
    current_setting('transaction_read_only') = 'on', current_setting('synchronous_commit') = 'off'";

/// The receiver's timeline and position are one reading. A promotion stops the receiver before it replays the
/// last of the WAL, so whatever a receiver shows is part of any later timeline.
const LOOK: &str = "SELECT {identity}, pg_is_in_recovery(), pid, received_tli, ({flushed} - '0/0')::bigint
    FROM (SELECT) AS always LEFT JOIN pg_stat_wal_receiver ON true";

const STANDBY_RISKS: &str = "SELECT risk FROM (VALUES
    (NOT pg_has_role('pg_read_all_stats', 'USAGE'),
        'PostgreSQL hides which timeline it follows: run GRANT pg_read_all_stats TO fahao''s user on the primary'),
    (pg_is_in_recovery() AND concat(current_setting('recovery_target'), current_setting('recovery_target_lsn'),
        current_setting('recovery_target_name'), current_setting('recovery_target_time'),
        current_setting('recovery_target_xid')) <> '',
        'PostgreSQL may stop short of the WAL that it has received: remove its recovery_target settings')
    ) AS risks (present, risk) WHERE present";

/// What the server shows of replicas, or `None` if it will not say, as some hosted services do not.
pub async fn signs(client: &Client) -> Result<Option<Replication>, StoreError> {
    let is_refusal = |code: &SqlState| ["0A", "42", "55"].iter().any(|class| code.code().starts_with(class));
    match client.query_typed_one(&SIGNS.replace("{timeline}", TIMELINE), &[]).await {
        Ok(row) => Ok(Some(Replication {
            is_replicated: column(&row, 0)?,
            has_asynchronous_replica: column(&row, 1)?,
            ..Replication::default()
        })),
        Err(error) if error.code().is_some_and(is_refusal) => Ok(None),
        Err(error) => Err(explain(error)),
    }
}

#[async_trait]
impl Replicated for Postgres {
    type Visitor = PostgresVisitor;

    const SOURCE: &str = "timeline";

    async fn mark(&mut self) -> Result<Mark, StoreError> {
        let row = self
            .session
            .query_one(&MARK.replace("{identity}", IDENTITY).replace("{timeline}", TIMELINE))
            .await?;
        if column(&row, 3)? {
            return Err(failure::replica());
        }
        if column(&row, 4)? {
            return Err(StoreError::permanent(
                "replicas=all cannot find commits that are not yet in the WAL: set synchronous_commit = on",
            ));
        }
        let server: String = column(&row, 0)?;
        let history = History::up_to(column::<i64>(&row, 1)?.to_string(), column::<i64>(&row, 2)? as u64);
        Ok(Mark { instance: server.clone(), server, position: history.into(), awaited: String::new() })
    }
}

pub(crate) struct PostgresVisitor {
    session: Session,
    table: String,
    look: Option<String>,
}

#[async_trait]
impl Visitor for PostgresVisitor {
    type Memory = ();

    async fn open(address: &Address, endpoint: &Endpoint, _: Arc<()>) -> Result<Self, StoreError> {
        Ok(Self {
            session: Session::open(address, endpoint).await?,
            table: quoted_table(address)?,
            look: None,
        })
    }

    async fn read(&mut self, key: &Key) -> Result<Option<Record>, StoreError> {
        let sql = format!("SELECT token, writes, value FROM {} WHERE folder = $1 AND name = $2", self.table);
        match self.session.query(&sql, &[(&key.namespace, Type::TEXT), (&key.name, Type::BYTEA)]).await {
            Ok(rows) => rows.first().map(record).transpose(),
            Err(error) if error.code() == Some(&SqlState::UNDEFINED_TABLE) => Ok(None),
            Err(error) => Err(explain(error)),
        }
    }

    async fn sight(&mut self, key: &Key) -> Result<Sighting, StoreError> {
        let sql = "SELECT current_setting('transaction_read_only') = 'on'";
        let is_read_only = column(&self.session.client.query_typed_one(sql, &[]).await.map_err(explain)?, 0)?;
        Ok(if is_read_only { Sighting::ReadOnly } else { Sighting::Writable(self.read(key).await?) })
    }

    async fn risks(&mut self) -> Result<Vec<String>, StoreError> {
        let sql = format!("{} UNION ALL {STANDBY_RISKS}", super::RISKS.replace("{table}", &self.table));
        risks(&mut self.session, &sql).await
    }

    async fn look(&mut self, _: &Mark) -> Result<Look, StoreError> {
        let client = &self.session.client;
        let statement = match &mut self.look {
            Some(statement) => statement,
            unknown => {
                let sql = "SELECT current_setting('server_version_num')::int < 130000";
                let is_12 = column(&client.query_typed_one(sql, &[]).await.map_err(explain)?, 0)?;
                let flushed = if is_12 { "received_lsn" } else { "flushed_lsn" };
                unknown.insert(LOOK.replace("{identity}", IDENTITY).replace("{flushed}", flushed))
            }
        };
        let row = self.session.query_one(statement).await?;
        let run: String = column(&row, 0)?;
        let receiver: (Option<i32>, Option<i32>, Option<i64>) =
            (column(&row, 2)?, column(&row, 3)?, column(&row, 4)?);
        let standing = match (column(&row, 1)?, receiver) {
            (false, _) => Standing::Writable,
            // A receiver makes one connection in its life.
            (true, (Some(pid), Some(timeline), Some(flushed))) => Standing::Following {
                position: History::up_to(timeline.to_string(), flushed as u64).into(),
                stream: Some(format!("{run} {pid}")),
            },
            (true, _) => Standing::Unready("it is not streaming WAL: check its primary_conninfo and its log"),
        };
        Ok(Look { instance: run.clone(), run, standing })
    }
}
