//! Leaf's `leaf.properties`. No error quotes the file: any line may hold a password.

use std::collections::HashMap;

use fahao_core::{Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// What a Leaf uses, in fahao's URLs. It has no `Debug`: a URL may hold a password.
#[non_exhaustive]
pub struct LeafProperties {
    /// Its database, if segment mode is on.
    pub segment_url: Option<String>,
    /// Its ZooKeeper and its `leaf.name`, if snowflake mode is on.
    pub snowflake: Option<(String, String)>,
}

impl LeafProperties {
    /// Reads the file's bytes: UTF-8, UTF-16 with a byte order mark, or else Latin-1 as Java does.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let properties = properties(&text(bytes));
        let get = |keys: &[&str]| {
            let mut values = keys.iter().filter_map(|key| Some((key, properties.get(*key)?.trim())));
            match values.find(|(_, value)| !value.is_empty()) {
                Some((key, value)) if value.starts_with("${") => Err(Error::invalid(format!(
                    "{key} is a placeholder: put its value in a copy of the file"
                ))),
                found => Ok(found.map(|(_, value)| value)),
            }
        };
        let need = |keys: &[&str]| {
            get(keys)?.ok_or_else(|| Error::invalid(format!("{} is missing or empty: set it", keys[0])))
        };
        let is_on =
            |key| Ok::<_, Error>(get(&[key])?.is_some_and(|value| value.eq_ignore_ascii_case("true")));
        let mut found = Self { segment_url: None, snowflake: None };
        if is_on("leaf.segment.enable")? {
            let url = need(&["leaf.jdbc.url", "leaf.segment.url"])?;
            let user = get(&["leaf.jdbc.username", "leaf.segment.username"])?;
            let password = get(&["leaf.jdbc.password", "leaf.segment.password"])?;
            found.segment_url = Some(mysql_url(url, user, password)?);
        }
        if is_on("leaf.snowflake.enable")? {
            let servers = need(&["leaf.snowflake.zk.address", "leaf.snowflake.address"])?;
            found.snowflake = Some((format!("zookeeper://{servers}"), need(&["leaf.name"])?.into()));
        }
        if found.segment_url.is_none() && found.snowflake.is_none() {
            return Err(Error::invalid(
                "neither leaf.segment.enable nor leaf.snowflake.enable is true: give the file that Leaf runs with",
            ));
        }
        Ok(found)
    }
}

fn mysql_url(jdbc: &str, user: Option<&str>, password: Option<&str>) -> Result<String> {
    let rest = ["jdbc:mysql://", "jdbc:mariadb://"].iter().find_map(|scheme| jdbc.strip_prefix(scheme));
    let rest = rest.ok_or_else(|| Error::invalid("leaf.jdbc.url must begin with jdbc:mysql://"))?;
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let option = |name: &str| {
        let value = query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))?;
        Some(percent_decode_str(value).decode_utf8_lossy().into_owned())
    };
    let login = |given: Option<&str>, name| {
        let text = given.map(String::from).or_else(|| option(name)).unwrap_or_default();
        utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string()
    };
    let is_true = |name| option(name).is_some_and(|value| value.eq_ignore_ascii_case("true"));
    let needs_tls = is_true("useSSL")
        || is_true("requireSSL")
        || option("sslMode")
            .is_some_and(|mode| !["disabled", "disable", "preferred"].contains(&&*mode.to_lowercase()));
    let tls = if needs_tls { "?tls=true" } else { "" };
    Ok(format!("mysql://{}:{}@{place}{tls}", login(user, "user"), login(password, "password")))
}

fn text(bytes: &[u8]) -> String {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => {
            str::from_utf8(rest).map_or_else(|_| rest.iter().copied().map(char::from).collect(), String::from)
        }
    }
}

/// The format of `java.util.Properties`, for keys that need no escapes.
fn properties(text: &str) -> HashMap<String, String> {
    let text = text.replace("\r\n", "\n");
    let (mut lines, mut found) = (text.split(['\n', '\r']).map(str::trim_start), HashMap::new());
    while let Some(line) = lines.next() {
        if line.starts_with(['#', '!']) {
            continue;
        }
        let mut line = line.to_owned();
        while (line.len() - line.trim_end_matches('\\').len()) % 2 == 1 {
            line.pop();
            line.extend(lines.next());
        }
        let (key, rest) = line.split_at(line.find(['=', ':', ' ', '\t']).unwrap_or(line.len()));
        let rest = rest.trim_start();
        found.insert(key.to_owned(), unescaped(rest.strip_prefix(['=', ':']).unwrap_or(rest)));
    }
    found
}

fn unescaped(value: &str) -> String {
    let (mut units, mut chars) = (Vec::new(), value.chars());
    while let Some(char) = chars.next() {
        let char = match (char == '\\').then(|| chars.next()).flatten() {
            None => char,
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            Some('u') => {
                units.extend(u16::from_str_radix(&chars.by_ref().take(4).collect::<String>(), 16));
                continue;
            }
            Some(other) => other,
        };
        units.extend_from_slice(char.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16_lossy(&units)
}
