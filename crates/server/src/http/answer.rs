//! From a request to its reply, whichever parser read it.

use fahao_core::{Error, ErrorKind, Result, reason};
use fahao_wire::Decoded;
use http_body_util::BodyExt;
use hyper::Method;
use hyper::body::{Body, Incoming};

use super::browser::{self, Audience};
use super::call::Call;
use super::headers::Headers;
use super::query::Query;
use super::reply::{self, Reply};
use super::route::Route;
use super::{admin, compat, ids};
use crate::channel::{Channel, Phase, Room};
use crate::service::Session;
use crate::text::quoted;

/// A request's line and headers.
pub(super) struct Head<'a> {
    pub method: &'a Method,
    pub path: &'a str,
    pub query: Option<&'a str>,
    pub headers: Headers<'a>,
    pub is_http_1_1: bool,
}

#[inline]
pub(super) async fn answer(
    session: &mut Session,
    channel: &Channel,
    head: Head<'_>,
    body: Option<Incoming>,
) -> Reply {
    let Head { method, path, query, headers, is_http_1_1 } = head;
    let reply = match Route::find(method, path) {
        // With two, a proxy and this node might each believe another.
        _ if headers.hosts > 1 || (headers.hosts == 0 && is_http_1_1) => {
            Err((Error::invalid("an HTTP/1.1 request must have exactly one `Host` header"), None))
        }
        Ok(route) => {
            let (query, room) = (Query::new(query), Room::default());
            let mut call = Call { channel, session, method, query, headers, body: Vec::new(), room };
            handle(&mut call, &route, body).await.map_err(|error| (error, None))
        }
        Err(allowed) => Err(no_route(session, method, path, &headers, allowed)),
    };
    reply.unwrap_or_else(|(error, allowed)| {
        session.failed(&error);
        Reply::problem(&error, allowed)
    })
}

/// A form that may hold the token is read before its sender is known.
const MAX_FORM_BYTES: usize = 16 << 10;

#[inline]
async fn handle(call: &mut Call<'_>, route: &Route<'_>, mut body: Option<Incoming>) -> Result<Reply> {
    let audience = route.audience();
    if audience != Audience::Anyone {
        let mut parameter = None;
        if matches!(route, Route::Compat(route) if route.takes_token()) {
            if let Some(form) = body.take() {
                receive(call, form, MAX_FORM_BYTES).await?;
            }
            parameter = compat::parameter(call, "token");
        }
        call.session.present(parameter.as_ref().map_or(call.headers.bearer(), String::as_bytes));
        // The service refuses a caller who fails here, and audits the attempt.
        if call.session.authenticate().is_ok_and(|caller| caller.is_anonymous()) {
            browser::check(&call.headers, audience, call.session.peer())?;
        }
    }
    if let Some(body) = body
        && call.session.authenticate().is_ok()
    {
        receive(call, body, usize::MAX).await?;
    }
    call.channel.enter(Phase::Working);
    match route {
        Route::Ids(name) => ids::issue(call, name).await,
        Route::Compat(route) => route.answer(call).await,
        // Boxed, so that the future of every request stays small.
        _ => Box::pin(dispatch(call, route)).await,
    }
}

async fn receive(call: &mut Call<'_>, body: Incoming, limit: usize) -> Result<()> {
    call.channel.enter(Phase::ReceivingBody);
    let body = Box::pin(read_body(body, limit.min(call.session.limits().request_bytes))).await;
    call.body = body.inspect_err(|_| call.channel.enter(Phase::Working))?;
    Ok(())
}

async fn dispatch(call: &mut Call<'_>, route: &Route<'_>) -> Result<Reply> {
    match route {
        Route::Ids(name) => ids::issue(call, name).await,
        Route::Compat(route) => route.answer(call).await,
        Route::Decode(name, id) => {
            let decoded = call.session.decode(name, id).await?;
            let is_asked = call.query.text().split('&').any(|pair| pair == "holder=true");
            let holder = if is_asked { call.session.holder_of(name, &decoded).await } else { None };
            Reply::json(&Decoded { holder, ..Decoded::from(&decoded) })
        }
        Route::Identify(id) => Reply::json(&call.session.identify(id).await?),
        Route::Keys(name) => ids::keys(call, name).await,
        Route::Current(name) => ids::current(call, name).await,
        Route::Explain(name) => Reply::json(&call.session.explain(name).await?),
        Route::Range(name) => ids::range(call, name).await,
        Route::Compose(name) => ids::compose(call, name).await,
        Route::Terms(name) => Reply::json(&call.session.terms(name).await?),
        Route::Reserve(name) => admin::reserve(call, name).await,
        Route::List => Reply::json(&call.session.list().await?),
        Route::Describe(name) => Reply::json(&call.session.describe(name).await?),
        Route::Define(name) => admin::define(call, name).await,
        Route::Edit(name) => admin::edit(call, name).await,
        Route::Plan(name) => admin::plan(call, name).await,
        Route::PlanEdit(name) => admin::plan_edit(call, name).await,
        Route::Counter(name) => {
            call.session.authenticate()?;
            let [] = call.query.values([])?;
            Reply::json(&call.session.counter(name).await?)
        }
        Route::Delete(name) => call.session.delete(name).await.map(|()| Reply::no_content()),
        Route::Advance(name) => admin::advance(call, name).await,
        Route::Detach(name) => admin::detach(call, name).await,
        Route::Preview => admin::preview(call),
        Route::Status if call.query.text().split('&').any(|pair| pair == "clients=true") => {
            Reply::json(&call.session.status_with_clients().await?)
        }
        Route::Status => Reply::json(&call.session.status().await?),
        Route::Cluster => {
            call.session.authenticate()?;
            let [generator] = call.query.texts(["generator"])?;
            Reply::json(&call.session.figures(generator.as_deref()).await?)
        }
        Route::Caller => Reply::json(&call.session.rights().await?),
        Route::Recover => admin::recover(call).await,
        Route::PlanRecovery => admin::plan_recovery(call).await,
        Route::Lift(name) => admin::lift(call, name).await,
        Route::Upgrade => admin::upgrade(call).await,
        Route::Excuse => admin::excuse(call).await,
        Route::Metrics => Ok(Reply::ok(reply::PROMETHEUS, call.session.metrics()?.into_bytes())),
        Route::OpenApi => {
            call.session.authenticate()?;
            Ok(Reply::ok(reply::JSON, include_bytes!("openapi.json").as_slice()))
        }
        Route::Console(file) => Ok(file.reply()),
        Route::Health => Ok(Reply::ok(reply::TEXT, b"ok\n".as_slice())),
        Route::Ready => {
            let [generator] = call.query.texts(["generator"])?;
            call.session.ready(generator.as_deref()).await?;
            Ok(Reply::ok(reply::TEXT, b"ready\n".as_slice()))
        }
    }
}

/// `allowed` lists the methods of the path, if it has any.
#[cold]
fn no_route(
    session: &mut Session,
    method: &Method,
    path: &str,
    headers: &Headers,
    allowed: Option<&'static str>,
) -> (Error, Option<&'static str>) {
    session.present(headers.bearer());
    let (method, path) = (quoted(method.as_str()), quoted(path));
    match (session.authenticate(), allowed) {
        (Err(error), _) => (error, None),
        (_, Some(methods)) => (Error::invalid(format!("{path} takes {methods}, not {method}")), allowed),
        (_, None) => (
            Error::because(
                ErrorKind::NotFound,
                reason!(no_such_route, "there is no route {path}: see /openapi.json", path),
            ),
            None,
        ),
    }
}

async fn read_body(mut body: Incoming, limit: usize) -> Result<Vec<u8>> {
    let too_large = || {
        let detail = reason!(
            body_too_large,
            "the body is over {limit} bytes: split the request, or raise `limits.request_bytes`",
            limit
        );
        Error::because(ErrorKind::TooLarge, detail)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    // Copied as it comes, since keeping a frame for each tiny chunk would take many times their size.
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame =
            frame.map_err(|error| Error::invalid(format!("the body was cut short or malformed: {error}")))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        if bytes.len() > limit {
            return Err(too_large());
        }
    }
    Ok(bytes)
}
