//! The routes that deal in IDs.

use fahao::{Error, Result};
use fahao_core::parse_time;
use hyper::Method;
use serde_json::json;

use super::Call;
use super::reply::{JSON, Reply, TEXT};
use crate::id_count;

#[inline]
pub(super) async fn issue(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    let target = call.session.target(name).await?;
    let ([count, key], fields) = call.query.values_and_fields(["count", "key"])?;
    let count = count.map_or(Ok(1), |count| id_count("`count`", &count))?;
    // Ignoring `{"key":"a"}` would answer from the wrong counter.
    if !matches!(call.body.trim_ascii(), b"" | b"{}" | b"null") {
        return Err(Error::invalid(
            "this route takes no body: put count, key and fields in the query string",
        ));
    }
    let as_text = call.headers.wants_text();
    if call.method == Method::HEAD {
        return Ok(Reply::ok(if as_text { TEXT } else { JSON }, Vec::new()));
    }
    let (fields, idempotency_key) = (fields.pairs(), call.headers.idempotency_key);
    let ids = call.session.issue(target, count, key.as_deref(), &fields, idempotency_key).await?;
    let mut body = Vec::with_capacity(64 + 22 * ids.len());
    let reply = if as_text {
        ids.write(&mut body, b"", b"\n");
        Reply::ok(TEXT, body)
    } else {
        body.extend_from_slice(b"{\"ids\":[");
        ids.write(&mut body, b"\"", b"\",");
        body.pop();
        body.extend_from_slice(b"]}");
        Reply::ok(JSON, body)
    };
    call.session.release_ids();
    Ok(reply)
}

pub(super) async fn current(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    call.session.authenticate()?;
    let [key] = call.query.values(["key"])?;
    let last = call.session.current(name, key.map(Vec::from)).await?;
    Reply::json(&json!({ "current": last.map(|last| last.to_string()) }))
}

pub(super) async fn range(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    call.session.authenticate()?;
    let [from, to] = call.query.values(["from", "to"])?;
    let ids = call.session.range(name, time("from", from.as_deref())?..=time("to", to.as_deref())?).await?;
    Reply::json(&json!({ "min": ids.start().to_string(), "max": ids.end().to_string() }))
}

pub(super) async fn compose(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    call.session.authenticate()?;
    let ([at], fields) = call.query.values_and_fields(["time"])?;
    let id = call.session.compose(name, time("time", at.as_deref())?, &fields.pairs()).await?;
    Reply::json(&json!({ "id": id, "issued": false }))
}

fn time(parameter: &str, value: Option<&[u8]>) -> Result<i64> {
    let missing = || Error::invalid(format!("give `{parameter}` as RFC 3339 or Unix milliseconds"));
    let text = String::from_utf8_lossy(value.ok_or_else(missing)?);
    // The `+` of an offset arrives as a space unless it was escaped.
    let offset_restored = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
    parse_time(&text).or_else(|error| offset_restored.and_then(|text| parse_time(&text).ok()).ok_or(error))
}
