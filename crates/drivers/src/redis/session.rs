//! From a URL to a session on the primary, directly or by way of Sentinel.

use std::time::Duration;

use fahao_store::StoreError;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Cmd, FromRedisValue, RedisConnectionInfo, RedisError, cmd};

use crate::remote::transport::{Pump, dial};
use crate::remote::{self, Address, Endpoint, Syntax, failure, first_to_answer};

const SENTINEL_PORT: u16 = 26379;
const SENTINEL_PATIENCE: Duration = Duration::from_secs(1);

/// Parses a `redis://` or `rediss://` URL.
pub fn parse(url: &str) -> Result<Address, StoreError> {
    let options = &["prefix", "sentinel", "sentinel_user", "sentinel_password"];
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
pub struct Link {
    /// The connection.
    pub connection: MultiplexedConnection,
    _pump: Pump,
}

impl Link {
    async fn open(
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

    async fn primary_of(&mut self, name: &str) -> Result<Endpoint, StoreError> {
        let found: Option<_> = self.run(cmd("SENTINEL").arg("GET-MASTER-ADDR-BY-NAME").arg(name)).await?;
        let unknown =
            || StoreError::permanent("it watches no primary of that name: correct `sentinel` in the URL");
        found.map(|(host, port)| Endpoint { host, port }).ok_or_else(unknown)
    }
}

/// A session on the primary.
pub struct Session {
    /// The link to it.
    pub link: Link,
    address: Address,
    primary: Endpoint,
    sentinel: Option<Link>,
}

/// Opens a session on the primary. The caller sets the deadline.
pub async fn connect(address: &Address) -> Result<Session, StoreError> {
    first_to_answer(&address.endpoints, |endpoint| connect_by(address, endpoint)).await
}

async fn ask_sentinel(
    address: &Address,
    endpoint: &Endpoint,
    name: &str,
) -> Result<(Endpoint, Link), StoreError> {
    let login = [address.option("sentinel_user"), address.option("sentinel_password")];
    let asked = async {
        let mut sentinel = Link::open(address, endpoint, login).await?;
        Ok((sentinel.primary_of(name).await?, sentinel))
    };
    asked
        .await
        .map_err(|error| remote::explain("Sentinel (its password is the option sentinel_password)", &error))
}

async fn connect_by(address: &Address, endpoint: &Endpoint) -> Result<Session, StoreError> {
    let (primary, sentinel) = match address.option("sentinel") {
        Some(name) => {
            ask_sentinel(address, endpoint, name).await.map(|(primary, link)| (primary, Some(link)))?
        }
        None => (endpoint.clone(), None),
    };
    let mut link =
        Link::open(address, &primary, [address.user.as_deref(), address.password.as_deref()]).await?;
    let info: String = link.run(&cmd("INFO")).await?;
    match field(&info, "redis_mode").or(field(&info, "server_mode")) {
        Some("sentinel") => {
            return Err(Address::wrong("this is a Sentinel; add sentinel=NAME_OF_THE_PRIMARY"));
        }
        Some("cluster") => {
            return Err(Address::wrong("Redis Cluster is not supported; use one primary or Sentinel"));
        }
        _ => require_primary(&info)?,
    }
    if !address.path.is_empty() {
        link.run::<()>(cmd("SELECT").arg(&address.path)).await?;
    }
    Ok(Session { link, address: address.clone(), primary, sentinel })
}

impl Session {
    /// Fails if Sentinel now names another primary: the old one takes writes until it hears of that.
    /// Sentinels that are down fail nothing.
    pub async fn check_not_deposed(&mut self) -> Result<(), StoreError> {
        let Some(name) = self.address.option("sentinel") else { return Ok(()) };
        let (address, known) = (&self.address, self.sentinel.take());
        let asked = async {
            match known {
                Some(mut link) => Ok((link.primary_of(name).await?, link)),
                None => {
                    first_to_answer(&address.endpoints, |endpoint| ask_sentinel(address, endpoint, name))
                        .await
                }
            }
        };
        if let Ok(Ok((primary, link))) = tokio::time::timeout(SENTINEL_PATIENCE, asked).await {
            if primary != self.primary {
                return Err(StoreError::transient(format!("Sentinel has moved the primary to {primary}")));
            }
            self.sentinel = Some(link);
        }
        Ok(())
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

/// Names the cause and the cure of a client's error.
pub fn explain(error: RedisError) -> StoreError {
    // A pipeline or a script wraps the server's code in words of its own.
    let text = error.to_string().to_ascii_lowercase().replace(' ', "");
    let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
    if error.is_io_error() {
        failure::passing(&error)
    } else if says(&["noauth", "wrongpass"]) {
        failure::login()
    } else if says(&["noperm", "userexecutingthescript", "aclfailure"]) {
        failure::rights("EVAL, HGET, HSET, HDEL, HSCAN, INFO, TIME and SELECT, on the keys under the prefix")
    } else if says(&["readonly"]) {
        failure::replica()
    } else if says(&["wrongtype"]) {
        failure::foreign()
    } else if says(&["unknowncommand", "dbindex", "protectedmode"]) {
        StoreError::permanent(format!("{error}: check the URL and the server's settings"))
    } else {
        failure::passing(&error)
    }
}
