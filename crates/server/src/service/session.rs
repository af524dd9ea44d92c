use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use fahao_core::{Error, ErrorKind, Reason, Result, reason};
use fahao_engine::{Generator, Ids};
use subtle::ConstantTimeEq;

use super::access::Caller;
use super::peer::Peer;
use super::shared::Service;
use super::tally::{Issued, Tally};
use crate::config::{Limits, Scope, Secret};
use crate::protocol::Protocol;
use crate::text::quoted;

/// A generator, with this thread's count of its IDs.
#[derive(Clone)]
pub(super) struct Known {
    /// Tells most names apart without a look at them.
    pub tag: u64,
    pub generator: Generator,
    pub issued: Arc<Issued>,
}

/// One connection's view of the service. It remembers the caller and the generators last used, so that a
/// request like the one before takes no lock and allocates nothing.
pub(crate) struct Session {
    pub(super) service: Arc<Service>,
    pub(super) tally: Arc<Tally>,
    pub(super) protocol: Protocol,
    pub(super) peer: Peer,
    pub(super) secret: Vec<u8>,
    pub(super) caller: Option<Arc<Caller>>,
    access_version: u64,
    /// Generators on which `caller` may issue.
    pub(super) recent: Vec<Known>,
    /// The session's own copy of `compat.snowflake`, so that cloning it contends with no other thread.
    pub(super) snowflake: Arc<str>,
    pub(super) ids: Ids,
}

impl Session {
    pub fn new(service: Arc<Service>, thread: usize, protocol: Protocol, peer: Peer) -> Self {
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
        }
    }

    pub fn limits(&self) -> &Limits {
        &self.service.limits
    }

    pub fn peer(&self) -> Peer {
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
    pub(super) fn authorize(&mut self, scopes: &[Scope], generator: Option<&str>) -> Result<&Caller> {
        let caller = self.authenticate()?;
        let token = || quoted(caller.name());
        let reason = match generator {
            _ if !caller.has(scopes) && caller.is_anonymous() => {
                return Err(self.anonymous_refusal(
                    reason!(anonymous_only_issues, "anonymous callers may only issue"),
                    scopes[0],
                ));
            }
            _ if !caller.has(scopes) => reason!(
                token_lacks_scope,
                "token {token} lacks the scope `{scope}`: add it to `allow`",
                token = token(),
                scope = scopes[0].name()
            ),
            Some(name) if !caller.covers(name) && caller.is_anonymous() => {
                let limit = reason!(
                    anonymous_not_covered,
                    "anonymous callers may not use {name}",
                    name = quoted(name)
                );
                return Err(self.anonymous_refusal(limit, scopes[0]));
            }
            Some(name) if !caller.covers(name) => {
                reason!(
                    token_not_covering,
                    "token {token} does not cover {name}: add it to `generators`",
                    token = token(),
                    name = quoted(name)
                )
            }
            _ => return self.caller.as_deref().ok_or_else(|| unauthenticated(&self.secret)),
        };
        Err(Error::because(ErrorKind::Forbidden, reason))
    }

    fn anonymous_refusal(&self, limit: Reason, scope: Scope) -> Error {
        let (kind, cure) = match self.service.access.read().has_tokens() {
            true => (ErrorKind::Unauthenticated, "send"),
            false => (ErrorKind::Forbidden, "configure"),
        };
        let scope = scope.name();
        Error::because(
            kind,
            limit.reworded(|limit| format!("{limit}: {cure} a token with the scope `{scope}`")),
        )
    }

    /// Counts an error that the protocol is about to send.
    pub fn failed(&self, error: &Error) {
        self.tally.of(self.protocol).failed(error.kind());
    }

    /// Whether the node should get traffic: for any generator, or for the one named. Needs no token.
    pub async fn ready(&self, generator: Option<&str>) -> Result<()> {
        match generator {
            Some(name) if !self.is_draining() => {
                self.service.check_folder()?;
                self.service.engine.generator(name).await?.check_ready().await
            }
            _ => self.service.check_ready(),
        }
    }
}

#[cold]
pub(super) fn unauthenticated(secret: &[u8]) -> Error {
    let detail = match secret {
        [] => {
            reason!(
                token_needed,
                "a token is needed: send `Authorization: Bearer SECRET`, or `AUTH SECRET` on the Redis \
                 protocol"
            )
        }
        _ => reason!(unknown_secret, "the secret belongs to no token: check it against the server's config"),
    };
    Error::because(ErrorKind::Unauthenticated, detail)
}
