use std::fmt;

use hyper::Uri;

/// The port of a host that is written with no scheme.
const DEFAULT_PORT: u16 = 7070;

/// Whether a node is reached through TLS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// Plain text.
    Http,
    /// TLS.
    Https,
}

/// Where a node's HTTP listener is.
#[derive(Clone, Debug)]
pub struct Address {
    /// Whether it is reached through TLS.
    pub scheme: Scheme,
    pub(super) host: String,
    pub(super) port: u16,
    pub(super) authority: String,
    /// The path that a proxy serves the node under.
    pub(super) prefix: String,
    /// A Unix socket, in place of the host and port.
    pub(super) socket: Option<String>,
}

/// Why a text is not an [`Address`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressError {
    /// It has a login or a query. These may hold a secret, so no message may repeat the text.
    MayHoldSecret,
    /// It is not an HTTP URL or a host.
    Malformed,
}

impl Address {
    /// Reads `[SCHEME://]HOST[:PORT][/PREFIX]` or `unix:PATH`. A host with no scheme is taken to have `usual`.
    pub fn parse(text: &str, usual: Scheme) -> Result<Self, AddressError> {
        // `unix:7070` is a host and a port.
        if let Some(path) = text.strip_prefix("unix:").filter(|rest| rest.parse::<u16>().is_err()) {
            let socket = Some(path.strip_prefix("//").unwrap_or(path)).filter(|path| !path.is_empty());
            let socket = Some(socket.ok_or(AddressError::Malformed)?.into());
            return Ok(Self { socket, ..Self::parse("localhost", Scheme::Http)? });
        }
        if text.contains(['@', '?', '#']) {
            return Err(AddressError::MayHoldSecret);
        }
        let (scheme, default_port, rest) = match text.split_once("://") {
            None => (usual, DEFAULT_PORT, text),
            Some((name, rest)) if name.eq_ignore_ascii_case("http") => (Scheme::Http, 80, rest),
            Some((name, rest)) if name.eq_ignore_ascii_case("https") => (Scheme::Https, 443, rest),
            Some(_) => return Err(AddressError::Malformed),
        };
        let uri: Uri = format!("http://{rest}").parse().map_err(|_| AddressError::Malformed)?;
        let authority = uri.authority().filter(|it| !it.host().is_empty()).ok_or(AddressError::Malformed)?;
        let has_port = authority.as_str() != authority.host();
        Ok(Self {
            scheme,
            host: authority.host().trim_matches(['[', ']']).into(),
            port: if has_port { authority.port_u16().ok_or(AddressError::Malformed)? } else { default_port },
            authority: authority.to_string(),
            prefix: uri.path().trim_end_matches('/').into(),
            socket: None,
        })
    }

    /// Whether it is a Unix socket, which never has TLS.
    pub fn is_unix(&self) -> bool {
        self.socket.is_some()
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(path) = &self.socket {
            return write!(f, "unix:{path}");
        }
        let scheme = if self.scheme == Scheme::Https { "https" } else { "http" };
        write!(f, "{scheme}://{}{}", self.authority, self.prefix)
    }
}
