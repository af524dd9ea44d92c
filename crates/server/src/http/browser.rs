//! Keeps web pages from using a node that asks for no token. A request with a token needs none of this,
//! since a page cannot know the secret.

use std::net::IpAddr;

use fahao_core::{Error, ErrorKind, Result, reason};

use super::headers::Headers;
use crate::service::Peer;

/// Who a route is for. This sets how browsers are treated; scopes are the service's affair.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    /// Needs no token, and answers any page.
    Anyone,
    /// Programs, often behind a proxy that sets a `Host` of its own.
    Programs,
    /// People who run the service.
    Operators,
}

#[inline]
pub(super) fn check(headers: &Headers, audience: Audience, peer: Peer) -> Result<()> {
    let from_browser = headers.origin.is_some()
        || headers.fetch_site.is_some()
        || headers.user_agent.starts_with(b"Mozilla/");
    if !from_browser && audience == Audience::Programs {
        return Ok(());
    }
    let refuse = |detail| Err(Error::because(ErrorKind::Forbidden, detail));
    let other_site = headers.fetch_site.is_some_and(|site| site != b"same-origin" && site != b"none");
    if other_site || headers.origin.is_some_and(|origin| !is_origin_of(origin, headers.host)) {
        return refuse(reason!(other_site, "a page on another site may not call fahao without a token"));
    }
    // A page whose name has been rebound to 127.0.0.1 is its own origin, but still sends that name.
    if peer.is_loopback() && headers.host.is_some_and(|host| !cannot_be_rebound(host)) {
        return refuse(reason!(
            host_not_local,
            "without a token, `Host` must be localhost or an IP address: use one, or configure a token"
        ));
    }
    Ok(())
}

fn is_origin_of(origin: &[u8], host: Option<&[u8]>) -> bool {
    let authority = origin.strip_prefix(b"http://").or_else(|| origin.strip_prefix(b"https://"));
    authority.zip(host).is_some_and(|(authority, host)| authority.eq_ignore_ascii_case(host))
}

fn cannot_be_rebound(host: &[u8]) -> bool {
    let host = String::from_utf8_lossy(host).to_ascii_lowercase();
    let name = match host.strip_prefix('[') {
        Some(rest) => rest.split(']').next(),
        None => host.split(':').next(),
    };
    name.is_some_and(|name| {
        name == "localhost" || name.ends_with(".localhost") || name.parse::<IpAddr>().is_ok()
    })
}
