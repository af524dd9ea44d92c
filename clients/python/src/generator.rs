//! One generator, which each process looks up afresh.

use std::pin::pin;
use std::sync::Arc;

use fahao::{Error, MAX_COUNT, Result};
use once_cell::race::OnceBox;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::call::{Call, exception, wait};
use crate::per_process::PerProcess;
use crate::request::Asked;
use crate::source::Source;

pub enum Handle {
    Client(fahao_client::Generator),
    Engine(fahao::Generator),
}

/// The two kinds of handle have the same calls, but share no trait.
macro_rules! either {
    ($handle:expr, $generator:ident => $call:expr) => {
        match $handle {
            Handle::Client($generator) => $call,
            Handle::Engine($generator) => $call,
        }
    };
}

#[derive(IntoPyObject)]
enum Id {
    Integer(u64),
    Text(String),
}

#[pyclass(module = "fahao._native", frozen, subclass)]
pub struct Generator(Arc<Shared>);

struct Shared {
    handle: PerProcess<OnceBox<Handle>>,
    /// The Python object, so that it is closed at exit for as long as this lives.
    source: Py<Source>,
    name: String,
}

impl Shared {
    async fn handle(&self) -> Result<&Handle> {
        self.source.get().0.check_open()?;
        let cell = self.handle.get();
        if let Some(handle) = cell.get() {
            return Ok(handle);
        }
        // Callers who race here are given handles on the same generator.
        let handle = self.source.get().0.generator(&self.name).await?;
        Ok(cell.get_or_init(|| handle.into()))
    }

    async fn issue(&self, count: u32, asked: Asked) -> Result<Vec<Id>> {
        let fields = asked.fields();
        let request = asked.request(count, &fields);
        either!(self.handle().await?, generator => Ok(match generator.is_integer() {
            true => generator.integers_async(&request).await?.into_iter().map(Id::Integer).collect(),
            false => generator.strings_async(&request).await?.into_iter().map(Id::Text).collect(),
        }))
    }
}

#[pymethods]
impl Generator {
    #[new]
    fn new(source: Py<Source>, name: String) -> Self {
        Self(Arc::new(Shared { handle: PerProcess::default(), source, name }))
    }

    /// The generator's name.
    #[getter]
    fn name(&self) -> &str {
        &self.0.name
    }

    /// The next ID: an int, or a str if the generator's IDs are text.
    #[pyo3(signature = (**request))]
    fn next(&self, py: Python<'_>, request: Option<&Bound<'_, PyDict>>) -> PyResult<Py<PyAny>> {
        self.0.source.get().0.check_open().map_err(exception)?;
        if let (None, Some(handle)) = (request, self.0.handle.get().get()) {
            either!(handle, generator => if generator.is_integer() {
                return wait(py, pin!(generator.next_u64_async()))?.into_py_any(py);
            });
        }
        self._next(request)?.wait(py)
    }

    #[pyo3(signature = (**request))]
    fn _next(&self, request: Option<&Bound<'_, PyDict>>) -> PyResult<Call> {
        let (shared, asked) = (self.0.clone(), Asked::read(request)?);
        Ok(Call::new(async move { Ok(shared.issue(1, asked).await?.remove(0)) }))
    }

    #[pyo3(signature = (count, /, **request))]
    fn _take(&self, count: &Bound<'_, PyAny>, request: Option<&Bound<'_, PyDict>>) -> PyResult<Call> {
        let wrong = |_| exception(Error::invalid(format!("count must be an int from 1 to {MAX_COUNT}")));
        let (shared, count, asked) = (self.0.clone(), count.extract().map_err(wrong)?, Asked::read(request)?);
        Ok(Call::new(async move { shared.issue(count, asked).await }))
    }

    fn _look_up(&self) -> Call {
        let shared = self.0.clone();
        Call::new(async move { shared.handle().await.map(drop) })
    }

    fn _prepare(&self) -> Call {
        let shared = self.0.clone();
        Call::new(async move { either!(shared.handle().await?, generator => generator.prepare().await) })
    }

    /// Gives the arguments of `fahao.Decoded`.
    fn _decode(&self, id: String) -> Call {
        let shared = self.0.clone();
        Call::new(async move {
            let decoded: fahao_client::Decoded = match shared.handle().await? {
                Handle::Client(generator) => generator.decode(&id).await?,
                Handle::Engine(generator) => fahao_wire::Decoded::from(&generator.decode(&id)?).into(),
            };
            Ok((decoded.id, decoded.unix_ms, decoded.fields, decoded.n, decoded.period, decoded.key))
        })
    }
}
