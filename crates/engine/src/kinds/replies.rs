//! Idempotency keys: how a request is known again, and how its reply is removed once it has expired.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::Result;
use fahao_store::{Key, Record};

use super::request::Request;
use crate::protocol::batch::{IdempotencyKey, Reply, ReportedTime};
use crate::protocol::moves::Change;
use crate::protocol::{Move, format, keys};
use crate::storage::{Storage, StoredGenerator};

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
    loop {
        generator.storage.context.sleep(pause).await;
        if let Err(error) = sweep(&generator).await {
            tracing::debug!(
                generator = generator.name,
                "expired idempotency keys stay until the next sweep: {error}"
            );
        }
        pause = interval();
    }
}

async fn sweep(generator: &StoredGenerator) -> Result<()> {
    let (storage, namespace) = (&generator.storage, generator.namespace(keys::REPLIES));
    let mut cursor = None;
    loop {
        let page = storage.scan_page(&namespace, cursor.as_deref()).await?;
        let mut expired = page.records;
        let now_ms = agreed_time(storage, expired.iter().map(|(_, reply)| reply).collect()).await?;
        expired.retain(|(_, reply)| has_expired(reply, now_ms));
        expired.sort_by(|a, b| a.0.cmp(&b.0));
        expired.dedup_by(|a, b| a.0 == b.0);
        for part in expired.chunks(storage.max_writes()) {
            let (keys, records): (Vec<_>, _) = part
                .iter()
                .map(|(name, record)| (Key::new(&namespace, name.clone()), Some(record.clone())))
                .unzip();
            let deletes =
                (0..keys.len()).fold(Move::granting(()), |made, slot| made.change(slot, Change::Delete));
            // A conflict means that another node is sweeping, or that a key was used again.
            storage.commit(&storage.snapshot_of(&keys, records)?, deletes).await?;
        }
        cursor = page.next;
        if cursor.is_none() {
            return Ok(());
        }
        storage.context.sleep(Duration::from_millis(5)).await;
    }
}
