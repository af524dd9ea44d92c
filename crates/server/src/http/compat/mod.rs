//! The routes of Leaf, tinyid and vesta. Like theirs, they take any method and ignore unknown parameters.

mod leaf;
mod tinyid;
mod vesta;

use std::borrow::Cow;

use fahao_core::{Error, Result};
use hyper::Method;
use hyper::header::HeaderValue;

use super::Call;
use super::query::decode;
use super::reply::Reply;
use super::route::Audience;
use crate::service::Target;

/// As Spring spells them.
const TEXT: HeaderValue = HeaderValue::from_static("text/plain;charset=UTF-8");
const JSON: HeaderValue = HeaderValue::from_static("application/json;charset=UTF-8");

pub(super) enum Route<'a> {
    Leaf(leaf::Route<'a>),
    Tinyid(tinyid::Route),
    Vesta(vesta::Route),
}

impl<'a> Route<'a> {
    #[inline]
    pub fn find(path: &'a str) -> Option<Self> {
        let bare = path.strip_suffix('/').unwrap_or(path);
        (leaf::Route::find(path, bare).map(Self::Leaf))
            .or_else(|| tinyid::Route::find(bare).map(Self::Tinyid))
            .or_else(|| vesta::Route::find(bare).map(Self::Vesta))
    }

    #[inline]
    pub fn audience(&self) -> Audience {
        match self {
            Self::Leaf(leaf::Route::Cache | leaf::Route::Db) => Audience::Operators,
            _ => Audience::Programs,
        }
    }

    /// Whether the secret may come as the parameter `token`.
    #[inline]
    pub fn takes_token(&self) -> bool {
        matches!(self, Self::Tinyid(_))
    }

    #[inline]
    pub async fn answer(&self, call: &mut Call<'_>) -> Result<Reply> {
        match self {
            Self::Leaf(route) => route.answer(call).await,
            // Boxed, so that the future which hyper moves for every request stays small.
            Self::Tinyid(route) => Box::pin(route.answer(call)).await,
            Self::Vesta(route) => Box::pin(route.answer(call)).await,
        }
    }
}

fn find<'a>(pairs: &'a str, name: &str) -> Option<Cow<'a, [u8]>> {
    pairs.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('=')).map(decode)
}

/// A parameter that is not empty, from the query or from a form in the body.
pub(super) fn parameter(call: &Call, name: &str) -> Option<String> {
    let value = find(call.query.text(), name).or_else(|| find(str::from_utf8(&call.body).ok()?, name))?;
    Some(String::from_utf8_lossy(&value).into_owned()).filter(|value| !value.is_empty())
}

fn number(call: &Call, name: &str) -> Result<Option<i64>> {
    let parse = |text: String| {
        text.trim()
            .parse()
            .map_err(|_| Error::invalid(format!("`{name}` must be a number, not {}", crate::quoted(text))))
    };
    parameter(call, name).map(parse).transpose()
}

/// Spring labels a bare number as JSON for a caller that accepts only that.
#[inline]
fn content_type(call: &Call, text: HeaderValue) -> HeaderValue {
    let names =
        |kind: &[u8]| call.headers.accept.windows(kind.len()).any(|part| part.eq_ignore_ascii_case(kind));
    if names(b"application/json") && !names(b"text/plain") { JSON } else { text }
}

/// One ID in decimal, and nothing else.
#[inline]
async fn bare_id(call: &mut Call<'_>, target: Target, text: HeaderValue) -> Result<Reply> {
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
fn sequence_of(layout: &fahao_core::Layout, id: u64) -> u64 {
    id >> layout.sequence_shift() & ((1 << layout.sequence_bits()) - 1)
}
