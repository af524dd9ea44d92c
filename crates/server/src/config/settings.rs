use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Definition, Error, Result};
use fahao_engine::{Inspector, Options};
use fahao_migrate::ForeignCounters;
use serde::{Deserialize, Deserializer};

use super::address::Address;
use super::compat::Compat;
use super::limits::{self, Limits};
use super::tokens::{Secret, TokenConfig};
use crate::protocol::Protocol;
use crate::text::quoted;

/// The server's settings, as the TOML file holds them. It has no `Debug`: `store` may hold a password.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The store's URL. Without it, SQLite in `data_dir`.
    pub store: Option<String>,
    /// Where the node keeps its own files.
    pub data_dir: PathBuf,
    /// The HTTP listener, as `host:port` or `unix:PATH`. When any listener is named, those not named are off.
    pub http: Option<String>,
    /// The Redis protocol listener.
    pub resp: Option<String>,
    /// The gRPC listener.
    pub grpc: Option<String>,
    /// Serving threads. Without it, one for each core.
    pub threads: Option<usize>,
    /// How the serving threads reach the network.
    pub io: Io,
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
    #[serde(deserialize_with = "is_for_all")]
    pub allow_anonymous: bool,
    /// Lets them issue from the generators that match these patterns alone. In the file it is
    /// `allow_anonymous` with a list.
    #[serde(skip)]
    pub anonymous_generators: Option<Vec<String>>,
    /// The certificate chain, in PEM. With it, every TCP listener speaks TLS alone.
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

/// How the serving threads reach the network.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Io {
    /// io_uring where the system allows it, and epoll elsewhere.
    #[default]
    Auto,
    /// io_uring, which needs Linux 6.1. The node does not start without it.
    Uring,
    /// epoll, or its like on other systems.
    Epoll,
}

impl fmt::Display for Io {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Auto => "auto",
            Self::Uring => "uring",
            Self::Epoll => "epoll",
        })
    }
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
            io: Io::Auto,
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

    pub(crate) fn listeners(&self) -> Result<Vec<(Protocol, Address)>> {
        let named = [&self.http, &self.resp, &self.grpc];
        if named.iter().all(|address| address.is_none()) {
            let defaults = (7070..).map(|port| Address::Tcp(([127, 0, 0, 1], port).into()));
            return Ok(Protocol::ALL.into_iter().zip(defaults).collect());
        }
        let named = Protocol::ALL.into_iter().zip(named);
        let named = named.filter_map(|(protocol, text)| Some((protocol, text.as_deref()?)));
        named.map(|(protocol, text)| Ok((protocol, Address::resolve(protocol, text)?))).collect()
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

pub(crate) fn check_generator(name: &str, definition: &Definition) -> Result<()> {
    fahao_core::check_name(name)
        .and_then(|()| definition.compile().map(drop))
        .map_err(|error| Error::invalid(format!("generator {}: {error}", quoted(name))))
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "this value must be true or false, or a list such as [\"leaf-*\"]")]
pub(super) enum Anonymous {
    All(bool),
    Matching(Vec<String>),
}

/// A list is not `true`, so whoever reads only that field lets nobody in.
fn is_for_all<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match Anonymous::deserialize(deserializer)? {
        Anonymous::Matching(patterns) if patterns.is_empty() => {
            Err(serde::de::Error::custom("the list is empty: name a generator, or write false"))
        }
        anonymous => Ok(matches!(anonymous, Anonymous::All(true))),
    }
}
