//! Lifting a stop: every counter skips a margin, for the grants that no surviving node saw.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, Kind, Result, reason};

use super::catalog::all_generators;
use super::options::Options;
use super::routes::Routes;
use super::upgrade;
use crate::protocol::catalog::Catalog;
use crate::protocol::format::{FORMAT, Stored};
use crate::protocol::generator::{Version, not_found};
use crate::protocol::identity::Identity;
use crate::protocol::losses::QUIET;
use crate::protocol::margins;
use crate::protocol::shares::Share;
use crate::protocol::witness::Witness;
use crate::protocol::{Move, format, keys};
use crate::storage::{Attempt, Storage, Trust};

pub(super) const DEFAULT_MARGIN: u64 = 1_000_000;
pub(super) const MAX_MARGIN: u64 = 1 << 48;
/// Every node reads the identity each second, and it keeps every recovery's margins.
pub(super) const MAX_NAMED: usize = 256;
/// The longest `outage_budget`, and so the longest window.
const MAX_WINDOW_S: u64 = 7 * 86_400;

/// What the operator says about a loss. Start from the default, and set what you know.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecoveryOptions {
    /// How many numbers each counter skips; a million if not given. With 0, a snowflake skips no window either.
    pub margin: Option<u64>,
    /// Margins by generator: numbers for a sequence, and seconds for a snowflake.
    pub margins: BTreeMap<String, u64>,
    /// The site whose store this is, such as `site1`. It is needed only where a lost split leaves that in doubt.
    pub site: Option<String>,
    /// For a plan: how much time the store has lost.
    pub lost: Option<Duration>,
    /// For a plan: the most numbers that any one counter issues in a second.
    pub rate: Option<u64>,
}

impl From<Option<u64>> for RecoveryOptions {
    fn from(margin: Option<u64>) -> Self {
        Self { margin, ..Self::default() }
    }
}

/// Whether the cluster has the format for margins by name, or is so new that the recovery will upgrade it.
pub(super) async fn takes_named_margins(storage: &Storage, identity: Option<&Identity>) -> Result<bool> {
    Ok(match identity {
        Some(identity) if !identity.upgrades_itself() => identity.format() == FORMAT,
        _ => !upgrade::has_older_nodes(storage).await?,
    })
}

impl RecoveryOptions {
    /// The recovery to store, unless a margin is a slip that could not be undone.
    fn check(
        &self,
        generators: &BTreeMap<String, Result<Version>>,
        identity: &Identity,
        can_name: bool,
        at_ms: i64,
    ) -> Result<margins::Recovery> {
        let (margin, mut named) = (self.margin.unwrap_or(DEFAULT_MARGIN), BTreeMap::new());
        if self.margins.values().chain([&margin]).any(|margin| *margin > MAX_MARGIN) {
            return Err(Error::invalid(format!("a margin is at most {MAX_MARGIN}")));
        }
        for (name, &own) in &self.margins {
            let version =
                generators.get(name).ok_or_else(|| not_found(name))?.as_ref().map_err(Error::clone)?;
            match version.spec.kind {
                // Naming it only confirms the margin, which every version understands.
                Kind::Sequence(_) if own == margin => continue,
                Kind::Sequence(_) => {}
                Kind::Snowflake(_) if own <= MAX_WINDOW_S => {}
                Kind::Snowflake(_) => {
                    return Err(Error::invalid(format!(
                        "\"{name}\" is a snowflake, so its margin is in seconds; give at most {MAX_WINDOW_S}"
                    )));
                }
                _ => return Err(Error::invalid(format!("\"{name}\" reserves nothing; give it no margin"))),
            }
            named.insert(name.clone(), own);
        }
        if named.len() > MAX_NAMED {
            let detail =
                format!("at most {MAX_NAMED} generators can have a margin of their own; name the shortest");
            return Err(Error::invalid(detail));
        }
        if !named.is_empty() && !can_name {
            let meanwhile = "a cluster that has stopped must first be recovered with one margin for all";
            return Err(format::needs_upgrade(&format!("{meanwhile}, since a margin by name")));
        }
        let live =
            generators.values().flatten().filter(|it| !it.is_deleted() && it.check_site(identity).is_ok());
        for version in live.filter(|version| !self.margins.contains_key(&version.name)) {
            let (name, Ok(spec)) = (&version.name, version.sequence()) else { continue };
            let capacity = Share::of(identity, version).numbers(spec, 0, 0).count;
            let cure = format!("`fahao recover --plan` proposes one for it, to give as `--margin {name}=N`");
            if self.margin.is_none() && capacity < 10 * DEFAULT_MARGIN {
                let detail =
                    format!("the default margin of {DEFAULT_MARGIN} would use up much of \"{name}\"; {cure}");
                return Err(Error::invalid(detail));
            }
            if margin > capacity / 2 {
                return Err(Error::invalid(format!(
                    "a margin of {margin} would use up over half of the {capacity} numbers of \"{name}\"; {cure}"
                )));
            }
        }
        Ok(margins::Recovery { at_ms, margin, named, ..Default::default() })
    }
}

/// Refuses a server whose own settings invite a loss, unless it is to be trusted.
pub(super) async fn check_durability(storage: &Storage, trust_store: bool) -> Result<()> {
    match storage.risks().await?.join("; ") {
        risks if risks.is_empty() => {}
        risks if trust_store => {
            tracing::warn!("the store may lose acknowledged writes, and is trusted anyway: {risks}")
        }
        risks => {
            return Err(Error::conflict(format!(
                "the store may lose acknowledged writes, which would repeat IDs: {risks}. Change that, or accept it \
                 with --trust-store"
            )));
        }
    }
    Ok(())
}

fn lost_again() -> Error {
    Error::unavailable("the store lost writes again during the recovery; run it once more")
}

pub(crate) struct Recovery {
    storage: Arc<Storage>,
    routes: Arc<Routes>,
    /// The margin with which this node recovers the cluster unasked.
    pub(super) unattended: Option<u64>,
    trust_store: bool,
}

impl Recovery {
    pub(super) fn new(storage: Arc<Storage>, routes: Arc<Routes>, options: &Options) -> Self {
        Self { storage, routes, unattended: options.auto_recover, trust_store: options.trust_store }
    }

    pub(super) async fn check_durability(&self) -> Result<()> {
        check_durability(&self.storage, self.trust_store).await
    }

    /// Stops the cluster if it is running, gives the nodes time to repair, and starts it again.
    pub(crate) async fn recover(&self, options: impl Into<RecoveryOptions>) -> Result<()> {
        let (storage, options) = (&self.storage, options.into());
        // Checked before the stop too, so that a refusal leaves a sound cluster running.
        let identity = storage.peek_identity().await?.map(|(_, identity)| identity);
        if identity.as_ref().is_some_and(|it| it.site().is_left() && it.halted().is_none()) {
            return Err(Error::conflict(reason!(
                cluster_moved,
                "the cluster has moved to another store; recover that one"
            )));
        }
        let can_name = takes_named_margins(storage, identity.as_ref()).await?;
        let identity = identity.unwrap_or_else(|| Identity::found(String::new(), &Default::default()));
        let site = options.site.as_deref().map_or(Ok(identity.clone()), |site| identity.settled(site))?;
        site.check_undisputed()?;
        let margin = options.check(&all_generators(storage).await?, &site, can_name, 0)?.margin;
        if let Some(name) = options.site.as_deref().filter(|_| identity.is_disputed()) {
            self.settle(name).await?;
        }
        let earlier = storage.stop_cluster(Some("a recovery was begun")).await?.1.recoveries().len();
        storage.context.sleep(QUIET).await;
        let (probe, keys) = (storage.probe().await?, [keys::identity(), keys::catalog()]);
        (storage.contend(|| async {
            let stored = storage.peek(&keys).await?;
            let mut identity: Identity = format::decode_some(stored[0].as_ref())?.ok_or_else(lost_again)?;
            identity.check_undisputed()?;
            if options.site.is_some() && !site.may_become(&identity) {
                return Err(lost_again());
            }
            // A new cluster has now been quiet for as long as it waits for older nodes.
            if identity.upgrades_itself() {
                identity = match upgrade::has_older_nodes(storage).await? {
                    true => identity.awaiting_upgrade(),
                    false => identity.upgraded(storage.context.random_name(), &probe),
                };
            }
            let generators = all_generators(storage).await?;
            let recovery = options.check(
                &generators,
                &identity,
                identity.format() == FORMAT,
                storage.context.now_ms(),
            )?;
            if identity.recoveries().iter().skip(earlier).any(|other| other.covers(&recovery)) {
                return Ok(Attempt::Done((), None));
            }
            let readable: Vec<_> = generators.into_values().flatten().collect();
            let catalog =
                format::decode_some::<Catalog>(stored[1].as_ref()).ok().flatten().unwrap_or_default();
            let made = Move::granting(())
                .put(0, &identity.recovered(recovery, storage.context.random_name(), &probe));
            Ok(storage.amend(&keys, stored, made.put(1, &catalog.rebuilt(&readable)?)).await?.map(drop))
        }))
        .await?;
        tracing::warn!(margin, named = ?options.margins, "recovered: every counter skips ahead by the margin");
        // Long enough for the stopped nodes to notice.
        storage.context.sleep(Duration::from_millis(500)).await;
        Ok(())
    }

    /// Makes a disputed store that of `site`. It stays stopped, so that the site's nodes can now repair it.
    async fn settle(&self, site: &str) -> Result<()> {
        let storage = &self.storage;
        (storage.contend(|| async {
            let (record, stored) = storage.peek_identity().await?.ok_or_else(lost_again)?;
            let settled = stored.settled(site)?;
            if storage.witness(|witness| witness.check_usable(&settled)).is_err() {
                return Err(Error::conflict(reason!(
                    site_named_elsewhere,
                    "to recover this store as {site}, run the command on a node of that site, or with the data \
                     folder of one",
                    site
                )));
            }
            let made = Move::granting(()).put(0, &settled);
            Ok(storage.amend(&[keys::identity()], vec![Some(record)], made).await?.map(drop))
        }))
        .await?;
        if storage.is_stopped() { storage.repair().await } else { Ok(()) }
    }

    /// Lifts this node's stop if the cluster has been recovered since it began.
    pub(super) async fn resume_if_recovered(&self) -> Result<bool> {
        let (storage, stored) = (&self.storage, self.storage.peek_identity().await?);
        storage.set_trust(Trust::Suspect);
        if !storage.tell(|witness| witness.resume(stored)) {
            return Ok(false);
        }
        self.routes.forget();
        if !storage.witness(Witness::has_terms) {
            let suspicions = storage.suspicions();
            storage.recheck().await?;
            self.routes.read_catalog().await?;
            // The recovery has already waited for witnesses.
            storage.trust_after(Duration::ZERO, suspicions);
        }
        tracing::info!("the cluster has been recovered; issuing again");
        Ok(true)
    }
}
