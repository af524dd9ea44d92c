//! The routes that take or give a JSON document about generators.

use std::collections::BTreeMap;

use fahao::{Error, Result};
use hyper::StatusCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::Call;
use super::reply::Reply;
use crate::service::Advance;
use crate::whole_number;

pub(super) async fn list(call: &mut Call<'_>) -> Result<Reply> {
    Reply::json(&json!({ "generators": call.session.list().await? }))
}

pub(super) async fn define(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    let defined = call.session.define(name, parse(&call.body)).await?;
    let mut body = json!(defined.info);
    if let Some(mark) = defined.mark {
        body["mark"] = mark.to_string().into();
    }
    if let Some(ceiling_ms) = defined.ceiling_ms {
        body["ceiling_ms"] = ceiling_ms.into();
    }
    Ok(Reply::json(&body)?.status(if defined.created { StatusCode::CREATED } else { StatusCode::OK }))
}

pub(super) fn preview(call: &mut Call<'_>) -> Result<Reply> {
    Reply::json(&call.session.preview(parse(&call.body))?)
}

pub(super) async fn advance(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object")]
    struct Body {
        above: Option<Number>,
        key: Option<String>,
        keys: Option<BTreeMap<String, Number>>,
        keys_hex: Option<BTreeMap<String, Number>>,
    }
    let advance = call.query.texts(["key"]).and_then(|[in_query]| {
        let Body { above, key, keys, keys_hex } = parse(&call.body)?;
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
    Reply::json(&json!({ "name": name, "first": call.session.detach(name).await?.to_string() }))
}

pub(super) async fn recover(call: &mut Call<'_>) -> Result<Reply> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields, expecting = "an object")]
    struct Body {
        margin: Option<Number>,
    }
    let body: Body = parse(if call.body.trim_ascii().is_empty() { b"{}" } else { &call.body })?;
    call.session.recover(body.margin.map(|margin| margin.0)).await?;
    Reply::json(&json!({ "recovered": true }))
}

pub(super) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    serde_json::from_slice(body).map_err(|error| match error.is_data() {
        true => Error::invalid(error.to_string()),
        false => Error::invalid(format!("the body must be a JSON object: {error}")),
    })
}

/// A whole number, as a string or as JSON's own.
pub(super) struct Number(pub u64);

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match Value::deserialize(deserializer)? {
            Value::String(text) => text,
            other => other.to_string(),
        };
        whole_number("the value", text.trim().as_bytes()).map(Self).map_err(serde::de::Error::custom)
    }
}
