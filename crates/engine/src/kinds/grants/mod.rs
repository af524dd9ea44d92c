//! Where a generator's numbers come from: the store, or a server that reserves them on a client's behalf.

mod client;
mod pool;
mod source;
mod store;
mod worker_file;

use std::ops::Range;
use std::sync::Arc;

pub(crate) use client::ClientGrants;
use fahao_core::{Error, Result, SequenceSpec, Source};
pub use fahao_store::async_trait;
pub(crate) use store::StoreGrants;
pub(crate) use worker_file::{named_in, remembered_generators, remove_files};

use crate::host::Folder;
use crate::protocol::Run;
pub use crate::protocol::counters::{RangeGrant, RangeRequest};
pub use crate::protocol::sources::{Fence, FenceOwner};
pub use crate::protocol::window::{Window, WindowRequest};

/// Resuming further ahead of the clock than this is a last resort.
pub(super) const MAX_RESUME_LEAD_MS: i64 = 10_000;

/// A source of grants. Each is durable and exclusive before it is returned.
#[async_trait]
pub trait Grants: Send + Sync + 'static {
    /// Reserves a range of a trend sequence.
    async fn range(&self, request: RangeRequest) -> Result<RangeGrant>;

    /// Returns `unused`, the tail of the holder's last range, which it will never issue.
    async fn give_back_range(&self, receipt: &str, unused: Run) -> Result<()>;

    /// Reserves a window on a worker number that the asker does not hold.
    async fn claim(&self, request: WindowRequest) -> Result<Window>;

    /// Lengthens `window`, or gives `None` if its number has passed to another holder.
    async fn extend(&self, window: &Window, request: WindowRequest) -> Result<Option<Window>>;

    /// Returns the ticks of `window` from `unused` on, which the holder will never stamp.
    async fn give_back_window(&self, window: &Window, unused: u64) -> Result<()>;

    /// Called before a tick is stamped. Ticks below `mark` may follow with no further call, and `reach_ms` is
    /// the latest time that may be stamped at this moment.
    fn will_stamp(&self, _mark: u64, _reach_ms: i64) -> Result<()> {
        Ok(())
    }
}

/// A counter that another system owns and keeps using.
#[async_trait]
pub trait ForeignCounter: Send + Sync + 'static {
    /// Moves the counter on by `span`, as its owner would, and returns the numbers that this reserved.
    ///
    /// An error reserved nothing that may be used.
    async fn take(&self, span: u64) -> Result<Range<u64>>;

    /// Stops anyone from taking more, in the name of `owner`. A fence that is there already is returned as it is.
    async fn fence(&self, owner: u64) -> Result<Fence>;
}

/// Opens the counters that definitions name in `source`.
pub trait Sources: Send + Sync + 'static {
    /// The counter of a sequence. Called on the engine's runtime; connects when it is first used.
    fn open(&self, source: &Source, spec: &SequenceSpec) -> Result<Arc<dyn ForeignCounter>>;
}

/// Who is asking the store, and with what.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    pub(crate) sources: Option<Arc<dyn Sources>>,
    pub(crate) pinned_worker: Option<u64>,
    pub(crate) data_folder: Option<Arc<dyn Folder>>,
    pub(crate) offline_start: bool,
    /// Set when the grants are for a client, not for this node.
    pub(crate) client: Option<String>,
    /// What `decode` calls the holder of these grants.
    pub(crate) label: String,
}

impl Origin {
    pub(crate) fn open(&self, source: &Source, spec: &SequenceSpec) -> Result<Arc<dyn ForeignCounter>> {
        let missing =
            || Error::invalid("a sequence with a `source` is served only by `fahao serve`; ask a server");
        self.sources.as_ref().ok_or_else(missing)?.open(source, spec)
    }
}
