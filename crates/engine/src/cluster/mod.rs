//! A node among others: joining, watching the store, changing definitions, and recovering from a loss.

mod catalog;
mod definitions;
mod join;
mod peers;
mod recover;
mod registry;
mod repair;
mod watch;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(crate) use catalog::Routes;
pub use definitions::{Defined, GeneratorInfo};
use fahao_core::Error;
pub(crate) use join::Purpose;
use parking_lot::{Mutex, RwLock};
use peers::Peers;
use registry::Registry;

use crate::Status;
use crate::grants::Origin;
use crate::host::{Context, Folder};
use crate::ledger::{Ledger, Trust};
use crate::link::Link;

/// How long a clean stop tries to give back. Giving up costs only a gap.
const CLOSE_WITHIN: Duration = Duration::from_secs(3);

pub(crate) struct Node {
    pub(crate) context: Arc<Context>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) link: Arc<Link>,
    pub(crate) registry: Registry,
    pub(crate) routes: RwLock<Routes>,
    name: String,
    started_ms: i64,
    origin: Origin,
    folder: Option<Arc<dyn Folder>>,
    auto_recover: Option<u64>,
    trust_store: bool,
    peers: Mutex<Peers>,
    /// Changes of definitions all write the catalog, so this node makes them one at a time.
    editing: tokio::sync::Mutex<()>,
    closed: AtomicBool,
}

pub(crate) fn closed() -> Error {
    Error::unavailable("this node has shut down; ask another, or open the store again")
}

impl Node {
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Ordering::Acquire)
    }

    pub(crate) fn status(&self) -> Status {
        self.context.now();
        let clock = self.context.timeline.lock().status();
        let live = self.registry.all().into_iter().filter(|issuer| !issuer.is_deleted());
        let generators = live.map(|issuer| issuer.status()).collect();
        let state = self.ledger.state.lock();
        Status {
            node: self.name.clone(),
            store_error: if let Trust::Down(error) = &state.trust { Some(error.to_string()) } else { None },
            halted: state.stop.as_ref().map(|stop| stop.reason.clone()),
            losses: state.losses,
            store_writes: self.ledger.commits.load(Ordering::Relaxed),
            clock,
            generators,
        }
    }

    pub(crate) fn can_issue(&self) -> bool {
        let (is_stopped, is_down) = {
            let state = self.ledger.state.lock();
            (state.stop.is_some(), matches!(state.trust, Trust::Down(_)))
        };
        !self.is_closed()
            && !is_stopped
            && (!is_down || self.registry.all().iter().any(|issuer| issuer.status().has_stock))
    }

    /// Gives up every lease, and takes none from now on.
    pub(crate) async fn hand_over(&self) {
        self.link.withdraw();
        let releases: Vec<_> = (self.registry.all().into_iter())
            .filter_map(|issuer| issuer.strict().cloned())
            .map(|strict| self.context.run(async move { strict.hand_over().await }))
            .collect();
        finish(&self.context, releases).await;
    }

    pub(crate) async fn close(&self) {
        if self.closed.swap(true, Ordering::AcqRel) {
            return;
        }
        let give_backs = self.registry.all().iter().filter_map(|issuer| issuer.close(closed())).collect();
        finish(&self.context, give_backs).await;
        let _ = self.context.timeout(CLOSE_WITHIN / 3, self.withdraw_report()).await;
        self.remember();
    }
}

/// Waits a while for give-backs.
pub(crate) async fn finish(context: &Context, tasks: Vec<crate::Task<()>>) {
    let all = async {
        for task in tasks {
            if let Err(error) = task.await {
                tracing::debug!("unused numbers were not given back: {error}");
            }
        }
    };
    let _ = context.timeout(CLOSE_WITHIN, all).await;
}
