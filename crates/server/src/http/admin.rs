//! The routes that take or give a JSON document about generators.

use fahao_core::{Definition, Error, Result, reason};
use fahao_engine::{Defined, EditOptions, RecoveryOptions};
use fahao_wire::{self as wire, Detached, Lifted, Number, Recover, Recovered, Upgraded};
use hyper::StatusCode;
use serde::de::DeserializeOwned;

use super::call::Call;
use super::reply::Reply;
use crate::service::Advance;

pub(super) async fn define(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    let defined = call.session.define(name, conditional(call, definition)).await?;
    let status = if defined.created { StatusCode::CREATED } else { StatusCode::OK };
    Ok(outcome(defined)?.status(status))
}

pub(super) async fn edit(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    outcome(call.session.edit(name, conditional(call, parse)).await?)
}

pub(super) async fn plan(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    outcome(call.session.plan(name, conditional(call, definition)).await?)
}

pub(super) async fn plan_edit(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    outcome(call.session.plan_edit(name, conditional(call, parse)).await?)
}

/// The body of an edit, and its `?revision=`.
fn conditional<T>(call: &Call<'_>, read: fn(&[u8]) -> Result<T>) -> Result<(T, EditOptions)> {
    // Released nodes ignore the query of these routes, so it is read only if it names this parameter.
    let is_given = call.query.text().split('&').any(|pair| pair.starts_with("revision"));
    let [revision] = if is_given { call.query.texts(["revision"])? } else { [None] };
    Ok((read(&call.body)?, EditOptions { is_plan: false, revision: revision.map(String::from) }))
}

fn outcome(defined: Defined) -> Result<Reply> {
    Reply::json(&wire::Described {
        revision: Some(defined.info.revision()),
        name: defined.info.name,
        definition: defined.info.definition.into(),
        mark: defined.mark.map(Number),
        ceiling_ms: defined.ceiling_ms,
        created: Some(defined.created),
        changes: Some(defined.changes),
        warnings: Some(defined.warnings),
        warning_reasons: Some(defined.warning_reasons),
    })
}

pub(super) fn preview(call: &mut Call<'_>) -> Result<Reply> {
    Reply::json(&call.session.preview(definition(&call.body))?)
}

pub(super) async fn advance(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    let advance = call.query.texts(["key"]).and_then(|[in_query]| {
        let wire::Advance { above, key, keys, keys_hex } = parse(&call.body)?;
        let is_keyed = keys.is_some() || keys_hex.is_some();
        let text = keys.into_iter().flatten().map(|(key, above)| Ok((key.into_bytes(), above.0)));
        let hex = keys_hex.into_iter().flatten().map(|(key, above)| Ok((from_hex(&key)?, above.0)));
        let keys = is_keyed.then(|| text.chain(hex).collect::<Result<_>>()).transpose()?;
        match (above, (key, in_query.map(String::from)), keys) {
            (Some(above), (None, None), None) => Ok(Advance::Own(above.0)),
            (Some(above), (Some(key), None) | (None, Some(key)), None) => {
                Ok(Advance::Keys(vec![(key.into_bytes(), above.0)]))
            }
            (None, (None, None), Some(keys)) => Ok(Advance::Keys(keys)),
            _ => Err(Error::invalid(
                r#"send {"above":"100"}, {"key":"k","above":"100"} or {"keys":{"k":"100"}}"#,
            )),
        }
    });
    Reply::json(&call.session.advance(name, advance).await?)
}

/// A key that is not text, such as one that Java serialized.
fn from_hex(text: &str) -> Result<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(&pair[0])? << 4 | digit(pair.get(1)?)?) as u8);
    let bytes: Option<_> = text.as_bytes().chunks(2).map(byte).collect();
    bytes.ok_or_else(|| Error::invalid("each key of `keys_hex` must be pairs of hex digits"))
}

pub(super) async fn detach(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    Reply::json(&Detached { name: name.into(), first: Number(call.session.detach(name).await?) })
}

pub(super) async fn reserve(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    let request = call.query.values([]).and_then(|[]| parse_or_empty(&call.body));
    Reply::json(&call.session.reserve(name, request).await?)
}

pub(super) async fn recover(call: &mut Call<'_>) -> Result<Reply> {
    // Ignoring something like `?plan` would make a change that cannot be undone.
    let body: Recover = call.query.values([]).and_then(|[]| parse_or_empty(&call.body))?;
    let mut options = RecoveryOptions::from(body.margin.map(|margin| margin.0));
    options.margins = body.margins.into_iter().map(|(name, margin)| (name, margin.0)).collect();
    options.site = body.site;
    call.session.recover(options).await?;
    Reply::json(&Recovered { recovered: true })
}

pub(super) async fn plan_recovery(call: &mut Call<'_>) -> Result<Reply> {
    let options = call.query.values(["lost", "rate"]).and_then(|[lost, rate]| {
        let (mut options, no_rate) = (RecoveryOptions::default(), || {
            Error::invalid(reason!(bad_rate, "`rate` must be a whole number of IDs a second, from 1"))
        });
        let rate = rate.map(|rate| {
            String::from_utf8_lossy(&rate).parse().ok().filter(|rate| *rate > 0).ok_or_else(no_rate)
        });
        options.rate = rate.transpose()?;
        let lost = lost.map(|lost| {
            fahao_core::parse_duration(&String::from_utf8_lossy(&lost)).map_err(|error| error.about("`lost`"))
        });
        options.lost = lost.transpose()?;
        Ok(options)
    });
    Reply::json(&call.session.plan_recovery(options).await?)
}

pub(super) async fn lift(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    call.session.lift(name).await?;
    Reply::json(&Lifted { lifted: true })
}

pub(super) async fn upgrade(call: &mut Call<'_>) -> Result<Reply> {
    // Ignoring something like `{"plan":true}` would make a change that cannot be undone.
    if !call.query.text().is_empty() || !matches!(call.body.trim_ascii(), b"" | b"{}") {
        call.session.authenticate()?;
        return Err(Error::invalid("this route takes no parameter and no body: send none"));
    }
    Reply::json(&Upgraded { upgraded: call.session.upgrade().await? })
}

pub(super) async fn excuse(call: &mut Call<'_>) -> Result<Reply> {
    let server = call.query.values([]).and_then(|[]| parse(&call.body)).map(|body: wire::Excuse| body.server);
    Reply::json(&wire::Excused { excused: call.session.excuse(server).await? })
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    serde_json::from_slice(body).map_err(|error| match error.is_data() {
        true => Error::invalid(reason!(bad_body, "{cause}", cause = error)),
        false => Error::invalid(format!("the body must be a JSON object: {error}")),
    })
}

/// Serde keeps only the words of a refusal, so a body that it refuses is read again for the reason.
fn definition(body: &[u8]) -> Result<Definition> {
    parse(body).map_err(|refusal| match parse(body).map(|keys| Definition::from_keys(&keys)) {
        // Serde's words add the line and column. Of several faults, it may have met another first.
        Ok(Err(fault)) if refusal.detail().starts_with(fault.detail()) => {
            Error::invalid(fault.reason().clone().reworded(|_| refusal.to_string()))
        }
        Ok(Err(fault)) => fault,
        _ => refusal,
    })
}

/// For a route whose keys are all optional, and so whose body is.
fn parse_or_empty<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    parse(if body.trim_ascii().is_empty() { b"{}" } else { body })
}
