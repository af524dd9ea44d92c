//! Sockets and TLS.

use std::error::Error;
use std::path::Path;
use std::sync::Arc;

use fahao_store::StoreError;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::AbortHandle;
use tokio_rustls::TlsConnector;

use super::{Address, Endpoint, Tls, failure};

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
    let stream = TcpStream::connect((&*endpoint.host, endpoint.port)).await;
    stream
        .and_then(|stream| stream.set_nodelay(true).map(|()| stream))
        .map_err(|error| failure::passing(&error))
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
    Some(StoreError::permanent(format!(
        "TLS failed ({error}): check the host's name, tls_ca, tls_cert and tls_key"
    )))
}

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
pub(crate) fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn unreadable(option: &str, path: &Path, cause: impl std::fmt::Display) -> StoreError {
    StoreError::permanent(format!("`{option}` must name a readable PEM file; {}: {cause}", path.display()))
}

/// A file's bytes, without the byte order mark that some editors add.
fn read_pem(option: &str, path: &Path) -> Result<Vec<u8>, StoreError> {
    let bytes = std::fs::read(path).map_err(|error| unreadable(option, path, error))?;
    Ok(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes).to_vec())
}

fn certificates(option: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, StoreError> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read_pem(option, path)?).collect();
    found
        .ok()
        .filter(|found| !found.is_empty())
        .ok_or_else(|| unreadable(option, path, "it holds no certificate"))
}

impl Tls {
    /// The authorities to trust. Files are read for each connection, so that they can be renewed in place.
    pub fn roots(&self) -> Result<Vec<CertificateDer<'static>>, StoreError> {
        match &self.ca {
            Some(path) => certificates("tls_ca", path),
            None => Ok(rustls_native_certs::load_native_certs().certs),
        }
    }

    /// The client's side of a handshake.
    pub fn config(&self) -> Result<ClientConfig, StoreError> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.roots()?);
        let builder = ClientConfig::builder_with_provider(Arc::new(provider()))
            .with_safe_default_protocol_versions()
            .map_err(|error| failure::passing(&error))?
            .with_root_certificates(roots);
        let Some((cert, key_path)) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_slice(&read_pem("tls_key", key_path)?)
            .map_err(|_| unreadable("tls_key", key_path, "it holds no unencrypted key"))?;
        (builder.with_client_auth_cert(certificates("tls_cert", cert)?, key))
            .map_err(|error| unreadable("tls_key", key_path, error))
    }
}
