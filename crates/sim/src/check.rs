//! Judges a history. It sees only what callers saw and what crossed the network, and nothing of the engine's state.

use std::collections::BTreeMap;

use fahao_core::{Layout, Spec};

use crate::history::{Call, Freed, History, Rule, Violation};
use crate::scenario::{Kind, PERIOD_DIGITS, Scenario, Subject};

type Verdict = Result<(), Violation>;

const PERIOD: u128 = 10_u128.pow(PERIOD_DIGITS);

macro_rules! ensure {
    ($holds:expr, $rule:ident, $($detail:tt)+) => {
        if !$holds {
            return Err(Violation { rule: Rule::$rule, detail: format!($($detail)+) });
        }
    };
}

/// A call together with its retries under one idempotency key.
struct Operation<'a> {
    /// The first try to succeed, or else the first try.
    call: &'a Call,
    began: u64,
    /// `None` if it was tried in several.
    process: Option<u64>,
}

/// The calls on one counter of one generator.
struct Counter<'a> {
    history: &'a History,
    index: usize,
    subject: &'a Subject,
    layout: Option<&'a Layout>,
    key: Option<u8>,
    /// Those that succeeded, in the order in which they ended.
    done: Vec<Operation<'a>>,
    /// How many numbers the others asked for.
    failed: u128,
}

pub(crate) fn check(scenario: &Scenario, specs: &[Spec], history: &History) -> Verdict {
    if history.has_unseen_process {
        return history.violation.clone().map_or(Ok(()), Err);
    }
    let mut counters: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for operation in operations(history)? {
        counters.entry((operation.call.ask.subject, operation.call.ask.key)).or_default().push(operation);
    }
    for ((index, key), operations) in counters {
        let (mut done, failed): (Vec<_>, Vec<_>) =
            operations.into_iter().partition(|it| it.call.ended.is_some());
        done.sort_by_key(|operation| operation.call.ended);
        let mut failed = failed.iter().map(|operation| u128::from(operation.call.ask.count)).sum();
        if history.promotions > 0 {
            // A try that was in doubt may have been put back without its reply.
            let tries = history.calls.iter().filter(|call| (call.ask.subject, call.ask.key) == (index, key));
            failed = tries.filter(|call| call.ended.is_none()).map(|call| u128::from(call.ask.count)).sum();
        }
        let subject = &scenario.subjects[index];
        let layout = match &specs[index].kind {
            fahao_core::Kind::Snowflake(spec) if spec.lease.is_none() => Some(&spec.layout),
            _ => None,
        };
        let counter = Counter { history, index, subject, layout, key, done, failed };
        counter.unique()?;
        counter.in_range()?;
        counter.ordered(scenario)?;
        // A recovery skips.
        if history.loss.is_none() {
            counter.dense()?;
        }
        // An edit or an `advance` holds at one site.
        if history.splits == 0 {
            counter.narrowed()?;
            counter.above_floors()?;
        }
    }
    history.violation.clone().map_or(Ok(()), Err)
}

fn operations(history: &History) -> Result<Vec<Operation<'_>>, Violation> {
    let mut operations: Vec<Operation> = Vec::new();
    for call in &history.calls {
        let key = call.ask.idempotency_key;
        let mut tries =
            operations.iter_mut().filter(|it| key.is_some() && it.call.ask.idempotency_key == key);
        let Some(first) = tries.find(|it| it.call.ended.and(call.ended).is_none() || it.call.ids == call.ids)
        else {
            let other = operations.iter().find(|it| key.is_some() && it.call.ask.idempotency_key == key);
            let began = other.map_or(call.began, |other| other.began);
            // A store that goes back forgets keys too.
            ensure!(
                other.is_none()
                    || history.loss > Some(began)
                    || history.is_loss_undated
                    || history.may_forget_keys,
                Replay,
                "{call:?} differs from an earlier try"
            );
            operations.push(Operation { call, began, process: other.is_none().then_some(call.process) });
            continue;
        };
        first.process = first.process.filter(|process| *process == call.process);
        if call.ended.is_some_and(|ended| first.call.ended.is_none_or(|first| ended < first)) {
            first.call = call;
        }
    }
    Ok(operations)
}

impl Counter<'_> {
    fn raws(&self) -> impl Iterator<Item = (u128, &Operation<'_>)> {
        self.done.iter().flat_map(|operation| operation.call.ids.iter().map(move |id| (id.raw, operation)))
    }

    /// A sequence's number without its period.
    fn number(&self, raw: u128) -> u64 {
        (if self.subject.resets() { raw % PERIOD } else { raw }) as u64
    }

    fn start_and_increment(&self) -> Option<(u64, u64)> {
        self.subject.definition.start.zip(self.subject.definition.increment)
    }

    fn unique(&self) -> Verdict {
        let name = self.subject.name;
        let ids = self.done.iter().flat_map(|it| it.call.ids.iter().map(|id| (id, it.call.process)));
        let mut ids: Vec<_> = ids.collect();
        ids.sort_by_key(|(id, _)| id.shown);
        for pair in ids.windows(2) {
            let ((id, one), (next, other)) = (pair[0], pair[1]);
            ensure!(id.shown != next.shown, Unique, "p{one} and p{other} both issued {} of {name}", id.shown);
        }
        // Two holders of one tick collide only if their sequences meet. The check does not wait for that.
        let (Some(layout), mut stampers) = (self.layout, BTreeMap::new()) else { return Ok(()) };
        for (raw, operation) in self.raws() {
            let Some(process) = operation.process else { continue };
            let mut forwarded =
                self.history.forwarded.iter().filter(|it| it.to == process && it.generator == name);
            let process = forwarded.find(|it| it.numbers.contains(&raw)).map_or(process, |it| it.from);
            let (worker, tick) = (layout.worker_of(raw as u64), layout.tick_of(raw as u64));
            let first = *stampers.entry((worker, tick)).or_insert(process);
            ensure!(
                first == process,
                Unique,
                "p{first} and p{process} both stamped tick {tick} on worker {worker} of {name}"
            );
        }
        Ok(())
    }

    fn in_range(&self) -> Verdict {
        for Operation { call, .. } in &self.done {
            ensure!(
                call.ids.len() == call.ask.count as usize,
                Range,
                "{:?} got {} IDs",
                call.ask,
                call.ids.len()
            );
        }
        let Some((start, increment)) = self.start_and_increment() else { return Ok(()) };
        let allowed = start..=self.subject.definition.max.unwrap_or(u64::MAX);
        for number in self.raws().map(|(raw, _)| self.number(raw)) {
            let is_allowed = allowed.contains(&number) && (number - start) % increment == 0;
            ensure!(is_allowed, Range, "{number} is not a number of {}", self.subject.name);
        }
        Ok(())
    }

    fn ordered(&self, scenario: &Scenario) -> Verdict {
        let is_global = match self.subject.kind {
            _ if self.subject.is_leased() && !scenario.keeps_leases() => return Ok(()),
            Kind::Dense => true,
            _ => self.subject.is_leased(),
        };
        // The store may lose that a node with a fast clock had entered the next period.
        // It may also lose an `advance`, which is repeated only later.
        let may_fall = (is_global && self.subject.resets()) || self.history.leaping.contains(&self.index);
        let loss = self.history.loss.filter(|_| may_fall);
        for later in &self.done {
            let (ids, process) = (&later.call.ids, later.call.process);
            // A client that goes from one site to another may step down.
            if self.history.splits > 0 && self.history.clients.contains(&process) {
                continue;
            }
            ensure!(
                ids.is_sorted_by(|a, b| a.raw < b.raw),
                Order,
                "p{process} got a batch out of order: {ids:?}"
            );
            for earlier in self.done.iter().take_while(|earlier| earlier.call.ended < Some(later.began)) {
                let is_bound = is_global || (earlier.process.is_some() && earlier.process == later.process);
                let spans_loss = loss.is_some_and(|loss| {
                    self.history.is_loss_undated || (earlier.began < loss && Some(loss) < later.call.ended)
                });
                let (high, low) = (earlier.call.ids[earlier.call.ids.len() - 1].raw, ids[0].raw);
                let is_bound = is_bound && !(self.subject.is_backdated() && high / PERIOD != low / PERIOD);
                let (name, first) = (self.subject.name, earlier.call.process);
                ensure!(
                    high < low || !is_bound || spans_loss,
                    Order,
                    "p{process} got {low} of {name} after p{first} had got {high}"
                );
            }
        }
        Ok(())
    }

    fn dense(&self) -> Verdict {
        let is_dense = self.subject.kind == Kind::Dense && !self.history.skipping.contains(&self.index);
        let Some((start, increment)) = self.start_and_increment().filter(|_| is_dense) else { return Ok(()) };
        let mut highest: BTreeMap<u128, u64> = BTreeMap::new();
        for (raw, _) in self.raws() {
            let of_period = highest.entry(raw - u128::from(self.number(raw))).or_default();
            *of_period = self.number(raw).max(*of_period);
        }
        let spanned: u128 =
            highest.values().map(|highest| u128::from((highest - start) / increment + 1)).sum();
        let (skipped, failed) = (spanned - self.raws().count() as u128, self.failed);
        ensure!(
            skipped <= failed,
            Gap,
            "{} skipped {skipped} numbers; failed calls asked for {failed}",
            self.subject.name
        );
        Ok(())
    }

    fn above_floors(&self) -> Verdict {
        let is_raised = self.key.is_none() || self.subject.kind == Kind::Keyed;
        for floor in self.history.floors.iter().filter(|floor| floor.subject == self.index && is_raised) {
            let is_kept = |it: &&Operation| {
                !self.history.is_loss_undated
                    && self.history.loss.is_none_or(|loss| loss < floor.began || it.call.ended < Some(loss))
            };
            for operation in self.done.iter().filter(|it| it.began > floor.ended).filter(is_kept) {
                let is_exempt = |process| floor.exempt.contains(&process) || floor.clients.contains(&process);
                let is_exempt = match self.subject.kind {
                    Kind::Dense => false,
                    Kind::Strict | Kind::Keyed => !floor.exempt.is_empty(),
                    _ => operation.process.is_none_or(is_exempt),
                };
                let (lowest, process, above) =
                    (operation.call.ids[0].raw, operation.call.process, floor.above);
                ensure!(
                    is_exempt || lowest > above.into(),
                    Floor,
                    "p{process} issued {lowest} after an advance to {above}"
                );
            }
        }
        Ok(())
    }

    fn narrowed(&self) -> Verdict {
        for (.., freed) in self.history.freed.iter().filter(|(subject, ..)| *subject == self.index) {
            for (raw, operation) in self.raws().map(|(raw, operation)| (raw as u64, operation)) {
                let is_freed = match (*freed, self.layout, self.start_and_increment()) {
                    (Freed::Numbers { above, increment }, _, Some((start, _))) => {
                        raw > above && (raw - start) % increment != 0
                    }
                    (Freed::Worker { worker, from_ms }, Some(layout), _) => {
                        layout.worker_of(raw) == worker && layout.time_of(layout.tick_of(raw)) >= from_ms
                    }
                    _ => false,
                };
                ensure!(
                    !is_freed,
                    Narrowed,
                    "p{} issued {raw}, though an edit gave away {freed:?}",
                    operation.call.process
                );
            }
        }
        Ok(())
    }
}
