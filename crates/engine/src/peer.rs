//! The link between nodes, over which a strict sequence's calls reach its owner.
//!
//! It rides on any listener: a connection opens with [`FIRST_BYTE`], and then carries one JSON line each way
//! at a time. A request quotes the random name of the owner's term, which only the store's readers know.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Result};
use fahao_store::async_trait;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::host::Context;
use crate::protocol::Run;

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

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Run(Run),
    Error { code: String, detail: String },
}

/// This node's end of the link.
pub(crate) struct Link {
    address: Mutex<Option<String>>,
    dial: Arc<dyn Dial>,
}

pub(crate) struct Connection(BufReader<Box<dyn Stream>>);

impl Link {
    pub(crate) fn new(address: Option<String>, dial: Arc<dyn Dial>) -> Self {
        Self { address: address.into(), dial }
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
        let failed = |error: io::Error| Error::unavailable(error.to_string());
        // Taken out, so that a forward that is abandoned cannot leave its answer for the next.
        let (mut stream, opening) = match kept.take() {
            Some(Connection(stream)) => (stream, Vec::new()),
            None => (BufReader::new(self.dial.dial(address).await.map_err(failed)?), vec![FIRST_BYTE]),
        };
        let request = Forward { generator: generator.into(), holder: holder.into(), count };
        send(&mut stream, opening, &request).await.map_err(failed)?;
        match receive(&mut stream).await.map_err(failed)? {
            Answer::Run(run) if run.count == count && run.is_sound() => {
                *kept = Some(Connection(stream));
                Ok(run)
            }
            Answer::Run(_) => Err(Error::unavailable("the owner's answer does not match the request")),
            Answer::Error { code, detail } => {
                Err(Error::new(ErrorKind::from_code(&code).unwrap_or(ErrorKind::Unavailable), detail))
            }
        }
    }
}

/// What serves the forwards that reach this node.
pub(crate) trait Handler: Sync {
    /// `count` numbers of `generator`, if this node owns it as `holder`.
    fn draw(&self, generator: &str, holder: &str, count: u64) -> impl Future<Output = Result<Run>> + Send;
}

pub(crate) fn not_the_owner() -> Error {
    Error::new(ErrorKind::Forbidden, "the node at that address does not hold this lease")
}

/// Answers another node's forwards, until it hangs up, falls idle or is refused.
pub(crate) async fn serve(context: &Context, handler: &impl Handler, stream: impl Stream) {
    let mut stream = BufReader::new(stream);
    if !matches!(context.timeout(FIRST_REQUEST_WITHIN, stream.read_u8()).await, Ok(Ok(FIRST_BYTE))) {
        return;
    }
    let mut patience = FIRST_REQUEST_WITHIN;
    while let Ok(Ok(Forward { generator, holder, count })) =
        context.timeout(patience, receive(&mut stream)).await
    {
        let drawn = match count {
            1..=MAX_FORWARD => handler.draw(&generator, &holder, count).await,
            _ => Err(not_the_owner()),
        };
        let answer = match drawn {
            Ok(run) => Answer::Run(run),
            Err(error) => Answer::Error { code: error.kind().code().into(), detail: error.detail().into() },
        };
        let sent = context.timeout(FIRST_REQUEST_WITHIN, send(&mut stream, Vec::new(), &answer)).await;
        if !matches!((sent, answer), (Ok(Ok(())), Answer::Run(_))) {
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
