//! A reply as a value, for the commands that run inside a transaction.

use fahao_core::{Error, Result};

use super::command::{Chat, Command, Counter};
use super::output::Output;
use crate::service::Keys;
use crate::text::quoted;

pub(super) enum Value {
    Null,
    Integer(i64),
    /// A counter's number as text.
    Number(u64),
    Bulk(Vec<u8>),
    Status(Vec<u8>),
    Refusal(Error),
    /// An error in a script's own words.
    #[cfg(feature = "lua")]
    Failure(Vec<u8>),
    Array(Vec<Value>),
}

impl Output {
    pub(super) fn value(&mut self, value: &Value) {
        let mut line = |marker, text: &[u8]| {
            self.bytes.push(marker);
            self.bytes.extend(text.iter().map(|&byte| if byte.is_ascii_control() { b' ' } else { byte }));
            self.raw(b"\r\n");
        };
        match value {
            Value::Status(text) => line(b'+', text),
            #[cfg(feature = "lua")]
            Value::Failure(text) => line(b'-', text),
            Value::Null => self.null(),
            Value::Integer(number @ 0..) => self.id(number.unsigned_abs()),
            Value::Integer(number) => self.integer(*number),
            Value::Number(number) => self.bulk(itoa::Buffer::new().format(*number)),
            Value::Bulk(text) => self.bulk(text),
            Value::Refusal(error) => self.error(error),
            Value::Array(values) => {
                self.array(values.len());
                values.iter().for_each(|value| self.value(value));
            }
        }
    }
}

/// The keys that `command` names, or an error if it cannot be part of a transaction.
pub(super) fn keys_of<'a>(command: &Command<'a>) -> Result<Vec<&'a [u8]>> {
    use Counter::{Exists, Expire, Get, GetInteger, GetMany, Persist, Set, SetNx, Ttl, Type};
    Ok(match *command {
        Command::Incr { key, .. } | Command::Counter(Set { key, .. } | SetNx { key, .. }) => vec![key],
        Command::Counter(Get(key) | GetInteger(key) | Expire(key) | Persist(key) | Ttl(key) | Type(key)) => {
            vec![key]
        }
        Command::Counter(GetMany(keys) | Exists(keys)) => keys.collect(),
        Command::Chat(Chat::Ping | Chat::Echo(_) | Chat::Ok) | Command::Unwatch => Vec::new(),
        _ => return Err(out_of_place()),
    })
}

fn out_of_place() -> Error {
    Error::invalid(
        "a script, or a MULTI after WATCH, may hold only commands on counters, such as INCR, GET and SET",
    )
}

/// Runs one command on declared keys. The first `guarded` of them may be set to what they hold.
///
/// A command's own failure is a value. An error means that the transaction must not go on.
pub(super) fn run(keys: &mut Keys, guarded: usize, command: Command) -> Result<Value> {
    let place = |keys: &Keys, key: &[u8]| {
        keys.names().iter().position(|name| name == key).ok_or_else(|| {
            Error::invalid(format!("the key {} was not declared; pass it to the script in KEYS", quoted(key)))
        })
    };
    let last = |keys: &Keys, key: &[u8]| Ok::<_, Error>(keys.standing(place(keys, key)?)?.1);
    let number = |last: Option<u64>| last.map_or(Value::Null, Value::Number);
    let (ok, integer) = (|| Value::Status(b"OK".into()), |number: u64| Value::Integer(number.cast_signed()));
    let counter = match command {
        Command::Incr { key, by } => {
            return Ok(keys.add(place(keys, key)?, by).map_or_else(Value::Refusal, integer));
        }
        Command::Counter(counter) => counter,
        Command::Chat(Chat::Ping) => return Ok(Value::Status(b"PONG".into())),
        Command::Chat(Chat::Echo(text)) => return Ok(Value::Bulk(text.into())),
        Command::Chat(Chat::Ok) | Command::Unwatch => return Ok(ok()),
        _ => return Err(out_of_place()),
    };
    let value = match counter {
        Counter::Get(key) => Ok(number(last(keys, key)?)),
        Counter::GetInteger(key) => Ok(integer(last(keys, key)?.unwrap_or(0))),
        Counter::GetMany(all) => {
            Ok(Value::Array(all.map(|key| last(keys, key).map(number)).collect::<Result<_>>()?))
        }
        Counter::Exists(all) => {
            Ok(integer(all.map(|key| Ok(u64::from(last(keys, key)?.is_some()))).sum::<Result<_>>()?))
        }
        Counter::Set { key, value, if_absent: false } => {
            let index = place(keys, key)?;
            keys.set(index, value, index < guarded).map(|()| ok())
        }
        Counter::Set { key, value, .. } => {
            keys.set_if_absent(place(keys, key)?, value).map(|is_set| if is_set { ok() } else { Value::Null })
        }
        Counter::SetNx { key, value } => {
            keys.set_if_absent(place(keys, key)?, value).map(|it| integer(it.into()))
        }
        Counter::Expire(key) => Ok(integer(last(keys, key)?.is_some().into())),
        Counter::Persist(key) => Ok(last(keys, key).map(|_| integer(0))?),
        Counter::Ttl(key) => Ok(Value::Integer(if last(keys, key)?.is_some() { -1 } else { -2 })),
        Counter::Type(key) => {
            Ok(Value::Status(if last(keys, key)?.is_some() { "string" } else { "none" }.into()))
        }
    };
    Ok(value.unwrap_or_else(Value::Refusal))
}
