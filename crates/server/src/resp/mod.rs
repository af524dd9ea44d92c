//! The Redis protocol. A turn is: read once, answer every whole command, write once.

mod command;
mod counters;
mod execute;
mod handshake;
mod output;
pub mod parser;

use std::future::poll_fn;
use std::io;
use std::ops::Range;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};

use command::Arguments;
use counters::Deferred;
use execute::{Copies, Transaction};
use fahao_core::{Error, ErrorKind};
use output::Output;
pub(crate) use output::refusal;
use parser::Stop;
use tokio::io::{AsyncReadExt, AsyncWrite};

use crate::net::{Phase, Socket};
use crate::service::Session;

/// A connection's first read takes at most this. It doubles while reads fill it, up to [`KEPT_BYTES`].
const FIRST_READ_BYTES: usize = 2 << 10;

/// A buffer that has grown beyond this is freed once it is empty.
const KEPT_BYTES: usize = 64 << 10;

/// A turn ends early once it has this much to send.
const TURN_BYTES: usize = 256 << 10;

struct Connection<'a> {
    socket: &'a mut Socket,
    session: Session,
    output: Output,
    /// How much of `output` has been written.
    sent: usize,
    deferred: Deferred,
    transaction: Option<Transaction>,
    client_name: Option<Vec<u8>>,
    /// Set when no more commands are to be answered.
    ended: bool,
}

pub(crate) async fn serve(socket: &mut Socket, session: Session) {
    let (output, deferred) = (Output::default(), Deferred::default());
    let mut connection = Connection {
        socket,
        session,
        output,
        sent: 0,
        deferred,
        transaction: None,
        client_name: None,
        ended: false,
    };
    if connection.run().await.is_ok() {
        _ = poll_fn(|cx| connection.poll_send(cx, 0)).await;
    }
}

impl Connection<'_> {
    async fn run(&mut self) -> io::Result<()> {
        let (mut input, mut places) = (Vec::with_capacity(FIRST_READ_BYTES), Vec::new());
        while poll_fn(|cx| self.poll_exchange(cx, &mut input)).await? > 0 {
            let filled = input.len() == input.capacity();
            let mut used = 0;
            while self.turn(&input, &mut used, &mut places).await {
                self.send_excess().await?;
                tokio::task::yield_now().await;
            }
            input.drain(..used);
            if self.ended || (self.session.is_closing() && input.is_empty() && self.transaction.is_none()) {
                break;
            }
            if input.is_empty() && input.capacity() > KEPT_BYTES {
                input = Vec::with_capacity(KEPT_BYTES);
            } else if filled && (input.capacity() < KEPT_BYTES || input.len() == input.capacity()) {
                input.reserve_exact(2 * input.capacity() - input.len());
            }
            if filled {
                self.send_excess().await?;
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    /// Answers commands from `input[*used..]`. Returns true if it stopped only to let others have a turn.
    async fn turn(&mut self, input: &[u8], used: &mut usize, places: &mut Vec<Range<usize>>) -> bool {
        let (max_bytes, mut left) =
            (self.session.limits().request_bytes, self.session.limits().pipeline_depth);
        let full_at = self.output.bytes.len() + TURN_BYTES;
        let more = loop {
            let rest = &input[*used..];
            if rest.is_empty() || self.ended {
                break false;
            }
            if left == 0 || self.output.bytes.len() + self.deferred.bytes() >= full_at {
                break true;
            }
            let frame = match parser::parse(rest, max_bytes, places) {
                Ok(len) => &rest[..len],
                Err(Stop::Incomplete) => break false,
                Err(stop) => break self.end_with(stop),
            };
            self.socket.watch().enter(Phase::Working);
            let copies = Copies { frame, input: &rest[..rest.len().min(left.saturating_mul(frame.len()))] };
            let answered = self.answer(Arguments { frame, places }, copies).await;
            *used += answered * frame.len();
            left -= answered;
        };
        if !self.deferred.is_empty() {
            Box::pin(self.settle()).await;
        }
        more
    }

    #[cold]
    fn end_with(&mut self, stop: Stop) -> bool {
        self.refuse(&match stop {
            Stop::Malformed(why) => Error::invalid(format!("Protocol error: {why}")),
            _ => Error::new(
                ErrorKind::TooLarge,
                format!(
                    "Protocol error: a command may have {} arguments and {} bytes, or {} inline",
                    parser::MAX_ARGUMENTS,
                    self.session.limits().request_bytes,
                    parser::MAX_INLINE_BYTES
                ),
            ),
        });
        self.ended = true;
        false
    }

    fn refuse(&mut self, error: &Error) {
        self.session.failed(error);
        self.output.error(error);
    }

    /// Writes what it can, and waits only while the client has more than its limit unread.
    async fn send_excess(&mut self) -> io::Result<()> {
        let limit = self.session.limits().output_bytes;
        poll_fn(|cx| self.poll_send(cx, limit)).await
    }

    /// Sends replies and reads commands. It reads on while replies wait, because many clients write a
    /// whole pipeline before they read anything.
    #[inline]
    fn poll_exchange(&mut self, cx: &mut Context<'_>, input: &mut Vec<u8>) -> Poll<io::Result<usize>> {
        ready!(self.poll_send(cx, self.session.limits().output_bytes))?;
        let watch = self.socket.watch();
        if !watch.is(Phase::Sending) {
            watch.remain(if input.is_empty() { Phase::Idle } else { Phase::Receiving });
        }
        pin!(self.socket.read_buf(input)).poll(cx)
    }

    /// Writes what it can. Ready once at most `limit` bytes are left.
    #[inline]
    fn poll_send(&mut self, cx: &mut Context<'_>, limit: usize) -> Poll<io::Result<()>> {
        let bytes = &mut self.output.bytes;
        while self.sent < bytes.len() {
            match Pin::new(&mut *self.socket).poll_write(cx, &bytes[self.sent..])? {
                Poll::Ready(0) => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                Poll::Ready(written) => self.sent += written,
                Poll::Pending => {
                    if self.sent > bytes.len() / 2 {
                        bytes.drain(..std::mem::take(&mut self.sent));
                    }
                    return if bytes.len() - self.sent > limit { Poll::Pending } else { Poll::Ready(Ok(())) };
                }
            }
        }
        self.sent = 0;
        bytes.clear();
        if bytes.capacity() > KEPT_BYTES {
            *bytes = Vec::new();
        }
        match Pin::new(&mut *self.socket).poll_flush(cx) {
            Poll::Pending if limit > 0 => Poll::Ready(Ok(())),
            flushed => flushed,
        }
    }
}
