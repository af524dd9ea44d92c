//! Other keys of the keyed sequence, which push the one that is judged out of its owner's memory.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use crate::cluster::rig::Stream;
use crate::support::{Http, Node};

/// They go on until this is dropped.
pub struct Evictions {
    _running: Sender<()>,
}

impl Evictions {
    pub fn start(nodes: &[Node]) -> Self {
        let mut clients: Vec<_> = nodes.iter().map(|node| Http::new(node.http_port)).collect();
        let (_running, dropped) = mpsc::channel();
        thread::spawn(move || {
            while dropped.recv_timeout(Duration::from_millis(300)) == Err(RecvTimeoutError::Timeout) {
                for (key, http) in clients.iter_mut().enumerate() {
                    // A node may be down.
                    let _ = http.send("POST", &format!("/v1/ids/{}?key={key}", Stream::KEYED.name), &[], "");
                }
            }
        });
        Self { _running }
    }
}
