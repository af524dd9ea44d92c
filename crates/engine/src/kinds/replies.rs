//! Idempotency keys: how a request is known again, and how its reply is removed once it has expired.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::Result;
use fahao_store::Key;

use super::request::Request;
use crate::protocol::batch::{IdempotencyKey, Reply};
use crate::protocol::moves::Change;
use crate::protocol::{Move, format, keys};
use crate::storage::StoredGenerator;

pub(super) fn key_of(request: &Request) -> Option<IdempotencyKey> {
    let key = request.idempotency_key?.to_vec();
    let mut fields: Vec<_> = request.fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
    fields.sort();
    let counter = request.key.unwrap_or_default().escape_ascii();
    Some(IdempotencyKey { key, request: format!("{} [{}] {counter}", request.count, fields.join(" ")) })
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
        let (now_ms, mut expired) = (storage.context.now_ms(), page.records);
        expired.retain(|(_, record)| {
            format::decode::<Reply>(&record.value).is_ok_and(|it| it.has_expired(now_ms))
        });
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
