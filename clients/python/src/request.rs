//! A call's keyword arguments.

use fahao::{Date, Error, Request};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyMapping, PyString};

use crate::call::exception;

/// A [`Request`] that owns its parts, so that it can outlive the arguments.
#[derive(Default)]
pub struct Asked {
    key: Option<Vec<u8>>,
    date: Option<Date>,
    idempotency_key: Option<Vec<u8>>,
    fields: Vec<(String, u64)>,
}

impl Asked {
    /// An unknown keyword is an error: a misspelt `key` must not draw from another counter.
    pub fn read(keywords: Option<&Bound<'_, PyDict>>) -> PyResult<Self> {
        let mut asked = Self::default();
        for (keyword, value) in keywords.into_iter().flatten() {
            let value = Some(&value).filter(|value| !value.is_none());
            match keyword.extract::<&str>()? {
                "key" => asked.key = value.map(|key| bytes("key", key)).transpose()?,
                "date" => asked.date = value.map(date).transpose()?,
                "idempotency_key" => {
                    asked.idempotency_key = value.map(|key| bytes("idempotency_key", key)).transpose()?;
                }
                "fields" => asked.fields = value.map(fields).transpose()?.unwrap_or_default(),
                other => {
                    return Err(PyTypeError::new_err(format!(
                        "unexpected keyword argument {other:?}: use key, date, fields or idempotency_key"
                    )));
                }
            }
        }
        Ok(asked)
    }

    /// What [`request`](Self::request) borrows.
    pub fn fields(&self) -> Vec<(&str, u64)> {
        self.fields.iter().map(|(name, value)| (name.as_str(), *value)).collect()
    }

    pub fn request<'a>(&'a self, count: u32, fields: &'a [(&'a str, u64)]) -> Request<'a> {
        let mut request = Request::new(count).fields(fields);
        request.date = self.date;
        request.key = self.key.as_deref();
        request.idempotency_key = self.idempotency_key.as_deref();
        request
    }
}

fn bytes(what: &str, value: &Bound<'_, PyAny>) -> PyResult<Vec<u8>> {
    if let Ok(text) = value.cast::<PyString>() {
        return Ok(text.to_str()?.into());
    }
    let wrong = |_| PyTypeError::new_err(format!("{what} must be str or bytes: convert it with str()"));
    Ok(value.cast::<PyBytes>().map_err(wrong)?.as_bytes().into())
}

/// A `datetime` is refused, since its day depends on a zone.
fn date(value: &Bound<'_, PyAny>) -> PyResult<Date> {
    value.str()?.to_str()?.parse().map_err(exception)
}

fn fields(mapping: &Bound<'_, PyAny>) -> PyResult<Vec<(String, u64)>> {
    let field = |item: Bound<'_, PyAny>| {
        let (name, value): (String, Bound<'_, PyAny>) = item.extract()?;
        let wrong =
            |_| exception(Error::invalid(format!("field `{name}` must be an int from 0 to 2**64 - 1")));
        let value = value.extract().map_err(wrong)?;
        Ok((name, value))
    };
    mapping.cast::<PyMapping>()?.items()?.into_iter().map(field).collect()
}
