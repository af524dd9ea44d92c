use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use fahao_core::{Error, Result, reason};
use parking_lot::Mutex;
use rand_chacha::ChaCha12Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use tokio::runtime::Handle;
use tokio::time::{Sleep, Timeout};

use super::coarse_clock::{CoarseClock, CoarseTime};
use super::fork::Process;
use super::timeline::{ClockStatus, Timeline};
use super::{Clock, EngineThread, Host, Job, SystemClock, Task};

/// The longest that a call waits for numbers. It outlasts a change of owner and the pause after a failover.
pub(crate) const CALL_DEADLINE: Duration = Duration::from_secs(5);

/// One reading of the node's time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Now {
    pub(crate) unix_us: i64,
    pub(crate) elapsed_us: u64,
}

/// The machine, as every part of one engine sees it.
pub(crate) struct Context {
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) timeline: Mutex<Timeline>,
    pub(crate) process: Process,
    /// How many snowflakes have asked for a window.
    pub(crate) snowflakes: AtomicUsize,
    coarse_clock: CoarseClock,
    random: Mutex<ChaCha12Rng>,
    runtime: Handle,
    spawn: Arc<dyn Fn(Job) + Send + Sync>,
    simulated: bool,
}

impl Context {
    /// A context on `host`, or on this machine with a thread of its own.
    pub(crate) fn new(host: Option<Host>) -> Result<(Arc<Self>, Option<Arc<EngineThread>>)> {
        let simulated = host.is_some();
        let (clock, random, runtime, spawn, thread) = match host {
            Some(host) => {
                (host.clock, ChaCha12Rng::seed_from_u64(host.seed), Handle::current(), host.spawn, None)
            }
            None => {
                let mut seed = [0; 32];
                getrandom::fill(&mut seed).map_err(|error| {
                    Error::unavailable(format!("the system gives no random numbers: {error}"))
                })?;
                let thread = Arc::new(EngineThread::start()?);
                let runtime = thread.runtime.clone();
                let spawn: Arc<dyn Fn(Job) + Send + Sync> = Arc::new(move |job| drop(runtime.spawn(job)));
                let clock: Arc<dyn Clock> = Arc::new(SystemClock);
                (clock, ChaCha12Rng::from_seed(seed), thread.runtime.clone(), spawn, Some(thread))
            }
        };
        let context = Self {
            timeline: Timeline::new(clock.wall_us(), clock.elapsed_us()).into(),
            clock,
            process: Process::current(),
            snowflakes: 0.into(),
            coarse_clock: CoarseClock::default(),
            random: random.into(),
            runtime,
            spawn,
            simulated,
        };
        Ok((Arc::new(context), thread))
    }

    /// Refuses a forked child, before it can touch a lock that the fork caught held.
    #[inline]
    pub(crate) fn check_process(&self) -> Result<()> {
        self.process.check()
    }

    pub(crate) fn now(&self) -> Now {
        let mut timeline = self.timeline.lock();
        let (wall_us, elapsed_us) = (self.clock.wall_us(), self.clock.elapsed_us());
        Now { unix_us: timeline.advance(wall_us, elapsed_us), elapsed_us }
    }

    pub(crate) fn now_ms(&self) -> i64 {
        self.now().unix_us.div_euclid(1000)
    }

    pub(crate) fn clock_status(&self) -> ClockStatus {
        self.now();
        self.timeline.lock().status()
    }

    pub(crate) fn elapsed_us(&self) -> u64 {
        self.clock.elapsed_us()
    }

    /// Whether `elapsed_us` is still to come, to within a tick of the coarse clock. Not for leases.
    #[inline]
    pub(crate) fn is_before(&self, elapsed_us: u64) -> bool {
        self.coarse_clock.time.is_before(elapsed_us) || self.elapsed_us() < elapsed_us
    }

    pub(crate) fn coarse_time(&self) -> Arc<CoarseTime> {
        self.coarse_clock.time.clone()
    }

    /// Makes [`is_before`](Self::is_before) cheap for a while.
    pub(crate) fn start_coarse_clock(&self) {
        if !self.simulated {
            self.coarse_clock.start();
        }
    }

    pub(crate) fn random(&self) -> u128 {
        let mut random = self.random.lock();
        u128::from(random.next_u64()) << 64 | u128::from(random.next_u64())
    }

    pub(crate) fn random_below(&self, bound: u64) -> u64 {
        self.random.lock().next_u64() % bound.max(1)
    }

    /// 128 random bits, as a name that nobody else has or can guess.
    pub(crate) fn random_name(&self) -> String {
        format!("{:032x}", self.random())
    }

    pub(crate) fn spawn(&self, job: impl Future<Output = ()> + Send + 'static) {
        (self.spawn)(Box::pin(job));
    }

    pub(crate) fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Task<T> {
        if let Err(error) = self.check_process() {
            return Task::ready(Err(error));
        }
        let (sender, task) = Task::pending();
        self.spawn(async move { drop(sender.send(work.await)) });
        task
    }

    /// A pause that any executor can await.
    pub(crate) fn sleep(&self, duration: Duration) -> Sleep {
        let _timers = self.runtime.enter();
        tokio::time::sleep(duration)
    }

    /// A time limit that any executor can await.
    pub(crate) fn timeout<F: Future>(&self, duration: Duration, future: F) -> Timeout<F> {
        let _timers = self.runtime.enter();
        tokio::time::timeout(duration, future)
    }

    /// Runs a caller's wait under [`CALL_DEADLINE`].
    pub(crate) async fn within_deadline<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        self.timeout(CALL_DEADLINE, wait).await.unwrap_or_else(|_| Err(too_late()))
    }
}

pub(crate) fn too_late() -> Error {
    Error::unavailable(reason!(
        no_numbers_in_time,
        "no numbers came within 5 s; check the store, ask for fewer, or try again"
    ))
}
