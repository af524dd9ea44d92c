use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, Result};
use fahao_engine::{Local, RequestOf, Task};

use crate::borrowing::Borrowing;
use crate::merge::Lines;
use crate::owner::Route;
use crate::reply::Id;
use crate::{Client, Decoded, Request, reply, request};

/// What a client has learned of one generator.
pub(crate) struct Supply {
    pub name: String,
    /// The generator in this process, if the kind allows one.
    pub own: Option<fahao_engine::Generator>,
    pub borrowing: Arc<Borrowing>,
    pub is_integer: bool,
    /// For a strict or dense generator, or a snowflake that may have to borrow, whose callers share requests.
    pub route: Option<Arc<Route>>,
    pub integers: Arc<Lines<u64>>,
    pub strings: Arc<Lines<String>>,
}

/// Issues one generator's IDs. Cheap to clone, and safe to share between threads.
///
/// When a call has to wait, the plain methods block the thread, and the `async` ones work on any executor.
#[derive(Clone)]
pub struct Generator {
    /// A copy of the supply's, which saves the hot path a load.
    own: Option<fahao_engine::Generator>,
    supply: Arc<Supply>,
    client: Client,
}

impl Generator {
    pub(crate) fn new(client: Client, supply: Arc<Supply>) -> Self {
        Self { own: supply.own.clone(), supply, client }
    }

    /// The generator's name.
    pub fn name(&self) -> &str {
        &self.supply.name
    }

    /// Whether its IDs are integers: it is a snowflake or a sequence, with no format.
    pub fn is_integer(&self) -> bool {
        self.supply.is_integer
    }

    /// Whether its IDs are issued in this process. If not, each call goes to a node.
    pub fn is_local(&self) -> bool {
        self.own.is_some()
    }

    /// Reserves now, so that the first call need not wait. Spends no ID.
    pub fn prepare(&self) -> Task<()> {
        self.own.as_ref().map_or_else(|| self.client.run(async { Ok(()) }), |own| own.prepare())
    }

    /// The next ID, from a generator whose IDs are integers. It is below 2^63.
    #[inline]
    pub fn next_u64(&self) -> Result<u64> {
        match self.own_now().map(|own| own.next_u64()) {
            Some(result) if self.is_final(&result) => result,
            _ => self.integers(&Request::new(1)).map(|ids| ids[0]),
        }
    }

    /// [`next_u64`](Self::next_u64), for async code.
    pub async fn next_u64_async(&self) -> Result<u64> {
        if let Some(own) = self.own_now()
            && let result = own.next_u64_async().await
            && self.is_final(&result)
        {
            return result;
        }
        self.integers_async(&Request::new(1)).await.map(|ids| ids[0])
    }

    /// The next ID as text, from a generator of any kind.
    pub fn next_string(&self) -> Result<String> {
        Ok(self.strings(&Request::new(1))?.remove(0))
    }

    /// [`next_string`](Self::next_string), for async code.
    pub async fn next_string_async(&self) -> Result<String> {
        Ok(self.strings_async(&Request::new(1)).await?.remove(0))
    }

    /// Issues a batch of integers, or ones that need a key or fields.
    ///
    /// It fails, and spends nothing, if the generator's IDs are text.
    pub fn integers<K: ?Sized>(&self, request: &RequestOf<'_, K>) -> Result<Vec<u64>> {
        self.require_integers()?;
        if let Some(own) = self.own_for(request)
            && let result = own.integers(request)
            && self.is_final(&result)
        {
            return result;
        }
        self.ask(request, &self.supply.integers)?.wait()
    }

    /// [`integers`](Self::integers), for async code.
    pub async fn integers_async<K: ?Sized>(&self, request: &RequestOf<'_, K>) -> Result<Vec<u64>> {
        self.require_integers()?;
        if let Some(own) = self.own_for(request)
            && let result = own.integers_async(request).await
            && self.is_final(&result)
        {
            return result;
        }
        self.ask(request, &self.supply.integers)?.await
    }

    /// Issues a batch as text, from a generator of any kind.
    pub fn strings<K: ?Sized>(&self, request: &RequestOf<'_, K>) -> Result<Vec<String>> {
        if let Some(own) = self.own_for(request)
            && let result = own.strings(request)
            && self.is_final(&result)
        {
            return result;
        }
        self.ask(request, &self.supply.strings)?.wait()
    }

    /// [`strings`](Self::strings), for async code.
    pub async fn strings_async<K: ?Sized>(&self, request: &RequestOf<'_, K>) -> Result<Vec<String>> {
        if let Some(own) = self.own_for(request)
            && let result = own.strings_async(request).await
            && self.is_final(&result)
        {
            return result;
        }
        self.ask(request, &self.supply.strings)?.await
    }

    /// A handle for one thread, several times faster than this one. Its IDs rise per handle, not per process.
    /// `None` unless the generator [is local](Self::is_local).
    pub fn local(&self) -> Option<Local> {
        self.own.as_ref().map(fahao_engine::Generator::local)
    }

    /// What one of this generator's IDs means. A node is asked unless the generator [is local](Self::is_local).
    pub fn decode(&self, id: &str) -> Task<Decoded> {
        match &self.own {
            Some(own) => {
                let decoded = own.decode(id).map(|decoded| fahao_wire::Decoded::from(&decoded).into());
                self.client.run(async { decoded })
            }
            None => self.client.call(request::decode(self.name(), id), reply::read),
        }
    }

    fn require_integers(&self) -> Result<()> {
        if self.supply.is_integer {
            return Ok(());
        }
        Err(Error::invalid(format!("the IDs of \"{}\" are not integers; ask for them as text", self.name())))
    }

    /// The generator in this process, unless `request` needs a node: only the store remembers idempotency keys.
    fn own_for<K: ?Sized>(&self, request: &RequestOf<'_, K>) -> Option<&fahao_engine::Generator> {
        self.own_now().filter(|_| request.idempotency_key.is_none())
    }

    #[inline]
    fn own_now(&self) -> Option<&fahao_engine::Generator> {
        self.own.as_ref().filter(|_| !self.supply.borrowing.is_on())
    }

    /// False if a node should be asked for what this process could not issue.
    #[inline]
    fn is_final<T>(&self, result: &Result<T>) -> bool {
        !result.as_ref().is_err_and(|error| self.supply.borrowing.begins_after(error))
    }

    fn ask<K: ?Sized, T: Id>(
        &self,
        request: &RequestOf<'_, K>,
        lines: &Arc<Lines<T>>,
    ) -> Result<Task<Vec<T>>> {
        let (engine, count) = (self.client.open_engine()?, request.count);
        let is_dense = self.supply.route.as_ref().is_some_and(|route| route.is_dense);
        let (call, read) =
            (|| request::issue(self.name(), request, is_dense), move |reply: &[u8]| reply::ids(reply, count));
        match &self.supply.route {
            Some(route)
                if request.idempotency_key.is_none()
                    && !request.consecutive
                    && request.date.is_none()
                    && request.check_limits().is_ok() =>
            {
                lines.join(engine, route, request)
            }
            Some(route) => {
                let (route, section, call) = (route.clone(), route.section(request.key), call()?);
                Ok(engine.run(async move { route.call(section, &call, Duration::ZERO, read).await }))
            }
            None => Ok(self.client.call(call(), read)),
        }
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Generator").field(&self.name()).finish()
    }
}
