//! Changing some keys of a definition, and saying what changed.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Definition;
use crate::Result;

/// A JSON merge patch of a definition: the keys to change, with `null` for the default.
pub type Patch = Map<String, Value>;

/// One key that an edit changes. It holds no password.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The definition's key.
    pub key: String,
    /// Its value before, or `null`.
    pub from: Value,
    /// Its value after, or `null`.
    pub to: Value,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |value: &Value| if value.is_null() { "none".to_owned() } else { value.to_string() };
        match self.from == self.to {
            true => write!(f, "{}: another password", self.key),
            false => write!(f, "{}: {} -> {}", self.key, shown(&self.from), shown(&self.to)),
        }
    }
}

impl Definition {
    /// This definition with the keys of `patch`.
    #[doc(hidden)]
    pub fn patched(&self, patch: &Patch) -> Result<Self> {
        let mut keys: Patch = self.entries().into_iter().map(|(key, value)| (key.into(), value)).collect();
        for (key, value) in patch {
            match (keys.entry(key).or_insert(Value::Null), value) {
                (Value::Object(table), Value::Object(part)) => table.extend(part.clone()),
                (whole, _) => *whole = value.clone(),
            }
        }
        Self::from_keys(&keys)
    }

    /// The keys in which `new` differs.
    #[doc(hidden)]
    pub fn changes_to(&self, new: &Self) -> Vec<Change> {
        let [before, after, from, to] = [self, new, &self.redacted(), &new.redacted()].map(Self::keys);
        let changed = Self::KEYS.iter().filter(|&key| before[key] != after[key]);
        changed.map(|&key| Change { key: key.into(), from: from[key].clone(), to: to[key].clone() }).collect()
    }

    fn keys(&self) -> Value {
        self.entries().into_iter().collect()
    }
}
