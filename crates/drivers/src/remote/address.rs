//! `scheme://[user[:password]@]host[:port][,host[:port]…][/path][?option=value&…]`
//!
//! No error quotes the URL: in a malformed one, any part may be a piece of the password.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use fahao_store::{Replicas, StoreError};
use percent_encoding::percent_decode_str;

const MAX_ENDPOINTS: usize = 16;
const TLS_OPTIONS: [&str; 5] = ["tls", "tls_ca", "tls_cert", "tls_key", "sslmode"];

/// What one kind of store takes in its URL.
pub struct Syntax {
    /// The port of a host that names none.
    pub port: u16,
    /// Its options, besides those of TLS.
    pub options: &'static [&'static str],
}

/// One server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// A name or an IP address, without brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
}

/// How to encrypt. The server's certificate is always checked.
#[derive(Clone)]
pub struct Tls {
    /// The authorities to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// The client's certificate and key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

/// A parsed URL. It holds a password, so it is not `Debug`; `Display` shows only where the store is.
#[derive(Clone)]
pub struct Address {
    scheme: String,
    /// The user, if one is named.
    pub user: Option<String>,
    /// The password, if one is given.
    pub password: Option<String>,
    /// At least one server.
    pub endpoints: Vec<Endpoint>,
    /// The path, without slashes at its ends.
    pub path: String,
    /// `None` for plain text.
    pub tls: Option<Tls>,
    options: BTreeMap<String, String>,
}

fn decode(text: &str) -> Result<String, StoreError> {
    let decoded = percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0'));
    decoded.map(Into::into).ok_or_else(|| Address::wrong("a % escape is not text; write a literal % as %25"))
}

impl Address {
    /// The error for a URL with this `fault`.
    pub fn wrong(fault: &str) -> StoreError {
        StoreError::permanent(format!("the store's URL is wrong: {fault}"))
    }

    /// Parses `url`, refusing any option that `syntax` does not list.
    pub fn parse(url: &str, syntax: &Syntax) -> Result<Self, StoreError> {
        let (scheme, rest) = url.trim().split_once("://").ok_or_else(|| Self::wrong("it has no scheme"))?;
        let scheme = scheme.to_ascii_lowercase();
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        if query.contains('@') {
            return Err(Self::wrong("write ? in a password as %3F, and @ in an option as %40"));
        }
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let endpoints = hosts.split(',').map(|host| Endpoint::parse(host.trim(), syntax.port));
        let endpoints: Vec<_> = (endpoints.collect::<Option<_>>())
            .ok_or_else(|| Self::wrong("each server must be HOST or HOST:PORT, with commas between them"))?;
        if endpoints.len() > MAX_ENDPOINTS {
            return Err(Self::wrong(&format!("it may name at most {MAX_ENDPOINTS} servers")));
        }
        let known = [syntax.options, &TLS_OPTIONS].concat();
        let mut options = BTreeMap::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some((name, value)) if known.contains(&name) && !options.contains_key(name) => {
                    options.insert(name.to_owned(), decode(value)?)
                }
                _ => {
                    return Err(Self::wrong(&format!(
                        "its options are {}, each once as NAME=VALUE",
                        known.join(", ")
                    )));
                }
            };
        }
        let given = |text: &str| (!text.is_empty()).then(|| decode(text)).transpose();
        Ok(Self {
            user: given(user)?,
            password: given(password)?,
            endpoints,
            path: decode(path.trim_matches('/'))?,
            tls: Tls::parse(&options, scheme == "rediss")?,
            options,
            scheme,
        })
    }

    /// The value of an option.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    /// What the option `replicas` promises.
    pub fn replicas(&self) -> Result<Replicas, StoreError> {
        match self.option("replicas") {
            None => Ok(Replicas::Unstated),
            Some("synchronous") => Ok(Replicas::Synchronous),
            Some("all") if self.option("sentinel").is_some() => Ok(Replicas::All),
            Some("all") if self.endpoints.len() == 1 => Err(Self::wrong(
                "replicas=all needs the primary and every replica, as in HOST1,HOST2, and it names one server",
            )),
            Some("all")
                if (1..).zip(&self.endpoints).any(|(next, one)| self.endpoints[next..].contains(one)) =>
            {
                Err(Self::wrong("replicas=all needs each server named once, and it repeats one"))
            }
            Some("all") => Ok(Replicas::All),
            Some(_) => Err(Self::wrong("say replicas=all or replicas=synchronous")),
        }
    }

    /// The table's name, safe to put between a database's quotes.
    pub fn table(&self) -> Result<&str, StoreError> {
        let table = self.option("table").unwrap_or("fahao_records");
        let allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        let valid = (1..=48).contains(&table.len()) && table.bytes().all(allowed);
        valid.then_some(table).ok_or_else(|| Self::wrong("`table` takes 1 to 48 of a-z, 0-9 and _"))
    }
}

impl Tls {
    fn parse(options: &BTreeMap<String, String>, by_scheme: bool) -> Result<Option<Self>, StoreError> {
        let file = |name| options.get(name).map(PathBuf::from);
        let identity = match (file("tls_cert"), file("tls_key")) {
            (Some(cert), Some(key)) => Some((cert, key)),
            (None, None) => None,
            _ => return Err(Address::wrong("`tls_cert` and `tls_key` go together")),
        };
        let ca = file("tls_ca");
        let (mut on, mut off) = (by_scheme || ca.is_some() || identity.is_some(), false);
        for name in ["tls", "sslmode"] {
            match (name, options.get(name).map(String::as_str)) {
                (_, None) => {}
                ("tls", Some("true")) | ("sslmode", Some("require" | "verify-ca" | "verify-full")) => {
                    on = true
                }
                ("tls", Some("false")) | ("sslmode", Some("disable")) => off = true,
                _ => return Err(Address::wrong("say tls=true or tls=false; TLS is never merely preferred")),
            }
        }
        if on && off {
            return Err(Address::wrong("it turns TLS both on and off"));
        }
        Ok(on.then_some(Self { ca, identity }))
    }
}

impl Endpoint {
    fn parse(text: &str, default_port: u16) -> Option<Self> {
        let (host, port) = match text.strip_prefix('[') {
            Some(rest) => {
                rest.split_once(']').filter(|(host, _)| host.parse::<std::net::Ipv6Addr>().is_ok())?
            }
            None => Some(text.split_at(text.find(':').unwrap_or(text.len()))).filter(|(host, _)| {
                !host.is_empty()
                    && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte))
            })?,
        };
        let port = if port.is_empty() { default_port } else { port.strip_prefix(':')?.parse().ok()? };
        (port != 0).then(|| Self { host: host.into(), port })
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let endpoints: Vec<_> = self.endpoints.iter().map(Endpoint::to_string).collect();
        write!(f, "{}://{}", self.scheme, endpoints.join(","))
    }
}
