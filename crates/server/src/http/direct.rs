//! Answers plain requests without hyper, whose bookkeeping costs a quarter of a call for one ID.
//!
//! A plain request is a `GET` or `POST` in HTTP/1.1 with no body, on a connection that stays open. The first
//! that is anything else, malformed ones included, is left unread, and hyper takes over the connection.

use std::mem::{MaybeUninit, take};

use hyper::Method;

use super::answer::{Head, answer};
use super::full;
use super::headers::Headers;
use super::reply::UNSENT_BYTES;
use crate::channel::{Channel, Closed, Phase, SMALL_BYTES};
use crate::service::Session;

/// The longest head of a plain request.
const HEAD_BYTES: usize = 2 << 10;
const HEADERS: usize = 32;

enum Next<'a> {
    /// With its length.
    Plain(Head<'a>, usize),
    Incomplete,
    Other,
}

pub(crate) async fn serve(channel: &Channel, mut session: Session) {
    if let Ok(Some(unanswered)) = serve_plain(channel, &mut session).await {
        Box::pin(full::serve(channel, unanswered, session)).await;
    }
}

/// Returns the input for hyper to go on from, or `None` if the connection is over.
async fn serve_plain(channel: &Channel, session: &mut Session) -> Result<Option<Vec<u8>>, Closed> {
    let mut input = Vec::new();
    while channel.receive(&mut input).await {
        let (mut used, mut made) = (0, 0);
        let is_other = loop {
            let (head, len) = match parse(&input[used..]) {
                Next::Plain(head, len) => (head, len),
                Next::Incomplete => break input.len() - used >= HEAD_BYTES,
                Next::Other => break true,
            };
            if made > SMALL_BYTES {
                channel.enter(Phase::Working);
                channel.drain_to(UNSENT_BYTES).await?;
                Box::pin(channel.commons.take_turn(take(&mut made))).await;
            }
            let reply = answer(session, channel, head, None).await;
            let (is_last, mut output) =
                (session.is_draining() || channel.is_leaving(), channel.commons.buffer());
            reply.write(is_last, &mut output);
            (used, made) = (used + len, made + output.len());
            channel.send(output);
            channel.enter(Phase::Idle);
            if is_last {
                return Ok(None);
            }
        };
        input.drain(..used);
        channel.drain_to(UNSENT_BYTES).await?;
        channel.remain(if input.is_empty() { Phase::Idle } else { Phase::Receiving });
        if is_other {
            return Ok(Some(input));
        }
    }
    Ok(None)
}

#[inline]
fn parse(input: &[u8]) -> Next<'_> {
    if input.is_empty() {
        return Next::Incomplete;
    }
    let (mut request, mut table) =
        (httparse::Request::new(&mut []), [const { MaybeUninit::uninit() }; HEADERS]);
    match request.parse_with_uninit_headers(&input[..input.len().min(HEAD_BYTES)], &mut table) {
        Ok(httparse::Status::Complete(len)) => {
            plain(&request).map_or(Next::Other, |head| Next::Plain(head, len))
        }
        Ok(httparse::Status::Partial) => Next::Incomplete,
        Err(_) => Next::Other,
    }
}

#[inline]
fn plain<'a>(request: &httparse::Request<'_, 'a>) -> Option<Head<'a>> {
    static METHODS: [Method; 2] = [Method::GET, Method::POST];
    let method = METHODS.iter().find(|method| Some(method.as_str()) == request.method)?;
    let is_usual = |byte| matches!(byte, b'%'..=b';' | b'=' | b'?'..=b'Z' | b'_' | b'a'..=b'z' | b'~');
    let target = request.path.filter(|target| target.starts_with('/') && target.bytes().all(is_usual))?;
    let mut headers = Headers::default();
    for &httparse::Header { name, value } in request.headers.iter() {
        let is = |known: &str| name.eq_ignore_ascii_case(known);
        if (is("content-length") && value != b"0")
            || (is("connection") && !value.eq_ignore_ascii_case(b"keep-alive"))
            || is("transfer-encoding")
            || is("expect")
            || is("upgrade")
        {
            return None;
        }
        headers.note(name, value);
    }
    let (path, query) = target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
    (request.version == Some(1)).then_some(Head { method, path, query, headers, is_http_1_1: true })
}
