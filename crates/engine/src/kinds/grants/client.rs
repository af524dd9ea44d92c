//! Grants for clients that issue in their own process: the store's, with limits on what one may ask.

use std::sync::Arc;

use fahao_core::{Error, Kind, Result};

use super::{Grants, Origin, RangeGrant, RangeRequest, StoreGrants, Window, WindowRequest, async_trait};
use crate::protocol::Run;
use crate::protocol::margins::{self, MAX_SKEW_MS};
use crate::storage::StoredGenerator;

const MAX_RANGE: u64 = 1_000_000_000;
const MIN_WINDOW_MS: u64 = 1000;

pub(crate) struct ClientGrants(StoreGrants);

impl ClientGrants {
    pub(crate) fn new(generator: Arc<StoredGenerator>, origin: Origin) -> Self {
        Self(StoreGrants::new(generator, origin))
    }

    /// The server's time counts, not the client's, so that a wrong clock there spoils no worker number.
    fn bounded(&self, request: WindowRequest) -> WindowRequest {
        let budget_ms = self.0.generator.version().spec.outage_budget.as_millis() as u64;
        let now_ms = self.0.generator.storage.context.now_ms();
        let skew_ms =
            rule!("client-skew", request.now_ms.saturating_sub(now_ms).clamp(0, MAX_SKEW_MS)) as u64;
        WindowRequest { now_ms, length_ms: request.length_ms.min(budget_ms).max(MIN_WINDOW_MS) + skew_ms }
    }

    /// Store calls belong on the engine's runtime, wherever the server calls from.
    async fn on_engine<T, F>(self: &Arc<Self>, call: impl FnOnce(Arc<Self>) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let context = &self.0.generator.storage.context;
        context.within_deadline(context.run(call(self.clone()))).await
    }
}

#[async_trait]
impl Grants for Arc<ClientGrants> {
    async fn range(&self, request: RangeRequest) -> Result<RangeGrant> {
        let generator = &self.0.generator;
        let now_ms = generator.storage.context.now_ms();
        if let Kind::Sequence(spec) = &generator.version().spec.kind
            && !(spec.calendar.period_at(now_ms).saturating_sub(1)..=margins::last_period(spec, now_ms))
                .contains(&request.period)
        {
            return Err(Error::invalid(
                "that period is not the current one or next to it; check the client's clock",
            ));
        }
        // With no need, a grant never exceeds a small share of what is left.
        let request =
            RangeRequest { want: request.want.max(request.need).min(MAX_RANGE), need: 0, ..request };
        self.on_engine(|grants| async move { grants.0.range(request).await }).await
    }

    async fn give_back_range(&self, receipt: &str, unused: Run) -> Result<()> {
        let receipt = receipt.to_owned();
        self.on_engine(|grants| async move { grants.0.give_back_range(&receipt, unused).await }).await
    }

    async fn claim(&self, request: WindowRequest) -> Result<Window> {
        self.on_engine(|grants| async move { grants.0.claim(grants.bounded(request)).await }).await
    }

    async fn extend(&self, window: &Window, request: WindowRequest) -> Result<Option<Window>> {
        let window = window.clone();
        self.on_engine(|grants| async move { grants.0.extend(&window, grants.bounded(request)).await }).await
    }

    async fn give_back_window(&self, window: &Window, unused: u64) -> Result<()> {
        let window = window.clone();
        self.on_engine(|grants| async move { grants.0.give_back_window(&window, unused).await }).await
    }
}
