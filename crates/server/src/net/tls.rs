//! TLS on the listeners and on links to other nodes.
//!
//! Nodes often share one certificate, issued for the load balancer's name and for servers only. So a
//! peer that proves it holds this node's own certificate is accepted, at either end of a link.

use std::io;
use std::sync::Arc;

use fahao_core::{Error, Result};
use fahao_engine::link;
use fahao_tls::{Identity, PemFile, Trust};
use parking_lot::RwLock;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    ClientConfig, DigitallySignedStruct, DistinguishedName, RootCertStore, ServerConfig, SignatureScheme,
};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use crate::config::Config;
use crate::protocol::Protocol;

/// One reading of the certificate files.
pub(crate) struct Tls {
    servers: [Arc<ServerConfig>; Protocol::ALL.len()],
    client: Arc<ClientConfig>,
}

impl Tls {
    pub fn load(config: &Config) -> Result<Option<Self>> {
        let (cert, key) = match (&config.tls_cert, &config.tls_key, &config.tls_client_ca) {
            (None, None, None) => return Ok(None),
            (Some(cert), Some(key), _) => (cert, key),
            _ => return Err(Error::invalid("TLS needs both `tls_cert` and `tls_key`")),
        };
        let unusable = |error: fahao_tls::Error| Error::invalid(error.to_string());
        let own = Identity::read(PemFile::new("tls_cert", cert), PemFile::new("tls_key", key));
        let authorities =
            config.tls_client_ca.as_ref().map(|path| PemFile::new("tls_client_ca", path).certificates());
        Self::build(own.map_err(unusable)?, authorities.transpose().map_err(unusable)?)
            .map(Some)
            .map_err(|error| Error::invalid(format!("the TLS files do not work together: {error}")))
    }

    fn build(
        Identity { chain, key }: Identity,
        authorities: Option<Vec<CertificateDer<'static>>>,
    ) -> Result<Self, Box<dyn std::error::Error>> {
        let provider = Arc::new(fahao_tls::provider());
        let roots = |certificates: &[CertificateDer<'static>]| {
            let mut roots = RootCertStore::empty();
            certificates.iter().try_for_each(|one| roots.add(one.clone())).map(|()| Arc::new(roots))
        };
        let clients: Arc<dyn ClientCertVerifier> = match &authorities {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(authorities) => Arc::new(OwnOr {
                own: chain[0].clone(),
                verifier: WebPkiClientVerifier::builder_with_provider(roots(authorities)?, provider.clone())
                    .build()?,
            }),
        };
        let server = ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(clients)
            .with_single_cert(chain.clone(), key.clone_key())?;
        let servers = Protocol::ALL.map(|protocol| {
            let mut server = server.clone();
            server.alpn_protocols = match protocol {
                Protocol::Http => vec![b"http/1.1".into(), b"http/1.0".into()],
                Protocol::Resp => Vec::new(),
                Protocol::Grpc => vec![b"h2".into()],
            };
            Arc::new(server)
        });
        let trusted = roots(&[chain.clone(), authorities.unwrap_or_default()].concat())?;
        let verifier = WebPkiServerVerifier::builder_with_provider(trusted, provider).build()?;
        let trust = Trust::Verifier(Arc::new(OwnOr { own: chain[0].clone(), verifier }));
        let client = fahao_tls::client_config(trust, Some(Identity { chain, key }))?;
        Ok(Self { servers, client: Arc::new(client) })
    }
}

/// The certificates in use. New connections see a replacement at once.
pub(crate) struct Certificates(RwLock<Tls>);

impl Certificates {
    pub fn new(tls: Tls) -> Arc<Self> {
        Arc::new(Self(RwLock::new(tls)))
    }

    pub fn replace(&self, tls: Tls) {
        *self.0.write() = tls;
    }

    pub(super) fn server(&self, protocol: Protocol) -> Arc<ServerConfig> {
        self.0.read().servers[protocol as usize].clone()
    }
}

#[async_trait::async_trait]
impl link::Dial for Certificates {
    async fn dial(&self, address: &str) -> io::Result<Box<dyn link::Stream>> {
        let address = address.strip_prefix("tls://").ok_or_else(|| {
            io::Error::other(format!("the node at {address} has no TLS and this one has: set both alike"))
        })?;
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let connector = TlsConnector::from(self.0.read().client.clone());
        let stream = TcpStream::connect(address).await?;
        stream.set_nodelay(true)?;
        Ok(Box::new(connector.connect(name, stream).await?))
    }
}

/// Accepts this node's own certificate, or whatever `verifier` accepts. Signatures are always checked.
#[derive(Debug)]
struct OwnOr<V: ?Sized> {
    own: CertificateDer<'static>,
    verifier: Arc<V>,
}

macro_rules! delegate_signatures {
    () => {
        delegate_signatures!(verify_tls12_signature);
        delegate_signatures!(verify_tls13_signature);

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.verifier.supported_verify_schemes()
        }
    };
    ($method:ident) => {
        fn $method(
            &self,
            message: &[u8],
            certificate: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, rustls::Error> {
            self.verifier.$method(message, certificate, signature)
        }
    };
}

impl ServerCertVerifier for OwnOr<WebPkiServerVerifier> {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if *certificate == self.own {
            return Ok(ServerCertVerified::assertion());
        }
        self.verifier.verify_server_cert(certificate, intermediates, name, ocsp, now)
    }

    delegate_signatures!();
}

impl ClientCertVerifier for OwnOr<dyn ClientCertVerifier> {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        self.verifier.root_hint_subjects()
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        if *certificate == self.own {
            return Ok(ClientCertVerified::assertion());
        }
        self.verifier.verify_client_cert(certificate, intermediates, now)
    }

    delegate_signatures!();
}
