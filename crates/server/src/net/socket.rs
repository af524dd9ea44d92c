use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use super::{Phase, Watch};

/// How long a closing connection waits for the client to close too.
const LINGER: Duration = Duration::from_secs(1);

/// Replies up to this size are joined and sent with `send`, which costs the kernel less than `writev`.
const JOIN_BYTES: usize = 256;

/// A connection, with or without TLS, that tells its [`Watch`] of its progress.
pub(crate) struct Socket {
    stream: Stream,
    watch: Arc<Watch>,
    /// What was put back, to be read first.
    unread: Vec<u8>,
}

enum Stream {
    Plain(TcpStream),
    Tls(Box<TlsStream<TcpStream>>),
}

macro_rules! on_stream {
    ($socket:ident.$method:ident($($argument:expr),*)) => {
        match &mut $socket.stream {
            Stream::Plain(stream) => Pin::new(stream).$method($($argument),*),
            Stream::Tls(stream) => Pin::new(&mut **stream).$method($($argument),*),
        }
    };
}

impl Socket {
    pub(super) fn plain(stream: TcpStream, watch: Arc<Watch>) -> Self {
        Self { stream: Stream::Plain(stream), watch, unread: Vec::new() }
    }

    pub(super) fn tls(stream: TlsStream<TcpStream>, watch: Arc<Watch>) -> Self {
        Self { stream: Stream::Tls(Box::new(stream)), watch, unread: Vec::new() }
    }

    pub fn watch(&self) -> &Arc<Watch> {
        &self.watch
    }

    /// Puts back the last bytes that were read.
    pub fn unread(&mut self, bytes: Vec<u8>) {
        self.unread = bytes;
    }

    /// The next byte, left unread; `None` if the client has gone.
    pub(super) async fn peek(&mut self) -> Option<u8> {
        match &mut self.stream {
            Stream::Plain(stream) => {
                let mut byte = [0];
                (stream.peek(&mut byte).await.ok()? == 1).then_some(byte[0])
            }
            Stream::Tls(stream) => stream.fill_buf().await.ok()?.first().copied(),
        }
    }

    /// Closing with input unread would reset the connection, and the client might lose the last reply.
    pub(super) async fn close(mut self) {
        let linger = async {
            _ = self.shutdown().await;
            self.watch.exempt();
            tokio::io::copy(&mut self, &mut tokio::io::sink()).await
        };
        _ = tokio::time::timeout(LINGER, linger).await;
    }

    #[inline]
    fn wrote(&self, outcome: Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        match outcome {
            _ if self.watch.is(Phase::ReceivingBody) => {}
            Poll::Ready(_) => self.watch.enter(Phase::Idle),
            Poll::Pending => self.watch.remain(Phase::Sending),
        }
        outcome
    }
}

impl AsyncRead for Socket {
    #[inline]
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.unread.is_empty() {
            ready!(on_stream!(self.poll_read(cx, buf)))?;
        } else {
            let len = self.unread.len().min(buf.remaining());
            let rest = self.unread.split_off(len);
            buf.put_slice(&std::mem::replace(&mut self.unread, rest));
        }
        if self.watch.is(Phase::Idle) {
            self.watch.enter(Phase::Receiving);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    #[inline]
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = on_stream!(self.poll_write(cx, bytes));
        self.wrote(outcome)
    }

    #[inline]
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if parts.iter().map(|part| part.len()).sum::<usize>() > JOIN_BYTES {
            let outcome = on_stream!(self.poll_write_vectored(cx, parts));
            return self.wrote(outcome);
        }
        let (mut joined, mut len) = ([0; JOIN_BYTES], 0);
        for part in parts {
            joined[len..len + part.len()].copy_from_slice(part);
            len += part.len();
        }
        self.poll_write(cx, &joined[..len])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    #[inline]
    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = on_stream!(self.poll_flush(cx));
        if outcome.is_pending() {
            self.watch.remain(Phase::Sending);
        } else if self.watch.is(Phase::Sending) {
            self.watch.enter(Phase::Idle);
        }
        outcome
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        on_stream!(self.poll_shutdown(cx))
    }
}
