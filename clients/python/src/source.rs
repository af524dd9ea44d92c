//! Where IDs come from: a cluster's nodes, or a store. Each process connects or opens for itself.

use std::path::{PathBuf, absolute};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use fahao::{Definition, Engine, Error, Options, Result};
use fahao_client::{Builder, Client};
use pyo3::prelude::*;
use tokio::sync::OnceCell;

use crate::call::{Call, exception};
use crate::generator::Handle;
use crate::per_process::PerProcess;

#[pyclass(module = "fahao._native", frozen, weakref)]
pub struct Source(pub Arc<Shared>);

pub struct Shared {
    recipe: Recipe,
    live: PerProcess<OnceCell<Live>>,
    is_closed: AtomicBool,
}

enum Recipe {
    Nodes(Builder),
    /// `cluster` has the names of the store's cluster, as the first process found them.
    Store {
        url: String,
        options: Options,
        cluster: OnceLock<Vec<String>>,
    },
}

enum Live {
    Client(Client),
    Engine(Engine),
}

impl Recipe {
    async fn start(&self) -> Result<Live> {
        let (url, options, cluster) = match self {
            Self::Nodes(builder) => return builder.clone().build().map(Live::Client),
            Self::Store { url, options, cluster } => (url, options, cluster),
        };
        let engine = fahao::open_async(url, options.clone()).await?;
        let names = engine.status().cluster;
        if cluster.get_or_init(|| names.clone()).iter().any(|name| names.contains(name)) {
            return Ok(Live::Engine(engine));
        }
        engine.close().await?;
        Err(Error::conflict(
            "after fork(), the URL leads to another store than the parent's, which would issue the same IDs \
             again: memory:// cannot be shared, and a store that was emptied needs `fahao recover`",
        ))
    }
}

impl Shared {
    async fn live(&self) -> Result<&Live> {
        self.check_open()?;
        let live = self.live.get().get_or_try_init(|| self.recipe.start()).await?;
        // `close` does not see a start that is under way.
        self.check_open().map(|()| live)
    }

    pub fn check_open(&self) -> Result<()> {
        match self.is_closed.load(Ordering::SeqCst) {
            true => Err(Error::conflict("this client is closed: make another")),
            false => Ok(()),
        }
    }

    pub async fn generator(&self, name: &str) -> Result<Handle> {
        match self.live().await? {
            Live::Client(client) => client.generator(name).await.map(Handle::Client),
            Live::Engine(engine) => engine.generator(name).await.map(Handle::Engine),
        }
    }
}

impl Source {
    fn new(recipe: Recipe) -> Self {
        Self(Arc::new(Shared { recipe, live: PerProcess::default(), is_closed: false.into() }))
    }
}

#[pymethods]
impl Source {
    #[staticmethod]
    fn nodes(
        nodes: &str,
        token: Option<String>,
        timeout: f64,
        node_timeout: f64,
        tls_ca: Option<PathBuf>,
        tls_identity: Option<(PathBuf, PathBuf)>,
    ) -> PyResult<Self> {
        // The builder refuses zero, and says what it accepts.
        let duration = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default();
        let mut builder =
            Client::builder(nodes).timeout(duration(timeout)).node_timeout(duration(node_timeout));
        if let Some(token) = token {
            builder = builder.token(token);
        }
        // Paths are made absolute, since a child may have changed its directory.
        if let Some(path) = tls_ca {
            builder = builder.tls_ca(absolute(path)?);
        }
        if let Some((cert, key)) = tls_identity {
            builder = builder.tls_identity(absolute(cert)?, absolute(key)?);
        }
        Ok(Self::new(Recipe::Nodes(builder)))
    }

    #[staticmethod]
    fn store(url: String, data_dir: Option<PathBuf>, trust_store: bool) -> PyResult<Self> {
        let mut options = Options::new().trust_store(trust_store);
        if let Some(path) = data_dir {
            options = options.data_dir(absolute(path)?);
        }
        let url = with_absolute_path(&url).unwrap_or(url);
        Ok(Self::new(Recipe::Store { url, options, cluster: OnceLock::new() }))
    }

    fn start(&self) -> Call {
        let shared = self.0.clone();
        Call::new(async move { shared.live().await.map(drop) })
    }

    /// Creates a generator from a definition in JSON, unless the store knows the name.
    fn declare(&self, name: String, definition: &str) -> PyResult<Call> {
        let definition: Definition = serde_json::from_str::<serde_json::Value>(definition)
            .and_then(serde_json::from_value)
            .map_err(|error| exception(Error::invalid(error.to_string())))?;
        let shared = self.0.clone();
        Ok(Call::new(async move {
            match shared.live().await? {
                Live::Engine(engine) => engine.declare(&name, definition).await,
                Live::Client(_) => Err(Error::invalid("a client defines no generators: use `fahao create`")),
            }
        }))
    }

    fn close(&self) -> Call {
        let shared = self.0.clone();
        Call::new(async move {
            let was_closed = shared.is_closed.swap(true, Ordering::SeqCst);
            match shared.live.get().get().filter(|_| !was_closed) {
                Some(Live::Client(client)) => client.close().await,
                Some(Live::Engine(engine)) => engine.close().await,
                None => Ok(()),
            }
        })
    }
}

/// `None` unless `url` names a SQLite file.
fn with_absolute_path(url: &str) -> Option<String> {
    let url = fahao_core::address::native(url).ok()?;
    let (scheme, path) = url.trim().split_once("://")?;
    let is_file = scheme.eq_ignore_ascii_case("sqlite") && path != ":memory:";
    Some(format!("sqlite://{}", absolute(path).ok().filter(|_| is_file)?.to_str()?))
}
