//! From a URL to a session on a server that takes writes.

use fahao_store::StoreError;
use futures_util::future::BoxFuture;
use mysql_async::prelude::{FromRow, Queryable};
use mysql_async::{ClientIdentity, Conn, DriverError, Error, IoError, OptsBuilder, Row, SslOpts};

use crate::remote::transport::{handshake_failed, provider};
use crate::remote::{Address, Endpoint, Syntax, Tls, Verify, at_any_address, failure, first_to_answer};

/// True unless the server is a replica. The variables are numbers on some versions and words on others.
pub(super) const WRITABLE: &str =
    "(CONCAT(@@global.read_only) IN ('0', 'OFF') AND CONCAT(@@global.innodb_read_only) IN ('0', 'OFF'))";

/// Overrides the server's defaults wherever they could change what a statement does.
const SESSION: &str =
    "SET autocommit = 1, completion_type = 0, time_zone = '+00:00', sql_select_limit = 4294967295,
        sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', sql_safe_updates = 0, unique_checks = 1,
        innodb_lock_wait_timeout = 3, lock_wait_timeout = 3, wait_timeout = 600;
    SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ";

/// Parses the `mysql://` URL of a database that is not fahao's store.
pub fn parse(url: &str) -> Result<Address, StoreError> {
    parse_with(url, &["table"])
}

pub(super) fn parse_with(url: &str, options: &'static [&'static str]) -> Result<Address, StoreError> {
    let address = Address::parse(url, &Syntax { port: 3306, options })?;
    address.table()?;
    if address.user.is_none() || address.path.is_empty() {
        return Err(Address::wrong(
            "it must name a user and a database, as in mysql://USER:PASSWORD@HOST/DATABASE",
        ));
    }
    Ok(address)
}

/// Opens a session on the first of the address's servers that takes writes. The caller sets the deadline.
pub fn connect(address: &Address) -> BoxFuture<'_, Result<Conn, StoreError>> {
    Box::pin(first_to_answer(&address.endpoints, |endpoint| connect_to(address, endpoint)))
}

pub(super) async fn connect_to(address: &Address, endpoint: &Endpoint) -> Result<Conn, StoreError> {
    let (conn, is_writable) = open(address, endpoint).await?;
    if is_writable { Ok(conn) } else { Err(failure::replica()) }
}

/// Opens a session on a server in any role, and says whether it takes writes.
pub(super) async fn open(address: &Address, endpoint: &Endpoint) -> Result<(Conn, bool), StoreError> {
    let options = OptsBuilder::default()
        .ip_or_hostname(&endpoint.host)
        .tcp_port(endpoint.port)
        .prefer_socket(false)
        .tcp_keepalive(Some(std::time::Duration::from_secs(10)))
        .user(address.user.as_ref())
        .pass(address.password.as_ref())
        .db_name(Some(&address.path))
        .ssl_opts(address.tls.as_ref().map(tls_options).transpose()?);
    let is_tls_optional = address.tls.as_ref().is_some_and(|tls| tls.is_optional);
    let log_in = |options: OptsBuilder| async move {
        match Conn::new(options.clone()).await {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) if is_tls_optional => {
                Conn::new(options.ssl_opts(None)).await
            }
            conn => conn,
        }
        .map_err(explain)
    };
    let mut conn =
        at_any_address(endpoint.name(), |at| log_in(options.clone().resolved_ips(Some([at.ip()])))).await?;
    let mut rows = batch(&mut conn, &format!("{SESSION}; SELECT {WRITABLE}")).await.map_err(explain)?;
    Ok((conn, convert(rows.pop())?))
}

pub(super) async fn is_writable(conn: &mut Conn) -> Result<bool, StoreError> {
    convert(batch(conn, &format!("SELECT {WRITABLE}")).await.map_err(explain)?.pop())
}

/// Fails if the server is a replica or read-only, which does not stop a privileged user from writing.
pub async fn check_writable(conn: &mut Conn) -> Result<(), StoreError> {
    if is_writable(conn).await? { Ok(()) } else { Err(failure::replica()) }
}

fn tls_options(tls: &Tls) -> Result<SslOpts, StoreError> {
    // Built only for its clear errors about the files.
    tls.config()?;
    // The client takes the process's provider, and panics if the build has two and none was chosen.
    let _ = provider().install_default();
    let identity = tls.identity.clone().map(|(cert, key)| ClientIdentity::new(cert.into(), key.into()));
    let options = SslOpts::default().with_client_identity(identity);
    if tls.verify == Verify::Nothing {
        return Ok(options.with_danger_accept_invalid_certs(true));
    }
    let roots = tls.roots()?.into_iter().map(|root| root.to_vec().into()).collect();
    let options = options.with_disable_built_in_roots(true).with_root_certs(roots);
    if tls.verify == Verify::Full {
        return Ok(options);
    }
    // The client knows a wrong name by this word in rustls's message, which now quotes the name and lacks the word.
    // rustls compares names only once the chain has passed, so no other failure can be mistaken for it.
    Ok(options
        .with_danger_skip_domain_validation(true)
        .with_danger_tls_hostname_override(Some("NotValidForName")))
}

/// Runs several statements in one round trip, up to the first that fails, and returns all their rows.
pub async fn batch(conn: &mut Conn, sql: &str) -> Result<Vec<Row>, Error> {
    let (mut results, mut rows) = (conn.query_iter(sql).await?, Vec::new());
    loop {
        match results.next().await? {
            Some(row) => rows.push(row),
            None if results.is_empty() => break,
            None => {}
        }
    }
    // An error in the last statement shows only here.
    results.drop_result().await?;
    Ok(rows)
}

pub(super) fn convert<T: FromRow>(row: Option<Row>) -> Result<T, StoreError> {
    row.and_then(|row| T::from_row_opt(row).ok()).ok_or_else(failure::foreign)
}

/// Takes the answer to `SELECT WRITABLE` off the end of `rows`.
pub(super) fn require_writable(mut rows: Vec<Row>) -> Result<Vec<Row>, StoreError> {
    if convert(rows.pop())? { Ok(rows) } else { Err(failure::replica()) }
}

/// Names the cause and the cure of a client's error.
pub fn explain(error: Error) -> StoreError {
    match error {
        Error::Server(refusal) => match refusal.code {
            1045 | 1698 => {
                StoreError::permanent(format!("{}, and whether it needs tls=true", failure::login()))
            }
            3159 => StoreError::permanent(
                "the server takes only TLS: add tls=true to the URL, or sslmode=verify-ca&tls_ca=FILE with its own ca.pem",
            ),
            1049 => StoreError::permanent(
                "the database does not exist: correct the URL, or create it if this \
                cluster never issued an ID",
            ),
            1044 | 1130 | 1142 | 1143 => failure::rights(&format!(
                "SELECT, INSERT, UPDATE and DELETE on the table, and CREATE until it exists ({})",
                refusal.message
            )),
            1040 | 1203 | 1226 => failure::crowded(&refusal.message),
            1054 | 1176 => failure::foreign(),
            1290 | 1792 | 1836 => failure::replica(),
            _ => StoreError::transient(refusal.message),
        },
        Error::Driver(DriverError::NoClientSslFlagFromServer) => {
            StoreError::permanent("the server does not offer TLS: give it a certificate")
        }
        Error::Driver(error @ DriverError::UnknownAuthPlugin { .. }) => StoreError::permanent(format!(
            "{error} Give the user caching_sha2_password or mysql_native_password"
        )),
        Error::Io(IoError::Io(error)) => failure::passing(&error),
        Error::Io(IoError::Tls(error)) => handshake_failed(error),
        error => failure::passing(&error),
    }
}
