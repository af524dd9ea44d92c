//! From a URL to a session.

use std::net::SocketAddr;
use std::time::Duration;

use fahao_store::StoreError;
use futures_util::future::BoxFuture;
use zookeeper_client::{Client, Error};

use crate::remote::{Address, DEADLINE, Endpoint, Syntax, at_any_address, failure, first_to_answer};

const SESSION_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_PATH_BYTES: usize = 200;

/// Parses a `zookeeper://` URL.
pub fn parse(url: &str) -> Result<Address, StoreError> {
    let address = Address::parse(url, &Syntax { port: 2181, options: &[] })?;
    if address.tls.is_some() {
        return Err(Address::wrong(
            "fahao does not speak TLS to ZooKeeper; use a private network or a tunnel",
        ));
    }
    if address.user.is_some() != address.password.is_some() {
        return Err(Address::wrong("a ZooKeeper login needs both a user and a password"));
    }
    let is_name = |name: &str| !["", ".", ".."].contains(&name) && !name.contains(char::is_control);
    if address.path.len() > MAX_PATH_BYTES
        || !(address.path.is_empty() || address.path.split('/').all(is_name))
    {
        return Err(Address::wrong(&format!(
            "its path must be a znode's, of at most {MAX_PATH_BYTES} bytes"
        )));
    }
    Ok(address)
}

/// Opens a session on the first server that has a quorum. Paths are not relative to the address's.
/// The caller sets the deadline.
pub fn connect(address: &Address) -> BoxFuture<'_, Result<Client, StoreError>> {
    Box::pin(first_to_answer(&address.endpoints, |endpoint| connect_to(address, endpoint)))
}

pub(super) async fn connect_to(address: &Address, endpoint: &Endpoint) -> Result<Client, StoreError> {
    at_any_address(endpoint.name(), |server| log_in(address, server)).await
}

async fn log_in(address: &Address, server: SocketAddr) -> Result<Client, StoreError> {
    let mut connector = Client::connector()
        .with_session_timeout(SESSION_TIMEOUT)
        .with_connection_timeout(DEADLINE)
        .with_fail_eagerly();
    if let (Some(user), Some(password)) = (&address.user, &address.password) {
        connector = connector.with_auth("digest", format!("{user}:{password}").as_bytes());
    }
    connector.connect(&server.to_string()).await.map_err(explain)
}

/// Names the cause and the cure of a client's error.
pub fn explain(error: Error) -> StoreError {
    match error {
        Error::AuthFailed | Error::InvalidAcl => failure::login(),
        Error::NoAuth => {
            failure::rights("the right password, and to create, read, write and delete under the path")
        }
        Error::Unimplemented => StoreError::permanent("this ZooKeeper is too old: fahao needs 3.5 or later"),
        Error::BadArguments(fault) => Address::wrong(fault),
        Error::NotEmpty => failure::foreign(),
        error => failure::passing(&error),
    }
}
