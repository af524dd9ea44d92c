//! Where the load goes.

use std::time::Duration;

use anyhow::{Context, Result};
use hyper::Uri;
use hyper::header::HeaderValue;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::Protocol;
use crate::client::tls;
use crate::exit::usage;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

#[derive(clap::Args)]
pub struct Flags {
    /// The node's listener for this protocol. Begin with https:// or rediss:// for TLS
    /// [default: 127.0.0.1, on the protocol's usual port]
    #[arg(long, value_name = "HOST:PORT", help_heading = "Server")]
    server: Option<String>,
    /// A token's secret
    #[arg(long, env = "FAHAO_TOKEN", value_name = "SECRET", help_heading = "Server")]
    #[arg(hide_env_values = true, allow_hyphen_values = true)]
    token: Option<String>,
    #[command(flatten)]
    tls: tls::Files,
}

pub struct Endpoint {
    host: String,
    port: u16,
    /// `host:port`.
    pub authority: String,
    pub token: Option<String>,
    pub bearer: Option<HeaderValue>,
    pub tls: Option<TlsConnector>,
}

impl Flags {
    pub(super) fn endpoint(&self, protocol: Protocol) -> Result<Endpoint> {
        let (usual_port, alpn): (u16, &[u8]) = match protocol {
            Protocol::Http => (7070, b""),
            Protocol::Resp | Protocol::Incr => (7071, b""),
            Protocol::Grpc | Protocol::GrpcStream => (7072, b"h2"),
        };
        // The text is not repeated, since it may hold a password.
        let malformed = || usage("--server must be HOST:PORT, with no path or password");
        let named = self.server.as_deref().unwrap_or("127.0.0.1").trim();
        let uri: Uri = named.parse().ok().filter(|_| !named.contains(['@', '?'])).ok_or_else(malformed)?;
        let authority = uri.authority().filter(|_| uri.path().len() <= 1).ok_or_else(malformed)?;
        let port = match authority.port_u16() {
            None if authority.as_str() != authority.host() => return Err(malformed()),
            port => port.unwrap_or(usual_port),
        };
        let tls = if self.tls.is_used() || matches!(uri.scheme_str(), Some("https" | "rediss")) {
            let mut config = (**self.tls.connector()?.config()).clone();
            config.alpn_protocols.extend((!alpn.is_empty()).then(|| alpn.to_vec()));
            Some(std::sync::Arc::new(config).into())
        } else {
            None
        };
        let token = self.token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        let bearer = token.map(|token| HeaderValue::try_from(format!("Bearer {token}"))).transpose();
        Ok(Endpoint {
            host: authority.host().trim_matches(['[', ']']).into(),
            port,
            authority: format!("{}:{port}", authority.host()),
            token: token.map(String::from),
            bearer: bearer.map_err(|_| usage("--token must be one line of text"))?,
            tls,
        })
    }
}

impl Endpoint {
    pub async fn connect(&self) -> Result<Box<dyn Stream>> {
        let connect = async {
            let stream = TcpStream::connect((self.host.as_str(), self.port)).await?;
            stream.set_nodelay(true)?;
            anyhow::Ok(match &self.tls {
                Some(tls) => Box::new(tls.connect(self.host.clone().try_into()?, stream).await?),
                None => Box::new(stream) as Box<dyn Stream>,
            })
        };
        let outcome = tokio::time::timeout(CONNECT_TIMEOUT, connect).await;
        (outcome.unwrap_or_else(|elapsed| Err(elapsed.into())))
            .with_context(|| format!("cannot reach {} (name a running node with --server)", self.authority))
    }
}
