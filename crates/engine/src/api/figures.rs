//! What a server needs in order to show the whole cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Engine;
use crate::host::Task;
use crate::node::{self, CounterStanding, GeneratorInfo, Survey};

#[doc(hidden)]
impl Engine {
    /// Asks every node for its figures. It takes up to three seconds, and does not need the store.
    pub fn survey(&self) -> Task<Arc<Survey>> {
        self.run(|node| async move { Ok(node.survey().await) })
    }

    /// Sets what a survey calls to learn how many IDs each generator has sent to callers. Only the first is kept.
    pub fn count_issued_with(&self, count: impl Fn() -> BTreeMap<String, u64> + Send + Sync + 'static) {
        _ = self.node.meter.issued.set(Box::new(count));
    }

    /// Notes, for surveys, that a client was granted `count` numbers.
    pub fn note_lent_range(&self, generator: &str, count: u64) {
        self.node.meter.note_range(&self.node.context, generator, count);
    }

    /// Notes, for surveys, that a client holds `worker` until that Unix millisecond.
    pub fn note_lent_window(&self, generator: &str, worker: u64, until_ms: i64) {
        self.node.meter.note_window(&self.node.context, generator, worker, until_ms);
    }

    /// Where a sequence's own counter stands. It reserves nothing.
    pub fn counter(&self, name: &str) -> Task<CounterStanding> {
        let name = name.to_owned();
        self.run(|node| async move { node::standing(&node, &name).await })
    }

    /// [`list`](Self::list), from this node's copy while the store is out.
    pub fn list_known(&self) -> Task<Vec<GeneratorInfo>> {
        self.run(|node| async move { Ok(node.catalog.list_known().await) })
    }
}
