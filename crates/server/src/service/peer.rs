use std::fmt;
use std::net::SocketAddr;

/// Where a connection comes from.
#[derive(Clone, Copy)]
pub(crate) enum Peer {
    Tcp(SocketAddr),
    #[cfg_attr(not(unix), expect(dead_code, reason = "this system has no Unix sockets"))]
    Unix,
}

impl Peer {
    /// Whether it is on this machine, and reached the node by an address that a web page could name.
    pub fn is_loopback(self) -> bool {
        matches!(self, Self::Tcp(address) if address.ip().to_canonical().is_loopback())
    }

    pub fn host(self) -> String {
        match self {
            Self::Tcp(address) => address.ip().to_canonical().to_string(),
            // Sidecars of one cluster must not be taken for one client.
            Self::Unix => gethostname::gethostname().to_string_lossy().into_owned(),
        }
    }

    pub fn port(self) -> u16 {
        match self {
            Self::Tcp(address) => address.port(),
            Self::Unix => 0,
        }
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix => f.write_str("unix"),
        }
    }
}
