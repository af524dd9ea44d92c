//! What befalls machines.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Director;
use crate::scenario::Fault;
use crate::world::{Files, Process, note, sleep};

const DAY_MS: u64 = 86_400_000;

impl Director {
    pub(super) fn strike(self: &Arc<Self>, fault: Fault, index: usize) {
        let (machine, dice, now, millis) = (&self.machines[index], &self.dice, self.now(), self.some_time());
        if machine.state().is_spared {
            return;
        }
        note!(self, "{fault:?} on machine {index}, {millis} ms");
        self.faults.fetch_add(1, Relaxed);
        let step_wall = |millis: u64| {
            let state = &mut *machine.state();
            state.wall_offset_us += dice.pick(&[-1000, 1000]) * millis as i64;
            state.stepped_ms += millis;
        };
        match fault {
            Fault::Crash => self.crash(index, None),
            Fault::Reboot => {
                // Files are not flushed, so any of their earlier states may come back.
                let old_files = machine.state().old_files.take();
                self.crash(index, old_files);
                let state = &mut *machine.state();
                (state.boots, state.booted_at, state.frozen_ms) = (state.boots + 1, now, 0);
            }
            Fault::CopyFolder => {
                let other = dice.index(self.scenario.nodes);
                let files = self.machines[other].state().files.clone();
                if other != index && self.machines[other].state().paused_until <= now {
                    self.restore(index, files);
                }
            }
            Fault::OldFiles => {
                let old_files = machine.state().old_files.clone();
                old_files.into_iter().for_each(|files| self.restore(index, files));
            }
            Fault::Rollback => {
                let old_files = machine.state().old_files.take();
                self.crash(index, old_files);
            }
            Fault::Shutdown => machine.process().into_iter().for_each(|process| self.shut_down(process)),
            Fault::HandOver => {
                if let Some((engine, process)) = machine.process().and_then(|it| Some((it.engine()?, it))) {
                    process.spawn(async move { drop(engine.hand_over().await) });
                }
            }
            Fault::Pause => machine.state().pause(now, millis),
            Fault::Freeze => {
                let state = &mut *machine.state();
                state.pause(now, millis);
                state.frozen_ms += millis;
                // The wall clock stood still too, unless something sets it on waking.
                if dice.one_in(2) {
                    state.wall_offset_us -= 1000 * millis as i64;
                }
                state.stepped_ms += millis;
            }
            Fault::ColdOutage => {
                self.crash(index, None);
                machine.state().starts_cold = index < self.scenario.nodes;
            }
            Fault::CutFromStore => self.cut_from_store(index, millis),
            Fault::StoreOutage => (0..self.scenario.nodes).for_each(|node| self.cut_from_store(node, millis)),
            Fault::CutFromPeers => machine.state().cut_from_peers_until = now + millis,
            Fault::ClockStep => step_wall(dice.spread(20, 4000)),
            Fault::ClockLeap => step_wall(dice.spread(11_000, 2 * DAY_MS)),
            Fault::Upgrade | Fault::Edit | Fault::Narrow | Fault::Delete | Fault::Anew | Fault::Advance => {
                self.administer(fault)
            }
            Fault::SourceRestart => {
                let counter = &mut self.sources.lock()[dice.index(self.scenario.subjects.len())];
                if dice.one_in(2) {
                    counter.last = counter.saved;
                } else {
                    // Its owner goes on using it.
                    let span = dice.spread(1, 2000);
                    counter.take(span);
                    self.logbook.lock().demand.push((now, span));
                }
            }
            Fault::Loss | Fault::Failover | Fault::Move | Fault::Split => {}
        }
        // A supervisor restarts a node whatever the state of the store.
        if self.scenario.offline_start && dice.one_in(2) {
            match fault {
                Fault::CutFromStore | Fault::StoreOutage => self.crash(index, None),
                Fault::OldFiles => self.cut_from_store(index, millis),
                _ => {}
            }
        }
    }

    /// Kills the machine's process, and puts `files` in place of its data folder's.
    pub(super) fn crash(&self, index: usize, files: Option<Files>) {
        let machine = &self.machines[index];
        machine.process().into_iter().for_each(|process| process.kill("in a crash"));
        files.into_iter().for_each(|files| machine.state().files = files);
    }

    /// Kills the machine's process, and copies `files` into its data folder, which may be emptied first.
    pub(super) fn restore(&self, index: usize, files: Files) {
        self.crash(index, self.dice.one_in(2).then(Files::new));
        self.machines[index].state().copy_in(files);
    }

    /// Cuts a node that has served nothing yet from the store, perhaps with all the others, and keeps calling it.
    pub(super) async fn call_from_cold(self: Arc<Self>, process: Arc<Process>) {
        let (dice, millis) = (&self.dice, self.some_time());
        let is_outage = dice.one_in(2);
        let cut = (0..self.scenario.nodes).filter(|node| is_outage || *node == process.machine);
        cut.for_each(|node| self.cut_from_store(node, millis));
        // On past the store's return, when the node's own numbers must follow those of its peers.
        let until = self.now() + millis + 4000;
        while self.now() < until && !self.is_calm() {
            self.call_on(&process);
            sleep(dice.spread(1, 600)).await;
        }
    }

    pub(super) fn cut_from_store(&self, index: usize, millis: u64) {
        let (state, until) = (&mut *self.machines[index].state(), self.now() + millis);
        if !state.is_spared {
            state.cut_from_store_until = state.cut_from_store_until.max(until);
            state.trouble(until);
        }
    }
}
