//! A node among others. Each of its parts has its own state; `join` puts them together, and `watch` keeps them
//! up to date.

mod capacity;
mod catalog;
mod declared;
mod definitions;
mod failover;
mod inspect;
mod join;
mod membership;
mod options;
mod plan;
mod recovery;
mod registry;
mod replicas;
mod roster;
mod routes;
mod status;
mod survey;
mod traffic;
mod transfer;
mod upgrade;
mod watch;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub(crate) use capacity::standing;
pub use capacity::{Capacity, CounterStanding};
use catalog::Catalog;
pub use catalog::{Defined, EditOptions, GeneratorInfo};
use failover::Failover;
pub(crate) use inspect::Inspection;
pub(crate) use join::{Purpose, join};
use membership::Membership;
pub use options::Options;
pub(crate) use plan::plan;
pub use plan::{GeneratorPlan, RecoveryPlan};
use recovery::Recovery;
pub use recovery::RecoveryOptions;
use registry::Registry;
pub(crate) use registry::closed;
use replicas::Replicas;
use roster::Seats;
use routes::Routes;
pub(crate) use status::without_restarted;
pub use status::{FailoverStatus, NodeReport, ServerStatus, Status};
use survey::Surveys;
pub use survey::{NodeAnswer, Survey, Surveyed};
use traffic::Meter;
pub use traffic::{LentWindow, Traffic};
pub(crate) use transfer::transfer;
pub use transfer::{Progress, TransferRequest, Transferred};
pub(crate) use upgrade::upgrade;

use crate::host::{Context, Task};
use crate::peer::Link;
use crate::protocol::format::Stored;
use crate::storage::{Storage, Trust};

/// How long a clean stop waits for each give-back, and for them all. Giving up costs only a gap.
const CLOSE_WITHIN: Duration = Duration::from_secs(3);
const CLOSE_ALL_WITHIN: Duration = Duration::from_secs(20);

pub(crate) struct Node {
    pub(crate) context: Arc<Context>,
    pub(crate) storage: Arc<Storage>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) routes: Arc<Routes>,
    pub(crate) catalog: Catalog,
    pub(crate) membership: Membership,
    pub(crate) recovery: Arc<Recovery>,
    link: Arc<Link>,
    failover: Failover,
    seats: Arc<Seats>,
    pub(crate) replicas: Arc<Replicas>,
    pub(crate) meter: Meter,
    surveys: Surveys,
}

impl Node {
    pub(crate) fn status(&self) -> Status {
        let live = self.registry.all().into_iter().filter(|issuer| !issuer.is_deleted());
        let (format, halted, losses) = self.storage.witness(|witness| {
            let format = witness.identity().map_or(1, |(_, identity)| identity.format());
            (format, witness.stop().map(|stop| stop.reason.clone()), witness.stops())
        });
        let share = self.storage.witness(|it| it.identity().map(|(_, identity)| identity.site().share()));
        Status {
            node: self.storage.node.clone(),
            cluster: self.storage.witness(|it| it.identity().map_or_else(Vec::new, |(_, it)| it.names())),
            format,
            site: share.filter(|share| !share.is_whole()).map(|share| share.to_string()),
            store_error: if let Trust::Down(error) = self.storage.trust() {
                Some(error.to_string())
            } else {
                None
            },
            failover: self.replicas.status(self.failover.missing()),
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
        let _ = self.context.timeout(CLOSE_WITHIN / 3, self.registry.leases.end_unused()).await;
    }

    pub(crate) async fn close(&self) {
        let Some(give_backs) = self.registry.close() else { return };
        finish(&self.context, give_backs).await;
        let leave = async {
            self.registry.leases.end_unused().await;
            (self.seats.leave().await, self.membership.withdraw_report().await)
        };
        let _ = self.context.timeout(CLOSE_WITHIN / 3, leave).await;
        let _ = self.storage.remember();
    }
}

/// Waits for give-backs while they keep ending, since thousands take longer than a dead store is worth.
pub(crate) async fn finish(context: &Context, tasks: Vec<Task<()>>) {
    let all = async {
        for task in tasks {
            let Ok(ended) = context.timeout(CLOSE_WITHIN, task).await else { return };
            if let Err(error) = ended {
                tracing::debug!("unused numbers were not given back: {error}");
            }
        }
    };
    let _ = context.timeout(CLOSE_ALL_WITHIN, all).await;
}
