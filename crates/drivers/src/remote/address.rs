//! `scheme://[user[:password]@]host[:port][,host[:port]…][/path][?option=value&…]`
//!
//! Other clients' forms are first rewritten as this one. No error quotes a value: in a malformed URL, any of them
//! may be a piece of the password.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use fahao_store::{Replicas, StoreError};
use percent_encoding::percent_decode_str;

const MAX_ENDPOINTS: usize = 16;
const DEFAULT_POOL_SIZE: usize = 8;
const MAX_POOL_SIZE: usize = 64;
const COMMON_OPTIONS: [&str; 6] = ["pool_size", "tls", "tls_ca", "tls_cert", "tls_key", "sslmode"];

/// What one kind of store takes in its URL.
pub struct Syntax {
    /// The port of a host that names none.
    pub port: u16,
    /// Its options, besides the pool's size and those of TLS.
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

/// What the server's certificate must prove.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verify {
    /// That a trusted authority issued it for the host's name.
    Full,
    /// That a trusted authority issued it.
    Authority,
    /// Nothing.
    Nothing,
}

/// How to encrypt.
#[derive(Clone)]
pub struct Tls {
    /// How the server is checked.
    pub verify: Verify,
    /// Whether plain text will do for a server that offers no TLS.
    pub is_optional: bool,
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
    /// The most connections to one server.
    pub pool_size: usize,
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
        let url = crate::native(url)?;
        let (scheme, rest) = url.trim().split_once("://").ok_or_else(|| Self::wrong("it has no scheme"))?;
        let scheme = scheme.to_ascii_lowercase();
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        let endpoints = hosts.split(',').map(|host| Endpoint::parse(host.trim(), syntax.port));
        let endpoints: Vec<_> = (endpoints.collect::<Option<_>>())
            .ok_or_else(|| Self::wrong("each server must be HOST or HOST:PORT, with commas between them"))?;
        if endpoints.len() > MAX_ENDPOINTS {
            return Err(Self::wrong(&format!("it may name at most {MAX_ENDPOINTS} servers")));
        }
        let known = [syntax.options, &COMMON_OPTIONS].concat();
        let mut options = BTreeMap::new();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            // Rewriting has refused every name that no store knows, so this one is no piece of a password.
            let (name, value) = pair.split_once('=').unwrap_or_default();
            if !known.contains(&name) {
                return Err(Self::wrong(&format!(
                    "`{name}` is not for this store; its options are {}",
                    known.join(", ")
                )));
            }
            if options.insert(name.to_owned(), decode(value)?).is_some() {
                return Err(Self::wrong(&format!("it gives `{name}` twice; give each once")));
            }
        }
        let pool_size = options.get("pool_size").map_or(Some(DEFAULT_POOL_SIZE), |size| size.parse().ok());
        let pool_size = (pool_size.filter(|size| (1..=MAX_POOL_SIZE).contains(size)))
            .ok_or_else(|| Self::wrong(&format!("`pool_size` takes 1 to {MAX_POOL_SIZE}")))?;
        let given = |text: &str| (!text.is_empty()).then(|| decode(text)).transpose();
        Ok(Self {
            user: given(user)?,
            password: given(password)?,
            endpoints,
            path: decode(path.trim_matches('/'))?,
            tls: Tls::parse(&options, &scheme)?,
            pool_size,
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
    fn parse(options: &BTreeMap<String, String>, scheme: &str) -> Result<Option<Self>, StoreError> {
        let file = |name| options.get(name).map(PathBuf::from);
        let identity = match (file("tls_cert"), file("tls_key")) {
            (Some(cert), Some(key)) => Some((cert, key)),
            (None, None) => None,
            _ => return Err(Address::wrong("`tls_cert` and `tls_key` go together")),
        };
        let ca = file("tls_ca");
        let option = |name| options.get(name).map(String::as_str);
        let (switch, mode) = (option("tls"), option("sslmode"));
        if !matches!(switch, None | Some("true" | "false")) {
            return Err(Address::wrong("say tls=true or tls=false"));
        }
        let binds = option("channel_binding") == Some("require");
        let demands_proof =
            scheme == "rediss" || switch == Some("true") || ca.is_some() || identity.is_some();
        let on = demands_proof || binds || mode.is_some_and(|mode| mode != "disable");
        if on && (switch == Some("false") || mode == Some("disable")) {
            return Err(Address::wrong("it turns TLS both on and off"));
        }
        let is_optional = mode == Some("prefer") && !demands_proof && !binds;
        if is_optional && ["redis", "etcd"].contains(&scheme) {
            return Err(Address::wrong(
                "this store cannot be asked whether it offers TLS; say tls=true or tls=false",
            ));
        }
        let verify = match mode {
            Some("prefer" | "no-verify" | "verify-ca") if ca.is_some() => Verify::Authority,
            Some("no-verify") => Verify::Nothing,
            Some("prefer") if switch.is_none() && scheme != "rediss" => Verify::Nothing,
            // The login itself then proves that the server knows the password.
            None if !demands_proof => Verify::Nothing,
            // Anyone can get a certificate from one of the system's authorities, so there the name must count.
            _ => Verify::Full,
        };
        Ok(on.then_some(Self { verify, is_optional, ca, identity }))
    }
}

impl Endpoint {
    /// What the resolver takes.
    pub(crate) fn name(&self) -> (&str, u16) {
        (&self.host, self.port)
    }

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
