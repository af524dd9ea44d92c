//! What the options of other clients mean to fahao.

use std::collections::BTreeMap;

use super::redact::secret_at;
use super::{Parts, unescape};
use crate::{Error, Result};

/// fahao's own, which the drivers judge.
const OWN: &str = "table schema prefix replicas pool_size sentinel sentinel_user sentinel_password channel_binding \
    tls tls_ca tls_cert tls_key";

/// These tune a client's text, time-outs, caches and retries. Here and below, names are [folded](fold).
const HARMLESS: &str = "allowmultiqueries allowpublickeyretrieval applicationname autocommit autoreconnect \
    binaryprefix cacheprepstmts characterencoding charactersetresults charset clientencoding collation compress \
    connectionlimit connectiontimezone connecttimeout decoderesponses fallbackapplicationname healthcheckinterval \
    keepalives keepalivescount keepalivesidle keepalivesinterval loadbalancehosts loc localinfile parsetime \
    pgbouncer pooltimeout preparedstatementcachesize preparethreshold readtimeout retryontimeout \
    rewritebatchedstatements servertimezone socketconnecttimeout socketkeepalive sockettimeout sslcompression \
    sslnegotiation sslsni statementcachesize tcpkeepalive tcpusertimeout timeout timezone useserverprepstmts \
    useunicode writetimeout zerodatetimebehavior";

/// JDBC drivers have hundreds of options. Those with none of these words say nothing of where the data is, who
/// may read it, or how the server is known.
const WEIGHTY: &str = "ssl tls cert trust keystore cipher auth gss krb kerberos rsa pass pwd secret token proxy \
    socketfactory socket pipe path schema options session init service srv plugin propertiestransform table replica";

fn words(list: &str) -> impl Iterator<Item = &str> {
    list.split_whitespace()
}

/// `sslMode`, `ssl-mode` and `ssl_mode` are one option.
fn fold(name: &str) -> String {
    name.to_ascii_lowercase().replace(['-', '_'], "")
}

/// The options that are still to be understood, by folded name, each with the name to show in an error.
struct Given(BTreeMap<String, (String, String)>);

impl Given {
    fn take(&mut self, names: &str) -> Option<String> {
        words(names).filter_map(|name| self.0.remove(name)).last().map(|(_, value)| value)
    }

    fn switch(&mut self, names: &str) -> Result<Option<bool>> {
        let found = words(names).filter_map(|name| self.0.remove(name)).last();
        let read = |(shown, value): (String, String)| match &*fold(&value) {
            "true" | "yes" | "on" | "1" => Ok(true),
            "false" | "no" | "off" | "0" => Ok(false),
            _ => Err(Error::invalid(format!("{shown} must be true or false"))),
        };
        found.map(read).transpose()
    }
}

pub fn translate(mut parts: Parts, is_jdbc: bool) -> Result<Parts> {
    let (mut given, mut follows_secret) = (Given(BTreeMap::new()), false);
    for (place, (name, value)) in (1..).zip(std::mem::take(&mut parts.options)) {
        let is_own_mode =
            name == "sslmode" && matches!(&*value, "disable" | "verify-ca" | "verify-full" | "require");
        let is_secret = secret_at(&format!("{name}=")).is_some();
        // A password with an unescaped `&` goes on in what looks like the next option.
        let shown = match follows_secret {
            true => format!("option {place} (not shown, because it follows a password)"),
            false => format!("the option `{}`", name.escape_debug()),
        };
        follows_secret |= is_secret;
        if is_own_mode || words(OWN).any(|own| own == name) {
            parts.options.push((name, value));
        } else if given
            .0
            .insert(fold(&name), (shown.clone(), value.clone()))
            .is_some_and(|(_, old)| old != value)
        {
            return Err(Error::invalid(format!("{shown} has two values: keep one")));
        }
    }
    place(&mut parts, &mut given)?;
    tls(&mut parts, &mut given)?;
    parts.options.extend(given.take("currentschema").map(|schema| ("schema".into(), schema)));
    parts.options.extend(given.take("channelbinding").map(|mode| ("channel_binding".into(), mode)));
    for (name, (shown, value)) in given.0 {
        check_harmless(&name, &fold(&value), is_jdbc)
            .map_err(|cure| Error::invalid(format!("{shown} {cure}")))?;
    }
    Ok(parts)
}

/// Moves the login, the servers and the database out of the options.
fn place(parts: &mut Parts, given: &mut Given) -> Result<()> {
    let Parts { user, password, hosts, path, .. } = parts;
    let host = given.take("host").map(|host| unescape(&host));
    for (what, slot, value) in [
        ("user", user, given.take("user username")),
        ("password", password, given.take("password passwd")),
        ("database", path, given.take("dbname database db")),
        (
            "host",
            &mut *hosts,
            host.as_ref().map(|list| Vec::from_iter(list.split(',').map(bracketed)).join(",")),
        ),
    ] {
        match value {
            Some(value) if slot.is_empty() => *slot = value.replace('?', "%3F"),
            Some(value) if unescape(&value) != unescape(slot) => {
                return Err(Error::invalid(format!("it gives the {what} twice: keep one")));
            }
            _ => {}
        }
    }
    let is_host_text = |text: &str| !text.contains(['/', '@', '?', '&', '=']);
    if hosts.is_empty() || !is_host_text(&unescape(hosts)) {
        return Err(Error::invalid("each server must be HOST or HOST:PORT, and not a Unix socket"));
    }
    let Some(ports) = given.take("port").map(|ports| unescape(&ports)) else { return Ok(()) };
    let (ports, count) = (Vec::from_iter(ports.split(',')), hosts.split(',').count());
    if ![1, count].contains(&ports.len()) || !ports.concat().bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(Error::invalid("`port` must be one number, or one for each host"));
    }
    let join =
        |(host, port): (&str, &&str)| if port.is_empty() { host.into() } else { format!("{host}:{port}") };
    *hosts = Vec::from_iter(hosts.split(',').zip(ports.iter().cycle()).map(join)).join(",");
    Ok(())
}

fn bracketed(host: &str) -> String {
    if host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{host}]") } else { host.into() }
}

/// Rewrites every client's way to ask for TLS as `sslmode` and fahao's three files.
fn tls(parts: &mut Parts, given: &mut Given) -> Result<()> {
    let ca = given.take("sslrootcert sslca sslcacerts serversslcert");
    let trusts_system = ca.as_deref() == Some("system");
    let ca = ca.filter(|_| !trusts_system);
    let is_connector_j = parts.scheme == "mysql" && !given.0.contains_key("ssl");
    let (is_on, is_required) = (given.switch("ssl usessl")?, given.switch("requiressl")?);
    let verifies = given.switch("verifyservercertificate sslverifycert")?;
    let verifies = verifies.or(given.switch("trustservercertificate")?.map(|trusts| !trusts));
    let checks_name = given.switch("sslverifyidentity sslcheckhostname")?;
    let asks_otherwise =
        parts.scheme == "rediss" || parts.options.iter().any(|(name, _)| name.starts_with("tls"));
    let own_mode = parts.options.iter_mut().find(|(name, _)| name == "sslmode");
    let mode = match given.take("sslmode").map(|mode| fold(&mode)).as_deref() {
        _ if trusts_system => Some("verify-full"),
        Some("disable" | "disabled") => Some("disable"),
        Some("allow" | "prefer" | "preferred") => Some("prefer"),
        Some("required" | "trust" | "noverify") => Some("no-verify"),
        Some("require") => Some("require"),
        Some("verifyca") => Some("verify-ca"),
        Some("verifyfull" | "verifyidentity") => Some("verify-full"),
        Some(_) => {
            return Err(Error::invalid(
                "`sslmode` takes disable, prefer, no-verify, require, verify-ca or verify-full",
            ));
        }
        // As in the JDBC drivers, a mode overrides the older switches.
        None if own_mode.is_some() => None,
        None if is_on == Some(false) => Some("disable"),
        None if checks_name == Some(true) => Some("verify-full"),
        None if verifies == Some(true) || (checks_name == Some(false) && ca.is_some()) => Some("verify-ca"),
        None if is_on.or(is_required) != Some(true) => None,
        // MySQL's JDBC driver checks no certificate unless it is asked to. MariaDB's and PostgreSQL's do.
        None if verifies == Some(false) || is_connector_j => Some("no-verify"),
        None => Some("verify-full"),
    };
    match (own_mode, mode) {
        (Some((_, own)), Some(mode)) if own != mode && !(trusts_system && own != "disable") => {
            return Err(Error::invalid("it gives two modes of TLS: keep one"));
        }
        // This is how libpq reads the pair.
        (Some((_, own)), _) if own == "require" && ca.is_some() => *own = "verify-ca".into(),
        // Plain text is the default, but a contradiction is kept for the driver to refuse.
        (None, Some(mode)) if mode != "disable" || ca.is_some() || asks_otherwise => {
            parts.options.push(("sslmode".into(), mode.into()))
        }
        _ => {}
    }
    let (cert, key) = (given.take("sslcert sslcertfile"), given.take("sslkey sslkeyfile"));
    for (name, file) in [("tls_ca", ca), ("tls_cert", cert), ("tls_key", key)] {
        parts.options.extend(file.map(|file| (name.into(), file)));
    }
    Ok(())
}

/// Fails with the rest of a sentence that begins with the option's name.
fn check_harmless(name: &str, value: &str, is_jdbc: bool) -> std::result::Result<(), String> {
    let is_harmless = match name {
        // fahao only ever uses the primary.
        "targetsessionattrs" => matches!(value, "any" | "readwrite" | "primary"),
        "targetservertype" => matches!(value, "any" | "primary" | "master" | "preferprimary"),
        "gssencmode" => value != "require",
        "sslcertreqs" => matches!(value, "required" | "certrequired"),
        "sslminprotocolversion" => value != "tlsv1.3",
        "enabledtlsprotocols" | "tlsversions" => value.contains("tlsv1.2"),
        _ => words(HARMLESS).any(|harmless| harmless == name),
    };
    if is_harmless {
        return Ok(());
    }
    // A misspelt `table` that was ignored would open an empty store, which grants every number again.
    if let Some(own) = words(OWN).find(|own| strsim::damerau_levenshtein(&fold(own), name) <= own.len() / 3) {
        return Err(format!("is unknown: did you mean `{own}`?"));
    }
    if name.contains("store") && (name.contains("key") || name.contains("trust")) {
        Err("is for a Java key store, which fahao cannot read: give PEM files as tls_ca, tls_cert and tls_key".into())
    } else if name == "options" || name == "searchpath" {
        Err("cannot be honoured: name a schema with schema=NAME, and set the rest with ALTER ROLE".into())
    } else if words(WEIGHTY).any(|word| name.contains(word)) {
        Err("bears on safety, and fahao cannot honour it: remove it only if you can do without it".into())
    } else if is_jdbc {
        Ok(())
    } else {
        Err(format!(
            "is unknown: remove it, or correct it to one of {}, sslmode",
            Vec::from_iter(words(OWN)).join(", ")
        ))
    }
}
