use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use fahao_core::{Error, Result, reason};
use fahao_engine::Engine;
use jiff::tz::TimeZone;
use parking_lot::{Mutex, RwLock};

use super::access::Access;
use super::tally::{Tally, issued};
use crate::channel::Budget;
use crate::config::{Compat, Config, Limits};

const FOLDER_CHECK_EVERY: Duration = Duration::from_millis(250);

/// The state that all connections share.
pub(crate) struct Service {
    pub engine: Engine,
    pub limits: Limits,
    pub budget: Arc<Budget>,
    /// By digest.
    #[cfg(feature = "lua")]
    pub(super) scripts: Mutex<std::collections::HashMap<[u8; 40], Arc<[u8]>>>,
    pub(super) compat: Compat,
    /// The zone of `compat`.
    pub(super) zone: TimeZone,
    /// One for each serving thread.
    pub tallies: Vec<Arc<Tally>>,
    /// Open connections on each serving thread.
    pub connections: Vec<AtomicUsize>,
    /// Set at shutdown: the node is unready, and asks its clients to leave.
    pub draining: AtomicBool,
    /// Set after the drain delay: connections end once they have been answered.
    pub closing: AtomicBool,
    pub(super) access: RwLock<Arc<Access>>,
    /// Rises when `access` is replaced, so that a request need not take its lock.
    pub(super) access_version: AtomicU64,
    folder_check: Mutex<Option<(Instant, Result<()>)>>,
}

impl Service {
    pub fn new(engine: Engine, access: Access, limits: Limits, compat: Compat, threads: usize) -> Self {
        let tallies: Vec<Arc<Tally>> = (0..threads).map(|_| Arc::default()).collect();
        let counted = tallies.clone();
        engine.count_issued_with(move || issued(&counted));
        Self {
            engine,
            budget: Arc::new(Budget::new(limits.buffer_bytes)),
            limits,
            #[cfg(feature = "lua")]
            scripts: Mutex::default(),
            zone: compat.zone().unwrap_or(TimeZone::UTC),
            compat,
            tallies,
            connections: (0..threads).map(|_| AtomicUsize::new(0)).collect(),
            draining: AtomicBool::new(false),
            closing: AtomicBool::new(false),
            access: RwLock::new(Arc::new(access)),
            access_version: AtomicU64::new(1),
            folder_check: Mutex::default(),
        }
    }

    /// How many IDs this node has issued from each generator since it started.
    pub(super) fn issued(&self) -> BTreeMap<String, u64> {
        issued(&self.tallies)
    }

    pub fn open_connections(&self) -> usize {
        self.connections.iter().map(|open| open.load(Relaxed)).sum()
    }

    /// Whether the node should get traffic.
    pub(super) fn check_ready(&self) -> Result<()> {
        if self.draining.load(Relaxed) {
            return Err(Error::unavailable(reason!(
                node_draining,
                "this node is shutting down: use another"
            )));
        }
        if !self.engine.can_issue() {
            return Err(Error::unavailable(reason!(
                none_can_issue,
                "no generator can issue: `fahao status` says why"
            )));
        }
        self.check_folder()
    }

    /// Anyone may ask whether the node is ready, so the disk is asked only now and then.
    pub(super) fn check_folder(&self) -> Result<()> {
        let mut last = self.folder_check.lock();
        match &*last {
            Some((at, outcome)) if at.elapsed() < FOLDER_CHECK_EVERY => outcome.clone(),
            _ => last.insert((Instant::now(), self.engine.check_folder())).1.clone(),
        }
    }

    /// Replaces the tokens, for open connections too.
    pub fn reload_access(&self, config: &Config) -> Result<()> {
        let previous = self.access.read().clone();
        let access = Access::load(config, Some(&previous))?;
        // A half-written file looks just like this.
        if access.is_open() && !previous.is_open() {
            return Err(Error::invalid("the new config would let anyone do anything: restart to apply it"));
        }
        *self.access.write() = Arc::new(access);
        self.access_version.fetch_add(1, Release);
        Ok(())
    }
}
