//! The floor: an io_uring server that counts the commands it is sent and replies, and does nothing else.

use std::net::TcpListener;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixListener;

use anyhow::{Context, Result};

use super::ring::{Event, Ring};
use super::servers::RESP_SOCKET;

/// This program becomes that server when it is given this flag and a port.
pub const FLAG: &str = "--serve-bare";

pub fn serve() -> Result<()> {
    let port: u16 = std::env::args().nth(2).context("give a port")?.parse()?;
    let (unix, tcp) = (UnixListener::bind(RESP_SOCKET)?, TcpListener::bind(("127.0.0.1", port))?);
    // Accepted sockets inherit both.
    let tcp = socket2::Socket::from(tcp);
    tcp.set_tcp_nodelay(true)?;
    tcp.listen(4096)?;
    let (mut ring, mut counter) = (Ring::new()?, 0_u64);
    ring.listen(tcp.as_raw_fd())?;
    ring.listen(unix.as_raw_fd())?;
    loop {
        ring.round(true, |event| {
            match event {
                Event::Received(_, commands, replies) => {
                    for _ in memchr::memchr_iter(b'*', commands) {
                        counter += 1;
                        for part in [":", itoa::Buffer::new().format(counter), "\r\n"] {
                            replies.extend_from_slice(part.as_bytes());
                        }
                    }
                }
                // SAFETY: the ring accepted it, and reports its end once.
                Event::Ended(socket) => drop(unsafe { OwnedFd::from_raw_fd(socket) }),
                Event::SendFailed => {}
            }
            Ok(())
        })?;
    }
}
