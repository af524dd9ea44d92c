//! The director: starts the machines, mixes calls with faults, then ends the faults and sees service resume.

mod admin;
mod anew;
mod calls;
mod counter_code;
mod failover;
mod faults;
mod loss;
mod processes;
mod recovery;
mod transfers;

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use fahao_core::{Definition, ErrorKind, Spec};
use parking_lot::Mutex;

use self::recovery::Logbook;
use crate::history::{Ask, Rule, Way};
use crate::scenario::{Fault, Kind};
use crate::world::{World, note, sleep};

/// How long after the last fault everything must serve again. It allows for two recoveries.
const RESUME_WITHIN_MS: u64 = 40_000;

pub(crate) struct Director {
    world: Arc<World>,
    pub(crate) specs: Vec<Spec>,
    /// Each subject's definition, as the operator last wanted it.
    wanted: Mutex<Vec<Definition>>,
    /// Edits that were begun and have not succeeded.
    open_edits: AtomicU64,
    logbook: Mutex<Logbook>,
    is_losing: AtomicBool,
    is_transferring: AtomicBool,
    /// A node that started now could not know that the store has gone back.
    bars_starts: AtomicBool,
    /// Why the last process that did not start did not.
    start_refusal: Mutex<String>,
}

impl Deref for Director {
    type Target = Arc<World>;

    fn deref(&self) -> &Arc<World> {
        &self.world
    }
}

impl Director {
    pub(crate) fn new(world: Arc<World>) -> Arc<Self> {
        let wanted: Vec<_> = world.scenario.subjects.iter().map(|it| it.definition.clone()).collect();
        Arc::new(Self {
            specs: wanted.iter().map(|it| it.compile().expect("scenarios have sound definitions")).collect(),
            wanted: wanted.into(),
            world,
            open_edits: 0.into(),
            logbook: Mutex::default(),
            is_losing: false.into(),
            is_transferring: false.into(),
            bars_starts: false.into(),
            start_refusal: Mutex::default(),
        })
    }

    pub(crate) async fn run(self: &Arc<Self>) {
        let (scenario, dice) = (&self.scenario, &self.dice);
        note!(self, "{scenario:?}");
        (0..self.machines.len()).for_each(|machine| self.start(machine));
        if scenario.has(Fault::Loss) {
            self.is_losing.store(true, Relaxed);
            tokio::spawn(self.clone().lose_writes());
        }
        if scenario.has(Fault::Failover) {
            self.is_losing.store(true, Relaxed);
            tokio::spawn(self.clone().fail_over());
        }
        // Where the store goes back, a split comes between the backup and the restore.
        if (scenario.has(Fault::Move) || scenario.has(Fault::Split)) && !scenario.has(Fault::Loss) {
            self.is_transferring.store(true, Relaxed);
            tokio::spawn(self.clone().transfer_at_times());
        }
        for _ in 0..scenario.steps {
            let mean = scenario.length_ms / scenario.steps;
            sleep(if dice.one_in(2) { dice.spread(1, mean) } else { dice.between(1, 3 * mean) }).await;
            let machine = dice.index(self.machines.len());
            if !scenario.faults.is_empty() && dice.one_in(3) {
                self.strike(dice.pick(&scenario.faults), machine);
            }
            self.start(machine);
            if scenario.subjects[0].kind == Kind::Dense && dice.one_in(12) {
                self.crowd();
            }
            for _ in 0..dice.pick(&[1, 1, 1, 2, 3]) {
                self.call_somewhere();
            }
        }
        self.calm_down();
        note!(self, "the faults end");
        if let Err(stuck) = self.resume().await {
            self.history.lock().violate(Rule::Resume, stuck);
        }
        if scenario.eve_ms > 0 {
            sleep(scenario.eve_ms + scenario.length_ms).await;
            self.call_everywhere(0).await;
        }
        for process in self.machines.iter().filter_map(|machine| machine.process()) {
            if let Some(reason) = process.engine().and_then(|engine| engine.status().halted) {
                self.note_halt(&reason);
            }
            process.kill("with the run");
        }
    }

    /// Sees that every machine can issue from every generator, and that every idempotent call gets its IDs.
    async fn resume(self: &Arc<Self>) -> Result<(), String> {
        while self.is_losing.load(Relaxed) || self.is_transferring.load(Relaxed) {
            sleep(250).await;
        }
        if self.history.lock().violation.is_some() {
            return Ok(());
        }
        for machine in &self.machines {
            let state = &mut *machine.state();
            (state.cut_from_store_until, state.cut_from_peers_until) = (0, 0);
        }
        let last_pause = self.machines.iter().map(|machine| machine.state().paused_until).max().unwrap_or(0);
        let calm_from = last_pause.max(self.now()) + self.scenario.longest_ms.min(5000);
        // A node that has changed its worker number waits for the next tick. That takes two if its stamps are ahead of
        // the wall clock, and longer still on a clock that runs slow. One more is allowed for getting the number.
        let ticks = self
            .scenario
            .subjects
            .iter()
            .filter_map(|it| fahao_core::parse_duration(it.definition.tick.as_ref()?).ok());
        let tick_ms = ticks.max().unwrap_or_default().as_millis() as u64;
        let tick_wait_ms = tick_ms + 2 * tick_ms * 1000 / (1000 - self.scenario.drift);
        let deadline =
            calm_from + tick_wait_ms.max(RESUME_WITHIN_MS * if self.scenario.servers > 1 { 2 } else { 1 });

        let mut asks = Vec::new();
        for (subject, about) in self.scenario.subjects.iter().enumerate() {
            let ask = Ask { subject, count: 1, key: about.keys()[0], idempotency_key: None, way: Way::Plain };
            let machines = if about.is_lendable() { self.machines.len() } else { self.scenario.nodes };
            let is_served = |machine: &usize| {
                self.machines[*machine].state().site == 0 || !(about.is_leased() || about.kind == Kind::Dense)
            };
            asks.extend((0..machines).filter(is_served).map(|machine| (machine, ask)));
        }
        asks.extend(self.unanswered().into_iter().map(|ask| (0, ask)));
        for (machine, ask) in asks {
            let subject = &self.scenario.subjects[ask.subject];
            loop {
                self.replace_leavers();
                let answer = match self.machines[machine].process().filter(|it| it.role.lock().is_some()) {
                    Some(process) => process.ask(self.clone().call(process.clone(), ask)).await,
                    None => None,
                };
                match &answer {
                    Some(Ok(())) => break,
                    Some(Err(error))
                        if error.kind() == ErrorKind::Exhausted && subject.definition.max.is_some() =>
                    {
                        break;
                    }
                    Some(Err(error)) if error.detail().contains("'s clock") && self.clocks_disagree() => {
                        break;
                    }
                    // A failover took the only copy of its scrambling key.
                    None if self.start_refusal.lock().contains("under a new key")
                        && self.scenario.servers > 1 =>
                    {
                        return Ok(());
                    }
                    // Splits came before a snowflake was first defined, and left a site none of its worker numbers.
                    None if self.start_refusal.lock().contains("is too small")
                        && self.history.lock().splits > 0 =>
                    {
                        return Ok(());
                    }
                    // A split came before a scrambled generator was first defined, and no machine has a key file.
                    _ if self.start_refusal.lock().contains("give it a `scramble_key_file`")
                        && self.history.lock().splits > 0 =>
                    {
                        return Ok(());
                    }
                    Some(Err(error))
                        if error.kind() == ErrorKind::NotFound
                            && subject.is_scrambled()
                            && self.history.lock().is_loss_undated =>
                    {
                        break;
                    }
                    None if self.now() > deadline => {
                        let refusal = self.start_refusal.lock();
                        return Err(format!(
                            "machine {machine} does not start; the last refusal was: {refusal}"
                        ));
                    }
                    _ if self.now() > deadline => {
                        return Err(format!("{ask:?} on machine {machine}: {answer:?}"));
                    }
                    // A node that started without the store finds this out only later.
                    Some(Err(error))
                        if machine < self.scenario.nodes && self.rightly_refuses_folder(error) =>
                    {
                        self.crash(machine, Some(Default::default()));
                    }
                    Some(Err(error)) if error.detail().contains("went backwards") => {
                        self.clear_source(ask.subject).await;
                    }
                    Some(Err(error))
                        if error.kind() == ErrorKind::NotFound || subject.kind == Kind::Snowflake =>
                    {
                        self.revive(ask.subject).await;
                    }
                    _ => {}
                }
                match self.scenario.servers {
                    1 => self.recover_if_halted().await,
                    _ => {
                        self.recover_copy(machine).await;
                        self.end_long_wait(calm_from).await;
                    }
                }
                sleep(if answer.is_some() { 400 } else { 50 }).await;
            }
        }
        Ok(())
    }

    /// Whether two machines' clocks may have been so far apart that a client cannot use a server's time.
    fn clocks_disagree(&self) -> bool {
        let stepped_ms: u64 = self.machines.iter().map(|machine| machine.state().stepped_ms).sum();
        stepped_ms + 2 * self.scenario.drift * self.now() / 1000 > 10_000
    }

    /// The idempotent calls that no try has answered.
    fn unanswered(&self) -> Vec<Ask> {
        let calls = &self.history.lock().calls;
        let tries = |key| calls.iter().filter(move |call| call.ask.idempotency_key == Some(key));
        let first_tries = calls.iter().filter(|call| call.ask.idempotency_key == Some(call.began));
        first_tries.filter(|first| tries(first.began).all(|it| it.ended.is_none())).map(|it| it.ask).collect()
    }

    fn note_halt(&self, reason: &str) {
        if self.history.lock().promotions > 0 {
            return self.note_recovery(reason);
        }
        let history = &mut *self.history.lock();
        if history.loss.is_none() {
            history.violate(Rule::Halt, format!("the store lost nothing, yet: {reason}"));
        }
    }

    fn note_error(&self, error: &fahao_core::Error) {
        if error.detail().contains("issuing has stopped") {
            self.note_halt(error.detail());
        }
    }
}
