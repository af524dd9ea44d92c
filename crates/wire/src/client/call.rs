use std::fmt::{Display, Write};

use hyper::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde::Serialize;

/// A request to a node.
#[derive(Clone, Debug)]
pub struct Call {
    pub(super) method: Method,
    /// The path and the query.
    pub path: String,
    pub(super) body: String,
    pub(super) idempotency_header: Option<String>,
}

impl Call {
    /// A request with no body.
    pub fn new(method: Method, path: impl Into<String>) -> Self {
        Self { method, path: path.into(), body: String::new(), idempotency_header: None }
    }

    /// A `GET`.
    pub fn get(path: impl Into<String>) -> Self {
        Self::new(Method::GET, path)
    }

    /// A `POST` of a document.
    pub fn post(path: impl Into<String>, body: &impl Serialize) -> Self {
        Self::new(Method::POST, path).body(body)
    }

    /// Sets the document that is sent.
    #[must_use]
    pub fn body(self, body: &impl Serialize) -> Self {
        Self { body: serde_json::to_string(body).expect("a document's keys are strings"), ..self }
    }

    /// Asks the generator `name` for IDs. The reply is an [`Issued`](crate::Issued).
    pub fn issue(
        name: &str,
        count: u32,
        key: Option<&[u8]>,
        fields: &[(impl AsRef<str>, u64)],
        idempotency_key: Option<&[u8]>,
    ) -> Self {
        let mut call = Self::new(Method::POST, format!("/v1/ids/{}?count={count}", escape(name)));
        if let Some(key) = key {
            _ = write!(call.path, "&key={}", escape(key));
        }
        for (field, value) in fields {
            _ = write!(call.path, "&field.{}={value}", escape(field.as_ref()));
        }
        // Every server knows the header, so the parameter is used only for a key that a header would alter.
        match idempotency_key {
            Some(key) if fits_in_a_header(key) => {
                call.idempotency_header = Some(String::from_utf8_lossy(key).into());
            }
            Some(key) => _ = write!(call.path, "&idempotency_key={}", escape(key)),
            None => {}
        }
        call
    }

    /// Adds a business date to [`issue`](Self::issue), if there is one.
    #[must_use]
    pub fn on(mut self, date: Option<fahao_core::Date>) -> Self {
        if let Some(date) = date {
            _ = write!(self.path, "&date={date}");
        }
        self
    }

    /// Asks the generator `name` what `id` means. The reply is a [`Decoded`](crate::Decoded).
    pub fn decode(name: &str, id: &str) -> Self {
        Self::get(format!("/v1/ids/{}/{}", escape(name), escape(id)))
    }
}

/// A header holds printable ASCII, and loses the spaces at its ends.
fn fits_in_a_header(key: &[u8]) -> bool {
    key == key.trim_ascii() && key.iter().all(|byte| matches!(byte, b' '..=b'~'))
}

/// A caller's text as one segment of a path, or one word of a query.
pub fn escape(text: &(impl AsRef<[u8]> + ?Sized)) -> impl Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encode(text.as_ref(), RESERVED)
}

/// The path that a generator's own routes begin with.
pub fn generator_path(name: &str) -> String {
    format!("/v1/generators/{}", escape(name))
}
