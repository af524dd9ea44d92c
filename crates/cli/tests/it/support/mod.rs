//! Real `fahao` processes, and small blocking clients for them.
//!
//! ```ignore
//! let mut node = Node::new().config("[generators.n]\nkind = 'sequence'").started();
//! assert_eq!(node.http().numbers("n", 2), [1, 2]);
//! node.kill();
//! node.start();
//! assert!(node.cli(&["next", "n"]).ok() != "1\n");
//! ```

mod command;
mod http;
mod node;
mod resp;

use std::collections::HashSet;
use std::fmt::Debug;
use std::hash::Hash;
use std::io::{self, BufRead, BufReader};
use std::net::TcpStream;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use command::{BINARY, Ran, fahao, fahao_at, run, run_with_input};
pub use fahao_testkit::{free_port, wait_until};
pub use http::{Http, Response};
pub use node::{FakeClock, Node};
pub use resp::{Reply, Resp};

/// Panics, naming the ID, if one comes twice.
#[track_caller]
pub fn assert_unique<T: Eq + Hash + Debug>(ids: impl IntoIterator<Item = T>) {
    let mut seen = HashSet::new();
    for id in ids {
        let repeated = seen.replace(id);
        assert!(repeated.is_none(), "{repeated:?} was issued twice");
    }
}

/// The real time, in Unix milliseconds.
pub fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as i64
}

/// A connection that is made when first needed, and again after a failure.
struct Connection {
    port: u16,
    timeout: Duration,
    stream: Option<BufReader<TcpStream>>,
}

impl Connection {
    fn new(port: u16) -> Self {
        Self { port, timeout: Duration::from_secs(30), stream: None }
    }

    fn exchange<T>(
        &mut self,
        talk: impl FnOnce(&mut BufReader<TcpStream>) -> io::Result<T>,
    ) -> io::Result<T> {
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => {
                let stream = TcpStream::connect(("127.0.0.1", self.port))?;
                stream.set_nodelay(true)?;
                stream.set_read_timeout(Some(self.timeout))?;
                BufReader::new(stream)
            }
        };
        talk(&mut stream).inspect(|_| self.stream = Some(stream))
    }
}

/// A whole line without its CRLF. One cut short by a crash is an error.
fn read_line(stream: &mut impl BufRead) -> io::Result<String> {
    let mut line = String::new();
    stream.read_line(&mut line)?;
    line.strip_suffix("\r\n").map(String::from).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

fn read_text(stream: &mut impl BufRead, length: usize) -> io::Result<String> {
    let mut bytes = vec![0; length];
    stream.read_exact(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// Random numbers that a seed replays.
pub struct Seeded(pub u64);

impl Seeded {
    /// A number from 0 up to, but not including, `bound`.
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 32) % bound
    }
}
