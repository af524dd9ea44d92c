//! The server's settings.

mod compat;
mod file;
mod limits;
mod tokens;

use std::collections::BTreeMap;
use std::net::{Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use compat::{Compat, SharedTable};
use fahao_core::{Definition, Error, Result};
use fahao_engine::{Inspector, Options};
use fahao_migrate::ForeignCounters;
pub use limits::Limits;
use serde::Deserialize;
pub(crate) use tokens::is_pattern;
pub use tokens::{Scope, Secret, TokenConfig};

use crate::net::Tls;
use crate::service::Access;
use crate::{Protocol, quoted};

const MAX_THREADS: usize = 1024;

/// The server's settings, as the TOML file holds them. It has no `Debug`: `store` may hold a password.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The store's URL. Without it, SQLite in `data_dir`.
    pub store: Option<String>,
    /// Where the node keeps its own files.
    pub data_dir: PathBuf,
    /// The HTTP listener, as `host:port`. When any listener is named, those not named are off.
    pub http: Option<String>,
    /// The Redis protocol listener.
    pub resp: Option<String>,
    /// The gRPC listener.
    pub grpc: Option<String>,
    /// Serving threads. Without it, one for each core.
    pub threads: Option<usize>,
    /// The host at which other nodes reach this one.
    pub advertise: Option<String>,
    /// Pins the worker number.
    pub worker: Option<u64>,
    /// Allows resuming inside the last window while the store is down.
    pub offline_start: bool,
    /// Accepts a store whose settings may lose acknowledged writes.
    pub trust_store: bool,
    /// Recovers unattended from a loss of state, skipping ahead by this much.
    pub auto_recover_margin: Option<u64>,
    /// A secret with every scope on every generator.
    pub admin_token: Option<Secret>,
    /// Lets callers with no token issue, and nothing else.
    #[serde(deserialize_with = "file::is_for_all")]
    pub allow_anonymous: bool,
    /// Lets them issue from the generators that match these patterns alone. In the file it is
    /// `allow_anonymous` with a list.
    #[serde(skip)]
    pub anonymous_generators: Option<Vec<String>>,
    /// The certificate chain, in PEM. With it, every listener speaks TLS alone.
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key, in PEM.
    pub tls_key: Option<PathBuf>,
    /// Requires client certificates signed by one of these authorities.
    pub tls_client_ca: Option<PathBuf>,
    /// How long to keep serving after turning unready at shutdown.
    #[serde(deserialize_with = "limits::duration")]
    pub drain_delay: Duration,
    /// How the binary writes its log.
    pub log_format: LogFormat,
    /// Limits on connections.
    pub limits: Limits,
    /// Settings of other systems' routes.
    pub compat: Compat,
    /// Tokens by name.
    pub tokens: BTreeMap<String, TokenConfig>,
    /// Generators to create if they are missing.
    pub generators: BTreeMap<String, Definition>,
}

/// How the binary writes its log.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    /// Lines for people.
    #[default]
    Text,
    /// One JSON object a line.
    Json,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            store: None,
            data_dir: "./fahao-data".into(),
            http: None,
            resp: None,
            grpc: None,
            threads: None,
            advertise: None,
            worker: None,
            offline_start: false,
            trust_store: false,
            auto_recover_margin: None,
            admin_token: None,
            allow_anonymous: false,
            anonymous_generators: None,
            tls_cert: None,
            tls_key: None,
            tls_client_ca: None,
            drain_delay: Duration::ZERO,
            log_format: LogFormat::Text,
            limits: Limits::default(),
            compat: Compat::default(),
            tokens: BTreeMap::new(),
            generators: BTreeMap::new(),
        }
    }
}

impl Config {
    /// Reads a TOML file. A mistake names its line. Flags may still be laid over the result, so the
    /// rules that span several keys are left to [`check`](Self::check).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        file::parse(&file::read_text(path)?, true)
            .map_err(|e| Error::invalid(format!("{}, {e}", path.display())))
    }

    /// As [`load`](Self::load), from text.
    pub fn parse(text: &str) -> Result<Self> {
        file::parse(text, true)
    }

    /// The generators of a file's text. Its tokens are not looked up, since their secrets may be only on the nodes.
    #[doc(hidden)]
    pub fn parse_generators(text: &str) -> Result<BTreeMap<String, Definition>> {
        file::parse(text, false).map(|config| config.generators)
    }

    /// Checks all that can be checked without binding a port or reaching the store.
    pub fn check(&self) -> Result<()> {
        if self.threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
            return Err(Error::invalid(format!("`threads` must be from 1 to {MAX_THREADS}")));
        }
        self.limits.check()?;
        self.compat.check()?;
        for (name, definition) in &self.generators {
            check_generator(name, definition)?;
        }
        self.advertised_host()?;
        Tls::load(self)?;
        let access = Access::load(self, None)?;
        let Some((_, exposed)) = self.listeners()?.into_iter().find(|(_, address)| !is_loopback(address))
        else {
            return Ok(());
        };
        if self.store.is_none() {
            return Err(Error::invalid(format!(
                "listening on {exposed} needs an explicit --store, because nodes that each keep a private store \
                 issue the same IDs. Name the store that all nodes share; for a lone node, --store {}",
                self.store_url()
            )));
        }
        if access.is_open() {
            return Err(Error::invalid(format!(
                "listening on {exposed} needs access control: set --admin-token or add a [tokens.NAME] table, \
                 or pass --allow-anonymous to let anyone issue"
            )));
        }
        Ok(())
    }

    /// A reader of the store, which joins no cluster and writes no record.
    #[doc(hidden)]
    pub fn inspector(&self) -> Inspector {
        let url = self.store_url();
        Inspector::new(move || fahao_drivers::open(&url))
    }

    /// The store's URL, which may hold a password.
    pub fn store_url(&self) -> String {
        match &self.store {
            Some(url) => url.trim().to_owned(),
            None => format!("sqlite://{}", self.data_dir.join("fahao.db").display()),
        }
    }

    /// The engine's options, but for the address, which is known only once a port is bound.
    pub fn engine_options(&self) -> Options {
        let mut options = Options::new()
            .data_dir(self.data_dir.clone())
            .sources(Arc::new(ForeignCounters::default()))
            .offline_start(self.offline_start)
            .trust_store(self.trust_store);
        if let Some(worker) = self.worker {
            options = options.worker(worker);
        }
        if let Some(margin) = self.auto_recover_margin {
            options = options.auto_recover(margin);
        }
        self.generators
            .iter()
            .fold(options, |options, (name, definition)| options.declare(name, definition.clone()))
    }

    /// The certificate, key and secret files, which [`Server::reload`](crate::Server::reload) reads again.
    pub fn reloadable_files(&self) -> Vec<PathBuf> {
        let secrets = self.tokens.values().map(|token| &token.secret_file);
        [&self.tls_cert, &self.tls_key, &self.tls_client_ca]
            .into_iter()
            .chain(secrets)
            .flatten()
            .cloned()
            .collect()
    }

    pub(crate) fn listeners(&self) -> Result<Vec<(Protocol, SocketAddr)>> {
        let named = [&self.http, &self.resp, &self.grpc];
        if named.iter().all(|address| address.is_none()) {
            let defaults = (7070..).map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
            return Ok(Protocol::ALL.into_iter().zip(defaults).collect());
        }
        let named = Protocol::ALL.into_iter().zip(named);
        named.filter_map(|(protocol, address)| Some(resolve(protocol, address.as_deref()?))).collect()
    }

    /// `advertise` as it is written in a URL.
    pub(crate) fn advertised_host(&self) -> Result<Option<String>> {
        let Some(host) = self.advertise.as_deref().map(str::trim) else { return Ok(None) };
        if let Ok(address) = host.trim_matches(['[', ']']).parse::<Ipv6Addr>() {
            return Ok(Some(format!("[{address}]")));
        }
        if host.is_empty() || !host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
        {
            return Err(Error::invalid(
                "`advertise` must be a host name or an IP address, with no scheme or port",
            ));
        }
        Ok(Some(host.to_owned()))
    }
}

pub(crate) fn is_loopback(address: &SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

fn resolve(protocol: Protocol, text: &str) -> Result<(Protocol, SocketAddr)> {
    let addresses = text.trim().to_socket_addrs().into_iter().flatten();
    let address = addresses.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| {
        let (key, text) = (protocol.name(), quoted(text));
        Error::invalid(format!(
            "`{key}` must be an address such as 127.0.0.1:7070 or 0.0.0.0:7070, not {text}"
        ))
    })?;
    Ok((protocol, address))
}

fn check_generator(name: &str, definition: &Definition) -> Result<()> {
    fahao_core::check_name(name)
        .and_then(|()| definition.compile().map(drop))
        .map_err(|error| Error::invalid(format!("generator {}: {error}", quoted(name))))
}
