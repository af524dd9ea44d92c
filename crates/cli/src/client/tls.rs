//! Whom the client trusts, and who it is.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use fahao_tls::{Identity, PemFile, Trust};
use tokio_rustls::TlsConnector;

use super::HEADING;
use crate::input::is_stdin;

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
        let authorities = fahao_tls::authorities(self.tls_ca.as_ref().map(|path| pem("--tls-ca", path)))?;
        let identity = (self.tls_client_cert.as_ref().zip(self.tls_client_key.as_ref()))
            .map(|(cert, key)| Identity::read(pem("--tls-client-cert", cert), pem("--tls-client-key", key)));
        Ok(Arc::new(fahao_tls::client_config(Trust::Authorities(authorities), identity.transpose()?)?).into())
    }
}

fn pem<'a>(flag: &'a str, path: &'a Path) -> PemFile<'a> {
    PemFile::new(flag, if is_stdin(path) { Path::new("/dev/stdin") } else { path })
}
