//! The words of an error or a warning, with what a page needs to say them in another language.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// An English sentence and, if it was made by `reason!`, its stable code and parameters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reason {
    /// The cause and the cure, in English.
    pub detail: String,
    /// The sentence's name, which outlasts changes to its wording.
    #[serde(rename = "reason", default, skip_serializing_if = "Option::is_none")]
    pub code: Option<String>,
    /// The values in the sentence, each as it is printed there.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub params: BTreeMap<String, String>,
    /// The definition's keys that are at fault, the main one first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
}

/// Makes a [`Reason`] of a code, the definition's keys at fault if any, a sentence, and its parameters.
///
/// The sentence is a format string. Only the arguments that follow it are parameters, so it may capture a
/// piece of English without offering that for translation. A test finds every use of this macro, and wants
/// its code in `crates/checks/tests/it/reasons.txt` and in the console's `reasons-zh.js`.
///
/// ```
/// let (start, cure) = (7, "lower it");
/// let reason = fahao_core::reason!(too_high, [start], "{start} is above {last}: {cure}", start, last = 5);
/// assert_eq!(reason.detail, "7 is above 5: lower it");
/// assert_eq!(reason.params.keys().collect::<Vec<_>>(), ["last", "start"]);
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! reason {
    (@value $name:ident) => { $name };
    (@value $name:ident $value:expr) => { $value };
    ($code:ident, $([$($key:ident),+],)? $sentence:literal $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        let ($($name,)*) = ($(&$crate::reason!(@value $name $($value)?),)*);
        $crate::Reason::new(
            stringify!($code),
            &[$($(stringify!($key)),+)?],
            format_args!($sentence $(, $name = $name)*),
            &[$((stringify!($name), &$name)),*],
        )
    }};
}

impl Reason {
    /// What `reason!` calls. It is out of line, so a check costs its caller little code.
    #[cold]
    #[inline(never)]
    pub fn new(
        code: &str,
        keys: &[&str],
        sentence: fmt::Arguments<'_>,
        params: &[(&str, &dyn fmt::Display)],
    ) -> Self {
        Self {
            detail: sentence.to_string(),
            code: Some(code.into()),
            params: params.iter().map(|&(name, value)| (name.into(), value.to_string())).collect(),
            keys: keys.iter().map(|&key| key.into()).collect(),
        }
    }

    /// The same reason, with `key` as the main one at fault if a definition has such a key.
    #[must_use]
    pub fn at(mut self, key: &str) -> Self {
        if crate::Definition::KEYS.contains(&key) {
            self.keys.retain(|other| other != key);
            self.keys.insert(0, key.into());
        }
        self
    }

    /// The same reason, with what `wording` makes of its English.
    #[must_use]
    pub fn reworded(self, wording: impl FnOnce(&str) -> String) -> Self {
        Self { detail: wording(&self.detail), ..self }
    }
}

/// A sentence with no code, which every page shows as it is.
impl<T: Into<String>> From<T> for Reason {
    fn from(detail: T) -> Self {
        Self { detail: detail.into(), ..Self::default() }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}
