//! A lease that many counters share, so that their owner renews them all with one write.
//!
//! Each counter names the lease's record, and has an owner until that record says that the lease has ended. Whoever
//! has waited it out writes that, which stops the owner from renewing it, and spares every other successor the wait.
//! A record that is missing may have been lost in a failover, and is waited out like one that stands still.

use fahao_core::Result;
use serde::{Deserialize, Serialize};

use super::format::{FORMAT, Stored, is_default};
use super::moves::{Move, Snapshot};

/// A record that has not been written for this long is removed. At worst, that costs its counters another wait.
const KEPT_MS: i64 = 3_600_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct SharedLease {
    at_ms: i64,
    #[serde(default, skip_serializing_if = "is_default")]
    ended: bool,
}

impl Stored for SharedLease {
    const WHAT: &'static str = "a node's lease";
    const NEWEST: u32 = FORMAT;

    fn format(&self) -> u32 {
        2
    }
}

impl SharedLease {
    pub(crate) fn is_obsolete(&self, now_ms: i64) -> bool {
        self.at_ms < now_ms - KEPT_MS
    }
}

pub(crate) fn has_ended(snapshot: &Snapshot) -> Result<bool> {
    Ok(snapshot.get::<SharedLease>(0)?.is_some_and(|lease| lease.ended))
}

/// Begins a lease under a new name, or renews one. Grants false if it has ended, or has been removed.
pub(crate) fn renew(snapshot: &Snapshot, is_new: bool, now_ms: i64) -> Result<Move<bool>> {
    let is_over = has_ended(snapshot)? || (snapshot.token(0).is_none() && !is_new);
    Ok(match rule!("ended-lease", is_over) {
        true => Move::granting(false),
        false => Move::granting(true).put(0, &SharedLease { at_ms: now_ms, ended: false }),
    })
}

/// Ends a lease that has been waited out, or under which its owner no longer serves anything.
pub(crate) fn end(now_ms: i64) -> Move<()> {
    Move::granting(()).put(0, &SharedLease { at_ms: now_ms, ended: true })
}
