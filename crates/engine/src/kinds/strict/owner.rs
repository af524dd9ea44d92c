//! The owner's side: taking, renewing and giving up the lease.

use std::sync::atomic::Ordering;
use std::time::Duration;

use fahao_core::Result;

use super::{State, Strict};
use crate::Run;
use crate::dispenser::MAX_OPEN;
use crate::grants::{bounded_share, sequence_exhausted};
use crate::kinds::period_stale_at;
use crate::ledger::View;
use crate::records::{Lease, Mark};

const SMALLEST_STOCK: u64 = 1000;
/// A lease that nobody has used for this long is given up, so that store traffic follows use.
const IDLE_US: u64 = 60_000_000;

/// One unbroken ownership. Nothing of it outlives it.
pub(super) struct Term {
    holder: String,
    /// The undrawn numbers while the dispenser is closed. Its `first` and `period` are the place reached.
    stock: Run,
    /// How many numbers there were at the last renewal, and how many nobody had been granted.
    stocked: u64,
    pub(super) left: u64,
    renew_at_us: u64,
    used_us: u64,
    /// The last write may have been committed, unknown to this node.
    in_doubt: bool,
}

impl Strict {
    /// Serves those who wait, and renews if it is time or they need more. Gives the time to rest.
    pub(super) async fn lead(&self) -> Result<Duration> {
        let now_us = self.context.elapsed_us();
        let (leaves, fresh) = {
            let state = &mut *self.state.lock();
            self.serve_waiting(state);
            let Some(term) = &state.term else { return Ok(Duration::ZERO) };
            let is_idle = state.waiting.is_empty() && now_us.saturating_sub(term.used_us) > IDLE_US;
            let leaves = is_idle || self.link.address().is_none() || state.terms.refusal.is_some();
            if !leaves && state.waiting.is_empty() && now_us < term.renew_at_us {
                return Ok(Duration::from_micros(term.renew_at_us - now_us));
            }
            (leaves, term.in_doubt)
        };
        if leaves {
            return self.release().await.map(|()| Duration::ZERO);
        }
        let view = self.book.view(std::slice::from_ref(&self.key), fresh).await?;
        let mark = view.mark()?.unwrap_or_default();
        if mark.holder.is_some() && mark.holder == self.state.lock().holder {
            self.write_lease(&view, mark, true).await?;
        } else {
            self.end_term(&mut self.state.lock());
        }
        Ok(Duration::ZERO)
    }

    fn serve_waiting(&self, state: &mut State) {
        if !state.waiting.is_empty() {
            // Opens the numbers again, if they only went stale to have their period checked.
            self.restock(state, |_| {});
        }
        while let Some(run) = state.waiting.front().and_then(|waiter| self.draw(waiter.count)) {
            state.waiting.pop_front().into_iter().for_each(|waiter| drop(waiter.reply.send(Ok(run))));
        }
    }

    /// Begins a term over `mark`, whose lease is given up or over, or renews the present term.
    pub(super) async fn write_lease(&self, view: &View, mark: Mark, is_renewal: bool) -> Result<()> {
        let Some(address) = self.link.address() else { return Ok(()) };
        let spec = view.sequence()?;
        let (now, length_us) = (self.context.now(), spec.lease.as_micros() as u64);
        let period = spec.calendar.period_at(now.unix_us.div_euclid(1000)).max(mark.period);
        let (holder, mut free, count) = {
            let state = &mut *self.state.lock();
            if is_renewal != state.term.is_some() {
                return Ok(());
            }
            let (mut own_from, mut held, mut used) = (mark.next, 0, 0);
            if let Some(term) = &mut state.term {
                term.in_doubt = true;
                let undrawn = self.dispenser.left() + term.stock.count;
                used = term.stocked.saturating_sub(undrawn);
                if term.stock.period == period {
                    // Above the stock may lie a grant of this term whose reply was lost.
                    (own_from, held) = (term.stock.first.min(mark.next), undrawn);
                }
            }
            let free = view.free(spec, Some(&Mark { next: own_from, ..mark.clone() }), period);
            state.fail_waiting(&sequence_exhausted(&self.book.name, spec), |waiter| {
                waiter.count > held + free.count
            });
            let need: u64 = state.waiting.iter().map(|waiter| waiter.count).sum();
            let wanted = (4 * used).max(SMALLEST_STOCK).min(bounded_share(free.count)) + need;
            let holder = state.holder.get_or_insert_with(|| self.context.random_name()).clone();
            (holder, free, wanted.min(MAX_OPEN).saturating_sub(held))
        };
        let run = free.take(count);
        let next = if mark.period == period { run.end().max(mark.next) } else { run.end() };
        let lease = Some(Lease { address, length_us });
        let written = Mark { holder: Some(holder.clone()), lease, ..view.mark_at(next, period) };

        // A successor waits only as long as the new record says, even if this node never hears the reply.
        let until_us = now.elapsed_us + length_us;
        self.lease_until_us.fetch_min(until_us, Ordering::AcqRel);
        let committed = self.book.commit_mark(view, &self.key, &written).await;

        let state = &mut *self.state.lock();
        // The term may have been ended meanwhile, by a stop of the cluster or a hand-over.
        if !matches!(committed, Ok(Some(_))) || state.holder.as_ref() != Some(&holder) {
            if state.term.is_none() {
                state.holder = None;
            }
            return committed.map(drop);
        }
        state.note_holder(&holder);
        let stock = Run { count: 0, ..run };
        let fresh = Term {
            holder,
            stock,
            stocked: 0,
            left: 0,
            renew_at_us: 0,
            used_us: now.elapsed_us,
            in_doubt: false,
        };
        state.term.get_or_insert(fresh);
        self.restock(state, |term| {
            if term.stock.count < term.stocked {
                term.used_us = now.elapsed_us;
            }
            if !term.stock.absorb(run) {
                term.stock = run;
            }
            (term.stocked, term.left, term.in_doubt) = (term.stock.count, free.count, false);
            term.renew_at_us = now.elapsed_us + length_us / 3;
        });
        self.lease_until_us.store(until_us, Ordering::Release);
        Ok(())
    }

    /// Lets `change` see the term with all its undrawn numbers, then opens those that the terms allow.
    pub(super) fn restock(&self, state: &mut State, change: impl FnOnce(&mut Term)) {
        let undrawn = self.dispenser.close();
        let Some(term) = &mut state.term else { return };
        if undrawn.count > 0 {
            term.stock = undrawn;
        }
        change(term);
        term.stock = state.terms.above_floor(term.stock);
        if state.terms.refusal.is_none() {
            let stale_at_us = period_stale_at(state.terms.sequence(), term.stock.period, self.context.now());
            self.dispenser.open(term.stock.take(u64::MAX), stale_at_us);
        }
    }

    /// Stops serving from memory, for good, and returns the term with its undrawn numbers.
    pub(super) fn end_term(&self, state: &mut State) -> Option<Term> {
        let undrawn = self.dispenser.close();
        self.lease_until_us.store(0, Ordering::Release);
        self.dispenser.revoke();
        state.holder = None;
        let term = state.term.take()?;
        Some(if undrawn.count > 0 { Term { stock: undrawn, ..term } } else { term })
    }

    /// Ends the term and tells the store, so that a successor need not wait and leaves no gap.
    pub(super) async fn release(&self) -> Result<()> {
        let Some(term) = self.end_term(&mut self.state.lock()) else { return Ok(()) };
        let term = &term;
        (self.book.ledger.retry(|_| async move {
            let view = self.book.view(std::slice::from_ref(&self.key), true).await?;
            let Some(mark) = view.mark()?.filter(|mark| mark.holder.as_ref() == Some(&term.holder)) else {
                return Ok(Some(()));
            };
            let next =
                if mark.period == term.stock.period { term.stock.first.min(mark.next) } else { mark.next };
            let released = Mark { next, holder: None, lease: None, ..mark };
            Ok(self.book.commit_mark(&view, &self.key, &released).await?.map(drop))
        }))
        .await
    }
}
