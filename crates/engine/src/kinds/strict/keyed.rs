//! A keyed sequence: sends each key to its section's owner, and spreads the sections over the nodes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::{ErrorKind, Result};
use futures_util::future::join_all;
use smallvec::SmallVec;

use super::Strict;
use super::counter::Counter;
use super::follower::ask_owner;
use crate::host::too_late;
use crate::peer::{Call, MAX_PARTS, not_the_owner};
use crate::protocol::Run;
use crate::protocol::sections::{Fingerprint, section_of};

const BALANCE_EVERY: Duration = Duration::from_secs(3);
const GREETING_PATIENCE: Duration = Duration::from_secs(1);
const LOOKED_UP_TOGETHER: usize = 16;

/// Brings the keys' entries into the processor's cache. Among many keys each look-up waits for main memory, and
/// those waits overlap only if no lock is taken between them. It never waits for a lock, so it cannot deadlock.
fn warm(keys: &[(&Counter, Fingerprint)]) {
    let locked: SmallVec<[_; LOOKED_UP_TOGETHER]> =
        keys.iter().filter_map(|&(counter, key)| Some((counter.state.try_lock()?, key))).collect();
    for (state, key) in &locked {
        std::hint::black_box(state.term.as_ref().map(|term| term.keys.next(*key)));
    }
}

impl Strict {
    #[inline]
    fn counter_of(&self, key: &[u8]) -> &Arc<Counter> {
        &self.counters[section_of(key, self.counters.len() as u32) as usize]
    }

    /// `count` numbers of `key`, if this node owns its section and has them in memory.
    #[inline]
    pub(crate) fn draw_key(&self, key: &[u8], count: u64) -> Option<Run> {
        let (counter, now_us) = (self.counter_of(key), self.context.elapsed_us());
        counter.draw(&mut counter.state.lock(), counter.fingerprint(key), count, now_us).ok()
    }

    /// Gives `take` one number for each key in turn, until [`draw_key`](Self::draw_key) would have none. The calls
    /// must all have begun, since the clock is read once.
    pub(crate) fn draw_each<'k>(&self, keys: impl Iterator<Item = &'k [u8]>, mut take: impl FnMut(u64)) {
        let now_us = self.context.elapsed_us();
        let mut keys =
            keys.map(|key| (&**self.counter_of(key), key)).map(|(it, key)| (it, it.fingerprint(key)));
        loop {
            let group: SmallVec<[_; LOOKED_UP_TOGETHER]> = keys.by_ref().take(LOOKED_UP_TOGETHER).collect();
            warm(&group);
            for &(counter, key) in &group {
                let Ok(run) = counter.draw(&mut counter.state.lock(), key, 1, now_us) else { return };
                take(run.first);
            }
            if group.len() < LOOKED_UP_TOGETHER {
                return;
            }
        }
    }

    /// So many consecutive numbers of each key, in order. The keys of each other owner go to it in one call.
    pub(crate) async fn draw_keys(
        self: &Arc<Self>,
        asks: &[(&[u8], u64)],
        forwarded: bool,
    ) -> Vec<Result<Run>> {
        let (mut answers, now_us) = (vec![None; asks.len()], self.context.elapsed_us());
        // After a miss, the rest of that section's asks wait too, so that a key's numbers come in order.
        let mut has_missed = Vec::new();
        for (answer, &(key, count)) in answers.iter_mut().zip(asks) {
            let counter = self.counter_of(key);
            let section = counter.section as usize;
            if has_missed.get(section) != Some(&true) {
                *answer = counter
                    .draw(&mut counter.state.lock(), counter.fingerprint(key), count, now_us)
                    .ok()
                    .map(Ok);
            }
            if answer.is_none() {
                has_missed.resize(self.counters.len(), false);
                has_missed[section] = true;
            }
        }
        if !has_missed.is_empty() {
            self.start_balancing();
            let rest = async {
                for (asks, answers) in asks.chunks(MAX_PARTS).zip(answers.chunks_mut(MAX_PARTS)) {
                    if !forwarded {
                        self.ask_known_owners(asks, answers).await;
                    }
                    self.wait_in_lines(asks, answers, forwarded).await;
                }
                Ok(())
            };
            let _ = Box::pin(self.context.within_deadline(rest)).await;
        }
        answers.into_iter().map(|answer| answer.unwrap_or_else(|| Err(too_late()))).collect()
    }

    async fn ask_known_owners(&self, asks: &[(&[u8], u64)], answers: &mut [Option<Result<Run>>]) {
        let (mut owners, mut groups) = (BTreeMap::new(), Vec::new());
        for (index, (key, _)) in asks.iter().enumerate().filter(|(index, _)| answers[*index].is_none()) {
            let counter = self.counter_of(key);
            let group = owners.entry(counter.section).or_insert_with(|| {
                let lease = counter.state.lock().owner.clone()?;
                Some(groups.iter().position(|(known, _)| *known == lease).unwrap_or_else(|| {
                    groups.push((lease, Vec::new()));
                    groups.len() - 1
                }))
            });
            group.iter().for_each(|group| groups[*group].1.push(index));
        }
        let calls = groups.iter().map(|(lease, indices)| async move {
            let asks: Vec<_> = indices.iter().map(|index| asks[*index]).collect();
            ask_owner((&self.leases, lease), (&self.generator.name, &self.frozen), &asks).await
        });
        for ((_, indices), runs) in groups.iter().zip(join_all(calls).await) {
            let mut runs = runs.unwrap_or_default().into_iter();
            for &index in indices {
                answers[index] = runs.next().filter(|run| run.is_ok());
                if answers[index].is_none() {
                    // The section's own task finds out why.
                    self.counter_of(asks[index].0).state.lock().owner = None;
                }
            }
        }
    }

    async fn wait_in_lines(
        &self,
        asks: &[(&[u8], u64)],
        answers: &mut [Option<Result<Run>>],
        forwarded: bool,
    ) {
        let unanswered = answers.iter_mut().zip(asks).filter(|(answer, _)| answer.is_none());
        let waits: Vec<_> = unanswered
            .map(|(answer, &(key, count))| (answer, self.counter_of(key).line_up(key, count, forwarded)))
            .collect();
        for (answer, wait) in waits {
            *answer = Some(wait.await);
        }
    }

    /// Takes a section that another node has found free, unless it has an owner by now or a third node should be that.
    pub(super) async fn accept(self: &Arc<Self>, section: u32) -> Result<()> {
        let counter = self.counters.get(section as usize).ok_or_else(not_the_owner)?;
        self.start_balancing();
        match self.context.within_deadline(counter.line_up(&[], 0, true)).await {
            Err(error) if error.kind() != ErrorKind::Forbidden => Err(error),
            _ => Ok(()),
        }
    }

    fn start_balancing(self: &Arc<Self>) {
        self.balancer.start(|| self.context.run(self.clone().balance()));
    }

    /// Gives up each section that a node which answers now has a better claim to. Its next caller invites that node.
    async fn balance(self: Arc<Self>) -> Result<()> {
        let (link, name) = (&self.leases.link, &self.generator.name);
        while !self.balancer.is_closing() {
            self.balancer.rest(&self.context, BALANCE_EVERY).await;
            if self.counters.iter().all(|counter| counter.state.lock().term.is_none()) {
                continue;
            }
            let peers = link.peer_addresses();
            join_all(
                peers.iter().map(|address| self.leases.obliges(address, &Call::Greet, GREETING_PATIENCE)),
            )
            .await;
            for counter in &self.counters {
                let is_greeted = |address: String| peers.contains(&address);
                if link.better_owner(name, counter.section).is_some_and(is_greeted) {
                    counter.state.lock().term.iter_mut().for_each(|term| term.is_leaving = true);
                    counter.refill.nudge();
                }
            }
        }
        Ok(())
    }
}
