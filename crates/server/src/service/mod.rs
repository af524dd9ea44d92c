//! What every protocol shares. A protocol holds a [`Session`] and calls its methods; it never sees the engine.
//!
//! To add an operation, add a method to `Session` that begins with `authorize`.

mod access;
mod admin;
mod compat;
mod inspect;
mod issue;
mod metrics;
mod reserve;
mod tally;
mod terms;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

pub(crate) use access::Access;
use access::Caller;
pub(crate) use admin::Advance;
pub(crate) use compat::Segment;
use fahao_core::{Error, ErrorKind, Result};
use fahao_engine::{Engine, Ids};
pub(crate) use issue::{CounterBatch, Target};
use jiff::tz::TimeZone;
use parking_lot::RwLock;
use subtle::ConstantTimeEq;
pub(crate) use tally::Tally;

use crate::config::{Compat, Config, Limits, Scope, Secret};
use crate::{Protocol, quoted};

/// The state that all connections share.
pub(crate) struct Service {
    pub engine: Engine,
    pub limits: Limits,
    compat: Compat,
    /// The zone of `compat`.
    zone: TimeZone,
    /// One for each serving thread.
    pub tallies: Vec<Arc<Tally>>,
    /// Open connections on each serving thread.
    pub connections: Vec<AtomicUsize>,
    /// Set at shutdown: the node is unready, and asks its clients to leave.
    pub draining: AtomicBool,
    /// Set after the drain delay: connections end once they have been answered.
    pub closing: AtomicBool,
    access: RwLock<Arc<Access>>,
    /// Rises when `access` is replaced, so that a request need not take its lock.
    access_version: AtomicU64,
}

impl Service {
    pub fn new(engine: Engine, access: Access, limits: Limits, compat: Compat, threads: usize) -> Self {
        Self {
            engine,
            limits,
            zone: compat.zone().unwrap_or(TimeZone::UTC),
            compat,
            tallies: (0..threads).map(|_| Arc::default()).collect(),
            connections: (0..threads).map(|_| AtomicUsize::new(0)).collect(),
            draining: AtomicBool::new(false),
            closing: AtomicBool::new(false),
            access: RwLock::new(Arc::new(access)),
            access_version: AtomicU64::new(1),
        }
    }

    pub fn open_connections(&self) -> usize {
        self.connections.iter().map(|open| open.load(Relaxed)).sum()
    }

    /// Replaces the tokens, for open connections too.
    pub fn reload_access(&self, config: &Config) -> Result<()> {
        let previous = self.access.read().clone();
        let access = Access::load(config, Some(&previous))?;
        // A half-written file looks just like this.
        if access.is_open() && !previous.is_open() {
            return Err(Error::invalid("the new config would let anyone do anything: restart to apply it"));
        }
        *self.access.write() = Arc::new(access);
        self.access_version.fetch_add(1, Release);
        Ok(())
    }
}

/// One connection's view of the service. It remembers the caller and the generators last used, so that a
/// request like the one before takes no lock and allocates nothing.
pub(crate) struct Session {
    service: Arc<Service>,
    tally: Arc<Tally>,
    protocol: Protocol,
    peer: SocketAddr,
    secret: Vec<u8>,
    caller: Option<Arc<Caller>>,
    access_version: u64,
    /// Generators on which `caller` may issue.
    recent: Vec<issue::Known>,
    /// The session's own copy of `compat.snowflake`, so that cloning it contends with no other thread.
    snowflake: Arc<str>,
    ids: Ids,
    issued_this_turn: u32,
}

impl Session {
    pub fn new(service: Arc<Service>, thread: usize, protocol: Protocol, peer: SocketAddr) -> Self {
        Self {
            tally: service.tallies[thread].clone(),
            snowflake: service.compat.snowflake.as_str().into(),
            service,
            protocol,
            peer,
            secret: Vec::new(),
            caller: None,
            access_version: 0,
            recent: Vec::new(),
            ids: Ids::default(),
            issued_this_turn: 0,
        }
    }

    pub fn limits(&self) -> &Limits {
        &self.service.limits
    }

    pub fn peer(&self) -> SocketAddr {
        self.peer
    }

    pub fn is_draining(&self) -> bool {
        self.service.draining.load(Relaxed)
    }

    pub fn is_closing(&self) -> bool {
        self.service.closing.load(Relaxed)
    }

    /// Takes the secret for the calls that follow; empty for none.
    #[inline]
    pub fn present(&mut self, secret: &[u8]) {
        let secret = &secret[..secret.len().min(Secret::MAX_LEN + 1)];
        // A proxy sends many callers down one connection, so even this comparison takes constant time.
        let difference = self.secret.iter().zip(secret).fold(0, |bits, (a, b)| bits | (a ^ b));
        if self.secret.len() != secret.len() || !bool::from(difference.ct_eq(&0)) {
            secret.clone_into(&mut self.secret);
            self.access_version = 0;
        }
    }

    /// Fails unless the secret presented is a token's, or none is needed.
    #[inline]
    pub fn authenticate(&mut self) -> Result<&Caller> {
        let version = self.service.access_version.load(Acquire);
        if version != self.access_version {
            self.caller = self.service.access.read().identify(&self.secret);
            self.access_version = version;
            self.recent.clear();
        }
        self.caller.as_deref().ok_or_else(|| unauthenticated(&self.secret))
    }

    /// Fails unless the caller has one of `scopes`, on `generator` if there is one.
    fn authorize(&mut self, scopes: &[Scope], generator: Option<&str>) -> Result<&Caller> {
        let caller = self.authenticate()?;
        let detail = match generator {
            _ if !caller.has(scopes) && caller.is_anonymous() => {
                return Err(self.anonymous_refusal("only issue", scopes[0]));
            }
            _ if !caller.has(scopes) => format!("lacks the scope `{}`: add it to `allow`", scopes[0].name()),
            Some(name) if !caller.covers(name) && caller.is_anonymous() => {
                return Err(self.anonymous_refusal(&format!("not use {}", quoted(name)), scopes[0]));
            }
            Some(name) if !caller.covers(name) => {
                format!("does not cover {}: add it to `generators`", quoted(name))
            }
            _ => return self.caller.as_deref().ok_or_else(|| unauthenticated(&self.secret)),
        };
        Err(Error::new(ErrorKind::Forbidden, format!("token {} {detail}", quoted(caller.name()))))
    }

    fn anonymous_refusal(&self, limit: &str, scope: Scope) -> Error {
        let (kind, cure) = match self.service.access.read().has_tokens() {
            true => (ErrorKind::Unauthenticated, "send"),
            false => (ErrorKind::Forbidden, "configure"),
        };
        Error::new(
            kind,
            format!("anonymous callers may {limit}: {cure} a token with the scope `{}`", scope.name()),
        )
    }

    /// Counts an error that the protocol is about to send.
    pub fn failed(&self, error: &Error) {
        self.tally.of(self.protocol).failed(error.kind());
    }

    /// Whether the node should get traffic: for any generator, or for the one named. Needs no token.
    pub async fn ready(&self, generator: Option<&str>) -> Result<()> {
        let engine = &self.service.engine;
        match generator {
            _ if self.is_draining() => Err(Error::unavailable("this node is shutting down: use another")),
            Some(name) => engine.generator(name).await?.check_ready().await,
            None if engine.can_issue() => Ok(()),
            None => Err(Error::unavailable("no generator can issue: `fahao status` says why")),
        }
    }
}

#[cold]
fn unauthenticated(secret: &[u8]) -> Error {
    let detail = match secret {
        [] => {
            "a token is needed: send `Authorization: Bearer SECRET`, or `AUTH SECRET` on the Redis protocol"
        }
        _ => "the secret belongs to no token: check it against the server's config",
    };
    Error::new(ErrorKind::Unauthenticated, detail)
}
