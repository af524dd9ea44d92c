//! The callers.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, Result};
use fahao_engine::{Generator, Ids, Request};

use super::Director;
use crate::history::{Ask, Call, Id, Way};
use crate::scenario::{Kind, Subject};
use crate::world::{Process, Role, note};

/// Stands for a new idempotency key, which becomes the moment at which its first call begins.
const NEW_KEY: u64 = 0;

impl Director {
    pub(super) fn call_somewhere(self: &Arc<Self>) {
        if let Some(process) = self.machines[self.dice.index(self.machines.len())].process() {
            self.call_on(&process);
        }
    }

    /// Has every node call at once, and again as each is answered, so that a dense sequence comes to have an owner.
    pub(super) fn crowd(self: &Arc<Self>) {
        for process in self.machines[..self.scenario.nodes].iter().filter_map(|machine| machine.process()) {
            let (director, caller) = (self.clone(), process.clone());
            process.spawn(async move {
                for _ in 0..8 {
                    if director.is_calm()
                        || director
                            .clone()
                            .call(caller.clone(), director.some_ask(caller.site == 0))
                            .await
                            .is_err()
                    {
                        return;
                    }
                }
            });
        }
    }

    pub(super) fn call_on(self: &Arc<Self>, process: &Arc<Process>) {
        let (director, dice) = (self.clone(), &self.dice);
        let is_node = process.machine < self.scenario.nodes;
        // An idempotency key holds within one site.
        let ask = self.some_ask(is_node && process.site == 0);
        if self.is_calm() || !(is_node || self.scenario.subjects[ask.subject].is_lendable()) {
            return;
        }
        let patience = Duration::from_millis(if process.is_struck(30) { dice.between(1, 6) } else { 60_000 });
        let call = self.clone().call(process.clone(), ask);
        process.spawn(async move {
            let answer = tokio::time::timeout(patience, call).await;
            // Order is put to the test by a call that begins just as another has ended.
            if matches!(answer, Ok(Ok(()))) && director.dice.one_in(3) {
                director.call_somewhere();
            }
        });
    }

    /// Asks every process for an ID of each of a subject's counters, and waits for the answers.
    pub(super) async fn call_everywhere(self: &Arc<Self>, subject: usize) {
        let about = &self.scenario.subjects[subject];
        let machines =
            if about.is_lendable() { &self.machines } else { &self.machines[..self.scenario.nodes] };
        for process in machines.iter().filter_map(|machine| machine.process()) {
            for &key in about.keys() {
                let ask = Ask { subject, count: 1, key, idempotency_key: None, way: Way::Plain };
                process.ask(self.clone().call(process.clone(), ask)).await;
            }
        }
    }

    fn some_ask(&self, is_node: bool) -> Ask {
        let dice = &self.dice;
        let is_idempotent = is_node && dice.one_in(self.scenario.odds.idempotency_key);
        if is_idempotent && dice.one_in(2) {
            let calls = &self.history.lock().calls;
            let mut earlier = calls.iter().rev().filter(|call| call.ask.idempotency_key.is_some());
            if let Some(call) = earlier.nth(dice.pick(&[0, 0, 1, 3])) {
                return call.ask;
            }
        }
        let subject = dice.index(self.scenario.subjects.len());
        let about = &self.scenario.subjects[subject];
        let is_cheap = about.is_sequence() && !about.resets() && !about.is_scrambled();
        let count = match dice.between(1, 20) {
            1..=11 => 1,
            20 if is_cheap => dice.spread(20, 1200),
            _ => dice.spread(2, 16),
        };
        let key = match about.kind {
            Kind::Dense => dice.pick(&[None, None, Some(b'a'), Some(b'b')]),
            Kind::Keyed => dice.pick(about.keys()),
            _ => None,
        };
        let idempotency_key = is_idempotent.then_some(NEW_KEY);
        self.in_some_way(Ask { subject, count: count as u32, key, idempotency_key, way: Way::Plain })
    }

    /// Makes a call and records it. Runs as a job of `process`.
    pub(super) async fn call(self: Arc<Self>, process: Arc<Process>, mut ask: Ask) -> Result<()> {
        let subject = &self.scenario.subjects[ask.subject];
        let role = process.role.lock().clone();
        let generator = match role.ok_or_else(|| Error::unavailable("it has not started"))? {
            Role::Node(engine) => engine.generator(subject.name).await,
            Role::Client(_, lent) => {
                Ok(lent[ask.subject].clone().expect("clients ask only for what is lent"))
            }
        };
        let generator = generator.inspect_err(|error| self.fail(&process, ask, error))?;
        let index = {
            let history = &mut *self.history.lock();
            let began = history.moment();
            ask.idempotency_key = ask.idempotency_key.map(|key| if key == NEW_KEY { began } else { key });
            history.calls.push(Call { ask, process: process.id, began, ended: None, ids: Vec::new() });
            history.calls.len() - 1
        };
        self.logbook.lock().demand.push((self.now(), ask.count.into()));
        note!(self, "{process} begins call {index}: {ask:?}");
        let issued = match ask.way {
            Way::Plain | Way::Dated(_) => {
                issue(&generator, ask).await.map(|ids| read(subject, &generator, &ids))
            }
            _ => super::counter_code::run(&generator, ask).await,
        };
        if !process.awake().await {
            return Err(Error::unavailable("it died"));
        }
        let ids = issued.inspect_err(|error| self.fail(&process, ask, error))?;
        note!(
            self,
            "{process} ends call {index}: {:?} to {:?}",
            ids.first().map(|id| id.raw),
            ids.last().map(|id| id.raw)
        );
        let history = &mut *self.history.lock();
        (history.calls[index].ended, history.calls[index].ids) = (Some(history.moment()), ids);
        Ok(())
    }

    fn fail(&self, process: &Process, ask: Ask, error: &Error) {
        note!(self, "{process} fails {ask:?}: {error}");
        self.note_error(error);
    }
}

async fn issue(generator: &Generator, ask: Ask) -> Result<Ids> {
    let idempotency_key = ask.idempotency_key.map(u64::to_be_bytes);
    let (mut request, mut ids) = (Request::new(ask.count), Ids::default());
    if let Some(key) = &ask.key {
        request = request.key(std::slice::from_ref(key));
    }
    if let Some(key) = &idempotency_key {
        request = request.idempotency_key(key);
    }
    if let Way::Dated(date) = ask.way {
        request = request.date(date.parse()?);
    }
    generator.fill_async(&request, &mut ids).await.map(|()| ids)
}

fn read(subject: &Subject, generator: &Generator, ids: &Ids) -> Vec<Id> {
    let plain = |shown| Id { shown, raw: shown };
    if generator.is_integer() && !subject.is_scrambled() {
        return ids
            .try_integers()
            .expect("the generator issues integers")
            .map(|id| plain(id.into()))
            .collect();
    }
    let id = |text: &String| match subject.kind {
        Kind::Uuid => u128::from_str_radix(&text.replace('-', ""), 16).ok().map(plain),
        Kind::Ulid => (text.chars())
            .try_fold(0, |id: u128, digit| {
                Some(id << 5 | "0123456789ABCDEFGHJKMNPQRSTVWXYZ".find(digit)? as u128)
            })
            .map(plain),
        _ if subject.is_scrambled() => {
            Some(Id { shown: text.parse().ok()?, raw: generator.decode(text).ok()?.number()?.into() })
        }
        _ => text.parse().ok().map(plain),
    };
    ids.strings().iter().map(|text| id(text).unwrap_or_else(|| panic!("{text} is no ID"))).collect()
}
