//! Ranges from another system's counter.

use fahao_core::{Error, Result, reason};

use super::{ForeignCounter, RangeGrant, RangeRequest};
use crate::protocol::generator::{Version, not_found};
use crate::protocol::sources::{Draw, went_back};
use crate::protocol::{catalog, counters, keys};
use crate::storage::StoredGenerator;

/// How many ranges in a row may be overtaken by another node's before the caller is told.
const ATTEMPTS: u32 = 20;

pub(super) async fn range(
    generator: &StoredGenerator,
    source: &dyn ForeignCounter,
    request: &RangeRequest,
) -> Result<RangeGrant> {
    let keys = [keys::counter(&generator.name, 0)];
    for _ in 0..ATTEMPTS {
        // Never from memory: only a source that is below the latest mark shows that it has gone back.
        let snapshot = generator.snapshot(&keys, true).await?;
        let draw = Draw::new(&snapshot, request)?;
        let mut taken = source.take(draw.span).await?;
        let Some(floor) = draw.floor(taken.start) else { return Err(refuse(generator, draw.mark).await) };
        let spec = snapshot.generator().sequence()?;
        if floor > spec.last {
            return Err(counters::exhausted(&generator.name, spec));
        }
        if floor > taken.start {
            taken = source.take(floor.saturating_sub(taken.end) + draw.span).await?;
        }
        if let (Some((run, left)), _) =
            generator.transact(&keys, |it| draw.reserve(it, floor, &taken)).await?
        {
            // Nothing is ever given back to another system.
            return Ok(RangeGrant { run, receipt: String::new(), left });
        }
    }
    Err(Error::unavailable(reason!(
        source_contended,
        "too many nodes are taking from the same source; try again"
    )))
}

/// Stores that the source has gone back. Each further try would move it on, and so hide that in the end.
async fn refuse(generator: &StoredGenerator, mark: u64) -> Error {
    let (storage, name) = (&generator.storage, &generator.name);
    let keys = [keys::catalog(), keys::generator(name)];
    let keep = async {
        storage.await_upgrade("refusing a source for good").await?;
        (storage.retry(|_| async {
            let snapshot = storage.snapshot(&keys).await?;
            let old = Version::parse(name, snapshot.records[1].as_ref().ok_or_else(|| not_found(name))?)?;
            storage.commit(&snapshot, catalog::edit(&snapshot, name, old.refuse_source(mark), &[])?).await
        }))
        .await
    };
    let kept =
        keep.await.inspect_err(|error| tracing::error!(generator = name, "its source went back: {error}"));
    went_back(name, mark, kept.is_ok())
}
