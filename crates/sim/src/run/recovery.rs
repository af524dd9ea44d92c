//! The operator after a loss, who does what the manual says and knows no more than an operator could.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::{ErrorKind, Result};
use fahao_engine::host::Host;
use fahao_engine::{CounterAction, CounterOp, Engine, RecoveryOptions, RecoveryPlan};

use super::Director;
use super::counter_code::PAIR;
use crate::history::{Ask, Way};
use crate::scenario::Kind;
use crate::world::{Process, note, sleep};

/// What the operator can look up afterwards.
#[derive(Default)]
pub(super) struct Logbook {
    /// When the backup was made.
    pub(super) backup_at: u64,
    /// When numbers were asked for, or jumped over, and how many.
    pub(super) demand: Vec<(u64, u64)>,
    /// Every command that set a counter, whether or not it was answered.
    pub(super) raises: Vec<Raise>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Raise {
    pub(super) subject: usize,
    /// One of a dense sequence's keys. The generator's own counter is raised by an `advance`.
    pub(super) key: Option<u8>,
    pub(super) action: CounterAction,
}

fn proposed(plan: RecoveryPlan) -> RecoveryOptions {
    let mut options = RecoveryOptions::from(Some(plan.margin));
    options.margins = plan.margins;
    // No site is restored from another's backup, so a disputed store is that of the site which it names first.
    options.site = plan.sites.into_iter().next();
    options
}

impl Director {
    /// The lost time and the peak of demand, for the plan.
    fn what_was_lost(&self) -> RecoveryOptions {
        let (logbook, mut options) = (self.logbook.lock(), RecoveryOptions::default());
        let second_from = |from: u64| {
            logbook.demand.iter().filter(|(at, _)| (from..from + 1000).contains(at)).map(|it| it.1).sum()
        };
        options.rate = logbook.demand.iter().map(|(at, _)| second_from(*at)).chain([1]).max();
        options.lost = Some(Duration::from_millis(self.now() - logbook.backup_at));
        options
    }

    /// Runs `fahao recover` where it is needed: on a node, or on the store if no node will start.
    pub(super) async fn recover_if_halted(self: &Arc<Self>) {
        // An unattended recovery refuses a margin that would use up a short counter.
        let has_short_counter = self.scenario.subjects.iter().any(|it| it.definition.max.is_some());
        let is_unattended = self.scenario.auto_recover && !has_short_counter;
        if is_unattended || self.history.lock().loss.is_none() || !self.is_halted().await {
            return;
        }
        let mut spared = self.machines.iter().filter(|machine| machine.state().is_spared);
        let node = spared.find_map(|machine| machine.process()).or_else(|| self.some_node());
        let node = node.filter(|node| node.store == 0);
        let recovered = match node.and_then(|node| Some((node.engine()?, node))) {
            Some((engine, node)) => self.recover_through(engine, &node).await,
            None => self.recover_store(0).await,
        };
        note!(self, "the recovery ends: {recovered:?}");
    }

    pub(super) async fn recover_through(&self, engine: Engine, node: &Arc<Process>) -> Option<Result<()>> {
        let lost = self.what_was_lost();
        let recovered = node
            .ask(async move { engine.recover_with(proposed(engine.plan_recovery(lost).await?)).await })
            .await;
        self.note_unwitnessed_transfer();
        recovered
    }

    pub(super) async fn recover_store(&self, machine: usize) -> Option<Result<()>> {
        self.recover_on(machine, 0).await
    }

    /// It uses the machine's data folder if that belongs with `store`.
    pub(super) async fn recover_on(&self, machine: usize, store: usize) -> Option<Result<()>> {
        self.machines[machine].process().into_iter().for_each(|process| process.kill("for a recovery"));
        let (tool, lost) = (Process::new(self, machine), self.what_was_lost());
        let host = || Host { folder: tool.host().folder.filter(|_| tool.store == store), ..tool.host() };
        let options =
            || if tool.store == store { self.options(&tool) } else { self.options(&tool).host(host()) };
        let (to_plan, to_recover, store) = (options(), options(), tool.connect(store));
        let recover = async move {
            let planned_on = store.clone();
            let plan = Engine::plan_store_recovery(to_plan, || Ok(planned_on), lost).await?;
            Engine::recover_store(to_recover, || Ok(store), proposed(plan)).await
        };
        let recovered = tool.ask(recover).await;
        self.note_unwitnessed_transfer();
        tool.kill(&format!("with the recovery: {recovered:?}"));
        recovered
    }

    /// Repeats every raise since the backup, with callers coming in between. Then it may lift the margins.
    pub(super) async fn repeat_raises(self: &Arc<Self>) {
        self.sweep_lost_numbers().await;
        let raises = self.logbook.lock().raises.clone();
        for raise in raises {
            if !self
                .insist(
                    raise.subject,
                    move |director, engine| async move { director.raise(&engine, raise).await },
                )
                .await
            {
                return;
            }
        }
        for (subject, about) in self.scenario.subjects.iter().enumerate() {
            if !about.is_sequence() || about.resets() || about.has_source() || !self.dice.one_in(3) {
                continue;
            }
            for raise in self.true_counters(subject) {
                if !self
                    .insist(
                        subject,
                        move |director, engine| async move { director.raise(&engine, raise).await },
                    )
                    .await
                {
                    return;
                }
            }
            let name = about.name;
            self.insist(subject, move |_, engine| engine.lift(name)).await;
        }
    }

    /// Draws many numbers, since those that a lost process issued lie far apart, at the start of each reservation.
    async fn sweep_lost_numbers(self: &Arc<Self>) {
        let subject = self.dice.index(self.scenario.subjects.len());
        let about = &self.scenario.subjects[subject];
        if about.is_sequence() && !about.is_scrambled() && !about.resets() && self.dice.one_in(2) {
            self.start(0);
            sleep(1000).await;
            let ask =
                Ask { subject, count: 4000, key: about.keys()[0], idempotency_key: None, way: Way::Plain };
            if let Some(node) = self.some_node() {
                node.ask(self.clone().call(node.clone(), ask)).await;
            }
        }
    }

    /// The highest number of each counter that was ever asked, as the callers' own databases have it.
    fn true_counters(&self, subject: usize) -> Vec<Raise> {
        let calls = &self.history.lock().calls;
        let raise = |key| {
            let asked = calls.iter().filter(|call| (call.ask.subject, call.ask.key) == (subject, key));
            let highest = asked.map(|call| call.ids.last().map_or(0, |id| id.raw as u64)).max()?;
            Some(Raise { subject, key, action: CounterAction::Raise(highest) })
        };
        self.scenario.subjects[subject]
            .keys()
            .iter()
            .copied()
            .chain([Some(PAIR[0])])
            .filter_map(raise)
            .collect()
    }

    /// Gives a command until some node carries it out, or refuses it for good. False if none does in time.
    async fn insist<F>(self: &Arc<Self>, subject: usize, command: impl Fn(Arc<Self>, Engine) -> F) -> bool
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        for _ in 0..20 {
            (0..self.machines.len()).for_each(|machine| self.start(machine));
            sleep(self.dice.spread(20, 600)).await;
            self.call_everywhere(subject).await;
            let first_site = self.some_node().filter(|node| node.site == 0);
            let Some((engine, node)) = first_site.and_then(|node| Some((node.engine()?, node))) else {
                continue;
            };
            let done = node.ask(command(self.clone(), engine)).await;
            note!(self, "{node} ends a command after the recovery: {done:?}");
            if done.is_some_and(|done| {
                !done.is_err_and(|it| it.is_retryable() || it.kind() == ErrorKind::NotFound)
            }) {
                self.call_everywhere(subject).await;
                return true;
            }
        }
        false
    }

    pub(super) async fn raise(&self, engine: &Engine, Raise { subject, key, action }: Raise) -> Result<()> {
        let about = &self.scenario.subjects[subject];
        match action {
            CounterAction::Raise(above) if about.kind != Kind::Dense => {
                engine.advance(about.name, above).await
            }
            _ => {
                let op = CounterOp { key: key.map(|key| vec![key]), action };
                engine.generator(about.name).await?.counters(vec![op]).await.remove(0).map(drop)
            }
        }
    }

    /// Does what the refusal of a source that went back says: raises it, and lifts the refusal.
    pub(super) async fn clear_source(self: &Arc<Self>, subject: usize) {
        {
            let counter = &mut self.sources.lock()[subject];
            counter.last = counter.highest;
        }
        if let Some((engine, node)) = self.some_node().and_then(|node| Some((node.engine()?, node))) {
            let name = self.scenario.subjects[subject].name;
            node.ask(async move { engine.lift(name).await }).await;
        }
    }
}
