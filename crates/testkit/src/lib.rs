//! Real databases for tests: each on a free loopback port in a temporary folder, and gone with the test.
//!
//! Every call blocks until it has taken effect, and panics if it cannot. Linux only.

mod certificates;
mod ensemble;
mod launch;
mod pgbouncer;
mod process;
mod proxy;
mod replica;
mod replica_set;
mod sentinel;
mod server;

use std::hash::{BuildHasher, RandomState};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::time::{Duration, Instant};

pub use certificates::Certificates;
pub use ensemble::Ensemble;
pub use pgbouncer::PgBouncer;
pub use proxy::Proxy;
pub use replica::Replica;
pub use replica_set::{Fate, ReplicaSet};
pub use sentinel::Sentinel;
pub use server::{Backup, Options, StoreKind, StoreServer};

/// A loopback port that stays this process's own, even while nothing listens on it.
pub fn free_port() -> u16 {
    loop {
        // Below the range that the kernel gives to outgoing connections.
        let port = 12_000 + (RandomState::new().hash_one(0) % 20_000) as u16;
        // Holding the UDP port of the same number keeps other test processes off it.
        if let Ok(claim) = UdpSocket::bind(("127.0.0.1", port))
            && TcpListener::bind(("127.0.0.1", port)).is_ok()
        {
            std::mem::forget(claim);
            return port;
        }
    }
}

/// Polls until `condition` holds; panics after two minutes, naming `what` it waited for.
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let began = Instant::now();
    while !condition() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// What a loopback server answers to `request` before it hangs up; nothing if it is not there.
fn ask(port: u16, request: &str) -> String {
    let mut answer = Vec::new();
    if let Ok(mut stream) = TcpStream::connect(("127.0.0.1", port)) {
        let _ = stream.set_read_timeout(Some(Duration::from_secs(10)));
        let _ = stream.write_all(request.as_bytes()).and_then(|()| stream.read_to_end(&mut answer));
    }
    String::from_utf8_lossy(&answer).into_owned()
}

fn http(port: u16, method_and_path: &str, body: &str) -> String {
    ask(port, &format!("{method_and_path} HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()))
}
