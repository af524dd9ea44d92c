use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use fahao_core::{Error, Result};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tokio_rustls::TlsConnector;

use crate::Builder;

pub(super) fn connector(settings: &Builder) -> Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &settings.tls_ca {
        Some(path) => read_all::<CertificateDer>(path, "certificate")?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    #[allow(deprecated, reason = "ring builds with a C compiler alone")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| Error::invalid(error.to_string()))?.with_root_certificates(roots);
    let config = match &settings.tls_identity {
        None => builder.with_no_client_auth(),
        Some((cert, key_path)) => {
            let key = read_all::<PrivateKeyDer>(key_path, "unencrypted key")?.remove(0);
            let config = builder.with_client_auth_cert(read_all(cert, "certificate")?, key);
            config.map_err(|error| unusable(key_path, error))?
        }
    };
    Ok(Arc::new(config).into())
}

/// At least one item.
fn read_all<T: PemObject>(path: &Path, what: &str) -> Result<Vec<T>> {
    let bytes = std::fs::read(path).map_err(|error| unusable(path, error))?;
    let items = T::pem_slice_iter(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
    let items = items.collect::<Result<Vec<_>, _>>().ok().filter(|items| !items.is_empty());
    items.ok_or_else(|| unusable(path, format_args!("it holds no {what} in PEM")))
}

fn unusable(path: &Path, why: impl Display) -> Error {
    // A key pasted in place of its path must not reach a log.
    match path.to_string_lossy() {
        path if path.contains("-----") => Error::invalid("give a TLS file's path, not its contents"),
        path => Error::invalid(format!("cannot use {path} for TLS: {why}")),
    }
}
