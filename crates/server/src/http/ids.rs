//! The routes that deal in IDs.

use fahao_core::{Date, Error, Result, parse_time};
use fahao_wire::{Bounds, Composed, Current, KeyNumber, Keys, Number};
use hyper::Method;

use super::call::Call;
use super::reply::{JSON, Reply, TEXT};
use crate::text::id_count;

#[inline]
pub(super) async fn issue(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    let target = call.session.target(name).await?;
    let ([count, key, in_query, date], fields) =
        call.query.values_and_fields(["count", "key", "idempotency_key", "date"])?;
    let idempotency_key = match (call.headers.idempotency_key, in_query.as_deref()) {
        (Some(_), Some(_)) => {
            return Err(Error::invalid("give `Idempotency-Key` or `idempotency_key`, not both"));
        }
        (in_header, in_query) => in_header.or(in_query),
    };
    let count = count.map_or(Ok(1), |count| id_count("`count`", &count))?;
    let date = read_date(date.as_deref())?;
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
    call.make_room(target, count).await?;
    let fields = fields.pairs();
    let ids = call.session.issue_on(target, count, key.as_deref(), &fields, idempotency_key, date).await?;
    let period = ids.period();
    let mut body = Vec::with_capacity(64 + 22 * ids.len());
    let reply = if as_text {
        ids.write(&mut body, b"", b"\n");
        Reply::ok(TEXT, body)
    } else {
        body.extend_from_slice(b"{\"ids\":[");
        ids.write(&mut body, b"\"", b"\",");
        body.pop();
        body.push(b']');
        body.extend(period.iter().flat_map(|period| [",\"period\":\"", period, "\""]).flat_map(str::bytes));
        body.push(b'}');
        Reply::ok(JSON, body)
    };
    call.session.release_ids();
    Ok(match period {
        Some(period) => reply.period(&period),
        None => reply,
    })
}

#[inline]
fn read_date(text: Option<&[u8]>) -> Result<Option<Date>> {
    text.map(|text| String::from_utf8_lossy(text).parse()).transpose()
}

pub(super) async fn keys(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    call.session.authenticate()?;
    let [cursor] = call.query.texts(["cursor"])?;
    let page = call.session.keys(name, cursor.as_deref()).await?;
    let keys = page.counters.into_iter().map(|it| KeyNumber::new(it.key, it.period, it.last)).collect();
    Reply::json(&Keys { keys, next: page.next })
}

pub(super) async fn current(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    call.session.authenticate()?;
    let [key, date] = call.query.values(["key", "date"])?;
    let last = call.session.current(name, key.as_deref(), read_date(date.as_deref())?).await?;
    Reply::json(&Current { current: last.map(Number) })
}

pub(super) async fn range(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    call.session.authenticate()?;
    let [from, to] = call.query.values(["from", "to"])?;
    let ids = call.session.range(name, &time("from", from.as_deref())?, &time("to", to.as_deref())?).await?;
    Reply::json(&Bounds { min: Number(*ids.start()), max: Number(*ids.end()) })
}

pub(super) async fn compose(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    call.session.authenticate()?;
    let ([at], fields) = call.query.values_and_fields(["time"])?;
    let id = call.session.compose(name, &time("time", at.as_deref())?, &fields.pairs()).await?;
    Reply::json(&Composed { id, issued: false })
}

/// The text of a time, which the service reads in the generator's zone.
fn time(parameter: &str, value: Option<&[u8]>) -> Result<String> {
    let missing = || Error::invalid(format!("give `{parameter}` as RFC 3339, a date or Unix milliseconds"));
    let text = String::from_utf8_lossy(value.ok_or_else(missing)?);
    // The `+` of an offset arrives as a space unless it was escaped.
    let offset_restored = text.rsplit_once(' ').map(|(time, offset)| format!("{time}+{offset}"));
    Ok(offset_restored
        .filter(|it| parse_time(&text).is_err() && parse_time(it).is_ok())
        .unwrap_or(text.into()))
}
