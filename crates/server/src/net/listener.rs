//! Listening sockets, TCP and Unix.

use std::io;
use std::time::Duration;

use socket2::{Domain, Socket, TcpKeepalive, Type};

use crate::config::Address;
use crate::protocol::Protocol;
use crate::service::Peer;

const BACKLOG: i32 = 4096;

/// A client whose machine has vanished is noticed after about two minutes, and firewalls see traffic meanwhile.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10));

/// The kernel takes no more than this beyond what it has sent, so unread replies wait where the budget sees them.
#[cfg(target_os = "linux")]
const KERNEL_UNSENT_BYTES: u32 = 128 << 10;

/// It must be bound inside a tokio runtime. Dropping it removes a Unix socket's file.
pub(crate) struct Listener {
    pub protocol: Protocol,
    /// With the port that was chosen.
    pub address: Address,
    socket: Bound,
    /// Tells its file from one that another node has put in its place.
    file: Option<(u64, u64)>,
}

enum Bound {
    Tcp(tokio::net::TcpListener),
    #[cfg(unix)]
    Unix(tokio::net::UnixListener),
}

impl Listener {
    pub fn bind(protocol: Protocol, address: &Address) -> io::Result<Self> {
        let (address, socket) = match address {
            Address::Tcp(address) => {
                let socket = Socket::new(Domain::for_address(*address), Type::STREAM, None)?;
                socket.set_reuse_address(cfg!(unix))?;
                socket.bind(&(*address).into())?;
                let listener = tokio::net::TcpListener::from_std(listen(socket)?.into())?;
                (Address::Tcp(listener.local_addr()?), Bound::Tcp(listener))
            }
            #[cfg(unix)]
            Address::Unix(path) => {
                let listener = tokio::net::UnixListener::from_std(listen(bind_file(path)?)?.into())?;
                (address.clone(), Bound::Unix(listener))
            }
            #[cfg(not(unix))]
            Address::Unix(_) => return Err(io::Error::other("this system has no Unix sockets")),
        };
        Ok(Self { protocol, file: file_at(&address), address, socket })
    }

    pub(super) async fn accept(&self) -> io::Result<(Socket, Peer)> {
        match &self.socket {
            Bound::Tcp(listener) => {
                let (stream, peer) = listener.accept().await?;
                let socket = Socket::from(stream.into_std()?);
                // These fail only if the client has gone already, which the first read will show.
                _ = socket.set_tcp_nodelay(true);
                _ = socket.set_tcp_keepalive(&KEEPALIVE);
                #[cfg(target_os = "linux")]
                let _ = socket.set_tcp_notsent_lowat(KERNEL_UNSENT_BYTES);
                Ok((socket, Peer::Tcp(peer)))
            }
            #[cfg(unix)]
            Bound::Unix(listener) => Ok((listener.accept().await?.0.into_std()?.into(), Peer::Unix)),
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Address::Unix(path) = &self.address
            && file_at(&self.address) == self.file
        {
            _ = std::fs::remove_file(path);
        }
    }
}

/// The device and inode of a Unix socket's file.
fn file_at(address: &Address) -> Option<(u64, u64)> {
    match address {
        #[cfg(unix)]
        Address::Unix(path) => {
            use std::os::unix::fs::MetadataExt;
            std::fs::metadata(path).ok().map(|file| (file.dev(), file.ino()))
        }
        _ => None,
    }
}

fn listen(socket: Socket) -> io::Result<Socket> {
    socket.set_nonblocking(true)?;
    socket.listen(BACKLOG)?;
    Ok(socket)
}

/// Replaces a socket that a killed node left behind, and nothing else. Its owner and group may connect.
#[cfg(unix)]
fn bind_file(path: &std::path::Path) -> io::Result<Socket> {
    use std::os::unix::fs::{FileTypeExt, PermissionsExt};

    let (address, new_socket) =
        (socket2::SockAddr::unix(path)?, || Socket::new(Domain::UNIX, Type::STREAM, None));
    if let Ok(found) = path.symlink_metadata() {
        if !found.file_type().is_socket() {
            return Err(io::Error::other("something that is not a socket has that name"));
        }
        let probe = new_socket()?;
        probe.set_nonblocking(true)?;
        if probe.connect(&address).is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused) {
            std::fs::remove_file(path)?;
        }
    }
    let socket = new_socket()?;
    socket.bind(&address)?;
    std::fs::set_permissions(path, PermissionsExt::from_mode(0o660))?;
    Ok(socket)
}
