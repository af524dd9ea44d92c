//! Connections to another system's database.

#[cfg(feature = "mysql")]
pub(crate) mod mysql;
#[cfg(feature = "redis")]
pub(crate) mod redis;

use std::marker::PhantomData;

use fahao_core::{Error, Result};
use fahao_drivers::remote::{Address, within_deadline};
use fahao_store::StoreError;
use tokio::sync::Semaphore;

use crate::scheme;

/// For all of a database's counters together, however many there are.
const MAX_CALLS_AT_ONCE: usize = 4;

/// The result of a step inside a database call.
pub(crate) type Attempt<T> = std::result::Result<T, StoreError>;

/// A refusal that trying again will not cure.
pub(crate) fn refuse<T>(message: impl Into<String>) -> Attempt<T> {
    Err(StoreError::permanent(message))
}

/// Reads a URL with one of the drivers' parsers, if it has one of `schemes`.
pub(crate) fn address(url: &str, schemes: &[&str], parse: fn(&str) -> Attempt<Address>) -> Result<Address> {
    let url = &fahao_core::address::native(url)
        .map_err(|error| Error::invalid(format!("the old system's URL is wrong: {error}")))?;
    if !schemes.contains(&scheme(url).as_str()) {
        return Err(Error::invalid(format!("the old system's URL must begin with {}://", schemes[0])));
    }
    parse(url).map_err(|error| Error::invalid(format!("cannot open the old system's store: {error}")))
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
    /// Reaches a server that takes writes.
    fn connect(address: &Address) -> impl Future<Output = Attempt<Self>> + Send;
    /// Fails if the server has been demoted, which need not make it refuse writes.
    fn check_primary(&mut self) -> impl Future<Output = Attempt<()>> + Send;
}

/// The way to one database. Each call makes its own connection: ranges are taken minutes ahead of need, so calls
/// are rare, and a kept connection might lead to a server that has since been deposed.
pub(crate) struct Connector<C> {
    pub address: Address,
    turns: Semaphore,
    connection: PhantomData<fn() -> C>,
}

impl<C: Connection> Connector<C> {
    pub fn new(url: &str) -> Result<Self> {
        Ok(Self {
            address: C::address(url)?,
            turns: Semaphore::new(MAX_CALLS_AT_ONCE),
            connection: PhantomData,
        })
    }

    /// Runs `work` once. After a failure its connection is closed, which undoes an open transaction.
    pub async fn call<T, F>(&self, work: impl FnOnce(C) -> F) -> Result<T>
    where
        F: Future<Output = Attempt<(C, T)>>,
    {
        self.call_on(&mut None, work).await
    }

    /// As [`call`](Self::call), for a series of calls that must all reach one server. The first leaves its
    /// connection in `kept`.
    pub async fn call_on<T, F>(&self, kept: &mut Option<C>, work: impl FnOnce(C) -> F) -> Result<T>
    where
        F: Future<Output = Attempt<(C, T)>>,
    {
        let _turn = self.turns.acquire().await;
        let call = async {
            let connection = match kept.take() {
                Some(connection) => connection,
                None => C::connect(&self.address).await?,
            };
            let (mut connection, value) = work(connection).await?;
            // The server may have been demoted since it was reached.
            connection.check_primary().await?;
            *kept = Some(connection);
            Ok(value)
        };
        at(&self.address, call).await
    }
}
