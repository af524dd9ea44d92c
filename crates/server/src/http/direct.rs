//! Answers plain requests without hyper, whose bookkeeping costs a quarter of a call for one ID.
//!
//! A plain request is a `GET` or `POST` in HTTP/1.1 with no body, on a connection that stays open. The first
//! that is anything else, malformed ones included, is left unread, and hyper takes over the connection.

use std::io;
use std::mem::MaybeUninit;

use hyper::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Head, Headers, answer};
use crate::net::Socket;
use crate::service::Session;

/// The longest head of a plain request.
const HEAD_BYTES: usize = 2 << 10;
const HEADERS: usize = 32;

/// Replies to pipelined requests are gathered up to this size, and a larger buffer is freed after use.
const OUTPUT_BYTES: usize = 64 << 10;

enum Next<'a> {
    /// With its length.
    Plain(Head<'a>, usize),
    Incomplete,
    Other,
}

/// Serves plain requests. Returns the input for hyper to go on from, or `None` if the connection is over.
pub(super) async fn serve(socket: &mut Socket, session: &mut Session) -> io::Result<Option<Vec<u8>>> {
    let watch = socket.watch().clone();
    let (mut input, mut output) = (Vec::with_capacity(HEAD_BYTES), Vec::new());
    while socket.read_buf(&mut input).await? > 0 {
        let mut used = 0;
        let is_other = loop {
            let (head, len) = match parse(&input[used..]) {
                Next::Plain(head, len) => (head, len),
                Next::Incomplete => break input.len() - used >= HEAD_BYTES,
                Next::Other => break true,
            };
            let reply = answer(session, &watch, head, None).await;
            let is_last = session.is_draining();
            reply.write(is_last, &mut output);
            used += len;
            if is_last {
                return send(socket, &mut output).await.map(|()| None);
            }
            if output.len() >= OUTPUT_BYTES {
                send(socket, &mut output).await?;
            }
        };
        send(socket, &mut output).await?;
        input.drain(..used);
        if is_other {
            return Ok(Some(input));
        }
    }
    Ok(None)
}

#[inline]
async fn send(socket: &mut Socket, output: &mut Vec<u8>) -> io::Result<()> {
    socket.write_all(output).await?;
    output.clear();
    if output.capacity() > OUTPUT_BYTES {
        *output = Vec::new();
    }
    socket.flush().await
}

#[inline]
fn parse(input: &[u8]) -> Next<'_> {
    if input.is_empty() {
        return Next::Incomplete;
    }
    let (mut request, mut table) =
        (httparse::Request::new(&mut []), [const { MaybeUninit::uninit() }; HEADERS]);
    match request.parse_with_uninit_headers(input, &mut table) {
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
    (request.version == Some(1)).then_some(Head { method, path, query, headers })
}
