use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fahao_core::{Error, Order, Result, Spec, check_name};
use fahao_engine::{ClientEngine, Task};
use fahao_wire::Terms;
use fahao_wire::client::{Call, generator_path};
use parking_lot::Mutex;

use crate::Generator;
use crate::cluster::{Cluster, Patience};
use crate::generator::Supply;
use crate::grants::RemoteGrants;
use crate::merge::Lines;
use crate::owner::Route;
use crate::reply;

/// The settings of a [`Client`].
#[derive(Clone)]
#[must_use]
pub struct Builder {
    pub(crate) nodes: String,
    pub(crate) token: Option<String>,
    pub(crate) timeout: Duration,
    pub(crate) node_timeout: Duration,
    pub(crate) tls_ca: Option<PathBuf>,
    pub(crate) tls_identity: Option<(PathBuf, PathBuf)>,
}

impl Builder {
    /// The secret of a token with the scope `issue`.
    pub fn token(self, secret: impl Into<String>) -> Self {
        Self { token: Some(secret.into()), ..self }
    }

    /// How long a call to the cluster may take, retries included. The default is 10 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How long one node may take before the next is tried. The default is 2 s, doubled once all have been.
    pub fn node_timeout(self, node_timeout: Duration) -> Self {
        Self { node_timeout, ..self }
    }

    /// A PEM file of the authorities to trust, in place of the system's.
    #[cfg(feature = "tls")]
    pub fn tls_ca(self, path: impl Into<PathBuf>) -> Self {
        Self { tls_ca: Some(path.into()), ..self }
    }

    /// PEM files of a certificate and its key, for nodes that ask for one.
    #[cfg(feature = "tls")]
    pub fn tls_identity(self, cert: impl Into<PathBuf>, key: impl Into<PathBuf>) -> Self {
        Self { tls_identity: Some((cert.into(), key.into())), ..self }
    }

    /// Checks the settings and starts the client's thread. No node is called yet.
    pub fn build(self) -> Result<Client> {
        let cluster = Arc::new(Cluster::new(&self)?);
        let engine = Arc::new(ClientEngine::new(None)?);
        Ok(Client(Arc::new(Shared { engine, cluster, supplies: Mutex::default(), is_closed: false.into() })))
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").finish_non_exhaustive()
    }
}

/// The nodes of one cluster, at one site or several. Cheap to clone; make one for the whole process.
///
/// Once it and all its generators are dropped, it gives back what it reserved and did not issue.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    engine: Arc<ClientEngine>,
    cluster: Arc<Cluster>,
    /// One for each name, so that a process holds one worker number and its IDs rise.
    supplies: Mutex<HashMap<String, Arc<Supply>>>,
    is_closed: AtomicBool,
}

impl Client {
    /// A client of `nodes`, which are URLs of HTTP listeners separated by commas.
    pub fn new(nodes: &str) -> Result<Self> {
        Self::builder(nodes).build()
    }

    /// As [`new`](Self::new), with settings.
    pub fn builder(nodes: &str) -> Builder {
        Builder {
            nodes: nodes.into(),
            token: None,
            timeout: Duration::from_secs(10),
            node_timeout: Duration::from_secs(2),
            tls_ca: None,
            tls_identity: None,
        }
    }

    /// The generator called `name`. The first time, each node is tried once, so that a wrong address, token or
    /// name fails at once.
    pub fn generator(&self, name: &str) -> Task<Generator> {
        let (client, name) = (self.clone(), name.to_owned());
        self.0.engine.run(async move {
            client.check_open()?;
            let known = client.0.supplies.lock().get(&name).cloned();
            let supply = match known {
                Some(supply) => supply,
                None => client.look_up(name).await?,
            };
            Ok(Generator::new(client, supply))
        })
    }

    async fn look_up(&self, name: String) -> Result<Arc<Supply>> {
        check_name(&name)?;
        let Shared { engine, cluster, supplies, .. } = &*self.0;
        let call = Call::get(generator_path(&name) + "/reserve");
        let read = |reply: &[u8]| {
            reply::read::<Terms>(reply).and_then(|terms| reply::check_time(terms.now_ms).map(|()| terms))
        };
        let terms = cluster.call(&call, Patience::OneRound, read).await?;
        let mut supplies = supplies.lock();
        self.check_open()?;
        if let Some(supply) = supplies.get(&name) {
            return Ok(supply.clone());
        }
        engine.hear(terms.now_ms);
        let (mut own, mut borrowing) = (None, Arc::default());
        if let Some(spec) = local_spec(&name, &terms) {
            let grants = RemoteGrants::new(&name, spec.kind.clone(), cluster.clone(), Arc::downgrade(engine));
            borrowing = grants.borrowing.clone();
            own = Some(engine.generator(&name, spec, Arc::new(grants))?);
        }
        let order =
            terms.order.and_then(|order| order.parse::<Order>().ok()).filter(|order| *order != Order::Trend);
        let merges = order.is_some() || terms.snowflake.is_some();
        let (is_dense, sections) = (order == Some(Order::Dense), terms.sections.len());
        let route = merges.then(|| Route::new(&name, is_dense, sections, cluster.clone()).into());
        let (integers, strings) = (Lines::new(), Lines::new());
        let supply = Supply {
            name: name.clone(),
            own,
            borrowing,
            is_integer: terms.integer,
            route,
            integers,
            strings,
        };
        Ok(supplies.entry(name).or_insert(supply.into()).clone())
    }

    /// Stops issuing for good, and gives back what is unused.
    pub fn close(&self) -> Task<()> {
        let client = self.clone();
        // On the client's thread, so that no look-up is half done.
        self.0.engine.run(async move {
            client.0.is_closed.store(true, Ordering::Relaxed);
            client.0.engine.close().await
        })
    }

    fn check_open(&self) -> Result<()> {
        match self.0.is_closed.load(Ordering::Relaxed) {
            true => Err(Error::conflict("this client is closed: make another")),
            false => Ok(()),
        }
    }

    pub(crate) fn open_engine(&self) -> Result<&ClientEngine> {
        self.check_open().map(|()| &*self.0.engine)
    }

    /// Sends `call` until a node answers it, and gives what `read` makes of the reply.
    pub(crate) fn call<T: Send + 'static>(
        &self,
        call: Result<Call>,
        read: impl Fn(&[u8]) -> Result<T> + Send + 'static,
    ) -> Task<T> {
        let (call, cluster) = (self.check_open().and(call), self.0.cluster.clone());
        self.run(async move { cluster.call(&call?, Patience::Caller, read).await })
    }

    pub(crate) fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        self.0.engine.run(work)
    }
}

/// What to issue from in this process, if the node allows that and this client understands all of the definition.
fn local_spec(name: &str, terms: &Terms) -> Option<Spec> {
    let definition = terms.definition.clone().filter(|_| terms.local)?;
    let spec = definition.understood(name).and_then(|definition| definition.compile());
    spec.inspect_err(
        |why| tracing::warn!(generator = name, %why, "cannot issue locally, so each call asks a node"),
    )
    .ok()
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
