//! From arguments to a command.

use std::ops::Range;

use fahao_core::{Date, Error, Result};

use crate::text::{id_count, quoted, whole_number};

/// The arguments of a command that have not been read yet.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a> {
    pub frame: &'a [u8],
    pub places: &'a [Range<usize>],
}

impl<'a> Iterator for Arguments<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        self.places.split_off_first().map(|place| &self.frame[place.clone()])
    }
}

pub(super) enum Command<'a> {
    Incr {
        key: &'a [u8],
        by: u32,
    },
    Next(Next<'a>),
    Decode {
        name: &'a [u8],
        id: &'a [u8],
    },
    Counter(Counter<'a>),
    Current(Next<'a>),
    #[cfg(feature = "lua")]
    Eval(Eval<'a>),
    #[cfg(feature = "lua")]
    Script(Arguments<'a>),
    Watch(Arguments<'a>),
    Unwatch,
    Multi,
    Exec,
    Discard,
    Quit,
    Hello(Arguments<'a>),
    Auth {
        secret: &'a [u8],
    },
    Chat(Chat<'a>),
}

#[derive(Default)]
pub(super) struct Next<'a> {
    pub name: &'a [u8],
    pub count: Option<u32>,
    pub key: Option<&'a [u8]>,
    pub fields: Vec<(&'a str, u64)>,
    pub idempotency_key: Option<&'a [u8]>,
    pub date: Option<Date>,
}

#[cfg(feature = "lua")]
pub(super) struct Eval<'a> {
    /// Its text, or its digest.
    pub script: &'a [u8],
    pub by_digest: bool,
    /// The number of keys, the keys, and the other arguments.
    pub rest: Arguments<'a>,
}

/// What reads or sets dense counters.
#[derive(Clone, Copy)]
pub(super) enum Counter<'a> {
    Get(&'a [u8]),
    GetInteger(&'a [u8]),
    GetMany(Arguments<'a>),
    Exists(Arguments<'a>),
    Set { key: &'a [u8], value: u64, if_absent: bool },
    SetNx { key: &'a [u8], value: u64 },
    Expire(&'a [u8]),
    Persist(&'a [u8]),
    Ttl(&'a [u8]),
    Type(&'a [u8]),
}

/// What clients say to be sure that they have reached a Redis.
pub(super) enum Chat<'a> {
    Ok,
    Ping,
    Echo(&'a [u8]),
    Info,
    Client(Arguments<'a>),
    Command(Arguments<'a>),
    Config(Arguments<'a>),
}

/// `word` in capitals, or nothing if it is longer than any keyword.
#[inline]
pub(super) fn keyword<'a>(word: &[u8], buffer: &'a mut [u8; 16]) -> &'a [u8] {
    let Some(keyword) = buffer.get_mut(..word.len()) else { return &[] };
    keyword.iter_mut().zip(word).for_each(|(upper, byte)| *upper = byte.to_ascii_uppercase());
    keyword
}

impl<'a> Command<'a> {
    #[inline]
    pub fn parse(mut rest: Arguments<'a>) -> Result<Self> {
        let name = rest.next().unwrap_or_default();
        let count = rest.places.len();
        let takes = |fits: bool, usage: &str| if fits { Ok(()) } else { Err(wrong_arguments(name, usage)) };
        let mut ahead = rest;
        let (first, second) = (ahead.next().unwrap_or_default(), ahead.next().unwrap_or_default());
        let counter = |fits, usage, counter| takes(fits, usage).map(|()| Self::Counter(counter));
        let chat = |fits, usage, chat| takes(fits, usage).map(|()| Self::Chat(chat));
        match keyword(name, &mut [0; 16]) {
            b"INCR" => takes(count == 1, "name").map(|()| Self::Incr { key: first, by: 1 }),
            b"INCRBY" => {
                takes(count == 2, "name n")?;
                match second {
                    // Counter code reads this way.
                    b"0" => Ok(Self::Counter(Counter::GetInteger(first))),
                    [b'-', ..] => Err(lowers(name)),
                    _ => Ok(Self::Incr { key: first, by: id_count("the increment", second)? }),
                }
            }
            b"NEXT" => Next::parse(rest).map(Self::Next),
            b"DECODE" => takes(count == 2, "name id").map(|()| Self::Decode { name: first, id: second }),
            b"GET" => counter(count == 1, "key", Counter::Get(first)),
            b"MGET" => counter(count >= 1, "key [key …]", Counter::GetMany(rest)),
            b"EXISTS" => counter(count >= 1, "key [key …]", Counter::Exists(rest)),
            b"SET" => {
                takes(count >= 2, "key value [NX] [EX seconds]")?;
                let (value, if_absent) = (counter_value(second)?, set_if_absent(ahead)?);
                Ok(Self::Counter(Counter::Set { key: first, value, if_absent }))
            }
            b"SETEX" | b"PSETEX" => {
                takes(count == 3, "key time value")?;
                let value = counter_value(ahead.next().unwrap_or_default())?;
                Ok(Self::Counter(Counter::Set { key: first, value, if_absent: false }))
            }
            b"SETNX" => {
                takes(count == 2, "key value")?;
                Ok(Self::Counter(Counter::SetNx { key: first, value: counter_value(second)? }))
            }
            b"EXPIRE" | b"PEXPIRE" | b"EXPIREAT" | b"PEXPIREAT" => {
                takes((2..=4).contains(&count), "key time")?;
                whole_number("the time", second.strip_prefix(b"-").unwrap_or(second))?;
                Ok(Self::Counter(Counter::Expire(first)))
            }
            b"PERSIST" => counter(count == 1, "key", Counter::Persist(first)),
            b"TTL" | b"PTTL" | b"EXPIRETIME" | b"PEXPIRETIME" => {
                counter(count == 1, "key", Counter::Ttl(first))
            }
            b"TYPE" => counter(count == 1, "key", Counter::Type(first)),
            b"CURRENT" => {
                let is_read =
                    |it: &Next| it.count.is_none() && it.fields.is_empty() && it.idempotency_key.is_none();
                let current = Next::parse(rest).ok().filter(is_read).map(Self::Current);
                current.ok_or_else(|| wrong_arguments(name, "name [KEY k] [DATE YYYY-MM-DD]"))
            }
            #[cfg(feature = "lua")]
            word @ (b"EVAL" | b"EVALSHA") => {
                takes(count >= 2, "script numkeys [key …] [argument …]")?;
                rest.next();
                Ok(Self::Eval(Eval { script: first, by_digest: word == b"EVALSHA", rest }))
            }
            #[cfg(feature = "lua")]
            b"SCRIPT" => takes(count >= 1, "subcommand").map(|()| Self::Script(rest)),
            #[cfg(not(feature = "lua"))]
            b"EVAL" | b"EVALSHA" | b"SCRIPT" => {
                Err(Error::invalid("this build has no scripting: build fahao with the feature `lua`"))
            }
            b"WATCH" => takes(count >= 1, "key [key …]").map(|()| Self::Watch(rest)),
            b"UNWATCH" => Ok(Self::Unwatch),
            b"MULTI" => Ok(Self::Multi),
            b"EXEC" => Ok(Self::Exec),
            b"DISCARD" => Ok(Self::Discard),
            b"QUIT" => Ok(Self::Quit),
            b"HELLO" => Ok(Self::Hello(rest)),
            b"AUTH" => {
                takes((1..=2).contains(&count), "[user] secret")?;
                Ok(Self::Auth { secret: if count == 1 { first } else { second } })
            }
            b"PING" => chat(count <= 1, "[text]", if count == 0 { Chat::Ping } else { Chat::Echo(first) }),
            b"ECHO" => chat(count == 1, "text", Chat::Echo(first)),
            b"SELECT" => chat(count == 1, "index", Chat::Ok),
            b"READWRITE" => Ok(Self::Chat(Chat::Ok)),
            b"INFO" => Ok(Self::Chat(Chat::Info)),
            b"CLIENT" => chat(count >= 1, "subcommand", Chat::Client(rest)),
            b"COMMAND" => Ok(Self::Chat(Chat::Command(rest))),
            b"CONFIG" => {
                chat(count >= 2 && first.eq_ignore_ascii_case(b"GET"), "GET name", Chat::Config(rest))
            }
            b"DEL" | b"UNLINK" | b"GETDEL" | b"GETSET" | b"DECR" | b"DECRBY" | b"FLUSHDB" | b"FLUSHALL"
            | b"RENAME" | b"RENAMENX" | b"MOVE" | b"SWAPDB" | b"RESTORE" => Err(lowers(name)),
            _ => Err(Error::invalid(format!(
                "unknown command {}: fahao issues with NEXT, INCR and INCRBY",
                quoted(name)
            ))),
        }
    }
}

impl<'a> Next<'a> {
    fn parse(mut rest: Arguments<'a>) -> Result<Self> {
        let usage =
            || wrong_arguments(b"NEXT", "name [COUNT n] [KEY k] [DATE d] [FIELD name value] [IDEMPOTENCY k]");
        let mut next = Self { name: rest.next().ok_or_else(usage)?, ..Self::default() };
        while let Some(option) = rest.next() {
            let value = rest.next().ok_or_else(usage)?;
            match keyword(option, &mut [0; 16]) {
                b"COUNT" if next.count.is_none() => next.count = Some(id_count("COUNT", value)?),
                b"KEY" if next.key.is_none() => next.key = Some(value),
                b"IDEMPOTENCY" if next.idempotency_key.is_none() => next.idempotency_key = Some(value),
                b"DATE" if next.date.is_none() => next.date = Some(String::from_utf8_lossy(value).parse()?),
                b"FIELD" => {
                    let name = str::from_utf8(value).map_err(|_| usage())?;
                    next.fields
                        .push((name, whole_number("a field's value", rest.next().ok_or_else(usage)?)?));
                }
                _ => return Err(usage()),
            }
        }
        Ok(next)
    }
}

fn counter_value(text: &[u8]) -> Result<u64> {
    whole_number("a counter's value", text)
}

/// Reads the options of `SET`. An expiry is accepted and has no effect.
fn set_if_absent(mut options: Arguments) -> Result<bool> {
    let mut if_absent = false;
    while let Some(option) = options.next() {
        match keyword(option, &mut [0; 16]) {
            b"NX" => if_absent = true,
            b"KEEPTTL" => {}
            b"EX" | b"PX" | b"EXAT" | b"PXAT" => {
                _ = whole_number("the time", options.next().unwrap_or_default())?
            }
            _ => return Err(Error::invalid(format!("SET takes NX and an expiry, not {}", quoted(option)))),
        }
    }
    Ok(if_absent)
}

#[cold]
fn wrong_arguments(name: &[u8], usage: &str) -> Error {
    let name = String::from_utf8_lossy(name).to_uppercase();
    Error::invalid(format!("wrong number or kind of arguments: write {name} {usage}"))
}

#[cold]
fn lowers(name: &[u8]) -> Error {
    let name = String::from_utf8_lossy(name).to_uppercase();
    Error::conflict(format!(
        "{name} is refused: lowering or dropping a counter would repeat IDs. Use a new key only if its numbers \
         may equal this one's"
    ))
}
