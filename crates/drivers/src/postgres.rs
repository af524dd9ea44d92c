//! PostgreSQL. A commit is one statement, so no lock ever waits on the client.

use std::error::Error as _;

use fahao_store::{Key, Op, Outcome, Page, Probe, Record, StoreError, Token, async_trait};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Error, NoTls, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::remote::transport::{self, Pump};
use crate::remote::{Address, Connection, Endpoint, Syntax, failure, first_to_answer};

const PAGE_RECORDS: usize = 512;

/// The time-out ends statements that the client has given up on. Plans are made once, and made for a large table.
const SESSION: &str = "SET statement_timeout = '3s'; SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan";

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
/// that must wait queues on an advisory lock, which is fair.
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
            WHEN EXISTS ({expected} FOR UPDATE SKIP LOCKED) THEN true
            WHEN ({expected}) IS NULL THEN false
            WHEN pg_advisory_xact_lock({queue}) IS NOT NULL THEN EXISTS ({expected} FOR UPDATE)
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

const PROBE: &str = "SELECT (extract(epoch FROM clock_timestamp()) * 1000)::bigint,
    concat_ws(' ', inet_server_addr(), inet_server_port(), extract(epoch FROM pg_postmaster_start_time())),
    current_setting('transaction_read_only') = 'on'";

const RISKS: &str = "SELECT risk FROM (VALUES
    (current_setting('fsync') = 'off', 'PostgreSQL has fsync = off: set it to on'),
    (current_setting('synchronous_commit') = 'off',
        'PostgreSQL has synchronous_commit = off: run ALTER ROLE ... SET synchronous_commit = on for fahao''s user'),
    ((SELECT relpersistence <> 'p' FROM pg_class WHERE oid = '{table}'::regclass),
        'the table {table} is emptied by a crash: run ALTER TABLE {table} SET LOGGED')
    ) AS risks (present, risk) WHERE present";

/// Parses a `postgres://` URL.
pub fn parse(url: &str) -> Result<Address, StoreError> {
    let address = Address::parse(url, &Syntax { port: 5432, options: &["table"] })?;
    address.table()?;
    if address.user.is_none() {
        return Err(Address::wrong("it must name a user, as in postgres://USER:PASSWORD@HOST/DATABASE"));
    }
    Ok(address)
}

/// A session on a server that takes writes.
pub struct Session {
    /// The connection.
    pub client: Client,
    _pump: Pump,
}

/// Opens a session on the first of the address's servers that takes writes. The caller sets the deadline.
pub async fn connect(address: &Address) -> Result<Session, StoreError> {
    first_to_answer(&address.endpoints, |endpoint| connect_to(address, endpoint)).await
}

async fn connect_to(address: &Address, endpoint: &Endpoint) -> Result<Session, StoreError> {
    let mut config = Config::new();
    config.application_name("fahao").user(address.user.as_deref().unwrap_or_default());
    config.password(address.password.as_deref().unwrap_or_default());
    if !address.path.is_empty() {
        config.dbname(&address.path);
    }
    let stream = transport::tcp(endpoint).await?;
    let (client, _pump) = if let Some(tls) = &address.tls {
        let mut maker = MakeRustlsConnect::new(tls.config()?);
        let tls = MakeTlsConnect::<tokio::net::TcpStream>::make_tls_connect(&mut maker, &endpoint.host)
            .map_err(|error| failure::passing(&error))?;
        let (client, work) =
            config.ssl_mode(SslMode::Require).connect_raw(stream, tls).await.map_err(explain)?;
        (client, Pump::spawn(work))
    } else {
        let (client, work) =
            config.ssl_mode(SslMode::Disable).connect_raw(stream, NoTls).await.map_err(explain)?;
        (client, Pump::spawn(work))
    };
    client.batch_execute(SESSION).await.map_err(explain)?;
    probe(&client).await?;
    Ok(Session { client, _pump })
}

/// Names the cause and the cure of a client's error.
pub fn explain(error: Error) -> StoreError {
    let Some(refusal) = error.as_db_error() else {
        if error.source().is_some_and(|cause| cause.to_string().contains("does not support TLS")) {
            return StoreError::permanent("the server does not offer TLS: set ssl = on there");
        }
        return failure::passing(&error);
    };
    let message = refusal.message();
    match *refusal.code() {
        SqlState::INVALID_PASSWORD => failure::login(),
        SqlState::INVALID_AUTHORIZATION_SPECIFICATION => {
            StoreError::permanent(format!("{message}: check the user, tls=true and pg_hba.conf"))
        }
        SqlState::INVALID_CATALOG_NAME => StoreError::permanent(format!(
            "{message}: correct the URL, or create it if this cluster never issued an ID"
        )),
        SqlState::INSUFFICIENT_PRIVILEGE | SqlState::INVALID_SCHEMA_NAME => failure::rights(&format!(
            "SELECT, INSERT, UPDATE and DELETE on the table, and CREATE on the schema until it exists ({message})"
        )),
        SqlState::UNDEFINED_COLUMN | SqlState::UNDEFINED_FUNCTION | SqlState::DATATYPE_MISMATCH => {
            failure::foreign()
        }
        SqlState::READ_ONLY_SQL_TRANSACTION => failure::replica(),
        _ => StoreError::transient(message),
    }
}

async fn probe(client: &Client) -> Result<Probe, StoreError> {
    let row = client.query_typed_one(PROBE, &[]).await.map_err(explain)?;
    if row.try_get(2).map_err(explain)? {
        return Err(failure::replica());
    }
    Ok(Probe {
        unix_ms: row.try_get(0).map_err(explain)?,
        server: row.try_get(1).map_err(explain)?,
        place: None,
    })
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
    read: Statement,
    scan: Statement,
    commit: Statement,
    risks: String,
}

#[async_trait]
impl Connection for Postgres {
    const MAX_OPS: usize = 512;

    fn parse(url: &str) -> Result<Address, StoreError> {
        parse(url)
    }

    async fn connect(address: &Address) -> Result<Self, StoreError> {
        let table = format!("\"{}\"", address.table()?);
        let commit = COMMIT.replace("{expected}", EXPECTED).replace("{queue}", QUEUE);
        let [create, read, scan, commit, risks] =
            [CREATE, READ, SCAN, &commit, RISKS].map(|sql| sql.replace("{table}", &table));
        let session = connect(address).await?;
        let client = &session.client;
        // Asking first spares the user the right to create tables.
        let exists = format!("SELECT to_regclass('{table}') IS NOT NULL");
        if !column::<bool>(&client.query_typed_one(&exists, &[]).await.map_err(explain)?, 0)? {
            client.batch_execute(&create).await.map_err(explain)?;
        }
        let prepared =
            tokio::try_join!(client.prepare(&read), client.prepare(&scan), client.prepare(&commit));
        let (read, scan, commit) = prepared.map_err(explain)?;
        Ok(Self { session, read, scan, commit, risks })
    }

    async fn read(&mut self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        let (folders, names): (Vec<_>, Vec<_>) = keys.iter().map(|key| (&key.folder, &key.name)).unzip();
        let rows = self.session.client.query(&self.read, &[&folders, &names]).await.map_err(explain)?;
        rows.iter().map(|row| column::<Option<&[u8]>>(row, 0)?.map(|_| record(row)).transpose()).collect()
    }

    async fn scan(&mut self, folder: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        let (from, limit) = (cursor.unwrap_or_default(), PAGE_RECORDS as i64 + 1);
        let rows = self.session.client.query(&self.scan, &[&folder, &from, &limit]).await.map_err(explain)?;
        let records = rows.iter().take(PAGE_RECORDS).map(|row| Ok((column(row, 3)?, record(row)?)));
        let next = rows.get(PAGE_RECORDS).map(|row| column(row, 3)).transpose()?;
        Ok(Page { records: records.collect::<Result<_, StoreError>>()?, next })
    }

    async fn commit(&mut self, ops: &[Op]) -> Result<Outcome, StoreError> {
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
                (kind, &key.folder, &key.name, expected.map(Vec::from), token.map(Vec::from), writes, value)
            })
            .collect();
        let (kinds, folders, names, expected, tokens, writes, values) = &columns;
        let lost_race = |code: &SqlState| {
            [SqlState::UNIQUE_VIOLATION, SqlState::T_R_DEADLOCK_DETECTED, SqlState::T_R_SERIALIZATION_FAILURE]
                .contains(code)
        };
        // `query` reads on past the row, to the server's word that the transaction has committed.
        match self
            .session
            .client
            .query(&self.commit, &[kinds, folders, names, expected, tokens, writes, values])
            .await
        {
            Ok(rows) if column(rows.first().ok_or_else(failure::foreign)?, 0)? => Ok(Outcome::Committed),
            Err(error) if !error.code().is_some_and(lost_race) => Err(explain(error)),
            _ => Ok(Outcome::Conflict),
        }
    }

    async fn probe(&mut self) -> Result<Probe, StoreError> {
        probe(&self.session.client).await
    }

    async fn risks(&mut self) -> Result<Vec<String>, StoreError> {
        match self.session.client.query_typed(&self.risks, &[]).await {
            Ok(rows) => rows.iter().map(|row| column(row, 0)).collect(),
            Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => {
                Ok(vec!["PostgreSQL's settings cannot be read: allow current_setting() and pg_class".into()])
            }
            Err(error) => Err(explain(error)),
        }
    }
}
