//! Redis. A namespace is one hash, so scanning it never walks other keys; a commit is one script.

mod replication;
mod sentinel;
mod session;

use std::collections::HashMap;

use fahao_store::{Key, Op, Page, Probe, Record, StoreError, async_trait};
use redis::{FromRedisValue, Pipeline, Value, cmd, pipe};
use replication::Info;
use sentinel::Sentinels;
pub use session::{RedisConnection, Refusal, Session, connect, explain, field, parse, require_primary};

use crate::remote::directory::{Directory, Listed};
use crate::remote::packed::{pack, unpack};
use crate::remote::{Address, Connection, Endpoint, Verdict, failure};

/// Sent whole each time: a cached script can be flushed, and then needs a second round trip.
const COMMIT: &str = include_str!("commit.lua");
const FULL: &str = "Redis has reached maxmemory, and takes no new idempotency key or dense key until old keys expire: \
    raise maxmemory, or shorten idempotency_ttl. Do not let it evict or flush fahao's keys";
const PAGE_RECORDS: usize = 512;

pub(crate) struct Redis {
    link: RedisConnection,
    prefix: String,
}

fn convert<T: FromRedisValue>(value: Value) -> Result<T, StoreError> {
    T::from_redis_value(value).map_err(|_| failure::foreign())
}

fn prefix(address: &Address) -> String {
    address.option("prefix").unwrap_or("fahao").into()
}

fn hash(prefix: &str, namespace: &str) -> String {
    format!("{prefix}:{namespace}")
}

/// The settings that may lose an acknowledged write, and those of `more` that differ from the value given.
async fn risks(link: &mut RedisConnection, more: &[(&str, &str)]) -> Result<Vec<String>, StoreError> {
    let mut commands = pipe();
    for pattern in ["*append*", "maxmemory*"].into_iter().chain(more.iter().map(|(name, _)| *name)) {
        commands.cmd("CONFIG").arg("GET").arg(pattern);
    }
    let settings = match commands.query_async::<Vec<HashMap<String, String>>>(&mut link.connection).await {
        Ok(settings) => HashMap::<_, _>::from_iter(settings.into_iter().flatten()),
        Err(error) if error.is_io_error() || error.is_unrecoverable_error() || is_busy(&error) => {
            return Err(explain(error));
        }
        Err(_) => return Ok(vec!["Redis's durability settings cannot be read: allow CONFIG GET".into()]),
    };
    let setting = |name: &str| settings.get(name).map_or("hidden", String::as_str);
    let wanted = [("appendonly", "yes"), ("appendfsync", "always"), ("no-appendfsync-on-rewrite", "no")];
    let mut risks: Vec<_> = (wanted.iter().chain(more).filter(|(name, value)| setting(name) != *value))
        .map(|(name, value)| format!("Redis has {name} {}: set it to {value}", setting(name)))
        .collect();
    // The volatile policies evict only keys that expire, and fahao's never do.
    let policy = setting("maxmemory-policy");
    if policy != "noeviction" && !policy.starts_with("volatile-") {
        risks.push(format!(
            "Redis has maxmemory-policy {policy}, which can evict counters: set it to noeviction"
        ));
    }
    Ok(risks)
}

/// Callers can add idempotency keys and dense keys without end. All else is let into a full Redis, or no node could
/// report, start, or sweep the keys that have expired.
fn grows_without_bound(op: &Op) -> bool {
    matches!(op, Op::Create(key, _) if ["replies/", "dense/"].iter().any(|family| key.namespace.starts_with(family)))
}

/// Whether the server refused only because it is loading its data or running a long script.
fn is_busy(error: &redis::RedisError) -> bool {
    let text = error.to_string().to_ascii_lowercase();
    text.contains("loading") || text.contains("busy")
}

impl Redis {
    fn hash(&self, namespace: &str) -> String {
        hash(&self.prefix, namespace)
    }

    /// A primary can be demoted under a live connection, so every query also asks whether it has been.
    async fn query(&mut self, commands: &mut Pipeline) -> Result<Vec<Value>, StoreError> {
        let replies = commands.cmd("INFO").arg("replication").query_async(&mut self.link.connection).await;
        let mut replies: Vec<Value> = replies.map_err(explain)?;
        require_primary(&convert::<String>(replies.pop().unwrap_or(Value::Nil))?)?;
        Ok(replies)
    }
}

#[async_trait]
impl Connection for Redis {
    const MAX_OPS: usize = 512;

    fn parse(url: &str) -> Result<Address, StoreError> {
        session::parse_with(url, &["prefix", "replicas", "sentinel", "sentinel_user", "sentinel_password"])
    }

    fn directory(address: &Address) -> Box<dyn Directory> {
        match Sentinels::new(address) {
            Some(sentinels) => Box::new(sentinels),
            None => Box::new(Listed::new(address)),
        }
    }

    async fn connect(address: &Address, endpoint: &Endpoint) -> Result<Self, StoreError> {
        Ok(Self { link: session::connect_to(address, endpoint).await?, prefix: prefix(address) })
    }

    async fn read(&mut self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        let mut commands = pipe();
        for key in keys {
            commands.cmd("HGET").arg(self.hash(&key.namespace)).arg(&key.name);
        }
        let replies = self.query(&mut commands).await?.into_iter();
        replies.map(|reply| convert::<Option<Vec<u8>>>(reply)?.as_deref().map(unpack).transpose()).collect()
    }

    async fn scan(&mut self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        let mut command = pipe();
        command
            .cmd("HSCAN")
            .arg(self.hash(namespace))
            .arg(cursor.unwrap_or(b"0"))
            .arg("COUNT")
            .arg(PAGE_RECORDS);
        let reply = self.query(&mut command).await?.pop().unwrap_or(Value::Nil);
        let (next, entries): (Vec<u8>, Vec<(Vec<u8>, Vec<u8>)>) = convert(reply)?;
        let records = entries.into_iter().map(|(name, packed)| Ok((name, unpack(&packed)?)));
        Ok(Page {
            records: records.collect::<Result<_, StoreError>>()?,
            next: (next != b"0").then_some(next),
        })
    }

    async fn commit(&mut self, ops: &[Op]) -> Result<Verdict, StoreError> {
        let mut script = cmd("EVAL");
        script.arg(COMMIT).arg(ops.len());
        for op in ops {
            script.arg(self.hash(&op.key().namespace));
        }
        for op in ops {
            let expected = op.expected().map(|token| token.0.to_be_bytes().to_vec()).unwrap_or_default();
            let new =
                if let Op::Delete(..) = op { b"-".into() } else { op.record().map(pack).unwrap_or_default() };
            script.arg(&op.key().name).arg(expected).arg(new);
        }
        script.arg(!ops.iter().any(grows_without_bound));
        // Hosted services refuse `INFO` inside a script.
        let mut commands = pipe();
        commands.add_command(script).cmd("INFO").arg("replication");
        match commands.query_async::<(bool, String)>(&mut self.link.connection).await {
            Ok((holds, info)) => {
                require_primary(&info).map(|()| if holds { Verdict::Committed } else { Verdict::Conflict })
            }
            Err(error) if Refusal::of(&error) == Some(Refusal::Full) => Ok(Verdict::Full(FULL)),
            Err(error) => Err(explain(error)),
        }
    }

    async fn probe(&mut self) -> Result<Probe, StoreError> {
        let replies = pipe().cmd("TIME").cmd("INFO").query_async(&mut self.link.connection).await;
        let ((seconds, micros), info): ((i64, i64), String) = replies.map_err(explain)?;
        require_primary(&info)?;
        let (unix_ms, info) = (Some(seconds * 1000 + micros / 1000), Info::new(&info));
        Ok(Probe { unix_ms, server: info.server(), place: None, replication: info.replication() })
    }

    async fn risks(&mut self) -> Result<Vec<String>, StoreError> {
        risks(&mut self.link, &[]).await
    }
}
