//! All of HTTP/1.1, on hyper.

use std::convert::Infallible;

use futures_util::lock::Mutex;
use hyper::body::{Body, Incoming};
use hyper::header::{CONNECTION, HeaderValue};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Version};
use hyper_util::rt::TokioIo;

use super::answer::{Head, answer};
use super::headers::Headers;
use super::reply::{Response, UNSENT_BYTES};
use crate::channel::{Channel, Stream};
use crate::service::Session;

/// The most that a request's line and headers may take.
const MAX_HEAD_BYTES: usize = 32 << 10;

/// `input` is what has come already.
pub(super) async fn serve(channel: &Channel, input: Vec<u8>, session: Session) {
    // hyper shares its service, though it runs one request at a time: this lock never waits.
    let session = &Mutex::new(session);
    let service = service_fn(move |request| async move {
        Ok::<_, Infallible>(respond(&mut *session.lock().await, channel, request).await)
    });
    let mut builder = http1::Builder::new();
    // With `half_close`, a request that has begun always runs to its end, and so reaches the audit log.
    builder.half_close(true).header_read_timeout(None).max_buf_size(MAX_HEAD_BYTES);
    _ = builder.serve_connection(TokioIo::new(Stream::new(channel, input)), service).await;
}

async fn respond(session: &mut Session, channel: &Channel, request: Request<Incoming>) -> Response {
    // If the client has gone, hyper finds out when it writes.
    _ = channel.drain_to(UNSENT_BYTES).await;
    let (parts, body) = request.into_parts();
    let head = Head {
        method: &parts.method,
        path: parts.uri.path(),
        query: parts.uri.query(),
        headers: Headers::read(&parts.headers),
        is_http_1_1: parts.version == Version::HTTP_11,
    };
    let reply = answer(session, channel, head, Some(body).filter(|body| !body.is_end_stream())).await;
    // The request's header table serves again for the response.
    let mut response = reply.into_response(parts.headers);
    if session.is_draining() || channel.is_leaving() {
        response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
    }
    response
}
