//! HTTP/1.1: plain requests [directly](direct), and the rest on bare hyper. To add a route, add it to [`Route`] and to [`dispatch`].

mod admin;
mod browser;
mod compat;
mod console;
mod direct;
mod headers;
mod ids;
mod query;
mod reply;
mod route;

use std::convert::Infallible;

use fahao_core::{Error, ErrorKind, Result};
use fahao_wire::Decoded;
use futures_util::lock::Mutex;
use headers::Headers;
pub(crate) use headers::bearer;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use query::Query;
pub(crate) use reply::refusal;
use reply::{Reply, Response};
use route::{Audience, Route};

use crate::net::{Phase, Socket, Watch};
use crate::quoted;
use crate::service::Session;

/// The most that a request's line and headers may take.
const MAX_HEAD_BYTES: usize = 32 << 10;

/// A request's line and headers.
struct Head<'a> {
    method: &'a Method,
    path: &'a str,
    query: Option<&'a str>,
    headers: Headers<'a>,
}

/// A request, as a route's handler sees it.
struct Call<'a> {
    session: &'a mut Session,
    method: &'a Method,
    query: Query<'a>,
    headers: Headers<'a>,
    body: Vec<u8>,
}

pub(crate) async fn serve(socket: &mut Socket, mut session: Session) {
    if let Ok(Some(unanswered)) = direct::serve(socket, &mut session).await {
        socket.unread(unanswered);
        Box::pin(serve_with_hyper(socket, session)).await;
    }
}

async fn serve_with_hyper(socket: &mut Socket, session: Session) {
    // hyper shares its service, though it runs one request at a time: this lock never waits.
    let (session, watch) = (Mutex::new(session), socket.watch().clone());
    let (session, watch) = (&session, &*watch);
    let service = service_fn(move |request| async move {
        Ok::<_, Infallible>(respond(&mut *session.lock().await, watch, request).await)
    });
    let mut builder = http1::Builder::new();
    // With `half_close`, a request that has begun always runs to its end, and so reaches the audit log.
    builder.half_close(true).auto_date_header(false).header_read_timeout(None).max_buf_size(MAX_HEAD_BYTES);
    _ = builder.serve_connection(TokioIo::new(socket), service).await;
}

async fn respond(session: &mut Session, watch: &Watch, request: Request<Incoming>) -> Response {
    let (parts, body) = request.into_parts();
    let (path, query, headers) = (parts.uri.path(), parts.uri.query(), Headers::read(&parts.headers));
    let body = Some(body).filter(|body| !body.is_end_stream());
    let reply = answer(session, watch, Head { method: &parts.method, path, query, headers }, body).await;
    // The request's header table serves again for the response.
    let mut response = reply.into_response(parts.headers);
    if session.is_draining() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}

#[inline]
async fn answer(session: &mut Session, watch: &Watch, head: Head<'_>, body: Option<Incoming>) -> Reply {
    let Head { method, path, query, headers } = head;
    let reply = match Route::find(method, path) {
        Ok(route) => {
            let mut call = Call { session, method, query: Query::new(query), headers, body: Vec::new() };
            handle(&mut call, &route, body, watch).await.map_err(|error| (error, None))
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
async fn handle(
    call: &mut Call<'_>,
    route: &Route<'_>,
    mut body: Option<Incoming>,
    watch: &Watch,
) -> Result<Reply> {
    let audience = route.audience();
    if audience != Audience::Anyone {
        let mut parameter = None;
        if matches!(route, Route::Compat(route) if route.takes_token()) {
            if let Some(form) = body.take() {
                receive(call, form, MAX_FORM_BYTES, watch).await?;
            }
            parameter = compat::parameter(call, "token");
        }
        call.session.present(parameter.as_ref().map_or(call.headers.bearer(), String::as_bytes));
        // The service refuses a caller who fails here, and audits the attempt.
        if call.session.authenticate().is_ok_and(|caller| caller.is_anonymous()) {
            browser::check(&call.headers, audience, &call.session.peer())?;
        }
    }
    if let Some(body) = body
        && call.session.authenticate().is_ok()
    {
        receive(call, body, usize::MAX, watch).await?;
    }
    watch.enter(Phase::Working);
    match route {
        Route::Ids(name) => ids::issue(call, name).await,
        Route::Compat(route) => route.answer(call).await,
        // Boxed, so that the future of every request stays small.
        _ => Box::pin(dispatch(call, route)).await,
    }
}

async fn receive(call: &mut Call<'_>, body: Incoming, limit: usize, watch: &Watch) -> Result<()> {
    watch.enter(Phase::ReceivingBody);
    let body = Box::pin(read_body(body, limit.min(call.session.limits().request_bytes))).await;
    call.body = body.inspect_err(|_| watch.enter(Phase::Working))?;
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
        Route::Delete(name) => call.session.delete(name).await.map(|()| Reply::no_content()),
        Route::Advance(name) => admin::advance(call, name).await,
        Route::Detach(name) => admin::detach(call, name).await,
        Route::Preview => admin::preview(call),
        Route::Status => Reply::json(&call.session.status().await?),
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
        (_, None) => {
            (Error::new(ErrorKind::NotFound, format!("there is no route {path}: see /openapi.json")), None)
        }
    }
}

async fn read_body(body: Incoming, limit: usize) -> Result<Vec<u8>> {
    let too_large = || {
        let detail =
            format!("the body is over {limit} bytes: split the request, or raise `limits.request_bytes`");
        Error::new(ErrorKind::TooLarge, detail)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    match Limited::new(body, limit).collect().await {
        Ok(body) => Ok(body.to_bytes().into()),
        Err(error) if error.is::<LengthLimitError>() => Err(too_large()),
        Err(error) => Err(Error::invalid(format!("the body was cut short or malformed: {error}"))),
    }
}
