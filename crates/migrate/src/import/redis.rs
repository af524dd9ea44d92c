//! Redis counters by pattern, as the keys of one dense sequence.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use fahao_core::{Definition, Error, KeyPattern, Kind, Order, Result, System};
use fahao_engine::MAX_KEY_BYTES;
use fahao_engine::grants::FenceOwner;

use super::{Plan, RedisCounters, Step, Target, dated, with_margin};
use crate::connector::Connector;
use crate::counter::keys::{Keys, Value};
use crate::quoted;

const KEYS_AT_ONCE: usize = 500;
const KEYS_SHOWN: usize = 5;
const MAX_COMING: usize = 1_000_000;

impl<'a, T: Target> Plan<'a, T> {
    /// Adds a dense sequence that carries on each matching counter.
    pub async fn add_redis(&mut self, wanted: RedisCounters) -> Result<()> {
        let RedisCounters { url, pattern, name, margin, fence, ahead_days } = wanted;
        let (pattern, redis) =
            (KeyPattern::parse(&pattern)?, Keys::new(Arc::new(Connector::new(&url)?), System::Redis));
        let existing = self.existing(&name).await?.map(|spec| spec.definition().clone());
        let create = existing.is_none().then(|| Definition::sequence().order(Order::Dense));
        let mut definition = existing.or(create.clone()).unwrap_or_default();
        let (patterns, text) = (definition.redis_keys.get_or_insert_default(), pattern.to_string());
        if !patterns.contains(&text) {
            patterns.push(text.clone());
        }
        let unfit = |why: &str| Error::conflict(format!("\"{name}\" cannot answer for Redis keys: {why}"));
        let Kind::Sequence(sequence) = definition.compile().map_err(|error| unfit(error.detail()))?.kind
        else {
            return Err(unfit("it is not a sequence"));
        };
        self.check_unclaimed(&name, &pattern).await?;

        let (target, progress, shown) = (self.target, self.progress, quoted(&text));
        let found = redis.scan(&glob(&text), &|count| progress("reading keys", count, None)).await?;
        let others: Vec<_> = found.iter().filter(|(_, value)| value.is_none()).map(|(key, _)| key).collect();
        if !others.is_empty() {
            let sample: Vec<_> = others.iter().take(KEYS_SHOWN).map(quoted).collect();
            let (count, sample) = (others.len(), sample.join(", "));
            self.notes
                .push(format!("{count} matching keys hold no counter and are left out, such as {sample}."));
        }
        let has_fences = fence || found.values().flatten().any(|value| value.fenced);
        let owner = if has_fences { Some(target.fence_owner(&name).await?) } else { None };
        let now_ms = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as i64;
        let counters = found.iter().filter(|(_, value)| value.is_some()).map(|(key, _)| key.as_slice());
        let is_new = |key: &Vec<u8>| pattern.matches(key) && !found.contains_key(key);
        let coming: Vec<_> =
            dated::successors(counters, now_ms, ahead_days).filter(is_new).take(MAX_COMING + 1).collect();
        if fence && coming.len() > MAX_COMING {
            return Err(Error::invalid(format!(
                "over {MAX_COMING} dated keys would be fenced in advance: lower --ahead"
            )));
        }
        let (mut keys, mut floors) = (Vec::new(), Vec::new());
        for (key, value) in found.into_iter().filter_map(|(key, value)| Some((key, value?))) {
            if !(1..=MAX_KEY_BYTES).contains(&key.len()) {
                let key = quoted(key);
                return Err(Error::invalid(format!(
                    "the key {key} is not 1 to {MAX_KEY_BYTES} bytes: narrow the pattern"
                )));
            }
            if key == name.as_bytes() {
                return Err(Error::conflict(format!(
                    "INCR on the key \"{name}\" would draw from the generator's own counter, which starts afresh: \
                     choose another --name"
                )));
            }
            check_fence(owner.as_ref(), &key, value)?;
            floors.push(with_margin(&quoted(&key), value.last, margin, sequence.last)?);
            keys.push(key);
        }
        if keys.is_empty() {
            let address = &redis.connector.address;
            return Err(Error::invalid(format!(
                "no counter at {address} matches {shown}: check the pattern and the database's number"
            )));
        }
        let mut summary = format!("answer for {shown}: raise {} counters, skipping {margin}", keys.len());
        if fence {
            summary += ", and fence the old keys";
        } else {
            self.notes.push("The old keys stay usable: stop their writers first, or add --fence.".into());
        }
        for (key, floor) in keys.iter().zip(&floors).take(KEYS_SHOWN) {
            summary += &format!("\n    {} above {floor}", quoted(key));
        }
        if let Some(first) = coming.first() {
            let (count, first) = (coming.len(), quoted(first));
            self.notes.push(match fence {
                true => format!(
                    "Keys bear dates, so {count} that do not exist yet are fenced too, such as {first}. That covers \
                     {ahead_days} days, and no key with a new name: move every caller by then."
                ),
                false => format!("Keys bear dates, so a new one such as {first} would begin at 1 on both systems."),
            });
        }
        let existing = keys.len();
        keys.extend(coming.into_iter().filter(|_| fence));
        floors.resize(keys.len(), 0);
        self.steps.push(Step::new(&name, summary).creating(create).changing(async move {
            for coming in keys[existing..].chunks(KEYS_AT_ONCE) {
                redis.create(coming).await?;
            }
            let mut done = 0;
            for (keys, floors) in keys.chunks(KEYS_AT_ONCE).zip(floors.chunks(KEYS_AT_ONCE)) {
                let values =
                    redis.values(keys, owner.as_ref().filter(|_| fence).map(FenceOwner::number)).await?;
                for (key, value) in keys.iter().zip(&values).filter_map(|(key, value)| Some((key, (*value)?)))
                {
                    check_fence(owner.as_ref(), key, value)?;
                }
                let latest =
                    values.iter().map(|value| value.map_or(0, |value| value.last.saturating_add(margin)));
                let floors = floors.iter().zip(latest).map(|(&planned, latest)| planned.max(latest));
                // A key that was fenced at 0 never issued, and begins afresh here.
                let is_used = |value: &Option<Value>| !value.is_some_and(|it| it.fenced && it.last == 0);
                let raises =
                    keys.iter().map(Vec::as_slice).zip(floors).zip(&values).filter(|(_, it)| is_used(it));
                let raises: Vec<_> = raises.map(|(raise, _)| raise).collect();
                if !raises.is_empty() {
                    target.advance_keys(&name, &raises).await?;
                }
                done += raises.len();
                progress("raising counters", done, None);
            }
            // Last, so that `INCR` never reaches a counter that has not been raised.
            target.define(&name, &definition).await?;
            Ok(Some(format!("answers for {done} counters")))
        }));
        Ok(())
    }

    async fn check_unclaimed(&self, name: &str, pattern: &KeyPattern) -> Result<()> {
        let overlaps = |text: &String| KeyPattern::parse(text).is_ok_and(|other| other.overlaps(pattern));
        for (other, definition) in self.target.list().await?.into_iter().filter(|(other, _)| other != name) {
            // The server knows every generator's patterns, and refuses an overlap that cannot be seen from here.
            let patterns = definition.and_then(|definition| definition.redis_keys).unwrap_or_default();
            if pattern.matches(other.as_bytes()) || patterns.iter().any(overlaps) {
                return Err(Error::conflict(format!(
                    "the pattern would capture the name or the keys of \"{other}\": narrow it"
                )));
            }
        }
        Ok(())
    }
}

/// Refuses a key that another cluster or generator has fenced, and so carries on.
fn check_fence(owner: Option<&FenceOwner>, key: &[u8], value: Value) -> Result<()> {
    let Some(fence) = value.fence() else { return Ok(()) };
    let checked = owner.map_or_else(|| Err(Error::conflict("it was fenced meanwhile")), |it| it.check(fence));
    checked.map(drop).map_err(|error| error.about(quoted(key)))
}

/// A valid key pattern, as `SCAN` reads one.
fn glob(pattern: &str) -> Vec<u8> {
    let (mut glob, mut rest) = (Vec::new(), pattern.as_bytes());
    let hex = |digit: &u8| char::from(*digit).to_digit(16).unwrap_or(0) as u8;
    loop {
        let literal;
        (literal, rest) = match rest {
            [] => return glob,
            [b'*', rest @ ..] => (None, rest),
            [b'\\', b'x', high, low, rest @ ..] => (Some(hex(high) << 4 | hex(low)), rest),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (Some(*byte), rest),
        };
        match literal {
            Some(byte) => glob.extend([b'\\', byte]),
            None => glob.push(b'*'),
        }
    }
}
