//! Names, and the wording of errors about them.

use crate::{Error, Result, reason};

const MAX_NAME_LEN: usize = 128;
const MAX_QUOTED_CHARS: usize = 64;

/// Checks a generator's name: 1 to 128 letters, digits and `_ - . :`.
pub fn check_name(name: &str) -> Result<()> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte);
    if name.is_empty() || name.len() > MAX_NAME_LEN || !name.bytes().all(allowed) {
        return Err(Error::invalid(reason!(
            bad_name,
            "{text} is not a generator name: use 1 to {limit} ASCII letters, digits and _ - . :",
            text = quoted(name),
            limit = MAX_NAME_LEN
        )));
    }
    if name == "." || name == ".." {
        return Err(Error::invalid(reason!(
            name_is_dots,
            "{name:?} cannot stand in a URL path: choose another name",
            name
        )));
    }
    Ok(())
}

/// The candidate that `word` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(word: &str, candidates: &[&'a str]) -> Option<&'a str> {
    if word.is_empty() || word.len() > MAX_NAME_LEN {
        return None;
    }
    let word = word.to_lowercase();
    let scored = candidates.iter().filter_map(|&candidate| {
        let lower = candidate.to_lowercase();
        let distance = strsim::osa_distance(&word, &lower);
        let is_part = word.len().min(lower.len()) >= 3 && (lower.contains(&word) || word.contains(&lower));
        let is_typo = distance <= word.len().max(lower.len()).div_ceil(3);
        (is_typo || is_part).then_some((distance, candidate))
    });
    scored.min_by_key(|&(distance, _)| distance).map(|(_, candidate)| candidate)
}

/// A user's text as an error shows it: escaped, and cut short.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The error for a word that is none of `known`.
pub(crate) fn unknown(what: &str, word: &str, known: &[&str]) -> Error {
    let text = quoted(word);
    Error::invalid(match nearest(word, known) {
        Some(near) => reason!(misspelt_word, "unknown {what} {text}: did you mean `{near}`?", text, near),
        None if known.is_empty() => {
            reason!(needless_word, "unknown {what} {text}: there are none here, so leave it out", text)
        }
        None => {
            reason!(unknown_word, "unknown {what} {text}: use one of {known}", text, known = known.join(", "))
        }
    })
}

/// Names the definition key that an error is about.
pub(crate) fn about(key: &str) -> impl Fn(Error) -> Error {
    move |error| Error::because(error.kind(), error.reason().clone().at(key)).about(format_args!("`{key}`"))
}

/// Declares an enum whose values are written as fixed words.
macro_rules! word_enum {
    ($(#[$meta:meta])* $name:ident, $what:literal { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum $name { $($(#[$doc])* $variant,)+ }

        impl $name {
            /// The word that stands for this value in a definition.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $word,)+ }
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(word: &str) -> $crate::Result<Self> {
                match word.trim() {
                    $($word => Ok(Self::$variant),)+
                    other => Err($crate::words::unknown($what, other, &[$($word),+])),
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}
pub(crate) use word_enum;
