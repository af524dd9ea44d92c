//! From a URL to a session, on the server itself or through a pooler such as PgBouncer.

use std::collections::HashMap;
use std::error::Error as _;

use fahao_store::StoreError;
use futures_util::future::{BoxFuture, join3};
use tokio_postgres::config::{ChannelBinding, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Error, NoTls, Row, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{IDENTITY, column, probe};
use crate::remote::transport::{self, Pump};
use crate::remote::{Address, Endpoint, Syntax, failure, first_to_answer};

/// The time-out ends statements that the client has given up on. Plans are made once, and made for a large table.
const SESSION: &str = "SET statement_timeout = '3s'; SET default_transaction_isolation = 'read committed';
    SET enable_seqscan = off; SET jit = off; SET plan_cache_mode = force_generic_plan";

/// A pooler lends its sessions to others, who must not get fahao's settings, and may have left their own. It can
/// also change servers under a live connection, so the division fails the transaction on any but the first.
const POOLED: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '3s';
    SET LOCAL idle_in_transaction_session_timeout = '3s'; SET LOCAL enable_seqscan = off; SET LOCAL jit = off;
    SELECT 1 / ({identity} = {server})::int, set_config('search_path', {path}, true),
        CASE WHEN current_setting('synchronous_commit') IN ('off', 'local')
            THEN set_config('synchronous_commit', NULL, true) END";

/// A server learns a client's name as it logs in. A pooler has logged in before, and passes the name on with `SET`.
const POOLER_SIGNS: &str =
    "(SELECT source <> 'client' OR setting <> 'fahao' FROM pg_settings WHERE name = 'application_name'),
    (SELECT source = 'session' FROM pg_settings WHERE name = 'search_path')";

/// Parses the `postgres://` URL of a database that is not fahao's store.
pub fn parse(url: &str) -> Result<Address, StoreError> {
    parse_with(url, &["table", "schema", "channel_binding"])
}

pub(super) fn parse_with(url: &str, options: &'static [&'static str]) -> Result<Address, StoreError> {
    let address = Address::parse(url, &Syntax { port: 5432, options })?;
    address.table()?;
    channel_binding(&address)?;
    if address.user.is_none() {
        return Err(Address::wrong("it must name a user, as in postgres://USER:PASSWORD@HOST/DATABASE"));
    }
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    if !address.option("schema").is_none_or(|path| path.split(',').all(is_name)) {
        return Err(Address::wrong("`schema` takes letters, digits and _"));
    }
    Ok(address)
}

fn channel_binding(address: &Address) -> Result<ChannelBinding, StoreError> {
    match address.option("channel_binding") {
        None | Some("prefer") => Ok(ChannelBinding::Prefer),
        Some("require") => Ok(ChannelBinding::Require),
        Some("disable") => Ok(ChannelBinding::Disable),
        Some(_) => Err(Address::wrong("`channel_binding` takes require, prefer or disable")),
    }
}

/// A session on one server.
pub struct Session {
    /// Only for statements that need no setting, no table and no particular server.
    pub(super) client: Client,
    /// Behind a pooler, what opens each transaction.
    begin: Option<String>,
    /// Whether the search path may be one that another client of the pooler left behind.
    pub(super) has_stray_path: bool,
    prepared: HashMap<String, Statement>,
    _pump: Pump,
}

/// Opens a session on the first of the address's servers that takes writes. The caller sets the deadline.
pub fn connect(address: &Address) -> BoxFuture<'_, Result<Session, StoreError>> {
    Box::pin(first_to_answer(&address.endpoints, |endpoint| connect_to(address, endpoint)))
}

pub(super) async fn connect_to(address: &Address, endpoint: &Endpoint) -> Result<Session, StoreError> {
    let session = Session::open(address, endpoint).await?;
    probe(&session.client).await?;
    Ok(session)
}

async fn log_in(address: &Address, endpoint: &Endpoint) -> Result<(Client, Pump), StoreError> {
    let mut config = Config::new();
    config.application_name("fahao").user(address.user.as_deref().unwrap_or_default());
    config
        .password(address.password.as_deref().unwrap_or_default())
        .channel_binding(channel_binding(address)?);
    if !address.path.is_empty() {
        config.dbname(&address.path);
    }
    let stream = transport::tcp(endpoint).await?;
    let Some(tls) = &address.tls else {
        let (client, work) =
            config.ssl_mode(SslMode::Disable).connect_raw(stream, NoTls).await.map_err(explain)?;
        return Ok((client, Pump::spawn(work)));
    };
    config.ssl_mode(if tls.is_optional { SslMode::Prefer } else { SslMode::Require });
    let mut maker = MakeRustlsConnect::new(tls.config()?);
    let tls = MakeTlsConnect::<tokio::net::TcpStream>::make_tls_connect(&mut maker, &endpoint.host)
        .map_err(|error| failure::passing(&error))?;
    let (client, work) = config.connect_raw(stream, tls).await.map_err(explain)?;
    Ok((client, Pump::spawn(work)))
}

impl Session {
    /// Opens a session on a server in any role.
    pub(super) async fn open(address: &Address, endpoint: &Endpoint) -> Result<Self, StoreError> {
        let (client, _pump) = log_in(address, endpoint).await?;
        let ask = async |signs: &str| {
            let sql = format!(
                "SELECT {signs}, quote_literal({IDENTITY}), quote_literal(current_setting('search_path'))"
            );
            client.query_typed_one(&sql, &[]).await
        };
        let found = match ask(POOLER_SIGNS).await {
            // What is right behind a pooler is right anywhere.
            Err(error) if error.code() == Some(&SqlState::INSUFFICIENT_PRIVILEGE) => ask("true, false").await,
            found => found,
        }
        .map_err(explain)?;
        let schema = address.option("schema");
        let begin = if column(&found, 0)? {
            let path = schema.map_or(column(&found, 3)?, |schema| format!("'{schema}'"));
            Some(
                POOLED
                    .replace("{identity}", IDENTITY)
                    .replace("{server}", column(&found, 2)?)
                    .replace("{path}", &path),
            )
        } else {
            let path = schema.map(|schema| format!("; SELECT set_config('search_path', '{schema}', false)"));
            client.batch_execute(&format!("{SESSION}{}", path.unwrap_or_default())).await.map_err(explain)?;
            None
        };
        let has_stray_path = schema.is_none() && column(&found, 1)?;
        Ok(Self { client, begin, has_stray_path, prepared: HashMap::new(), _pump })
    }

    /// Runs one statement as a transaction, and reads on past its rows to the server's word that it has committed.
    pub async fn query(
        &mut self,
        sql: &str,
        parameters: &[(&(dyn ToSql + Sync), Type)],
    ) -> Result<Vec<Row>, Error> {
        let client = &self.client;
        if let Some(begin) = &self.begin {
            // All three are sent at once, so that no lock waits on the client.
            let (begun, rows, ended) = join3(
                client.batch_execute(begin),
                client.query_typed(sql, parameters),
                client.batch_execute("COMMIT"),
            )
            .await;
            return begun.and(ended).and(rows);
        }
        let (values, types): (Vec<_>, Vec<_>) = parameters.iter().cloned().unzip();
        if !self.prepared.contains_key(sql) {
            self.prepared.insert(sql.into(), client.prepare_typed(sql, &types).await?);
        }
        client.query(&self.prepared[sql], &values).await
    }

    /// As [`query`](Self::query), for a statement that has no parameters and gives one row.
    pub async fn query_one(&mut self, sql: &str) -> Result<Row, StoreError> {
        self.query(sql, &[]).await.map_err(explain)?.pop().ok_or_else(failure::foreign)
    }

    /// Runs several statements as one transaction.
    pub(super) async fn execute(&self, sql: &str) -> Result<(), StoreError> {
        let sql = self.begin.as_ref().map_or_else(|| sql.into(), |begin| format!("{begin}; {sql}; COMMIT"));
        self.client.batch_execute(&sql).await.map_err(explain)
    }
}

/// Names the cause and the cure of a client's error.
pub fn explain(error: Error) -> StoreError {
    let Some(refusal) = error.as_db_error() else {
        if error.source().is_some_and(|cause| cause.to_string().contains("does not support TLS")) {
            return StoreError::permanent("the server does not offer TLS: set ssl = on there");
        }
        if error.source().is_some_and(|cause| cause.to_string().contains("channel binding")) {
            return StoreError::permanent(
                "the server did not use channel binding, which the URL requires: it needs a scram-sha-256 login",
            );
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
        SqlState::TOO_MANY_CONNECTIONS => failure::crowded(message),
        SqlState::DIVISION_BY_ZERO => StoreError::transient(
            "behind the pooler, the server has restarted, or another has taken its place",
        ),
        SqlState::READ_ONLY_SQL_TRANSACTION => failure::replica(),
        _ => StoreError::transient(message),
    }
}
