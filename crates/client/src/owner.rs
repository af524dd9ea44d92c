//! Sends a strict or dense generator's calls to the node that owns it, which saves that node's peers passing them on.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fahao_core::Result;
use fahao_engine::section_of;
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
    /// The node to try first for each section. A generator that is not keyed is one section.
    nodes: Vec<AtomicUsize>,
    look_at: Mutex<Instant>,
}

impl Route {
    pub fn new(name: &str, is_dense: bool, sections: usize, cluster: Arc<Cluster>) -> Self {
        let nodes = (0..sections.max(1)).map(|_| cluster.current().into()).collect();
        Self { name: name.into(), is_dense, cluster, nodes, look_at: Instant::now().into() }
    }

    pub fn section(&self, key: Option<&[u8]>) -> usize {
        key.map_or(0, |key| section_of(key, self.nodes.len() as u32) as usize)
    }

    /// Makes `call` for callers who have `waited` so long already.
    pub async fn call<T>(
        self: &Arc<Self>,
        section: usize,
        call: &Call,
        waited: Duration,
        read: impl Fn(&[u8]) -> Result<T>,
    ) -> Result<T> {
        let first = self.nodes[section].load(Relaxed);
        let tried = AtomicUsize::new(first);
        let answer = self.cluster.call_from(&tried, waited, call, read).await;
        let last = tried.into_inner();
        if last != first {
            // A node that hangs costs one wait, and not one for each of its sections.
            self.nodes.iter().for_each(|node| _ = node.compare_exchange(first, last, Relaxed, Relaxed));
        }
        let (now, mut look_at) = (Instant::now(), self.look_at.lock());
        if answer.is_ok() && now >= *look_at && self.cluster.size() > 1 {
            *look_at = now + LOOK_EVERY;
            tokio::spawn(self.clone().look());
        }
        answer
    }

    /// Asks the nodes in turn which sections they own. Any node serves any call, so a wrong answer costs only a hop.
    async fn look(self: Arc<Self>) {
        let (first, call) = (self.nodes[0].load(Relaxed), Call::get(generator_path(&self.name) + "/reserve"));
        let mut found = 0;
        for index in (first..self.cluster.size()).chain(0..first) {
            let reply = self.cluster.ask_node(index, &call).await;
            let Some(terms) = reply.and_then(|reply| reply::read::<Terms>(&reply.body).ok()) else {
                continue;
            };
            let owned = if terms.sections.is_empty() { vec![terms.owner] } else { terms.sections };
            for (node, _) in self.nodes.iter().zip(owned).filter(|(_, is_owned)| *is_owned) {
                node.store(index, Relaxed);
                found += 1;
            }
            if found >= self.nodes.len() {
                return;
            }
        }
    }
}
