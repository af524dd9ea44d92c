//! Reads the TOML file, and words its mistakes without quoting it: any line may hold a secret.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use fahao_core::{Definition, Error, Result};
use serde::{Deserialize, Deserializer};
use toml::{Spanned, Table, Value};

use super::{Config, check_generator};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A text file as editors save it: UTF-8 with or without a byte order mark, or UTF-16 with one.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let failed = |why: &str| Error::invalid(format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| failed(&error.to_string()))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(failed("it is over 16 MiB"));
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().map(|&pair| unit(pair)).collect::<Vec<_>>()).ok()
    };
    let text = match bytes.as_slice() {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    };
    text.ok_or_else(|| failed("it is not UTF-8 text; save it as UTF-8"))
}

/// Where each named table, and each of its keys, stands in the file.
type Places = BTreeMap<Spanned<String>, BTreeMap<Spanned<String>, Value>>;

#[derive(Deserialize)]
struct Outline {
    #[serde(default)]
    generators: Places,
    #[serde(default)]
    tokens: Places,
    allow_anonymous: Option<Anonymous>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "this value must be true or false, or a list such as [\"leaf-*\"]")]
enum Anonymous {
    All(bool),
    Matching(Vec<String>),
}

/// A list is not `true`, so whoever reads only that field lets nobody in.
pub(super) fn is_for_all<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    match Anonymous::deserialize(deserializer)? {
        Anonymous::Matching(patterns) if patterns.is_empty() => {
            Err(serde::de::Error::custom("the list is empty: name a generator, or write false"))
        }
        anonymous => Ok(matches!(anonymous, Anonymous::All(true))),
    }
}

pub(super) fn parse(text: &str, checks_tokens: bool) -> Result<Config> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    let at = |offset: usize, message: &str| {
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        Error::invalid(format!("line {line}: {message}"))
    };
    let located =
        |error: toml::de::Error| at(error.span().map_or(0, |span| span.start), &reword(error.message()));
    let outline: Outline = toml::from_str(&text).map_err(located)?;
    // A definition is read whole, so its keys are tried alone to find the line of a bad one.
    for (key, value) in outline.generators.values().flatten() {
        let alone = Table::from_iter([(key.get_ref().clone(), value.clone())]);
        alone.try_into::<Definition>().map_err(|error| at(key.span().start, error.message()))?;
    }
    let mut config: Config = toml::from_str(&text).map_err(located)?;
    if let Some(Anonymous::Matching(patterns)) = outline.allow_anonymous {
        config.anonymous_generators = Some(patterns);
    }

    // A table's mistake is put at the first key that its message names, or else at its heading.
    let check_tables = |tables: &Places, check: &dyn Fn(&str) -> Result<()>| {
        tables.iter().try_for_each(|(name, keys)| {
            check(name.get_ref()).map_err(|error| {
                let named =
                    keys.keys().filter_map(|key| Some((error.detail().find(&format!("`{key}`"))?, key)));
                at(named.min().map_or(name, |(_, key)| key).span().start, error.detail())
            })
        })
    };
    check_tables(&outline.generators, &|name| check_generator(name, &config.generators[name]))?;
    if checks_tokens {
        check_tables(&outline.tokens, &|name| config.tokens[name].resolve(name).map(drop))?;
    }
    Ok(config)
}

/// Drops the value that serde's message would echo, and adds the nearest valid word.
fn reword(message: &str) -> String {
    let message = message.trim();
    let Some((found, expected)) = message.rsplit_once(", expected ") else { return message.to_owned() };
    if found.starts_with("invalid type") || found.starts_with("invalid value") {
        let expected = match expected {
            "u64" | "u32" | "usize" => "a whole number, with no quotes",
            "a string" | "path string" => "text in quotes",
            "a sequence" => "a list in [brackets]",
            "a boolean" => "true or false",
            table if table.starts_with("struct ") || table == "a map" => "a table",
            other => other,
        };
        return format!("this value must be {expected}");
    }
    let unknown = |prefix| found.strip_prefix(prefix).map(|word: &str| word.trim_matches('`'));
    let valid: Vec<_> = expected.split('`').skip(1).step_by(2).collect();
    let cure = |word| match fahao_core::nearest(word, &valid) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("use {expected}"),
    };
    match (unknown("unknown field "), unknown("unknown variant ")) {
        (Some(key), _) => format!("unknown key {}: {}", crate::quoted(key), cure(key)),
        (_, Some(value)) => format!("unknown value: {}", cure(value)),
        _ => message.to_owned(),
    }
}
