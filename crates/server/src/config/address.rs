use std::fmt;
use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use fahao_core::{Error, Result};

use crate::protocol::Protocol;
use crate::text::quoted;

/// The longest path that every system takes for a socket.
const MAX_PATH_BYTES: usize = 103;

/// Where a listener is.
#[derive(Clone)]
pub(crate) enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl Address {
    pub(super) fn resolve(protocol: Protocol, text: &str) -> Result<Self> {
        let key = protocol.name();
        match text.trim().strip_prefix("unix:") {
            Some(path) => {
                // Other programs write `unix:///run/a.sock`.
                let path = path.strip_prefix("//").unwrap_or(path);
                if !(1..=MAX_PATH_BYTES).contains(&path.len()) || path.contains('\0') {
                    return Err(Error::invalid(format!(
                        "`{key}` needs a path of 1 to {MAX_PATH_BYTES} bytes after `unix:`, such as \
                         unix:/run/fahao/{key}.sock"
                    )));
                }
                Ok(Self::Unix(path.into()))
            }
            None => {
                let addresses = text.trim().to_socket_addrs().into_iter().flatten();
                addresses.min_by_key(SocketAddr::is_ipv6).map(Self::Tcp).ok_or_else(|| {
                    Error::invalid(format!(
                        "`{key}` must be an address such as 127.0.0.1:7070, 0.0.0.0:7070 or unix:PATH, not {}",
                        quoted(text)
                    ))
                })
            }
        }
    }

    pub fn tcp(&self) -> Option<SocketAddr> {
        match self {
            Self::Tcp(address) => Some(*address),
            Self::Unix(_) => None,
        }
    }

    /// Whether only this machine can reach it.
    pub fn is_local(&self) -> bool {
        self.tcp().is_none_or(|address| address.ip().to_canonical().is_loopback())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}
