//! Idempotency keys: how a request is known again, and how its reply is removed once it has expired.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use fahao_core::Result;
use fahao_store::{Key, Record, Token};

use super::request::Request;
use crate::protocol::batch::{IdempotencyKey, Reply, ReportedTime};
use crate::protocol::{format, keys};
use crate::storage::{Storage, StoredGenerator};

/// When each node's report was first read, in elapsed time.
type FirstSeen = HashMap<Token, u64>;

pub(super) fn key_of(request: &Request) -> Option<IdempotencyKey> {
    let key = request.idempotency_key?.to_vec();
    let mut fields: Vec<_> = request.fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
    fields.sort();
    let counter = request.key.unwrap_or_default().escape_ascii();
    let date = request.date.map_or(String::new(), |date| format!("{date} "));
    Some(IdempotencyKey { key, request: format!("{date}{} [{}] {counter}", request.count, fields.join(" ")) })
}

fn has_expired(reply: &Record, now_ms: i64) -> bool {
    format::decode::<Reply>(&reply.value).is_ok_and(|reply| reply.has_expired(now_ms))
}

/// The time by which to judge `replies`. The other nodes' clocks are read only if this one's says that one is over.
pub(super) async fn agreed_time(storage: &Storage, replies: Vec<&Record>) -> Result<i64> {
    let mut now_ms = storage.context.now_ms();
    if replies.iter().any(|reply| has_expired(reply, now_ms)) {
        (storage.scan(keys::NODES, |_, report| {
            now_ms =
                format::decode::<ReportedTime>(&report.value).map_or(now_ms, |time| time.bear_out(now_ms));
            Ok(())
        }))
        .await?;
    }
    Ok(now_ms)
}

/// Deletes a generator's expired replies, four times in each time to live.
pub(super) async fn sweep_for_ever(generator: Arc<StoredGenerator>) {
    let interval = || (generator.version().spec.idempotency_ttl / 4).max(Duration::from_secs(1));
    // The first sweep comes early, or a node that restarts often would never make one.
    let mut pause = interval().min(Duration::from_secs(60));
    let mut first_seen = FirstSeen::new();
    loop {
        generator.storage.context.sleep(pause).await;
        if let Err(error) = sweep(&generator, &mut first_seen).await {
            tracing::debug!(
                generator = generator.name,
                "expired idempotency keys stay until the next sweep: {error}"
            );
        }
        pause = interval();
    }
}

/// It only deletes, and does not wait for the store to be trusted, so it also works on one that is full.
async fn sweep(generator: &StoredGenerator, first_seen: &mut FirstSeen) -> Result<()> {
    let (storage, namespace) = (&generator.storage, generator.namespace(keys::REPLIES));
    let (mut cursor, mut agreed_ms) = (None, None);
    loop {
        let page = storage.peek_page(&namespace, cursor.as_deref()).await?;
        let mut expired = BTreeMap::from_iter(page.records);
        if agreed_ms.is_none() && expired.values().any(|reply| has_expired(reply, storage.context.now_ms())) {
            agreed_ms = Some(time_since_reports(storage, first_seen).await?);
        }
        expired.retain(|_, reply| agreed_ms.is_some_and(|now_ms| has_expired(reply, now_ms)));
        let expired: Vec<_> =
            expired.into_iter().map(|(name, it)| (Key::new(&namespace, name), it.token)).collect();
        for part in expired.chunks(storage.max_ops()) {
            storage.discard_replies(part).await?;
        }
        cursor = page.next;
        if cursor.is_none() {
            return Ok(());
        }
        storage.context.sleep(Duration::from_millis(5)).await;
    }
}

/// As [`agreed_time`], with each report moved on by the time since this node first saw it. No node can write its
/// report to a full etcd.
async fn time_since_reports(storage: &Storage, first_seen: &mut FirstSeen) -> Result<i64> {
    let (reports, now_us) = (storage.peek_all(keys::NODES).await?, storage.context.elapsed_us());
    let (earlier, mut now_ms) = (std::mem::take(first_seen), storage.context.now_ms());
    for (_, report) in reports {
        let seen_us = earlier.get(&report.token).copied().unwrap_or(now_us);
        first_seen.insert(report.token, seen_us);
        let age_ms = ((now_us - seen_us) / 1000) as i64;
        let time = format::decode::<ReportedTime>(&report.value);
        now_ms = time.map_or(now_ms, |time| time.bear_out(now_ms - age_ms) + age_ms);
    }
    Ok(now_ms)
}
