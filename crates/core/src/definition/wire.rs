//! Definitions to and from TOML and JSON.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, Serializer};
use serde_json::{Map, Value};

use super::{Definition, KindName, Order, Reset, Scramble, Unique};
use crate::words::{about, quoted, unknown};
use crate::{Error, Result, Source, System, format_duration, js_safe, parse_duration, reason};

/// How the value of one key is read and written.
trait Wire: Sized {
    fn read(value: &Value) -> Result<Self>;
    fn write(&self) -> Value;
}

macro_rules! keys {
    ($($key:ident)+) => {
        impl Definition {
            /// Every key that a definition may have.
            pub const KEYS: &'static [&'static str] = &["kind", $(stringify!($key)),+];

            /// The keys that are set, in the order in which they are written.
            pub(crate) fn entries(&self) -> Vec<(&'static str, Value)> {
                let mut entries = vec![("kind", self.kind.write())];
                $(entries.extend(self.$key.as_ref().map(|value| (stringify!($key), value.write())));)+
                entries
            }

            fn read_key(&mut self, key: &str, value: &Value) -> Result<()> {
                match key {
                    "kind" => self.kind = optional(key, value)?.unwrap_or_default(),
                    $(stringify!($key) => self.$key = optional(key, value)?,)+
                    _ => return Err(unknown("key", key, Self::KEYS)),
                }
                Ok(())
            }
        }
    };
}

keys! {
    layout epoch tick workers max_workers max_drift order lease keyed sections max_keys start increment max reset
    timezone redis_keys format scramble scramble_key_file version outage_budget idempotency_ttl source
    period_start unique backdate prefix
}

fn optional<T: Wire>(key: &str, value: &Value) -> Result<Option<T>> {
    if value.is_null() { Ok(None) } else { T::read(value).map(Some).map_err(about(key)) }
}

impl Definition {
    /// Reads the keys of a JSON object. Unlike deserializing, it keeps the reason for a refusal.
    #[doc(hidden)]
    pub fn from_keys(keys: &Map<String, Value>) -> Result<Self> {
        let mut definition = Self::default();
        keys.iter().try_for_each(|(key, value)| definition.read_key(key, value))?;
        Ok(definition)
    }
}

impl Serialize for Definition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.entries())
    }
}

impl<'de> Deserialize<'de> for Definition {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(DefinitionVisitor)
    }
}

struct DefinitionVisitor;

impl<'de> Visitor<'de> for DefinitionVisitor {
    type Value = Definition;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a generator's definition, such as {\"kind\": \"sequence\"}")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Definition, A::Error> {
        let mut definition = Definition::default();
        let mut seen = Vec::new();
        while let Some((key, value)) = map.next_entry::<String, Value>()? {
            if seen.contains(&key) {
                return Err(de::Error::custom(format!("`{key}` is given twice: keep one")));
            }
            definition.read_key(&key, &value).map_err(de::Error::custom)?;
            seen.push(key);
        }
        Ok(definition)
    }
}

impl Wire for String {
    fn read(value: &Value) -> Result<Self> {
        // This is how the `toml` crate hands over a date that was written without quotes.
        match value.get("$__toml_private_datetime").unwrap_or(value) {
            Value::String(text) => Ok(text.clone()),
            Value::Number(number) => Ok(number.to_string()),
            Value::Bool(flag) => Ok(flag.to_string()),
            _ => Err(Error::invalid(reason!(
                not_one_value,
                "expected one value in quotes, not a list or a table"
            ))),
        }
    }

    fn write(&self) -> Value {
        self.as_str().into()
    }
}

macro_rules! integers {
    ($($type:ty)+) => {$(
        impl Wire for $type {
            fn read(value: &Value) -> Result<Self> {
                let text = String::read(value)?;
                text.trim().parse().map_err(|_| {
                    Error::invalid(reason!(
                        bad_integer,
                        "{text} is negative, too large or not a whole number",
                        text = quoted(&text)
                    ))
                })
            }

            fn write(&self) -> Value {
                js_safe(u64::from(*self))
            }
        }
    )+};
}
integers!(u8 u32 u64);

macro_rules! words {
    ($($type:ty)+) => {$(
        impl Wire for $type {
            fn read(value: &Value) -> Result<Self> {
                String::read(value)?.parse()
            }

            fn write(&self) -> Value {
                match self.as_str() {
                    "true" => true.into(),
                    "false" => false.into(),
                    word => word.into(),
                }
            }
        }
    )+};
}
words!(KindName Order Reset Scramble System Unique);

impl Wire for bool {
    fn read(value: &Value) -> Result<Self> {
        let text = String::read(value)?;
        text.parse().map_err(|_| {
            Error::invalid(reason!(bad_boolean, "expected true or false, not {text}", text = quoted(&text)))
        })
    }

    fn write(&self) -> Value {
        (*self).into()
    }
}

impl Wire for Duration {
    fn read(value: &Value) -> Result<Self> {
        parse_duration(&String::read(value)?)
    }

    fn write(&self) -> Value {
        format_duration(*self).into()
    }
}

impl Wire for PathBuf {
    fn read(value: &Value) -> Result<Self> {
        String::read(value).map(Self::from)
    }

    fn write(&self) -> Value {
        self.to_string_lossy().into()
    }
}

impl Wire for Vec<String> {
    fn read(value: &Value) -> Result<Self> {
        let items = value
            .as_array()
            .ok_or_else(|| Error::invalid(reason!(not_a_list, "expected a list, such as [\"order:*\"]")))?;
        items.iter().map(String::read).collect()
    }

    fn write(&self) -> Value {
        self.as_slice().into()
    }
}

impl Wire for Source {
    fn read(value: &Value) -> Result<Self> {
        const KEYS: [&str; 4] = ["type", "url", "key", "table"];
        let incomplete =
            || Error::invalid(reason!(source_incomplete, "expected a table with `type`, `url` and `key`"));
        let table = value.as_object().ok_or_else(incomplete)?;
        if let Some(key) = table.keys().find(|key| !KEYS.contains(&key.as_str())) {
            return Err(unknown("key", key, &KEYS));
        }
        let system = optional("type", &value["type"])?.ok_or_else(incomplete)?;
        let url: String = optional("url", &value["url"])?.ok_or_else(incomplete)?;
        let key: String = optional("key", &value["key"])?.ok_or_else(incomplete)?;
        Ok(Self { table: optional("table", &value["table"])?, ..Self::new(system, url, key) })
    }

    fn write(&self) -> Value {
        let required = [("type", self.system.write()), ("url", self.url.write()), ("key", self.key.write())];
        let entries = required.into_iter().chain(self.table.as_ref().map(|table| ("table", table.write())));
        entries.map(|(key, value)| (key.to_owned(), value)).collect::<Map<_, _>>().into()
    }
}

macro_rules! serde_by_wire {
    ($($type:ty)+) => {$(
        impl Serialize for $type {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.write().serialize(serializer)
            }
        }

        impl<'de> Deserialize<'de> for $type {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Self::read(&Value::deserialize(deserializer)?).map_err(de::Error::custom)
            }
        }
    )+};
}
serde_by_wire!(KindName Order Reset Scramble System Source Unique);
