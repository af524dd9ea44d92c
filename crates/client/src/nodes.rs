//! From a builder's settings to the nodes that they name.

use fahao_core::{Error, Result};
use fahao_wire::client::{Address, AddressError, Bearer, Node, Scheme};

use crate::Builder;

/// At least one node.
pub(crate) fn from_settings(settings: &Builder) -> Result<Vec<Node>> {
    let urls = settings.nodes.split(|c: char| c == ',' || c == '\u{feff}' || c.is_whitespace());
    let addresses: Vec<_> = urls.filter(|url| !url.is_empty()).map(address).collect::<Result<_>>()?;
    if addresses.is_empty() {
        return Err(Error::invalid("name at least one node, such as http://127.0.0.1:7070"));
    }
    let has_tls_files = settings.tls_ca.is_some() || settings.tls_identity.is_some();
    let is_plain = |address: &&Address| address.scheme == Scheme::Http && !address.is_unix();
    if let Some(plain) = addresses.iter().find(is_plain).filter(|_| has_tls_files) {
        return Err(Error::invalid(format!(
            "TLS files are set, but {plain} would not use them: write https://"
        )));
    }
    let needs_tls = addresses.iter().any(|address| address.scheme == Scheme::Https);
    let bearer = settings.token.as_deref().map(bearer).transpose()?;
    let nodes = addresses.into_iter().map(|address| Node::new(address, bearer.clone()));
    if needs_tls { secure(nodes, settings) } else { Ok(nodes.collect()) }
}

fn address(url: &str) -> Result<Address> {
    Address::parse(url, Scheme::Http).map_err(|error| match error {
        AddressError::MayHoldSecret => {
            Error::invalid("a node's URL takes no password or query: give the secret to `token`")
        }
        AddressError::Malformed => Error::invalid(format!(
            "{url:?} is not a node's URL: write http://HOST:PORT, https://HOST:PORT or unix:PATH"
        )),
    })
}

fn bearer(secret: &str) -> Result<Bearer> {
    let secret = secret.trim_start_matches('\u{feff}').trim();
    let bearer = Bearer::new(secret).filter(|_| !secret.is_empty());
    bearer.ok_or_else(|| Error::invalid("the token is empty or holds a control character"))
}

#[cfg(feature = "tls")]
fn secure(nodes: impl Iterator<Item = Node>, settings: &Builder) -> Result<Vec<Node>> {
    use fahao_tls::{Identity, PemFile, Trust};

    let config = || {
        let authorities =
            fahao_tls::authorities(settings.tls_ca.as_ref().map(|path| PemFile::new("tls_ca", path)))?;
        let file = |path| PemFile::new("tls_identity", path);
        let identity =
            settings.tls_identity.as_ref().map(|(cert, key)| Identity::read(file(cert), file(key)));
        fahao_tls::client_config(Trust::Authorities(authorities), identity.transpose()?)
    };
    let config = std::sync::Arc::new(config().map_err(|error| Error::invalid(error.to_string()))?);
    Ok(nodes.map(|node| node.tls(config.clone().into())).collect())
}

#[cfg(not(feature = "tls"))]
fn secure(_: impl Iterator<Item = Node>, _: &Builder) -> Result<Vec<Node>> {
    Err(Error::invalid("https:// needs the feature `tls` of fahao-client: turn it on"))
}
