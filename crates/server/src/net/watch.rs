//! Time limits without timers: a connection notes what it is doing, and its thread looks now and then.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::time::Duration;

use tokio::task::AbortHandle;

use crate::config::Limits;
use crate::service::Tally;

#[derive(Clone, Copy)]
pub(crate) enum Phase {
    /// Between requests.
    Idle,
    /// Part of a request has come.
    Receiving,
    /// As `Receiving`, but a write, such as `100 Continue`, does not end the request.
    ReceivingBody,
    /// The engine has the request, and keeps its own deadline.
    Working,
    /// The client is not reading.
    Sending,
}

/// What one connection is doing, and for how many sweeps it has been.
#[derive(Default)]
pub(crate) struct Watch {
    phase: AtomicU8,
    sweeps: AtomicU32,
    exempt: AtomicBool,
}

impl Watch {
    #[inline]
    pub fn enter(&self, phase: Phase) {
        self.phase.store(phase as u8, Relaxed);
        self.sweeps.store(0, Relaxed);
    }

    /// As [`enter`](Self::enter), but staying in a phase earns no more time.
    #[inline]
    pub fn remain(&self, phase: Phase) {
        if !self.is(phase) {
            self.enter(phase);
        }
    }

    #[inline]
    pub fn is(&self, phase: Phase) -> bool {
        self.phase.load(Relaxed) == phase as u8
    }

    /// Lifts the time limits, for a connection that keeps its own. At shutdown it ends once it is quiet.
    pub fn exempt(&self) {
        self.exempt.store(true, Relaxed);
    }
}

/// One thread's connections.
#[derive(Default)]
pub(super) struct Watched(Vec<(Arc<Watch>, AbortHandle)>);

impl Watched {
    pub fn period(limits: &Limits) -> Duration {
        (limits.idle_timeout.min(limits.stall_timeout) / 4).min(Duration::from_secs(1))
    }

    pub fn add(&mut self, watch: Arc<Watch>, task: AbortHandle) {
        // Short connections must not pile up between sweeps.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|(_, task)| !task.is_finished());
            self.0.reserve(self.0.len());
        }
        self.0.push((watch, task));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Ends the connections that are over a time limit. Call it once a [`period`](Self::period).
    pub fn sweep(&mut self, limits: &Limits, tally: &Tally) {
        let period = Self::period(limits);
        self.end_if(|watch, sweeps| {
            let (limit, count) = match watch {
                _ if watch.is(Phase::Working) || watch.exempt.load(Relaxed) => return false,
                _ if watch.is(Phase::Idle) => (limits.idle_timeout, &tally.closed_idle),
                _ => (limits.stall_timeout, &tally.closed_stalled),
            };
            let over = period * sweeps >= limit;
            if over {
                count.add(1);
            }
            over
        });
    }

    /// Gives every connection a fresh count, so that a request already on its way is read before the end.
    pub fn restart_counts(&self) {
        self.0.iter().for_each(|(watch, _)| watch.sweeps.store(0, Relaxed));
    }

    /// Ends the connections that have had no request for two sweeps.
    pub fn end_idle(&mut self) {
        self.end_if(|watch, sweeps| sweeps >= 2 && (watch.is(Phase::Idle) || watch.exempt.load(Relaxed)));
    }

    fn end_if(&mut self, mut over: impl FnMut(&Watch, u32) -> bool) {
        self.0.retain(|(watch, task)| {
            let ended = task.is_finished() || over(watch, watch.sweeps.fetch_add(1, Relaxed));
            if ended {
                task.abort();
            }
            !ended
        });
    }
}
