//! What every store behind a network shares: its URL, its deadline, the choice of a server, and the pool.

mod address;
#[cfg(any(feature = "redis", feature = "etcd", feature = "zookeeper"))]
pub(crate) mod packed;
mod pool;
#[cfg(feature = "__tls")]
pub mod transport;
mod unsure;

use std::time::Duration;

pub use address::{Address, Endpoint, Syntax, Tls};
use fahao_store::{Key, Op, Outcome, Page, Probe, Record, StoreError, async_trait};
use futures_util::stream::{FuturesUnordered, StreamExt};
pub(crate) use pool::open;
use tokio::time::timeout;

/// How long a call may take, connecting included.
pub const DEADLINE: Duration = Duration::from_secs(3);

/// How long one server may stay silent before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(300);

/// One connection to a store. It serves one call at a time, and is dropped after any call that does not succeed.
#[async_trait]
pub(crate) trait Connection: Sized + Send + 'static {
    const MAX_OPS: usize;

    fn parse(url: &str) -> Result<Address, StoreError>;
    /// Reaches a server that takes writes, and makes sure of the schema.
    async fn connect(address: &Address) -> Result<Self, StoreError>;
    async fn read(&mut self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError>;
    async fn scan(&mut self, folder: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError>;
    async fn commit(&mut self, ops: &[Op]) -> Result<Outcome, StoreError>;
    async fn probe(&mut self) -> Result<Probe, StoreError>;
    async fn risks(&mut self) -> Result<Vec<String>, StoreError>;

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
pub fn explain(context: impl std::fmt::Display, error: &StoreError) -> StoreError {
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
    if let [only] = endpoints {
        return attempt(only).await;
    }
    let (mut waiting, mut running, mut failures) = (endpoints.iter(), FuturesUnordered::new(), Vec::new());
    loop {
        if let Some(endpoint) = waiting.next() {
            let attempt = attempt(endpoint);
            running.push(async move { attempt.await.map_err(|error| explain(endpoint, &error)) });
        }
        match timeout(HEAD_START, running.next()).await {
            Ok(Some(Ok(found))) => return Ok(found),
            Ok(Some(Err(failure))) => failures.push(failure),
            Ok(None) => break,
            Err(_) => {}
        }
    }
    let all = || failures.iter().map(StoreError::to_string).collect::<Vec<_>>().join("; ");
    Err(failures
        .iter()
        .find(|failure| failure.is_permanent())
        .cloned()
        .unwrap_or_else(|| StoreError::transient(all())))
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
