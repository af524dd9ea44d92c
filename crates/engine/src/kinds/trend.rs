//! A sequence that rises on each node: ranges are reserved ahead, and sized by demand.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use fahao_core::Result;
use parking_lot::Mutex;

use super::demand::Demand;
use super::keeper::{Keeper, horizon};
use super::{Terms, period_stale_at};
use crate::dispenser::{Dispenser, MAX_OPEN};
use crate::grants::{Grants, RangeGrant, RangeRequest, bounded_share};
use crate::host::{Context, Now, Task};
use crate::ids::Drawn;
use crate::{GeneratorStatus, Run};

/// The stock at which even an idle generator is refilled.
const LOW_STOCK: u64 = 500;
/// Demand is measured each time the dispenser runs dry, which should be about this often.
const SLICES_A_SECOND: f64 = 16.0;
const SMALLEST_SLICE: u64 = 64;
/// How early, beyond the outage budget, the next period is reserved.
const PERIOD_LEAD: Duration = Duration::from_secs(10);

pub(crate) struct Trend {
    pub(crate) dispenser: Arc<Dispenser>,
    name: String,
    context: Arc<Context>,
    grants: Arc<dyn Grants>,
    state: Mutex<State>,
    keeper: Keeper,
}

struct State {
    terms: Terms,
    /// The highest period used. It never goes back, whatever the clock does.
    period: u32,
    /// Boxed, since a map sets aside room for eleven.
    stocks: BTreeMap<u32, Box<Stock>>,
    /// How many numbers the dispenser was opened with.
    opened: u64,
    demand: Demand,
    /// How many numbers callers are waiting for.
    need: u64,
    first_used_us: Option<u64>,
}

/// One period's numbers that are reserved and not in the dispenser.
#[derive(Default)]
struct Stock {
    runs: VecDeque<Run>,
    last_grant: Option<RangeGrant>,
}

impl Stock {
    fn count(&self) -> u64 {
        self.runs.iter().map(|run| run.count).sum()
    }

    fn push(&mut self, run: Run) {
        if run.count > 0 && !self.runs.back_mut().is_some_and(|last| last.absorb(run)) {
            self.runs.push_back(run);
        }
    }

    fn put_back(&mut self, mut run: Run) {
        if self.runs.front().is_some_and(|next| run.absorb(*next)) {
            self.runs.pop_front();
        }
        self.runs.push_front(run);
    }

    /// Up to `count` numbers from the lowest run.
    fn take(&mut self, count: u64) -> Option<Run> {
        let taken = self.runs.front_mut()?.take(count);
        self.runs.pop_front_if(|run| run.count == 0);
        Some(taken)
    }

    /// Whether a request can be met. For consecutive numbers, runs that are too short are dropped.
    fn make_ready(&mut self, count: u64, consecutive: bool) -> bool {
        if !consecutive {
            return self.count() >= count;
        }
        let long_enough = self.runs.iter().position(|run| run.count >= count);
        self.runs.drain(..long_enough.unwrap_or(0));
        long_enough.is_some()
    }
}

impl State {
    /// The stock below which `period` is refilled.
    fn low_water(&self, period: u32, now_us: u64) -> u64 {
        let uptime_us = now_us.saturating_sub(self.first_used_us.unwrap_or(now_us));
        let wanted = self.demand.rate() * horizon(self.terms.spec.outage_budget, uptime_us).as_secs_f64();
        let last_grant = self.stocks.get(&period).and_then(|stock| stock.last_grant.as_ref());
        (wanted as u64)
            .max(LOW_STOCK)
            .min(last_grant.map_or(u64::MAX, |grant| bounded_share(grant.left).div_ceil(2)))
    }

    fn held(&self, period: u32) -> u64 {
        self.stocks.get(&period).map_or(0, |stock| stock.count())
            + if period == self.period { self.opened } else { 0 }
    }

    fn refill(&self, period: u32, need: u64, now_us: u64) -> Option<RangeRequest> {
        let (held, low_water) = (self.held(period), self.low_water(period, now_us));
        let after =
            self.stocks.get(&period).and_then(|stock| Some(stock.last_grant.as_ref()?.receipt.clone()));
        let want = low_water.saturating_mul(2).saturating_sub(held);
        (need > 0 || held < low_water).then_some(RangeRequest { period, want, need, after })
    }
}

impl Trend {
    pub(crate) fn new(name: &str, context: Arc<Context>, grants: Arc<dyn Grants>, terms: Terms) -> Self {
        let state = State {
            terms,
            period: 0,
            stocks: BTreeMap::new(),
            opened: 0,
            demand: Demand::default(),
            need: 0,
            first_used_us: None,
        };
        let (dispenser, keeper) = Default::default();
        Self { dispenser, name: name.into(), context, grants, state: state.into(), keeper }
    }

    /// Adds `count` numbers to `out`, waiting for a refill if it must. A failure spends nothing.
    pub(crate) async fn take(self: &Arc<Self>, count: u64, consecutive: bool, out: &mut Drawn) -> Result<()> {
        if self.take_from_stock(count, consecutive, out, 0)?.is_some() {
            return Ok(());
        }
        let attempt = || self.take_from_stock(count, consecutive, out, count.max(1));
        self.context.within_deadline(self.keeper.wait_for(attempt)).await
    }

    /// With a `count` of 0, succeeds if there is any stock. On failure it asks the keeper for `need` numbers.
    fn take_from_stock(
        self: &Arc<Self>,
        count: u64,
        consecutive: bool,
        out: &mut Drawn,
        need: u64,
    ) -> Result<Option<()>> {
        let state = &mut *self.state.lock();
        state.terms.check()?;
        let now = self.close_dispenser(state);
        state.first_used_us.get_or_insert(now.elapsed_us);
        let stock = state.stocks.entry(state.period).or_default();
        let is_ready = stock.make_ready(count.max(1), consecutive);
        if is_ready {
            let mut missing = count;
            while let Some(run) = stock.take(missing).filter(|run| run.count > 0) {
                missing -= run.count;
                out.push(run);
            }
            state.demand.record(count, now.elapsed_us);
        } else {
            state.need = state.need.saturating_add(need);
        }
        self.open_dispenser(state, now);
        // After a failure the keeper sets its own pace, unless a caller is waiting.
        let is_low = state.held(state.period) < state.low_water(state.period, now.elapsed_us);
        let wakes = if is_ready { is_low && !self.keeper.has_failed() } else { need > 0 };
        if wakes {
            self.keeper.wake(|| self.context.run(self.clone().keep()));
        }
        Ok(is_ready.then_some(()))
    }

    /// Takes the dispenser's numbers back into stock, and moves on to the clock's period if that is later.
    fn close_dispenser(&self, state: &mut State) -> Now {
        let (rest, now) = (self.dispenser.close(), self.context.now());
        state.demand.record(std::mem::take(&mut state.opened) - rest.count, now.elapsed_us);
        if rest.count > 0 {
            state.stocks.entry(rest.period).or_default().put_back(rest);
        }
        let period = state.terms.sequence().calendar.period_at(now.unix_us.div_euclid(1000));
        if period > state.period {
            state.period = period;
            state.stocks = state.stocks.split_off(&period);
        }
        now
    }

    fn open_dispenser(&self, state: &mut State, now: Now) {
        let most = ((state.demand.rate() / SLICES_A_SECOND) as u64).clamp(SMALLEST_SLICE, MAX_OPEN);
        let stock = state.stocks.get_mut(&state.period).filter(|_| state.terms.refusal.is_none());
        // Never the whole stock, so that a refill is asked for before it is gone.
        if let Some(run) = stock.and_then(|stock| stock.take(most.min(stock.count().div_ceil(4)))) {
            state.opened = run.count;
            let stale_at_us = period_stale_at(state.terms.sequence(), state.period, now);
            self.dispenser.open(run, stale_at_us);
            if stale_at_us != u64::MAX && state.demand.rate() > 1e6 {
                self.context.quicken();
            }
        }
    }

    pub(crate) fn update(&self, terms: Terms) {
        let state = &mut *self.state.lock();
        self.close_dispenser(state);
        if terms.era != state.terms.era {
            state.stocks.clear();
        }
        for stock in state.stocks.values_mut() {
            std::mem::take(&mut stock.runs).into_iter().for_each(|run| stock.push(terms.above_floor(run)));
        }
        state.terms = terms;
        self.dispenser.revoke();
        self.keeper.nudge();
    }

    async fn keep(self: Arc<Self>) -> Result<()> {
        self.keeper.run(&self.context, &self.name, || self.round()).await;
        let stocks = std::mem::take(&mut self.state.lock().stocks);
        for Stock { runs, last_grant } in stocks.into_values().map(|stock| *stock) {
            if let (Some(unused), Some(grant)) =
                (runs.back(), last_grant.filter(|grant| !grant.receipt.is_empty()))
            {
                self.grants.give_back_range(&grant.receipt, *unused).await?;
            }
        }
        Ok(())
    }

    async fn round(&self) -> Result<Duration> {
        let (request, era, rest) = self.plan();
        let Some(request) = request else { return Ok(rest) };
        let granted = self.grants.range(request).await;
        let state = &mut *self.state.lock();
        // Callers who still lack numbers will say so again.
        state.need = 0;
        let grant = granted?;
        if state.terms.era == era && grant.run.period >= state.period {
            let stock = state.stocks.entry(grant.run.period).or_default();
            stock.push(state.terms.above_floor(grant.run));
            stock.last_grant = Some(grant);
        }
        Ok(Duration::from_millis(1))
    }

    /// What to ask for now and in which era, or else how long to rest.
    fn plan(&self) -> (Option<RangeRequest>, u64, Duration) {
        const IDLE: Duration = Duration::from_secs(3600);
        let state = &mut *self.state.lock();
        if state.terms.refusal.is_some() {
            return (None, 0, IDLE);
        }
        let now = self.close_dispenser(state);
        self.open_dispenser(state, now);
        let calendar = &state.terms.sequence().calendar;
        let mut request = state.refill(state.period, state.need, now.elapsed_us);
        if !calendar.resets() {
            return (request, state.terms.era, IDLE);
        }
        let lead_ms = (state.terms.spec.outage_budget + PERIOD_LEAD).as_millis() as i64;
        if request.is_none() && calendar.start_of(state.period + 1) - now.unix_us / 1000 <= lead_ms {
            request = state.refill(state.period + 1, 0, now.elapsed_us);
        }
        (request, state.terms.era, PERIOD_LEAD / 2)
    }

    /// Gives back what is unused. The terms must refuse every call by now.
    pub(crate) fn close(&self) -> Option<Task<()>> {
        self.keeper.close()
    }

    pub(crate) fn report(&self, status: &mut GeneratorStatus) {
        let state = &mut *self.state.lock();
        let now = self.close_dispenser(state);
        let runs = state.stocks.get(&state.period).map(|stock| &stock.runs);
        status.stock = runs.and_then(|runs| Some((runs.front()?.first, runs.back()?.end())));
        self.open_dispenser(state, now);
        let Some(grant) = state.stocks.get(&state.period).and_then(|stock| stock.last_grant.as_ref()) else {
            return;
        };
        let (held, budget) = (state.held(state.period), state.terms.spec.outage_budget.as_secs_f64());
        status.has_stock = held > 0 && state.terms.refusal.is_none();
        status.seconds_left = Some((held as f64 / state.demand.rate().max(1e-9)).min(2.0 * budget));
        status.note_share(state.terms.sequence(), grant.left + held);
    }
}
