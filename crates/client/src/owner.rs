//! Sends a strict or dense generator's calls to the node that owns it, which saves that node's peers passing them on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fahao_core::Result;
use fahao_wire::Terms;
use fahao_wire::client::{Call, generator_path};
use parking_lot::Mutex;

use crate::cluster::Cluster;
use crate::reply;

/// How often a generator that is in use has its owner looked for.
const LOOK_EVERY: Duration = Duration::from_secs(5);

pub(crate) struct Route {
    pub name: String,
    pub is_dense: bool,
    cluster: Arc<Cluster>,
    /// The node to try first.
    node: AtomicUsize,
    look_at: Mutex<Instant>,
}

impl Route {
    pub fn new(name: &str, is_dense: bool, cluster: Arc<Cluster>) -> Self {
        let (node, look_at) = (cluster.current().into(), Instant::now().into());
        Self { name: name.into(), is_dense, cluster, node, look_at }
    }

    /// Makes `call` for callers who have `waited` so long already.
    pub async fn call<T>(
        self: &Arc<Self>,
        call: &Call,
        waited: Duration,
        read: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let answer = self.cluster.call_from(&self.node, waited, call, read).await?;
        let (now, mut look_at) = (Instant::now(), self.look_at.lock());
        if now >= *look_at && self.cluster.size() > 1 {
            *look_at = now + LOOK_EVERY;
            tokio::spawn(self.clone().look());
        }
        Ok(answer)
    }

    /// Asks the nodes in turn whether they own it. Any node serves its calls, so a wrong answer costs only a hop.
    async fn look(self: Arc<Self>) {
        let (first, call) = (self.node.load(Relaxed), Call::get(generator_path(&self.name) + "/reserve"));
        for index in (first..self.cluster.size()).chain(0..first) {
            let reply = self.cluster.ask_node(index, &call).await;
            if reply.is_some_and(|reply| reply::read::<Terms>(&reply.body).is_ok_and(|terms| terms.owner)) {
                _ = self.node.compare_exchange(first, index, Relaxed, Relaxed);
                return;
            }
        }
    }
}
