//! Connections to another system's database.

use std::time::{Duration, Instant};

use fahao_core::{Error, Result};
use fahao_drivers::remote::{Address, failure, within_deadline};
use fahao_drivers::{mysql, redis};
use fahao_store::StoreError;
use mysql_async::Conn;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// For all of a database's counters together, however many there are.
const MAX_CONNECTIONS: usize = 4;
/// Short enough that servers and firewalls rarely close a connection first.
const MAX_IDLE: Duration = Duration::from_secs(30);

/// The result of a step inside a database call.
pub(crate) type Attempt<T> = std::result::Result<T, StoreError>;

/// A refusal that trying again will not cure.
pub(crate) fn refuse<T>(message: impl Into<String>) -> Attempt<T> {
    Err(StoreError::permanent(message))
}

pub(crate) fn scheme(url: &str) -> String {
    url.trim().split_once("://").map_or_else(String::new, |(scheme, _)| scheme.to_ascii_lowercase())
}

/// Reads a URL with one of the drivers' parsers, if it has one of `schemes`.
pub(crate) fn address(url: &str, schemes: &[&str], parse: fn(&str) -> Attempt<Address>) -> Result<Address> {
    if !schemes.contains(&scheme(url).as_str()) {
        return Err(Error::invalid(format!("the old system's URL must begin with {}://", schemes[0])));
    }
    parse(url).map_err(|error| Error::invalid(error.to_string().replace("the store's", "the old system's")))
}

/// Runs `call` within the drivers' deadline, and names the server in its error.
pub(crate) async fn at<T>(address: &Address, call: impl Future<Output = Attempt<T>>) -> Result<T> {
    within_deadline(call).await.map_err(|error| match error.is_permanent() {
        true => Error::conflict(format!("{address}: {error}")),
        false => Error::unavailable(format!("{address}: {error}")),
    })
}

pub(crate) trait Connection: Sized + Send {
    fn address(url: &str) -> Result<Address>;
    fn connect(address: &Address) -> impl Future<Output = Attempt<Self>> + Send;
    /// Fails if the server has been demoted, which need not make it refuse writes.
    fn check_primary(&mut self) -> impl Future<Output = Attempt<()>> + Send;
}

impl Connection for Conn {
    fn address(url: &str) -> Result<Address> {
        address(url, &["mysql", "mariadb"], mysql::parse)
    }

    async fn connect(address: &Address) -> Attempt<Self> {
        mysql::connect(address).await
    }

    async fn check_primary(&mut self) -> Attempt<()> {
        mysql::check_writable(self).await
    }
}

impl Connection for redis::Session {
    fn address(url: &str) -> Result<Address> {
        address(url, &["redis", "rediss"], redis::parse)
    }

    async fn connect(address: &Address) -> Attempt<Self> {
        redis::connect(address).await
    }

    async fn check_primary(&mut self) -> Attempt<()> {
        redis::require_primary(&self.link.run::<String>(::redis::cmd("INFO").arg("replication")).await?)
    }
}

/// A few connections to one database.
pub(crate) struct Link<C> {
    pub address: Address,
    turns: Semaphore,
    idle: Mutex<Vec<(C, Instant)>>,
}

impl<C: Connection> Link<C> {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self { address: C::address(url)?, turns: Semaphore::new(MAX_CONNECTIONS), idle: Mutex::default() })
    }

    /// Runs `work` once. After a failure its connection is closed, which undoes an open transaction.
    pub async fn call<T, F>(&self, work: impl FnOnce(C) -> F) -> Result<T>
    where
        F: Future<Output = Attempt<(C, T)>>,
    {
        let _turn = self.turns.acquire().await;
        let idle = self.idle.lock().pop().filter(|(_, since)| since.elapsed() < MAX_IDLE);
        let done = at(&self.address, async {
            // The first check spares a replica a stray write. The second catches a demotion in between.
            let connection = match idle {
                Some((mut connection, _)) => connection.check_primary().await.map(|()| connection)?,
                None => C::connect(&self.address).await?,
            };
            let (mut connection, value) = work(connection).await?;
            connection.check_primary().await?;
            Ok((connection, value))
        });
        // The others may lead to a server that has been deposed.
        let (connection, value) = done.await.inspect_err(|_| self.idle.lock().clear())?;
        self.idle.lock().push((connection, Instant::now()));
        Ok(value)
    }
}

/// Names the cause and the cure of an error in another system's table.
pub(crate) fn sql_error(error: mysql_async::Error) -> StoreError {
    let mysql_async::Error::Server(refusal) = &error else { return mysql::explain(error) };
    let cure = match refusal.code {
        1146 => "check the database in the URL, and the table's name",
        1054 => "this is not that system's table; check the system and the table's name",
        1142 | 1143 => "grant that right to the user in the URL",
        _ => return mysql::explain(error),
    };
    StoreError::permanent(format!("{}: {cure}", refusal.message))
}

pub(crate) fn redis_error(error: ::redis::RedisError) -> StoreError {
    let explained = redis::explain(error);
    match explained.to_string().starts_with("permission denied") {
        true => failure::rights("EVAL, TYPE, PTTL, GET, INCRBY, SET and SCAN on the counters"),
        false => explained,
    }
}

/// A table's name: `NAME` or `SCHEMA.NAME`.
#[derive(Clone)]
pub(crate) struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

impl TableName {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let (schema, name) = text.split_once('.').map_or((None, text), |(schema, name)| (Some(schema), name));
        if !schema.into_iter().chain([name]).all(|part| (1..=64).contains(&part.chars().count())) {
            return Err(Error::invalid("a table is NAME or SCHEMA.NAME, each of 1 to 64 characters"));
        }
        Ok(Self { schema: schema.map(Into::into), name: name.into() })
    }
}

pub(crate) fn backquoted(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

impl std::fmt::Display for TableName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{}.", backquoted(schema)))?;
        f.write_str(&backquoted(&self.name))
    }
}
