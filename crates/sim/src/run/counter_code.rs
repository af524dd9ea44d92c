//! Callers who date their numbers, or count as code that was written for Redis does.

use std::sync::Arc;

use fahao_core::Result;
use fahao_engine::transaction::{Counters, Script, Step, Transaction};
use fahao_engine::{CounterAction, CounterOp, Generator};

use super::Director;
use crate::history::{Ask, Id, Way};
use crate::scenario::{Fault, Kind};

/// Two keys that count as one: the higher is the counter. Only a commit that depends on both keeps it unique.
pub(super) const PAIR: [u8; 2] = [b'x', b'y'];

impl Director {
    /// `ask`, made in one of the ways that its subject allows.
    pub(super) fn in_some_way(&self, ask: Ask) -> Ask {
        let (about, dice) = (&self.scenario.subjects[ask.subject], &self.dice);
        if about.is_backdated() && dice.one_in(2) {
            let date = self.scenario.new_year.earlier_dates[dice.pick(&[0, 0, 1])];
            return Ask { way: Way::Dated(date), ..ask };
        }
        let is_plain = about.kind == Kind::Dense && !about.resets() && !about.is_scrambled();
        if !is_plain || ask.idempotency_key.is_some() || !self.scenario.has_counter_code {
            return ask;
        }
        let counts_by_one = (about.definition.start, about.definition.increment) == (Some(1), Some(1));
        match dice.between(1, 6) {
            1 => Ask { way: Way::Script, ..ask },
            _ if !counts_by_one || self.scenario.has(Fault::Narrow) => ask,
            2 | 3 => Ask { way: Way::ReadThenSet, count: 1, ..ask },
            4 | 5 => Ask { way: Way::Pair(dice.index(2)), count: 1, key: Some(PAIR[0]), ..ask },
            _ => ask,
        }
    }
}

impl Script for Ask {
    fn run(&self, mut counters: Counters) -> Result<(Counters, Vec<u8>)> {
        let numbers = if let Way::Pair(place) = self.way {
            let next = counters.standing(0)?.1.max(counters.standing(1)?.1).unwrap_or(0) + 1;
            counters.set(place, next)?;
            vec![next]
        } else {
            match counters.apply(0, CounterAction::Next { count: self.count, consecutive: false })? {
                Step::Issued(run) => (0..run.count).map(|index| run.first + index * run.step).collect(),
                _ => Vec::new(),
            }
        };
        Ok((counters, numbers.into_iter().flat_map(u64::to_le_bytes).collect()))
    }
}

pub(super) async fn run(generator: &Generator, ask: Ask) -> Result<Vec<Id>> {
    let (id, key) =
        (|number: u64| Id { shown: number.into(), raw: number.into() }, ask.key.map(|key| vec![key]));
    let keys = match ask.way {
        Way::ReadThenSet => {
            let next = generator.current(key.as_deref(), None).await?.unwrap_or(0) + 1;
            generator
                .counters(vec![CounterOp { key, action: CounterAction::SetAbove(next) }])
                .await
                .remove(0)?;
            return Ok(vec![id(next)]);
        }
        Way::Pair(_) => PAIR.map(|key| Some(vec![key])).into(),
        _ => vec![key],
    };
    let output = generator.transact(vec![Transaction { keys, script: Arc::new(ask) }]).await.remove(0)?;
    Ok(output.as_chunks().0.iter().map(|bytes| id(u64::from_le_bytes(*bytes))).collect())
}
