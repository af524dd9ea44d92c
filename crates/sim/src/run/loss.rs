//! A store that goes back, within the limits of what fahao promises: either some node that saw a lost write
//! reaches the store within the three quiet seconds, or the operator recovers it before any node starts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fahao_engine::{Engine, Way};
use fahao_store::{Key, Record, Store};

use super::Director;
use crate::history::Rule;
use crate::world::{Process, Write, note, sleep};

type Backup = BTreeMap<Key, Record>;

impl Director {
    pub(super) async fn lose_writes(self: Arc<Self>) {
        self.lose_and_recover().await;
        self.machines.iter().for_each(|machine| machine.state().is_spared = false);
        self.bars_starts.store(false, Relaxed);
        if self.history.lock().loss.is_some() {
            self.repeat_raises().await;
        }
        self.is_losing.store(false, Relaxed);
    }

    async fn lose_and_recover(self: &Arc<Self>) {
        let (dice, database) = (&self.dice, &self.database);
        sleep(dice.spread(10, 2500)).await;
        let (backup, kept) = match dice.one_in(5) {
            true => (Backup::new(), 0),
            false => (database.records.backup(), database.log.lock().len()),
        };
        self.logbook.lock().backup_at = if backup.is_empty() { 0 } else { self.now() };
        // A source may share a server with the store, and so its fate.
        let shares_fate = dice.one_in(2);
        let saved = self
            .sources
            .lock()
            .iter()
            .map(|it| if backup.is_empty() { 0 } else { it.last })
            .collect::<Vec<_>>();
        let splits = self.scenario.has(crate::scenario::Fault::Split);
        if splits {
            self.transfer(Way::Split).await;
        }
        sleep(dice.between(50, 2000)).await;
        if shares_fate {
            self.sources.lock().iter_mut().zip(saved).for_each(|(counter, saved)| counter.last = saved);
        }
        let lost = database.log.lock()[kept..].to_vec();
        match dice.one_in(6) && !splits {
            true => self.restore_while_down(backup, &lost).await,
            false => self.go_back_while_up(backup, &lost).await,
        }
        (0..4).for_each(|_| self.call_somewhere());
    }

    /// With no node left to notice, the operator runs the recovery before starting any.
    async fn restore_while_down(self: &Arc<Self>, backup: Backup, lost: &[Write]) {
        // A scrambling key that nobody holds is gone for good, and no node that declares its generator will start.
        let mut scrambled = self.scenario.subjects.iter().filter(|subject| subject.is_scrambled());
        if scrambled.any(|subject| !backup.contains_key(&Key::new("generators", subject.name))) {
            return;
        }
        let nodes = &self.machines[..self.scenario.nodes];
        nodes.iter().filter_map(|machine| machine.process()).for_each(|node| node.kill("for a restore"));
        self.bars_starts.store(true, Relaxed);
        if backup.is_empty() && self.dice.one_in(2) {
            nodes.iter().for_each(|machine| machine.state().files.clear());
        }
        self.database.fail_over(backup);
        self.note_loss(lost, &[]);
        for (index, machine) in nodes.iter().enumerate() {
            machine.state().is_spared = true;
            // Each data folder's identity is adopted in turn.
            while self.recover_store(index).await.is_none_or(|recovered| recovered.is_err()) {
                sleep(500).await;
            }
        }
    }

    async fn go_back_while_up(self: &Arc<Self>, backup: Backup, lost: &[Write]) {
        let (dice, database) = (&self.dice, &self.database);
        // One node may be replaced just then, by one that remembers nothing.
        let replaced = dice.one_in(3).then(|| dice.index(self.scenario.nodes));
        if let Some(machine) = replaced.map(|index| &self.machines[index]) {
            machine.process().into_iter().for_each(|node| node.kill("to be replaced"));
            machine.state().files.clear();
        }
        let survivors = self.sound_nodes();
        // Only in format 1 does a lost report stop the cluster.
        let is_format_1 = survivors.iter().all(|(_, engine)| engine.status().format == 1)
            && self.scenario.format == crate::scenario::Format::Released
            && !self.scenario.has(crate::scenario::Fault::Upgrade);
        let is_evidence = |key: &Key| {
            ["counters/", "dense/", "workers/"].iter().any(|it| key.namespace.starts_with(it))
                || (key.namespace == "nodes" && is_format_1)
        };
        let saw_loss = |node: &Process| {
            lost.iter().any(|it| it.process == node.id && it.is_known && is_evidence(&it.key))
        };
        let splits = self.history.lock().splits;
        let is_witness = |(node, engine): &&(Arc<Process>, Engine)| {
            saw_loss(node) && (splits == 0 || engine.status().site.is_some())
        };
        let Some((witness, engine)) = survivors.iter().find(is_witness) else { return };

        // A new node learns of a failover from the report of a node that has not yet met the new server.
        if !backup.contains_key(&Key::new("nodes", engine.status().node)) {
            self.bars_starts.store(true, Relaxed);
            let processes = self.machines.iter().filter_map(|machine| machine.process());
            processes.filter(|it| it.role.lock().is_none()).for_each(|it| it.kill("before it has started"));
        }
        match backup.is_empty() && dice.one_in(2) {
            // A flush breaks no connection.
            true => database.records.restore(backup),
            false => database.fail_over(backup),
        }
        self.note_loss(lost, &survivors.iter().map(|(node, _)| node.id).collect::<Vec<_>>());
        for (node, _) in &survivors {
            node.machine().state().pause(self.now(), if dice.one_in(2) { dice.between(1, 1800) } else { 0 });
        }

        replaced.into_iter().for_each(|index| self.start(index));

        let deadline = self.now() + 2900;
        while !self.is_halted().await {
            if self.now() > deadline {
                return self
                    .history
                    .lock()
                    .violate(Rule::Halt, format!("{witness} did not stop the cluster"));
            }
            sleep(100).await;
        }
        self.bars_starts.store(false, Relaxed);
        database.reconnects_unseen.store(dice.one_in(2), Relaxed);
        self.recover_if_halted().await;
        if self.scenario.auto_recover {
            sleep(3500).await;
        }
    }

    fn note_loss(&self, lost: &[Write], survivors: &[u64]) {
        note!(self, "the store goes back by {} writes, and processes {survivors:?} are sound", lost.len());
        self.faults.fetch_add(1, Relaxed);
        let history = &mut *self.history.lock();
        history.loss = Some(history.moment());
        history.freed.retain(|(_, editor, _)| survivors.contains(editor));
    }

    /// The nodes that are in good health, which are spared from now on.
    fn sound_nodes(&self) -> Vec<(Arc<Process>, Engine)> {
        let sound = self.machines.iter().filter(|machine| {
            machine.state().troubled_until + 250 < self.now() || machine.state().troubled_until == 0
        });
        let sound = sound.filter_map(|machine| machine.process()).filter(|it| !it.is_leaving.load(Relaxed));
        let sound = sound.filter(|node| node.store == 0);
        let sound: Vec<_> = sound.filter_map(|node| Some((node.clone(), node.engine()?))).collect();
        sound.iter().for_each(|(node, _)| node.machine().state().is_spared = true);
        sound
    }

    pub(super) async fn is_halted(&self) -> bool {
        let identity =
            self.database.records.read(&[Key::new("cluster", "identity")]).await.unwrap_or_default();
        identity
            .iter()
            .flatten()
            .any(|record| String::from_utf8_lossy(&record.value).contains("\"halted\":\""))
    }
}
