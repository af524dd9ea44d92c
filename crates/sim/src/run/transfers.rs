//! The operator moves and splits the cluster while it is in use, and runs the command again until it has finished.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::{Error, Result};
use fahao_engine::host::Host;
use fahao_engine::{Engine, Options, Progress, TransferRequest, Transferred, Way};
use fahao_store::{Key, MemoryStore};

use super::Director;
use super::failover::PATIENCE_MS;
use crate::history::Rule;
use crate::scenario::Fault;
use crate::world::{Process, note, sleep};

/// How long after the faults a move or a split must have finished. It allows for two recoveries.
const FINISH_WITHIN_MS: u64 = 120_000;
/// It is also given this many runs, since one run may wait for minutes on a roll call that only the operator can end.
const FINISH_WITHIN_RUNS: u32 = 6;

impl Director {
    pub(super) async fn transfer_at_times(self: Arc<Self>) {
        let (dice, scenario) = (&self.dice, &self.scenario);
        let ways = [(Fault::Move, Way::Move), (Fault::Split, Way::Split)];
        let ways: Vec<_> =
            ways.iter().filter(|(fault, _)| scenario.has(*fault)).map(|(_, way)| *way).collect();
        let rounds = dice.pick(&[1, 1, 2, 3]);
        for _ in 0..rounds {
            sleep(dice.between(50, scenario.length_ms.min(9000) / rounds / 2)).await;
            self.transfer(dice.pick(&ways)).await;
        }
        self.is_transferring.store(false, Relaxed);
    }

    pub(super) async fn transfer(self: &Arc<Self>, mut way: Way) {
        let (dice, nodes) = (&self.dice, &self.machines[..self.scenario.nodes]);
        let from = nodes[dice.index(nodes.len())].state().store;
        let (mut to, mut redirects, mut calm_from) = (self.new_store(), false, None);
        let (mut unopened, mut has_opened, mut calm_runs) = (vec![to], false, 0);
        loop {
            calm_runs += u32::from(self.is_calm());
            let is_late =
                self.is_calm() && self.now() > *calm_from.get_or_insert(self.now()) + FINISH_WITHIN_MS;
            if is_late && calm_runs > FINISH_WITHIN_RUNS {
                let stuck =
                    format!("{way:?} does not finish; the last refusal was: {}", self.start_refusal.lock());
                return self.history.lock().violate(Rule::Resume, stuck);
            }
            // A slip: a second run at the same time, to the same store or to another.
            let rival = (dice.one_in(4) && !self.is_calm()).then(|| {
                let other = if dice.one_in(2) { to } else { self.new_store() };
                unopened.extend((other != to).then_some(other));
                tokio::spawn(self.clone().run_tool(way, from, other, false))
            });
            let ended = self.clone().run_tool(way, from, to, redirects).await;
            if let Some(rival) = rival {
                let _ = rival.await;
            }
            if let Some(named) =
                unopened.iter().find(|other| **other != to && self.is_named_by(from, **other))
            {
                (to, redirects) = (*named, false);
            }
            for opened in unopened.extract_if(.., |store| self.is_opened(*store)) {
                self.switch(way, from, opened);
                has_opened = true;
            }
            let is_final = |error: Error| {
                ["too small", "`fahao upgrade`", "no cluster"].iter().any(|it| error.detail().contains(it))
            };
            let is_pending =
                ["\"begun\"", "\"handed_over\""].iter().any(|it| self.identity_of(from).contains(it));
            if !is_pending && (has_opened || ended.is_some_and(|ended| ended.is_err_and(is_final))) {
                return;
            }
            // A failover lost an earlier, unfinished run, which has now been put back. The refusal says to finish it.
            let stores = 1..=self.database.others.lock().len();
            let mut earlier = stores.filter(|store| ![from, to].contains(store) && !unopened.contains(store));
            if is_pending && let Some(named) = earlier.find(|store| self.is_named_by(from, *store)) {
                way =
                    if self.identity_of(from).contains("\"way\":\"move\"") { Way::Move } else { Way::Split };
                (to, redirects, has_opened) = (named, false, self.is_opened(named));
                unopened.extend((!has_opened).then_some(to));
            }
            // The operator gives up on a target that was never handed over to.
            if self.identity_of(from).contains("\"begun\"") && dice.one_in(6) && self.scenario.servers == 1 {
                (to, redirects) = (self.new_store(), true);
                unopened.push(to);
            }
            if let Some(since) = calm_from {
                self.machines.iter().for_each(|machine| machine.state().cut_from_store_until = 0);
                let refusal = self.start_refusal.lock().clone();
                self.unblock_source(from, &refusal, since).await;
            }
            sleep(dice.spread(1, 1500)).await;
        }
    }

    /// Does what the command's `refusal` tells the operator to, once that has lasted.
    async fn unblock_source(self: &Arc<Self>, from: usize, refusal: &str, since: u64) {
        if refusal.contains("`fahao recover`") && self.now() > since + PATIENCE_MS {
            self.note_recovery(refusal);
            let machine = self.machines.iter().position(|machine| machine.state().store == from);
            self.recover_on(machine.unwrap_or(0), from).await;
        } else if self.scenario.servers > 1 {
            (0..self.scenario.nodes).for_each(|machine| self.start(machine));
            sleep(2000).await;
            // A node that finds only an old primary takes ten seconds to start.
            let until = self.now() + PATIENCE_MS;
            while self.now() < until && self.is_any_node_starting() {
                sleep(500).await;
            }
            self.end_wait(since, Some(refusal)).await;
        }
    }

    /// Recovers a node's new store if that has stopped. It does when it was copied from a server that lacked a grant.
    pub(super) async fn recover_copy(&self, machine: usize) {
        let store = self.machines[machine].state().store;
        if store > 0 && self.identity_of(store).contains("\"halted\":\"") {
            self.note_recovery("a store that was copied has stopped");
            self.recover_on(machine, store).await;
        }
    }

    fn is_any_node_starting(&self) -> bool {
        let mut nodes = self.machines[..self.scenario.nodes].iter().filter_map(|machine| machine.process());
        nodes.any(|process| process.engine().is_none())
    }

    fn new_store(&self) -> usize {
        let others = &mut *self.database.others.lock();
        others.push(MemoryStore::new());
        others.len()
    }

    fn identity_of(&self, store: usize) -> String {
        let primary = || {
            let set = self.database.set.lock();
            set.servers
                .get(set.primary)
                .map_or(self.database.records.clone(), |server| server.records.clone())
        };
        let records =
            store.checked_sub(1).map_or_else(primary, |other| self.database.others.lock()[other].clone());
        let identity = records.get(&Key::new("cluster", "identity"));
        identity.map(|record| String::from_utf8_lossy(&record.value).into()).unwrap_or_default()
    }

    fn is_opened(&self, store: usize) -> bool {
        let identity = self.identity_of(store);
        identity.contains("claim") && !identity.contains("is_filling")
    }

    /// Whether the last transfer from one store goes to the other.
    fn is_named_by(&self, from: usize, to: usize) -> bool {
        let target = self.identity_of(to);
        let claim = target.split("\"claim\":").nth(1).and_then(|rest| rest.get(..34));
        claim.is_some_and(|claim| self.identity_of(from).contains(claim))
    }

    /// A recovery of a server that lacks a finished move or split, and to which no survivor has put that back, is
    /// among what fahao does not promise to survive.
    pub(super) fn note_unwitnessed_transfer(&self) {
        let stores = 1..=self.database.others.lock().len();
        if self.scenario.servers > 1 && stores.into_iter().any(|store| self.is_opened(store)) {
            let history = &mut *self.history.lock();
            let is_whole = history.moves + history.splits == 1 && self.identity_of(0).contains("transfer");
            history.has_unseen_process |= !is_whole;
        }
    }

    /// Runs the command once, in place of some machine's process. `None` if it is killed.
    async fn run_tool(
        self: Arc<Self>,
        way: Way,
        from: usize,
        to: usize,
        redirects: bool,
    ) -> Option<Result<Transferred>> {
        let machine = self.dice.index(self.machines.len());
        self.machines[machine]
            .process()
            .into_iter()
            .for_each(|process| process.kill("for a move or a split"));
        let (tool, director) = (Process::new(&self, machine), self.clone());
        let options = Options::new().host(Host { folder: None, ..tool.host() });
        let watched = tool.clone();
        let progress = Box::new(move |progress: Progress| {
            note!(director, "{watched} has come to {progress:?} with a {way:?} from store {from} to {to}");
            if matches!(progress, Progress::Claimed) {
                let history = &mut *director.history.lock();
                if history.targets.insert(to) {
                    *(if way == Way::Move { &mut history.moves } else { &mut history.splits }) += 1;
                }
            }
            match (watched.is_struck(8), director.dice.one_in(2)) {
                (true, true) => watched.kill("half-way"),
                (true, false) => watched.machine().state().pause(director.now(), director.some_time()),
                (false, _) => {}
            }
        });
        let (source, target) = (tool.connect(from), tool.connect(to));
        let request = TransferRequest { way, redirects, progress };
        let ended = tool
            .ask(async move { Engine::transfer(options, || Ok(source), || Ok(target), request).await })
            .await;
        tool.kill(&format!("with {ended:?}"));
        // The command is a node, even on a client's machine, and a roll call may wait for it.
        self.history.lock().has_lost_node = true;
        if let Some(Err(error)) = &ended {
            self.note_error(error);
            *self.start_refusal.lock() = error.to_string();
        }
        ended
    }

    /// Gives nodes the new store's URL. After a move they keep their data folders, and restart when they happen to.
    fn switch(self: &Arc<Self>, way: Way, from: usize, to: usize) {
        let (nodes, dice) = (&self.machines[..self.scenario.nodes], &self.dice);
        let mut own: Vec<_> = (0..nodes.len()).filter(|index| nodes[*index].state().store == from).collect();
        if way == Way::Split {
            // The old site keeps a node.
            own = own.split_off(own.len().saturating_sub(1).max(1).min(own.len()));
        }
        for index in own {
            let (machine, process) = (&nodes[index], nodes[index].process());
            machine.state().store = to;
            if way == Way::Split {
                process.into_iter().for_each(|process| process.kill("to serve another site"));
                let state = &mut *machine.state();
                (state.site, state.files, state.old_files) = (to, Default::default(), None);
            } else if let Some(process) = process {
                process.is_leaving.store(true, Relaxed);
                if dice.one_in(2) {
                    self.shut_down(process);
                }
            }
            self.start(index);
        }
    }
}
