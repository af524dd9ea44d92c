//! Whom the client trusts, and who it is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use super::HEADING;
use crate::input::Lines;

#[derive(clap::Args)]
pub struct Files {
    /// The authority that signed the node's certificate, in PEM [default: the system's]
    #[arg(long, env = "FAHAO_TLS_CA", value_name = "FILE", help_heading = HEADING)]
    tls_ca: Option<PathBuf>,
    /// A client certificate, in PEM
    #[arg(long, env = "FAHAO_TLS_CLIENT_CERT", value_name = "FILE", help_heading = HEADING)]
    #[arg(requires = "tls_client_key")]
    tls_client_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, env = "FAHAO_TLS_CLIENT_KEY", value_name = "FILE", help_heading = HEADING)]
    #[arg(requires = "tls_client_cert", hide_env_values = true)]
    tls_client_key: Option<PathBuf>,
}

impl Files {
    pub fn is_used(&self) -> bool {
        self.tls_ca.is_some() || self.tls_client_cert.is_some()
    }

    pub fn connector(&self) -> Result<TlsConnector> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.tls_ca {
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        #[allow(deprecated, reason = "ring builds with a C compiler alone")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let config = match self.tls_client_cert.as_ref().zip(self.tls_client_key.as_ref()) {
            None => builder.with_no_client_auth(),
            Some((cert, key)) => builder
                .with_client_auth_cert(certificates(cert)?, private_key(key)?)
                .context("the client certificate and its key do not work together")?,
        };
        Ok(Arc::new(config).into())
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let text = Lines::open(path)?.into_text()?;
    let found = CertificateDer::pem_slice_iter(text.as_bytes()).collect::<Result<Vec<_>, _>>();
    let found = found.ok().filter(|found| !found.is_empty());
    found.ok_or_else(|| anyhow!("{} holds no certificate in PEM", path.display()))
}

/// The path is left out of the error: people paste the key there.
fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    let text = Lines::open(path).and_then(Lines::into_text).ok();
    text.and_then(|text| PrivateKeyDer::from_pem_slice(text.as_bytes()).ok())
        .context("--tls-client-key must name a readable file with an unencrypted private key in PEM")
}
