//! A sequence in one order across the cluster: one node owns it under a lease, and the others forward.

mod follower;
mod owner;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fahao_core::{Error, Result};
use fahao_store::{Key, async_trait};
use follower::Owner;
use owner::Term;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::kind::{GeneratorStatus, Kind, Parts, Settings};
use super::refill::RefillTask;
use super::request::Request;
use crate::dispenser::Dispenser;
use crate::host::{Context, Task};
use crate::peer::{Link, not_the_owner};
use crate::protocol::forwarding::is_same_name;
use crate::protocol::{Drawn, Run, keys};
use crate::storage::StoredGenerator;

/// The most calls that may wait on one generator.
const MAX_WAITING: usize = 50_000;

pub(super) struct Strict {
    dispenser: Dispenser,
    /// The elapsed time at which this node's lease ends; 0 if it has none.
    lease_until_us: AtomicU64,
    context: Arc<Context>,
    generator: Arc<StoredGenerator>,
    keys: [Key; 1],
    link: Arc<Link>,
    state: Mutex<State>,
    refill: RefillTask,
}

struct State {
    settings: Settings,
    waiting: VecDeque<Waiter>,
    /// The name of the term that this node holds or is asking for. Forwards must quote it.
    holder: Option<String>,
    term: Option<Term>,
    /// The last term seen, here or elsewhere.
    last_holder: Option<String>,
    owner_changes: u64,
}

struct Waiter {
    count: u64,
    /// It came from another node, and must not be sent on.
    forwarded: bool,
    reply: oneshot::Sender<Result<Run>>,
}

impl State {
    fn fail_waiting(&mut self, error: &Error, fails: impl Fn(&Waiter) -> bool) {
        let (failed, kept): (VecDeque<_>, _) = std::mem::take(&mut self.waiting).into_iter().partition(fails);
        self.waiting = kept;
        failed.into_iter().for_each(|waiter| drop(waiter.reply.send(Err(error.clone()))));
    }

    fn note_holder(&mut self, holder: &str) {
        if self.last_holder.as_deref() != Some(holder) {
            self.owner_changes += u64::from(self.last_holder.replace(holder.into()).is_some());
        }
    }
}

impl Strict {
    pub(super) fn new((generator, link): (Arc<StoredGenerator>, Arc<Link>), parts: &Parts) -> Self {
        let state = State {
            settings: parts.settings.clone(),
            waiting: VecDeque::new(),
            holder: None,
            term: None,
            last_holder: None,
            owner_changes: 0,
        };
        Self {
            dispenser: Dispenser::default(),
            lease_until_us: AtomicU64::new(0),
            context: generator.storage.context.clone(),
            keys: [keys::counter(&generator.name, 0)],
            generator,
            link,
            state: state.into(),
            refill: RefillTask::default(),
        }
    }

    /// `count` numbers from memory, if this node is the owner.
    #[inline]
    fn draw_as_owner(&self, count: u64) -> Option<Run> {
        let term = self.dispenser.revocations();
        // Checked before drawing only so that a lapse wastes no numbers.
        let is_fresh = |stale_at_us: u64| {
            self.context.elapsed_us()
                < rule!("lease-before", stale_at_us.min(self.lease_until()), stale_at_us)
        };
        let (run, _) = self.dispenser.draw(count, count, is_fresh)?;
        // The process may have slept anywhere above, even into a later term of its own.
        let is_leased =
            self.context.elapsed_us() < self.lease_until() && self.dispenser.revocations() == term;
        rule!("lease-after", is_leased, true).then_some(run)
    }

    fn lease_until(&self) -> u64 {
        self.lease_until_us.load(Ordering::Acquire)
    }

    async fn wait_in_line(self: &Arc<Self>, count: u64, forwarded: bool) -> Result<Run> {
        let (reply, answer) = Task::pending();
        {
            let mut state = self.state.lock();
            state.settings.check()?;
            if state.waiting.len() >= MAX_WAITING {
                return Err(Error::unavailable(format!(
                    "{MAX_WAITING} calls are waiting; slow down and try again"
                )));
            }
            state.waiting.push_back(Waiter { count, forwarded, reply });
        }
        self.refill.wake(|| self.context.run(self.clone().work()));
        self.context.within_deadline(answer).await
    }

    async fn work(self: Arc<Self>) -> Result<()> {
        let mut owner: Option<Owner> = None;
        while !self.refill.is_closing() {
            let (is_owner, has_callers) = {
                let mut state = self.state.lock();
                state.waiting.retain(|waiter| !waiter.reply.is_closed());
                if state.term.is_none() {
                    state.fail_waiting(&not_the_owner(), |waiter| waiter.forwarded);
                }
                (state.term.is_some(), !state.waiting.is_empty())
            };
            let suspicions = self.generator.storage.suspicions();
            let stepped = match (is_owner, has_callers) {
                (true, _) => self.lead().await,
                (false, true) => self.follow(&mut owner).await,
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
}

#[async_trait]
impl Kind for Strict {
    fn draw(&self, _: &Context, count: u64, out: &mut Drawn) -> bool {
        self.draw_as_owner(count).map(|run| out.push(run)).is_some()
    }

    /// The numbers are consecutive, and come from whichever node is the owner.
    async fn take(self: Arc<Self>, request: &Request<'_>, out: &mut Drawn) -> Result<()> {
        match request.count {
            0 => self.generator.storage.trusted().await,
            count => self.wait_in_line(count.into(), false).await.map(|run| out.push(run)),
        }
    }

    async fn take_forwarded(self: Arc<Self>, holder: &str, count: u64) -> Result<Run> {
        if !self.state.lock().holder.as_ref().is_some_and(|own| is_same_name(own, holder)) {
            return Err(not_the_owner());
        }
        match self.draw_as_owner(count) {
            Some(run) => Ok(run),
            None => self.wait_in_line(count, true).await,
        }
    }

    fn update(&self, settings: Settings) {
        let state = &mut *self.state.lock();
        if settings.era != state.settings.era {
            self.end_term(state);
        }
        if let Some(refusal) = &settings.refusal {
            state.fail_waiting(refusal, |_| true);
        }
        state.settings = settings;
        self.reopen(state, |_| {});
        self.refill.nudge();
    }

    fn hand_over(self: Arc<Self>) -> Option<Task<()>> {
        Some(self.context.clone().run(async move { self.release().await }))
    }

    fn close(&self) -> Option<Task<()>> {
        self.refill.close()
    }

    fn report(&self, status: &mut GeneratorStatus) {
        let state = self.state.lock();
        status.kind = "strict".into();
        let left_us = self.lease_until().saturating_sub(self.context.elapsed_us());
        (status.owner, status.has_stock, status.owner_changes) =
            (left_us > 0, left_us > 0, state.owner_changes);
        if let Some(term) = &state.term {
            status.seconds_left = Some(left_us as f64 / 1e6);
            status.note_share(state.settings.sequence(), term.left + self.dispenser.left());
        }
    }
}
