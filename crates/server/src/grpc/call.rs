//! One call's messages, in and out.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use bytes::Bytes;
use fahao_core::{Error, ErrorKind};
use h2::server::SendResponse;
use h2::{RecvStream, SendStream};
use hyper::Response;
use hyper::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use prost::Message;

use super::shared::Shared;
use super::status::Status;
use crate::channel;
use crate::config::Limits;

/// The most that a call's metadata, or one of its messages, may take.
pub(super) const MAX_REQUEST_BYTES: usize = 32 << 10;

/// A message follows a flag for compression and its length.
pub(super) const PREFIX: usize = 5;

/// A last reply up to this size is queued without asking whether the client has room.
const SMALL_REPLY: usize = 1024;

/// Replies that are ready are sent together, up to about this size.
const BATCH_BYTES: usize = 32 << 10;

/// The most messages that share a draw with the one before them.
const MOST_COPIES: usize = 1023;

pub(super) struct Call<'a> {
    shared: &'a Shared<'a>,
    most_in: usize,
    most_unsent: usize,
    patience: Duration,
    /// Its place in the connection's `inflows`, if it streams.
    inflow: Option<usize>,
    body: RecvStream,
    /// What has come, and how much of it has been read.
    input: Vec<u8>,
    read: usize,
    /// Charges the connection for `input`.
    input_bytes: Counted<'a>,
    /// The length of the message that was read last, with its prefix.
    last_len: usize,
    output: Vec<u8>,
    respond: SendResponse<Bytes>,
    /// The request's header table, whose memory serves again.
    headers: HeaderMap,
    /// Set once the response's headers have been sent.
    stream: Option<SendStream<Bytes>>,
}

/// Adds to a count until it is dropped.
struct Counted<'a>(&'a Cell<usize>, usize);

impl<'a> Counted<'a> {
    fn new(count: &'a Cell<usize>, amount: usize) -> Self {
        count.set(count.get() + amount);
        Self(count, amount)
    }
}

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.set(self.0.get() - self.1);
    }
}

/// Stands for a reply among the connection's unsent bytes, while its IDs are drawn.
pub(super) struct Room<'a> {
    shared: &'a Shared<'a>,
    _bytes: Counted<'a>,
    _budget: channel::Room,
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        if self.shared.stalled.get() > 0 {
            self.shared.sent.notify_waiters();
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if let Some(inflow) = self.inflow {
            self.shared.inflows.borrow_mut().remove(inflow);
        }
    }
}

impl<'a> Call<'a> {
    pub fn new(
        shared: &'a Shared<'a>,
        limits: &Limits,
        body: RecvStream,
        respond: SendResponse<Bytes>,
        headers: HeaderMap,
    ) -> Self {
        Self {
            shared,
            most_in: limits.request_bytes.min(MAX_REQUEST_BYTES),
            most_unsent: limits.output_bytes,
            patience: limits.stall_timeout,
            inflow: None,
            body,
            input: Vec::new(),
            read: 0,
            input_bytes: Counted::new(&shared.unfinished, 0),
            last_len: 0,
            output: Vec::new(),
            respond,
            headers,
            stream: None,
        }
    }

    /// The one message of a unary call.
    pub async fn request<M: Message + Default>(&mut self) -> Result<M, Status> {
        let (mut message, mut seen) = (M::default(), 0);
        loop {
            while self.take(&mut message)? {
                seen += 1;
            }
            if seen > 1 || !self.receive(&self.shared.stalled).await? {
                let wrong = || Error::invalid("this method takes exactly one message").into();
                return if seen == 1 { Ok(message) } else { Err(wrong()) };
            }
        }
    }

    /// Reads a stream's next message into `message`, or gives false at its end. Sends the replies so far
    /// before it waits.
    #[inline]
    pub async fn next(&mut self, message: &mut impl Message) -> Result<bool, Status> {
        if self.inflow.is_none() {
            self.inflow = Some(self.shared.inflows.borrow_mut().insert(self.body.flow_control().clone()));
        }
        if self.output.len() >= BATCH_BYTES {
            self.flush().await?;
        }
        while !self.take(message)? {
            self.flush().await?;
            let is_between = self.read == self.input.len();
            if !self.receive(if is_between { &self.shared.quiet } else { &self.shared.stalled }).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Reads the next message if all of it has come.
    #[inline]
    fn take(&mut self, message: &mut impl Message) -> Result<bool, Status> {
        let Some(([compressed, length @ ..], rest)) = self.input[self.read..].split_first_chunk::<PREFIX>()
        else {
            return Ok(false);
        };
        if *compressed != 0 {
            return Err(Status::Unimplemented(Error::invalid(
                "the message is compressed: turn compression off",
            )));
        }
        let length = u32::from_be_bytes(*length) as usize;
        if length > self.most_in {
            let detail = format!("the message is over {} bytes: send a smaller one", self.most_in);
            return Err(Error::new(ErrorKind::TooLarge, detail).into());
        }
        let Some(bytes) = rest.get(..length) else { return Ok(false) };
        message.clear();
        message.merge(bytes)?;
        self.last_len = PREFIX + length;
        self.read += self.last_len;
        Ok(true)
    }

    /// How many of the messages that have come after the last one read are the same, byte for byte.
    #[inline]
    pub fn copies_ahead(&self) -> usize {
        let (last, rest) = self.input[self.read - self.last_len..].split_at(self.last_len);
        rest.chunks_exact(last.len()).take(MOST_COPIES).take_while(|&next| next == last).count()
    }

    pub fn skip_copies(&mut self, count: usize) {
        self.read += count * self.last_len;
    }

    /// Waits for more input, counted among `waiting`. False at its end.
    async fn receive(&mut self, waiting: &Cell<usize>) -> Result<bool, Status> {
        let _waiting = Counted::new(waiting, 1);
        self.input.drain(..std::mem::take(&mut self.read));
        match self.body.data().await.transpose()? {
            Some(data) => {
                let before = self.input.len();
                self.input.extend_from_slice(&data);
                // A stream takes all that has come, so that those messages share a draw and their replies a frame.
                while self.inflow.is_some()
                    && let Poll::Ready(Some(more)) =
                        poll_fn(|context| Poll::Ready(self.body.poll_data(context))).await
                {
                    self.input.extend_from_slice(&more?);
                }
                self.input_bytes = Counted::new(&self.shared.unfinished, self.input.capacity());
                self.body.flow_control().release_capacity(self.input.len() - before)?;
                Ok(true)
            }
            None if self.input.is_empty() => Ok(false),
            None => Err(Error::invalid("the last message was cut short").into()),
        }
    }

    /// Waits while the connection holds its limit of replies that the client has not read, and then for room in the
    /// node's budget.
    #[inline]
    pub async fn room_for(&self, bytes: usize) -> Result<Room<'a>, Error> {
        let shared = self.shared;
        let limit = || if shared.channel.is_tight() { channel::SMALL_BYTES } else { self.most_unsent };
        while shared.unsent.get() > limit() || shared.unsent.get() + shared.drawing.get() > self.most_unsent {
            let _stalled = Counted::new(&shared.stalled, 1);
            shared.sent.notified().await;
        }
        let mut room =
            Room { shared, _bytes: Counted::new(&shared.drawing, bytes), _budget: channel::Room::default() };
        room._budget = shared.channel.room_for(bytes, self.patience).await?;
        Ok(room)
    }

    /// Runs `work`, unless the client cancels first, as it does when its deadline passes. Work that is dropped before
    /// its commit begins spends no dense number.
    #[inline]
    pub async fn unless_cancelled<T>(
        &mut self,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Status> {
        let mut work = pin!(work);
        poll_fn(|context| {
            if let Poll::Ready(outcome) = work.as_mut().poll(context) {
                return Poll::Ready(Ok(outcome?));
            }
            let reset = match &mut self.stream {
                Some(stream) => stream.poll_reset(context),
                None => self.respond.poll_reset(context),
            };
            reset.map(|_| Err(Status::Gone))
        })
        .await
    }

    pub fn reply(&mut self, message: &impl Message) {
        self.reply_with(message.encoded_len(), |output| message.encode_raw(output));
    }

    /// Adds a reply of about `size` bytes, which `write` appends.
    #[inline]
    pub fn reply_with(&mut self, size: usize, write: impl FnOnce(&mut Vec<u8>)) {
        self.output.reserve(PREFIX + size);
        self.output.extend_from_slice(&[0; PREFIX]);
        let start = self.output.len();
        write(&mut self.output);
        let length = (self.output.len() - start) as u32;
        self.output[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }

    fn response(&mut self) -> Response<()> {
        let mut response = Response::new(());
        self.headers.clear();
        self.headers.insert(CONTENT_TYPE, const { HeaderValue::from_static("application/grpc") });
        *response.headers_mut() = std::mem::take(&mut self.headers);
        response
    }

    /// The response's body. The first call sends the headers.
    fn stream(&mut self) -> Result<&mut SendStream<Bytes>, Status> {
        let stream = match self.stream.take() {
            Some(stream) => stream,
            None => {
                let response = self.response();
                self.respond.send_response(response, false)?
            }
        };
        Ok(self.stream.insert(stream))
    }

    /// Sends the replies so far, as fast as the client reads them.
    pub async fn flush(&mut self) -> Result<(), Status> {
        let memory = self.output.capacity();
        let (shared, mut output) = (self.shared, Bytes::from(std::mem::take(&mut self.output)));
        let waiting = (Counted::new(&shared.stalled, 1), Counted::new(&shared.unsent, memory));
        let sending = async {
            let stream = self.stream()?;
            while !output.is_empty() {
                stream.reserve_capacity(output.len());
                let room = match stream.capacity() {
                    0 => poll_fn(|context| stream.poll_capacity(context)).await.ok_or(Status::Gone)??,
                    room => room,
                };
                stream.send_data(output.split_to(room.min(output.len())), false)?;
            }
            Ok(())
        };
        let outcome = sending.await;
        drop(waiting);
        shared.sent.notify_waiters();
        outcome
    }

    /// Rests, unless the client cancels first.
    pub async fn pause(&mut self, duration: Duration) -> Result<(), Status> {
        let _quiet = Counted::new(&self.shared.quiet, 1);
        let stream = self.stream()?;
        let cancelled = tokio::time::timeout(duration, poll_fn(|context| stream.poll_reset(context)));
        if cancelled.await.is_ok() { Err(Status::Gone) } else { Ok(()) }
    }

    /// Sends the last replies, which are good even if the call then failed, and the status.
    pub async fn end(&mut self, outcome: Result<(), Status>) {
        _ = self.try_end(outcome).await;
    }

    async fn try_end(&mut self, outcome: Result<(), Status>) -> Result<(), Status> {
        if self.stream.is_none() && self.output.is_empty() {
            let mut response = self.response();
            Status::write(&outcome, response.headers_mut());
            self.respond.send_response(response, true)?;
            return Ok(());
        }
        if self.output.len() > SMALL_REPLY {
            Box::pin(self.flush()).await?;
        }
        let output = std::mem::take(&mut self.output);
        let stream = self.stream()?;
        if !output.is_empty() {
            stream.send_data(output.into(), false)?;
        }
        let mut trailers = HeaderMap::with_capacity(1);
        Status::write(&outcome, &mut trailers);
        Ok(stream.send_trailers(trailers)?)
    }
}
