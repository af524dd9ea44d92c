//! Real engines on tokio's paused clock, over a store that counts what is asked of it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use anyhow::Result;
use fahao_engine::host::{Clock, Host};
use fahao_engine::{Engine, Options};
use fahao_store::{Key, MemoryStore, Op, Outcome, Page, Probe, Record, Store, StoreError, async_trait};
use tokio::time::{Instant, sleep};

/// 2026-01-01.
const START_US: i64 = 1_767_225_600_000_000;
const ROUND_TRIP: Duration = Duration::from_millis(1);

pub struct World {
    records: MemoryStore,
    start: Instant,
    nodes: AtomicU64,
    calls: AtomicU64,
    commits: AtomicU64,
    records_read: AtomicU64,
}

/// What was asked of the store.
pub struct Traffic {
    /// Of every kind, commits included.
    pub calls: f64,
    pub commits: f64,
    pub records_read: f64,
}

/// Runs `story` in a new world.
pub fn simulate<T>(story: impl AsyncFnOnce(Arc<World>) -> Result<T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?;
    runtime.block_on(async {
        let [nodes, calls, commits, records_read] = Default::default();
        let (records, start) = (MemoryStore::new(), Instant::now());
        story(Arc::new(World { records, start, nodes, calls, commits, records_read })).await
    })
}

impl World {
    pub async fn node(self: &Arc<Self>) -> Result<Engine> {
        let (seed, store) = (self.nodes.fetch_add(1, Relaxed), self.clone());
        let host =
            Host { clock: self.clone(), seed, spawn: Arc::new(|job| _ = tokio::spawn(job)), folder: None };
        let options = Options::new().host(host).advertise(format!("node-{seed}"));
        Ok(Engine::open(options, move || Ok(store as Arc<dyn Store>)).await?)
    }

    /// The traffic since the last call.
    pub fn take_traffic(&self) -> Traffic {
        let [calls, commits, records_read] =
            [&self.calls, &self.commits, &self.records_read].map(|count| count.swap(0, Relaxed) as f64);
        Traffic { calls, commits, records_read }
    }

    async fn reach(&self) {
        self.calls.fetch_add(1, Relaxed);
        sleep(ROUND_TRIP).await;
    }
}

impl Clock for World {
    fn wall_us(&self) -> i64 {
        START_US + self.start.elapsed().as_micros() as i64
    }

    fn elapsed_us(&self) -> u64 {
        1_000_000 + self.start.elapsed().as_micros() as u64
    }
}

#[async_trait]
impl Store for World {
    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        self.reach().await;
        self.records_read.fetch_add(keys.len() as u64, Relaxed);
        self.records.read(keys).await
    }

    async fn scan(&self, folder: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        self.reach().await;
        let page = self.records.scan(folder, cursor).await?;
        self.records_read.fetch_add(page.records.len() as u64, Relaxed);
        Ok(page)
    }

    async fn commit(&self, ops: &[Op]) -> Result<Outcome, StoreError> {
        self.reach().await;
        self.commits.fetch_add(1, Relaxed);
        self.records.commit(ops).await
    }

    fn max_ops(&self) -> usize {
        self.records.max_ops()
    }

    async fn probe(&self) -> Result<Probe, StoreError> {
        self.reach().await;
        self.records.probe().await
    }

    async fn risks(&self) -> Result<Vec<String>, StoreError> {
        self.records.risks().await
    }
}
