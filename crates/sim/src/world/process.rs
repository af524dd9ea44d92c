//! One run of a node or a client. Its jobs stop while its machine is paused, and end when it is killed.

use std::fmt;
use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::task::{Poll, ready};
use std::time::Duration;

use fahao_engine::host::{Folder, Host, Job};
use fahao_engine::{ClientEngine, Engine, Generator};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{sleep_until, timeout};

use super::{Machine, World, note};
use crate::history::Rule;

#[derive(Clone)]
pub(crate) enum Role {
    Node(Engine),
    /// With a generator for each subject that can be lent.
    Client(ClientEngine, Vec<Option<Generator>>),
}

pub(crate) struct Process {
    pub(crate) world: Arc<World>,
    pub(crate) id: u64,
    pub(crate) machine: usize,
    /// What its machine was configured with when it started.
    pub(crate) store: usize,
    pub(crate) site: usize,
    /// `None` until it has started, and once it is dead.
    pub(crate) role: Mutex<Option<Role>>,
    /// It will not serve for much longer, or is pinned to a worker that it may never get.
    pub(crate) is_leaving: AtomicBool,
    /// The database server that its connections lead to.
    pub(super) server: AtomicU64,
    pub(super) preferred: Mutex<Option<usize>>,
    is_dead: AtomicBool,
}

impl Process {
    pub(crate) fn new(world: &Arc<World>, machine: usize) -> Arc<Self> {
        let (store, site) = {
            let state = world.machines[machine].state();
            (state.store, state.site)
        };
        let process = Arc::new(Self {
            store,
            site,
            world: world.clone(),
            id: world.processes.fetch_add(1, Relaxed),
            machine,
            role: None.into(),
            is_leaving: false.into(),
            server: world.database.server().into(),
            preferred: None.into(),
            is_dead: false.into(),
        });
        process.reconnect();
        world.machines[machine].state().process = Some(process.clone());
        process
    }

    pub(crate) fn host(self: &Arc<Self>) -> Host {
        let process = self.clone();
        Host {
            clock: self.clone(),
            seed: self.world.dice.any(),
            spawn: Arc::new(move |job| process.spawn_job(job)),
            folder: self.machine().has_folder.then(|| self.clone() as Arc<dyn Folder>),
        }
    }

    pub(crate) fn machine(&self) -> &Machine {
        &self.world.machines[self.machine]
    }

    pub(crate) fn engine(&self) -> Option<Engine> {
        if let Some(Role::Node(engine)) = &*self.role.lock() { Some(engine.clone()) } else { None }
    }

    pub(crate) fn is_dead(&self) -> bool {
        self.is_dead.load(Relaxed)
    }

    /// Whether chance strikes this process with a fault.
    pub(crate) fn is_struck(&self, odds: u64) -> bool {
        let world = &self.world;
        let is_struck = !world.is_calm()
            && world.dice.one_in(odds)
            && !self.is_dead()
            && !self.machine().state().is_spared;
        if is_struck {
            world.faults.fetch_add(1, Relaxed);
        }
        is_struck
    }

    /// From now on nothing that it does has any effect, even in the code that is running.
    pub(crate) fn kill(&self, why: &str) {
        if !self.is_dead.swap(true, Relaxed) {
            note!(self.world, "{self} ends {why}");
            self.world.history.lock().has_lost_node |=
                self.machine < self.world.scenario.nodes && why != "with the run";
            let role = self.role.lock().take();
            if matches!(&role, Some(Role::Node(engine)) if engine.broken_invariants() > 0) {
                self.world
                    .history
                    .lock()
                    .violate(Rule::Invariant, format!("{self} tried a write that breaks one"));
            }
            self.machine().state().process = None;
        }
    }

    pub(crate) fn spawn(self: &Arc<Self>, job: impl Future<Output = ()> + Send + 'static) {
        self.spawn_job(Box::pin(job));
    }

    /// The result of `work`, or `None` if the process dies first.
    pub(crate) async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl Future<Output = T> + Send + 'static,
    ) -> Option<T> {
        let (reply, mut answer) = oneshot::channel();
        self.spawn(async move { drop(reply.send(work.await)) });
        // A dead process's job ends only when it is next woken, which may be never.
        let answer = loop {
            match timeout(Duration::from_secs(6), &mut answer).await {
                Err(_) if !self.is_dead() => {}
                answer => break answer.ok().and_then(Result::ok),
            }
        };
        self.awake().await.then_some(answer).flatten()
    }

    fn spawn_job(self: &Arc<Self>, mut job: Job) {
        let (process, mut pause) = (self.clone(), None);
        tokio::spawn(poll_fn(move |context| {
            let (world, now) = (&process.world, process.world.now());
            if process.is_dead() {
                return Poll::Ready(());
            }
            let paused_until = process.machine().state().paused_until;
            if paused_until > now {
                ready!(
                    pause.insert(Box::pin(sleep_until(world.instant(paused_until)))).as_mut().poll(context)
                );
            }
            // Shuffles the jobs that are ready together.
            if world.dice.one_in(if pause.take().is_some() { 2 } else { 16 }) {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            let polled = catch_unwind(AssertUnwindSafe(|| {
                world.step(now);
                world.is_in_step.store(true, Relaxed);
                job.as_mut().poll(context)
            }));
            world.is_in_step.store(false, Relaxed);
            polled.unwrap_or_else(|panic| {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
                world.history.lock().violate(Rule::Panic, format!("{process} panicked: {text}"));
                process.kill("in a panic");
                Poll::Ready(())
            })
        }));
    }

    /// Waits out any pause, so that what the process did during it may be seen. False if it is dead.
    pub(crate) async fn awake(&self) -> bool {
        loop {
            let paused_until = self.machine().state().paused_until;
            if paused_until <= self.world.now() || self.is_dead() {
                return !self.is_dead();
            }
            sleep_until(self.world.instant(paused_until)).await;
        }
    }
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = if self.machine < self.world.scenario.nodes { "node" } else { "client" };
        write!(f, "{role}{}/p{}", self.machine, self.id)
    }
}
