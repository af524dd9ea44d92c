//! vesta's routes, as its Netty server answers them. A failure is fahao's own, never a 200.

use fahao_core::{Error, Layout, Result};
use hyper::header::HeaderValue;

use super::spring::{bare_id, content_type, number, sequence_of};
use crate::http::call::Call;
use crate::http::reply::Reply;

const TEXT: HeaderValue = HeaderValue::from_static("text/plain");

#[derive(Clone, Copy)]
pub(in crate::http) enum Route {
    Generate,
    Explain,
    TranslateTime,
    Make,
}

impl Route {
    pub fn find(path: &str) -> Option<Self> {
        Some(match path {
            "/genid" => Self::Generate,
            "/expid" => Self::Explain,
            "/transtime" => Self::TranslateTime,
            "/makeid" => Self::Make,
            _ => return None,
        })
    }

    pub async fn answer(self, call: &mut Call<'_>) -> Result<Reply> {
        let body = match self {
            Self::Generate => {
                let target = call.session.snowflake_target().await?;
                return bare_id(call, target, TEXT).await;
            }
            Self::Explain => explain(&call.session.snowflake_spec().await?.layout, required(call, "id")?),
            Self::TranslateTime => {
                let layout = call.session.snowflake_spec().await?.layout;
                let unix_ms = layout.time_of(fitting("time", required(call, "time")?, layout.time_bits())?);
                let date = call.session.local_time(unix_ms, "%a %b %d %H:%M:%S %Z %Y")?;
                return Ok(Reply::ok(TEXT, date.into_bytes()));
            }
            Self::Make => make(call).await?,
        };
        Ok(Reply::ok(content_type(call, TEXT), body.into_bytes()))
    }
}

fn required(call: &Call, name: &str) -> Result<i64> {
    number(call, name)?.ok_or_else(|| Error::invalid(format!("give `{name}`")))
}

fn fitting(name: &str, value: i64, bits: u32) -> Result<u64> {
    let highest = (1 << bits) - 1;
    let value = u64::try_from(value).ok().filter(|&value| value <= highest);
    value.ok_or_else(|| Error::invalid(format!("`{name}` must be from 0 to {highest}")))
}

fn explain(layout: &Layout, id: i64) -> String {
    let id = id.cast_unsigned();
    let decoded = layout.decode(id);
    let [method, kind, version] =
        ["genMethod", "type", "version"].map(|name| decoded.field(name).unwrap_or(0));
    let (machine, seq, time) = (layout.worker_of(id), sequence_of(layout, id), layout.tick_of(id));
    format!(
        r#"{{"genMethod":{method},"machine":{machine},"seq":{seq},"time":{time},"type":{kind},"version":{version}}}"#
    )
}

async fn make(call: &mut Call<'_>) -> Result<String> {
    let spec = call.session.snowflake_spec().await?;
    let layout = &spec.layout;
    let (Some(time), Some(seq)) = (number(call, "time")?, number(call, "seq")?) else {
        return Err(Error::invalid("Both time and seq are required."));
    };
    let machine = match number(call, "machine")? {
        Some(machine) => fitting("machine", machine, layout.worker_bits())?,
        None => call.session.snowflake_worker().or(spec.workers.nth(0)).unwrap_or(0),
    };
    let mut id = layout.constants()
        | fitting("time", time, layout.time_bits())? << layout.time_shift()
        | fitting("seq", seq, layout.sequence_bits())? << layout.sequence_shift()
        | layout.place_worker(machine);
    let fields = layout.explain().fields;
    for name in ["genMethod", "type", "version"] {
        let Some(value) = number(call, name)? else { continue };
        let (bits, shift) =
            fields.iter().find(|field| field.name == name).map_or((0, 0), |field| (field.bits, field.shift));
        id = id & !(((1 << bits) - 1) << shift) | fitting(name, value, bits)? << shift;
    }
    Ok(id.cast_signed().to_string())
}
