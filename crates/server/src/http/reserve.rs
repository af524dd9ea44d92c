//! The route for clients that issue in their own process.

use fahao::Result;
use serde::Deserialize;
use serde_json::json;

use super::Call;
use super::admin::{Number, parse};
use super::reply::Reply;
use crate::service::{Action, Reservation, Reserved};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct Body {
    action: Option<Action>,
    count: Option<Number>,
    period: Option<u32>,
    after: Option<String>,
    length_ms: Option<Number>,
    worker: Option<Number>,
    receipt: Option<String>,
    unused: Option<Number>,
}

fn read(call: &Call<'_>) -> Result<Reservation> {
    let [] = call.query.values([])?;
    let body: Body = parse(if call.body.trim_ascii().is_empty() { b"{}" } else { &call.body })?;
    let number = |number: Option<Number>| number.map(|number| number.0);
    Ok(Reservation {
        action: body.action.unwrap_or_default(),
        count: number(body.count),
        period: body.period,
        after: body.after,
        length_ms: number(body.length_ms),
        worker: number(body.worker),
        receipt: body.receipt,
        unused: number(body.unused),
    })
}

pub(super) async fn reserve(call: &mut Call<'_>, name: &str) -> Result<Reply> {
    let request = read(call);
    let mut reply = match call.session.reserve(name, request).await? {
        Reserved::Range(grant) => json!({
            "first": grant.run.first.to_string(),
            "count": grant.run.count,
            "increment": grant.run.step,
            "period": grant.run.period,
            "receipt": grant.receipt,
            "left": grant.left.to_string(),
        }),
        Reserved::Window(window) => json!({
            "worker": window.worker,
            "from": window.from.to_string(),
            "until": window.until.to_string(),
            "receipt": window.receipt,
        }),
        Reserved::Lost => json!({ "lost": true }),
        Reserved::GivenBack => json!({}),
    };
    reply["now_ms"] = call.session.now_ms().into();
    Reply::json(&reply)
}
