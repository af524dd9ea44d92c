use std::borrow::Cow;
use std::cell::Cell;
use std::io::Cursor;
use std::time::{SystemTime, UNIX_EPOCH};

use fahao_core::{Error, ErrorKind, Result};
use fahao_wire::Problem;
use http_body_util::Full;
use hyper::StatusCode;
use hyper::header::{self, HeaderMap, HeaderName, HeaderValue};
use serde::Serialize;

pub(super) const JSON: HeaderValue = HeaderValue::from_static("application/json");
pub(super) const TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
pub(super) const PROMETHEUS: HeaderValue =
    HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8");
const PROBLEM: &str = "application/problem+json";

/// With more than this unread by the client, its next request waits.
pub(super) const UNSENT_BYTES: usize = 64 << 10;

/// Enough for the usual status line and headers.
const HEAD_BYTES: usize = 256;

type Bytes = Cow<'static, [u8]>;
pub(super) type Response = hyper::Response<Full<Cursor<Bytes>>>;

/// What a handler answers. No reply may be cached: a cached ID is a duplicate.
pub(super) struct Reply {
    status: StatusCode,
    content_type: Option<HeaderValue>,
    headers: Vec<(HeaderName, HeaderValue)>,
    body: Bytes,
}

impl Reply {
    #[inline]
    pub fn ok(content_type: HeaderValue, body: impl Into<Bytes>) -> Self {
        Self {
            status: StatusCode::OK,
            content_type: Some(content_type),
            headers: Vec::new(),
            body: body.into(),
        }
    }

    pub fn json(value: &impl Serialize) -> Result<Self> {
        let body = serde_json::to_vec(value).map_err(|error| Error::unavailable(error.to_string()))?;
        Ok(Self::ok(JSON, body))
    }

    pub fn no_content() -> Self {
        Self {
            status: StatusCode::NO_CONTENT,
            content_type: None,
            headers: Vec::new(),
            body: Bytes::default(),
        }
    }

    pub fn status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub fn header(mut self, name: HeaderName, value: &'static str) -> Self {
        self.headers.push((name, HeaderValue::from_static(value)));
        self
    }

    /// Names the period within which the IDs are unique.
    pub fn period(mut self, period: &str) -> Self {
        let name = HeaderName::from_static("fahao-period");
        self.headers.extend(HeaderValue::from_str(period).map(|period| (name, period)));
        self
    }

    /// An RFC 9457 problem document. `allowed` makes it a 405.
    #[cold]
    pub fn problem(error: &Error, allowed: Option<&'static str>) -> Self {
        let status = allowed.map_or(status_of(error.kind()), |_| StatusCode::METHOD_NOT_ALLOWED);
        let reply = Self::ok(HeaderValue::from_static(PROBLEM), problem_body(error, status).into_bytes())
            .status(status)
            .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff");
        match (allowed, error.kind()) {
            (Some(methods), _) => reply.header(header::ALLOW, methods),
            (_, ErrorKind::Unauthenticated) => reply.header(header::WWW_AUTHENTICATE, "Bearer"),
            _ if error.is_retryable() => reply.header(header::RETRY_AFTER, "1"),
            _ => reply,
        }
    }

    /// Appends the whole response, as hyper would send it. `is_last` says that the connection will close.
    #[inline]
    pub fn write(&self, is_last: bool, out: &mut Vec<u8>) {
        out.reserve_exact(HEAD_BYTES + self.body.len());
        let mut put = |parts: &[&[u8]]| parts.iter().for_each(|part| out.extend_from_slice(part));
        let reason = self.status.canonical_reason().unwrap_or_default();
        put(&[b"HTTP/1.1 ", self.status.as_str().as_bytes(), b" ", reason.as_bytes()]);
        if let Some(content_type) = &self.content_type {
            put(&[b"\r\ncontent-type: ", content_type.as_bytes()]);
        }
        if !self.headers.iter().any(|(name, _)| name == header::CACHE_CONTROL) {
            put(&[b"\r\ncache-control: no-store"]);
        }
        for (name, value) in &self.headers {
            put(&[b"\r\n", name.as_ref(), b": ", value.as_bytes()]);
        }
        if is_last {
            put(&[b"\r\nconnection: close"]);
        }
        if self.status != StatusCode::NO_CONTENT {
            put(&[b"\r\ncontent-length: ", itoa::Buffer::new().format(self.body.len()).as_bytes()]);
        }
        put(&[b"\r\ndate: ", &date(), b"\r\n\r\n", &self.body]);
    }

    /// `headers` is any table whose memory can be used again.
    #[inline]
    pub fn into_response(self, mut headers: HeaderMap) -> Response {
        headers.clear();
        if let Some(content_type) = self.content_type {
            headers.insert(header::CONTENT_TYPE, content_type);
        }
        headers.insert(header::CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
        for (name, value) in self.headers {
            headers.insert(name, value);
        }
        let mut response = Response::new(Full::new(Cursor::new(self.body)));
        (*response.status_mut(), *response.headers_mut()) = (self.status, headers);
        response
    }
}

/// The `Date` header, which each thread formats once a second.
#[inline]
fn date() -> [u8; 29] {
    thread_local!(static LAST: Cell<(u64, [u8; 29])> = const { Cell::new((u64::MAX, [0; 29])) });
    let now = SystemTime::now().max(UNIX_EPOCH);
    let (second, (known, mut text)) =
        (now.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs()), LAST.get());
    if second != known {
        text.copy_from_slice(httpdate::fmt_http_date(now).as_bytes());
        LAST.set((second, text));
    }
    text
}

fn status_of(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::InvalidRequest => StatusCode::BAD_REQUEST,
        ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
        ErrorKind::Forbidden => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::Conflict | ErrorKind::Exhausted => StatusCode::CONFLICT,
        ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ErrorKind::IdempotencyMismatch => StatusCode::UNPROCESSABLE_ENTITY,
        ErrorKind::RateLimited => StatusCode::TOO_MANY_REQUESTS,
        _ => StatusCode::SERVICE_UNAVAILABLE,
    }
}

fn problem_body(error: &Error, status: StatusCode) -> String {
    let problem = Problem {
        code: error.kind().code().into(),
        reason: error.reason().clone(),
        status: status.as_u16(),
        title: status.canonical_reason().unwrap_or_default().into(),
        type_uri: "about:blank".into(),
    };
    serde_json::to_string(&problem).expect("a problem holds only text and a number")
}

/// A whole response, for a connection that is not let in.
pub(crate) fn refusal(error: &Error) -> Vec<u8> {
    let mut response = Vec::new();
    Reply::problem(error, None).write(true, &mut response);
    response
}
