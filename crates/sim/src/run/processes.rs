//! Starting and stopping nodes and clients.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::{Error, Result};
use fahao_engine::{ClientEngine, Engine, Options};

use super::Director;
use crate::scenario::{Fault, Subject};
use crate::world::{Process, Remote, Role, note};

/// What a node that recovers unattended is configured with: more than any run reserves.
const UNATTENDED_MARGIN: u64 = 1 << 30;

impl Director {
    /// Starts a process on `machine`, unless one runs there.
    pub(super) fn start(self: &Arc<Self>, machine: usize) {
        if self.machines[machine].process().is_some() || self.bars_starts.load(Relaxed) {
            return;
        }
        let (director, process) = (self.clone(), Process::new(self, machine));
        note!(self, "{process} starts");
        process.clone().spawn(async move {
            let role = match machine < director.scenario.nodes {
                true => director.open_node(&process).await,
                false => director.open_client(&process),
            };
            match role {
                Ok(_) if process.is_dead() => {}
                Ok(role) => {
                    *process.role.lock() = Some(role);
                    if std::mem::take(&mut process.machine().state().starts_cold) && !director.is_calm() {
                        return director.call_from_cold(process).await;
                    }
                    // At once, while what the last process here stamped is still in the present.
                    director.call_on(&process);
                }
                Err(error) => {
                    if director.rightly_refuses_folder(&error) {
                        process.machine().state().files.clear();
                    }
                    process.kill(&format!("at its start: {error}"));
                    director.note_error(&error);
                    *director.start_refusal.lock() = error.to_string();
                }
            }
        });
    }

    /// Whether `error` says to empty a data folder that may be another site's, or from before the store was founded anew.
    pub(super) fn rightly_refuses_folder(&self, error: &Error) -> bool {
        let has = |fault| self.scenario.has(fault);
        (has(Fault::OldFiles) || (has(Fault::CopyFolder) && has(Fault::Split)))
            && error.detail().contains("an empty data folder")
    }

    /// What every node's configuration says.
    pub(super) fn options(&self, process: &Arc<Process>) -> Options {
        let declare =
            |options: Options, subject: &Subject| options.declare(subject.name, subject.definition.clone());
        self.scenario.subjects.iter().fold(Options::new().host(process.host()), declare)
    }

    async fn open_node(&self, process: &Arc<Process>) -> Result<Role> {
        let dial = Arc::new(Remote { process: process.clone(), generator: "" });
        let mut options = self.options(process).dial(dial).sources(process.sources());
        options = options.offline_start(self.scenario.offline_start);
        if process.machine().listens {
            options = options.advertise(process.machine.to_string());
        }
        if self.scenario.auto_recover {
            options = options.auto_recover(UNATTENDED_MARGIN);
        }
        if self.specs.iter().any(|spec| spec.definition().workers.is_some())
            && !self.scenario.spares_nodes
            && process.is_struck(12)
        {
            process.is_leaving.store(true, Relaxed);
            options = options.worker(self.dice.between(0, 1));
        }

        let store = process.store();
        Engine::open(options, || Ok(store)).await.map(Role::Node)
    }

    fn open_client(&self, process: &Arc<Process>) -> Result<Role> {
        self.history.lock().clients.push(process.id);
        let engine = ClientEngine::new(Some(process.host()))?;
        engine.hear((self.scenario.start_ms + self.now()) as i64);
        let generators = self.scenario.subjects.iter().zip(&self.specs).map(|(subject, spec)| {
            let grants = Arc::new(Remote { process: process.clone(), generator: subject.name });
            subject.is_lendable().then(|| engine.generator(subject.name, spec.clone(), grants)).transpose()
        });
        let generators = generators.collect::<Result<_>>()?;
        Ok(Role::Client(engine, generators))
    }

    /// Stops a process cleanly, with calls still coming in, and starts its successor.
    pub(super) fn shut_down(self: &Arc<Self>, process: Arc<Process>) {
        let Some(role) = process.role.lock().clone() else { return };
        process.is_leaving.store(true, Relaxed);
        let director = self.clone();
        process.clone().spawn(async move {
            director.call_on(&process);
            let is_copied = director.scenario.has(Fault::OldFiles) && process.is_struck(2);
            let copy = is_copied.then(|| process.machine().state().files.clone());
            let _ = match role {
                Role::Node(engine) => engine.close().await,
                Role::Client(engine, _) => engine.close().await,
            };
            if process.awake().await {
                process.kill("cleanly");
                // The copy names windows that have just been given back, and the store is not there to say so.
                if let Some(files) = copy.filter(|_| !process.machine().state().is_spared) {
                    director.restore(process.machine, files);
                    director.cut_from_store(process.machine, director.some_time());
                }
                director.call_somewhere();
                if director.dice.one_in(2) {
                    director.start(process.machine);
                }
            }
        });
    }

    /// Puts a process that is there to stay on every machine.
    pub(super) fn replace_leavers(self: &Arc<Self>) {
        for (index, machine) in self.machines.iter().enumerate() {
            if let Some(process) = machine.process().filter(|process| process.is_leaving.load(Relaxed)) {
                process.kill("to make way");
            }
            self.start(index);
        }
    }
}
