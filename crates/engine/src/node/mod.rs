//! A node among others. Each of its parts has its own state; `join` puts them together, and `watch` keeps them
//! up to date.

mod catalog;
mod inspect;
mod join;
mod membership;
mod memory;
mod options;
mod recovery;
mod registry;
mod routes;
mod status;
mod upgrade;
mod watch;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use catalog::Catalog;
pub(crate) use catalog::Mode;
pub use catalog::{Defined, GeneratorInfo};
pub(crate) use inspect::Inspection;
pub(crate) use join::{Purpose, join};
use membership::Membership;
use memory::Memory;
pub use options::Options;
use recovery::Recovery;
use registry::Registry;
pub(crate) use registry::closed;
use routes::Routes;
pub use status::{NodeReport, Status};
pub(crate) use upgrade::upgrade;

use crate::host::{Context, Task};
use crate::peer::Link;
use crate::protocol::format::Stored;
use crate::storage::Storage;

/// How long a clean stop tries to give back. Giving up costs only a gap.
const CLOSE_WITHIN: Duration = Duration::from_secs(3);

pub(crate) struct Node {
    pub(crate) context: Arc<Context>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) routes: Arc<Routes>,
    pub(crate) catalog: Catalog,
    pub(crate) membership: Membership,
    pub(crate) recovery: Arc<Recovery>,
    link: Arc<Link>,
    memory: Memory,
}

impl Node {
    pub(crate) fn status(&self) -> Status {
        let live = self.registry.all().into_iter().filter(|issuer| !issuer.is_deleted());
        let (format, halted, losses) = self.storage.witness(|witness| {
            let format = witness.identity().map_or(1, |(_, identity)| identity.format());
            (format, witness.stop().map(|stop| stop.reason.clone()), witness.stops())
        });
        Status {
            node: self.membership.name.clone(),
            format,
            store_error: self.storage.outage().map(|error| error.to_string()),
            halted,
            losses,
            store_writes: self.storage.commits.load(Ordering::Relaxed),
            clock: self.context.clock_status(),
            generators: live.map(|issuer| issuer.status()).collect(),
        }
    }

    pub(crate) fn can_issue(&self) -> bool {
        let has_reserve = || self.registry.all().iter().any(|issuer| issuer.status().has_stock);
        !self.registry.is_closed()
            && !self.storage.is_stopped()
            && (self.storage.outage().is_none() || has_reserve())
    }

    /// Gives up every lease, and takes none from now on.
    pub(crate) async fn hand_over(&self) {
        self.link.withdraw();
        let releases =
            self.registry.all().iter().filter_map(|issuer| issuer.kind.clone().hand_over()).collect();
        finish(&self.context, releases).await;
    }

    pub(crate) async fn close(&self) {
        let Some(give_backs) = self.registry.close() else { return };
        finish(&self.context, give_backs).await;
        let _ = self.context.timeout(CLOSE_WITHIN / 3, self.membership.withdraw_report()).await;
        self.memory.write();
    }
}

/// Waits a while for give-backs.
pub(crate) async fn finish(context: &Context, tasks: Vec<Task<()>>) {
    let all = async {
        for task in tasks {
            if let Err(error) = task.await {
                tracing::debug!("unused numbers were not given back: {error}");
            }
        }
    };
    let _ = context.timeout(CLOSE_WITHIN, all).await;
}
