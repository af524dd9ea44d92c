//! The simulated surroundings of the engine: time, machines, the store and the network.

mod machine;
mod network;
mod process;
mod replicas;
mod servers;
mod source;
mod store;

use std::collections::BTreeMap;
use std::fmt::{self, Write as _};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub(crate) use machine::{Files, Machine};
pub(crate) use network::Remote;
use parking_lot::Mutex;
pub(crate) use process::{Process, Role};
pub(crate) use replicas::ReplicaSet;
pub(crate) use source::SourceCounter;
pub(crate) use store::{Database, Write};
use tokio::time::Instant;

use crate::dice::Dice;
use crate::history::History;
use crate::scenario::Scenario;

/// More steps than this in one millisecond is a loop that would never end.
const MOST_STEPS_AT_ONCE: u64 = 100_000;

/// Adds a line to the trace, if one is kept.
macro_rules! note {
    ($world:expr, $($line:tt)+) => {
        if $world.is_traced {
            $world.print(format_args!($($line)+));
        }
    };
}
pub(crate) use note;

/// When a process first and last saw each seat.
type SeatsSeen = BTreeMap<String, (u64, u64)>;

pub(crate) struct World {
    pub(crate) dice: Dice,
    pub(crate) scenario: Scenario,
    /// The nodes, then the clients.
    pub(crate) machines: Vec<Machine>,
    pub(crate) database: Database,
    /// One for each subject, whether or not it has a source.
    pub(crate) sources: Mutex<Vec<SourceCounter>>,
    pub(crate) history: Mutex<History>,
    /// By process.
    seats_seen: Mutex<BTreeMap<u64, SeatsSeen>>,
    pub(crate) is_traced: bool,
    pub(crate) trace: Mutex<String>,
    pub(crate) processes: AtomicU64,
    pub(crate) steps: AtomicU64,
    pub(crate) faults: AtomicU64,
    /// The time of the last step, and the count of steps when that time was reached.
    last_move: (AtomicU64, AtomicU64),
    /// A step is being taken, so the time is that of `last_move`. Asking tokio costs far more.
    is_in_step: AtomicBool,
    is_calm: AtomicBool,
    began: Instant,
}

impl World {
    pub(crate) fn new(seed: u64, is_traced: bool) -> Arc<Self> {
        let dice = Dice::new(seed);
        let scenario = Scenario::new(&dice);
        let machines = (0..scenario.nodes + scenario.clients).map(|_| Machine::new(&dice, &scenario));
        Arc::new(Self {
            machines: machines.collect(),
            sources: vec![SourceCounter::default(); scenario.subjects.len()].into(),
            dice,
            database: Database::new(&scenario),
            scenario,
            seats_seen: Mutex::default(),
            history: Mutex::default(),
            is_traced,
            trace: Mutex::default(),
            processes: 0.into(),
            steps: 0.into(),
            faults: 0.into(),
            last_move: Default::default(),
            is_in_step: false.into(),
            is_calm: false.into(),
            began: Instant::now(),
        })
    }

    /// True time, in milliseconds since the run began.
    pub(crate) fn now(&self) -> u64 {
        match self.is_in_step.load(Relaxed) {
            true => self.last_move.0.load(Relaxed),
            false => self.began.elapsed().as_millis() as u64,
        }
    }

    pub(crate) fn instant(&self, at: u64) -> Instant {
        self.began + Duration::from_millis(at)
    }

    pub(crate) fn print(&self, line: fmt::Arguments) {
        let _ = writeln!(self.trace.lock(), "{:>9.3} {line}", self.now() as f64 / 1e3);
    }

    /// Ends all faults that are left to chance.
    pub(crate) fn calm_down(&self) {
        self.is_calm.store(true, Relaxed);
    }

    pub(crate) fn is_calm(&self) -> bool {
        self.is_calm.load(Relaxed)
    }

    /// How long a pause, a partition or a delay lasts.
    pub(crate) fn some_time(&self) -> u64 {
        let longest = self.scenario.longest_ms;
        if self.dice.one_in(2) { self.dice.spread(1, longest) } else { self.dice.between(1, longest) }
    }

    /// The live process of some node.
    pub(crate) fn some_node(&self) -> Option<Arc<Process>> {
        let (nodes, first) = (self.scenario.nodes, self.dice.index(self.scenario.nodes));
        let mut live = (0..nodes).filter_map(|offset| self.machines[(first + offset) % nodes].process());
        live.find(|process| process.engine().is_some())
    }

    /// The seats that a process has surely noted. It may have thrown away a scan that a failure overlapped.
    fn seats_known_to(&self, process: u64) -> Vec<String> {
        let seen = self.seats_seen.lock().get(&process).cloned().unwrap_or_default();
        seen.into_iter().filter(|(_, (first, last))| last - first > 1500).map(|(id, _)| id).collect()
    }

    /// Counts a step of the engine, and panics if time has stood still for too many.
    fn step(&self, now: u64) {
        let (steps, (moved_at, steps_then)) = (self.steps.load(Relaxed), &self.last_move);
        self.steps.store(steps + 1, Relaxed);
        if moved_at.load(Relaxed) != now {
            moved_at.store(now, Relaxed);
            steps_then.store(steps, Relaxed);
        }
        assert!(steps - steps_then.load(Relaxed) < MOST_STEPS_AT_ONCE, "the engine spins without waiting");
    }
}

pub(crate) async fn sleep(millis: u64) {
    tokio::time::sleep(Duration::from_millis(millis)).await;
}
