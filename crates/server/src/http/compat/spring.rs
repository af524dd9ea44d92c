//! What the three have in common, since each is a Spring application.

use std::borrow::Cow;

use fahao_core::{Error, Result};
use hyper::Method;
use hyper::header::HeaderValue;

use crate::http::call::Call;
use crate::http::query::decode;
use crate::http::reply::Reply;
use crate::service::Target;

/// As Spring spells them.
pub(super) const TEXT: HeaderValue = HeaderValue::from_static("text/plain;charset=UTF-8");
pub(super) const JSON: HeaderValue = HeaderValue::from_static("application/json;charset=UTF-8");

pub(super) fn find<'a>(pairs: &'a str, name: &str) -> Option<Cow<'a, [u8]>> {
    pairs.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(decode)
}

/// A parameter that is not empty, from the query or from a form in the body.
pub(in crate::http) fn parameter(call: &Call, name: &str) -> Option<String> {
    let value = find(call.query.text(), name).or_else(|| find(str::from_utf8(&call.body).ok()?, name))?;
    Some(String::from_utf8_lossy(&value).into_owned()).filter(|value| !value.is_empty())
}

pub(super) fn number(call: &Call, name: &str) -> Result<Option<i64>> {
    let parse = |text: String| {
        text.trim().parse().map_err(|_| {
            Error::invalid(format!("`{name}` must be a number, not {}", crate::text::quoted(text)))
        })
    };
    parameter(call, name).map(parse).transpose()
}

/// Spring labels a bare number as JSON for a caller that accepts only that.
#[inline]
pub(super) fn content_type(call: &Call, text: HeaderValue) -> HeaderValue {
    let names =
        |kind: &[u8]| call.headers.accept.windows(kind.len()).any(|part| part.eq_ignore_ascii_case(kind));
    if names(b"application/json") && !names(b"text/plain") { JSON } else { text }
}

/// One ID in decimal, and nothing else.
#[inline]
pub(super) async fn bare_id(call: &mut Call<'_>, target: Target, text: HeaderValue) -> Result<Reply> {
    call.session.require_integers(target)?;
    let mut body = Vec::with_capacity(64);
    if call.method != Method::HEAD {
        call.session
            .issue(target, 1, None, &[], call.headers.idempotency_key)
            .await?
            .write(&mut body, b"", b"");
    }
    Ok(Reply::ok(content_type(call, text), body))
}

/// The sequence field of an ID.
pub(super) fn sequence_of(layout: &fahao_core::Layout, id: u64) -> u64 {
    id >> layout.sequence_shift() & ((1 << layout.sequence_bits()) - 1)
}
