//! IDs in one order across the cluster: one node owns a counter under a lease, and the others forward.
//!
//! A strict sequence is one such counter, a keyed sequence has one for each section, and a strict snowflake is one
//! that keeps up with the clock.

mod counter;
mod follower;
mod keyed;
mod owner;

use std::sync::Arc;

use counter::Counter;
use fahao_core::{Error, ErrorKind, Result, Spec, reason};
use fahao_store::async_trait;
use follower::largest_draw;

use super::kind::{GeneratorStatus, Kind, Parts, Settings};
use super::leases::Leases;
use super::refill::RefillTask;
use super::request::Request;
use crate::host::{Context, Task};
use crate::peer::{Call, MAX_PARTS, Reply, not_the_owner};
use crate::protocol::forwarding::is_same_name;
use crate::protocol::timestamps::Positions;
use crate::protocol::{Drawn, Run};
use crate::storage::StoredGenerator;

pub(crate) struct Strict {
    /// One for each section.
    counters: Vec<Arc<Counter>>,
    /// Only its frozen keys may be relied on.
    frozen: Arc<Spec>,
    context: Arc<Context>,
    generator: Arc<StoredGenerator>,
    leases: Arc<Leases>,
    /// Hands sections to the nodes that should have them.
    balancer: RefillTask,
}

impl Strict {
    pub(super) fn new((generator, leases): (Arc<StoredGenerator>, Arc<Leases>), parts: &Parts) -> Self {
        let (frozen, context) = (parts.settings.spec.clone(), parts.context.clone());
        let counter =
            |section| Counter::new(generator.clone(), leases.clone(), parts.settings.clone(), section);
        let counters =
            (0..frozen.keyed().map_or(1, |keyed| keyed.sections)).map(counter).map(Arc::new).collect();
        Self { counters, frozen, context, generator, leases, balancer: RefillTask::default() }
    }

    #[inline]
    fn print(&self, run: Run, out: &mut Drawn) {
        match &self.frozen.kind {
            fahao_core::Kind::Snowflake(spec) => Positions::of(spec).print(run, out),
            _ => out.push(run),
        }
    }

    /// Consecutive numbers of a generator without keys, from whichever node is the owner.
    async fn wait_for(&self, count: u64, forwarded: bool) -> Result<Run> {
        let counter = &self.counters[0];
        {
            let state = &mut *counter.state.lock();
            let most = largest_draw(&state.settings.spec);
            if count > most {
                let detail = reason!(
                    too_many_strict_ids,
                    "this layout gives at most {limit} strict IDs at a time; ask for fewer",
                    limit = most
                );
                return Err(Error::because(ErrorKind::TooLarge, detail));
            }
            // A large batch that waits for its time must not be overtaken for ever.
            if state.waiting.is_empty()
                && let Ok(run) = counter.draw(state, 0, count, self.context.elapsed_us())
            {
                return Ok(run);
            }
        }
        self.context.within_deadline(counter.line_up(&[], count, forwarded)).await
    }

    /// For each section, whether this node owns it.
    pub(crate) fn ownership(&self) -> impl Iterator<Item = bool> {
        let now_us = self.context.elapsed_us();
        let is_leased = move |term: &owner::Term| now_us < term.leased_until_us();
        self.counters.iter().map(move |counter| counter.state.lock().term.as_ref().is_some_and(is_leased))
    }

    fn all(&self, tasks: Vec<Task<()>>) -> Option<Task<()>> {
        let ended = async { futures_util::future::join_all(tasks).await.into_iter().collect() };
        Some(self.context.run(ended))
    }
}

#[async_trait]
impl Kind for Strict {
    fn draw(&self, _: &Context, count: u64, out: &mut Drawn) -> bool {
        let counter = &self.counters[0];
        let run = match &self.frozen.kind {
            fahao_core::Kind::Snowflake(_) => {
                let state = &mut *counter.state.lock();
                let is_first = state.waiting.is_empty() && count <= largest_draw(&state.settings.spec);
                is_first.then(|| counter.draw(state, 0, count, self.context.elapsed_us()).ok()).flatten()
            }
            _ => counter.dispense(count),
        };
        run.map(|run| self.print(run, out)).is_some()
    }

    fn keyed(self: Arc<Self>) -> Option<Arc<Strict>> {
        self.frozen.keyed().map(|_| self)
    }

    async fn take(self: Arc<Self>, request: &Request<'_>, out: &mut Drawn) -> Result<()> {
        let run = match (request.count.into(), request.key) {
            (0, _) => return self.generator.storage.trusted().await,
            (count, Some(key)) => self.draw_keys(&[(key, count)], false).await.remove(0)?,
            (count, None) => self.wait_for(count, false).await?,
        };
        self.print(run, out);
        Ok(())
    }

    async fn take_forwarded(self: Arc<Self>, holder: &str, count: u64) -> Result<Run> {
        let is_own =
            self.counters[0].state.lock().holder.as_ref().is_some_and(|own| is_same_name(own, holder));
        if !is_own || self.frozen.keyed().is_some() {
            return Err(not_the_owner());
        }
        self.wait_for(count, true).await
    }

    async fn answer(self: Arc<Self>, call: Call) -> Result<Reply> {
        match call {
            Call::Draw { lease, asks, .. } if self.leases.is_own(&lease) && asks.len() <= MAX_PARTS => {
                let asks: Vec<_> = asks.into_iter().map(|(key, count)| (key.into_bytes(), count)).collect();
                let asks: Vec<_> = asks.iter().map(|(key, count)| (key.as_slice(), *count)).collect();
                let runs = match (self.frozen.keyed(), asks.as_slice()) {
                    (Some(_), asks) => self.draw_keys(asks, true).await,
                    (None, [(_, count)]) => vec![self.wait_for(*count, true).await],
                    (None, _) => return Err(not_the_owner()),
                };
                Ok(Reply::Runs(runs.into_iter().map(|run| run.map_err(Into::into)).collect()))
            }
            Call::Invite { section, .. } => self.accept(section).await.map(|()| Reply::Done),
            _ => Err(not_the_owner()),
        }
    }

    fn is_owner(&self) -> bool {
        self.ownership().all(|is_own| is_own)
    }

    fn update(&self, settings: Settings) {
        self.counters.iter().for_each(|counter| counter.update(settings.clone()));
    }

    fn hand_over(self: Arc<Self>) -> Option<Task<()>> {
        let release = |counter: Arc<Counter>| self.context.run(async move { counter.release().await });
        self.all(self.counters.iter().cloned().map(release).collect())
    }

    fn close(&self) -> Option<Task<()>> {
        drop(self.balancer.close());
        self.all(self.counters.iter().filter_map(|counter| counter.refill.close()).collect())
    }

    fn report(&self, status: &mut GeneratorStatus) {
        let (now_us, mut least_left) = (self.context.elapsed_us(), None);
        status.kind = "strict".into();
        for counter in &self.counters {
            let state = counter.state.lock();
            status.owner_changes = status.owner_changes.max(state.owner_changes);
            let Some(term) = &state.term else { continue };
            let seconds_left = term.leased_until_us().saturating_sub(now_us) as f64 / 1e6;
            status.seconds_left = Some(status.seconds_left.unwrap_or(0.0).max(seconds_left));
            status.sections += u32::from(seconds_left > 0.0 && self.frozen.keyed().is_some());
            let left = term.left + term.reserve.count + counter.dispenser.left();
            least_left = Some(left.min(least_left.unwrap_or(left)));
        }
        status.owner = status.seconds_left > Some(0.0);
        status.has_stock = status.owner;
        match (&self.frozen.kind, least_left) {
            (fahao_core::Kind::Snowflake(spec), _) => {
                status.ends_ms = Some(spec.layout.time_of(spec.last_tick))
            }
            (_, Some(left)) => status.note_share(self.counters[0].state.lock().settings.sequence(), left),
            _ => {}
        }
    }
}
