//! Reads PEM files and sets up the client's side of TLS, for everything in fahao that opens a connection.

mod server_check;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::ServerCertVerifier;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
pub use server_check::ServerCheck;

/// Why the TLS settings cannot be used. Trying again does not cure it.
#[derive(Debug)]
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A PEM file that the user named.
#[derive(Clone, Copy)]
pub struct PemFile<'a> {
    setting: &'a str,
    path: &'a Path,
}

impl<'a> PemFile<'a> {
    /// The file at `path`. Errors name `setting`, the flag or key that gave the path.
    pub fn new(setting: &'a str, path: &'a Path) -> Self {
        Self { setting, path }
    }

    /// The file's certificates, of which there is at least one.
    pub fn certificates(self) -> Result<Vec<CertificateDer<'static>>, Error> {
        let unusable = |why: &dyn fmt::Display| match self.path.to_string_lossy() {
            // The text may hold the key as well, and must not reach a log.
            pasted if pasted.contains("-----") => self.unusable(why),
            path => self.unusable(format_args!("{path}: {why}")),
        };
        let text = self.read().map_err(|error| unusable(&error))?;
        match CertificateDer::pem_slice_iter(&text).collect::<Result<Vec<_>, _>>() {
            Ok(certificates) if !certificates.is_empty() => Ok(certificates),
            _ => Err(unusable(&"it holds no certificate")),
        }
    }

    /// The file's private key. Errors leave the path out, because people paste the key in its place.
    pub fn private_key(self) -> Result<PrivateKeyDer<'static>, Error> {
        let text = self.read().map_err(|error| self.unusable(error))?;
        PrivateKeyDer::from_pem_slice(&text).map_err(|_| self.unusable("it holds no unencrypted private key"))
    }

    /// Some editors add a byte order mark, and PowerShell writes UTF-16. PEM is ASCII, so dropping the zero
    /// bytes decodes that.
    fn read(self) -> std::io::Result<Vec<u8>> {
        let bytes = std::fs::read(self.path)?;
        Ok(match &bytes[..] {
            [0xef, 0xbb, 0xbf, text @ ..] => text.to_vec(),
            [0xff, 0xfe, wide @ ..] | [0xfe, 0xff, wide @ ..] => {
                wide.iter().copied().filter(|&byte| byte != 0).collect()
            }
            _ => bytes,
        })
    }

    fn unusable(self, why: impl fmt::Display) -> Error {
        let setting = self.setting;
        Error(match self.path.to_string_lossy().contains("-----") {
            true => format!("`{setting}` takes a file's path, not its contents"),
            false => format!("`{setting}` must name a readable PEM file; {why}"),
        })
    }
}

/// The authorities in `file`, or else the system's.
pub fn authorities(file: Option<PemFile<'_>>) -> Result<Vec<CertificateDer<'static>>, Error> {
    file.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), PemFile::certificates)
}

/// Which servers a client accepts.
pub enum Trust {
    /// Those whose certificate bears their name, and was signed by one of these.
    Authorities(Vec<CertificateDer<'static>>),
    /// Those that this accepts.
    Verifier(Arc<dyn ServerCertVerifier>),
}

/// A certificate chain and its private key.
pub struct Identity {
    /// The holder's certificate, then any intermediates.
    pub chain: Vec<CertificateDer<'static>>,
    /// The key of the first certificate.
    pub key: PrivateKeyDer<'static>,
}

impl Identity {
    /// Reads both files.
    pub fn read(chain: PemFile<'_>, key: PemFile<'_>) -> Result<Self, Error> {
        Ok(Self { chain: chain.certificates()?, key: key.private_key()? })
    }
}

/// The cryptography that both ends of every connection use.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
pub fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The client's side of a handshake. It presents `identity` to a server that asks for one.
pub fn client_config(trust: Trust, identity: Option<Identity>) -> Result<ClientConfig, Error> {
    let builder = ClientConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()
        .expect("ring supports the default versions of TLS");
    let builder = match trust {
        Trust::Authorities(authorities) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(authorities);
            builder.with_root_certificates(roots)
        }
        Trust::Verifier(verifier) => builder.dangerous().with_custom_certificate_verifier(verifier),
    };
    let Some(Identity { chain, key }) = identity else { return Ok(builder.with_no_client_auth()) };
    builder.with_client_auth_cert(chain, key).map_err(|error| {
        Error(format!("the certificate and its key do not work together ({error}): name a matching pair"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pem_is_read_as_editors_save_it() {
        const PEM: &str = "-----BEGIN CERTIFICATE-----\r\nAQID\r\n-----END CERTIFICATE-----\r\n";
        let marked = format!("\u{feff}{PEM}");
        let wide = |order: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(order).collect::<Vec<_>>();
        let file = tempfile::NamedTempFile::new().unwrap();
        for bytes in [PEM.into(), marked.clone().into(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
            std::fs::write(&file, bytes).unwrap();
            assert_eq!(*PemFile::new("ca", file.path()).certificates().unwrap()[0], [1, 2, 3]);
        }
    }

    #[test]
    fn a_key_pasted_in_place_of_a_path_is_not_repeated() {
        let file = |text| PemFile::new("tls_key", Path::new(text));
        let armored = file("-----BEGIN PRIVATE KEY-----\nhunter2");
        for error in
            [armored.certificates().err(), armored.private_key().err(), file("hunter2").private_key().err()]
        {
            let message = error.unwrap().to_string();
            assert!(message.contains("`tls_key`") && !message.contains("hunter2"), "{message}");
        }
    }
}
