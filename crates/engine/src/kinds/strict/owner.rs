//! The owner's side: taking a counter, keeping it supplied, and giving it up.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use fahao_core::{Kind, Result};

use super::counter::{Counter, Lack, State, Waiter, fail};
use crate::dispenser::MAX_OPEN;
use crate::kinds::kind::Settings;
use crate::kinds::leases::OwnLease;
use crate::protocol::format::{FORMAT, Stored};
use crate::protocol::leases::{self, Lease, Offer, Undrawn};
use crate::protocol::margins::LEAST_RESERVATION;
use crate::protocol::sections::KeyTable;
use crate::protocol::timestamps::{Outset, Positions};
use crate::protocol::{Run, Snapshot};
use crate::storage::Attempt;

/// A counter that nobody has used for ten leases, within these bounds, is given up, so that store traffic follows use.
const IDLE_US: (u64, u64) = (3_000_000, 60_000_000);
/// A section is kept longer, since its keys jump when it is given up.
const SECTION_IDLE_US: u64 = 3_600_000_000;
/// Idle counters are given up at multiples of this, so that they share commits.
const IDLE_GRID_US: u64 = 2_000_000;

/// One unbroken ownership. Nothing of it outlives it.
#[derive(Default)]
pub(super) struct Term {
    holder: String,
    /// The numbers that nobody has had, unless the dispenser has them. Its `first` and `period` are the place reached.
    pub(super) reserve: Run,
    pub(super) keys: KeyTable,
    pub(super) outset: Outset,
    /// The lease that the counter is known to name. In format 1 there is none, and writing the counter renews it.
    shared: Option<Arc<OwnLease>>,
    unshared_until_us: u64,
    /// How many numbers there were when demand was last measured, and how many nobody had been granted.
    reserved: u64,
    pub(super) left: u64,
    renew_at_us: u64,
    pub(super) used_us: u64,
    /// It has been drawn from since demand was last measured.
    pub(super) is_touched: bool,
    /// The last write may have been committed, unknown to this node.
    in_doubt: bool,
    /// Another node should have it.
    pub(super) is_leaving: bool,
}

impl Term {
    pub(super) fn leased_until_us(&self) -> u64 {
        self.shared.as_ref().map_or(self.unshared_until_us, |own| own.until_us())
    }

    fn idle_at_us(&self, settings: &Settings) -> u64 {
        let usual_us = (10 * settings.lease_us()).clamp(IDLE_US.0, IDLE_US.1);
        (self.used_us + settings.spec.keyed().map_or(usual_us, |_| SECTION_IDLE_US))
            .next_multiple_of(IDLE_GRID_US)
    }
}

/// What an owner does next.
enum Step {
    Rest(Duration),
    AwaitRenewal(Arc<OwnLease>),
    Write { fresh: bool },
    Release,
}

impl Counter {
    /// Serves those who wait, and writes the counter if it runs low or needs a lease. Gives the time to rest.
    pub(super) async fn lead(&self) -> Result<Duration> {
        let step = self.next_step(&mut self.state.lock());
        match step {
            Step::Rest(rest) => return Ok(rest),
            Step::AwaitRenewal(own) => self.leases.await_renewal(&own).await?,
            Step::Release => self.release().await?,
            Step::Write { fresh } => {
                let snapshot = self.generator.snapshot(&self.keys, fresh).await?;
                let holder = self.state.lock().holder.clone().unwrap_or_default();
                if leases::is_held_by(&snapshot, &holder)? {
                    self.write_lease(&snapshot, true).await?;
                } else {
                    self.end_term(&mut self.state.lock());
                }
            }
        }
        Ok(Duration::ZERO)
    }

    fn next_step(&self, state: &mut State) -> Step {
        let now_us = self.context.elapsed_us();
        let lack = self.serve_waiting(state, now_us);
        let (Some(term), settings) = (&mut state.term, &state.settings) else {
            return Step::Rest(Duration::ZERO);
        };
        let idle_at_us = term.idle_at_us(settings);
        let is_idle = lack.is_none() && now_us >= idle_at_us;
        if is_idle || term.is_leaving || self.leases.link.address().is_none() || settings.refusal.is_some() {
            return Step::Release;
        }
        let write = Step::Write { fresh: term.in_doubt };
        let rest_until = |until_us: u64| Step::Rest(Duration::from_micros(until_us - now_us));
        let is_apt = |own: &Arc<OwnLease>| !own.is_abandoned() && own.lease.length_us == settings.lease_us();
        match (lack, term.shared.clone()) {
            (Some(Lack::Time(wait)), _) => Step::Rest(wait),
            (Some(Lack::Lease), Some(own)) if is_apt(&own) => Step::AwaitRenewal(own),
            (Some(_), _) => write,
            (None, None) if now_us < term.renew_at_us => rest_until(term.renew_at_us),
            (None, None) => write,
            (None, Some(_)) if !std::mem::take(&mut term.is_touched) => rest_until(idle_at_us),
            (None, Some(own)) if !is_apt(&own) || self.is_low(term, settings) => write,
            (None, Some(_)) => {
                term.reserved = self.dispenser.left() + term.reserve.count;
                rest_until(idle_at_us)
            }
        }
    }

    /// Whether the reserve might not last until demand has been measured twice more.
    fn is_low(&self, term: &Term, settings: &Settings) -> bool {
        if let Kind::Snowflake(spec) = &settings.spec.kind {
            let (positions, lease) = (Positions::of(spec), Duration::from_micros(settings.lease_us()));
            return term.reserve.from(positions.at(self.context.now_ms())).count
                < positions.within(lease * 5 / 6);
        }
        let count = self.dispenser.left() + term.reserve.count;
        term.left > 0 && count < 2 * term.reserved.saturating_sub(count)
    }

    /// Serves the line from its front, and says what the first who is left lacks.
    fn serve_waiting(&self, state: &mut State, now_us: u64) -> Option<Lack> {
        if !state.waiting.is_empty() {
            // Opens the numbers again, if they only went stale to have their period checked.
            self.reopen(state, |_| {});
        }
        while let Some(waiter) = state.waiting.pop_front() {
            match self.draw(state, self.fingerprint(&waiter.key), waiter.count, now_us) {
                Ok(run) => drop(waiter.reply.send(Ok(run))),
                Err(lack) => {
                    state.waiting.push_front(waiter);
                    return Some(lack);
                }
            }
        }
        None
    }

    /// Begins a term over a lease that is given up or over, or tops up the present term and names its lease.
    pub(super) async fn write_lease(&self, snapshot: &Snapshot<'_>, is_renewal: bool) -> Result<()> {
        let Some(address) = self.leases.link.address() else { return Ok(()) };
        let length_us = snapshot.generator().spec.lease().unwrap_or_default().as_micros() as u64;
        let shared = match snapshot.identity.format() < FORMAT {
            true => None,
            false => Some(self.leases.hold(address.clone(), length_us).await?),
        };
        let lease = shared
            .as_ref()
            .map_or(Lease { address: address.clone(), length_us, shared: None }, |own| own.lease.clone());
        let now = self.context.now();
        let until_us = now.elapsed_us + length_us;
        let (holder, made) = {
            let state = &mut *self.state.lock();
            if is_renewal != state.term.is_some() {
                return Ok(());
            }
            let (mut undrawn, mut used) = (None, 0);
            if let Some(term) = &mut state.term {
                let Run { first, count, step, period } = term.reserve;
                let (end, count) = (first + count * step, self.dispenser.left() + count);
                undrawn = Some(Undrawn { period, end, count });
                (used, term.in_doubt) = (term.reserved.saturating_sub(count), true);
                self.doubt_lease(term, shared.as_ref(), until_us);
            }
            let offer = Offer::new(snapshot, now.unix_us.div_euclid(1000), undrawn)?;
            // Another node may have given back what this one remembers as spent.
            if is_renewal || !snapshot.is_cached {
                let behind = |waiter: &Waiter| match &state.term {
                    Some(term) if !waiter.key.is_empty() => {
                        term.keys.behind(self.fingerprint(&waiter.key), term.reserve)
                    }
                    _ => 0,
                };
                let is_too_many = |waiter: &Waiter| waiter.count > offer.room() + behind(waiter);
                fail(&mut state.waiting, &leases::exhausted(snapshot.generator()), is_too_many);
            }
            let (need, ahead) =
                (state.waiting.iter().map(|waiter| waiter.count).sum(), (4 * used).max(LEAST_RESERVATION));
            let holder = state.holder.get_or_insert_with(|| self.context.random_name()).clone();
            let made = offer.lease(&holder, lease, need, ahead, MAX_OPEN);
            (holder, made)
        };

        let committed = match shared {
            Some(_) => self.generator.storage.commit_with_others(snapshot, made).await,
            // There a commit is a renewal, and must not be held up by another's.
            None => self.generator.storage.commit(snapshot, made).await,
        };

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
        state.note_owner(&address);
        state.owner = None;
        let outset = match &state.settings.spec.kind {
            Kind::Snowflake(spec) => Positions::of(spec).outset(run.first, now.elapsed_us),
            _ => Outset::default(),
        };
        state.term.get_or_insert_with(|| Term { holder, outset, used_us: now.elapsed_us, ..Term::default() });
        self.reopen(state, |term| {
            term.keys.add(run, &mut term.reserve);
            (term.reserved, term.left, term.in_doubt) = (term.reserve.count, left, false);
            term.renew_at_us = now.elapsed_us + length_us / 3;
            term.unshared_until_us =
                rule!("lease-from-sending", until_us, self.context.elapsed_us() + length_us);
            term.shared = shared;
        });
        Ok(())
    }

    /// A successor goes by the lease that is about to be written, even if this node never hears the reply.
    fn doubt_lease(&self, term: &mut Term, shared: Option<&Arc<OwnLease>>, until_us: u64) {
        let until_us = match (shared, &term.shared) {
            (Some(new), Some(old)) if Arc::ptr_eq(new, old) => return,
            (Some(_), _) => 0,
            (None, _) => until_us.min(term.unshared_until_us),
        };
        if rule!("shorter-lease", true) {
            (term.shared, term.unshared_until_us, term.renew_at_us) = (None, until_us, 0);
            self.checked_until_us.fetch_min(until_us, Ordering::AcqRel);
        }
    }

    /// Lets `change` see the term with all its undrawn numbers, then opens those that the settings allow.
    pub(super) fn reopen(&self, state: &mut State, change: impl FnOnce(&mut Term)) {
        let undrawn = self.dispenser.close();
        let (Some(term), settings) = (&mut state.term, &state.settings) else { return };
        if undrawn.count > 0 {
            term.reserve = undrawn;
        }
        change(term);
        term.reserve = settings.floors.trim(term.reserve);
        match &settings.spec.kind {
            Kind::Sequence(spec) if spec.keyed.is_some() => {
                term.keys.raise(settings.floors.of(0).unwrap_or(0), term.reserve)
            }
            Kind::Sequence(_) if settings.refusal.is_none() => {
                let stale_at_us = settings.period_stale_at(term.reserve.period, self.context.now());
                self.dispenser.open(term.reserve.take(u64::MAX), stale_at_us);
            }
            _ => {}
        }
    }

    /// Stops serving from memory, for good. Returns the term's name and its undrawn numbers.
    pub(super) fn end_term(&self, state: &mut State) -> Option<(String, Run)> {
        let undrawn = self.dispenser.close();
        self.checked_until_us.store(0, Ordering::Release);
        self.dispenser.revoke();
        state.holder = None;
        let term = state.term.take()?;
        Some((term.holder, if undrawn.count > 0 { undrawn } else { term.reserve }))
    }

    /// Ends the term and tells the store, so that a successor need not wait and leaves no gap.
    pub(super) async fn release(&self) -> Result<()> {
        let Some((holder, unused)) = self.end_term(&mut self.state.lock()) else { return Ok(()) };
        let (storage, holder) = (&self.generator.storage, &holder);
        let attempt = |round| async move {
            let snapshot = self.generator.snapshot(&self.keys, round > 0).await?;
            storage.commit_with_others(&snapshot, leases::release(&snapshot, holder, unused)?).await
        };
        storage.retry(attempt).await.map(drop)
    }
}
