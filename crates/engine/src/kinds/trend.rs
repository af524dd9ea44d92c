//! A sequence that rises on each node: ranges are reserved ahead, and sized by demand.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::Result;
use fahao_store::async_trait;
use parking_lot::Mutex;

use super::demand::Demand;
use super::grants::{Grants, RangeRequest};
use super::kind::{GeneratorStatus, Kind, Parts, Settings};
use super::refill::{RefillTask, horizon};
use super::request::Request;
use crate::dispenser::{Dispenser, MAX_OPEN};
use crate::host::{Context, Now, Task};
use crate::protocol::counters::bounded_share;
use crate::protocol::forwarding::{Ask, MAX_RUNS, Position, Spared};
use crate::protocol::margins::LEAST_RESERVATION;
use crate::protocol::reserve::{Ranges, Reserve};
use crate::protocol::{Drawn, Run};

/// The reserve at which even an idle generator is refilled.
const LOW_RESERVE: u64 = LEAST_RESERVATION / 2;
/// Demand is measured each time the dispenser runs dry, which should be about this often.
const SLICES_A_SECOND: f64 = 16.0;
const SMALLEST_SLICE: u64 = 64;
/// How early, beyond the outage budget, the next period is reserved.
const PERIOD_LEAD: Duration = Duration::from_secs(10);

pub(super) struct Trend {
    dispenser: Arc<Dispenser>,
    name: String,
    context: Arc<Context>,
    grants: Arc<dyn Grants>,
    state: Mutex<State>,
    refill: RefillTask,
}

struct State {
    settings: Settings,
    /// The numbers that are not in the dispenser.
    reserve: Reserve,
    /// How many numbers the dispenser was opened with.
    opened: u64,
    demand: Demand,
    /// How many numbers callers are waiting for.
    need: u64,
    first_used_us: Option<u64>,
}

impl State {
    /// The reserve below which `period` is refilled.
    fn low_water(&self, period: u32, now_us: u64) -> u64 {
        let uptime_us = now_us.saturating_sub(self.first_used_us.unwrap_or(now_us));
        let wanted = self.demand.rate() * horizon(self.settings.spec.outage_budget, uptime_us).as_secs_f64();
        let last_grant = self.reserve.of(period).and_then(Ranges::last_grant);
        (wanted as u64)
            .max(LOW_RESERVE)
            .min(last_grant.map_or(u64::MAX, |grant| bounded_share(grant.left).div_ceil(2)))
    }

    fn held(&self, period: u32) -> u64 {
        self.reserve.of(period).map_or(0, Ranges::count)
            + if period == self.reserve.period() { self.opened } else { 0 }
    }

    fn refill(&self, period: u32, need: u64, now_us: u64) -> Option<RangeRequest> {
        let (held, low_water) = (self.held(period), self.low_water(period, now_us));
        let after = self.reserve.of(period).and_then(|ranges| Some(ranges.last_grant()?.receipt.clone()));
        let want = low_water.saturating_mul(2).saturating_sub(held);
        (need > 0 || held < low_water).then_some(RangeRequest { period, want, need, after })
    }
}

impl Trend {
    pub(super) fn new(Parts { name, context, settings, grants, .. }: &Parts) -> Self {
        let (reserve, demand, dispenser, refill) = Default::default();
        let state =
            State { settings: settings.clone(), reserve, opened: 0, demand, need: 0, first_used_us: None };
        let (name, context, grants) = (name.to_string(), context.clone(), grants.clone());
        Self { dispenser, name, context, grants, state: state.into(), refill }
    }

    /// With a `count` of 0, succeeds if there is any reserve. On failure it asks the refill task for `need` numbers.
    fn take_from_reserve(
        self: &Arc<Self>,
        count: u64,
        consecutive: bool,
        out: &mut Drawn,
        need: u64,
    ) -> Result<Option<()>> {
        let state = &mut *self.state.lock();
        state.settings.check()?;
        let now = self.close_dispenser(state);
        state.first_used_us.get_or_insert(now.elapsed_us);
        let reserve = state.reserve.current();
        let is_ready = reserve.make_ready(count.max(1), consecutive);
        if is_ready {
            let mut missing = count;
            while let Some(run) = reserve.take(missing).filter(|run| run.count > 0) {
                missing -= run.count;
                out.push(run);
            }
            state.demand.record(count, now.elapsed_us);
        } else {
            state.need = state.need.saturating_add(need);
        }
        self.open_dispenser(state, now);
        // After a failure the refill task sets its own pace, unless a caller is waiting.
        let is_low =
            state.held(state.reserve.period()) < state.low_water(state.reserve.period(), now.elapsed_us);
        let wakes = if is_ready { is_low && !self.refill.has_failed() } else { need > 0 };
        if wakes {
            self.refill.wake(|| self.context.run(self.clone().work()));
        }
        Ok(is_ready.then_some(()))
    }

    /// Takes the dispenser's numbers back into reserve, and moves on to the clock's period if that is later.
    fn close_dispenser(&self, state: &mut State) -> Now {
        let (rest, now) = (self.dispenser.close(), self.context.now());
        state.demand.record(std::mem::take(&mut state.opened) - rest.count, now.elapsed_us);
        if rest.count > 0 {
            state.reserve.current().put_back(rest);
        }
        state.reserve.enter(state.settings.sequence().calendar.period_at(now.unix_us.div_euclid(1000)));
        now
    }

    fn open_dispenser(&self, state: &mut State, now: Now) {
        let most = ((state.demand.rate() / SLICES_A_SECOND) as u64).clamp(SMALLEST_SLICE, MAX_OPEN);
        let reserve = state.settings.refusal.is_none().then(|| state.reserve.current());
        // Never the whole reserve, so that a refill is asked for before it is gone.
        if let Some(run) = reserve.and_then(|reserve| reserve.take(most.min(reserve.count().div_ceil(4)))) {
            state.opened = run.count;
            let stale_at_us = state.settings.period_stale_at(state.reserve.period(), now);
            self.dispenser.open(run, stale_at_us);
            if stale_at_us != u64::MAX && state.demand.rate() > 1e6 {
                self.context.start_coarse_clock();
            }
        }
    }

    /// Calls `then` with every number back in the reserve. `None` if the generator may not issue.
    fn with_reserve<T>(&self, then: impl FnOnce(&mut State) -> Option<T>) -> Option<T> {
        let state = &mut *self.state.lock();
        state.settings.check().ok()?;
        let now = self.close_dispenser(state);
        let answer = then(state);
        self.open_dispenser(state, now);
        answer
    }

    async fn work(self: Arc<Self>) -> Result<()> {
        self.refill.run(&self.context, &self.name, || self.round()).await;
        let unused = self.state.lock().reserve.drain();
        for (receipt, unused) in unused {
            self.grants.give_back_range(&receipt, unused).await?;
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
        state.reserve.add(granted?, era, &state.settings.floors);
        Ok(Duration::from_millis(1))
    }

    /// What to ask for now and in which era, or else how long to rest.
    fn plan(&self) -> (Option<RangeRequest>, u64, Duration) {
        const IDLE: Duration = Duration::from_secs(3600);
        let state = &mut *self.state.lock();
        if state.settings.refusal.is_some() {
            return (None, 0, IDLE);
        }
        let now = self.close_dispenser(state);
        self.open_dispenser(state, now);
        let calendar = &state.settings.sequence().calendar;
        let mut request = state.refill(state.reserve.period(), state.need, now.elapsed_us);
        if !calendar.resets() {
            return (request, state.settings.era, IDLE);
        }
        let lead_ms = (state.settings.spec.outage_budget + PERIOD_LEAD).as_millis() as i64;
        if request.is_none() && calendar.start_of(state.reserve.period() + 1) - now.unix_us / 1000 <= lead_ms
        {
            request = state.refill(state.reserve.period() + 1, 0, now.elapsed_us);
        }
        (request, state.settings.era, PERIOD_LEAD / 2)
    }
}

#[async_trait]
impl Kind for Trend {
    fn dispenser(&self) -> Option<&Arc<Dispenser>> {
        Some(&self.dispenser)
    }

    fn take_at_once(self: Arc<Self>, request: &mut Request, out: &mut Drawn) -> Result<bool> {
        Ok(self.take_from_reserve(request.count.into(), request.consecutive, out, 0)?.is_some())
    }

    /// A failure spends nothing.
    async fn take(self: Arc<Self>, request: &Request<'_>, out: &mut Drawn) -> Result<()> {
        let (count, consecutive) = (u64::from(request.count), request.consecutive);
        let attempt = || self.take_from_reserve(count, consecutive, out, count.max(1));
        self.context.within_deadline(self.refill.wait_for(attempt)).await
    }

    fn shortfall(&self, count: u64, consecutive: bool) -> Option<Position> {
        self.with_reserve(|State { reserve, .. }| {
            (!reserve.current().make_ready(count.max(1), consecutive)).then(|| reserve.floor())
        })
    }

    fn spare(self: Arc<Self>, ask: &Ask) -> Spared {
        let mut out = Drawn::default();
        // Other callers may draw between the two steps, which only raises the next number.
        self.with_reserve(|state| state.reserve.reaches(ask.floor()).then_some(()))
            .and_then(|()| self.take_from_reserve(ask.count, ask.consecutive, &mut out, 0).ok()?)
            .map_or(Spared::Nothing, |()| Spared::Runs(out.runs.into_iter().take(MAX_RUNS).collect()))
    }

    fn issue_forwarded(&self, runs: &[Run]) -> bool {
        let noted = self.with_reserve(|State { reserve, settings, .. }| {
            let fits =
                |run: &Run| run.period <= reserve.period() && run.end() - 1 <= settings.sequence().last;
            runs.iter().all(fits).then(|| runs.iter().for_each(|run| reserve.note_forwarded(*run)))
        });
        noted.is_some()
    }

    fn update(&self, settings: Settings) {
        let state = &mut *self.state.lock();
        self.close_dispenser(state);
        state.reserve.update(settings.era, &settings.floors);
        state.settings = settings;
        self.dispenser.revoke();
        self.refill.nudge();
    }

    fn close(&self) -> Option<Task<()>> {
        self.refill.close()
    }

    fn report(&self, status: &mut GeneratorStatus) {
        let state = &mut *self.state.lock();
        let now = self.close_dispenser(state);
        (status.kind, status.stock) = ("trend".into(), state.reserve.current().bounds());
        self.open_dispenser(state, now);
        let Some(left) = state.reserve.current().last_grant().map(|grant| grant.left) else { return };
        let (held, budget) =
            (state.held(state.reserve.period()), state.settings.spec.outage_budget.as_secs_f64());
        // Each report opens a full slice, so under slow demand no caller finds it dry and asks for the refill.
        if held < state.low_water(state.reserve.period(), now.elapsed_us) && !self.refill.has_failed() {
            self.refill.nudge();
        }
        status.has_stock = held > 0;
        status.seconds_left = Some((held as f64 / state.demand.rate().max(1e-9)).min(2.0 * budget));
        status.note_share(state.settings.sequence(), left + held);
    }
}
