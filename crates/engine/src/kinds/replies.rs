//! The IDs that each idempotency key was given.

use std::sync::Arc;
use std::time::Duration;

use fahao_core::{Error, ErrorKind, Result};
use fahao_store::{Key, Op};
use serde::{Deserialize, Serialize};

use crate::Request;
use crate::ids::Drawn;
use crate::ledger::Book;
use crate::records::{self, REPLIES};

/// An idempotency key, with the request that it came with.
#[derive(Clone)]
pub(crate) struct Memo {
    pub(super) key: Vec<u8>,
    pub(super) request: String,
}

impl Memo {
    pub(crate) fn of(request: &Request) -> Option<Self> {
        let key = request.idempotency_key?.to_vec();
        let mut fields: Vec<_> =
            request.fields.iter().map(|(name, value)| format!("{name}={value}")).collect();
        fields.sort();
        let counter = request.key.unwrap_or_default().escape_ascii();
        Some(Self { key, request: format!("{} [{}] {counter}", request.count, fields.join(" ")) })
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Reply {
    pub(super) request: String,
    pub(super) expires_ms: i64,
    pub(super) drawn: Drawn,
}

impl Reply {
    pub(super) fn replay(&self, memo: &Memo) -> Result<Drawn> {
        if self.request != memo.request {
            let detail = "this idempotency key was used with another count, key or fields; repeat that request, or use a new key";
            return Err(Error::new(ErrorKind::IdempotencyMismatch, detail));
        }
        Ok(self.drawn.clone())
    }
}

/// Deletes a generator's expired replies, four times in each time to live.
pub(super) async fn sweep_for_ever(book: Arc<Book>) {
    let interval = || (book.entry().spec.idempotency_ttl / 4).max(Duration::from_secs(1));
    // The first sweep comes early, or a node that restarts often would never make one.
    let mut pause = interval().min(Duration::from_secs(60));
    loop {
        book.ledger.context.sleep(pause).await;
        if let Err(error) = sweep(&book).await {
            tracing::debug!(
                generator = book.name,
                "expired idempotency keys stay until the next sweep: {error}"
            );
        }
        pause = interval();
    }
}

async fn sweep(book: &Book) -> Result<()> {
    let (ledger, folder) = (&book.ledger, book.folder(REPLIES));
    let mut cursor = None;
    loop {
        let page = ledger.scan_page(&folder, cursor.as_deref()).await?;
        let now_ms = ledger.context.now_ms();
        let mut expired = page.records;
        expired.retain(|(_, record)| {
            records::decode::<Reply>(&record.value).is_ok_and(|reply| reply.expires_ms <= now_ms)
        });
        expired.sort_by(|a, b| a.0.cmp(&b.0));
        expired.dedup_by(|a, b| a.0 == b.0);
        for chunk in expired.chunks(ledger.store.max_ops() - 1) {
            let deletes =
                chunk.iter().map(|(name, record)| Op::Delete(Key::new(&folder, name.clone()), record.token));
            // A conflict means that another node is sweeping, or that a key was used again.
            let _ = ledger.commit(deletes.collect(), ledger.identity()?.0).await?;
        }
        cursor = page.next;
        if cursor.is_none() {
            return Ok(());
        }
        ledger.context.sleep(Duration::from_millis(5)).await;
    }
}
