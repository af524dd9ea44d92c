//! What befalls machines.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Director;
use crate::scenario::Fault;
use crate::world::{Files, note};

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
                (state.boots, state.booted_at) = (state.boots + 1, now);
            }
            Fault::CopyFolder => {
                let other = dice.index(self.scenario.nodes);
                let files = self.machines[other].state().files.clone();
                // Its own files, come back by way of another machine, are `OldFiles`, which not every fault may join.
                let own = format!("of machine {index}\"");
                let is_own = files.values().any(|file| String::from_utf8_lossy(file).contains(&own));
                if other != index && !is_own && self.machines[other].state().paused_until <= now {
                    self.crash(index, Some(files));
                }
            }
            Fault::OldFiles => {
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
            Fault::CutFromStore => self.cut_from_store(index, millis),
            Fault::StoreOutage => (0..self.scenario.nodes).for_each(|node| self.cut_from_store(node, millis)),
            Fault::CutFromPeers => machine.state().cut_from_peers_until = now + millis,
            Fault::ClockStep => step_wall(dice.spread(20, 4000)),
            Fault::ClockLeap => step_wall(dice.spread(11_000, 2 * DAY_MS)),
            Fault::Edit | Fault::Narrow | Fault::Delete | Fault::Anew | Fault::Advance => {
                self.administer(fault)
            }
            Fault::Loss => {}
        }
        // A supervisor restarts a node whatever the state of the store.
        if matches!(fault, Fault::CutFromStore | Fault::StoreOutage)
            && self.scenario.offline_start
            && dice.one_in(2)
        {
            self.crash(index, None);
        }
    }

    /// Kills the machine's process, and puts `files` in place of its data folder's.
    fn crash(&self, index: usize, files: Option<Files>) {
        let machine = &self.machines[index];
        machine.process().into_iter().for_each(|process| process.kill("in a crash"));
        files.into_iter().for_each(|files| machine.state().files = files);
    }

    fn cut_from_store(&self, index: usize, millis: u64) {
        let (state, until) = (&mut *self.machines[index].state(), self.now() + millis);
        if !state.is_spared {
            state.cut_from_store_until = state.cut_from_store_until.max(until);
            state.trouble(until);
        }
    }
}
