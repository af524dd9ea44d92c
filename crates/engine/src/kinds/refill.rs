//! The background task that keeps a generator supplied, as its callers see it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fahao_core::{Error, Result};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::host::{Context, Task};

/// The least time between two failed rounds, and the time when no caller is waiting.
const PAUSE_AFTER_FAILURE: (Duration, Duration) = (Duration::from_millis(10), Duration::from_millis(500));

/// A task that starts when it is first needed, so that an unused generator costs the store nothing.
#[derive(Default)]
pub(super) struct RefillTask {
    wake: Notify,
    round_ended: Notify,
    failure: Mutex<Option<Error>>,
    task: Mutex<Option<Task<()>>>,
    started: AtomicBool,
    closing: AtomicBool,
}

impl RefillTask {
    /// Starts the task with `start`, unless it has been started.
    pub(super) fn start(&self, start: impl FnOnce() -> Task<()>) {
        if !self.started.swap(true, Ordering::AcqRel) {
            *self.task.lock() = Some(start());
        }
    }

    /// Asks for a round, starting the task with `start` the first time.
    pub(super) fn wake(&self, start: impl FnOnce() -> Task<()>) {
        self.start(start);
        self.wake.notify_one();
    }

    /// Asks for a round if the task has started.
    pub(super) fn nudge(&self) {
        if self.started.load(Ordering::Acquire) {
            self.wake.notify_one();
        }
    }

    pub(super) fn is_closing(&self) -> bool {
        self.closing.load(Ordering::Acquire)
    }

    pub(super) fn has_failed(&self) -> bool {
        self.failure.lock().is_some()
    }

    /// Tells the task to give back and end. The result is ready when it has.
    pub(super) fn close(&self) -> Option<Task<()>> {
        self.closing.store(true, Ordering::Release);
        self.wake.notify_one();
        self.task.lock().take()
    }

    /// Sleeps until woken, or for `most`.
    pub(super) async fn rest(&self, context: &Context, most: Duration) {
        let _ = context.timeout(most, self.wake.notified()).await;
    }

    /// Runs `round` until the task is closed. A round says how long to rest before the next.
    pub(super) async fn run<F>(&self, context: &Context, name: &str, round: impl Fn() -> F)
    where
        F: Future<Output = Result<Duration>>,
    {
        while !self.is_closing() {
            let ended = round().await;
            let earlier = std::mem::replace(&mut *self.failure.lock(), ended.clone().err());
            self.round_ended.notify_waiters();
            match ended {
                Ok(rest) => self.rest(context, rest).await,
                Err(error) => {
                    if earlier.is_none() {
                        tracing::warn!(generator = name, "cannot reserve: {error}");
                    }
                    context.sleep(PAUSE_AFTER_FAILURE.0).await;
                    self.rest(context, PAUSE_AFTER_FAILURE.1).await;
                }
            }
        }
        self.round_ended.notify_waiters();
    }

    /// Calls `attempt` after each round until it succeeds, or until it fails after a round that failed.
    ///
    /// An attempt that gives `None` must have woken the refill task.
    pub(super) async fn wait_for<T>(&self, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        let mut failure = None;
        loop {
            let round_ended = self.round_ended.notified();
            if let Some(answer) = attempt()? {
                return Ok(answer);
            }
            failure.map_or(Ok(()), Err)?;
            round_ended.await;
            failure = self.failure.lock().clone();
        }
    }
}

/// How far ahead to reserve: a minute at first, so that a crash loop burns little, then up to the budget.
pub(super) fn horizon(budget: Duration, uptime_us: u64) -> Duration {
    Duration::from_micros(uptime_us).max(Duration::from_secs(60)).min(budget)
}
