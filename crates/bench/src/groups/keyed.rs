//! A keyed strict sequence, beside Redis and Valkey with nothing on disk.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};

use super::resp::fastest;
use crate::report::Row;
use crate::rig::{Caller, Door, Line, Node, Process, Server, paces, saturate};

const GENERATOR: &str =
    "generators.chat = { kind = 'sequence', order = 'strict', keyed = true, redis_keys = ['chat:*'] }";
const DEPTH: usize = 64;
const KEYS: usize = 1_000_000;

/// Pipelines of `INCR`, whose keys are random among so many, or are all new.
#[derive(Clone)]
struct Keys {
    among: Option<usize>,
    asked: Arc<AtomicUsize>,
    owed: usize,
}

impl Keys {
    fn ask(&mut self, out: &mut Vec<u8>) {
        let first = self.asked.fetch_add(DEPTH, Relaxed);
        for call in first..first + DEPTH {
            let key = self.among.map_or(call, |among| fastrand::usize(..among));
            out.extend_from_slice(b"*2\r\n$4\r\nINCR\r\n$15\r\nchat:");
            out.extend_from_slice(itoa::Buffer::new().format(1_000_000_000 + key).as_bytes());
            out.extend_from_slice(b"\r\n");
        }
        self.owed = DEPTH;
    }
}

impl Caller for Keys {
    fn begin(&mut self, _: usize, out: &mut Vec<u8>) {
        self.ask(out);
    }

    fn hear(&mut self, replies: &[u8], out: &mut Vec<u8>) -> Result<u64> {
        ensure!(memchr::memchr(b'-', replies).is_none(), "refused: {}", String::from_utf8_lossy(replies));
        self.owed -= memchr::memchr_iter(b'\n', replies).count();
        if self.owed > 0 {
            return Ok(0);
        }
        self.ask(out);
        Ok(DEPTH as u64)
    }
}

/// Asks for at least `count` keys, each once.
fn fill(server: &Process, port: u16, count: usize) -> Result<usize> {
    let keys = Keys { among: None, asked: Arc::default(), owed: 0 };
    while keys.asked.load(Relaxed) < count {
        saturate(server, &Door::Port(port), 50, &keys)?;
    }
    Ok(keys.asked.load(Relaxed))
}

pub fn run() -> Result<Vec<Row>> {
    let peers = [Server::redis(false)?, Server::conda("redis-server")?, Server::conda("valkey-server")?];
    let node = Node::start(GENERATOR)?;
    let random = Keys { among: Some(KEYS), asked: Arc::default(), owed: 0 };
    let on = |server: &Process, port| saturate(server, &Door::Port(port), 50, &random);
    for (server, port) in
        peers.iter().map(|peer| (&peer.process, peer.port)).chain([(node.process(), node.resp)])
    {
        // By then 19 keys in 20 exist.
        random.asked.store(0, Relaxed);
        while random.asked.load(Relaxed) < 3 * KEYS {
            on(server, port)?;
        }
    }
    let [a, b, c] = peers.each_ref().map(|peer| || on(&peer.process, peer.port));
    let [ours, others @ ..] = paces(7, [&|| on(node.process(), node.resp), &a, &b, &c])?;
    drop((peers, node));

    let node = Node::start(GENERATOR)?;
    let used = fill(node.process(), node.resp, 100 * KEYS)?;
    let commits = Line::connect(node.http)?.commits()? * 1e6 / used as f64;
    Ok(vec![
        Row::paced("`INCR` on a million random keys, pipeline 64", ours, fastest(others)).target(2.0),
        Row::new("100 million keys, the node's memory", node.process().peak_megabytes()?, "MB").under(140.0),
        Row::new("100 million keys, per million IDs", commits, "commits").under(100.0),
    ])
}
