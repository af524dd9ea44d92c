//! A channel as a byte stream, for the libraries that want one.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::buffers::{Channel, Phase};

/// hyper checks the size of a request's head between reads, so one read must not carry it far past the limit.
const READ_BYTES: usize = 16 << 10;

/// With more than this unsent, writes wait.
const UNSENT_BYTES: usize = 256 << 10;

/// Reading begins a request and writing ends it. What was read in between is charged, since the library holds it.
pub(crate) struct Stream<'a> {
    channel: &'a Channel,
    input: Vec<u8>,
    read: usize,
}

impl<'a> Stream<'a> {
    /// `input` has been received already, and is read first.
    pub fn new(channel: &'a Channel, input: Vec<u8>) -> Self {
        Self { channel, input, read: 0 }
    }
}

impl AsyncRead for Stream<'_> {
    #[inline]
    fn poll_read(self: Pin<&mut Self>, _: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { channel, input, read } = self.get_mut();
        if input.is_empty() && !ready!(channel.poll_receive(input)) {
            return Poll::Ready(Ok(()));
        }
        let len = into.remaining().min(input.len() - *read).min(READ_BYTES);
        into.put_slice(&input[*read..][..len]);
        *read += len;
        if *read == input.len() {
            channel.commons.recycle(std::mem::take(input));
            channel.taken.set(0);
            *read = 0;
        }
        channel.keep(channel.kept() + len);
        if channel.phase() == Phase::Idle {
            channel.enter(Phase::Receiving);
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream<'_> {
    #[inline]
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    #[inline]
    fn poll_write_vectored(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let channel = self.channel;
        if channel.unsent() > UNSENT_BYTES || channel.is_closed() {
            ready!(channel.poll_drain_to(UNSENT_BYTES)).map_err(|_| io::ErrorKind::BrokenPipe)?;
        }
        let (mut bytes, len) = (channel.commons.buffer(), parts.iter().map(|part| part.len()).sum());
        bytes.reserve_exact(len);
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        channel.send(bytes);
        if channel.phase() != Phase::ReceivingBody {
            channel.enter(Phase::Idle);
            channel.keep(0);
        }
        Poll::Ready(Ok(len))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// The network ends the output when the protocol's future ends.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
