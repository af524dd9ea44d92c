//! Sockets and TLS.

use std::error::Error;
use std::sync::Arc;

use fahao_store::StoreError;
pub use fahao_tls::provider;
use fahao_tls::{Identity, PemFile, ServerCheck, Trust};
use rustls::ClientConfig;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, ToSocketAddrs};
use tokio::task::AbortHandle;
use tokio_rustls::TlsConnector;

use super::{Address, Endpoint, Tls, Verify, at_any_address, failure};

/// A socket, encrypted or not.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// The task that drives a connection. Dropping this closes the socket, even to a server that hangs.
pub struct Pump(AbortHandle);

impl Pump {
    /// Runs `work` on the current runtime.
    pub fn spawn(work: impl Future<Output: Send + 'static> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A plain socket that sends at once.
pub async fn tcp(endpoint: &Endpoint) -> Result<TcpStream, StoreError> {
    tcp_to(endpoint.name()).await
}

async fn tcp_to(name: impl ToSocketAddrs) -> Result<TcpStream, StoreError> {
    at_any_address(name, |address| async move {
        let stream = TcpStream::connect(address).await;
        stream
            .and_then(|stream| stream.set_nodelay(true).map(|()| stream))
            .map_err(|error| failure::passing(&error))
    })
    .await
}

/// A socket that speaks TLS from its first byte, if `tls` is given, offering the application `protocols`.
pub async fn dial(
    endpoint: &Endpoint,
    tls: Option<&Tls>,
    protocols: &[&str],
) -> Result<Box<dyn Stream>, StoreError> {
    let Some(tls) = tls else { return Ok(Box::new(tcp(endpoint).await?)) };
    let mut config = tls.config()?;
    config.alpn_protocols = protocols.iter().map(|&protocol| protocol.into()).collect();
    let name = ServerName::try_from(endpoint.host.clone())
        .map_err(|_| Address::wrong("no certificate can bear this host's name"))?;
    let stream = TlsConnector::from(Arc::new(config)).connect(name, tcp(endpoint).await?).await;
    Ok(Box::new(stream.map_err(|error| failure::passing(&error))?))
}

/// The permanent error for a TLS handshake that one side refused, if `error` is one.
pub(crate) fn refusal(error: &(dyn Error + 'static)) -> Option<StoreError> {
    let wrapped = || error.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref();
    let error: &rustls::Error = error.downcast_ref().or_else(wrapped)?;
    Some(handshake_failed(error))
}

pub(crate) fn handshake_failed(error: impl std::fmt::Display) -> StoreError {
    StoreError::permanent(format!(
        "TLS failed ({error}): give the server's authority as tls_ca=FILE, with sslmode=verify-ca if its certificate \
         does not name the host, and check tls_cert and tls_key; sslmode=no-verify encrypts without knowing the server"
    ))
}

fn unusable(error: fahao_tls::Error) -> StoreError {
    StoreError::permanent(error.to_string())
}

impl Tls {
    /// The authorities to trust. Files are read for each connection, so that they can be renewed in place.
    pub fn roots(&self) -> Result<Vec<CertificateDer<'static>>, StoreError> {
        fahao_tls::authorities(self.ca.as_ref().map(|path| PemFile::new("tls_ca", path))).map_err(unusable)
    }

    /// The client's side of a handshake.
    pub fn config(&self) -> Result<ClientConfig, StoreError> {
        let identity = (self.identity.as_ref())
            .map(|(cert, key)| Identity::read(PemFile::new("tls_cert", cert), PemFile::new("tls_key", key)));
        let identity = identity.transpose().map_err(unusable)?;
        let trust = match self.verify {
            Verify::Nothing => Trust::Verifier(Arc::new(ServerCheck::any())),
            _ if self.ca.is_none() => Trust::Authorities(self.roots()?),
            verify => Trust::Verifier(Arc::new(ServerCheck::trusting(self.roots()?, verify == Verify::Full))),
        };
        fahao_tls::client_config(trust, identity).map_err(unusable)
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_silent_address_is_passed_over() {
    let listen = || {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        socket.listen(0).unwrap()
    };
    let listeners = [listen(), listen()];
    let addresses = listeners.each_ref().map(|listener| listener.local_addr().unwrap());
    // Linux answers nothing more once a listener's queue is full.
    let _queued = TcpStream::connect(addresses[0]).await.unwrap();
    let stream = super::within_deadline(tcp_to(&addresses[..])).await.unwrap();
    assert_eq!(stream.peer_addr().unwrap(), addresses[1]);
}
