//! A database's address as people hold it (JDBC, libpq, SQLAlchemy), rewritten as fahao's own URL.
//!
//! No error quotes a value: in a malformed address, any of them may be a piece of the password.

mod keywords;
mod options;
mod redact;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
pub use redact::redact;
pub(crate) use redact::redact_in_place;

use crate::{Error, Result};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'/');

/// The pieces of an address, each still escaped as in a URL.
#[derive(Clone, Default, PartialEq)]
struct Parts {
    scheme: String,
    user: String,
    password: String,
    hosts: String,
    path: String,
    options: Vec<(String, String)>,
}

/// `address` in fahao's own form, which is what a definition stores and a driver reads.
///
/// One that is already in that form, or whose scheme is no database's, comes back as it is. Options that tune
/// another client are dropped, and one that fahao would have to disobey is an error.
pub fn native(address: &str) -> Result<String> {
    let text = address.trim();
    if keywords::is_form_of(text) {
        return Ok(options::translate(keywords::parse(text)?, false)?.url());
    }
    let is_jdbc = text.get(..5).is_some_and(|start| start.eq_ignore_ascii_case("jdbc:"));
    let text = if is_jdbc { &text[5..] } else { text };
    let (written, rest) = text.split_once(':').unwrap_or_default();
    let written = written.to_ascii_lowercase();
    // SQLAlchemy puts its driver's name after a plus.
    let (scheme, driver) = written.split_once('+').unwrap_or((&written, ""));
    let is_foreign = is_jdbc || !driver.is_empty();
    match scheme {
        "sqlite" if is_foreign => {
            return Err(Error::invalid(
                "write a SQLite file as sqlite://relative.db or sqlite:///absolute.db",
            ));
        }
        "mysql" | "mariadb" | "postgres" | "postgresql" if driver != "srv" => {}
        "redis" | "rediss" | "etcd" | "zookeeper" if !is_foreign => {}
        _ => return Ok(address.into()),
    }
    let Some(rest) = rest.strip_prefix("//") else {
        return Err(Error::invalid(format!(
            "it must begin with {scheme}://HOST; fahao finds the primary itself, so leave out a mode such as \
             `loadbalance:` or `replication:`"
        )));
    };
    let given = Parts::split(scheme, rest)?;
    let parts = options::translate(given.clone(), is_jdbc)?;
    Ok(if parts == given && !is_foreign { address.into() } else { parts.url() })
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

fn unescape(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}

impl Parts {
    fn split(scheme: &str, rest: &str) -> Result<Self> {
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (login, rest) = rest.rsplit_once('@').unwrap_or(("", rest));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, path) = rest.split_once('/').unwrap_or((rest, ""));
        if hosts.contains('=') || redact::secret_at(path).is_some() {
            return Err(Error::invalid("write it as HOST:PORT/DATABASE, with its options after a ?"));
        }
        // A URL that was copied out of an XML file has `&amp;` between its options.
        let pairs =
            query.split('&').map(|pair| pair.trim_start_matches("amp;")).filter(|pair| !pair.is_empty());
        let options = pairs.map(|pair| match pair.split_once('=') {
            Some((name, value)) if ["user", "password"].contains(&&*name.to_ascii_lowercase()) => {
                Ok((name.into(), value.replace('@', "%40")))
            }
            _ if pair.contains('@') => {
                Err(Error::invalid("write ? in a password as %3F, and @ in an option as %40"))
            }
            Some((name, value)) => Ok((name.into(), value.into())),
            None => Err(Error::invalid("write each option as NAME=VALUE, and & in a password as %26")),
        });
        let [scheme, user, password, hosts, path] = [scheme, user, password, hosts, path].map(String::from);
        Ok(Self { scheme, user, password, hosts, path, options: options.collect::<Result<_>>()? })
    }

    fn url(&self) -> String {
        let Self { scheme, user, password, hosts, path, options } = self;
        let login = match (&**user, &**password) {
            ("", "") => String::new(),
            (_, "") => format!("{user}@"),
            _ => format!("{user}:{password}@"),
        };
        let mut url = format!("{scheme}://{login}{hosts}{}{path}", if path.is_empty() { "" } else { "/" });
        for (place, (name, value)) in options.iter().enumerate() {
            url += &format!("{}{name}={value}", if place == 0 { '?' } else { '&' });
        }
        url
    }
}
