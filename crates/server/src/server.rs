//! A node's life: start, reload, shut down.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Result};
use fahao_engine::Engine;

use crate::config::{Address, Config, Io};
use crate::net::{Certificates, Threads, Tls};
use crate::protocol::Protocol;
use crate::service::{Access, Service};

/// A running node. Its methods block, so call them outside async tasks. Dropping it shuts it down with
/// no drain delay.
pub struct Server {
    service: Arc<Service>,
    certificates: Option<Arc<Certificates>>,
    addresses: Vec<(Protocol, Address)>,
    io: Io,
    drain_delay: Duration,
    threads: Option<Threads>,
}

impl Server {
    /// Checks the config, binds the listeners, opens the store and starts serving.
    pub fn start(config: Config) -> Result<Self> {
        let mut options = config.engine_options();
        config.check()?;
        let access = Access::load(&config, None)?;
        let certificates = Tls::load(&config)?.map(Certificates::new);
        let mut limits = config.limits.clone();
        limits.connections = Threads::make_room(limits.connections);

        let cannot_start = |error| Error::unavailable(format!("cannot start a thread: {error}"));
        let mut threads = Threads::new().map_err(cannot_start)?;
        let (mut listeners, mut addresses) = (Vec::new(), Vec::new());
        for (protocol, address) in config.listeners()? {
            let listener = threads.bind(protocol, &address).map_err(|error| {
                let name = protocol.name();
                Error::unavailable(format!(
                    "cannot listen on {address}: {error}. Choose another with --{name}"
                ))
            })?;
            addresses.push((protocol, listener.address.clone()));
            listeners.push(listener);
        }
        if let Some(address) = link_address(&config, &addresses)? {
            options = options.advertise(address);
        }
        if let Some(certificates) = &certificates {
            options = options.dial(certificates.clone());
        }
        std::fs::create_dir_all(&config.data_dir).map_err(|error| {
            let folder = config.data_dir.display();
            Error::unavailable(format!(
                "cannot create {folder}: {error}. Choose another folder with --data-dir, and keep the same \
                 store if it has issued IDs"
            ))
        })?;

        let store = config.store_url();
        let engine = Engine::open(options, move || fahao_drivers::open(&store)).wait()?;
        let count = config.threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
        let service = Arc::new(Service::new(engine.clone(), access, limits, config.compat.clone(), count));
        // From here on, a failure drops `server`, which closes the engine.
        let mut server = Self {
            service,
            certificates,
            addresses,
            io: config.io,
            drain_delay: config.drain_delay,
            threads: None,
        };
        if config.worker.is_some() {
            claim_worker(&engine, &config)?;
        }
        reserve_default(&engine, &config);
        server.io = threads.serve(&server.service, config.io).map_err(|error| match config.io {
            Io::Uring => Error::unavailable(format!(
                "cannot use io_uring: {error}. It needs Linux 6.1, and most containers forbid it: use --io auto"
            )),
            _ => cannot_start(error),
        })?;
        for listener in listeners {
            threads.accept(listener, &server.service, server.certificates.clone());
        }
        server.threads = Some(threads);
        server.service.watch_shared_tables(config.compat.tables()?).map_err(cannot_start)?;
        if !config.generators.is_empty() {
            let (service, names): (_, Vec<_>) =
                (server.service.clone(), config.generators.into_keys().collect());
            let builder = thread::Builder::new().name("fahao-prepare".into());
            builder.spawn(move || prepare(&service, names.into_iter())).map_err(cannot_start)?;
        }
        Ok(server)
    }

    /// Where HTTP is served, unless it is off or on a Unix socket.
    pub fn http_addr(&self) -> Option<SocketAddr> {
        self.address(Protocol::Http)
    }

    /// Where the Redis protocol is served, unless it is off or on a Unix socket.
    pub fn resp_addr(&self) -> Option<SocketAddr> {
        self.address(Protocol::Resp)
    }

    /// Where the gRPC listener is, unless it is off or on a Unix socket.
    pub fn grpc_addr(&self) -> Option<SocketAddr> {
        self.address(Protocol::Grpc)
    }

    fn address(&self, wanted: Protocol) -> Option<SocketAddr> {
        self.addresses.iter().find(|(protocol, _)| *protocol == wanted).and_then(|(_, address)| address.tcp())
    }

    /// Where the listener called `http`, `resp` or `grpc` is, as `host:port` or `unix:PATH`, unless it is off.
    pub fn listener(&self, name: &str) -> Option<String> {
        self.addresses
            .iter()
            .find(|(protocol, _)| protocol.name() == name)
            .map(|(_, address)| address.to_string())
    }

    /// The way to the network that is in use, which is never [`Io::Auto`].
    pub fn io(&self) -> Io {
        self.io
    }

    /// The engine behind the listeners.
    pub fn engine(&self) -> &Engine {
        &self.service.engine
    }

    /// Takes the tokens and certificates of `config`, and ignores the rest. An error changes nothing.
    pub fn reload(&self, config: Config) -> Result<()> {
        let tls = Tls::load(&config)?;
        if tls.is_some() != self.certificates.is_some() {
            return Err(Error::invalid("turning TLS on or off takes a restart"));
        }
        self.service.reload_access(&config)?;
        if let Some((certificates, tls)) = self.certificates.as_ref().zip(tls) {
            certificates.replace(tls);
        }
        tracing::info!(target: "fahao::audit", action = "reload", outcome = "ok", "tokens and certificates reloaded");
        Ok(())
    }

    /// Turns unready, keeps serving for the drain delay, hands over strict generators, finishes the
    /// requests in flight, and gives back what was reserved and not issued.
    pub fn shutdown(mut self) -> Result<()> {
        self.service.draining.store(true, Relaxed);
        thread::sleep(self.drain_delay);
        self.stop()
    }

    fn stop(&mut self) -> Result<()> {
        let service = &self.service;
        if service.closing.load(Relaxed) {
            return Ok(());
        }
        service.draining.store(true, Relaxed);
        if let Err(error) = service.engine.hand_over().wait() {
            tracing::warn!(%error, "could not hand over; other nodes will wait out the leases");
        }
        service.closing.store(true, Relaxed);
        self.threads = None;
        service.engine.close().wait()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Err(error) = self.stop() {
            tracing::warn!(%error, "could not give back unused numbers");
        }
    }
}

/// Where other nodes reach this one: any TCP listener will do, and one beyond loopback does best.
///
/// Of those it takes the Redis protocol's, which a service mesh passes on as it is. It would parse the others as HTTP.
fn link_address(config: &Config, addresses: &[(Protocol, Address)]) -> Result<Option<String>> {
    let on_tcp = addresses.iter().filter_map(|(protocol, address)| {
        Some(((address.is_local(), !matches!(protocol, Protocol::Resp)), address.tcp()?))
    });
    let Some((_, address)) = on_tcp.min_by_key(|(rank, _)| *rank) else {
        return Ok(None);
    };
    let host = config.advertised_host()?.unwrap_or_else(|| match address.ip() {
        ip if ip.is_unspecified() => gethostname::gethostname().to_string_lossy().into_owned(),
        IpAddr::V4(ip) => ip.to_string(),
        IpAddr::V6(ip) => format!("[{ip}]"),
    });
    let scheme = if config.tls_cert.is_some() { "tls" } else { "tcp" };
    Ok(Some(format!("{scheme}://{host}:{}", address.port())))
}

/// Takes the pinned worker number now, so that a second claimant fails to start rather than to issue.
fn claim_worker(engine: &Engine, config: &Config) -> Result<()> {
    let declared =
        config.generators.iter().filter(|(_, definition)| definition.kind == fahao_core::KindName::Snowflake);
    let mut names: Vec<_> = declared.map(|(name, _)| name.as_str()).collect();
    if names.is_empty() {
        names.push("default");
    }
    for name in names {
        match engine.generator(name).wait().and_then(|generator| generator.prepare().wait()) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            outcome => outcome?,
        }
    }
    Ok(())
}

/// Reserves `default` before the first call, so that a node which is ready can ride out an outage.
fn reserve_default(engine: &Engine, config: &Config) {
    let reserved = engine.generator("default").wait().and_then(|generator| {
        match (&generator.spec().kind, config.worker) {
            // The number was pinned for other generators, and `default` can never have it.
            (fahao_core::Kind::Snowflake(spec), Some(worker)) if !spec.workers.contains(worker) => Ok(()),
            _ => generator.prepare().wait(),
        }
    });
    if let Some(error) = reserved.err().filter(|error| error.kind() != ErrorKind::NotFound) {
        tracing::warn!(generator = "default", %error, "could not reserve ahead");
    }
}

fn prepare(service: &Service, names: impl Iterator<Item = String>) {
    for name in names.take_while(|_| !service.draining.load(Relaxed)) {
        let outcome = service.engine.generator(&name).wait().and_then(|generator| generator.prepare().wait());
        if let Err(error) = outcome
            && !service.draining.load(Relaxed)
        {
            tracing::warn!(generator = name, %error, "could not reserve ahead");
        }
    }
}
