use std::path::PathBuf;
use std::{env, fmt};

use fahao_core::{Error, Result};
use serde::Deserialize;

use super::text_file::read_text;
use crate::text::quoted;

/// Text that is never printed.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Secret(String);

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(…)")
    }
}

impl Secret {
    /// The longest secret, in bytes.
    pub(crate) const MAX_LEN: usize = 1024;

    /// The text, if it can travel in a header.
    pub(crate) fn reveal(&self) -> Result<&str> {
        let text = self.0.trim();
        if text.is_empty() || text.len() > Self::MAX_LEN || text.contains(char::is_control) {
            return Err(Error::invalid(format!(
                "the secret must be one line of 1 to {} bytes",
                Self::MAX_LEN
            )));
        }
        Ok(text)
    }
}

/// Something that a token may do. No scope implies another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scope {
    /// Get IDs.
    Issue,
    /// Take IDs apart, scrambled ones too.
    Decode,
    /// Read metrics, status and definitions.
    Monitor,
    /// Create, change, advance and delete generators.
    Admin,
    /// Raise a dense counter, with `SET` and its kin. It goes with `issue`.
    Raise,
}

impl Scope {
    pub(crate) const ALL: [Self; 5] = [Self::Issue, Self::Decode, Self::Monitor, Self::Admin, Self::Raise];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Issue => "issue",
            Self::Decode => "decode",
            Self::Monitor => "monitor",
            Self::Admin => "admin",
            Self::Raise => "raise",
        }
    }
}

/// One `[tokens.NAME]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct TokenConfig {
    /// The secret itself.
    pub secret: Option<Secret>,
    /// A file that holds the secret.
    pub secret_file: Option<PathBuf>,
    /// An environment variable that holds the secret.
    pub secret_env: Option<String>,
    /// What the token may do.
    pub allow: Vec<Scope>,
    /// The generators that it may do it to. `*` stands for any run of characters.
    pub generators: Vec<String>,
    /// IDs a second on each node.
    pub rate: Option<u64>,
}

impl Default for TokenConfig {
    fn default() -> Self {
        Self {
            secret: None,
            secret_file: None,
            secret_env: None,
            allow: vec![Scope::Issue],
            generators: vec!["*".into()],
            rate: None,
        }
    }
}

impl TokenConfig {
    /// Checks the token, and fetches its secret.
    pub(crate) fn resolve(&self, name: &str) -> Result<Secret> {
        self.fetch().map_err(|error| Error::invalid(format!("token {}: {error}", quoted(name))))
    }

    fn fetch(&self) -> Result<Secret> {
        if self.rate == Some(0) {
            return Err(Error::invalid("`rate` must be at least 1; leave it out for no limit"));
        }
        if !self.generators.iter().all(|pattern| is_pattern(pattern)) {
            return Err(Error::invalid(
                "each of `generators` must be a name, with `*` for any run of characters",
            ));
        }
        // Neither the path nor the variable is named in an error: people paste the secret there.
        let secret = match (&self.secret, &self.secret_file, &self.secret_env) {
            (Some(secret), None, None) => secret.clone(),
            (None, Some(path), None) => Secret(read_text(path).map_err(|_| {
                Error::invalid("the file that `secret_file` names is missing, unreadable or not text")
            })?),
            (None, None, Some(variable)) => Secret(
                env::var(variable)
                    .map_err(|_| Error::invalid("the variable that `secret_env` names is not set"))?,
            ),
            _ => return Err(Error::invalid("give exactly one of secret, secret_file and secret_env")),
        };
        secret.reveal()?;
        Ok(secret)
    }
}

/// Whether `text` is a generator's name, with `*` for any run of characters.
pub(crate) fn is_pattern(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.:*".contains(&byte))
}
