//! What stands in for the machine and the nodes while a trace is recorded.

use std::sync::Arc;

use fahao_core::{Error, Result};
use fahao_engine::Run;
use fahao_engine::grants::{Grants, RangeGrant, RangeRequest, Window, WindowRequest, async_trait};
use fahao_engine::host::Clock;
use fahao_wire::{Action, Reservation};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::grants::{Grantor, RemoteGrants};

#[derive(Default)]
pub(super) struct Stage {
    pub wall_ms: Mutex<i64>,
    pub elapsed_ms: Mutex<u64>,
    /// The reservation that the engine is waiting on. To drop it is to fail it.
    pub asked: Mutex<Option<(Reservation, oneshot::Sender<Value>)>>,
    pub give_backs: Mutex<Vec<Reservation>>,
    /// Whether the last reply passed the client's checks.
    pub accepted: Mutex<Option<bool>>,
}

impl Clock for Stage {
    fn wall_us(&self) -> i64 {
        *self.wall_ms.lock() * 1000
    }

    fn elapsed_us(&self) -> u64 {
        *self.elapsed_ms.lock() * 1000
    }
}

impl Grantor for Stage {
    async fn reserve<T: Send>(
        &self,
        _: &str,
        body: Reservation,
        read: impl Fn(&[u8]) -> Result<T> + Send,
    ) -> Result<T> {
        let reply = if body.action == Some(Action::GiveBack) {
            self.give_backs.lock().push(body);
            json!({ "now_ms": *self.wall_ms.lock() })
        } else {
            let (answer, reply) = oneshot::channel();
            *self.asked.lock() = Some((body, answer));
            reply.await.map_err(|_| Error::unavailable("the script has no answer to that"))?
        };
        read(reply.to_string().as_bytes())
    }
}

/// The client's grants, with a note of whether each passed its checks.
pub(super) struct Watched(pub RemoteGrants<Stage>, pub Arc<Stage>);

impl Watched {
    fn note<T>(&self, outcome: Result<T>) -> Result<T> {
        *self.1.accepted.lock() = Some(outcome.is_ok());
        outcome
    }
}

#[async_trait]
impl Grants for Watched {
    async fn range(&self, request: RangeRequest) -> Result<RangeGrant> {
        self.note(self.0.range(request).await)
    }

    async fn give_back_range(&self, receipt: &str, unused: Run) -> Result<()> {
        self.0.give_back_range(receipt, unused).await
    }

    async fn claim(&self, request: WindowRequest) -> Result<Window> {
        self.note(self.0.claim(request).await)
    }

    async fn extend(&self, window: &Window, request: WindowRequest) -> Result<Option<Window>> {
        self.note(self.0.extend(window, request).await)
    }

    async fn give_back_window(&self, window: &Window, unused: u64) -> Result<()> {
        self.0.give_back_window(window, unused).await
    }
}
