//! The operator: edits, deletes and advances generators while they are in use.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fahao_core::{Definition, Result};
use fahao_engine::{CounterAction, Defined, Engine};

use super::Director;
use super::recovery::Raise;
use crate::history::{Floor, Freed};
use crate::scenario::{Fault, Kind, retune};
use crate::world::{note, sleep};

/// An `advance` of this much is beyond every margin.
const LEAP: u64 = 10_u64.pow(13);

impl Director {
    pub(super) fn administer(self: &Arc<Self>, fault: Fault) {
        let Some((engine, process)) = self.some_node().and_then(|node| Some((node.engine()?, node))) else {
            return;
        };
        let (director, subject) = (self.clone(), self.dice.index(self.scenario.subjects.len()));
        process.clone().spawn(async move {
            let done = match fault {
                Fault::Narrow => director.narrow(&engine, subject, process.id).await,
                Fault::Advance => director.advance(&engine, subject).await,
                Fault::Upgrade => engine.upgrade().await.map(drop),
                Fault::Delete => director.delete(&engine, subject).await,
                Fault::Anew => director.define_anew(&engine).await,
                _ if director.dice.one_in(2) => director.patch(&engine, subject).await,
                _ => {
                    retune(
                        &director.dice,
                        director.scenario.subjects[subject].kind,
                        &mut director.wanted.lock()[subject],
                    );
                    director.define(&engine, subject).await.map(drop)
                }
            };
            note!(director, "{process} ends {fault:?}: {done:?}");
            director.call_somewhere();
        });
    }

    async fn define(&self, engine: &Engine, subject: usize) -> Result<Defined> {
        let wanted = self.wanted.lock()[subject].clone();
        self.open_edits.fetch_add(1, Relaxed);
        let defined = engine.define(self.scenario.subjects[subject].name, wanted).await?;
        self.open_edits.fetch_sub(1, Relaxed);
        Ok(defined)
    }

    /// Retunes the keys that may be edited freely, and names no other.
    async fn patch(&self, engine: &Engine, subject: usize) -> Result<()> {
        let (about, mut tuned) = (&self.scenario.subjects[subject], Definition::default());
        retune(&self.dice, about.kind, &mut tuned);
        let changes = Definition::default().changes_to(&tuned);
        engine
            .patch(about.name, changes.into_iter().map(|change| (change.key, change.to)).collect())
            .await
            .map(drop)
    }

    async fn delete(&self, engine: &Engine, subject: usize) -> Result<()> {
        engine.delete(self.scenario.subjects[subject].name).await?;
        sleep(self.dice.spread(1, 1500)).await;
        self.define(engine, subject).await.map(drop)
    }

    /// Gives half the numbers, or worker 0, to another site.
    async fn narrow(&self, engine: &Engine, subject: usize, editor: u64) -> Result<()> {
        let about = &self.scenario.subjects[subject];
        // Its key is in the store, another system decides its numbers, or it has one worker, so it cannot be divided.
        if about.is_scrambled() || about.has_source() || about.kind == Kind::Timestamps {
            return Ok(());
        }
        let increment = {
            let wanted = &mut self.wanted.lock()[subject];
            wanted.workers = wanted.workers.take().map(|workers| workers.replace("0-", "1-"));
            wanted.increment =
                about.definition.increment.filter(|_| !about.resets()).map(|it| 2 * it).or(wanted.increment);
            wanted.increment.unwrap_or(1)
        };
        self.history.lock().skipping.push(subject);
        // An edit that is still under way would widen `workers` again.
        let is_alone = self.open_edits.load(Relaxed) == 0;
        let Defined { mark, ceiling_ms, .. } = self.define(engine, subject).await?;
        let numbers = mark.map(|above| Freed::Numbers { above, increment });
        let worker = ceiling_ms.filter(|_| is_alone).map(|from_ms| Freed::Worker { worker: 0, from_ms });
        self.history.lock().freed.extend(numbers.or(worker).map(|freed| (subject, editor, freed)));
        Ok(())
    }

    async fn advance(&self, engine: &Engine, subject: usize) -> Result<()> {
        let about = &self.scenario.subjects[subject];
        let (began_at, began, highest) = {
            let history = &mut *self.history.lock();
            history.skipping.push(subject);
            let of_subject =
                history.calls.iter().filter(|call| call.ask.subject == subject && !about.resets());
            let highest = of_subject.filter_map(|call| Some(call.ids.last()?.raw as u64)).max();
            (self.now(), history.moment(), highest.unwrap_or(0))
        };
        let (dice, jump) = (&self.dice, self.dice.spread(1, 3000));
        // A bound for another site cannot allow for a leap that is lost and not yet repeated.
        let has_room = about.definition.max.is_none() && !about.resets() && !self.scenario.has(Fault::Narrow);
        let leaps = has_room && self.scenario.has(Fault::Loss) && dice.one_in(2);
        let above = (highest + jump + if leaps { LEAP } else { 0 }).saturating_sub(10);
        let key = (about.kind == Kind::Dense).then(|| dice.pick(&[None, Some(b'a')])).flatten();
        let actions =
            [CounterAction::Raise(above), CounterAction::Set(above), CounterAction::SetIfAbsent(above)];
        let raise =
            Raise { subject, key, action: if key.is_some() { dice.pick(&actions) } else { actions[0] } };
        if about.is_sequence() && self.history.lock().loss.is_none() {
            let logbook = &mut *self.logbook.lock();
            logbook.raises.push(raise);
            // Callers could cross so small a jump before it is repeated, so the margin must count it.
            logbook.demand.push((began_at, jump));
        }
        self.history.lock().leaping.extend(leaps.then_some(subject));
        self.raise(engine, raise).await?;
        if about.resets() || key.is_some() {
            return Ok(());
        }
        // A node that is left on a store that the cluster has moved from hears of nothing.
        let troubled = self.machines[..self.scenario.nodes].iter().filter(|it| {
            let is_left = it.process().is_some_and(|node| node.store == 0) && self.history.lock().moves > 0;
            is_left || self.history.lock().moves > 1 || it.state().troubled_until >= began_at
        });
        let exempt = troubled.filter_map(|machine| Some(machine.process()?.id)).collect();
        let history = &mut *self.history.lock();
        let floor = Floor {
            subject,
            above,
            began,
            ended: history.moment(),
            exempt,
            clients: history.clients.clone(),
        };
        history.floors.push(floor);
        Ok(())
    }

    /// Does what the errors tell an operator to: brings a deleted generator back, and widens a full pool.
    pub(super) async fn revive(self: &Arc<Self>, subject: usize) {
        if self.scenario.subjects[subject].kind == Kind::Snowflake {
            let Definition { workers, .. } = &mut self.wanted.lock()[subject];
            *workers = workers.take().map(|workers| format!("{}-63", &workers[..1]));
        }
        if let Some((engine, node)) = self.some_node().and_then(|node| Some((node.engine()?, node))) {
            let director = self.clone();
            let defined = node.ask(async move { director.define(&engine, subject).await }).await;
            let refusal = defined.and_then(Result::err).map(|error| error.to_string()).unwrap_or_default();
            if refusal.contains("`scramble_key_file`") {
                *self.start_refusal.lock() = refusal;
            } else if refusal.contains("`increment` is") {
                // Of an edit and a split that came together, either may have been first.
                let (first, wanted) =
                    (self.scenario.subjects[subject].definition.increment, &mut self.wanted.lock()[subject]);
                wanted.increment = if wanted.increment == first { first.map(|it| 2 * it) } else { first };
            }
        }
    }
}
