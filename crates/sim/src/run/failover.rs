//! Promotions of replicas that lag, with the old primary dead or alive, and the operator's part afterwards.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fahao_store::Replicas;
use parking_lot::MutexGuard;

use super::Director;
use crate::history::Rule;
use crate::world::{ReplicaSet, note, sleep};

/// How long the operator lets a wait go on before doing what its message says.
pub(super) const PATIENCE_MS: u64 = 20_000;

impl Director {
    fn set(&self) -> MutexGuard<'_, ReplicaSet> {
        let mut set = self.database.set.lock();
        set.replicate(self.now());
        set
    }

    pub(super) async fn fail_over(self: Arc<Self>) {
        let (dice, scenario) = (&self.dice, &self.scenario);
        // It takes three promotions to bring a lost reply back to a server that has granted its numbers again.
        let rounds =
            dice.pick(if scenario.odds.idempotency_key == 2 { &[1, 2, 3, 3] } else { &[1, 1, 2, 3] });
        let some_time = || dice.spread(5, scenario.length_ms / rounds / 2);
        sleep(dice.between(100, 2500)).await;
        for _ in 0..rounds {
            let old = self.set().primary;
            self.promote_one(some_time()).await;
            sleep(some_time()).await;
            if dice.one_in(3) {
                self.call_off(old);
            }
            for index in
                (0..scenario.servers).filter(|_| dice.one_in(2) || scenario.replicas == Replicas::Synchronous)
            {
                self.rejoin(index);
            }
            sleep(some_time()).await;
        }
        while !self.is_calm() {
            sleep(100).await;
        }
        self.machines.iter().for_each(|machine| machine.state().cut_from_server_until = Default::default());
        sleep(dice.spread(1, 3000)).await;
        (0..scenario.servers).for_each(|index| self.rejoin(index));
        self.set().servers.iter_mut().for_each(|server| server.stalled_until = 0);
        self.is_losing.store(false, Relaxed);
    }

    /// Undoes a promotion with `replicas=all`: the promoted server is reloaded from the `old` primary, which has been
    /// waiting for it.
    fn call_off(&self, old: usize) {
        let mut set = self.set();
        let new = set.primary;
        let last = set.servers[old].log.last().cloned();
        if new == old || !set.servers[old].takes_writes() || !last.is_some_and(|last| last.awaits(new)) {
            return;
        }
        note!(self, "the promotion of server {} is called off", new + 1);
        let history = &mut *self.history.lock();
        history.has_unseen_process |=
            set.lacks(old).iter().any(|commit| commit.is_by_stranger_to(&set.servers[old]));
        (history.was_called_off, history.may_forget_keys, set.primary) = (true, true, old);
        set.rejoin(new);
    }

    fn rejoin(&self, index: usize) {
        note!(self, "server {} rejoins", index + 1);
        self.set().rejoin(index);
        self.trouble_all();
    }

    /// Nodes that are busy with a failover may be late to hear of an `advance`.
    fn trouble_all(&self) {
        self.machines.iter().for_each(|machine| machine.state().trouble(u64::MAX / 2));
    }

    async fn promote_one(&self, lag_ms: u64) {
        let (dice, scenario) = (&self.dice, &self.scenario);
        let old = self.set().primary;
        let new = (old + 1 + dice.index(scenario.servers - 1)) % scenario.servers;
        // A cluster whose founding has reached no replica has nothing to fail over.
        while !String::from_utf8_lossy(
            &self.set().servers[new].value(&fahao_store::Key::new("cluster", "identity")),
        )
        .contains("term")
        {
            if self.is_calm() {
                return;
            }
            sleep(100).await;
        }
        self.trouble_all();
        for index in
            (0..scenario.servers).filter(|index| if *index == new { !dice.one_in(5) } else { dice.one_in(2) })
        {
            note!(self, "server {} stalls", index + 1);
            self.set().servers[index].stalled_until = self.now() + lag_ms + dice.pick(&[1, 1, 5000]);
        }
        // One side of a partition keeps the old primary, and the other gets the new.
        let is_split = dice.one_in(2);
        let cut = |is_before_lag: bool| {
            for (index, machine) in
                self.machines.iter().enumerate().filter(|_| is_split && (!is_before_lag || dice.one_in(4)))
            {
                let (from, until) =
                    (dice.pick(&[old, new]), self.now() + dice.spread(200, 2 * scenario.length_ms));
                note!(self, "machine {index} is cut from server {} until {until}", from + 1);
                machine.state().cut_from_server_until[from] = until;
            }
        };
        cut(true);
        sleep(lag_ms).await;
        cut(false);

        self.faults.fetch_add(1, Relaxed);
        let is_synchronous = scenario.replicas == Replicas::Synchronous;
        let set = &mut *self.set();
        if dice.one_in(12) {
            note!(self, "server {} restarts", old + 1);
            return set.restart(old);
        }
        if scenario.replicas == Replicas::All && dice.one_in(10) && set.servers[new].log.len() > 30 {
            note!(self, "server {} is reloaded", new + 1);
            set.reload(new, dice.index(20));
        }
        if set.servers[new].is_down {
            set.restart(new);
        }
        set.servers[old].is_down = is_synchronous || dice.one_in(if is_split { 4 } else { 2 });
        note!(
            self,
            "server {} is promoted, {} commits behind; the old one is down: {}",
            new + 1,
            set.lacks(new).len(),
            set.servers[old].is_down
        );
        let history = &mut *self.history.lock();
        // A server that missed a whole term cannot tell which of its idempotency keys were ever answered.
        history.may_forget_keys |= history.promotions > 0 && !set.servers[new].has_term_of(&set.servers[old]);
        history.promotions += 1;
        set.promote(new);
    }

    /// Does what a wait that has lasted tells the operator to.
    pub(super) async fn end_long_wait(self: &Arc<Self>, since: u64) {
        self.end_wait(since, None).await
    }

    /// As `end_long_wait`, for a wait that a command was `told` of.
    pub(super) async fn end_wait(self: &Arc<Self>, since: u64, told: Option<&str>) {
        let own = self.some_node().filter(|node| node.store == 0);
        let Some((engine, node)) = own.and_then(|node| Some((node.engine()?, node))) else {
            let refusal = std::mem::take(&mut *self.start_refusal.lock());
            let is_needed = self.machines[0].state().store == 0
                && self.machines[0].process().is_none_or(|it| it.engine().is_none());
            if is_needed && refusal.contains("`fahao recover`") && self.now() > since + PATIENCE_MS {
                self.note_recovery(&refusal);
                self.recover_store(0).await;
                self.start_refusal.lock().clear();
            }
            return;
        };
        let status = engine.status();
        let waiting = told
            .map(String::from)
            .or(status.failover.waiting)
            .filter(|_| self.now() > since + PATIENCE_MS)
            .unwrap_or_default();
        if let Some((_, server)) = waiting.split_once("`fahao excuse ") {
            let server = server[..1].to_owned();
            // The message asks whether the server has been promoted, and a node may have been granted something there.
            if std::mem::take(&mut self.history.lock().was_called_off) {
                self.note_recovery(&waiting);
                if !matches!(self.recover_through(engine.clone(), &node).await, Some(Ok(()))) {
                    self.history.lock().was_called_off = true;
                    return;
                }
            }
            note!(self, "the operator excuses server {server}");
            node.ask(async move { engine.excuse(&server).await }).await;
        } else if waiting.contains("`fahao recover`") || status.halted.is_some() {
            self.note_recovery(&waiting);
            let recovered = self.recover_through(engine, &node).await;
            note!(self, "the recovery ends: {recovered:?}");
        }
    }

    /// A failover needs the operator only if some node has died, or the new server is very far behind.
    pub(super) fn note_recovery(&self, reason: &str) {
        let history = &mut *self.history.lock();
        // A node remembers the seats that have gone for ten minutes.
        let is_far_behind = self.now() > 600_000;
        if !history.has_lost_node && !history.has_unseen_process && !is_far_behind {
            history.violate(Rule::Halt, format!("every node survived the failover, yet: {reason}"));
        }
        history.loss.get_or_insert(1);
        history.is_loss_undated = true;
        history.freed.clear();
    }
}
