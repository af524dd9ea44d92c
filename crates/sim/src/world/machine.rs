//! What outlives a process: a machine's clocks, its data folder and its cables.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use fahao_engine::host::{Clock, Folder};
use parking_lot::{Mutex, MutexGuard};

use super::replicas::MAX_SERVERS;
use super::{Process, note};
use crate::dice::Dice;
use crate::scenario::Scenario;

pub(crate) type Files = BTreeMap<String, File>;

#[derive(Clone)]
pub(crate) struct File {
    pub(crate) bytes: Vec<u8>,
    birth: u64,
}

pub(crate) struct Machine {
    state: Mutex<State>,
    /// Microseconds that its clocks count in a true millisecond.
    rate: u64,
    pub(crate) has_folder: bool,
    pub(crate) listens: bool,
}

/// Times are true ones.
#[derive(Default)]
pub(crate) struct State {
    pub(crate) process: Option<Arc<Process>>,
    /// The store that its node is configured with, and that store's site. Both count from 0.
    pub(crate) store: usize,
    pub(crate) site: usize,
    pub(crate) files: Files,
    /// The files as they once were.
    pub(crate) old_files: Option<Files>,
    /// How many files have been created.
    births: u64,
    pub(crate) wall_offset_us: i64,
    /// The sum of all steps of the wall clock, either way.
    pub(crate) stepped_ms: u64,
    pub(crate) boots: u64,
    pub(crate) booted_at: u64,
    pub(crate) paused_until: u64,
    /// The pauses of this boot that its elapsed clock did not count.
    pub(crate) frozen_ms: u64,
    /// Its next process loses the store as soon as it has started.
    pub(crate) starts_cold: bool,
    pub(crate) cut_from_store_until: u64,
    pub(crate) cut_from_server_until: [u64; MAX_SERVERS as usize],
    pub(crate) cut_from_peers_until: u64,
    /// When the effect of the last pause or store fault ends.
    pub(crate) troubled_until: u64,
    /// Spared all faults, so that it can bear witness to a loss.
    pub(crate) is_spared: bool,
}

impl State {
    /// The file of that name, which is created if it is missing.
    fn open(&mut self, name: &str) -> &mut Vec<u8> {
        self.births += 1;
        &mut self.files.entry(name.into()).or_insert(File { bytes: Vec::new(), birth: self.births }).bytes
    }

    /// Copies `files` into the data folder, over those of the same names.
    pub(crate) fn copy_in(&mut self, files: Files) {
        files.into_iter().for_each(|(name, file)| *self.open(&name) = file.bytes);
    }

    pub(crate) fn trouble(&mut self, until: u64) {
        self.troubled_until = self.troubled_until.max(until);
    }

    pub(crate) fn pause(&mut self, now: u64, millis: u64) {
        self.paused_until = self.paused_until.max(now) + millis;
        self.trouble(self.paused_until);
    }
}

impl Machine {
    pub(super) fn new(dice: &Dice, scenario: &Scenario) -> Self {
        Self {
            state: Mutex::default(),
            rate: 1000 - scenario.drift + dice.between(0, 2) * scenario.drift,
            has_folder: !dice.one_in(8),
            listens: !dice.one_in(6),
        }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(crate) fn process(&self) -> Option<Arc<Process>> {
        self.state().process.clone()
    }
}

impl Process {
    /// The true time of a clock read, which is a place where the process may stop for a while, or for good.
    ///
    /// The code after the read runs at once, but sees the time at which the pause ends, and nothing that it does
    /// leaves the process before then.
    fn read_time(&self) -> (u64, MutexGuard<'_, State>) {
        let (world, now) = (&self.world, self.world.now());
        world.step(now);
        if self.is_struck(world.scenario.odds.clock_read) {
            if world.dice.one_in(5) && !world.scenario.spares_nodes {
                self.kill("in a clock read");
            } else {
                let millis = world.some_time();
                note!(world, "{self} pauses for {millis} ms in a clock read");
                self.machine().state().pause(now, millis);
            }
        }
        let state = self.machine().state();
        (now.max(state.paused_until), state)
    }
}

impl Clock for Process {
    fn wall_us(&self) -> i64 {
        let (now, state) = self.read_time();
        (self.world.scenario.start_ms * 1000 + now * self.machine().rate) as i64 + state.wall_offset_us
    }

    fn elapsed_us(&self) -> u64 {
        const BOOT_US: u64 = 20_000_000;
        let (now, state) = self.read_time();
        BOOT_US + now.saturating_sub(state.booted_at + state.frozen_ms) * self.machine().rate
    }
}

impl Folder for Process {
    fn read(&self, name: &str) -> Option<Vec<u8>> {
        self.machine().state().files.get(name).map(|file| file.bytes.clone())
    }

    fn write(&self, name: &str, mut bytes: &[u8]) -> io::Result<()> {
        let world = &self.world;
        if self.is_dead() {
            return Ok(());
        }
        let mut result = Ok(());
        if self.is_struck(world.scenario.odds.file_write) {
            bytes = &bytes[..world.dice.pick(&[0, 0, bytes.len() / 2, bytes.len()])];
            match world.dice.one_in(2) && !world.scenario.spares_nodes {
                true => self.kill("in a file write"),
                false => result = Err(io::ErrorKind::StorageFull.into()),
            }
        }
        note!(world, "{self} writes {name}: {} {result:?}", String::from_utf8_lossy(bytes).trim_end());
        let state = &mut *self.machine().state();
        if world.dice.one_in(4) {
            state.old_files = Some(state.files.clone());
        }
        let file = state.open(name);
        file.resize(file.len().max(bytes.len()), 0);
        file[..bytes.len()].copy_from_slice(bytes);
        result
    }

    fn remove(&self, name: &str) -> io::Result<()> {
        let odds = self.world.scenario.odds.file_write;
        // A worker file is removed only after a write has failed, when the disk is likely to fail again.
        if self.is_struck(if name.starts_with("worker-") { 2 } else { odds }) {
            if self.world.dice.one_in(4) && !self.world.scenario.spares_nodes {
                self.kill("before a file is removed");
            }
            return Err(io::ErrorKind::ReadOnlyFilesystem.into());
        }
        if self.is_dead() {
            return Err(io::ErrorKind::ReadOnlyFilesystem.into());
        }
        self.machine().state().files.remove(name);
        Ok(())
    }

    fn list(&self) -> Vec<String> {
        self.machine().state().files.keys().cloned().collect()
    }

    fn birth(&self, name: &str) -> Option<String> {
        self.machine().state().files.get(name).map(|file| file.birth.to_string())
    }

    fn lock_identity(&self) -> Option<String> {
        Some(format!("boot {} of machine {}", self.machine().state().boots, self.machine))
    }
}
