use std::error::Error;
use std::time::Duration;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;

use super::{Address, Call, Scheme};
use crate::Problem;

/// For the socket, and again for the TLS handshake.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_IDLE_CONNECTIONS: usize = 64;
const MAX_REPLY_BYTES: usize = 256 << 20;

/// A token's secret, ready to be sent. `Debug` does not show it.
#[derive(Clone, Debug)]
pub struct Bearer(HeaderValue);

impl Bearer {
    /// `None` if the secret holds a control character.
    pub fn new(secret: &str) -> Option<Self> {
        let mut value = HeaderValue::try_from(format!("Bearer {secret}")).ok()?;
        value.set_sensitive(true);
        Some(Self(value))
    }
}

/// What to do when a connection that was kept from an earlier call breaks. Usually the node had closed it for
/// being idle, but it may have acted on the request first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resend {
    /// Fail, because the call is not safe to make twice.
    Never,
    /// Send the request once more, on a new connection.
    Once,
}

/// A successful response.
#[derive(Debug)]
pub struct Reply {
    /// A status from 200 to 299.
    pub status: StatusCode,
    /// The whole body.
    pub body: Bytes,
}

/// Why a call has no [`Reply`]. The texts give the cause, and leave the cure to the caller, who knows what the
/// user's settings are called.
#[derive(Debug)]
pub enum Failure {
    /// The call is not a valid request, and was not sent.
    Unsendable(String),
    /// Nothing accepted the connection.
    Unreachable(String),
    /// The TLS handshake failed.
    Tls(String),
    /// No whole response came. The node may have acted on the request.
    NoReply(String),
    /// The node answered with an error.
    Refused(StatusCode, Problem),
    /// An error came that is not a problem document, as from a proxy or another service.
    NotFahao(StatusCode),
}

/// One node, and the open connections to it. Any number of calls may be under way at once.
pub struct Node {
    address: Address,
    bearer: Option<Bearer>,
    #[cfg(feature = "tls")]
    tls: Option<tokio_rustls::TlsConnector>,
    idle: Mutex<Vec<Connection>>,
}

/// Dropping it closes the socket, even to a node that hangs.
struct Connection {
    requests: SendRequest<Full<Bytes>>,
    driver: AbortHandle,
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.driver.abort();
    }
}

impl Node {
    /// Connects when it is first called.
    pub fn new(address: Address, bearer: Option<Bearer>) -> Self {
        Self {
            address,
            bearer,
            #[cfg(feature = "tls")]
            tls: None,
            idle: Mutex::default(),
        }
    }

    /// Sets how to reach an `https://` address. Without this, every call to one fails.
    #[cfg(feature = "tls")]
    #[must_use]
    pub fn tls(self, connector: tokio_rustls::TlsConnector) -> Self {
        Self { tls: Some(connector), ..self }
    }

    /// Where it is.
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Makes one call. It must run on a tokio runtime, and waits for the response without limit.
    pub async fn send(&self, call: &Call, resend: Resend) -> Result<Reply, Failure> {
        let request = self.request(call).map_err(|error| Failure::Unsendable(error.to_string()))?;
        let reply = self.deliver(request, resend).await?;
        if reply.status.is_success() {
            return Ok(reply);
        }
        Err(match serde_json::from_slice(&reply.body) {
            Ok(problem) => Failure::Refused(reply.status, problem),
            Err(_) => Failure::NotFahao(reply.status),
        })
    }

    fn request(&self, call: &Call) -> hyper::http::Result<Request<Full<Bytes>>> {
        let mut request = Request::builder()
            .method(&call.method)
            .uri(format!("{}{}", self.address.prefix, call.path))
            .header(HOST, &self.address.authority);
        if !call.body.is_empty() {
            request = request.header(CONTENT_TYPE, "application/json");
        }
        if let Some(Bearer(value)) = &self.bearer {
            request = request.header(AUTHORIZATION, value);
        }
        if let Some(key) = &call.idempotency_header {
            request = request.header("idempotency-key", key);
        }
        request.body(call.body.clone().into())
    }

    async fn deliver(&self, request: Request<Full<Bytes>>, resend: Resend) -> Result<Reply, Failure> {
        let kept = self.idle.lock().pop();
        if let Some(mut connection) = kept
            && connection.requests.ready().await.is_ok()
        {
            let outcome = self.exchange(connection, request.clone()).await;
            if outcome.is_ok() || resend == Resend::Never {
                return outcome;
            }
        }
        self.exchange(self.connect().await?, request).await
    }

    async fn exchange(
        &self,
        mut connection: Connection,
        request: Request<Full<Bytes>>,
    ) -> Result<Reply, Failure> {
        let response = connection.requests.send_request(request).await;
        let (head, body) = response.map_err(|error| Failure::NoReply(causes(&error)))?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await;
        let body = body.map_err(|error| Failure::NoReply(causes(&*error)))?.to_bytes();
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok(Reply { status: head.status, body })
    }

    async fn connect(&self) -> Result<Connection, Failure> {
        if let Some(path) = &self.address.socket {
            #[cfg(unix)]
            return speak_http(
                in_time(tokio::net::UnixStream::connect(path)).await.map_err(Failure::Unreachable)?,
            )
            .await;
            #[cfg(not(unix))]
            return Err(Failure::Unreachable(format!("this system has no Unix sockets, such as {path}")));
        }
        let Address { scheme, host, port, .. } = &self.address;
        let socket = in_time(async {
            let socket = TcpStream::connect((&**host, *port)).await?;
            socket.set_nodelay(true).map(|()| socket)
        });
        let socket = socket.await.map_err(Failure::Unreachable)?;
        if *scheme == Scheme::Http {
            return speak_http(socket).await;
        }
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            let name = host.clone().try_into().map_err(|error| Failure::Tls(causes(&error)))?;
            return speak_http(in_time(tls.connect(name, socket)).await.map_err(Failure::Tls)?).await;
        }
        Err(Failure::Tls("this client was not set up for TLS".into()))
    }
}

async fn in_time<T>(step: impl Future<Output = std::io::Result<T>>) -> Result<T, String> {
    match tokio::time::timeout(CONNECT_TIMEOUT, step).await {
        Ok(outcome) => outcome.map_err(|error| causes(&error)),
        Err(_) => Err(format!("no answer in {} s", CONNECT_TIMEOUT.as_secs())),
    }
}

async fn speak_http(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<Connection, Failure> {
    let handshake = http1::handshake(TokioIo::new(socket)).await;
    let (requests, driver) = handshake.map_err(|error| Failure::NoReply(causes(&error)))?;
    Ok(Connection { requests, driver: tokio::spawn(driver).abort_handle() })
}

/// hyper's own messages say little, and keep the reason in their sources.
fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
