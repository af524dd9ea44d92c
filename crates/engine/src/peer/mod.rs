//! The link between nodes, over which calls reach a generator's owner, or a peer that has a reserve.
//!
//! It rides on any listener: a connection opens with [`FIRST_BYTE`], and then carries JSON lines. Its first line quotes
//! a random name that only the store's readers know, and a node hangs up on one that it does not understand.
//!
//! Calls to owners share one [`channel`] to each peer. Those of format 1, and those for a peer's reserve, go one at a
//! time on a connection, and each quotes the name of the owner's term or of the definition's version.

mod calls;
mod channel;
mod roster;
mod survey;

use std::collections::BTreeMap;
use std::fmt;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

pub(crate) use calls::{Call, KeyText, MAX_PARTS, Reply};
pub(crate) use channel::Failure;
use fahao_core::{Error, ErrorKind, Result, reason};
use fahao_store::async_trait;
use parking_lot::Mutex;
pub(crate) use roster::Peer;
use roster::Roster;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::mpsc;

use crate::host::Context;
use crate::protocol::Run;
use crate::protocol::forwarding::{Ask, Spared, is_same_name};

/// What a link connection opens with. No HTTP, RESP or TLS client sends it first.
pub const FIRST_BYTE: u8 = 0;

/// The most numbers in one forward.
pub(crate) const MAX_FORWARD: u64 = 1_000_000;
const MAX_LINE: u64 = 4096;
const FIRST_REQUEST_WITHIN: Duration = Duration::from_secs(5);
const IDLE: Duration = Duration::from_secs(120);

/// A connection between nodes.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// Connects to the address that another node advertises.
#[async_trait]
pub trait Dial: Send + Sync + 'static {
    /// Opens a connection. Called on the engine's runtime.
    async fn dial(&self, address: &str) -> io::Result<Box<dyn Stream>>;
}

/// Dials `tcp://host:port`.
#[derive(Clone, Copy, Debug)]
pub struct TcpDial;

#[async_trait]
impl Dial for TcpDial {
    async fn dial(&self, address: &str) -> io::Result<Box<dyn Stream>> {
        let needs_tls = || io::Error::other("the owner takes only TLS, which this process is not set up for");
        let stream = TcpStream::connect(address.strip_prefix("tcp://").ok_or_else(needs_tls)?).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(stream))
    }
}

#[derive(Serialize, Deserialize)]
struct Forward {
    generator: String,
    holder: String,
    count: u64,
}

/// Opens a channel.
#[derive(Serialize, Deserialize)]
struct Hello {
    pass: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Message {
    Hello(Hello),
    Forward(Forward),
    Ask(Ask),
    Survey(survey::Question),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Run(Run),
    Spared(Spared),
    Error(calls::Refusal),
}

fn link_failed(cause: impl fmt::Display) -> Error {
    Error::unavailable(reason!(link_failed, "{cause}", cause))
}

/// This node's end of the link.
pub(crate) struct Link {
    address: Mutex<Option<String>>,
    dial: Arc<dyn Dial>,
    roster: Mutex<Roster>,
    channels: Mutex<BTreeMap<String, mpsc::UnboundedSender<channel::Outgoing>>>,
    /// How many calls have been made on channels.
    calls: AtomicU64,
}

pub(crate) struct Connection(BufReader<Box<dyn Stream>>);

impl Link {
    pub(crate) fn new(address: Option<String>, dial: Arc<dyn Dial>) -> Self {
        let (roster, channels, calls) = Default::default();
        Self { address: address.into(), dial, roster, channels, calls }
    }

    /// Where other nodes reach this one. Without an address it cannot be an owner.
    pub(crate) fn address(&self) -> Option<String> {
        self.address.lock().clone()
    }

    pub(crate) fn withdraw(&self) {
        *self.address.lock() = None;
    }

    /// Asks the owner at `address` for `count` numbers, over the connection in `kept` or a new one.
    pub(crate) async fn forward(
        &self,
        kept: &mut Option<Connection>,
        address: &str,
        generator: &str,
        holder: &str,
        count: u64,
    ) -> Result<Run> {
        let request = Forward { generator: generator.into(), holder: holder.into(), count };
        let answer = self.exchange(kept, address, &request).await;
        match answer.map_err(link_failed)? {
            Answer::Run(run) if run.count == count && run.is_sound() => Ok(run),
            Answer::Error(refusal) => Err(refusal.into()),
            _ => {
                *kept = None;
                Err(Error::unavailable("the owner's answer does not match the request"))
            }
        }
    }

    /// Sends one request. The connection is left in `kept`, unless the other end will hang up.
    async fn exchange(
        &self,
        kept: &mut Option<Connection>,
        address: &str,
        request: &impl Serialize,
    ) -> io::Result<Answer> {
        // Taken out, so that a forward that is abandoned cannot leave its answer for the next.
        let (mut stream, opening) = match kept.take() {
            Some(Connection(stream)) => (stream, Vec::new()),
            None => (BufReader::new(self.dial.dial(address).await?), vec![FIRST_BYTE]),
        };
        send(&mut stream, opening, request).await?;
        let answer = receive(&mut stream).await?;
        if !matches!(answer, Answer::Error { .. }) {
            *kept = Some(Connection(stream));
        }
        Ok(answer)
    }
}

/// What serves the forwards that reach this node.
pub(crate) trait Handler: Sync {
    /// `count` numbers of `generator`, if this node owns it as `holder`.
    fn draw(&self, generator: &str, holder: &str, count: u64) -> impl Future<Output = Result<Run>> + Send;

    /// What this node can spare from memory, or `None` if it does not admit the asker.
    fn spare(&self, ask: &Ask) -> Option<Spared>;

    /// What a peer must quote in order to open a channel.
    fn pass(&self) -> Option<String>;

    fn answer(&self, call: Call) -> impl Future<Output = Result<Reply>> + Send;
}

pub(crate) fn not_the_owner() -> Error {
    Error::new(ErrorKind::Forbidden, "the node at that address does not hold this lease")
}

/// Answers another node's forwards, until it hangs up, falls idle or is refused.
///
/// `figures` is awaited only if they are asked for.
pub(crate) async fn serve(
    context: &Context,
    handler: &impl Handler,
    figures: impl Future<Output = Result<impl Serialize>>,
    stream: impl Stream,
) {
    let admits = |pass: &str| handler.pass().is_some_and(|own| is_same_name(&own, pass));
    let mut stream = BufReader::new(stream);
    if !matches!(context.timeout(FIRST_REQUEST_WITHIN, stream.read_u8()).await, Ok(Ok(FIRST_BYTE))) {
        return;
    }
    let mut patience = FIRST_REQUEST_WITHIN;
    while let Ok(Ok(message)) = context.timeout(patience, receive(&mut stream)).await {
        let answer = match message {
            Message::Hello(Hello { pass }) => {
                if admits(&pass) {
                    let _ = channel::serve(context, handler, stream).await;
                }
                return;
            }
            Message::Survey(question) => {
                if admits(&question.survey)
                    && let Ok(figures) = figures.await
                {
                    let _ =
                        context.timeout(survey::ANSWER_WITHIN, send(&mut stream, Vec::new(), &figures)).await;
                }
                return;
            }
            Message::Forward(Forward { generator, holder, count: count @ 1..=MAX_FORWARD }) => {
                handler.draw(&generator, &holder, count).await.map(Answer::Run)
            }
            Message::Forward(_) => Err(not_the_owner()),
            Message::Ask(ask) => {
                let spared = (ask.count <= MAX_FORWARD).then(|| handler.spare(&ask)).flatten();
                let refusal = || Error::new(ErrorKind::Forbidden, "this node does not serve that version");
                spared.map(Answer::Spared).ok_or_else(refusal)
            }
        };
        let answer = answer.unwrap_or_else(|error| Answer::Error(error.into()));
        let sent = context.timeout(FIRST_REQUEST_WITHIN, send(&mut stream, Vec::new(), &answer)).await;
        if !matches!((sent, answer), (Ok(Ok(())), Answer::Run(_) | Answer::Spared(_))) {
            return;
        }
        patience = IDLE;
    }
}

async fn send(stream: &mut impl Stream, mut bytes: Vec<u8>, message: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer(&mut bytes, message)?;
    bytes.push(b'\n');
    stream.write_all(&bytes).await?;
    stream.flush().await
}

async fn receive<T: DeserializeOwned>(stream: &mut BufReader<impl Stream>) -> io::Result<T> {
    let mut line = Vec::new();
    stream.take(MAX_LINE).read_until(b'\n', &mut line).await?;
    Ok(serde_json::from_slice(&line)?)
}
