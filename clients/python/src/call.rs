//! From Rust's futures and errors to Python's waiting and exceptions.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use fahao::{Error, Result};
use fahao_engine::host::Process;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

/// How soon a wait notices Ctrl-C.
const SIGNAL_CHECK: Duration = Duration::from_millis(100);

/// A result that becomes a Python object once the GIL is held.
type Answer = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

/// Work that begins when it is first polled or waited for. It is used by one thread at a time, and once.
#[pyclass(module = "fahao._native")]
pub struct Call(std::sync::Mutex<Pin<Box<dyn Future<Output = Result<Answer>> + Send>>>);

impl Call {
    pub fn new<T>(work: impl Future<Output = Result<T>> + Send + 'static) -> Self
    where
        T: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        let work = async {
            let value = work.await?;
            Ok(Box::new(|py: Python<'_>| value.into_py_any(py)) as Answer)
        };
        Self(std::sync::Mutex::new(Box::pin(work)))
    }

    fn work(&mut self) -> Pin<&mut (dyn Future<Output = Result<Answer>> + Send)> {
        self.0.get_mut().expect("the mutex only makes this Sync, and is never locked").as_mut()
    }
}

#[pymethods]
impl Call {
    /// The result in a tuple, or `None` if it has to be waited for.
    fn poll(&mut self, py: Python<'_>) -> PyResult<Option<(Py<PyAny>,)>> {
        match self.work().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(answer) => Ok(Some((answer.map_err(exception)?(py)?,))),
            Poll::Pending => Ok(None),
        }
    }

    /// Blocks this thread, and no other, until there is a result.
    pub fn wait(&mut self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        wait(py, self.work())?(py)
    }
}

/// Releases the GIL only if `work` is not ready at once, since taking it again costs more than an ID.
#[inline]
pub fn wait<T, F>(py: Python<'_>, mut work: Pin<&mut F>) -> PyResult<T>
where
    T: Send,
    F: Future<Output = Result<T>> + Send + ?Sized,
{
    match work.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result.map_err(exception),
        Poll::Pending => park(py, work),
    }
}

#[cold]
fn park<T, F>(py: Python<'_>, mut work: Pin<&mut F>) -> PyResult<T>
where
    T: Send,
    F: Future<Output = Result<T>> + Send + ?Sized,
{
    let (waker, process) = (Waker::from(Arc::new(Unpark(thread::current()))), Process::current());
    loop {
        let polled = py.detach(|| {
            let mut poll = || work.as_mut().poll(&mut Context::from_waker(&waker));
            match poll() {
                Poll::Pending => {
                    thread::park_timeout(SIGNAL_CHECK);
                    poll()
                }
                ready => ready,
            }
        });
        match polled {
            Poll::Ready(result) => return result.map_err(exception),
            Poll::Pending => py.check_signals()?,
        }
        // A signal's handler may have forked.
        process.check().map_err(exception)?;
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// The subclass of `fahao.Error` for this error's code.
#[cold]
pub fn exception(error: Error) -> PyErr {
    Python::attach(|py| {
        let arguments = (error.kind().code(), error.detail(), error.is_retryable());
        let made = py.import("fahao._errors").and_then(|errors| errors.call_method1("from_code", arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}
