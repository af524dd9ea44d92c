//! A blocking client for a node's HTTP API. It keeps one connection, and never sends a request twice.

pub mod tls;

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper::client::conn::http1::{self, SendRequest};
use hyper::header::{self, HeaderValue};
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::exit::usage;

const DEFAULT_SERVER: &str = "http://127.0.0.1:7070";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_REPLY_BYTES: usize = 256 << 20;
const HEADING: &str = "Server";

/// The flags of every command that talks to a node.
#[derive(clap::Args)]
pub struct Remote {
    // The variable is read by hand, so that `recover` can tell it from the flag.
    /// A node's HTTP address [env: FAHAO_SERVER] [default: http://127.0.0.1:7070]
    #[arg(long, value_name = "URL", help_heading = HEADING)]
    #[allow(rustdoc::bare_urls, reason = "this is help text")]
    pub server: Option<String>,
    /// A token's secret
    #[arg(long, env = "FAHAO_TOKEN", value_name = "SECRET", help_heading = HEADING)]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    token: Option<String>,
    #[command(flatten)]
    tls: tls::Files,
}

/// Nothing accepted the connection, so nothing was sent.
#[derive(Debug)]
pub struct NoServer(String);

impl fmt::Display for NoServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}. Start `fahao serve`, or name a node with --server", self.0)
    }
}

pub struct Client {
    runtime: Runtime,
    link: Link,
}

struct Link {
    /// The server as messages name it.
    url: String,
    host: String,
    port: u16,
    authority: String,
    prefix: String,
    authorization: Option<HeaderValue>,
    tls: Option<tokio_rustls::TlsConnector>,
    sender: Option<SendRequest<Full<Bytes>>>,
}

/// A successful response.
pub struct Reply {
    pub status: StatusCode,
    pub body: String,
}

impl Reply {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_str(&self.body)
            .context("the reply is not one that this version of fahao knows; check --server")
    }
}

impl Remote {
    /// Checks the flags. The connection is made by the first call.
    pub fn client(&self) -> Result<Client> {
        let named = self.server.clone().or_else(|| std::env::var("FAHAO_SERVER").ok());
        let named = named.as_deref().unwrap_or(DEFAULT_SERVER).trim();
        let bare = !named.contains("://");
        let scheme = if self.tls.is_used() { "https" } else { "http" };
        let url = if bare { format!("{scheme}://{named}") } else { named.to_owned() };
        // The text is not repeated, since it may hold a password.
        let malformed =
            || usage(format!("--server must be a URL such as {DEFAULT_SERVER}, with no password"));
        let uri: Uri = url.parse().ok().filter(|_| !url.contains(['@', '?', '#'])).ok_or_else(malformed)?;
        let (tls, usual_port) = match uri.scheme_str() {
            Some("https") => (Some(self.tls.connector()?), 443),
            Some("http") if self.tls.is_used() => {
                return Err(usage("the --tls flags need an https:// --server"));
            }
            Some("http") => (None, 80),
            _ => return Err(malformed()),
        };
        let authority = uri.authority().ok_or_else(malformed)?;
        let port = match authority.port_u16() {
            Some(port) => port,
            None if authority.as_str() != authority.host() => return Err(malformed()),
            None if bare => 7070,
            None => usual_port,
        };
        let token = self.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let authorization = token.map(|token| HeaderValue::try_from(format!("Bearer {token}")));
        let link = Link {
            host: authority.host().trim_matches(['[', ']']).into(),
            port,
            authority: authority.to_string(),
            prefix: uri.path().trim_end_matches('/').into(),
            authorization: authorization
                .transpose()
                .map_err(|_| usage("--token must be one line of text"))?,
            url,
            tls,
            sender: None,
        };
        Ok(Client { runtime: tokio::runtime::Builder::new_current_thread().enable_all().build()?, link })
    }
}

impl Client {
    pub fn url(&self) -> &str {
        &self.link.url
    }

    pub fn get(&mut self, path: &str) -> Result<Reply> {
        self.call(Method::GET, path, &[], None)
    }

    pub fn post(&mut self, path: &str, body: &serde_json::Value) -> Result<Reply> {
        self.call(Method::POST, path, &[], Some(body))
    }

    /// A refusal by the server comes back as a [`fahao::Error`].
    pub fn call(
        &mut self,
        method: Method,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<&serde_json::Value>,
    ) -> Result<Reply> {
        let link = &mut self.link;
        let request = Request::builder().method(method).uri(format!("{}{path}", link.prefix));
        let mut request = request.header(header::HOST, &link.authority);
        if let Some(authorization) = &link.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let content_type = body.map(|_| ("content-type", "application/json"));
        for &(name, value) in headers.iter().chain(&content_type) {
            request = request.header(name, value);
        }
        let request = request.body(body.map(ToString::to_string).unwrap_or_default().into());
        let request = request.map_err(|error| fahao::Error::invalid(format!("cannot be sent: {error}")))?;
        let reply = self.runtime.block_on(link.exchange(request))?;
        if reply.status.is_success() { Ok(reply) } else { Err(link.refusal(&reply)) }
    }
}

impl Link {
    async fn exchange(&mut self, request: Request<Full<Bytes>>) -> Result<Reply> {
        let is_open = match &mut self.sender {
            Some(sender) => sender.ready().await.is_ok(),
            None => false,
        };
        let mut sender = match self.sender.take().filter(|_| is_open) {
            Some(sender) => sender,
            None => self.connect().await?,
        };
        let exchange = async {
            let (head, body) = sender.send_request(request).await?.into_parts();
            let body = Limited::new(body, MAX_REPLY_BYTES).collect().await.map_err(|error| anyhow!(error))?;
            anyhow::Ok(Reply { status: head.status, body: String::from_utf8_lossy(&body.to_bytes()).into() })
        };
        let reply = timeout(REPLY_TIMEOUT, exchange).await.unwrap_or_else(|_| Err(anyhow!("60 s passed")));
        self.sender = Some(sender);
        reply.map_err(|error| {
            let cure = match self.tls {
                None => "Check that this is a node's HTTP port, and use https:// if it has TLS",
                Some(_) => "If the node requires a client certificate, give --tls-client-cert",
            };
            anyhow!("no reply from {}: {error:#}. {cure}", self.url)
        })
    }

    async fn connect(&self) -> Result<SendRequest<Full<Bytes>>> {
        let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect((self.host.as_str(), self.port))).await;
        let stream = (stream.unwrap_or_else(|elapsed| Err(elapsed.into())))
            .map_err(|error| anyhow!(NoServer(format!("cannot reach {}: {error}", self.url))))?;
        stream.set_nodelay(true)?;
        let Some(tls) = &self.tls else { return speak_http(stream).await };
        let secured = timeout(CONNECT_TIMEOUT, tls.connect(self.host.clone().try_into()?, stream)).await;
        match secured.unwrap_or_else(|elapsed| Err(elapsed.into())) {
            Ok(stream) => speak_http(stream).await,
            Err(error) => bail!(
                "TLS with {} failed: {error}. Name its authority with --tls-ca, or use http:// if it has no TLS",
                self.url
            ),
        }
    }

    fn refusal(&self, reply: &Reply) -> anyhow::Error {
        #[derive(Deserialize)]
        struct Problem {
            code: String,
            detail: String,
        }
        let Ok(Problem { code, detail }) = reply.parse() else {
            return anyhow!("{} answered {}, and not as fahao does; check --server", self.url, reply.status);
        };
        match fahao::ErrorKind::from_code(&code) {
            Some(fahao::ErrorKind::Unauthenticated) => {
                anyhow!("{} needs a valid token: give --token, or set FAHAO_TOKEN", self.url)
            }
            Some(kind) => fahao::Error::new(kind, detail).into(),
            None => anyhow!(detail),
        }
    }
}

async fn speak_http(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
) -> Result<SendRequest<Full<Bytes>>> {
    let (sender, connection) = http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    Ok(sender)
}

/// `text` as one segment of a path, or one word of a query.
pub fn escaped(text: &str) -> impl fmt::Display + '_ {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}

/// The path of a generator's own routes.
pub fn generator_path(name: &str) -> String {
    format!("/v1/generators/{}", escaped(name))
}
