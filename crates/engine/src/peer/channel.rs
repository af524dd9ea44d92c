//! One connection to a peer, which carries any number of calls at once. Only an upgraded cluster uses it.
//!
//! It opens with a pass that only the store's readers know, and an empty line accepts that. Each line is then a
//! number with a [`Call`], or that number with its [`Reply`]. A node that owes replies sends an empty line now and then,
//! which tells a slow store from a dead node.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Error, reason};
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};

use super::calls::{Call, Reply};
use super::{FIRST_BYTE, Handler, Hello, IDLE, Link, Stream, send};
use crate::host::Context;

const MAX_LINE: usize = 8 << 20;
/// The most calls of one connection that are worked on at once. It is not read meanwhile.
const MAX_RUNNING: usize = 4096;
const OPEN_WITHIN: Duration = Duration::from_secs(2);
const HEARTBEAT: Duration = Duration::from_millis(500);
/// A peer that owes replies and says nothing for this long is given up.
const SILENCE: Duration = Duration::from_secs(2);

/// Why a call has no reply.
pub(crate) enum Failure {
    /// The peer never got it.
    Unsent(Error),
    /// The peer may have carried it out, or may yet.
    InDoubt,
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unsent(error) => error,
            Failure::InDoubt => Error::unavailable(reason!(
                forward_in_doubt,
                "the node that the call was passed to did not answer; try again, with an idempotency key to \
                 leave no gap"
            )),
        }
    }
}

type Replier = oneshot::Sender<Result<Reply, Failure>>;

/// A call's number and line. Its callers bound how many there are.
pub(super) struct Outgoing(u64, Vec<u8>, Replier);

/// The calls that have been sent and not answered, and since when the peer has said nothing of them.
#[derive(Default)]
struct Owed {
    repliers: BTreeMap<u64, Replier>,
    quiet_since_us: u64,
}

impl Link {
    /// Makes `call` on the node at `address`. Any executor may await it.
    pub(crate) async fn call(
        self: &Arc<Self>,
        context: &Arc<Context>,
        address: &str,
        pass: impl FnOnce() -> String,
        call: &Call,
    ) -> Result<Reply, Failure> {
        let number = self.calls.fetch_add(1, Relaxed);
        let mut line = serde_json::to_vec(&(number, call)).expect("calls hold only what JSON can");
        line.push(b'\n');
        let unsent = |why: &str| Failure::Unsent(super::link_failed(why));
        if line.len() > MAX_LINE {
            return Err(unsent("the call is too long to pass on"));
        }
        let (replier, reply) = oneshot::channel();
        let sent = self.channel_to(context, address, pass).send(Outgoing(number, line, replier));
        sent.map_err(|_| unsent("the connection has just closed"))?;
        reply.await.unwrap_or(Err(Failure::InDoubt))
    }

    fn channel_to(
        self: &Arc<Self>,
        context: &Arc<Context>,
        address: &str,
        pass: impl FnOnce() -> String,
    ) -> mpsc::UnboundedSender<Outgoing> {
        let mut channels = self.channels.lock();
        if let Some(open) = channels.get(address).filter(|channel| !channel.is_closed()) {
            return open.clone();
        }
        let (sender, queue) = mpsc::unbounded_channel();
        channels.retain(|_, channel| !channel.is_closed());
        channels.insert(address.into(), sender.clone());
        drop(channels);
        context.spawn(self.clone().carry(context.clone(), address.into(), pass(), queue));
        sender
    }

    /// The life of one connection.
    async fn carry(
        self: Arc<Self>,
        context: Arc<Context>,
        address: String,
        pass: String,
        mut queue: mpsc::UnboundedReceiver<Outgoing>,
    ) {
        let open = async {
            let mut stream = self.dial.dial(&address).await?;
            send(&mut stream, vec![FIRST_BYTE], &Hello { pass }).await?;
            let is_accepted = stream.read_u8().await.is_ok_and(|byte| byte == b'\n');
            is_accepted.then_some(stream).ok_or_else(|| io::Error::other("it is not a node of this cluster"))
        };
        let ended = match context.timeout(OPEN_WITHIN, open).await.unwrap_or_else(|late| Err(late.into())) {
            Ok(stream) => exchange(&context, stream, &mut queue).await,
            Err(error) => Err(error),
        };
        if ended.is_err() {
            self.note_silence(&address, true);
        }
        let error =
            super::link_failed(ended.err().map_or("the connection was idle".into(), |it| it.to_string()));
        queue.close();
        while let Some(Outgoing(_, _, replier)) = queue.recv().await {
            let _ = replier.send(Err(Failure::Unsent(error.clone())));
        }
    }
}

/// Sends calls and hands out replies, until the connection fails or has long been idle.
async fn exchange(
    context: &Context,
    stream: impl Stream,
    queue: &mut mpsc::UnboundedReceiver<Outgoing>,
) -> io::Result<()> {
    let (reader, mut writer) = tokio::io::split(stream);
    let owed = Mutex::new(Owed { quiet_since_us: context.elapsed_us(), ..Owed::default() });
    let read = async {
        let (mut reader, mut line) = (BufReader::new(reader), Vec::new());
        loop {
            read_line(&mut reader, &mut line).await?;
            let owed = &mut *owed.lock();
            owed.quiet_since_us = context.elapsed_us();
            if line.len() > 1 {
                let (number, reply) = serde_json::from_slice(&line)?;
                drop(owed.repliers.remove(&number).map(|replier| replier.send(Ok(reply))));
            }
            line = Vec::new();
        }
    };
    let write = async {
        let mut calls = Vec::new();
        while queue.recv_many(&mut calls, MAX_RUNNING).await > 0 {
            let mut bytes = Vec::new();
            for Outgoing(number, line, replier) in calls.drain(..).filter(|call| !call.2.is_closed()) {
                let owed = &mut *owed.lock();
                if owed.repliers.is_empty() {
                    owed.quiet_since_us = context.elapsed_us();
                }
                owed.repliers.insert(number, replier);
                bytes.extend(line);
            }
            writer.write_all(&bytes).await?;
            writer.flush().await?;
        }
        Ok(())
    };
    let watch = async {
        loop {
            context.sleep(HEARTBEAT).await;
            let owed = owed.lock();
            let quiet = Duration::from_micros(context.elapsed_us().saturating_sub(owed.quiet_since_us));
            match owed.repliers.is_empty() {
                // Well before the peer would hang up, perhaps on a call.
                true if quiet >= IDLE / 2 => return Ok(()),
                false if quiet >= SILENCE => return Err(io::ErrorKind::TimedOut.into()),
                _ => {}
            }
        }
    };
    tokio::select! {
        biased;
        ended = read => ended,
        ended = write => ended,
        ended = watch => ended,
    }
}

/// Reads the rest of a line into `line`. It may be cancelled, and called again.
async fn read_line(reader: &mut BufReader<impl AsyncRead + Unpin>, line: &mut Vec<u8>) -> io::Result<()> {
    reader.take(MAX_LINE.saturating_sub(line.len()) as u64).read_until(b'\n', line).await?;
    if line.ends_with(b"\n") { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

/// Answers the calls of a peer whose pass was right.
pub(super) async fn serve(
    context: &Context,
    handler: &impl Handler,
    mut stream: BufReader<impl Stream>,
) -> io::Result<()> {
    let answer = |(number, call): (u64, Call)| async move {
        (number, handler.answer(call).await.unwrap_or_else(|error| Reply::Refused(error.into())))
    };
    let (mut running, mut line, mut out) = (FuturesUnordered::new(), Vec::new(), vec![b'\n']);
    let mut quiet_since_us = 0;
    loop {
        if !out.is_empty() {
            let write = async { stream.write_all(&std::mem::take(&mut out)).await.and(stream.flush().await) };
            context.timeout(SILENCE, write).await??;
            quiet_since_us = context.elapsed_us();
        }
        let quiet = Duration::from_micros(context.elapsed_us().saturating_sub(quiet_since_us));
        let patience = if running.is_empty() { IDLE } else { HEARTBEAT.saturating_sub(quiet) };
        // Reading comes first, so that the calls that arrived together are answered in one write.
        tokio::select! {
            biased;
            read = read_line(&mut stream, &mut line), if running.len() < MAX_RUNNING => {
                read?;
                if running.is_empty() {
                    quiet_since_us = context.elapsed_us();
                }
                running.push(answer(serde_json::from_slice(&std::mem::take(&mut line))?));
            }
            Some(first) = running.next() => {
                for reply in [first].into_iter().chain(std::iter::from_fn(|| running.next().now_or_never()?)) {
                    serde_json::to_writer(&mut out, &reply)?;
                    out.push(b'\n');
                }
            }
            () = context.sleep(patience) => match running.is_empty() {
                true => return Ok(()),
                false => out.push(b'\n'),
            },
        }
    }
}
