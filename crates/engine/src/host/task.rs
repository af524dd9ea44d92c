use std::cell::Cell;
use std::pin::Pin;
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Waker};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fahao_core::{Error, Result, reason};
use parking_lot::Mutex;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

use super::Job;
use super::fork::Process;

/// How long dropping the last handle may hold up a thread that runs async tasks. A healthy store answers sooner,
/// so a program that exits next has still given back what it did not use.
const LONGEST_ASYNC_DROP: Duration = Duration::from_millis(200);

thread_local! {
    /// Whether this thread has awaited a [`Task`], which is the only sign of an executor other than tokio.
    static HAS_AWAITED: Cell<bool> = const { Cell::new(false) };
}

/// Work that the engine has begun. Await it on any executor, or [`wait`](Self::wait) for it.
///
/// Dropping a task does not cancel it.
#[must_use = "await it, or call `wait`, to learn how it ended"]
pub struct Task<T> {
    result: oneshot::Receiver<Result<T>>,
    /// A forked child would get the same result as its parent.
    process: Process,
    _thread: Option<Arc<EngineThread>>,
}

impl<T> Task<T> {
    pub(crate) fn pending() -> (oneshot::Sender<Result<T>>, Self) {
        let (sender, receiver) = oneshot::channel();
        (sender, Self { result: receiver, process: Process::current(), _thread: None })
    }

    pub(crate) fn ready(result: Result<T>) -> Self {
        let (sender, task) = Self::pending();
        let _ = sender.send(result);
        task
    }

    /// Keeps the engine running for as long as the task is waited for.
    pub(crate) fn holding(self, thread: Option<Arc<EngineThread>>) -> Self {
        Self { _thread: thread, ..self }
    }

    /// Blocks this thread until the work has ended.
    pub fn wait(self) -> Result<T> {
        block_on(self)
    }
}

impl<T> std::fmt::Debug for Task<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        self.process.check()?;
        HAS_AWAITED.set(true);
        let ended = |_| {
            Err(Error::unavailable(reason!(
                engine_stopped,
                "the engine stopped before it could answer; open it again"
            )))
        };
        Pin::new(&mut self.result).poll(context).map(|sent| sent.unwrap_or_else(ended))
    }
}

pub(crate) fn block_on<F: Future>(future: F) -> F::Output {
    // Inside a tokio task, a spent budget would defer the wake-up to the scheduler that this call blocks.
    let mut future = std::pin::pin!(tokio::task::unconstrained(future));
    let had_awaited = HAS_AWAITED.get();
    // Most calls are ready at once, and need no waker allocated.
    let output = match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => pollster::block_on(future),
    };
    // Blocking on a task does not make this an executor's thread.
    HAS_AWAITED.set(had_awaited);
    output
}

/// The thread that background work runs on. It lasts as long as the user holds a handle.
pub(crate) struct EngineThread {
    pub(crate) runtime: Handle,
    process: Process,
    last_job: Mutex<Option<Job>>,
    running: Mutex<Option<Running>>,
}

struct Running {
    stop: oneshot::Sender<Option<Job>>,
    /// Disconnects when the thread has ended. Unlike a join, it can be waited for with a time limit.
    ended: mpsc::Receiver<()>,
    thread: JoinHandle<()>,
}

impl EngineThread {
    pub(crate) fn start() -> Result<Self> {
        let failed = |error| Error::unavailable(format!("cannot start the engine's thread: {error}"));
        let runtime = runtime::Builder::new_current_thread().enable_all().build().map_err(failed)?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel::<Option<Job>>();
        let (alive, ended) = mpsc::channel();
        let run = move || {
            runtime.block_on(async {
                if let Ok(Some(last_job)) = stopped.await {
                    last_job.await;
                }
            });
            runtime.shutdown_background();
            drop(alive);
        };
        let thread = thread::Builder::new().name("fahao-engine".into()).spawn(run).map_err(failed)?;
        Ok(Self {
            runtime: handle,
            process: Process::current(),
            last_job: None.into(),
            running: Some(Running { stop, ended, thread }).into(),
        })
    }

    /// Sets what runs when the last handle is dropped.
    pub(crate) fn at_end(&self, job: Job) {
        *self.last_job.lock() = Some(job);
    }
}

impl Drop for EngineThread {
    fn drop(&mut self) {
        let (running, last_job) = (self.running.get_mut().take(), self.last_job.get_mut().take());
        if !self.process.is_current() {
            // The thread does not exist in a forked child, and what it holds is the parent's.
            return std::mem::forget((running, last_job));
        }
        let Some(Running { stop, ended, thread }) = running else { return };
        let _ = stop.send(last_job);
        if thread.thread().id() == thread::current().id() {
            return;
        }
        if HAS_AWAITED.get() || Handle::try_current().is_ok() {
            // Other tasks are waiting for this thread. If the store is slow, the last job ends in the background.
            let _ = ended.recv_timeout(LONGEST_ASYNC_DROP);
        } else {
            let _ = thread.join();
        }
    }
}
