use std::fmt;
use std::sync::Arc;

use fahao_core::{Error, Result};
use fahao_engine::{Ids, Local, Task};

use crate::net::{Call, escape};
use crate::wire::{self, Decoded};
use crate::{Client, Request};

/// What a client has learned of one generator.
pub(crate) struct Supply {
    pub name: String,
    /// The generator in this process, if the kind allows one.
    pub own: Option<fahao_engine::Generator>,
    pub is_integer: bool,
    pub is_dense: bool,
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
        match &self.own {
            Some(own) => own.next_u64(),
            None => self.integers(&Request::new(1)).map(|ids| ids[0]),
        }
    }

    /// [`next_u64`](Self::next_u64), for async code.
    pub async fn next_u64_async(&self) -> Result<u64> {
        match &self.own {
            Some(own) => own.next_u64_async().await,
            None => self.integers_async(&Request::new(1)).await.map(|ids| ids[0]),
        }
    }

    /// The next ID as text, from a generator of any kind.
    pub fn next_string(&self) -> Result<String> {
        Ok(self.strings(&Request::new(1))?.remove(0))
    }

    /// Issues a batch of integers, or ones that need a key or fields.
    pub fn integers(&self, request: &Request) -> Result<Vec<u64>> {
        self.require_integers()?;
        match self.own.as_ref().zip(request.for_engine()) {
            Some((own, request)) => Ok(own.issue(&request)?.integers().collect()),
            None => self.ask(request, wire::integer).wait(),
        }
    }

    /// [`integers`](Self::integers), for async code.
    pub async fn integers_async(&self, request: &Request<'_>) -> Result<Vec<u64>> {
        self.require_integers()?;
        match self.issue_here(request).await {
            Some(ids) => Ok(ids?.integers().collect()),
            None => self.ask(request, wire::integer).await,
        }
    }

    /// Issues a batch as text, from a generator of any kind.
    pub fn strings(&self, request: &Request) -> Result<Vec<String>> {
        match self.own.as_ref().zip(request.for_engine()) {
            Some((own, request)) => Ok(own.issue(&request)?.strings()),
            None => self.ask(request, Some).wait(),
        }
    }

    /// [`strings`](Self::strings), for async code.
    pub async fn strings_async(&self, request: &Request<'_>) -> Result<Vec<String>> {
        match self.issue_here(request).await {
            Some(ids) => Ok(ids?.strings()),
            None => self.ask(request, Some).await,
        }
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
                let decoded = own.decode(id).and_then(|decoded| wire::read(wire::json(&decoded).as_bytes()));
                self.client.run(async { decoded })
            }
            None => {
                let call = Call::get(format!("/v1/ids/{}/{}", self.name(), escape(id.as_bytes())));
                self.client.call(Ok(call), wire::read)
            }
        }
    }

    fn require_integers(&self) -> Result<()> {
        if self.supply.is_integer {
            return Ok(());
        }
        Err(Error::invalid(format!("the IDs of \"{}\" are not integers; ask for them as text", self.name())))
    }

    async fn issue_here(&self, request: &Request<'_>) -> Option<Result<Ids>> {
        let ((own, request), mut ids) = (self.own.as_ref().zip(request.for_engine())?, Ids::default());
        Some(own.issue_into(&request, &mut ids).await.map(|()| ids))
    }

    fn ask<T: Send + 'static>(&self, request: &Request, convert: fn(String) -> Option<T>) -> Task<Vec<T>> {
        let count = request.count as usize;
        self.client.call(request.for_node(self.name(), self.supply.is_dense), move |reply| {
            let wire::Issued { ids } = wire::read(reply)?;
            let ids = ids.into_iter().map(convert).collect::<Option<Vec<_>>>();
            ids.filter(|ids| ids.len() == count).ok_or_else(|| wire::malformed("it lacks the IDs asked for"))
        })
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Generator").field(&self.name()).finish()
    }
}
