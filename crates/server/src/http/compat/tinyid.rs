//! Didi tinyid's routes. Its clients read a failure from the body, so the status is 200 even then.

use fahao_core::{Error, ErrorKind, Result};
use fahao_engine::MAX_COUNT;
use fahao_migrate::generator_name;
use hyper::Method;
use serde_json::json;

use super::spring::{JSON, TEXT, number, parameter};
use crate::http::call::Call;
use crate::http::reply::Reply;

/// The client asks for its next segment once it has used this share of the last.
const LOADING_PERCENT: u64 = 20;

#[derive(Clone, Copy)]
pub(in crate::http) struct Route {
    /// A whole range, not single IDs.
    is_segment: bool,
    /// Bare numbers and commas, not JSON.
    is_simple: bool,
}

impl Route {
    pub fn find(path: &str) -> Option<Self> {
        let (is_segment, is_simple) = match path.strip_prefix("/tinyid/id/")? {
            "nextId" => (false, false),
            "nextIdSimple" => (false, true),
            "nextSegmentId" => (true, false),
            "nextSegmentIdSimple" => (true, true),
            _ => return None,
        };
        Some(Self { is_segment, is_simple })
    }

    pub async fn answer(self, call: &mut Call<'_>) -> Result<Reply> {
        let asked = if self.is_segment { None } else { number(call, "batchSize")? };
        let count = asked.unwrap_or(1).clamp(0, MAX_COUNT.into()) as u32;
        let mut body = Vec::with_capacity(128);
        if !self.is_simple {
            body.extend_from_slice(br#"{"data":"#);
        }
        match (
            self.write_data(call, count, &mut body).await.inspect_err(|error| call.session.failed(error)),
            self.is_simple,
        ) {
            (Ok(()), true) => {}
            (Ok(()), false) => body.extend_from_slice(br#","code":200,"message":""}"#),
            (Err(_), true) => body.clear(),
            (Err(error), false) => {
                let (code, message) = match error.kind() {
                    ErrorKind::Unauthenticated | ErrorKind::Forbidden => (5, "token is error"),
                    _ => (6, error.detail()),
                };
                body = format!(r#"{{"data":null,"code":{code},"message":{}}}"#, json!(message)).into_bytes();
            }
        }
        Ok(Reply::ok(if self.is_simple { TEXT } else { JSON }, body))
    }

    async fn write_data(self, call: &mut Call<'_>, count: u32, body: &mut Vec<u8>) -> Result<()> {
        let tag =
            parameter(call, "bizType").ok_or_else(|| Error::new(ErrorKind::Forbidden, "give `bizType`"))?;
        let name = generator_name(&tag);
        let target = call.session.target(&name).await?;
        call.session.require_integers(target)?;
        if call.method == Method::HEAD {
            return Ok(());
        }
        if self.is_segment {
            let run = call.session.issue_segment(&name, target).await?;
            // The client issues the numbers in (current, max] that leave `remainder` when divided by `delta`.
            let (current, max) = (i128::from(run.first) - 1, run.first + (run.count - 1) * run.step);
            let loading = current + (i128::from(max) - current) * i128::from(LOADING_PERCENT) / 100;
            let (delta, remainder) = (run.step, run.first % run.step);
            let data = match self.is_simple {
                true => format!("{current},{loading},{max},{delta},{remainder}"),
                false => format!(
                    r#"{{"maxId":{max},"loadingId":{loading},"currentId":{current},"delta":{delta},"remainder":{remainder}}}"#
                ),
            };
            body.extend_from_slice(data.as_bytes());
            return Ok(());
        }
        body.extend((!self.is_simple).then_some(b'['));
        if count > 0 {
            call.make_room(target, count).await?;
            call.session
                .issue(target, count, None, &[], call.headers.idempotency_key)
                .await?
                .write(body, b"", b",");
            body.pop();
            call.session.release_ids();
        }
        body.extend((!self.is_simple).then_some(b']'));
        Ok(())
    }
}
