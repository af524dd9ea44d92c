//! Starting a node: which cluster the store holds, and whether it is the one that this node remembers.

use std::sync::Arc;

use fahao_core::{Definition, Error, Result};
use fahao_store::{Key, Outcome, Probe, Record, Store, Token};
use serde::{Deserialize, Serialize};

use super::Node;
use crate::Options;
use crate::grants::{Origin, WorkerFile};
use crate::host::{Context, DiskFolder, Folder};
use crate::ledger::{Ledger, QUIET, Trust};
use crate::link::{Link, TcpDial};
use crate::records::{self, Catalog, Identity};

const MEMORY_FILE: &str = "cluster";
const DEFAULT_GENERATOR: &str = "default";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Issue,
    /// Joins a store that would be refused, in order to recover it.
    Recover,
}

/// What a node leaves in its data folder: the cluster's identity, and its own last grant.
///
/// A store loses its latest writes first, so one that still has that grant has all the earlier ones.
#[derive(Serialize, Deserialize)]
struct Memory {
    identity: Witnessed,
    last_grant: Option<Witnessed>,
}

#[derive(Serialize, Deserialize)]
struct Witnessed {
    folder: String,
    name: Vec<u8>,
    token: u128,
    writes: u64,
    value: String,
}

impl Witnessed {
    fn new(key: &Key, record: &Record) -> Self {
        let value = String::from_utf8_lossy(&record.value).into();
        Self {
            folder: key.folder.clone(),
            name: key.name.clone(),
            token: record.token.0,
            writes: record.writes,
            value,
        }
    }

    fn into_parts(self) -> (Key, Record) {
        (
            Key::new(self.folder, self.name),
            Record { token: Token(self.token), writes: self.writes, value: self.value.into() },
        )
    }
}

impl Node {
    pub(crate) async fn join(
        context: Arc<Context>,
        store: Arc<dyn Store>,
        options: Options,
        purpose: Purpose,
    ) -> Result<Arc<Self>> {
        let folder: Option<Arc<dyn Folder>> = match (&options.host, &options.data_dir) {
            (Some(host), _) => host.folder.clone(),
            (None, Some(path)) => Some(Arc::new(DiskFolder::lock(path)?)),
            (None, None) => None,
        };
        let Options { worker: pinned_worker, offline_start, sources, .. } = options;
        let node = Arc::new(Self {
            name: context.random_name()[..12].into(),
            started_ms: context.now_ms(),
            ledger: Arc::new(Ledger::new(context.clone(), store)),
            link: Arc::new(Link::new(options.advertise, options.dial.unwrap_or_else(|| Arc::new(TcpDial)))),
            context,
            registry: Default::default(),
            routes: Default::default(),
            origin: Origin { sources, pinned_worker, offline_start, ..Origin::default() },
            folder,
            auto_recover: options.auto_recover,
            trust_store: options.trust_store,
            peers: Default::default(),
            editing: Default::default(),
            closed: false.into(),
        });
        let memory = node.folder.as_ref().and_then(|folder| folder.read(MEMORY_FILE));
        let memory: Option<Memory> = memory.map(|bytes| records::unseal(&bytes)).transpose()?.flatten();

        match node.ledger.call(node.ledger.store.probe()).await {
            Ok(probe) => {
                let declares_default = options.declared.iter().any(|(name, _)| name == DEFAULT_GENERATOR);
                node.meet(&probe, memory, purpose, declares_default).await?;
                node.context.spawn(node.clone().watch(Some(probe.server)));
            }
            Err(error) if offline_start && memory.is_some() && purpose == Purpose::Issue => {
                tracing::warn!("starting without the store: {error}");
                node.recall(memory, None)?;
                node.ledger.set_trust(Trust::Down(error));
                for (name, entry) in node.folder.iter().flat_map(|folder| WorkerFile::remembered(&**folder)) {
                    node.install(&name, entry)
                        .err()
                        .into_iter()
                        .for_each(|error| tracing::warn!(generator = name, "{error}"));
                }
                node.context.spawn(node.clone().watch(None));
                node.context.spawn(node.clone().declare_when_reachable(options.declared));
                return Ok(node);
            }
            Err(error) => return Err(error),
        }
        if purpose == Purpose::Issue {
            if let Err(error) = node.declare_all(&options.declared).await {
                node.close().await;
                return Err(error);
            }
            node.remember();
        }
        Ok(node)
    }

    async fn declare_all(&self, declared: &[(String, Definition)]) -> Result<()> {
        for (name, definition) in declared {
            self.declare(name, definition).await?;
        }
        if declared.iter().all(|(name, _)| name != DEFAULT_GENERATOR) {
            self.create_if_missing(DEFAULT_GENERATOR, Definition::snowflake()).await?;
        }
        self.read_catalog().await
    }

    async fn declare_when_reachable(self: Arc<Self>, declared: Vec<(String, Definition)>) {
        while let Err(error) = self.declare_all(&declared).await {
            if !error.is_retryable() || self.is_closed() {
                return tracing::error!("{error}");
            }
            self.context.sleep(QUIET).await;
        }
    }

    async fn meet(
        &self,
        probe: &Probe,
        memory: Option<Memory>,
        purpose: Purpose,
        declares_default: bool,
    ) -> Result<()> {
        let ledger = &self.ledger;
        self.hear_store(probe);
        self.context.timeline.lock().start_from_witness();
        if purpose == Purpose::Issue {
            self.check_durability().await?;
        }
        let mut stored = self.stored_identity().await?;
        if stored.is_none() && memory.is_none() {
            self.found_cluster(probe, declares_default).await?;
            stored = self.stored_identity().await?;
        }
        let stored = stored.map(|(_, identity)| identity);
        self.recall(memory, stored.as_ref())?;

        if let (Some(stored), Purpose::Issue) = (&stored, purpose) {
            if ledger.identity().is_ok_and(|(_, own)| !stored.answers_to(&own.id)) {
                return Err(Error::conflict(
                    "the data folder belongs to another cluster than the store does. If the store lost its data, run \
                     `fahao recover` with this store and data folder; to join this other cluster, use an empty data folder",
                ));
            }
            check_place(stored, probe)?;
        }
        match self.recheck().await {
            Err(stopped) if ledger.state.lock().stop.is_some() => {
                self.repair().await?;
                match (purpose, self.auto_recover) {
                    (Purpose::Issue, None) => return Err(stopped),
                    (Purpose::Issue, margin) => {
                        self.recover(margin).await?;
                        self.resume_if_recovered().await?;
                        self.recheck().await?;
                    }
                    (Purpose::Recover, _) => {}
                }
            }
            checked => checked?,
        }
        // Nodes that knew another server may be about to say that this one has lost writes.
        let quiet_us = if self.meet_peers(&probe.server).await? { 0 } else { QUIET.as_micros() as u64 };
        ledger.set_trust(Trust::From(self.context.elapsed_us() + quiet_us));
        Ok(())
    }

    pub(super) async fn check_durability(&self) -> Result<()> {
        let risks = self.ledger.call(self.ledger.store.risks()).await?.join("; ");
        match (risks.is_empty(), self.trust_store) {
            (true, _) => {}
            (false, true) => {
                tracing::warn!("the store may lose acknowledged writes, and is trusted anyway: {risks}")
            }
            (false, false) => {
                return Err(Error::conflict(format!(
                    "the store may lose acknowledged writes, which would repeat IDs: {risks}. Change that, or accept it \
                     with --trust-store"
                )));
            }
        }
        Ok(())
    }

    /// The identity as the store has it, with no comparison to what was seen before.
    pub(super) async fn stored_identity(&self) -> Result<Option<(Record, Identity)>> {
        let stored = self.ledger.call(self.ledger.store.read(&[records::identity_key()])).await?.remove(0);
        Ok(records::decode_some(stored.as_ref())?.zip(stored).map(|(identity, record)| (record, identity)))
    }

    async fn found_cluster(&self, probe: &Probe, declares_default: bool) -> Result<()> {
        let ledger = &self.ledger;
        let identity =
            Identity { id: self.context.random_name(), place: probe.place.clone(), ..Identity::default() };
        let mut writes = vec![
            ledger.write(records::identity_key(), None, &identity),
            ledger.write(records::catalog_key(), None, &Catalog::default()),
        ];
        if !declares_default {
            let record = self.new_record(&Definition::snowflake().compile()?, 0)?;
            writes.push(ledger.write(records::generator_key(DEFAULT_GENERATOR), None, &record));
        }
        for round in 0..10 {
            // A conflict is another node doing the same, which may yet fail itself.
            if ledger.call(ledger.store.commit(&writes)).await? == Outcome::Committed
                || self.stored_identity().await?.is_some()
            {
                return Ok(());
            }
            ledger.back_off(round + 3).await;
        }
        Err(Error::conflict(
            "the store holds fahao's records but no cluster identity; restore it whole, or empty it",
        ))
    }

    /// Takes what the data folder remembers as seen, so that the next read is checked against it.
    fn recall(&self, memory: Option<Memory>, stored: Option<&Identity>) -> Result<()> {
        let Some(Memory { identity, last_grant }) = memory else { return Ok(()) };
        let (key, record) = identity.into_parts();
        let own: Identity = records::decode(&record.value)?;
        // A recovery since then has allowed for whatever was lost.
        if stored.is_some_and(|stored| {
            stored.answers_to(&own.id) && stored.recoveries.len() > own.recoveries.len()
        }) {
            return Ok(());
        }
        let mut state = self.ledger.state.lock();
        state.seen.replace(&key, &record);
        state.identity = Some((record.token, Arc::new(own)));
        if let Some((key, record)) = last_grant.map(Witnessed::into_parts) {
            state.seen.replace(&key, &record);
            state.seen.last_grant = Some(key);
        }
        Ok(())
    }

    /// Writes the data folder's memory of the cluster.
    pub(super) fn remember(&self) {
        let Some(folder) = &self.folder else { return };
        let memory = {
            let state = self.ledger.state.lock();
            let witnessed = |key: &Key| state.seen.get(key).map(|record| Witnessed::new(key, record));
            let Some(identity) = witnessed(&records::identity_key()).filter(|_| state.stop.is_none()) else {
                return;
            };
            Memory { identity, last_grant: state.seen.last_grant.as_ref().and_then(witnessed) }
        };
        if let Err(error) = folder.write(MEMORY_FILE, &records::seal(&memory)) {
            tracing::warn!(
                "cannot write to the data folder, so a restart may not notice a loss in the store: {error}"
            );
        }
    }
}

pub(super) fn check_place(identity: &Identity, probe: &Probe) -> Result<()> {
    if identity.place == probe.place {
        return Ok(());
    }
    Err(Error::conflict(
        "this store was copied or moved, and the original may have issued IDs since; make sure that the original will \
         never be used again, then run `fahao recover` on this one",
    ))
}
