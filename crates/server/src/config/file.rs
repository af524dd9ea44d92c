//! Reads the TOML file, and words its mistakes without quoting it: any line may hold a secret.

use std::collections::BTreeMap;
use std::path::Path;

use fahao_core::{Definition, Error, Result};
use serde::Deserialize;
use toml::{Spanned, Table, Value};

use super::settings::{Anonymous, Config, check_generator};
use super::text_file::read_text;

impl Config {
    /// Reads a TOML file. A mistake names its line. Flags may still be laid over the result, so the
    /// rules that span several keys are left to [`check`](Self::check).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        parse(&read_text(path)?, true).map_err(|e| Error::invalid(format!("{}, {e}", path.display())))
    }

    /// As [`load`](Self::load), from text.
    pub fn parse(text: &str) -> Result<Self> {
        parse(text, true)
    }

    /// The generators of a file's text. Its tokens are not looked up, since their secrets may be only on the nodes.
    #[doc(hidden)]
    pub fn parse_generators(text: &str) -> Result<BTreeMap<String, Definition>> {
        parse(text, false).map(|config| config.generators)
    }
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

fn parse(text: &str, checks_tokens: bool) -> Result<Config> {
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
        (Some(key), _) => format!("unknown key {}: {}", crate::text::quoted(key), cure(key)),
        (_, Some(value)) => format!("unknown value: {}", cure(value)),
        _ => message.to_owned(),
    }
}
