//! One node: its address and its open connections.

use std::error::Error as StdError;
use std::fmt;

use fahao_core::{Error, ErrorKind, Result};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST, HeaderValue};
use hyper::{Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;

use super::Call;
use crate::Builder;
use crate::wire::{self, Problem};

const DEFAULT_PORT: u16 = 7070;
const MAX_IDLE_CONNECTIONS: usize = 64;
const MAX_REPLY_BYTES: usize = 64 << 20;

/// Nodes refuse a longer request without saying why.
const MAX_PATH_BYTES: usize = 16 << 10;

type Failure = Box<dyn StdError + Send + Sync>;

pub(super) struct Node {
    host: String,
    port: u16,
    authority: String,
    /// The path that a proxy serves the node under.
    prefix: String,
    is_tls: bool,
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
    pub fn parse_all(settings: &Builder) -> Result<Vec<Self>> {
        let urls = settings.nodes.split(|c: char| c == ',' || c == '\u{feff}' || c.is_whitespace());
        let nodes: Vec<_> = urls.filter(|url| !url.is_empty()).map(Self::parse).collect::<Result<_>>()?;
        if nodes.is_empty() {
            return Err(Error::invalid("name at least one node, such as http://127.0.0.1:7070"));
        }
        let has_tls_files = settings.tls_ca.is_some() || settings.tls_identity.is_some();
        if let Some(node) = nodes.iter().find(|node| has_tls_files && !node.is_tls) {
            return Err(Error::invalid(format!(
                "TLS files are set, but {node} would not use them: write https://"
            )));
        }
        if nodes.iter().any(|node| node.is_tls) { Self::secure(nodes, settings) } else { Ok(nodes) }
    }

    #[cfg(feature = "tls")]
    fn secure(mut nodes: Vec<Self>, settings: &Builder) -> Result<Vec<Self>> {
        let connector = super::tls::connector(settings)?;
        nodes.iter_mut().for_each(|node| node.tls = node.is_tls.then(|| connector.clone()));
        Ok(nodes)
    }

    #[cfg(not(feature = "tls"))]
    fn secure(_: Vec<Self>, _: &Builder) -> Result<Vec<Self>> {
        Err(Error::invalid("https:// needs the feature `tls` of fahao-client: turn it on"))
    }

    fn parse(url: &str) -> Result<Self> {
        if url.contains(['@', '?', '#']) {
            return Err(Error::invalid(
                "a node's URL takes no password or query: give the secret to `token`",
            ));
        }
        let wrong = || {
            Error::invalid(format!(
                "{url:?} is not a node's URL: write http://HOST:PORT or https://HOST:PORT"
            ))
        };
        let uri: Uri = url.parse().map_err(|_| wrong())?;
        let (is_tls, default_port) = match uri.scheme_str() {
            None => (false, DEFAULT_PORT),
            Some("http") => (false, 80),
            Some("https") => (true, 443),
            Some(_) => return Err(wrong()),
        };
        let authority = uri.authority().filter(|authority| !authority.host().is_empty()).ok_or_else(wrong)?;
        let has_port = authority.as_str() != authority.host();
        Ok(Self {
            host: authority.host().trim_matches(['[', ']']).into(),
            port: if has_port { authority.port_u16().ok_or_else(wrong)? } else { default_port },
            authority: authority.to_string(),
            prefix: uri.path().trim_end_matches('/').into(),
            is_tls,
            #[cfg(feature = "tls")]
            tls: None,
            idle: Mutex::default(),
        })
    }

    /// The body of a successful reply.
    pub async fn send(&self, call: &Call, authorization: Option<&HeaderValue>) -> Result<Bytes> {
        if call.path.len() > MAX_PATH_BYTES {
            return Err(Error::new(
                ErrorKind::TooLarge,
                "the key, fields or ID are far too long: shorten them",
            ));
        }
        let mut request = Request::builder()
            .method(&call.method)
            .uri(format!("{}{}", self.prefix, call.path))
            .header(HOST, &self.authority);
        if !call.body.is_empty() {
            request = request.header(CONTENT_TYPE, "application/json");
        }
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        if let Some(key) = &call.idempotency_key {
            request = request.header("idempotency-key", key);
        }
        let request =
            request.body(call.body.clone().into()).map_err(|error| Error::invalid(error.to_string()))?;
        let (status, body) = self.deliver(request).await.map_err(|error| unreachable(&*error))?;
        if status == StatusCode::OK {
            return Ok(body);
        }
        let Problem { code, detail } = wire::read(&body).map_err(|_| wire::malformed(status))?;
        let unknown =
            if status.is_server_error() { ErrorKind::Unavailable } else { ErrorKind::InvalidRequest };
        Err(Error::new(ErrorKind::from_code(&code).unwrap_or(unknown), detail))
    }

    async fn deliver(&self, request: Request<Full<Bytes>>) -> Result<(StatusCode, Bytes), Failure> {
        let idle = self.idle.lock().pop();
        // The node may have closed it since, which says nothing about the node.
        if let Some(connection) = idle
            && let Ok(reply) = self.exchange(connection, request.clone()).await
        {
            return Ok(reply);
        }
        self.exchange(self.connect().await?, request).await
    }

    async fn exchange(
        &self,
        mut connection: Connection,
        request: Request<Full<Bytes>>,
    ) -> Result<(StatusCode, Bytes), Failure> {
        connection.requests.ready().await?;
        let (head, body) = connection.requests.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_REPLY_BYTES).collect().await?.to_bytes();
        let mut idle = self.idle.lock();
        if idle.len() < MAX_IDLE_CONNECTIONS {
            idle.push(connection);
        }
        Ok((head.status, body))
    }

    async fn connect(&self) -> Result<Connection, Failure> {
        let socket = TcpStream::connect((&*self.host, self.port)).await?;
        socket.set_nodelay(true)?;
        #[cfg(feature = "tls")]
        if let Some(tls) = &self.tls {
            return handshake(tls.connect(self.host.clone().try_into()?, socket).await?).await;
        }
        handshake(socket).await
    }
}

async fn handshake(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<Connection, Failure> {
    let (requests, driver) = http1::handshake(TokioIo::new(socket)).await?;
    Ok(Connection { requests, driver: tokio::spawn(driver).abort_handle() })
}

fn unreachable(error: &(dyn StdError + 'static)) -> Error {
    let causes: Vec<_> =
        std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect();
    Error::unavailable(format!(
        "{}; check the address, its scheme and that the node is up",
        causes.join(": ")
    ))
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http{}://{}{}", if self.is_tls { "s" } else { "" }, self.authority, self.prefix)
    }
}
