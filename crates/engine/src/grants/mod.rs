//! Where a generator's numbers come from: the store, or a server that reserves them on a client's behalf.

mod lend;
mod ranges;
mod windows;
mod worker_file;

use std::ops::Range;
use std::sync::Arc;

use fahao_core::{Error, Result, SequenceSpec, Source};
pub use fahao_store::async_trait;
pub(crate) use lend::Lender;
use parking_lot::Mutex;
pub(crate) use ranges::{bounded_share, sequence_exhausted};
use serde::{Deserialize, Serialize};
pub(crate) use windows::{MAX_RESUME_LEAD_MS, Ticks};
pub(crate) use worker_file::WorkerFile;

use crate::Run;
use crate::ledger::Book;

/// What a trend sequence asks for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RangeRequest {
    /// The period to count in.
    pub period: u32,
    /// How many numbers it would like.
    pub want: u64,
    /// How many its callers are waiting for.
    pub need: u64,
    /// The receipt of its last range, so that both can be given back as one.
    pub after: Option<String>,
}

/// Numbers that are the holder's alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RangeGrant {
    /// At least one number.
    pub run: Run,
    /// Proves the grant at a give-back.
    pub receipt: String,
    /// How many numbers nobody has been granted yet.
    pub left: u64,
}

/// Ticks of one worker number that are the holder's alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    /// The worker number.
    pub worker: u64,
    /// The first tick.
    pub from: u64,
    /// The tick after the last.
    pub until: u64,
    /// Proves the grant at an extension or a give-back.
    pub receipt: String,
}

/// The time that a snowflake asks for.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct WindowRequest {
    /// The asker's time.
    pub now_ms: i64,
    /// How far past that the window should reach.
    pub length_ms: u64,
}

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

    /// Stops anyone from taking more, and returns the lowest number that nobody took. Safe to repeat.
    async fn fence(&self) -> Result<u64>;
}

/// Opens the counters that definitions name in `source`.
pub trait Sources: Send + Sync + 'static {
    /// The counter of a sequence. Called on the engine's runtime; connects when it is first used.
    fn open(&self, source: &Source, spec: &SequenceSpec) -> Result<Arc<dyn ForeignCounter>>;
}

/// Grants straight from the store.
pub(crate) struct StoreGrants {
    book: Arc<Book>,
    origin: Origin,
    foreign: Mutex<Option<(Source, Arc<dyn ForeignCounter>)>>,
}

/// Who is asking the store, and with what.
#[derive(Clone, Default)]
pub(crate) struct Origin {
    pub(crate) sources: Option<Arc<dyn Sources>>,
    pub(crate) pinned_worker: Option<u64>,
    pub(crate) worker_file: Option<Arc<WorkerFile>>,
    pub(crate) offline_start: bool,
    /// Set when the grants are for a client, not for this node.
    pub(crate) client: Option<String>,
}

impl Origin {
    pub(crate) fn open(&self, source: &Source, spec: &SequenceSpec) -> Result<Arc<dyn ForeignCounter>> {
        let missing =
            || Error::invalid("a sequence with a `source` is served only by `fahao serve`; ask a server");
        self.sources.as_ref().ok_or_else(missing)?.open(source, spec)
    }
}

impl StoreGrants {
    pub(crate) fn new(book: Arc<Book>, origin: Origin) -> Self {
        Self { book, origin, foreign: None.into() }
    }
}

#[async_trait]
impl Grants for StoreGrants {
    async fn range(&self, request: RangeRequest) -> Result<RangeGrant> {
        self.book.ledger.retry(|fresh| self.try_range(&request, fresh)).await
    }

    async fn give_back_range(&self, receipt: &str, unused: Run) -> Result<()> {
        self.book.ledger.retry(|_| self.try_give_back_range(receipt, unused)).await
    }

    async fn claim(&self, request: WindowRequest) -> Result<Window> {
        self.claim_window(request).await
    }

    async fn extend(&self, window: &Window, request: WindowRequest) -> Result<Option<Window>> {
        self.extend_window(window, request).await
    }

    async fn give_back_window(&self, window: &Window, unused: u64) -> Result<()> {
        // First, or a successor could resume in ticks that another node has taken since.
        self.origin.worker_file.iter().try_for_each(|file| file.drop_window(&window.receipt))?;
        self.book.ledger.retry(|_| self.try_give_back_window(window, unused)).await
    }

    fn will_stamp(&self, mark: u64, reach_ms: i64) -> Result<()> {
        self.origin.worker_file.iter().try_for_each(|file| file.raise(mark, reach_ms))
    }
}
