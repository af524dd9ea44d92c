//! Counters in Redis: plain keys, and CosId's. Each holds the last number that was taken.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use fahao_core::{Error, MAX_ID, Result, System};
use fahao_drivers::redis::Session;
use fahao_engine::grants::Fence;
use redis::{Cmd, FromRedisValue, cmd};

use super::{Counter, FENCE, fenced_error, no_room_error};
use crate::connector::Connector;
use crate::connector::redis::redis_error;
use crate::quoted;

const MAX_KEYS: usize = 5_000_000;
const COSID_KEY: (&str, &str) = ("cosid:{", "}.adder");

/// `INCRBY` alone would start a lost key from zero. Values go as text, since Lua rounds large numbers.
const TAKE: &str = "
    local ttl = redis.call('PTTL', KEYS[1])
    if ttl == -2 then return {'missing', ''} end
    if ttl >= 0 then return {'expires', ''} end
    if redis.call('TYPE', KEYS[1]).ok ~= 'string' then return {'refused', ''} end
    local old = redis.call('GET', KEYS[1])
    if not string.match(old, '^%d+$') then return {'refused', string.sub(old, 1, 64)} end
    local added = redis.pcall('INCRBY', KEYS[1], ARGV[1])
    if type(added) == 'table' then
        if string.find(added.err, 'overflow') then return {'full', ''} end
        return added
    end
    return {'taken', old}";

/// Returns each key's value. Given a prefix and a suffix, it fences: the key stays, so nothing can create it afresh, and
/// holds text, which `INCR` refuses.
const READ_OR_FENCE: &str = "
    local values = {}
    for index, key in ipairs(KEYS) do
        values[index] = redis.call('TYPE', key).ok == 'string' and string.sub(redis.call('GET', key), 1, 64)
        if ARGV[1] and values[index] and string.match(values[index], '^%d+$') then
            redis.call('SET', key, ARGV[1] .. values[index] .. ARGV[2])
        end
    end
    return values";

/// What a counter's key holds.
#[derive(Clone, Copy)]
pub(crate) struct Value {
    pub last: u64,
    pub fenced: bool,
    /// Who fenced it, unless that was a version that did not say.
    owner: Option<u64>,
}

impl Value {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?;
        let fence = text.strip_prefix(FENCE);
        let (digits, owner) = fence.map_or((text, ""), |fence| fence.split_once(':').unwrap_or((fence, "")));
        let last = digits.parse().ok().filter(|&last| last <= MAX_ID && !digits.starts_with('+'))?;
        Some(Self { last, fenced: fence.is_some(), owner: owner.parse().ok() })
    }

    pub fn fence(self) -> Option<Fence> {
        self.fenced.then_some(Fence { next: self.last + 1, owner: self.owner })
    }
}

#[derive(Clone)]
pub(crate) struct Keys {
    pub connector: Arc<Connector<Session>>,
    system: System,
}

impl Keys {
    pub fn new(connector: Arc<Connector<Session>>, system: System) -> Self {
        Self { connector, system }
    }

    pub fn key_of(&self, tag: &str) -> Vec<u8> {
        let (before, after) = if self.system == System::Cosid { COSID_KEY } else { ("", "") };
        [before, tag, after].concat().into_bytes()
    }

    async fn run<T: FromRedisValue + Send>(&self, command: &Cmd) -> Result<T> {
        self.run_on(&mut None, command).await
    }

    async fn run_on<T: FromRedisValue + Send>(&self, kept: &mut Option<Session>, command: &Cmd) -> Result<T> {
        let work = |mut session: Session| async move {
            let reply = command.query_async(&mut session.link.connection).await.map_err(redis_error)?;
            session.check_not_deposed().await?;
            Ok((session, reply))
        };
        self.connector.call_on(kept, work).await
    }

    pub async fn check_rights(&self) -> Result<()> {
        self.run::<()>(cmd("EVAL").arg("return 1").arg(0)).await
    }

    fn not_a_counter(&self, key: &[u8]) -> Error {
        Error::conflict(format!(
            "{}: the key {} is missing or holds no counter: correct the source's `key`, \
             or set the key above every number issued",
            self.connector.address,
            quoted(key)
        ))
    }

    pub async fn take(&self, key: &[u8], span: u64) -> Result<Range<u64>> {
        let (outcome, old): (String, Vec<u8>) =
            self.run(cmd("EVAL").arg(TAKE).arg(1).arg(key).arg(span)).await?;
        match (outcome.as_str(), Value::parse(&old)) {
            ("taken", Some(Value { last, .. })) => Ok(last + 1..last + 1 + span),
            ("full", _) => Err(no_room_error(key)),
            ("expires", _) => Err(Error::conflict(format!(
                "the source counter {} expires, and would then start again: PERSIST it",
                quoted(key)
            ))),
            (_, Some(Value { fenced: true, .. })) => Err(fenced_error(key)),
            _ => Err(self.not_a_counter(key)),
        }
    }

    /// The value of each key that holds a counter. Given an `owner`, it fences them in that name.
    pub async fn values(&self, keys: &[Vec<u8>], owner: Option<u64>) -> Result<Vec<Option<Value>>> {
        self.values_on(&mut None, keys, owner).await
    }

    async fn values_on(
        &self,
        kept: &mut Option<Session>,
        keys: &[Vec<u8>],
        owner: Option<u64>,
    ) -> Result<Vec<Option<Value>>> {
        let mut script = cmd("EVAL");
        script
            .arg(READ_OR_FENCE)
            .arg(keys.len())
            .arg(keys)
            .arg(owner.map(|owner| (FENCE, format!(":{owner}"))));
        let values: Vec<Option<Vec<u8>>> = self.run_on(kept, &script).await?;
        // The script answers with what it found, so a key that was not fenced has just been.
        let fenced = |value: Value| match owner {
            Some(_) if !value.fenced => Value { fenced: true, owner, ..value },
            _ => value,
        };
        Ok(values.iter().map(|value| Value::parse(value.as_deref()?).map(fenced)).collect())
    }

    /// Makes each key that does not exist a counter at 0, which can then be fenced.
    pub async fn create(&self, keys: &[Vec<u8>]) -> Result<()> {
        const CREATE: &str = "for _, key in ipairs(KEYS) do redis.call('SETNX', key, 0) end";
        self.run(cmd("EVAL").arg(CREATE).arg(keys.len()).arg(keys)).await
    }

    pub async fn fence_one(&self, key: Vec<u8>, owner: u64) -> Result<Fence> {
        let value = self.values(std::slice::from_ref(&key), Some(owner)).await?.pop().flatten();
        value.and_then(Value::fence).ok_or_else(|| self.not_a_counter(&key))
    }

    /// Every key that matches `glob`, with its value if it is a counter. `progress` hears how many so far.
    pub async fn scan(
        &self,
        glob: &[u8],
        progress: &(dyn Fn(usize) + Sync),
    ) -> Result<BTreeMap<Vec<u8>, Option<Value>>> {
        let (mut found, mut cursor) = (BTreeMap::new(), 0);
        // A cursor means nothing to another server, which would skip keys in silence.
        let mut session = None;
        loop {
            let mut scan = cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(glob).arg("COUNT").arg(1000);
            let (next, keys): (u64, Vec<Vec<u8>>) = self.run_on(&mut session, &scan).await?;
            if !keys.is_empty() {
                let values = self.values_on(&mut session, &keys, None).await?;
                found.extend(keys.into_iter().zip(values));
            }
            progress(found.len());
            if found.len() > MAX_KEYS {
                return Err(Error::invalid(format!(
                    "over {MAX_KEYS} keys match: import narrower patterns in turn"
                )));
            }
            if next == 0 {
                return Ok(found);
            }
            cursor = next;
        }
    }

    pub async fn list(&self) -> Result<Vec<Counter>> {
        if self.system != System::Cosid {
            return Err(Error::invalid(
                "a Redis has no table of tags: name each key in a generator's `source`",
            ));
        }
        let counter = |(key, value): (Vec<u8>, Option<Value>)| {
            let tag = str::from_utf8(&key).ok()?.strip_prefix(COSID_KEY.0)?.strip_suffix(COSID_KEY.1)?.into();
            let Value { last, fenced, .. } = value?;
            let (next, stored) = (last + 1, last.into());
            Some(Counter { tag, next, stored, fenced, step: None, updated: None, delta: 1, remainder: 0 })
        };
        Ok(self.scan(&self.key_of("*"), &|_| {}).await?.into_iter().filter_map(counter).collect())
    }
}
