//! A sequence in one order across the cluster: one node owns it under a lease, and the others forward.
//!
//! Only order rests on the lease. The numbers are granted like any others, in the same record.

mod follower;
mod owner;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Result};
use fahao_store::Key;
use follower::Owner;
use owner::Term;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Terms;
use super::keeper::Keeper;
use crate::dispenser::Dispenser;
use crate::host::{Context, Task};
use crate::ledger::Book;
use crate::link::Link;
use crate::records::COUNTERS;
use crate::{GeneratorStatus, Run};

/// The most calls that may wait on one generator.
const MAX_WAITING: usize = 50_000;

pub(crate) struct Strict {
    dispenser: Dispenser,
    /// The elapsed time at which this node's lease ends; 0 if it has none.
    lease_until_us: AtomicU64,
    context: Arc<Context>,
    book: Arc<Book>,
    key: Key,
    link: Arc<Link>,
    state: Mutex<State>,
    keeper: Keeper,
}

struct State {
    terms: Terms,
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

pub(crate) fn not_the_owner() -> Error {
    Error::new(ErrorKind::Forbidden, "the node at that address does not hold this lease")
}

impl Strict {
    pub(crate) fn new(book: Arc<Book>, link: Arc<Link>, terms: Terms) -> Self {
        let state = State {
            terms,
            waiting: VecDeque::new(),
            holder: None,
            term: None,
            last_holder: None,
            owner_changes: 0,
        };
        Self {
            dispenser: Dispenser::default(),
            lease_until_us: AtomicU64::new(0),
            context: book.ledger.context.clone(),
            key: Key::new(book.folder(COUNTERS), "0"),
            book,
            link,
            state: state.into(),
            keeper: Keeper::default(),
        }
    }

    /// `count` numbers from memory, if this node is the owner.
    #[inline]
    pub(crate) fn draw(&self, count: u64) -> Option<Run> {
        let term = self.dispenser.revocations();
        // Checked before drawing only so that a lapse wastes no numbers.
        let is_fresh = |stale_at_us: u64| self.context.elapsed_us() < stale_at_us.min(self.lease_until());
        let (run, _) = self.dispenser.draw(count, count, is_fresh)?;
        // The process may have slept anywhere above, even into a later term of its own.
        let is_leased =
            self.context.elapsed_us() < self.lease_until() && self.dispenser.revocations() == term;
        is_leased.then_some(run)
    }

    fn lease_until(&self) -> u64 {
        self.lease_until_us.load(Ordering::Acquire)
    }

    /// `count` consecutive numbers, from whichever node is the owner.
    pub(crate) async fn take(self: &Arc<Self>, count: u64) -> Result<Run> {
        self.wait_in_line(count, false).await
    }

    /// `count` numbers for another node, which has read in the store that `holder` is the term.
    pub(crate) async fn take_forwarded(self: &Arc<Self>, holder: &str, count: u64) -> Result<Run> {
        let is_quoted = |own: &String| {
            own.len() == holder.len()
                && own.bytes().zip(holder.bytes()).fold(0, |odd, (a, b)| odd | (a ^ b)) == 0
        };
        if !self.state.lock().holder.as_ref().is_some_and(is_quoted) {
            return Err(not_the_owner());
        }
        match self.draw(count) {
            Some(run) => Ok(run),
            None => self.wait_in_line(count, true).await,
        }
    }

    async fn wait_in_line(self: &Arc<Self>, count: u64, forwarded: bool) -> Result<Run> {
        let (reply, answer) = Task::pending();
        {
            let mut state = self.state.lock();
            state.terms.check()?;
            if state.waiting.len() >= MAX_WAITING {
                return Err(Error::unavailable(format!(
                    "{MAX_WAITING} calls are waiting; slow down and try again"
                )));
            }
            state.waiting.push_back(Waiter { count, forwarded, reply });
        }
        self.keeper.wake(|| self.context.run(self.clone().keep()));
        self.context.within_deadline(answer).await
    }

    async fn keep(self: Arc<Self>) -> Result<()> {
        let mut owner: Option<Owner> = None;
        while !self.keeper.is_closing() {
            let (is_owner, has_callers) = {
                let mut state = self.state.lock();
                state.waiting.retain(|waiter| !waiter.reply.is_closed());
                if state.term.is_none() {
                    state.fail_waiting(&not_the_owner(), |waiter| waiter.forwarded);
                }
                (state.term.is_some(), !state.waiting.is_empty())
            };
            let doubts = self.book.ledger.doubts();
            let stepped = match (is_owner, has_callers) {
                (true, _) => self.lead().await,
                (false, true) => self.follow(&mut owner).await,
                (false, false) => Ok(Duration::from_secs(3600)),
            };
            match stepped {
                Ok(Duration::ZERO) => {}
                Ok(rest) => self.keeper.rest(&self.context, rest).await,
                // One lost connection fails no caller.
                Err(_) if self.book.ledger.doubts() != doubts && self.book.ledger.trusted().await.is_ok() => {
                }
                Err(error) => {
                    self.state.lock().fail_waiting(&error, |_| true);
                    self.keeper.rest(&self.context, Duration::from_millis(100)).await;
                }
            }
        }
        self.release().await
    }

    pub(crate) fn update(&self, terms: Terms) {
        let state = &mut *self.state.lock();
        if terms.era != state.terms.era {
            self.end_term(state);
        }
        if let Some(refusal) = &terms.refusal {
            state.fail_waiting(refusal, |_| true);
        }
        state.terms = terms;
        self.restock(state, |_| {});
        self.keeper.nudge();
    }

    /// Lets go of the lease now. The link must have been withdrawn, or it would be taken again.
    pub(crate) async fn hand_over(&self) -> Result<()> {
        self.release().await
    }

    /// Lets go of the lease. The terms must refuse every call by now.
    pub(crate) fn close(&self) -> Option<Task<()>> {
        self.keeper.close()
    }

    pub(crate) fn report(&self, status: &mut GeneratorStatus) {
        let state = self.state.lock();
        let left_us = self.lease_until().saturating_sub(self.context.elapsed_us());
        (status.owner, status.has_stock, status.owner_changes) =
            (left_us > 0, left_us > 0, state.owner_changes);
        if let Some(term) = &state.term {
            status.seconds_left = Some(left_us as f64 / 1e6);
            status.note_share(state.terms.sequence(), term.left + self.dispenser.left());
        }
    }
}
