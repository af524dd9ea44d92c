//! Meituan Leaf's routes.

use std::borrow::Cow;
use std::time::{SystemTime, UNIX_EPOCH};

use fahao_core::{Error, ErrorKind, Result};
use fahao_migrate::generator_name;
use hyper::StatusCode;
use hyper::header::{self, HeaderValue};
use serde_json::json;

use super::spring::{JSON, TEXT, bare_id, find, parameter, sequence_of};
use crate::http::call::Call;
use crate::http::query::text;
use crate::http::reply::Reply;
use crate::service::Segment;

const SEGMENT: &str = "/api/segment/get/";
const SNOWFLAKE: &str = "/api/snowflake/get/";
const HTML: HeaderValue = HeaderValue::from_static("text/html;charset=UTF-8");

pub(in crate::http) enum Route<'a> {
    /// A segment's tag, or none for the snowflake.
    Id {
        tag: Option<Cow<'a, str>>,
        path: &'a str,
    },
    Decode,
    Cache,
    Db,
}

impl<'a> Route<'a> {
    #[inline]
    pub fn find(path: &'a str, bare: &'a str) -> Option<Self> {
        let key =
            |prefix| bare.strip_prefix(prefix).filter(|key: &&str| !key.is_empty() && !key.contains('/'));
        Some(match bare {
            "/decodeSnowflakeId" => Self::Decode,
            "/cache" => Self::Cache,
            "/db" => Self::Db,
            _ => Self::Id {
                tag: key(SEGMENT).map(|tag| Some(text(tag))).or_else(|| key(SNOWFLAKE).map(|_| None))?,
                path,
            },
        })
    }

    #[inline]
    pub async fn answer(&self, call: &mut Call<'_>) -> Result<Reply> {
        match self {
            Self::Id { tag, path } => match issue(call, tag.as_deref()).await {
                Err(error) => failure(call, error, tag.is_some(), path),
                reply => reply,
            },
            Self::Decode => Box::pin(decode(call)).await,
            Self::Cache => Box::pin(cache(call)).await,
            Self::Db => Box::pin(db(call)).await,
        }
    }
}

#[inline]
async fn issue(call: &mut Call<'_>, tag: Option<&str>) -> Result<Reply> {
    let name = tag.map(generator_name);
    let target = match &name {
        Some(name) => call.session.target(name).await?,
        None => call.session.snowflake_target().await?,
    };
    bare_id(call, target, TEXT).await
}

/// Spring Boot's error page, with fahao's `code` and `detail` after it. Leaf has no tokens, so a refusal of
/// the caller stays fahao's own.
#[cold]
fn failure(call: &Call, error: Error, is_segment: bool, path: &str) -> Result<Reply> {
    let id = match error.kind() {
        ErrorKind::Unauthenticated | ErrorKind::Forbidden | ErrorKind::RateLimited => return Err(error),
        _ if !is_segment => -1,
        ErrorKind::NotFound => -2,
        _ => -3,
    };
    call.session.failed(&error);
    let body = format!(
        concat!(
            r#"{{"timestamp":{},"status":500,"error":"Internal Server Error","#,
            r#""exception":"com.sankuai.inf.leaf.server.exception.LeafServerException","#,
            r#""message":"Result{{id={}, status=EXCEPTION}}","path":{},"code":"{}","detail":{}}}"#
        ),
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis(),
        id,
        json!(path),
        error.kind().code(),
        json!(error.detail()),
    );
    Ok(Reply::ok(JSON, body.into_bytes()).status(StatusCode::INTERNAL_SERVER_ERROR))
}

async fn decode(call: &mut Call<'_>) -> Result<Reply> {
    const NAME: &str = "snowflakeId";
    let layout = call.session.snowflake_spec().await?.layout;
    let given = parameter(call, NAME).or_else(|| find(call.query.text(), NAME).map(|_| String::new()));
    let given = given.ok_or_else(|| Error::invalid("give the ID as `snowflakeId`"))?;
    let Ok(id) = given.parse().map(i64::cast_unsigned) else {
        return Ok(Reply::ok(JSON, r#"{"errorMsg":"snowflake Id反解析发生异常!"}"#.as_bytes()));
    };
    let (worker, sequence, unix_ms) =
        (layout.worker_of(id), sequence_of(&layout, id), layout.time_of(layout.tick_of(id)));
    let date = call.session.local_time(unix_ms, "%Y-%m-%d %H:%M:%S.%3f")?;
    let body =
        format!(r#"{{"workerId":"{worker}","sequenceId":"{sequence}","timestamp":"{unix_ms}({date})"}}"#);
    Ok(Reply::ok(JSON, body.into_bytes()))
}

/// fahao keeps one stock, not a pair of buffers, so the spare is always empty.
async fn cache(call: &mut Call<'_>) -> Result<Reply> {
    let columns = ["name", "init", "next", "pos", "value0", "max0", "step0", "value1", "max1", "step1"];
    let cells = |Segment { tag, stock, .. }| {
        let (next, end) = stock.unwrap_or_default();
        let flags = [tag, stock.is_some().to_string(), false.to_string()];
        flags
            .into_iter()
            .chain([0, next, end, end - next, 0, 0, 0].map(|cell| cell.to_string()))
            .map(Some)
            .collect()
    };
    Ok(page(&columns, call.session.segments(false).await?.into_iter().map(cells)))
}

async fn db(call: &mut Call<'_>) -> Result<Reply> {
    let cells = |Segment { tag, stock, row }| match row {
        Some(row) => {
            vec![Some(tag), Some(row.stored.to_string()), row.step.map(|step| step.to_string()), row.updated]
        }
        None => vec![Some(tag), stock.map(|(_, end)| end.to_string())],
    };
    Ok(page(&["tag", "max", "step", "update"], call.session.segments(true).await?.into_iter().map(cells)))
}

fn page(columns: &[&str], rows: impl Iterator<Item = Vec<Option<String>>>) -> Reply {
    let mut html = String::from("<!DOCTYPE html>\n<html lang=\"en\"><title>fahao</title><table>\n<tr>");
    html.extend(columns.iter().map(|column| format!("<th>{column}</th>")));
    for mut row in rows {
        row.resize(columns.len(), None);
        html += "</tr>\n<tr>";
        for cell in row {
            let escaped =
                cell.unwrap_or_default().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
            html += &format!("<td>{escaped}</td>");
        }
    }
    html += "</tr>\n</table></html>\n";
    Reply::ok(HTML, html.into_bytes()).header(header::CONTENT_SECURITY_POLICY, "default-src 'none'")
}
