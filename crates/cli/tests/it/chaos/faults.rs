//! The faults. A seed fixes their order, targets and spacing; what they interrupt is up to the machine.

use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use super::NODES;
use crate::cluster::rig::{Cluster, start};
use crate::support::FakeClock;

/// Seconds off the true time: inside the 10 s that a node follows at once, and far outside.
pub const CLOCK_OFFSETS: [i64; 8] = [-86_400, -3600, -8, -2, 2, 8, 3600, 86_400];

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    /// A clean stop, and a start with an empty data folder.
    Replace,
    Pause,
    StepClock,
    Cut,
    BlackHole,
    HangStore,
    RestartStore,
}

/// Each round plays all of these, shuffled.
const ROUND: [Fault; 14] = {
    use Fault::*;
    [
        Kill,
        Kill,
        Kill,
        Replace,
        Pause,
        Pause,
        StepClock,
        StepClock,
        StepClock,
        StepClock,
        Cut,
        BlackHole,
        HangStore,
        RestartStore,
    ]
};

#[derive(Clone, Copy, PartialEq)]
enum Process {
    Running,
    Paused,
    Gone,
}

pub struct Faults<'a> {
    random: Rng,
    cluster: &'a mut Cluster,
    clocks: &'a [FakeClock; NODES],
    processes: [Process; NODES],
    deck: Vec<Fault>,
    made: usize,
}

impl<'a> Faults<'a> {
    pub fn new(seed: u64, cluster: &'a mut Cluster, clocks: &'a [FakeClock; NODES]) -> Self {
        let (random, processes) = (Rng::with_seed(seed), [Process::Running; NODES]);
        Self { random, cluster, clocks, processes, deck: Vec::new(), made: 0 }
    }

    pub fn has_tried_all(&self) -> bool {
        self.made >= ROUND.len()
    }

    /// Makes one fault, and may mend earlier ones. Says whether it mended all but the clocks.
    pub fn step(&mut self) -> bool {
        if self.deck.is_empty() {
            self.deck = ROUND.into();
            self.random.shuffle(&mut self.deck);
        }
        let (fault, at) = (self.deck.pop().unwrap(), self.random.usize(..NODES));
        self.make(fault, at);
        self.made += 1;
        sleep(Duration::from_millis(self.random.u64(50..900)));

        // Without a rest the nodes would spend the run doubting the store, and reserve nothing.
        let is_rest = self.made.is_multiple_of(ROUND.len() / 2);
        if is_rest {
            self.mend_all();
        } else {
            for at in 0..NODES {
                if self.random.bool() {
                    self.mend(at);
                }
            }
        }
        is_rest
    }

    /// Mends everything, and says how many faults were made.
    pub fn end(mut self) -> usize {
        self.clocks.iter().for_each(|clock| clock.set(0));
        self.mend_all();
        self.made
    }

    fn make(&mut self, fault: Fault, at: usize) {
        let offset = CLOCK_OFFSETS[self.random.usize(..CLOCK_OFFSETS.len())];
        // Some outlast the 3 s after which a call to the store fails.
        let lasting = Duration::from_millis(self.random.u64(200..4000));
        let (node, process) = (&mut self.cluster.nodes[at], &mut self.processes[at]);
        match fault {
            Fault::Kill | Fault::Replace | Fault::Pause if *process == Process::Gone => {}
            Fault::Kill => {
                node.kill();
                *process = Process::Gone;
            }
            Fault::Replace => {
                node.resume();
                node.signal(libc::SIGTERM);
                node.wait();
                std::fs::remove_dir_all(node.data_dir()).unwrap();
                *process = Process::Gone;
            }
            Fault::Pause => {
                node.pause();
                *process = Process::Paused;
            }
            Fault::StepClock => self.clocks[at].set(offset),
            Fault::Cut => self.cluster.links[at].cut(),
            Fault::BlackHole => self.cluster.links[at].black_hole(),
            Fault::HangStore => {
                // A paused node may hold SQLite's lock.
                self.resume_all();
                self.cluster.with_store_hung(|| sleep(lasting));
            }
            Fault::RestartStore => {
                self.cluster.kill_store();
                sleep(lasting / 4);
                self.try_start(0);
                self.cluster.restart_store();
            }
        }
    }

    fn mend(&mut self, at: usize) {
        self.cluster.links[at].heal();
        self.resume(at);
        self.try_start(at);
    }

    /// A start may fail while the store is out of reach.
    fn try_start(&mut self, at: usize) {
        if self.processes[at] == Process::Gone && self.cluster.nodes[at].try_start().is_ok() {
            self.processes[at] = Process::Running;
        }
    }

    fn resume(&mut self, at: usize) {
        if self.processes[at] == Process::Paused {
            self.cluster.nodes[at].resume();
            self.processes[at] = Process::Running;
        }
    }

    fn resume_all(&mut self) {
        (0..NODES).for_each(|at| self.resume(at));
    }

    fn mend_all(&mut self) {
        self.resume_all();
        self.cluster.links.iter().for_each(|link| link.heal());
        for (node, process) in self.cluster.nodes.iter_mut().zip(&mut self.processes) {
            if std::mem::replace(process, Process::Running) == Process::Gone {
                start(node);
            }
        }
    }
}
