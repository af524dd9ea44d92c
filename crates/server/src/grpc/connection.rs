//! One connection: it accepts calls, and runs each to its end.

use std::future::poll_fn;
use std::task::Poll;

use bytes::Bytes;
use fahao_core::{Error, ErrorKind};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use h2::server::{Builder, SendResponse};
use h2::{Reason, RecvStream};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE};
use hyper::{Method, Request, Response, StatusCode};

use super::call::{Call, MAX_REQUEST_BYTES, PREFIX};
use super::shared::{FRAME_BYTES, Shared};
use super::status::Status;
use super::{health, ids, reflection};
use crate::channel::{Channel, Stream};
use crate::service::Session;
use crate::text::quoted;

/// The first byte that an HTTP/2 client sends.
pub(crate) const FIRST_BYTE: u8 = b'P';

/// What a client may send ahead, on one call and on all.
const CALL_WINDOW_BYTES: u32 = 64 << 10;
const CONNECTION_WINDOW_BYTES: u32 = 512 << 10;

/// Cancellations that may wait to be seen: more than the socket's buffers hold after a pause of the node.
const CANCELLATIONS: usize = 16_384;

/// Sessions kept for later calls.
const SPARE_SESSIONS: usize = 64;

pub(crate) async fn serve(channel: &Channel, new_session: impl Fn() -> Session) {
    let node = new_session();
    let most_calls = node.limits().pipeline_depth;
    let mut builder = Builder::new();
    builder
        .max_concurrent_streams(most_calls as u32)
        .max_header_list_size(MAX_REQUEST_BYTES as u32)
        .max_send_buffer_size(64 << 10)
        .initial_window_size(CALL_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        // Stock clients send a frame for each message, so the window must be allowed to fill with the shortest.
        .data_frame_budget(CONNECTION_WINDOW_BYTES as usize / PREFIX * FRAME_BYTES)
        .max_pending_accept_reset_streams(CANCELLATIONS);
    let Ok(mut connection) = builder.handshake(Stream::new(channel, Vec::new())).await else { return };
    let shared = Shared::new(channel);
    let mut calls = FuturesUnordered::new();
    poll_fn(|context| {
        if channel.is_leaving() {
            // It names the last call that was seen, so the client may safely send later ones elsewhere.
            connection.abrupt_shutdown(Reason::NO_ERROR);
        }
        while let Poll::Ready(accepted) = connection.poll_accept(context) {
            let Some(Ok((request, mut respond))) = accepted else { return Poll::Ready(()) };
            if respond.poll_reset(context).is_ready() {
                continue;
            }
            // Only calls that were cancelled, and have not yet been dropped, can fill the room.
            if calls.len() >= most_calls {
                while let Poll::Ready(Some(())) = calls.poll_next_unpin(context) {}
            }
            if calls.len() >= most_calls {
                respond.send_reset(Reason::REFUSED_STREAM);
                continue;
            }
            calls.push(answer(&shared, &new_session, request, respond));
            // After a call, so that a client with no other node to go to is still served.
            if node.is_draining() {
                connection.graceful_shutdown();
            }
        }
        while let Poll::Ready(Some(())) = calls.poll_next_unpin(context) {}
        shared.report(calls.len());
        Poll::Pending
    })
    .await;
}

async fn answer<'a>(
    shared: &'a Shared<'a>,
    new_session: &impl Fn() -> Session,
    request: Request<RecvStream>,
    mut respond: SendResponse<Bytes>,
) {
    let (head, body) = request.into_parts();
    let header = |name| head.headers.get(name).map_or(&[][..], |value| value.as_bytes());
    let is_grpc = matches!(header(CONTENT_TYPE), b"application/grpc" | b"application/grpc+proto");
    if head.method != Method::POST || !is_grpc {
        let mut refusal = Response::new(());
        *refusal.status_mut() = StatusCode::UNSUPPORTED_MEDIA_TYPE;
        return drop(respond.send_response(refusal, true));
    }
    let mut session = shared.sessions.borrow_mut().pop().unwrap_or_else(new_session);
    session.present(crate::http::bearer(header(AUTHORIZATION)));
    let mut call = Call::new(shared, session.limits(), body, respond, head.headers);
    let outcome = match head.uri.path() {
        "/fahao.v1.Ids/Next" => ids::next(&mut call, &mut session).await,
        // Boxed, so that the future made for every call stays small.
        path => Box::pin(dispatch(&mut call, &mut session, path)).await,
    };
    if let Some(error) = outcome.as_ref().err().and_then(Status::error) {
        session.failed(error);
    }
    session.release_ids();
    if shared.sessions.borrow().len() < SPARE_SESSIONS {
        shared.sessions.borrow_mut().push(session);
    }
    call.end(outcome).await;
}

async fn dispatch(call: &mut Call<'_>, session: &mut Session, path: &str) -> Result<(), Status> {
    match path {
        "/grpc.health.v1.Health/Check" => return health::check(call, session).await,
        "/grpc.health.v1.Health/Watch" => return health::watch(call, session).await,
        _ => session.authenticate()?,
    };
    match path {
        "/fahao.v1.Ids/NextStream" => ids::next_stream(call, session).await,
        "/fahao.v1.Ids/Decode" => ids::decode(call, session).await,
        "/fahao.v1.Ids/Current" => ids::current(call, session).await,
        "/fahao.v1.Ids/Terms" => ids::terms(call, session).await,
        "/fahao.v1.Ids/Reserve" => ids::reserve(call, session).await,
        "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
        | "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo" => reflection::serve(call).await,
        _ => {
            let detail = format!("there is no method {}: see the service fahao.v1.Ids", quoted(path));
            Err(Status::Unimplemented(Error::new(ErrorKind::NotFound, detail)))
        }
    }
}

/// Empty settings and a `GOAWAY` that bears `error`, for a connection that is not let in.
pub(crate) fn refusal(error: &Error) -> Vec<u8> {
    let frame = |kind: u8, payload: &[u8]| {
        [&(payload.len() as u32).to_be_bytes()[1..], &[kind, 0, 0, 0, 0, 0], payload].concat()
    };
    let reason = u32::from(Reason::REFUSED_STREAM).to_be_bytes();
    [frame(4, &[]), frame(7, &[&[0; 4], &reason, error.detail().as_bytes()].concat())].concat()
}

/// What a client that speaks HTTP/1 here is told.
pub(crate) fn wrong_protocol() -> Vec<u8> {
    crate::http::refusal(&Error::invalid("this port speaks gRPC: use the node's HTTP port, 7070 by default"))
}
