//! From a URL to a session on the primary, directly or by way of Sentinel.

use fahao_store::StoreError;
use futures_util::future::BoxFuture;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, RedisConnectionInfo, RedisError, cmd};

use super::sentinel::Sentinels;
use crate::remote::directory::Member;
use crate::remote::transport::{Pump, dial};
use crate::remote::{self, Address, Endpoint, Syntax, failure, first_to_answer};

const SENTINEL_PORT: u16 = 26379;

/// Parses the `redis://` or `rediss://` URL of a Redis that is not fahao's store.
pub fn parse(url: &str) -> Result<Address, StoreError> {
    parse_with(url, &["prefix", "sentinel", "sentinel_user", "sentinel_password"])
}

pub(super) fn parse_with(url: &str, options: &'static [&'static str]) -> Result<Address, StoreError> {
    let mut address = Address::parse(url, &Syntax { port: 6379, options })?;
    if address.option("sentinel").is_some() {
        address = Address::parse(url, &Syntax { port: SENTINEL_PORT, options })?;
    }
    if address.password.is_none() {
        // As redis-cli reads `redis://secret@host`.
        address.password = address.user.take();
    }
    if !address.path.is_empty() && address.path.parse::<u16>().is_err() {
        return Err(Address::wrong("its path must be a database's number, as in redis://HOST/0"));
    }
    Ok(address)
}

/// A connection to one Redis or Sentinel. It never reconnects and never resends.
pub struct RedisConnection {
    /// The connection.
    pub connection: MultiplexedConnection,
    _pump: Pump,
}

impl RedisConnection {
    pub(super) async fn open(
        address: &Address,
        endpoint: &Endpoint,
        login: [Option<&str>; 2],
    ) -> Result<Self, StoreError> {
        let stream = dial(endpoint, address.tls.as_ref(), &[]).await?;
        let info = RedisConnectionInfo::default().set_skip_set_lib_name();
        let config = AsyncConnectionConfig::new().set_response_timeout(None);
        let (connection, work) =
            MultiplexedConnection::new_with_config(&info, stream, config).await.map_err(explain)?;
        let mut link = Self { connection, _pump: Pump::spawn(work) };
        if let [user, Some(password)] = login {
            // The server's words are left out: an unknown command is quoted with its arguments.
            let reply = cmd("AUTH").arg(user).arg(password).exec_async(&mut link.connection).await;
            reply.map_err(|error| if error.code().is_some() { failure::login() } else { explain(error) })?;
        }
        Ok(link)
    }

    /// Runs one command.
    pub async fn run<T: FromRedisValue>(&mut self, command: &Cmd) -> Result<T, StoreError> {
        command.query_async(&mut self.connection).await.map_err(explain)
    }
}

/// A session on the primary.
pub struct Session {
    /// The link to it.
    pub link: RedisConnection,
    /// The Sentinels, and the server that they named.
    named_by: Option<(Sentinels, Member)>,
}

/// Opens a session on the primary. The caller sets the deadline.
pub fn connect(address: &Address) -> BoxFuture<'_, Result<Session, StoreError>> {
    Box::pin(async move {
        let Some(sentinels) = Sentinels::new(address) else {
            let link = first_to_answer(&address.endpoints, |endpoint| connect_to(address, endpoint)).await?;
            return Ok(Session { link, named_by: None });
        };
        let primary = sentinels.primary().await?;
        Ok(Session {
            link: connect_to(address, &primary.endpoint).await?,
            named_by: Some((sentinels, primary)),
        })
    })
}

pub(super) async fn connect_to(
    address: &Address,
    endpoint: &Endpoint,
) -> Result<RedisConnection, StoreError> {
    let (link, info) = open(address, endpoint).await?;
    require_primary(&info).map(|()| link)
}

/// Opens a link to a server in any role, and returns its answer to `INFO`.
pub(super) async fn open(
    address: &Address,
    endpoint: &Endpoint,
) -> Result<(RedisConnection, String), StoreError> {
    let mut link =
        RedisConnection::open(address, endpoint, [address.user.as_deref(), address.password.as_deref()])
            .await?;
    let info: String = link.run(&cmd("INFO")).await?;
    match field(&info, "redis_mode").or(field(&info, "server_mode")) {
        Some("sentinel") => {
            return Err(Address::wrong("this is a Sentinel; add sentinel=NAME_OF_THE_PRIMARY"));
        }
        Some("cluster") => {
            return Err(Address::wrong("Redis Cluster is not supported; use one primary or Sentinel"));
        }
        _ => {}
    }
    if !address.path.is_empty() {
        link.run::<()>(cmd("SELECT").arg(&address.path)).await?;
    }
    Ok((link, info))
}

impl Session {
    /// Fails if Sentinel now names another primary: the old one takes writes until it hears of that.
    /// Sentinels that are down fail nothing.
    pub async fn check_not_deposed(&mut self) -> Result<(), StoreError> {
        let Some((sentinels, primary)) = &self.named_by else { return Ok(()) };
        remote::check_not_deposed(sentinels, primary).await
    }
}

/// A value in the answer to `INFO`.
pub fn field<'a>(info: &'a str, name: &str) -> Option<&'a str> {
    info.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))
}

/// Fails unless the answer to `INFO replication` is a primary's.
pub fn require_primary(info: &str) -> Result<(), StoreError> {
    if field(info, "role") == Some("master") { Ok(()) } else { Err(failure::replica()) }
}

/// Why a server refused a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// The password is wrong or missing.
    Login,
    /// The user lacks a right.
    Rights,
    /// The server is a replica.
    ReadOnly,
    /// The key holds another type.
    WrongType,
    /// The server has reached `maxmemory`.
    Full,
    /// The server is set up otherwise than the URL supposes.
    Settings,
}

impl Refusal {
    /// `None` for a broken connection, or a reason that is not listed.
    pub fn of(error: &RedisError) -> Option<Self> {
        // A pipeline or a script wraps the server's code in words of its own.
        let text = error.to_string().to_ascii_lowercase().replace(' ', "");
        let signs: [(_, &[_]); _] = [
            (Self::Login, &["noauth", "wrongpass"]),
            (Self::Rights, &["noperm", "userexecutingthescript", "aclfailure"]),
            (Self::ReadOnly, &["readonly"]),
            (Self::WrongType, &["wrongtype"]),
            (Self::Full, &["whenusedmemory"]),
            (Self::Settings, &["unknowncommand", "dbindex", "protectedmode"]),
        ];
        let found = signs.into_iter().find(|(_, words)| words.iter().any(|word| text.contains(word)));
        found.filter(|_| !error.is_io_error()).map(|(refusal, _)| refusal)
    }
}

/// Names the cause and the cure of a client's error.
pub fn explain(error: RedisError) -> StoreError {
    match Refusal::of(&error) {
        Some(Refusal::Login) => failure::login(),
        Some(Refusal::Rights) => failure::rights(
            "EVAL, HGET, HSET, HDEL, HSCAN, INFO, TIME and SELECT, on the keys under the prefix",
        ),
        Some(Refusal::ReadOnly) => failure::replica(),
        Some(Refusal::WrongType) => failure::foreign(),
        Some(Refusal::Full) => StoreError::transient("Redis has reached maxmemory: raise it"),
        Some(Refusal::Settings) => {
            StoreError::permanent(format!("{error}: check the URL and the server's settings"))
        }
        None => failure::passing(&error),
    }
}
