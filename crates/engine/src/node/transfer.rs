//! Carries out a move or a split. [`sites`](crate::protocol::sites) says why it is safe.
//!
//! Whoever runs it is a node of the source that issues nothing. So its commits wait for replicas and are put back
//! in a roll call like any grant, and it notices a source that goes back under it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, Result};
use fahao_store::{Key, Probe, Record, Replicas, Store, Token};
use futures_util::future::{try_join, try_join_all};

use super::Node;
use super::catalog::all_generators;
use super::recovery::check_durability;
use crate::protocol::catalog::Catalog;
use crate::protocol::generator::Version;
use crate::protocol::identity::Identity;
use crate::protocol::shares::is_divisible;
use crate::protocol::sites::{Site, Stage, Way, is_overtaken};
use crate::protocol::witness::Witness;
use crate::protocol::{Move, format, keys};
use crate::storage::{Attempt, Storage, interrupted};

/// How many runs may be cut short by a failure that can pass: before the source has given anything up, and after.
const RUNS: (u32, u32) = (3, 45);
const NAMESPACES_AT_ONCE: usize = 8;
const PAGES_AT_ONCE: usize = 8;
/// How many seconds replicas are given to catch up: before anything is changed, and after.
const REPLICA_PATIENCE_S: (u64, u64) = (3, 60);

type Cursor = Option<Vec<u8>>;

/// A move or a split, as the operator asks for it.
#[doc(hidden)]
pub struct TransferRequest {
    /// What passes to the target.
    pub way: Way,
    /// The target takes the place of the last transfer's.
    pub redirects: bool,
    /// Told of each step.
    pub progress: Box<dyn Fn(Progress) + Send + Sync>,
}

/// How far a move or a split has come.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// The target is claimed.
    Claimed,
    /// The source is fenced, or its share is halved.
    Begun,
    /// So many more records have been copied and read back.
    Copied(usize),
    /// The source has recorded the handover.
    HandedOver,
    /// The target is open.
    Opened,
    /// It is going to be tried again.
    Failed(&'a Error),
}

/// How a move or a split has ended.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Transferred {
    /// The source's site and share, in words.
    pub source: String,
    /// The target's.
    pub target: String,
    /// The generators that only the source's site serves.
    pub undivided: Vec<String>,
    /// Why the target must be recovered before it issues.
    pub halted: Option<String>,
}

pub(crate) async fn transfer(
    node: &Node,
    target: Arc<dyn Store>,
    trust_store: bool,
    request: &TransferRequest,
) -> Result<Transferred> {
    let target = Storage::new(node.context.clone(), target, None);
    let run = Run { source: &node.storage, target, trust_store, request };
    let mut failures = 0;
    loop {
        failures += 1;
        let is_begun = || node.storage.identity().is_ok_and(|identity| identity.site().is_mid_transfer());
        match run.all().await {
            Err(error) if error.is_retryable() && failures < if is_begun() { RUNS.1 } else { RUNS.0 } => {
                (request.progress)(Progress::Failed(&error));
                node.context.sleep(Duration::from_secs(1)).await;
            }
            ended => return ended,
        }
    }
}

struct Run<'a> {
    source: &'a Storage,
    target: Storage,
    trust_store: bool,
    request: &'a TransferRequest,
}

fn of_target(error: Error) -> Error {
    error.about("the new store")
}

fn not_empty() -> Error {
    Error::conflict(
        "the new store is not empty, and nothing was changed; give a new database or path. If a node was started on \
         it, do not empty it unless nothing was ever issued from it",
    )
}

/// Waits until every other server that a URL lists under `replicas=all` has all that `probe`'s has.
///
/// That includes a server that grants do not wait for, since no node may be left to tell it of a fence.
async fn await_replicas(storage: &Storage, probe: &Probe, seconds: u64) -> Result<()> {
    if probe.replication.replicas != Replicas::All {
        return Ok(());
    }
    let first = Identity::found(String::new(), probe).upgraded(String::new(), probe);
    let term = first.term().ok_or_else(interrupted)?;
    let (replicas, until_us) = (term.awaited(), storage.context.elapsed_us() + seconds * 1_000_000);
    loop {
        let answers = storage.confirm(term, &replicas).await?;
        let Some((name, cause)) = replicas.iter().zip(answers).find_map(|(name, it)| Some((name, it.err()?)))
        else {
            return Ok(());
        };
        if cause.is_permanent() || storage.context.elapsed_us() >= until_us {
            return Err(Error::conflict(format!(
                "server {name} does not confirm writes ({cause}); make it follow the primary, or destroy it and leave \
                 it out of the URL, then run this again"
            )));
        }
        storage.context.sleep(Duration::from_millis(250)).await;
    }
}

impl Run<'_> {
    async fn all(&self) -> Result<Transferred> {
        let Self { source, target, request, .. } = self;
        source.await_upgrade(request.way.command()).await?;
        let probe = target.probe().await.map_err(of_target)?;
        let held = target.peek_identity().await.map_err(of_target)?;
        let identity = source.snapshot(&[]).await?.identity;
        let claim = self.name_claim(&identity, held.as_ref().map(|(_, held)| held)).await?;
        let opened = match held {
            Some((_, opened)) if !opened.site().is_filling() => opened,
            held => self.fill(&identity, held.map(|(record, _)| record), &claim, &probe).await?,
        };
        await_replicas(target, &probe, REPLICA_PATIENCE_S.1).await.map_err(of_target)?;
        let identity = self.record(|site| site.reaching(request.way, &claim, Stage::Opened)).await?;
        let stays = |it: &Version| !it.is_deleted() && !is_divisible(&it.spec) && request.way == Way::Split;
        Ok(Transferred {
            source: identity.site().share().to_string(),
            target: opened.site().share().to_string(),
            undivided: self.generators().await?.into_iter().filter(stays).map(|it| it.name).collect(),
            halted: opened.halted().map(Into::into),
        })
    }

    /// The name of the claim that the target has or is to get, unless it cannot be this transfer's target.
    async fn name_claim(&self, source: &Identity, held: Option<&Identity>) -> Result<String> {
        let Some(held) = held else {
            for namespace in [keys::CLUSTER, keys::GENERATORS] {
                if !self.target.peek_first_page(namespace).await.map_err(of_target)?.is_empty() {
                    return Err(not_empty());
                }
            }
            return Ok(self.source.context.random_name());
        };
        let is_same = held.continues(source) && held.site().is_same_store(source.site());
        match (held.site().claim(), held.site().is_filling()) {
            (Some(claim), is_filling)
                if (is_same && is_filling) || source.site().stage_of(self.request.way, claim).is_some() =>
            {
                Ok(claim.into())
            }
            (_, true) => Err(Error::conflict(
                "the new store is being filled from another store, and nothing was changed; give a new database or path",
            )),
            _ if is_same => Err(Error::conflict(
                "both URLs lead to the same store, or to a copy of it, and nothing was changed; give an empty one as \
                 `--to`",
            )),
            _ => Err(not_empty()),
        }
    }

    /// Takes the target from `held`, which is nothing or an earlier run's claim, to the identity that opens it.
    async fn fill(
        &self,
        identity: &Identity,
        held: Option<Record>,
        claim: &str,
        probe: &Probe,
    ) -> Result<Identity> {
        let (Self { source, target, .. }, TransferRequest { way, redirects, progress }) =
            (self, self.request);
        let (begin, is_new) = (|site: &Site| site.begun(*way, claim, *redirects), held.is_none());
        let generators = self.generators().await?;
        if begin(identity.site())?.share() != identity.site().share() {
            identity.site().share().check_halving(generators.iter())?;
        }
        check_durability(target, self.trust_store).await.map_err(of_target)?;
        await_replicas(target, probe, REPLICA_PATIENCE_S.0).await.map_err(of_target)?;
        await_replicas(source, &source.last_probe().0, REPLICA_PATIENCE_S.0).await?;
        // Each run writes the claim anew, which ends any earlier run that is still going.
        let claimed = self.put_identity(held, &identity.claiming(claim)).await?;
        progress(Progress::Claimed);

        let history = || source.witness(|witness: &Witness| (witness.era(), witness.entries()));
        let identity = self.record(begin).await?;
        let before = history();
        progress(Progress::Begun);
        await_replicas(source, &source.last_probe().0, REPLICA_PATIENCE_S.1).await?;
        self.copy(&identity, claimed.token, is_new).await?;
        let identity = self.record(|site| site.reaching(*way, claim, Stage::HandedOver)).await?;
        let is_same_target = target.probe().await.map_err(of_target)?.server == probe.server;
        if is_overtaken(before, history(), is_same_target) {
            return Err(interrupted());
        }
        progress(Progress::HandedOver);
        let opened = identity.successor(source.context.random_name(), probe).ok_or_else(interrupted)?;
        self.put_identity(Some(claimed), &opened).await?;
        progress(Progress::Opened);
        Ok(opened)
    }

    /// Every generator. One that this version cannot read may have records that it does not know of.
    async fn generators(&self) -> Result<Vec<Version>> {
        all_generators(self.source).await?.into_values().collect()
    }

    /// Commits a change of the source's site, even one that changes nothing, since an earlier run's commit may not
    /// have reached the replicas.
    async fn record(&self, change: impl Fn(&Site) -> Result<Site>) -> Result<Identity> {
        let (source, keys) = (self.source, [keys::identity()]);
        let committed = source.retry(|_| async {
            source.trusted().await?;
            let snapshot = source.snapshot(&keys).await?;
            let stored: Identity = snapshot.get(0)?.ok_or_else(interrupted)?;
            let identity = stored.with_site(change(stored.site())?);
            source.commit(&snapshot, Move::granting(identity.clone()).put(0, &identity)).await
        });
        Ok(committed.await?.0)
    }

    async fn put_identity(&self, old: Option<Record>, identity: &Identity) -> Result<Record> {
        let write = Move::granting(()).put(0, identity);
        match self.target.amend(&[keys::identity()], vec![old], write).await.map_err(of_target)? {
            Attempt::Done(mut written, _) => written.remove(0).ok_or_else(interrupted),
            Attempt::Conflict => Err(Error::unavailable("something else is writing to the new store")),
        }
    }

    async fn copy(&self, identity: &Identity, claim: Token, is_new: bool) -> Result<()> {
        let is_move = self.request.way == Way::Move;
        let mut generators = self.generators().await?;
        // What was made after the halving belongs to this site alone.
        generators.retain(|generator| is_move || generator.is_shared(identity));
        let families = |generator: &Version| match is_move {
            true => &keys::FAMILIES[..],
            false if is_divisible(&generator.spec) => &[keys::COUNTERS, keys::WORKERS],
            false => &[],
        };
        let mut namespaces: Vec<_> = (generators.iter())
            .flat_map(|generator| {
                families(generator).iter().map(|family| format!("{family}{}", generator.name))
            })
            .collect();
        // A node's data folder names its last receipts, and takes a store without them for one that went back.
        namespaces.extend(is_move.then_some(keys::MOVED).into_iter().flatten().map(String::from));
        for some in namespaces.chunks(NAMESPACES_AT_ONCE) {
            try_join_all(some.iter().map(|namespace| self.copy_namespace(namespace, claim, is_new))).await?;
        }

        let mut own: Vec<_> = generators.iter().map(|generator| keys::generator(&generator.name)).collect();
        own.extend(is_move.then(|| [keys::catalog(), keys::swept()]).into_iter().flatten());
        let found = self.source.peek(&own).await?;
        let mut records: Vec<_> =
            own.into_iter().zip(found).filter_map(|(key, it)| Some((key, it?))).collect();
        if !is_move {
            let read =
                |(key, record): &(Key, Record)| Version::parse(&String::from_utf8_lossy(&key.name), record);
            let versions: Vec<_> = records.iter().map(read).collect::<Result<_>>()?;
            let (token, value) = (
                Token(self.source.context.random()),
                format::encode(&Catalog::default().rebuilt(&versions)?),
            );
            records.push((keys::catalog(), Record { token, writes: 1, value }));
        }
        self.write(&records, claim, is_new).await
    }

    /// Holds a few pages at a time, however many there are, and reads the next ones while it writes these.
    async fn copy_namespace(&self, namespace: &str, claim: Token, is_new: bool) -> Result<()> {
        let (mut records, mut cursor) = self.read_pages(namespace, None).await?;
        while cursor.is_some() {
            let (next, written) = (self.read_pages(namespace, cursor), self.write(&records, claim, is_new));
            ((records, cursor), ()) = try_join(next, written).await?;
        }
        self.write(&records, claim, is_new).await
    }

    /// The records from `cursor` on, and where to go on if there are more.
    async fn read_pages(&self, namespace: &str, mut cursor: Cursor) -> Result<(Vec<(Key, Record)>, Cursor)> {
        // A scan may show a record twice, and a commit may name it only once.
        let mut records = BTreeMap::new();
        for _ in 0..PAGES_AT_ONCE {
            let page = self.source.scan_page(namespace, cursor.as_deref()).await?;
            records.extend(page.records);
            cursor = page.next;
            if cursor.is_none() {
                break;
            }
        }
        Ok((records.into_iter().map(|(name, record)| (Key::new(namespace, name), record)).collect(), cursor))
    }

    async fn write(&self, records: &[(Key, Record)], claim: Token, is_new: bool) -> Result<()> {
        for part in self.target.parts(records) {
            self.target.copy_in(part, claim, is_new).await.map_err(of_target)?;
            (self.request.progress)(Progress::Copied(part.len()));
        }
        Ok(())
    }
}
