//! The owner's side: taking, renewing and giving up the lease.

use std::sync::atomic::Ordering;
use std::time::Duration;

use fahao_core::Result;

use super::{State, Strict};
use crate::dispenser::MAX_OPEN;
use crate::protocol::leases::{self, Lease, Offer, Undrawn};
use crate::protocol::margins::LEAST_RESERVATION;
use crate::protocol::{Run, Snapshot, counters};
use crate::storage::Attempt;

/// A lease that nobody has used for this long is given up, so that store traffic follows use.
const IDLE_US: u64 = 60_000_000;

/// One unbroken ownership. Nothing of it outlives it.
#[derive(Default)]
pub(super) struct Term {
    holder: String,
    /// The undrawn numbers while the dispenser is closed. Its `first` and `period` are the place reached.
    reserve: Run,
    /// How many numbers there were at the last renewal, and how many nobody had been granted.
    reserved: u64,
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
            let leaves = is_idle || self.link.address().is_none() || state.settings.refusal.is_some();
            if !leaves && state.waiting.is_empty() && now_us < term.renew_at_us {
                return Ok(Duration::from_micros(term.renew_at_us - now_us));
            }
            (leaves, term.in_doubt)
        };
        if leaves {
            return self.release().await.map(|()| Duration::ZERO);
        }
        let snapshot = self.generator.snapshot(&self.keys, fresh).await?;
        let holder = self.state.lock().holder.clone().unwrap_or_default();
        if leases::is_held_by(&snapshot, &holder)? {
            self.write_lease(&snapshot, true).await?;
        } else {
            self.end_term(&mut self.state.lock());
        }
        Ok(Duration::ZERO)
    }

    fn serve_waiting(&self, state: &mut State) {
        if !state.waiting.is_empty() {
            // Opens the numbers again, if they only went stale to have their period checked.
            self.reopen(state, |_| {});
        }
        while let Some(run) = state.waiting.front().and_then(|waiter| self.draw_as_owner(waiter.count)) {
            state.waiting.pop_front().into_iter().for_each(|waiter| drop(waiter.reply.send(Ok(run))));
        }
    }

    /// Begins a term over a lease that is given up or over, or renews the present term.
    pub(super) async fn write_lease(&self, snapshot: &Snapshot<'_>, is_renewal: bool) -> Result<()> {
        let Some(address) = self.link.address() else { return Ok(()) };
        let spec = snapshot.generator().sequence()?;
        let (now, length_us) = (self.context.now(), spec.lease.as_micros() as u64);
        let (holder, made) = {
            let state = &mut *self.state.lock();
            if is_renewal != state.term.is_some() {
                return Ok(());
            }
            let (mut undrawn, mut used) = (None, 0);
            if let Some(term) = &mut state.term {
                let count = self.dispenser.left() + term.reserve.count;
                undrawn = Some(Undrawn { period: term.reserve.period, end: term.reserve.first, count });
                (used, term.in_doubt) = (term.reserved.saturating_sub(count), true);
            }
            let offer = Offer::new(snapshot, now.unix_us.div_euclid(1000), undrawn)?;
            state.fail_waiting(&counters::exhausted(&self.generator.name, spec), |waiter| {
                waiter.count > offer.room()
            });
            let (need, ahead) =
                (state.waiting.iter().map(|waiter| waiter.count).sum(), (4 * used).max(LEAST_RESERVATION));
            let holder = state.holder.get_or_insert_with(|| self.context.random_name()).clone();
            let made = offer.lease(&holder, Lease { address, length_us }, need, ahead, MAX_OPEN);
            (holder, made)
        };

        // A successor waits only as long as the new record says, even if this node never hears the reply.
        let until_us = now.elapsed_us + length_us;
        rule!("shorter-lease", self.lease_until_us.fetch_min(until_us, Ordering::AcqRel));
        let committed = self.generator.storage.commit(snapshot, made).await;

        let state = &mut *self.state.lock();
        // The term may have been ended meanwhile, by a stop of the cluster or a hand-over.
        let (Ok(Attempt::Done((run, left), _)), true) = (&committed, state.holder.as_ref() == Some(&holder))
        else {
            if state.term.is_none() {
                state.holder = None;
            }
            return committed.map(drop);
        };
        let (run, left) = (*run, *left);
        state.note_holder(&holder);
        state.term.get_or_insert(Term {
            holder,
            reserve: Run { count: 0, ..run },
            used_us: now.elapsed_us,
            ..Term::default()
        });
        self.reopen(state, |term| {
            if term.reserve.count < term.reserved {
                term.used_us = now.elapsed_us;
            }
            if !term.reserve.absorb(run) {
                term.reserve = run;
            }
            (term.reserved, term.left, term.in_doubt) = (term.reserve.count, left, false);
            term.renew_at_us = now.elapsed_us + length_us / 3;
        });
        let until_us = rule!("lease-from-sending", until_us, self.context.elapsed_us() + length_us);
        self.lease_until_us.store(until_us, Ordering::Release);
        Ok(())
    }

    /// Lets `change` see the term with all its undrawn numbers, then opens those that the settings allow.
    pub(super) fn reopen(&self, state: &mut State, change: impl FnOnce(&mut Term)) {
        let undrawn = self.dispenser.close();
        let Some(term) = &mut state.term else { return };
        if undrawn.count > 0 {
            term.reserve = undrawn;
        }
        change(term);
        term.reserve = state.settings.floors.trim(term.reserve);
        if state.settings.refusal.is_none() {
            let stale_at_us = state.settings.period_stale_at(term.reserve.period, self.context.now());
            self.dispenser.open(term.reserve.take(u64::MAX), stale_at_us);
        }
    }

    /// Stops serving from memory, for good, and returns the term with its undrawn numbers.
    pub(super) fn end_term(&self, state: &mut State) -> Option<Term> {
        let undrawn = self.dispenser.close();
        self.lease_until_us.store(0, Ordering::Release);
        self.dispenser.revoke();
        state.holder = None;
        let term = state.term.take()?;
        Some(if undrawn.count > 0 { Term { reserve: undrawn, ..term } } else { term })
    }

    /// Ends the term and tells the store, so that a successor need not wait and leaves no gap.
    pub(super) async fn release(&self) -> Result<()> {
        let Some(term) = self.end_term(&mut self.state.lock()) else { return Ok(()) };
        self.generator
            .transact(&self.keys, |snapshot| leases::release(snapshot, &term.holder, term.reserve))
            .await
            .map(drop)
    }
}
