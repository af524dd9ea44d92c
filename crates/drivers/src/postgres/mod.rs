//! PostgreSQL. A commit is one statement, so no lock ever waits on the client.

mod replication;
mod session;

use fahao_store::{Key, Op, Page, Probe, Record, Replicas, Replication, StoreError, Token, async_trait};
pub use session::{Session, connect, explain, parse};
use tokio_postgres::error::SqlState;
pub use tokio_postgres::types::Type;
use tokio_postgres::{Client, Row};

use crate::remote::{Address, Connection, Endpoint, Verdict, failure};

const PAGE_RECORDS: usize = 512;

/// The lock is there because `IF NOT EXISTS` alone fails when two sessions run it at once.
const CREATE: &str = "SELECT pg_advisory_xact_lock(x'666168616f'::bigint);
    CREATE TABLE IF NOT EXISTS {table} (folder text COLLATE \"C\" NOT NULL, name bytea NOT NULL,
        token bytea NOT NULL, writes bigint NOT NULL, value bytea NOT NULL, PRIMARY KEY (folder, name))";

const READ: &str = "SELECT r.token, r.writes, r.value
    FROM unnest($1::text[], $2::bytea[]) WITH ORDINALITY AS wanted (folder, name, position)
    LEFT JOIN LATERAL (SELECT * FROM {table} WHERE folder = wanted.folder AND name = wanted.name LIMIT 1) r ON true
    ORDER BY wanted.position";

const SCAN: &str =
    "SELECT token, writes, value, name FROM {table} WHERE folder = $1 AND name >= $2 ORDER BY name LIMIT $3";

/// Locks each row in the order given, rereading its token if it had to wait, and writes only if all conditions
/// hold. A missing row cannot be locked: there the primary key decides, and its violation undoes the statement.
///
/// New shared row locks overtake a waiting writer, for ever on a record that every commit checks. So a writer
/// that must wait queues on an advisory lock, which is fair. It must not hold the row by then, so its first try
/// tells a row that it has locked and found changed from one that it could not lock.
///
/// It has no join: planned while the table is small, a join reads the whole table once it is large.
const COMMIT: &str = "WITH op AS (
        SELECT * FROM unnest($1::text[], $2::text[], $3::bytea[], $4::bytea[], $5::bytea[], $6::bigint[], $7::bytea[])
            AS op (kind, folder, name, expected, token, writes, value)
    ), verdict AS MATERIALIZED (
        SELECT bool_and(CASE
            WHEN kind = 'create'
                THEN (SELECT 1 FROM {table} r WHERE r.folder = op.folder AND r.name = op.name) IS NULL
            WHEN kind = 'check' THEN CASE
                WHEN pg_advisory_xact_lock_shared({queue}) IS NOT NULL THEN EXISTS ({expected} FOR SHARE) END
            WHEN ({expected}) IS NULL THEN false
            ELSE coalesce(
                (SELECT r.token = op.expected FROM {table} r WHERE r.folder = op.folder AND r.name = op.name
                    FOR UPDATE SKIP LOCKED),
                CASE WHEN pg_advisory_xact_lock({queue}) IS NOT NULL THEN EXISTS ({expected} FOR UPDATE) END)
        END) AS holds FROM op
    ), allowed AS (
        SELECT * FROM op WHERE (SELECT holds FROM verdict)
    ), created AS (
        INSERT INTO {table} (folder, name, token, writes, value)
        SELECT folder, name, token, writes, value FROM allowed WHERE kind = 'create'
    ), replaced AS (
        INSERT INTO {table} (folder, name, token, writes, value)
        SELECT folder, name, token, writes, value FROM allowed WHERE kind = 'replace'
        ON CONFLICT (folder, name)
        DO UPDATE SET token = excluded.token, writes = excluded.writes, value = excluded.value
    ), deleted AS (
        DELETE FROM {table} WHERE ctid = ANY (ARRAY(SELECT ({expected}) FROM allowed op WHERE kind = 'delete'))
    ) SELECT holds FROM verdict";

const EXPECTED: &str =
    "SELECT ctid FROM {table} r WHERE r.folder = op.folder AND r.name = op.name AND r.token = op.expected";
const QUEUE: &str = "hashtextextended(concat('{table}', folder, ' ', encode(name, 'hex')), 0)";

/// A primary cannot be demoted or reloaded without a restart, so its start names it. Its address does not: that
/// depends on which one the client used.
const IDENTITY: &str =
    "concat_ws(' ', current_setting('port'), extract(epoch FROM pg_postmaster_start_time()))";

const PROBE: &str = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint, {identity},
    current_setting('transaction_read_only') = 'on'";

/// A write that leaves nothing. No record has an empty namespace, and no other session this name.
const FLUSH: &str = "INSERT INTO {table} (folder, name, token, writes, value)
        VALUES ('', int4send(pg_backend_pid()), '', 0, '');
    DELETE FROM {table} WHERE folder = '' AND name = int4send(pg_backend_pid())";

const RISKS: &str = "SELECT risk FROM (VALUES
    (current_setting('fsync') = 'off', 'PostgreSQL has fsync = off: set it to on'),
    (current_setting('synchronous_commit') = 'off',
        'PostgreSQL has synchronous_commit = off: run ALTER ROLE ... SET synchronous_commit = on for fahao''s user'),
    ((SELECT relpersistence <> 'p' FROM pg_class WHERE oid = to_regclass('{table}')),
        'the table {table} is emptied by a crash: run ALTER TABLE {table} SET LOGGED')
    ) AS risks (present, risk) WHERE present";

fn quoted_table(address: &Address) -> Result<String, StoreError> {
    Ok(format!("\"{}\"", address.table()?))
}

async fn probe(client: &Client) -> Result<Probe, StoreError> {
    let row = client.query_typed_one(&PROBE.replace("{identity}", IDENTITY), &[]).await.map_err(explain)?;
    if row.try_get(2).map_err(explain)? {
        return Err(failure::replica());
    }
    Ok(Probe {
        unix_ms: row.try_get(0).map_err(explain)?,
        server: row.try_get(1).map_err(explain)?,
        ..Probe::default()
    })
}

async fn risks(session: &mut Session, sql: &str) -> Result<Vec<String>, StoreError> {
    match session.query(sql, &[]).await {
        Ok(rows) => rows.iter().map(|row| column(row, 0)).collect(),
        Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
            Ok(vec!["PostgreSQL's settings cannot be read: allow current_setting() and pg_class".into()])
        }
        Err(error) => Err(explain(error)),
    }
}

fn column<'a, T: tokio_postgres::types::FromSql<'a>>(row: &'a Row, index: usize) -> Result<T, StoreError> {
    row.try_get(index).map_err(|_| failure::foreign())
}

fn record(row: &Row) -> Result<Record, StoreError> {
    let token = column::<&[u8]>(row, 0)?.try_into().map_err(|_| failure::foreign())?;
    Ok(Record {
        token: Token(u128::from_be_bytes(token)),
        writes: column::<i64>(row, 1)? as u64,
        value: column(row, 2)?,
    })
}

pub(crate) struct Postgres {
    session: Session,
    read: String,
    scan: String,
    commit: String,
    risks: String,
    /// Only with `replicas=synchronous`.
    flush: Option<String>,
    /// Whether the server has refused to speak of replicas. Asking again would only fill its log.
    hides_replicas: bool,
}

#[async_trait]
impl Connection for Postgres {
    const MAX_OPS: usize = 512;

    fn parse(url: &str) -> Result<Address, StoreError> {
        session::parse_with(url, &["table", "schema", "channel_binding", "replicas"])
    }

    async fn connect(address: &Address, endpoint: &Endpoint) -> Result<Self, StoreError> {
        let table = quoted_table(address)?;
        let commit = COMMIT.replace("{expected}", EXPECTED).replace("{queue}", QUEUE);
        let [create, read, scan, commit, risks, flush] =
            [CREATE, READ, SCAN, &commit, RISKS, FLUSH].map(|sql| sql.replace("{table}", &table));
        let mut session = session::connect_to(address, endpoint).await?;
        // Asking first spares the user the right to create tables.
        let exists = format!("SELECT to_regclass('{table}') IS NOT NULL");
        if !column::<bool>(&session.query_one(&exists).await?, 0)? {
            if session.has_stray_path {
                return Err(StoreError::transient(
                    "the pooler's session has a search_path of its own, in which fahao's table is missing: name the table's schema with schema=NAME",
                ));
            }
            session.execute(&create).await?;
        }
        // This finds a table that is not fahao's.
        let nothing =
            [(&"" as _, Type::TEXT), (&Vec::<u8>::new() as _, Type::BYTEA), (&0_i64 as _, Type::INT8)];
        session.query(&scan, &nothing).await.map_err(explain)?;
        let flush = (address.replicas()? == Replicas::Synchronous).then_some(flush);
        Ok(Self { session, read, scan, commit, risks, flush, hides_replicas: false })
    }

    async fn read(&mut self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        let (namespaces, names): (Vec<_>, Vec<_>) =
            keys.iter().map(|key| (&key.namespace, &key.name)).unzip();
        let rows = self
            .session
            .query(&self.read, &[(&namespaces, Type::TEXT_ARRAY), (&names, Type::BYTEA_ARRAY)])
            .await
            .map_err(explain)?;
        rows.iter().map(|row| column::<Option<&[u8]>>(row, 0)?.map(|_| record(row)).transpose()).collect()
    }

    async fn scan(&mut self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        let (from, limit) = (cursor.unwrap_or_default(), PAGE_RECORDS as i64 + 1);
        let rows = self
            .session
            .query(&self.scan, &[(&namespace, Type::TEXT), (&from, Type::BYTEA), (&limit, Type::INT8)])
            .await
            .map_err(explain)?;
        let records = rows.iter().take(PAGE_RECORDS).map(|row| Ok((column(row, 3)?, record(row)?)));
        let next = rows.get(PAGE_RECORDS).map(|row| column(row, 3)).transpose()?;
        Ok(Page { records: records.collect::<Result<_, StoreError>>()?, next })
    }

    async fn commit(&mut self, ops: &[Op]) -> Result<Verdict, StoreError> {
        // One order of locking for all nodes, so that they wait for each other rather than deadlock.
        let mut ops: Vec<_> = ops.iter().collect();
        ops.sort_unstable_by_key(|op| op.key());
        let bytes = |token: Token| token.0.to_be_bytes();
        let columns: (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) = (ops.iter())
            .map(|op| {
                let kind = match op {
                    Op::Create(..) => "create",
                    Op::Replace(..) => "replace",
                    Op::Delete(..) => "delete",
                    Op::Check(..) => "check",
                };
                let (key, new) = (op.key(), op.record());
                let (expected, token) = (op.expected().map(bytes), new.map(|new| bytes(new.token)));
                let (writes, value) = new.map(|new| (new.writes as i64, &new.value)).unzip();
                (
                    kind,
                    &key.namespace,
                    &key.name,
                    expected.map(Vec::from),
                    token.map(Vec::from),
                    writes,
                    value,
                )
            })
            .collect();
        let (kinds, namespaces, names, expected, tokens, writes, values) = &columns;
        let lost_race = |code: &SqlState| {
            [SqlState::UNIQUE_VIOLATION, SqlState::T_R_DEADLOCK_DETECTED, SqlState::T_R_SERIALIZATION_FAILURE]
                .contains(code)
        };
        let parameters = [
            (kinds as _, Type::TEXT_ARRAY),
            (namespaces as _, Type::TEXT_ARRAY),
            (names as _, Type::BYTEA_ARRAY),
            (expected as _, Type::BYTEA_ARRAY),
            (tokens as _, Type::BYTEA_ARRAY),
            (writes as _, Type::INT8_ARRAY),
            (values as _, Type::BYTEA_ARRAY),
        ];
        match self.session.query(&self.commit, &parameters).await {
            Ok(rows) if column(rows.first().ok_or_else(failure::foreign)?, 0)? => Ok(Verdict::Committed),
            Err(error) if !error.code().is_some_and(lost_race) => Err(explain(error)),
            _ => Ok(Verdict::Conflict),
        }
    }

    /// A commit whose wait for a synchronous standby was cut short shows all the same. The WAL is in order, so a
    /// later commit waits for both.
    async fn flush(&mut self) -> Result<(), StoreError> {
        let Some(sql) = &self.flush else { return Ok(()) };
        self.session.execute(sql).await
    }

    async fn probe(&mut self) -> Result<Probe, StoreError> {
        let probe = probe(&self.session.client).await?;
        let signs = if self.hides_replicas { None } else { replication::signs(&self.session.client).await? };
        self.hides_replicas = signs.is_none();
        let signs = signs.unwrap_or(Replication { is_replicated: true, ..Replication::default() });
        Ok(Probe { replication: Replication { run: probe.server.clone(), ..signs }, ..probe })
    }

    async fn risks(&mut self) -> Result<Vec<String>, StoreError> {
        risks(&mut self.session, &self.risks).await
    }
}
