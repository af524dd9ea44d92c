//! Starting a node: which cluster the store holds, and whether it is the one that this node remembers.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Definition, Error, ErrorKind, Result};
use fahao_store::{Probe, Store};

use super::watch::Watch;
use super::{Catalog, Failover, Membership, Node, Options, Recovery, Registry, Replicas, Routes, Seats};
use crate::host::{Context, DiskFolder, Folder};
use crate::kinds::grants::Origin;
use crate::peer::{Link, TcpDial};
use crate::protocol::identity::Identity;
use crate::protocol::losses::{self, QUIET};
use crate::protocol::witness::{Evidence, Witness};
use crate::protocol::{Move, catalog, keys};
use crate::storage::{Attempt, Storage, Trust, interrupted};

const DEFAULT_GENERATOR: &str = "default";
const FIRST_TERM_PATIENCE_US: u64 = 30_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Issue,
    /// Joins a store that would be refused, in order to recover it.
    Recover,
    /// Only reads the store, to plan a recovery.
    Plan,
}

pub(crate) async fn join(
    context: Arc<Context>,
    store: Arc<dyn Store>,
    options: Options,
    purpose: Purpose,
) -> Result<Arc<Node>> {
    let node = Arc::new(assemble(context, store, &options)?);
    if purpose == Purpose::Plan {
        node.storage.tell(Witness::stand_by);
        node.storage.probe().await?;
        node.context.timeline.lock().start_from_witness();
        return Ok(node);
    }
    let (storage, evidence) = (&node.storage, node.storage.memory.read()?);
    if purpose == Purpose::Recover {
        storage.tell(Witness::stand_by);
    }
    let probe = match (storage.probe().await, evidence) {
        (Ok(probe), evidence) => {
            meet(&node, &probe, evidence, &options, purpose).await.map(|()| storage.last_probe().0)?
        }
        (Err(error), Some(evidence)) if options.offline_start && purpose == Purpose::Issue => {
            tracing::warn!("starting without the store: {error}");
            storage.tell(|witness| witness.recall(evidence, None))?;
            storage.set_trust(Trust::Down(error));
            node.registry.resume_offline().await;
            node.context.spawn(Watch::new(node.clone(), None, purpose).run());
            node.context.spawn(declare_when_reachable(node.clone(), options.declared));
            return Ok(node);
        }
        (Err(error), _) => return Err(error),
    };
    let is_new =
        probe.replication.replicas == fahao_store::Replicas::All && !storage.witness(Witness::has_terms);
    node.context.spawn(Watch::new(node.clone(), Some(probe.server), purpose).run());
    if purpose == Purpose::Issue {
        let started = async {
            if is_new {
                wait_for_first_term(&node).await?;
            }
            if options.is_mover {
                return Ok(());
            }
            // Until a move has finished, it may need this node for a roll call, or for the operator's commands.
            let identity = storage.identity()?;
            if identity.site().is_left() {
                identity.site().check_unfenced()?;
            }
            declare_all(&node, &options.declared).await
        };
        if let Err(error) = started.await {
            node.close().await;
            return Err(error);
        }
        storage.remember()?;
    }
    Ok(node)
}

/// Waits for a new cluster with `replicas=all` to upgrade itself and hear from its replicas, which may take longer
/// than a caller is kept waiting. Only then can its servers be checked.
async fn wait_for_first_term(node: &Node) -> Result<()> {
    let (storage, context) = (&node.storage, &node.context);
    let (until_us, mut is_checked) = (context.elapsed_us() + FIRST_TERM_PATIENCE_US, false);
    while context.elapsed_us() < until_us && !storage.is_stopped() {
        let (probe, has_term) = (storage.last_probe().0, storage.term().is_ok());
        if !storage.witness(Witness::has_terms) {
            node.failover.hold_without_terms(&probe)?;
        } else if has_term && !std::mem::replace(&mut is_checked, true) {
            node.failover.check_start(&probe).await?;
            node.replicas.check_start().await?;
        } else if has_term && storage.hold().is_none() {
            break;
        }
        context.sleep(Duration::from_millis(50)).await;
    }
    Ok(())
}

fn assemble(context: Arc<Context>, store: Arc<dyn Store>, options: &Options) -> Result<Node> {
    let folder: Option<Arc<dyn Folder>> = match (&options.host, &options.data_dir) {
        (Some(host), _) => host.folder.clone(),
        (None, Some(path)) => Some(Arc::new(DiskFolder::lock(path)?)),
        (None, None) => None,
    };
    let mut storage = Storage::new(context, store, folder.clone());
    storage.is_mover = options.is_mover;
    let storage = Arc::new(storage);
    let Options { worker: pinned_worker, offline_start, .. } = *options;
    let (sources, data_folder) = (options.sources.clone(), folder.clone());
    let link =
        Arc::new(Link::new(options.advertise.clone(), options.dial.clone().unwrap_or(Arc::new(TcpDial))));
    let membership = Membership::new(storage.clone(), link.clone());
    let place = link.address().map(|address| format!(" at {address}")).unwrap_or_default();
    let label = format!("node {}{place}", storage.node);
    let origin = Origin { sources, pinned_worker, data_folder, offline_start, client: None, label };
    let registry = Arc::new(Registry::new(storage.clone(), link.clone(), origin));
    let routes = Arc::new(Routes::new(storage.clone(), registry.clone()));
    let recovery = Arc::new(Recovery::new(storage.clone(), routes.clone(), options));
    let seats = Arc::new(Seats::new(storage.clone(), options.advertise.as_deref()));
    Ok(Node {
        context: storage.context.clone(),
        catalog: Catalog::new(storage.clone(), registry.clone(), routes.clone()),
        membership,
        failover: Failover::new(storage.clone(), routes.clone(), seats.clone(), recovery.clone()),
        replicas: Arc::new(Replicas::new(storage.clone(), seats.clone())),
        recovery,
        seats,
        storage,
        registry,
        routes,
        link,
        meter: Default::default(),
        surveys: Default::default(),
    })
}

fn declares_default(declared: &[(String, Definition)]) -> bool {
    declared.iter().any(|(name, _)| name == DEFAULT_GENERATOR)
}

async fn declare_all(node: &Node, declared: &[(String, Definition)]) -> Result<()> {
    super::declared::declare_all(&node.storage, &node.catalog, declared).await?;
    if !declares_default(declared) {
        node.catalog.create_if_missing(DEFAULT_GENERATOR, &Definition::snowflake().compile()?).await?;
    }
    node.routes.read_catalog().await?;
    node.registry.remove_files_of_deleted();
    Ok(())
}

async fn declare_when_reachable(node: Arc<Node>, declared: Vec<(String, Definition)>) {
    while let Err(error) = declare_all(&node, &declared).await {
        if error.kind() != ErrorKind::Unavailable || node.registry.is_closed() {
            return tracing::error!("{error}");
        }
        node.context.sleep(QUIET).await;
    }
}

async fn meet(
    node: &Node,
    probe: &Probe,
    evidence: Option<Evidence>,
    options: &Options,
    purpose: Purpose,
) -> Result<()> {
    let Node { storage, recovery, .. } = node;
    node.context.timeline.lock().start_from_witness();
    if purpose == Purpose::Issue {
        recovery.check_durability().await?;
    }
    let mut stored = storage.peek_identity().await?.map(|(_, identity)| identity);
    stored.iter().try_for_each(|stored| stored.check_usable(None))?;
    match evidence {
        Some(evidence) => storage.tell(|witness| witness.recall(evidence, stored.as_ref()))?,
        None if stored.is_none() && options.is_mover => {
            return Err(Error::conflict(
                "the old store holds no cluster, so there is nothing to copy; check `--from`",
            ));
        }
        None if stored.is_none() => stored = Some(found_cluster(node, probe, options).await?),
        None => {}
    }
    if let (Some(stored), Purpose::Issue) = (&stored, purpose) {
        if storage.identity().is_ok_and(|own| !stored.continues(&own)) {
            return Err(Error::conflict(
                "the data folder belongs to another cluster than the store does. If the store lost its data, run \
                 `fahao recover` with this store and data folder; to join this other cluster, use an empty data folder",
            ));
        }
        stored.check_place(probe.place.as_deref())?;
    }
    if let Err(stopped) = first_look(node, purpose).await {
        if !storage.is_stopped() {
            return Err(stopped);
        }
        let repaired = storage.repair().await;
        // The recovery settles whose a disputed store is, and repairs it then.
        let is_left_to_recovery = purpose == Purpose::Recover
            && storage.peek_identity().await?.is_some_and(|(_, stored)| stored.is_disputed());
        if !is_left_to_recovery {
            repaired?;
        }
        if purpose == Purpose::Issue {
            recovery.recover(Some(options.auto_recover.ok_or(stopped)?)).await?;
            recovery.resume_if_recovered().await?;
            first_look(node, purpose).await?;
        }
    }
    Ok(())
}

/// Checks the store against the data folder, and trusts it if it has lost nothing.
async fn first_look(node: &Node, purpose: Purpose) -> Result<()> {
    let Node { storage, failover, .. } = node;
    for _ in 0..20 {
        let suspicions = storage.suspicions();
        let looked = async {
            let probe = storage.probe().await?;
            if purpose == Purpose::Issue && failover.examine(&probe, suspicions).await? {
                failover.check_start(&probe).await?;
                return node.replicas.check_start().await;
            }
            storage.recheck().await?;
            let quiet = losses::quiet_at_start(node.membership.has_server_changed(&probe.server).await?);
            if purpose == Purpose::Issue {
                failover.hold_without_terms(&probe)?;
            }
            storage.trust_after(quiet, storage.suspicions());
            Ok(())
        };
        match looked.await {
            // A node that moves to another server has one call fail.
            Err(error) if error == interrupted() || storage.has_just_moved() => {}
            looked => return looked,
        }
    }
    Err(interrupted())
}

/// Sets up an empty store. Returns its identity, which is another node's if that was quicker.
async fn found_cluster(node: &Node, probe: &Probe, options: &Options) -> Result<Identity> {
    let (storage, keys) =
        (&node.storage, [keys::identity(), keys::catalog(), keys::generator(DEFAULT_GENERATOR)]);
    let identity = Identity::found(node.context.random_name(), probe);
    let default = node.catalog.new_record(&Definition::snowflake().compile()?, &identity)?;
    let mut conflicts = 0;
    (storage.contend(|| {
        let mut made = Move::granting(()).put(0, &identity).put(1, &catalog::Catalog::default());
        if !declares_default(&options.declared) {
            made = made.put(2, &default);
        }
        conflicts += 1;
        let keys = &keys;
        async move {
            storage.amend(keys, vec![None; keys.len()], made).await?;
            match storage.peek_identity().await? {
                Some((_, identity)) => Ok(Attempt::Done(identity, None)),
                // Another node was doing the same, and may yet fail itself.
                None if conflicts < 12 => Ok(Attempt::Conflict),
                None => Err(Error::conflict(
                    "the store holds fahao's records but no cluster identity; restore it whole, and empty it \
                     only if no ID was ever issued from it",
                )),
            }
        }
    }))
    .await
}
