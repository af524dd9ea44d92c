//! The connections' loops, and the pace that they keep.

use std::cell::{Cell, RefCell};
use std::io::IsTerminal;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use tokio::sync::Notify;
use tokio::task::{JoinSet, spawn_local, yield_now};
use tokio::time::sleep;

use super::endpoint::Endpoint;
use super::summary::{Summary, Tally};
use super::{Bench, Protocol, grpc, http, resp};
use crate::exit::note;

/// A run in which no call is answered for this long has stalled.
const PATIENCE_SECONDS: u32 = 15;

/// A timer may fire this late, so the last of a wait is spent spinning.
const TIMER_SLACK: Duration = Duration::from_millis(2);

/// One protocol's connection.
pub(super) trait Connection: Sized + 'static {
    async fn open(run: &Run) -> Result<Self>;

    /// Sends the calls with these numbers at once, and reports each reply to `run`.
    async fn exchange(&mut self, run: &Run, calls: Range<u64>) -> Result<()>;
}

pub(super) struct Run {
    pub plan: Bench,
    pub endpoint: Endpoint,
    tally: RefCell<Tally>,
    began: Cell<Instant>,
    next_call: Cell<u64>,
    /// With a rate: calls below this number are due.
    released: Cell<u64>,
    release: Notify,
    waiting: Cell<u32>,
}

pub(super) async fn run(plan: Bench, endpoint: Endpoint) -> Result<Summary> {
    let run = Rc::new(Run {
        released: Cell::new(if plan.rate.is_some() { 0 } else { u64::MAX }),
        plan,
        endpoint,
        tally: RefCell::new(Tally::new()?),
        began: Cell::new(Instant::now()),
        next_call: Cell::new(0),
        release: Notify::new(),
        waiting: Cell::new(0),
    });
    let load = async {
        match run.plan.protocol {
            Protocol::Http => drive::<http::Http>(&run).await,
            Protocol::Resp | Protocol::Incr => drive::<resp::Resp>(&run).await,
            Protocol::Grpc | Protocol::GrpcStream => drive::<grpc::Grpc>(&run).await,
        }
    };
    tokio::select! {
        outcome = load => outcome?,
        stalled = run.show_progress() => return Err(stalled),
    }
    let took = run.began.get().elapsed();
    Ok(run.tally.borrow_mut().summary(took))
}

async fn drive<C: Connection>(run: &Rc<Run>) -> Result<()> {
    let mut connections = Vec::new();
    for _ in 0..run.plan.connections {
        connections.push(run.awaiting(C::open(run)).await?);
    }
    run.began.set(Instant::now());
    if let Some(rate) = run.plan.rate {
        spawn_local(run.clone().pace(rate));
    }
    let mut loops = JoinSet::new();
    for mut connection in connections {
        let run = run.clone();
        loops.spawn_local(async move {
            while let Some((calls, due)) = run.next_turn().await {
                let outcome = run.awaiting(connection.exchange(&run, calls.clone())).await;
                outcome.with_context(|| format!("a call to {} failed", run.endpoint.authority))?;
                run.tally.borrow_mut().answered(calls.end - calls.start, due.elapsed());
            }
            anyhow::Ok(())
        });
    }
    while let Some(outcome) = loops.join_next().await {
        outcome??;
    }
    Ok(())
}

impl Run {
    /// Notes an ID that came in answer to the call with this number.
    pub fn issued(&self, call: u64, id: &[u8]) {
        self.tally.borrow_mut().seen.add(self.plan.keys.map_or(0, |keys| call % keys), id);
    }

    /// Notes a refusal. One that comes before any ID ends the run: the name or the token is wrong.
    pub fn refused(&self, cause: &str) -> Result<()> {
        let mut tally = self.tally.borrow_mut();
        if tally.seen.count() == 0 {
            bail!("{cause}");
        }
        tally.fail(cause);
        Ok(())
    }

    async fn awaiting<T>(&self, reply: impl Future<Output = T>) -> T {
        self.waiting.update(|waiting| waiting + 1);
        let reply = reply.await;
        self.waiting.update(|waiting| waiting - 1);
        reply
    }

    fn length(&self) -> Duration {
        Duration::from_secs_f64(self.plan.seconds)
    }

    fn due(&self, call: u64, rate: u32) -> Instant {
        self.began.get() + Duration::from_secs_f64(call as f64 / f64::from(rate))
    }

    /// The next calls and the moment that their latency counts from; `None` at the end.
    async fn next_turn(&self) -> Option<(Range<u64>, Instant)> {
        while self.next_call.get() >= self.released.get() {
            self.release.notified().await;
        }
        let (first, now) = (self.next_call.get(), Instant::now());
        let calls = first..(first + u64::from(self.plan.pipeline)).min(self.plan.calls.unwrap_or(u64::MAX));
        if calls.is_empty() || (first > 0 && now >= self.began.get() + self.length()) {
            return None;
        }
        self.next_call.set(calls.end);
        Some((calls, self.plan.rate.map_or(now, |rate| self.due(first, rate))))
    }

    /// Releases calls on schedule, whether or not the earlier ones have been answered.
    async fn pace(self: Rc<Self>, rate: u32) {
        let end = self.began.get() + self.length();
        while Instant::now() < end && self.released.get() < self.plan.calls.unwrap_or(u64::MAX) {
            let wait = self.due(self.released.get(), rate).min(end).saturating_duration_since(Instant::now());
            if wait > TIMER_SLACK {
                sleep(wait - TIMER_SLACK).await;
            } else if !wait.is_zero() {
                yield_now().await;
            } else if Instant::now() < end {
                self.released.update(|released| released + u64::from(self.plan.pipeline));
                self.release.notify_one();
                tokio::task::consume_budget().await;
            }
        }
        self.released.set(u64::MAX);
        self.release.notify_waiters();
    }

    /// Returns only if the run stalls.
    async fn show_progress(&self) -> anyhow::Error {
        let every = if std::io::stderr().is_terminal() { 1 } else { 10 };
        let (mut before, mut silent, mut second) = (0, 0, 0);
        while silent < PATIENCE_SECONDS {
            sleep(Duration::from_secs(1)).await;
            let tally = self.tally.borrow();
            silent = if tally.calls == before && self.waiting.get() > 0 { silent + 1 } else { 0 };
            second += 1;
            if second % every == 0 {
                let (rate, ids, failed) = (tally.calls - before, tally.seen.count(), tally.failed);
                note(format_args!("{second:>4} s  {rate:>9} calls/s  {ids:>11} IDs  {failed} failed"));
            }
            before = tally.calls;
        }
        anyhow!("{} gave no answer for {silent} s: check --protocol and the port", self.endpoint.authority)
    }
}
