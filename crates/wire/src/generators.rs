//! The documents that show and change generators.

use std::collections::BTreeMap;

use fahao_core::{Change, Definition, Error, Explanation, Reason, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Number;

/// A definition in a reply. A newer server's may hold a key or a value that this version does not know, and
/// that must not spoil the rest of the reply.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum AnyDefinition {
    /// Every key and value is known.
    Known(Box<Definition>),
    /// As the server wrote it.
    Unknown(Value),
}

impl AnyDefinition {
    /// The definition of the generator `name`, or what this version does not understand in it.
    pub fn understood(self, name: &str) -> Result<Definition> {
        match self {
            Self::Known(definition) => Ok(*definition),
            Self::Unknown(value) => Definition::deserialize(value).map_err(|why| {
                Error::conflict(format!(
                    "this version of fahao does not understand the definition of \"{name}\": use one as new as \
                     the server ({why})"
                ))
            }),
        }
    }
}

impl From<Definition> for AnyDefinition {
    fn from(definition: Definition) -> Self {
        Self::Known(Box::new(definition))
    }
}

/// The reply to `GET`, `PUT` and `PATCH /v1/generators/{name}`, and to `POST /v1/generators/{name}/plan`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Described {
    /// The generator's name.
    pub name: String,
    /// Its definition, with every default filled in and no password.
    pub definition: AnyDefinition,
    /// Changes with the definition. An edit that gives it as `?revision=` is refused if another came first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// After narrowing `increment`: the site that takes over the freed numbers must start above this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mark: Option<Number>,
    /// After narrowing `workers`: the site that takes over the freed numbers must not issue before this time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ceiling_ms: Option<i64>,
    /// Of an edit or a plan: whether the generator is new, or was deleted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created: Option<bool>,
    /// Of an edit or a plan: the keys that differ from the name's earlier definition.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changes: Option<Vec<Change>>,
    /// Of an edit or a plan: what is valid, and probably not meant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warnings: Option<Vec<String>>,
    /// The same, with their codes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning_reasons: Option<Vec<Reason>>,
}

/// The reply to `GET /v1/generators`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listed {
    /// The generators, in order of name.
    pub generators: Vec<Described>,
    /// Those that the node cannot read. They are listed apart, because older clients need a definition in every
    /// entry of `generators`, and any that was made up would be believed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub refused: Vec<Refused>,
    /// The names of the cluster that they belong to, as its status gives them. An import signs its fences with these.
    #[serde(default)]
    pub cluster: Vec<String>,
    /// Which site the node is of, once the cluster has been split.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
}

/// A generator whose record is damaged, or was written by a newer version than the node's.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Refused {
    /// The generator's name.
    pub name: String,
    /// The cause and the cure.
    pub refusal: String,
    /// The same, with its code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal_reason: Option<Reason>,
}

/// The reply to `POST /v1/preview`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Preview {
    /// Always false.
    pub issued: bool,
    /// The definition, with every default filled in and no password.
    pub definition: AnyDefinition,
    /// What a snowflake's layout can hold.
    pub explanation: Option<Explanation>,
    /// IDs of the right shape.
    pub samples: Vec<String>,
    /// What is valid, and probably not meant.
    #[serde(default)]
    pub warnings: Vec<String>,
    /// The same, with their codes.
    #[serde(default)]
    pub warning_reasons: Vec<Reason>,
}

/// The body of `POST /v1/generators/{name}/advance`: either `above`, or the floors of many keys.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Advance {
    /// The highest number that is taken.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub above: Option<Number>,
    /// The counter of a dense sequence that `above` is for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// The highest number that is taken, for each of many counters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<BTreeMap<String, Number>>,
    /// The same, for keys that are not text, in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys_hex: Option<BTreeMap<String, Number>>,
}

/// The reply to [`Advance`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Advanced {
    /// The generator's name.
    pub name: String,
    /// How many of the keys were below their new floor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub raised: Option<usize>,
    /// Why the floor may not do what the caller expects.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// The same, with its code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning_reason: Option<Reason>,
}

/// The reply to `POST /v1/generators/{name}/detach`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Detached {
    /// The generator's name.
    pub name: String,
    /// The first number after the source's counter.
    pub first: Number,
}
