//! A store that has one primary and may have replicas: MySQL, PostgreSQL and Redis.
//!
//! A driver says where a server stands in its log. The rules that make a confirmation of that are the same for all.

mod canary;
mod history;
mod peer;
mod visits;

use std::sync::Arc;
use std::time::Duration;

use fahao_store::{
    Confirmation, Key, Op, Outcome, Page, Probe, Record, Replicas, Server, Sighting, Store, StoreError,
    async_trait,
};
use futures_util::future::{join_all, try_join_all};
pub(crate) use history::{History, Position};
use parking_lot::Mutex;
use peer::{Peer, same_server};
use tokio::time::{Instant, timeout, timeout_at};

use super::directory::Member;
use super::pool::Pool;
use super::{Address, Connection, Endpoint, explain};
use crate::limits::limited;

const CONFIRM_DEADLINE: Duration = Duration::from_secs(1);
const SURVEY_DEADLINE: Duration = Duration::from_millis(500);

/// The longest that [`Visitor::look`] may have the server wait.
pub(crate) const SERVER_WAIT: Duration = Duration::from_millis(100);

/// The part of a survey that may go to asking which servers there are.
const LOOK_UP_PATIENCE: Duration = Duration::from_millis(200);

/// Where a primary stood at one moment.
pub(crate) struct Mark {
    /// As in [`Probe::server`].
    pub server: String,
    /// As in [`Look::instance`].
    pub instance: String,
    pub position: Position,
    /// The argument of the server's own function for waiting, where it has one.
    #[cfg_attr(not(feature = "mysql"), expect(dead_code))]
    pub awaited: String,
}

/// What a server says when it is asked to confirm.
pub(crate) struct Look {
    /// Names the server's process, whatever address led to it.
    pub instance: String,
    /// As in [`fahao_store::Replication::run`].
    pub run: String,
    pub standing: Standing,
}

pub(crate) enum Standing {
    Writable,
    /// It is read-only, but for this reason its position says nothing of its disk.
    #[cfg_attr(not(any(feature = "postgres", feature = "redis")), expect(dead_code))]
    Unready(&'static str),
    /// It was still read-only after it had reached `position`.
    Following {
        position: Position,
        /// Changes whenever it may have begun to take its log from elsewhere, which calls for a new
        /// [`canary`]. `None` where the source's name is random, and so is proof enough.
        stream: Option<String>,
    },
}

/// A connection to a primary that replicas may follow.
#[async_trait]
pub(crate) trait Replicated: Connection {
    type Visitor: Visitor;

    /// What this database calls the sources of a [`History`].
    const SOURCE: &str;

    /// Fails unless the server takes writes.
    async fn mark(&mut self) -> Result<Mark, StoreError>;
}

/// A connection that only reads, to a server in any role.
#[async_trait]
pub(crate) trait Visitor: Sized + Send + 'static {
    /// What the connections to one server share.
    type Memory: Default + Send + Sync;

    async fn open(
        address: &Address,
        endpoint: &Endpoint,
        memory: Arc<Self::Memory>,
    ) -> Result<Self, StoreError>;
    /// Finds nothing if the table is missing.
    async fn read(&mut self, key: &Key) -> Result<Option<Record>, StoreError>;
    async fn sight(&mut self, key: &Key) -> Result<Sighting, StoreError>;
    /// The primary's durability checks, and those that only a replica must pass.
    async fn risks(&mut self) -> Result<Vec<String>, StoreError>;
    /// May first wait up to [`SERVER_WAIT`] for the server to reach `mark`.
    async fn look(&mut self, mark: &Mark) -> Result<Look, StoreError>;
}

/// Why a replica did not confirm.
enum Miss {
    /// The primary failed, or is another server now.
    Primary(StoreError),
    /// The connection to the replica failed.
    Broken(StoreError),
    /// The replica answered, and does not count.
    Refused(StoreError),
}

pub(crate) fn open<C: Replicated>(url: &str) -> Result<Arc<dyn Store>, StoreError> {
    let address = C::parse(url)?;
    let replicas = address.replicas()?;
    Ok(limited(ReplicaSet::<C> { primary: Pool::new(address), replicas, peers: Mutex::default() }))
}

struct ReplicaSet<C: Replicated> {
    primary: Pool<C>,
    replicas: Replicas,
    peers: Mutex<Vec<Arc<Peer<C>>>>,
}

impl<C: Replicated> ReplicaSet<C> {
    /// One for each server that the directory last named.
    fn peers(&self) -> Vec<Arc<Peer<C>>> {
        let mut peers = self.peers.lock();
        let peer_of = |member: Member| match peers.iter().find(|peer| peer.member == member) {
            Some(known) => known.clone(),
            None => Arc::new(Peer::new(&self.primary.address, member)),
        };
        *peers = self.primary.directory.members().into_iter().map(peer_of).collect();
        peers.clone()
    }

    fn unknown(&self, name: &str) -> StoreError {
        if self.primary.address.option("sentinel").is_some() {
            StoreError::transient(format!("Sentinel knows no server {name}: check that it is replicating"))
        } else {
            StoreError::permanent(format!("the URL lists no server {name}: give every node the same list"))
        }
    }
}

fn silence() -> StoreError {
    StoreError::transient("no answer in time: check the server and the network")
}

#[async_trait]
impl<C: Replicated> Store for ReplicaSet<C> {
    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        self.primary.read(keys).await
    }

    async fn scan(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        self.primary.scan(namespace, cursor).await
    }

    async fn commit(&self, ops: &[Op]) -> Result<Outcome, StoreError> {
        self.primary.commit(ops).await
    }

    fn max_ops(&self) -> usize {
        self.primary.max_ops()
    }

    async fn probe(&self) -> Result<Probe, StoreError> {
        let mut probe = self.primary.probe().await?;
        let server = |Member { name, endpoint }| Server { name, address: endpoint.to_string() };
        let facts = &mut probe.replication;
        facts.servers = self.primary.directory.members().into_iter().map(server).collect();
        if self.replicas != Replicas::Unstated {
            facts.replicas = self.replicas;
        }
        Ok(probe)
    }

    async fn risks(&self) -> Result<Vec<String>, StoreError> {
        self.primary.risks().await
    }

    async fn confirm(&self, server: &str, replicas: &[String]) -> Result<Vec<Confirmation>, StoreError> {
        let deadline = Instant::now() + CONFIRM_DEADLINE;
        // The last look must end before the deadline, or a replica that merely lags would cost a connection.
        let until = deadline - SERVER_WAIT * 3 / 2;
        let late = |_| explain(format_args!("store {}", self.primary.address), &silence());
        let mark = timeout_at(deadline, self.primary.mark(server)).await.map_err(late)??;
        let peers = self.peers();
        let named = |name: &String| peers.iter().find(|peer| peer.member.name == *name);
        // A failure of the primary ends the call at once: it may be the only news that the server has changed.
        let answers = try_join_all(replicas.iter().map(|name| async {
            let Some(peer) = named(name) else { return Ok(None) };
            match timeout_at(deadline, peer.confirm(&self.primary, &mark, until)).await {
                Ok(Ok(run)) => Ok(Some((peer, Ok(run)))),
                Ok(Err(Miss::Primary(error))) => Err(error),
                Ok(Err(Miss::Broken(error) | Miss::Refused(error))) => Ok(Some((peer, Err(error)))),
                Err(_) => Ok(Some((peer, Err(silence())))),
            }
        }));
        let judge = |(name, answer): (&String, Option<(&Arc<Peer<C>>, Confirmation)>)| {
            let (peer, answer) = answer.ok_or_else(|| self.unknown(name))?;
            let instance = peer.instance.lock().clone();
            let twin =
                peers.iter().find(|other| other.member != peer.member && *other.instance.lock() == instance);
            let answer = answer.and_then(|run| twin.map_or(Ok(run), |twin| Err(same_server(&twin.member))));
            answer.map_err(|error| explain(format_args!("replica {}", peer.member), &error))
        };
        Ok(replicas.iter().zip(answers.await?).map(judge).collect())
    }

    async fn survey(&self, key: &Key) -> Vec<(String, Sighting)> {
        let deadline = Instant::now() + SURVEY_DEADLINE;
        // Sentinels that are down leave the list as it was.
        let _ = timeout(LOOK_UP_PATIENCE, self.primary.directory.look_up()).await;
        let sightings = self.peers().into_iter().map(|peer| async move {
            (
                peer.member.name.clone(),
                timeout_at(deadline, peer.sight(key)).await.unwrap_or(Sighting::Silent),
            )
        });
        join_all(sightings).await
    }

    fn prefer(&self, name: &str) {
        self.primary.prefer(name);
    }
}
