//! The memory store, as a process sees it across a network.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use fahao_engine::plant::is_planted;
use fahao_store::{
    Confirmation, Key, MemoryStore, Op, Outcome, Page, Probe, Record, Replicas, Sighting, Store, StoreError,
    Token, async_trait,
};
use parking_lot::Mutex;

use super::replicas::{MAX_SERVERS, ReplicaSet};
use super::servers::{OTHER_STORE, index_of};
use super::{Process, note, sleep};
use crate::scenario::{Format, Scenario};

/// How long the engine waits for an answer.
const TIMEOUT_MS: u64 = 4000;

/// What a node of format 1 left behind when it crashed. It keeps a new cluster from upgrading itself.
const OLDER_REPORT: &str = r#"1 {"node":"older","address":null,"version":"0.1.0","started_ms":0,"wall_ms":0,"age_ms":0,
    "store_server":"","generators":[],
    "clock":{"offset_ms":0,"witness_offset_ms":null,"steps_back":0,"steps_ahead":0,"alarm":false}}"#;

type Answer<T> = Result<T, StoreError>;

pub(crate) struct Database {
    /// It has no servers unless the scenario has replicas, and then `records` are the first one's.
    pub(crate) set: Mutex<ReplicaSet>,
    pub(crate) records: MemoryStore,
    /// The stores that moves and splits have gone to. They have no replicas, and lose nothing.
    pub(crate) others: Mutex<Vec<MemoryStore>>,
    /// Every write, in runs where the store may go back.
    pub(crate) log: Mutex<Vec<Write>>,
    /// From now on a process may find itself connected to the new server without having noticed.
    pub(crate) reconnects_unseen: AtomicBool,
    server: AtomicU64,
}

#[derive(Clone)]
pub(crate) struct Write {
    pub(crate) key: Key,
    pub(crate) process: u64,
    /// Its writer was told that it was committed.
    pub(crate) is_known: bool,
}

impl Database {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let records = MemoryStore::new();
        if scenario.format == Format::Released {
            let report = Record { token: Token(0), writes: 1, value: OLDER_REPORT.into() };
            records.apply(&[Op::Create(Key::new("nodes", "older"), report)]);
        }
        let set = ReplicaSet::new(if scenario.servers > 1 { scenario.servers } else { 0 }, records.clone());
        Self {
            set: set.into(),
            records,
            others: Mutex::default(),
            log: Mutex::default(),
            reconnects_unseen: false.into(),
            server: 0.into(),
        }
    }

    pub(super) fn server(&self) -> u64 {
        self.server.load(Relaxed)
    }

    /// Puts another server behind the address, which breaks every connection.
    pub(crate) fn fail_over(&self, records: BTreeMap<Key, Record>) {
        self.server.fetch_add(MAX_SERVERS, Relaxed);
        self.records.restore(records);
    }
}

/// What becomes of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Sound,
    Refused,
    Unanswered,
    SlowRequest,
    SlowReply,
    LostReply,
    /// The reply is lost, and so is the read that would have told.
    LostReplyThenCut,
    /// The call fails, and the write lands afterwards.
    LandsLate,
    FalseConflict,
    CrashThenLands,
    CrashAfter,
    PauseAfter,
}

const FATES: [Fate; 11] = {
    use Fate::*;
    [
        Refused,
        Unanswered,
        SlowRequest,
        SlowReply,
        LostReply,
        CrashAfter,
        PauseAfter,
        LostReplyThenCut,
        LandsLate,
        FalseConflict,
        CrashThenLands,
    ]
};

/// How many of [`FATES`] can befall a read.
const FATES_OF_READS: usize = 7;

fn broken() -> StoreError {
    StoreError::transient("the connection broke")
}

impl Process {
    pub(crate) fn store(self: &Arc<Self>) -> Arc<dyn Store> {
        self.connect(self.store)
    }

    pub(crate) fn connect(self: &Arc<Self>, store: usize) -> Arc<dyn Store> {
        Arc::new(Connection(self.clone(), store as u64))
    }
}

/// With the number of the store.
struct Connection(Arc<Process>, u64);

impl Connection {
    /// Decides a call's fate, and how long any delay in it is.
    async fn fate(&self, odds: u64, fates: &[Fate]) -> (Fate, u64) {
        let (process, world) = (&self.0, &self.0.world);
        if !process.awake().await {
            pending::<()>().await;
        }
        let (now, cut_until) = (world.now(), process.machine().state().cut_from_store_until);
        let fate = match now < cut_until {
            // One partition refuses connections, and another swallows packets.
            true if cut_until % 4 == 0 => Fate::Unanswered,
            true => Fate::Refused,
            false if process.is_struck(odds) => match world.dice.pick(fates) {
                Fate::CrashAfter | Fate::CrashThenLands if world.scenario.spares_nodes => Fate::SlowReply,
                fate => fate,
            },
            false => return (Fate::Sound, 0),
        };
        let delay = if fate == Fate::Unanswered { TIMEOUT_MS } else { world.some_time() };
        note!(world, "{process} calls the store: {fate:?}, {delay} ms");
        let is_slow = matches!(fate, Fate::Unanswered | Fate::SlowRequest | Fate::SlowReply);
        process.machine().state().trouble(now + 10 + if is_slow { delay.min(TIMEOUT_MS) } else { 0 });
        (fate, delay)
    }

    /// Carries a call to the server and its answer back.
    async fn carry<T>(
        &self,
        server: u64,
        (fate, delay): (Fate, u64),
        call: impl Future<Output = Answer<T>>,
    ) -> Answer<T> {
        let (process, world) = (&self.0, &self.0.world);
        let latency = world.dice.between(1, 3);
        let is_late = world.dice.one_in(2);
        match fate {
            Fate::Unanswered => pending().await,
            Fate::SlowRequest => sleep(delay).await,
            _ if is_late => sleep(latency).await,
            _ => {}
        }
        let is_heard =
            process.is_connected_to(server) && !process.is_moving_from(server) && fate != Fate::Refused;
        let answer = if is_heard { call.await } else { Err(broken()) };
        match fate {
            Fate::CrashAfter => process.kill("after a store call"),
            Fate::PauseAfter => process.machine().state().pause(world.now(), delay),
            Fate::LostReplyThenCut => {
                let state = &mut *process.machine().state();
                state.cut_from_store_until = state.cut_from_store_until.max(world.now() + latency + 5);
            }
            _ => {}
        }
        if !is_late || fate != Fate::Sound {
            sleep(if fate == Fate::SlowReply { delay } else { latency }).await;
        }
        if !is_heard {
            process.reconnect();
        }
        if matches!(fate, Fate::LostReply | Fate::LostReplyThenCut) { Err(broken()) } else { answer }
    }

    /// The server that a call made at this moment is for.
    fn server(&self) -> u64 {
        if self.1 > 0 {
            return self.1 * OTHER_STORE;
        }
        if self.0.world.database.reconnects_unseen.load(Relaxed) {
            self.0.reconnect();
        }
        self.0.server.load(Relaxed)
    }

    async fn look<T, F: Future<Output = Answer<T>>>(&self, call: impl FnOnce(u64) -> F) -> Answer<T> {
        let server = self.server();
        let fate = self.fate(self.0.world.scenario.odds.store_call, &FATES[..FATES_OF_READS]).await;
        self.carry(server, fate, call(server)).await
    }
}

/// `ops` as a store would apply them that replaced a mark whatever its token.
fn without_conditions(records: &MemoryStore, ops: &[Op]) -> Vec<Op> {
    let mut ops = ops.to_vec();
    for op in ops.iter_mut().filter(|op| op.key().namespace.contains('/')) {
        if let (Some(stored), Op::Replace(_, token, _)) = (records.get(op.key()), op) {
            *token = stored.token;
        }
    }
    ops
}

/// Commits `ops`, and returns where in the log their writes are.
async fn apply(process: &Arc<Process>, server: u64, ops: &[Op]) -> Answer<(Outcome, std::ops::Range<usize>)> {
    let (world, records) = (&process.world, process.records_at(server));
    let unconditional = is_planted("compare").then(|| without_conditions(&records, ops));
    let ops = unconditional.as_deref().unwrap_or(ops);
    let outcome = if records.apply(ops) { Outcome::Committed } else { Outcome::Conflict };
    let is_logged = outcome == Outcome::Committed && server < OTHER_STORE;
    if is_logged {
        process.log(server, ops);
    }
    let mut log = world.database.log.lock();
    let from = log.len();
    for (key, record) in ops.iter().filter_map(|op| Some((op.key(), op.record()?))) {
        let value = if key.namespace == "nodes" { &[][..] } else { &record.value };
        let (namespace, name) = (&key.namespace, key.name.escape_ascii());
        note!(
            world,
            "{process} {outcome:?} {namespace}/{name} in {} on {} #{} {}",
            server / OTHER_STORE,
            index_of(server) + 1,
            record.writes,
            String::from_utf8_lossy(value)
        );
        if is_logged && world.scenario.has(crate::scenario::Fault::Loss) {
            log.push(Write { key: key.clone(), process: process.id, is_known: false });
        }
    }
    Ok((outcome, from..log.len()))
}

#[async_trait]
impl Store for Connection {
    async fn read(&self, keys: &[Key]) -> Answer<Vec<Option<Record>>> {
        let world = &self.0.world;
        let read = |keys| self.look(move |server| async move { self.0.records_at(server).read(keys).await });
        if keys.len() < 3 || !world.dice.one_in(8) {
            return read(keys).await;
        }
        // A read of several keys need not be one snapshot.
        let (first, second) = keys.split_at(1 + world.dice.index(keys.len() - 1));
        let second = read(second).await?;
        Ok([read(first).await?, second].concat())
    }

    async fn scan(&self, namespace: &str, cursor: Option<&[u8]>) -> Answer<Page> {
        let page = self
            .look(|server| async move { self.0.records_at(server).scan(namespace, cursor).await })
            .await?;
        if namespace == "roster" && self.1 == 0 {
            self.0.note_seats(&page.records);
        }
        Ok(page)
    }

    async fn commit(&self, ops: &[Op]) -> Answer<Outcome> {
        let (process, world) = (&self.0, &self.0.world);
        let (odds, server) = (&world.scenario.odds, self.server());
        // A node's first report after it was swept away is rare, so it gets a grant's share of faults.
        let is_routine = matches!(ops, [Op::Replace(key, ..)] if key.namespace == "nodes");
        let (fate, delay) = self.fate(if is_routine { odds.store_call } else { odds.grant }, &FATES).await;
        if matches!(fate, Fate::LandsLate | Fate::CrashThenLands) {
            let (sender, ops) = (process.clone(), ops.to_vec());
            tokio::spawn(async move {
                sleep(delay).await;
                if sender.is_connected_to(server) {
                    let _ = apply(&sender, server, &ops).await;
                }
            });
        }
        match fate {
            Fate::CrashThenLands => {
                process.kill("with a write on its way");
                pending().await
            }
            Fate::LandsLate => self.carry(server, (Fate::Refused, 0), pending()).await,
            Fate::FalseConflict => {
                self.carry(server, (Fate::Sound, 0), async { Ok(Outcome::Conflict) }).await
            }
            _ => {
                let (outcome, writes) =
                    self.carry(server, (fate, delay), apply(process, server, ops)).await?;
                if world.scenario.replicas == Replicas::Synchronous
                    && outcome == Outcome::Committed
                    && self.1 == 0
                {
                    process.await_standby(server).await?;
                }
                world.database.log.lock()[writes].iter_mut().for_each(|write| write.is_known = true);
                Ok(outcome)
            }
        }
    }

    fn max_ops(&self) -> usize {
        64
    }

    async fn probe(&self) -> Answer<Probe> {
        let world = &self.0.world;
        (self.look(|server| async move {
            let unix_ms = (world.scenario.start_ms + world.now()) as i64;
            Ok(Probe {
                unix_ms: world.scenario.store_has_clock.then_some(unix_ms),
                server: server.to_string(),
                // A store that is a file starts upgraded.
                place: (world.scenario.format == Format::Upgraded).then(String::new),
                replication: self.0.replication_at(server),
            })
        }))
        .await
    }

    async fn confirm(&self, primary: &str, replicas: &[String]) -> Answer<Vec<Confirmation>> {
        (self.look(|server| async move {
            if server.to_string() != primary {
                return Err(broken());
            }
            Ok(self.0.confirm_all(server, replicas).await)
        }))
        .await
    }

    async fn survey(&self, key: &Key) -> Vec<(String, Sighting)> {
        sleep(self.0.world.dice.between(1, 3)).await;
        self.0.survey(key)
    }

    fn prefer(&self, name: &str) {
        note!(self.0.world, "{} prefers server {name}", self.0);
        *self.0.preferred.lock() = name.parse::<usize>().ok().map(|number| number - 1);
    }

    async fn risks(&self) -> Answer<Vec<String>> {
        Ok(Vec::new())
    }
}
