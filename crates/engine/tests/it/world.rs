//! Machines that share a store, on tokio's paused clock.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;

use fahao_core::{Definition, Result};
use fahao_engine::host::{Clock, Folder, Host};
use fahao_engine::link::{self, Dial, Stream};
use fahao_engine::{Engine, Generator, Ids, Options, Request};
use fahao_store::{
    Confirmation, Key, MemoryStore, Op, Outcome, Page, Probe, Record, Replicas, Replication, Server, Store,
    StoreError, Token, async_trait,
};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep};

/// 2026-01-01 15:00 UTC, an hour before midnight in Shanghai.
pub const START_MS: i64 = 1_767_279_600_000;

pub fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub struct World {
    pub records: MemoryStore,
    pub is_down: AtomicBool,
    pub refuses_login: AtomicBool,
    pub refuses_writes: AtomicBool,
    /// Which server answers. Any but 0 is a replica that has been promoted, or a primary that has one.
    pub server: AtomicU64,
    /// Whether the URL lists servers 1 and 2 under `replicas=all`.
    pub waits_for_replica: AtomicBool,
    /// The run of server 2, which confirms nothing while this is 0.
    pub replica_run: AtomicU64,
    pub reads: AtomicU64,
    pub delay_ms: AtomicU64,
    /// How many of the next commits are applied and then reported as failed.
    pub replies_to_lose: AtomicU64,
    /// How many commits are answered before that.
    pub replies_to_spare: AtomicU64,
    /// The next link between nodes answers one call with this line, and then says nothing.
    pub next_link_says: Mutex<Option<&'static str>>,
    /// The store goes down just after its next commit to a counter, whose reply is lost.
    pub fails_after_commit: AtomicBool,
    /// How many connections nodes have made to each other, and how many calls for numbers were sent on them.
    pub dials: AtomicU64,
    pub lines: AtomicU64,
    start: Instant,
    seeds: AtomicU64,
    births: AtomicU64,
    engines: Mutex<BTreeMap<String, (Engine, Weak<Machine>)>>,
}

/// Each file's birth and bytes.
pub type Files = BTreeMap<String, (u64, Vec<u8>)>;

pub struct Machine {
    world: Arc<World>,
    address: String,
    pub clock_error_ms: AtomicI64,
    pub boots: AtomicU64,
    /// How much longer each call to the store takes from here.
    pub distance_ms: AtomicU64,
    /// It cannot reach the store, and no peer can connect to it.
    pub is_cut_off: AtomicBool,
    files: Mutex<Files>,
    jobs: Mutex<Vec<AbortHandle>>,
}

impl World {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            records: MemoryStore::new(),
            is_down: false.into(),
            refuses_login: false.into(),
            refuses_writes: false.into(),
            server: 0.into(),
            waits_for_replica: false.into(),
            replica_run: 0.into(),
            reads: 0.into(),
            delay_ms: 1.into(),
            replies_to_lose: 0.into(),
            replies_to_spare: 0.into(),
            next_link_says: Mutex::default(),
            fails_after_commit: false.into(),
            dials: 0.into(),
            lines: 0.into(),
            start: Instant::now(),
            seeds: 0.into(),
            births: 0.into(),
            engines: Mutex::default(),
        })
    }

    /// A cluster of format 2, whose nodes know each other.
    pub async fn upgraded<const NODES: usize>() -> (Arc<Self>, [(Arc<Machine>, Engine); NODES]) {
        let (world, mut nodes) = (Self::new(), Vec::new());
        for machine in [(); NODES].map(|()| world.machine()) {
            nodes.push((machine.clone(), machine.open().await));
        }
        sleep(seconds(8)).await;
        (world, nodes.try_into().ok().unwrap())
    }

    pub fn now_ms(&self) -> i64 {
        START_MS + self.start.elapsed().as_millis() as i64
    }

    pub fn machine(self: &Arc<Self>) -> Arc<Machine> {
        Arc::new(Machine {
            world: self.clone(),
            address: format!("machine-{}", self.seeds.fetch_add(1, Relaxed)),
            clock_error_ms: 0.into(),
            boots: 0.into(),
            distance_ms: 0.into(),
            is_cut_off: false.into(),
            files: Mutex::default(),
            jobs: Mutex::default(),
        })
    }

    /// Writes a report every three seconds, as a node of format 1 does. That keeps the cluster in that format.
    pub fn run_older_node(&self) -> AbortHandle {
        const REPORT: &str = r#"1 {"node":"older","address":"tcp://there","version":"0.1.0","started_ms":0,"wall_ms":0,
            "age_ms":0,"store_server":"","generators":[],
            "clock":{"offset_ms":0,"witness_offset_ms":null,"steps_back":0,"steps_ahead":0,"alarm":false}}"#;
        let (records, key) = (self.records.clone(), Key::new("nodes", "older"));
        let report = async move {
            for writes in 1.. {
                let record = Record { token: Token(writes.into()), writes, value: REPORT.into() };
                let write = match records.backup().get(&key) {
                    Some(old) => Op::Replace(key.clone(), old.token, record),
                    None => Op::Create(key.clone(), record),
                };
                assert_eq!(records.commit(&[write]).await.unwrap(), Outcome::Committed);
                sleep(seconds(3)).await;
            }
        };
        tokio::spawn(report).abort_handle()
    }

    /// Promotes a replica that holds `records`. The primary is gone for long enough that every node notices.
    pub async fn promote(&self, records: BTreeMap<Key, Record>) {
        self.is_down.store(true, Relaxed);
        sleep(Duration::from_millis(1100)).await;
        self.records.restore(records);
        self.server.fetch_add(1, Relaxed);
        self.is_down.store(false, Relaxed);
    }

    async fn reach(&self) -> Result<(), StoreError> {
        sleep(Duration::from_millis(self.delay_ms.load(Relaxed))).await;
        if self.refuses_login.load(Relaxed) {
            return Err(StoreError::permanent("the login was refused"));
        }
        if self.is_down.load(Relaxed) { Err(StoreError::transient("the store is down")) } else { Ok(()) }
    }
}

impl Machine {
    pub fn host(self: &Arc<Self>) -> Host {
        let machine = self.clone();
        Host {
            clock: self.clone(),
            seed: self.world.seeds.fetch_add(1, Relaxed),
            spawn: Arc::new(move |job| machine.jobs.lock().push(tokio::spawn(job).abort_handle())),
            folder: Some(self.clone()),
        }
    }

    pub async fn open_with(self: &Arc<Self>, options: Options) -> Result<Engine> {
        let (options, machine) = (options.host(self.host()).dial(self.world.clone()), self.clone());
        let engine = Engine::open(options, move || Ok(machine as Arc<dyn Store>)).await?;
        self.world.engines.lock().insert(self.address.clone(), (engine.clone(), Arc::downgrade(self)));
        Ok(engine)
    }

    pub async fn open(self: &Arc<Self>) -> Engine {
        self.open_with(Options::new().advertise(&self.address)).await.unwrap()
    }

    /// Starts a node, and gets from it the generator `g`.
    pub async fn start(self: &Arc<Self>, definition: &Definition) -> (Engine, Generator) {
        let engine = self.open().await;
        let generator = engine.ensure("g", definition.clone()).await.unwrap();
        (engine, generator)
    }

    pub fn copy_files(&self) -> Files {
        self.files.lock().clone()
    }

    /// Copies `files` over the data folder, as `cp` would.
    pub fn restore(&self, files: &Files) {
        files.iter().for_each(|(name, (_, bytes))| self.write(name, bytes).unwrap());
    }

    /// Takes the file system back to a snapshot, in which each file has its old birth.
    pub fn roll_back(&self, files: Files) {
        *self.files.lock() = files;
    }

    async fn reach(&self) -> Result<&World, StoreError> {
        if let distance_ms @ 1.. = self.distance_ms.load(Relaxed) {
            sleep(Duration::from_millis(distance_ms)).await;
        }
        match self.is_cut_off.load(Relaxed) {
            true => Err(StoreError::transient("the machine is cut off")),
            false => Ok(&self.world),
        }
    }

    pub fn crash(&self) {
        self.world.engines.lock().remove(&self.address);
        self.jobs.lock().drain(..).for_each(|job| job.abort());
    }
}

pub async fn issue(generator: &Generator, request: Request<'_>) -> Result<Ids> {
    let mut ids = Ids::default();
    generator.fill_async(&request, &mut ids).await.map(|()| ids)
}

pub async fn next(generator: &Generator) -> u64 {
    generator.next_u64_async().await.unwrap()
}

pub async fn batch(generator: &Generator, count: u32) -> Vec<u64> {
    issue(generator, Request::new(count)).await.unwrap().try_integers().unwrap().collect()
}

/// Makes `count` calls at once, spread over `generators`, and returns their IDs in order of value.
pub async fn burst(generators: &[Generator], count: usize) -> Vec<u64> {
    let calls = generators.iter().cycle().take(count).cloned();
    let calls: Vec<_> = calls.map(|generator| tokio::spawn(async move { next(&generator).await })).collect();
    let mut ids = Vec::new();
    for call in calls {
        ids.push(call.await.unwrap());
    }
    ids.sort_unstable();
    ids
}

impl Clock for Machine {
    fn wall_us(&self) -> i64 {
        (START_MS + self.clock_error_ms.load(Relaxed)) * 1000 + self.world.start.elapsed().as_micros() as i64
    }

    fn elapsed_us(&self) -> u64 {
        1_000_000 + self.world.start.elapsed().as_micros() as u64
    }
}

impl Folder for Machine {
    fn read(&self, name: &str) -> Option<Vec<u8>> {
        self.files.lock().get(name).map(|(_, bytes)| bytes.clone())
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let created = || (self.world.births.fetch_add(1, Relaxed), Vec::new());
        self.files.lock().entry(name.into()).or_insert_with(created).1 = bytes.into();
        Ok(())
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        self.files.lock().remove(name);
        Ok(())
    }

    fn list(&self) -> Vec<String> {
        self.files.lock().keys().cloned().collect()
    }

    fn birth(&self, name: &str) -> Option<String> {
        self.files.lock().get(name).map(|(birth, _)| birth.to_string())
    }

    fn lock_identity(&self) -> Option<String> {
        Some(format!("{} {}", self.address, self.boots.load(Relaxed)))
    }
}

#[async_trait]
impl Dial for World {
    async fn dial(&self, address: &str) -> io::Result<Box<dyn Stream>> {
        let (engine, machine) =
            self.engines.lock().get(address).cloned().ok_or(io::ErrorKind::ConnectionRefused)?;
        let machine = machine.upgrade().filter(|it| !it.is_cut_off.load(Relaxed));
        let machine = machine.ok_or(io::ErrorKind::ConnectionRefused)?;
        let ((near, mut far), line) = (tokio::io::duplex(1 << 20), self.next_link_says.lock().take());
        let world = machine.world.clone();
        world.dials.fetch_add(1, Relaxed);
        let serve = async move {
            if let Some(line) = line {
                far.write_all(format!("{line}\n").as_bytes()).await.unwrap();
                return std::future::pending().await;
            }
            let ((mut calls, replies), (mut copy, copied)) =
                (tokio::io::split(far), tokio::io::duplex(1 << 20));
            let count = async {
                let mut bytes = Vec::new();
                while calls.read_buf(&mut bytes).await.is_ok_and(|length| length > 0) {
                    world.lines.fetch_add(
                        String::from_utf8_lossy(&bytes).matches("\"draw\"").count() as u64,
                        Relaxed,
                    );
                    copy.write_all(&std::mem::take(&mut bytes)).await.unwrap();
                }
            };
            tokio::select! {
                biased;
                () = count => {}
                () = link::serve(engine, tokio::io::join(copied, replies)) => {}
            }
        };
        machine.jobs.lock().push(tokio::spawn(serve).abort_handle());
        Ok(Box::new(near))
    }
}

#[async_trait]
impl Store for Machine {
    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        self.reach().await?.read(keys).await
    }

    async fn scan(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        self.reach().await?.scan(namespace, cursor).await
    }

    async fn commit(&self, ops: &[Op]) -> Result<Outcome, StoreError> {
        self.reach().await?.commit(ops).await
    }

    fn max_ops(&self) -> usize {
        self.world.max_ops()
    }

    async fn probe(&self) -> Result<Probe, StoreError> {
        self.reach().await?.probe().await
    }

    async fn confirm(&self, server: &str, replicas: &[String]) -> Result<Vec<Confirmation>, StoreError> {
        self.reach().await?.confirm(server, replicas).await
    }

    async fn risks(&self) -> Result<Vec<String>, StoreError> {
        self.world.risks().await
    }
}

#[async_trait]
impl Store for World {
    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        self.reach().await?;
        self.reads.fetch_add(1, Relaxed);
        self.records.read(keys).await
    }

    async fn scan(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        self.reach().await?;
        self.records.scan(namespace, cursor).await
    }

    async fn commit(&self, ops: &[Op]) -> Result<Outcome, StoreError> {
        assert!(ops.len() <= self.max_ops());
        self.reach().await?;
        if self.refuses_writes.load(Relaxed) {
            return Err(StoreError::transient("the store takes no writes"));
        }
        let outcome = self.records.commit(ops).await;
        if ops.iter().any(|op| op.key().namespace.starts_with("counters/"))
            && self.fails_after_commit.swap(false, Relaxed)
        {
            self.is_down.store(true, Relaxed);
            return Err(StoreError::transient("the reply was lost"));
        }
        let takes_one =
            |count: &AtomicU64| count.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        match !takes_one(&self.replies_to_spare) && takes_one(&self.replies_to_lose) {
            true => Err(StoreError::transient("the reply was lost")),
            false => outcome,
        }
    }

    fn max_ops(&self) -> usize {
        64
    }

    async fn probe(&self) -> Result<Probe, StoreError> {
        self.reach().await?;
        let server = self.server.load(Relaxed);
        let mut replication = Replication {
            is_replicated: server > 0,
            has_asynchronous_replica: server > 0,
            ..Replication::default()
        };
        if self.waits_for_replica.load(Relaxed) {
            (replication.replicas, replication.name) = (Replicas::All, server.to_string());
            replication.servers =
                ["1", "2"].map(|name| Server { name: name.into(), ..Server::default() }).into();
            replication.run =
                if server == 2 { self.replica_run.load(Relaxed).to_string() } else { "first".into() };
        }
        Ok(Probe { server: server.to_string(), replication, ..Probe::default() })
    }

    async fn confirm(&self, _: &str, replicas: &[String]) -> Result<Vec<Confirmation>, StoreError> {
        self.reach().await?;
        let answer = |name: &String| match self.replica_run.load(Relaxed) {
            run if run > 0 && name == "2" => Ok(run.to_string()),
            _ => Err(StoreError::transient("it is down")),
        };
        Ok(replicas.iter().map(answer).collect())
    }

    async fn risks(&self) -> Result<Vec<String>, StoreError> {
        Ok(Vec::new())
    }
}
