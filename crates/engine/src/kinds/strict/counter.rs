//! One strict counter on one node: those who wait for it, and the task that owns it or finds its owner.

use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fahao_core::{Error, Kind, Result, reason};
use fahao_store::Key;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::follower::Search;
use super::owner::Term;
use crate::dispenser::Dispenser;
use crate::host::{Context, Task};
use crate::kinds::kind::Settings;
use crate::kinds::leases::Leases;
use crate::kinds::refill::RefillTask;
use crate::protocol::leases::Lease;
use crate::protocol::sections::Fingerprint;
use crate::protocol::timestamps::Positions;
use crate::protocol::{Run, keys};
use crate::storage::StoredGenerator;

/// The most calls that may wait on one counter.
const MAX_WAITING: usize = 50_000;

pub(super) struct Counter {
    /// Opened only for a sequence without keys. The others draw under the lock.
    pub(super) dispenser: Dispenser,
    /// The elapsed time until which it may be drawn from without a look at the lease; 0 if there is none.
    pub(super) checked_until_us: AtomicU64,
    pub(super) context: Arc<Context>,
    pub(super) generator: Arc<StoredGenerator>,
    pub(super) section: u32,
    pub(super) keys: [Key; 1],
    pub(super) leases: Arc<Leases>,
    pub(super) state: Mutex<State>,
    pub(super) refill: RefillTask,
    /// Random, so that no caller can choose keys that collide.
    fingerprints: RandomState,
}

pub(super) struct State {
    pub(super) settings: Settings,
    pub(super) waiting: VecDeque<Waiter>,
    /// The name of the term that this node holds or is asking for.
    pub(super) holder: Option<String>,
    pub(super) term: Option<Term>,
    /// The shared lease of the node that answered the last forward.
    pub(super) owner: Option<Arc<Lease>>,
    /// The address of the last owner seen, here or elsewhere.
    last_owner: Option<String>,
    pub(super) owner_changes: u64,
}

pub(super) struct Waiter {
    /// Empty unless the sequence is keyed.
    pub(super) key: Vec<u8>,
    /// With 0, it waits only for this node to be the owner.
    pub(super) count: u64,
    /// It came from another node, and must not be sent on.
    pub(super) forwarded: bool,
    pub(super) reply: oneshot::Sender<Result<Run>>,
}

/// What a draw from memory lacked.
pub(super) enum Lack {
    Lease,
    Numbers,
    /// A snowflake would be too far ahead of the clock for this long.
    Time(Duration),
}

impl State {
    pub(super) fn fail_waiting(&mut self, error: &Error, fails: impl Fn(&Waiter) -> bool) {
        fail(&mut self.waiting, error, fails);
    }

    pub(super) fn note_owner(&mut self, address: &str) {
        if self.last_owner.as_deref() != Some(address) {
            self.owner_changes += u64::from(self.last_owner.replace(address.into()).is_some());
        }
    }
}

pub(super) fn fail(waiting: &mut VecDeque<Waiter>, error: &Error, fails: impl Fn(&Waiter) -> bool) {
    let (failed, kept): (VecDeque<_>, _) = std::mem::take(waiting).into_iter().partition(fails);
    *waiting = kept;
    failed.into_iter().for_each(|waiter| drop(waiter.reply.send(Err(error.clone()))));
}

impl Counter {
    pub(super) fn new(
        generator: Arc<StoredGenerator>,
        leases: Arc<Leases>,
        settings: Settings,
        section: u32,
    ) -> Self {
        let (waiting, holder, term, owner, last_owner, owner_changes) = Default::default();
        Self {
            dispenser: Dispenser::default(),
            checked_until_us: AtomicU64::new(0),
            context: generator.storage.context.clone(),
            keys: [keys::counter(&generator.name, section)],
            section,
            generator,
            leases,
            state: State { settings, waiting, holder, term, owner, last_owner, owner_changes }.into(),
            refill: RefillTask::default(),
            fingerprints: RandomState::new(),
        }
    }

    /// `count` numbers of a sequence without keys, with no lock, if this node is the owner.
    #[inline]
    pub(super) fn dispense(&self, count: u64) -> Option<Run> {
        let term = self.dispenser.revocations();
        // Checked before drawing only so that a lapse wastes no numbers.
        let is_fresh = |stale_at_us: u64| {
            self.context.elapsed_us()
                < rule!("lease-before", stale_at_us.min(self.checked_until()), stale_at_us)
        };
        let (run, _) = self.dispenser.draw(count, count, is_fresh)?;
        // The process may have slept anywhere above, even into a later term of its own.
        let now_us = self.context.elapsed_us();
        let is_leased = now_us < self.checked_until() || self.is_leased(&mut self.state.lock(), now_us);
        rule!("lease-after", is_leased && self.dispenser.revocations() == term, true).then_some(run)
    }

    fn checked_until(&self) -> u64 {
        self.checked_until_us.load(Ordering::Acquire)
    }

    /// Whether the lease runs at `now_us`. A counter in use looks three times in each, and its task is told.
    #[inline]
    fn is_leased(&self, state: &mut State, now_us: u64) -> bool {
        if now_us < self.checked_until() {
            return true;
        }
        let Some(term) = state.term.as_mut().filter(|term| now_us < term.leased_until_us()) else {
            return false;
        };
        let until_us = term.leased_until_us().min(now_us + state.settings.lease_us() / 3);
        self.checked_until_us.store(until_us, Ordering::Release);
        (term.used_us, term.is_touched) = (now_us, true);
        self.refill.nudge();
        true
    }

    #[inline]
    pub(super) fn fingerprint(&self, key: &[u8]) -> Fingerprint {
        self.fingerprints.hash_one(key)
    }

    /// `count` numbers from memory, for a call that had begun by `now_us`. If the lease ran then, no successor can
    /// have answered anyone before the call began. Only a keyed sequence looks at `key`.
    #[inline]
    pub(super) fn draw(
        &self,
        state: &mut State,
        key: Fingerprint,
        count: u64,
        now_us: u64,
    ) -> Result<Run, Lack> {
        if state.settings.refusal.is_some() || !rule!("lease-locked", self.is_leased(state, now_us), true) {
            return Err(Lack::Lease);
        }
        let Term { reserve, keys, outset, .. } = state.term.as_mut().ok_or(Lack::Lease)?;
        let run = match &state.settings.spec.kind {
            _ if count == 0 => Some(Run::default()),
            Kind::Snowflake(spec) => {
                let (positions, now_ms) = (Positions::of(spec), self.context.now_ms());
                *reserve = reserve.from(positions.at(now_ms));
                match positions.wait(reserve.first, count, *outset, (now_ms, now_us)) {
                    Duration::ZERO => (reserve.count >= count).then(|| reserve.take(count)),
                    wait => return Err(Lack::Time(wait)),
                }
            }
            Kind::Sequence(spec) if let Some(keyed) = spec.keyed => {
                let most = keyed.max_keys as u32 / keyed.sections;
                keys.draw(key, count, reserve, most as usize)
            }
            _ => self.dispenser.draw(count, count, |stale_at_us| now_us < stale_at_us).map(|(run, _)| run),
        };
        run.ok_or(Lack::Numbers)
    }

    /// Joins the line at once, so that calls are served in the order in which this was called.
    pub(super) fn line_up(self: &Arc<Self>, key: &[u8], count: u64, forwarded: bool) -> Task<Run> {
        let (reply, answer) = Task::pending();
        {
            let mut state = self.state.lock();
            if let Err(refusal) = state.settings.check() {
                return Task::ready(Err(refusal));
            }
            if state.waiting.len() >= MAX_WAITING {
                let detail = reason!(
                    too_many_waiting,
                    "{limit} calls are waiting; slow down and try again",
                    limit = MAX_WAITING
                );
                return Task::ready(Err(Error::unavailable(detail)));
            }
            state.waiting.push_back(Waiter { key: key.into(), count, forwarded, reply });
        }
        self.refill.wake(|| self.context.run(self.clone().work()));
        answer
    }

    async fn work(self: Arc<Self>) -> Result<()> {
        let mut search = Search::default();
        while !self.refill.is_closing() {
            let (is_owner, has_callers) = {
                let mut state = self.state.lock();
                state.waiting.retain(|waiter| !waiter.reply.is_closed());
                (state.term.is_some(), !state.waiting.is_empty())
            };
            let suspicions = self.generator.storage.suspicions();
            let stepped = match (is_owner, has_callers) {
                (true, _) => {
                    search = Search::default();
                    self.lead().await
                }
                (false, true) => self.follow(&mut search).await.map(|()| Duration::ZERO),
                (false, false) => Ok(Duration::from_secs(3600)),
            };
            match stepped {
                Ok(Duration::ZERO) => {}
                Ok(rest) => self.refill.rest(&self.context, rest).await,
                // One lost connection fails no caller.
                Err(_) if self.generator.storage.was_passing_failure(suspicions).await => {}
                Err(error) => {
                    self.state.lock().fail_waiting(&error, |_| true);
                    self.refill.rest(&self.context, Duration::from_millis(100)).await;
                }
            }
        }
        self.release().await
    }

    pub(super) fn update(&self, settings: Settings) {
        let state = &mut *self.state.lock();
        if settings.era != state.settings.era {
            self.end_term(state);
            state.owner = None;
        }
        if let Some(refusal) = &settings.refusal {
            state.fail_waiting(refusal, |_| true);
        }
        state.settings = settings;
        self.reopen(state, |_| {});
        self.refill.nudge();
    }
}
