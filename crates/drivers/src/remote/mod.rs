//! What every store behind a network shares: its URL, its deadline, the choice of a server, and the pool.

mod address;
pub(crate) mod directory;
#[cfg(any(feature = "redis", feature = "etcd", feature = "zookeeper"))]
pub(crate) mod packed;
mod pool;
#[cfg(feature = "__replicas")]
pub(crate) mod replicas;
#[cfg(feature = "__tls")]
pub mod transport;
mod unsure;

use std::fmt::Display;
use std::net::SocketAddr;
use std::time::Duration;

pub use address::{Address, Endpoint, Syntax, Tls, Verify};
use directory::{Directory, Listed};
use fahao_store::{Key, Op, Page, Probe, Record, StoreError, async_trait};
use futures_util::stream::{FuturesUnordered, StreamExt};
#[cfg(any(feature = "etcd", feature = "zookeeper"))]
pub(crate) use pool::open;
use tokio::time::{sleep, timeout};

/// How long a call may take, connecting included.
pub const DEADLINE: Duration = Duration::from_secs(3);

/// How long one server may stay silent before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(300);

const DIRECTORY_PATIENCE: Duration = Duration::from_secs(1);

/// A server's answer to a commit.
pub(crate) enum Verdict {
    Committed,
    Conflict,
    /// The server has no room, and this is the cure. The connection is sound.
    #[cfg_attr(not(any(feature = "redis", feature = "etcd")), expect(dead_code))]
    Full(&'static str),
}

/// One connection to a store. It serves one call at a time, and is dropped after any call that does not succeed.
#[async_trait]
pub(crate) trait Connection: Sized + Send + 'static {
    const MAX_OPS: usize;

    fn parse(url: &str) -> Result<Address, StoreError>;
    /// Fails unless the server takes writes, and makes sure of the schema.
    async fn connect(address: &Address, endpoint: &Endpoint) -> Result<Self, StoreError>;
    async fn read(&mut self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError>;
    async fn scan(&mut self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError>;
    async fn commit(&mut self, ops: &[Op]) -> Result<Verdict, StoreError>;
    async fn probe(&mut self) -> Result<Probe, StoreError>;
    async fn risks(&mut self) -> Result<Vec<String>, StoreError>;

    /// What knows the servers.
    fn directory(address: &Address) -> Box<dyn Directory> {
        Box::new(Listed::new(address))
    }

    /// Makes durable all that this connection has read. Most stores show nothing that is not.
    async fn flush(&mut self) -> Result<(), StoreError> {
        Ok(())
    }

    /// Fails if the client has reconnected by itself. Callers learn only from an error that the server may
    /// have changed.
    fn check_unbroken(&mut self) -> Result<(), StoreError> {
        Ok(())
    }
}

/// Fails `call` once [`DEADLINE`] has passed.
pub async fn within_deadline<T>(call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
    let late = || format!("no answer in {} s: check the server and the network", DEADLINE.as_secs());
    timeout(DEADLINE, call).await.unwrap_or_else(|_| Err(StoreError::transient(late())))
}

/// Puts `context` before an error's message.
pub fn explain(context: impl Display, error: &StoreError) -> StoreError {
    let message = format!("{context}: {error}");
    if error.is_permanent() { StoreError::permanent(message) } else { StoreError::transient(message) }
}

/// The first success among `endpoints`, tried in order without waiting out one that hangs.
pub async fn first_to_answer<'a, T, F>(
    endpoints: &'a [Endpoint],
    attempt: impl Fn(&'a Endpoint) -> F,
) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, StoreError>>,
{
    first_in_order(endpoints, HEAD_START, attempt).await
}

/// The first success among the addresses that `name` has, without waiting out one that is silent.
pub(crate) async fn at_any_address<T, F>(
    name: impl tokio::net::ToSocketAddrs,
    attempt: impl Fn(SocketAddr) -> F,
) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, StoreError>>,
{
    let found = tokio::net::lookup_host(name).await;
    let addresses = Vec::from_iter(found.map_err(|error| failure::passing(&error))?);
    first_in_order(&addresses, HEAD_START, |address| attempt(*address)).await
}

/// As [`first_to_answer`], giving the first server a start of `lead`.
///
/// While one hangs, those that refused are asked again: a replica may be promoted at any moment.
async fn first_in_order<'a, S: Display, T, F>(
    servers: &'a [S],
    mut lead: Duration,
    attempt: impl Fn(&'a S) -> F,
) -> Result<T, StoreError>
where
    F: Future<Output = Result<T, StoreError>>,
{
    if let [only] = servers {
        return attempt(only).await;
    }
    let start = |place: usize, is_repeat: bool| {
        let attempt = attempt(&servers[place]);
        async move {
            if is_repeat {
                sleep(HEAD_START).await;
            }
            (place, attempt.await)
        }
    };
    let (mut waiting, mut running) = (0..servers.len(), FuturesUnordered::new());
    let mut failures = vec![None; servers.len()];
    while failures.iter().any(Option::is_none) {
        running.extend(waiting.next().map(|place| start(place, false)));
        match timeout(std::mem::replace(&mut lead, HEAD_START), running.next()).await {
            Ok(Some((_, Ok(found)))) => return Ok(found),
            Ok(Some((place, Err(failure)))) => {
                running.extend((!failure.is_permanent()).then(|| start(place, true)));
                failures[place] = Some(explain(&servers[place], &failure));
            }
            Ok(None) | Err(_) => {}
        }
    }
    Err(all_failed(&Vec::from_iter(failures.into_iter().flatten())))
}

/// One error for the failures of every server: the first that needs the operator, or else all of them.
pub(crate) fn all_failed(failures: &[StoreError]) -> StoreError {
    let all = || StoreError::transient(Vec::from_iter(failures.iter().map(StoreError::to_string)).join("; "));
    failures.iter().find(|failure| failure.is_permanent()).cloned().unwrap_or_else(all)
}

/// Fails if the directory now names another primary than `member`: the old one takes writes until it hears of
/// that. A directory that is down fails nothing.
pub(crate) async fn check_not_deposed(
    directory: &dyn Directory,
    member: &directory::Member,
) -> Result<(), StoreError> {
    match timeout(DIRECTORY_PATIENCE, directory.look_up()).await {
        Ok(Ok(Some(primary))) if primary != *member => {
            Err(StoreError::transient(format!("Sentinel has moved the primary to {primary}")))
        }
        _ => Ok(()),
    }
}

/// The failures that read the same whichever store reports them.
pub mod failure {
    use std::error::Error;

    use fahao_store::StoreError;

    /// The server refused the user or the password.
    pub fn login() -> StoreError {
        StoreError::permanent("the login was refused: check the user and the password in the URL")
    }

    /// The user lacks a right; `needs` lists those that fahao uses.
    pub fn rights(needs: &str) -> StoreError {
        StoreError::permanent(format!("permission denied: the user needs {needs}"))
    }

    /// The server admits no more connections, as it says in `message`.
    pub fn crowded(message: &str) -> StoreError {
        StoreError::transient(format!(
            "{message}: raise that limit, or share it out with pool_size=N in each node's URL"
        ))
    }

    /// The server takes no writes.
    pub fn replica() -> StoreError {
        StoreError::transient("the server is a replica or read-only: name the primary in the URL")
    }

    /// The store holds something that fahao did not write.
    pub fn foreign() -> StoreError {
        StoreError::permanent(
            "it holds data that fahao did not write: give fahao a table or prefix of its own",
        )
    }

    /// A broken connection, or any other failure that may pass, with its causes.
    pub fn passing(error: &(dyn Error + 'static)) -> StoreError {
        let mut message = error.to_string();
        let mut cause = Some(error);
        while let Some(error) = cause {
            #[cfg(feature = "__tls")]
            if let Some(refusal) = super::transport::refusal(error) {
                return refusal;
            }
            if !message.contains(&error.to_string()) {
                message = format!("{message}: {error}");
            }
            cause = error.source();
        }
        StoreError::transient(format!("{message}; check the server and its address"))
    }
}
