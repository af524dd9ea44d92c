//! The checks of a server's certificate that database clients offer.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

/// Judges a server's certificate. The server must always prove that it holds the certificate's key.
#[derive(Debug)]
pub struct ServerCheck {
    /// `None` accepts any certificate.
    roots: Option<RootCertStore>,
    pinned: Vec<CertificateDer<'static>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCheck {
    /// Accepts any certificate, so it keeps out only those who listen and cannot intercept.
    pub fn any() -> Self {
        let algorithms = crate::provider().signature_verification_algorithms;
        Self { roots: None, pinned: Vec::new(), checks_name: false, algorithms }
    }

    /// Accepts a certificate that one of `trusted` has signed, and one that is itself among them. Such a pinned
    /// certificate is accepted whatever its names and dates.
    pub fn trusting(trusted: Vec<CertificateDer<'static>>, checks_name: bool) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        Self { roots: Some(roots), pinned: trusted, checks_name, ..Self::any() }
    }
}

impl ServerCertVerifier for ServerCheck {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(roots) = self.roots.as_ref().filter(|_| !self.pinned.iter().any(|pin| pin == presented)) {
            let parsed = ParsedCertificate::try_from(presented)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
