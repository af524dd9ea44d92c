//! Time, a worker number and a sequence, inside windows that are reserved ahead.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Error, Result};
use fahao_store::async_trait;
use parking_lot::Mutex;

use super::grants::{Grants, MAX_RESUME_LEAD_MS, Window, WindowRequest};
use super::kind::{GeneratorStatus, Kind, Parts, Settings};
use super::pacing::{Ceiling, Pacing};
use super::refill::{RefillTask, horizon};
use super::request::Request;
use crate::dispenser::Dispenser;
use crate::host::{Context, Task};
use crate::protocol::forwarding::{Ask, MAX_RUNS, Position, Spared};
use crate::protocol::resume::JITTER_MS;
use crate::protocol::stamper::{Blocked, Stamper};
use crate::protocol::window::Ticks;
use crate::protocol::{Drawn, Run};

/// The true clock is read at least once in this many IDs.
const LARGEST_SLICE: u64 = 65_536;
/// IDs a millisecond at which the coarse clock is cheaper than the clock.
const BUSY: u64 = 200;
/// With several workers stamps stay true. This much lead only covers the coarseness of a sleep.
const SEVERAL_WORKERS_DRIFT_US: i64 = 4000;
/// How far ahead of issuing the worker file's mark is put.
const MARK_LEAD_MS: u64 = 250;
/// How long numbers go unused before they are given back, and how long to wait if no more can be had.
const REVIEW_US: u64 = 60_000_000;
/// A process with more snowflakes than this renews their windows less often, or that would keep it busy when idle.
const MANY: usize = 256;
const YEAR_MS: i64 = 365 * 86_400_000;

pub(super) struct Snowflake {
    dispenser: Arc<Dispenser>,
    name: String,
    context: Arc<Context>,
    grants: Arc<dyn Grants>,
    ticks: Ticks,
    state: Mutex<State>,
    refill: RefillTask,
    pacing: Pacing,
}

struct State {
    settings: Settings,
    stamper: Stamper,
    /// The dispenser's size and the elapsed time when it was opened.
    opened: (u64, u64),
    /// Stamped and elapsed time at the start of a window that opened ahead of the clock.
    lead: Option<(i64, u64)>,
    /// Ticks below this are noted in the worker file.
    mark: u64,
    /// How far the latest time that could then be stamped was ahead of elapsed time.
    marked_lead_us: i64,
    wanted_workers: usize,
    reviewed_us: u64,
    /// No more numbers are asked for before this elapsed time.
    content_until_us: u64,
    first_used_us: Option<u64>,
}

/// The time, as this generator stamps it.
struct Moment {
    stamp_us: i64,
    /// The latest time that may be stamped.
    reach_us: i64,
    elapsed_us: u64,
}

enum Step {
    Claim,
    /// With the next tick that will be stamped.
    Extend(Window, u64),
    GiveBack(Window, u64),
    Rest(Duration),
}

impl Snowflake {
    pub(super) fn new(Parts { name, context, settings, grants, .. }: &Parts) -> Self {
        let spec = settings.snowflake();
        let ticks = Ticks::of(spec);
        let state = State {
            stamper: Stamper::new(&spec.layout),
            settings: settings.clone(),
            opened: (0, 0),
            lead: None,
            mark: 0,
            marked_lead_us: 0,
            wanted_workers: 1,
            reviewed_us: 0,
            content_until_us: 0,
            first_used_us: None,
        };
        let (dispenser, refill, pacing) = Default::default();
        let (name, context, grants) = (name.to_string(), context.clone(), grants.clone());
        Self { dispenser, name, context, grants, ticks, state: state.into(), refill, pacing }
    }

    /// Takes what the clock allows. Gives the time to wait for the rest, or `None` if a window is needed.
    ///
    /// For a peer, it takes only from that peer's `floor` on, and no more than fits in one answer.
    fn take_now(
        self: &Arc<Self>,
        missing: &mut u64,
        out: &mut Drawn,
        floor: Option<Position>,
    ) -> Result<Option<Duration>> {
        let state = &mut *self.state.lock();
        state.settings.check()?;
        let moment = self.close_dispenser(state);
        let (now, limit) = (self.ticks.at(moment.stamp_us / 1000), self.ticks.at(moment.reach_us / 1000));
        self.ticks.check(&self.name, moment.stamp_us / 1000, now)?;
        let mut now = now.max(floor.unwrap_or_default().major);
        loop {
            let found = state.stamper.find(now, limit, |bound| self.context.random_below(bound));
            if std::mem::take(&mut state.stamper.filled) {
                self.want_more_workers(state, moment.elapsed_us);
            }
            let mut place = match found {
                Ok(place) => place,
                Err(Blocked::Until(tick)) => {
                    let early_us = self.ticks.start_ms(tick) * 1000 - moment.reach_us;
                    return Ok(Some(Duration::from_micros(early_us.max(1) as u64)));
                }
                Err(Blocked::NoWindow(tick)) => {
                    self.ticks.check(&self.name, moment.stamp_us / 1000, tick)?;
                    state.first_used_us.get_or_insert(moment.elapsed_us);
                    self.refill.wake(|| self.context.run(self.clone().work()));
                    return Ok(None);
                }
            };
            let mut rest = state.stamper.rest_of(&state.settings.snowflake().layout, place);
            if floor > Some(Position { major: place.tick, number: rest.first }) {
                now = place.tick + 1;
                continue;
            }
            let lead_us = moment.reach_us - moment.elapsed_us as i64;
            if place.tick >= state.mark || lead_us > state.marked_lead_us + JITTER_MS * 1000 {
                let mark = place.tick + MARK_LEAD_MS.div_ceil(self.ticks.tick_ms);
                self.grants.will_stamp(mark, moment.reach_us / 1000)?;
                (state.mark, state.marked_lead_us) = (mark, lead_us);
            }
            let taken = rest.take(*missing);
            *missing -= taken.count;
            out.push(taken);
            let slice = rest.take(if *missing == 0 { LARGEST_SLICE } else { 0 });
            place.sequence += taken.count + slice.count;
            state.stamper.go_to(place);
            if *missing == 0 {
                let left_us = self.ticks.start_ms(place.tick + 1) * 1000 - moment.stamp_us;
                state.opened = (slice.count, moment.elapsed_us);
                self.dispenser.open(slice, moment.elapsed_us + left_us.max(0) as u64);
                return Ok(Some(Duration::ZERO));
            }
            if floor.is_some() && out.runs.len() == MAX_RUNS {
                return Ok(Some(Duration::ZERO));
            }
        }
    }

    fn ceiling(&self) -> Ceiling {
        let state = self.state.lock();
        let spec = state.settings.snowflake();
        let per_tick = (1_u64 << spec.layout.sequence_bits()).saturating_mul(spec.max_workers.into());
        Ceiling { per_tick, tick_ms: self.ticks.tick_ms }
    }

    fn close_dispenser(&self, state: &mut State) -> Moment {
        let (undrawn, moment) = (self.dispenser.close().count, self.moment(state));
        state.stamper.put_back(undrawn);
        let (opened, opened_at_us) = std::mem::take(&mut state.opened);
        if opened - undrawn >= BUSY * (moment.elapsed_us.saturating_sub(opened_at_us) / 1000).max(1) {
            self.context.start_coarse_clock();
        }
        moment
    }

    fn moment(&self, state: &State) -> Moment {
        let (now, spec) = (self.context.now(), state.settings.snowflake());
        let mut drift_us = spec.max_drift.as_micros() as i64;
        if spec.max_workers > 1 {
            drift_us = drift_us.min(SEVERAL_WORKERS_DRIFT_US);
        }
        // A lead shrinks at half speed, like a wall clock that went back.
        let led_us =
            state.lead.map_or(i64::MIN, |(us, at)| us + (now.elapsed_us.saturating_sub(at) / 2) as i64);
        Moment {
            stamp_us: now.unix_us.max(led_us),
            reach_us: (now.unix_us + drift_us).max(led_us),
            elapsed_us: now.elapsed_us,
        }
    }

    fn want_more_workers(&self, state: &mut State, now_us: u64) {
        let wanted = (state.stamper.held.len() * 2).min(state.settings.snowflake().max_workers as usize);
        if wanted > state.wanted_workers && now_us >= state.content_until_us {
            state.wanted_workers = wanted;
            state.reviewed_us = now_us;
            self.refill.nudge();
        }
    }

    async fn work(self: Arc<Self>) -> Result<()> {
        self.context.snowflakes.fetch_add(1, Relaxed);
        let end_ms = self.ticks.start_ms(self.ticks.last + 1);
        if end_ms - self.context.now_ms() < YEAR_MS {
            let end = fahao_core::format_time(end_ms);
            tracing::warn!(
                generator = self.name,
                "its layout runs out of time at {end}; plan a successor whose IDs cannot equal its own, which \
                 another epoch alone does not give"
            );
        }
        self.refill.run(&self.context, &self.name, || self.round()).await;
        let leaving = {
            let state = &mut *self.state.lock();
            state.stamper.remove(|_| true);
            std::mem::take(&mut state.stamper.leaving)
        };
        for (window, unused) in leaving {
            self.grants.give_back_window(&window, unused).await?;
        }
        Ok(())
    }

    async fn round(&self) -> Result<Duration> {
        let (step, request, era) = self.plan();
        match step {
            Step::Rest(rest) => return Ok(rest),
            Step::GiveBack(window, unused) => {
                self.grants.give_back_window(&window, unused).await?;
                self.state.lock().stamper.leaving.retain(|(leaving, _)| *leaving != window);
            }
            Step::Extend(window, now) => self.extend(window, now, request).await?,
            Step::Claim => self.add_window(self.grants.claim(request).await, era)?,
        }
        self.refill.nudge();
        Ok(Duration::ZERO)
    }

    async fn extend(&self, window: Window, now: u64, request: WindowRequest) -> Result<()> {
        let request = WindowRequest { now_ms: request.now_ms.max(self.ticks.start_ms(now)), ..request };
        let until = self.grants.extend(&window, request).await?.map(|longer| longer.until);
        if until.is_some_and(|until| until <= now) {
            let name = &self.name;
            return Err(Error::unavailable(format!(
                "the server grants \"{name}\" only time that is past here; check this machine's clock and the server's"
            )));
        }
        if let Some(held) = self.state.lock().stamper.held.iter_mut().find(|held| held.window == window) {
            held.renewable &= until.is_some();
            held.window.until = until.unwrap_or(window.until);
            held.extend_from = now + held.window.until.saturating_sub(now).div_ceil(10);
        }
        Ok(())
    }

    fn add_window(&self, claimed: Result<Window>, era: u64) -> Result<()> {
        let state = &mut *self.state.lock();
        let moment = self.moment(state);
        let renewable = state.stamper.held.iter().filter(|held| held.renewable).count();
        match claimed {
            Ok(window) => {
                let Some(window) = state.stamper.accept(window, era) else { return Ok(()) };
                let from_us = self.ticks.start_ms(window.from) * 1000;
                if renewable == 0 && from_us > moment.reach_us {
                    state.lead = Some((from_us, moment.elapsed_us));
                }
                if renewable == 0 || from_us <= moment.reach_us + MAX_RESUME_LEAD_MS * 1000 {
                    state.stamper.add(window);
                    return Ok(());
                }
                // A further number that opens so late is of no use, and would stall every call once it was the last.
                state.stamper.decline(window);
            }
            Err(error) if renewable == 0 => return Err(error),
            Err(_) => {}
        }
        (state.wanted_workers, state.content_until_us) = (renewable, moment.elapsed_us + REVIEW_US);
        Ok(())
    }

    fn plan(&self) -> (Step, WindowRequest, u64) {
        let state = &mut *self.state.lock();
        let moment = self.close_dispenser(state);
        let uptime_us = moment.elapsed_us.saturating_sub(state.first_used_us.unwrap_or(moment.elapsed_us));
        let uptime_us = if self.is_one_of_many() { u64::MAX } else { uptime_us };
        let length_ms = horizon(state.settings.spec.outage_budget, uptime_us).as_millis() as u64;
        let now_ms = (moment.stamp_us / 1000)
            .max(self.ticks.start_ms(state.stamper.next_tick()).min(moment.reach_us / 1000));
        let request = WindowRequest { now_ms, length_ms };
        (self.next_step(state, request, moment.elapsed_us), request, state.settings.era)
    }

    fn is_one_of_many(&self) -> bool {
        self.context.snowflakes.load(Relaxed) > MANY
    }

    fn next_step(&self, state: &mut State, request: WindowRequest, now_us: u64) -> Step {
        let rest = Step::Rest(Duration::from_millis(request.length_ms / 20));
        let now = self.ticks.at(request.now_ms).max(state.stamper.next_tick());
        if state.settings.refusal.is_some() || now > self.ticks.last {
            return rest;
        }
        if now_us - state.reviewed_us >= REVIEW_US {
            state.wanted_workers =
                state.wanted_workers.min(std::mem::take(&mut state.stamper.most_used).max(1));
            state.reviewed_us = now_us;
        }
        let renewable = state.stamper.held.iter().filter(|held| held.renewable).count();
        let mut kept = 0;
        state.stamper.remove(|held| {
            kept += usize::from(held.renewable);
            if held.renewable {
                kept > state.wanted_workers
            } else {
                renewable > 0 || held.window.until <= now
            }
        });

        // Renewed with a fifth gone, so that an outage finds most of the window left.
        let is_idle = self.is_one_of_many() && state.stamper.most_used == 0;
        let left_ms = if is_idle { request.length_ms / 2 } else { request.length_ms * 4 / 5 };
        let due = self.ticks.at(request.now_ms + left_ms as i64).min(self.ticks.last).max(now);
        let short = (state.stamper.held.iter())
            .find(|held| held.renewable && held.window.until <= due && held.extend_from <= now);
        match (short, state.stamper.leaving.last()) {
            (Some(held), _) => Step::Extend(held.window.clone(), now),
            // Before a claim, which may need the very number.
            (None, Some((window, unused))) => Step::GiveBack(window.clone(), *unused),
            (None, None) if renewable < state.wanted_workers => Step::Claim,
            (None, None) => rest,
        }
    }
}

#[async_trait]
impl Kind for Snowflake {
    fn dispenser(&self) -> Option<&Arc<Dispenser>> {
        Some(&self.dispenser)
    }

    fn take_at_once(self: Arc<Self>, request: &mut Request, out: &mut Drawn) -> Result<bool> {
        let mut missing = request.count.into();
        let pause = self.take_now(&mut missing, out, None)?;
        request.count = missing as u32;
        Ok(pause == Some(Duration::ZERO))
    }

    async fn take(self: Arc<Self>, request: &Request<'_>, out: &mut Drawn) -> Result<()> {
        let mut missing = request.count.into();
        (self.context.within_deadline(async {
            let mut place = self.pacing.join(&self.name, missing, self.ceiling()).await?;
            loop {
                let pause = self.refill.wait_for(&mut || self.take_now(&mut missing, out, None)).await?;
                if pause.is_zero() {
                    return Ok(());
                }
                place.now_lacks(missing);
                self.context.sleep(pause).await;
                if let Some(longer) = place.stand_back() {
                    self.context.sleep(longer).await;
                }
            }
        }))
        .await
    }

    fn shortfall(&self, _: u64, _: bool) -> Option<Position> {
        let state = self.state.lock();
        let next = self.ticks.at(self.moment(&state).stamp_us / 1000).max(state.stamper.next_tick());
        let has_window = state.stamper.held.iter().any(|held| held.window.until > next);
        (state.settings.refusal.is_none() && !has_window).then(|| state.stamper.floor())
    }

    fn spare(self: Arc<Self>, ask: &Ask) -> Spared {
        let mut out = Drawn::default();
        match self.take_now(&mut ask.count.clone(), &mut out, Some(ask.floor())) {
            _ if !out.runs.is_empty() => Spared::Runs(out.runs.into_vec()),
            Ok(Some(Duration::ZERO)) => Spared::Runs(Vec::new()),
            Ok(Some(pause)) => Spared::Wait(pause.as_micros() as u64),
            Ok(None) | Err(_) => Spared::Nothing,
        }
    }

    fn issue_forwarded(&self, runs: &[Run]) -> bool {
        let (state, Some(last)) = (&mut *self.state.lock(), runs.last()) else { return true };
        let moment = self.close_dispenser(state);
        let spec = state.settings.snowflake();
        let tick = spec.layout.tick_of(last.end() - 1);
        // This node goes on above these IDs, so a peer whose clock is far ahead would take it along.
        let latest_ms = self.context.now_ms() + spec.max_drift.as_millis() as i64 + MAX_RESUME_LEAD_MS;
        if state.settings.refusal.is_some() || self.ticks.start_ms(tick) > latest_ms {
            return false;
        }
        state.stamper.note_forwarded(Position { major: tick, number: last.end() });
        let next_us = self.ticks.start_ms(tick + 1) * 1000;
        if next_us > moment.reach_us {
            state.lead = Some((next_us, moment.elapsed_us));
        }
        true
    }

    fn update(&self, settings: Settings) {
        let state = &mut *self.state.lock();
        self.close_dispenser(state);
        state.stamper.enter_era(settings.era);
        let spec = settings.snowflake();
        state
            .stamper
            .held
            .iter_mut()
            .for_each(|held| held.renewable &= spec.workers.contains(held.window.worker));
        state.wanted_workers = state.wanted_workers.min(spec.max_workers as usize);
        state.settings = settings;
        self.dispenser.revoke();
        self.refill.nudge();
    }

    fn close(&self) -> Option<Task<()>> {
        self.refill.close()
    }

    fn report(&self, status: &mut GeneratorStatus) {
        let state = self.state.lock();
        let now_ms = self.moment(&state).stamp_us / 1000;
        let until_ms = state.stamper.held.iter().map(|held| self.ticks.start_ms(held.window.until)).max();
        status.workers = state.stamper.held.iter().map(|held| held.window.worker).collect();
        status.seconds_left =
            state.first_used_us.map(|_| until_ms.map_or(0, |until| until - now_ms).max(0) as f64 / 1e3);
        status.has_stock = until_ms > Some(now_ms);
        status.kind = "snowflake".into();
        status.ends_ms = Some(self.ticks.start_ms(self.ticks.last + 1));
    }
}
