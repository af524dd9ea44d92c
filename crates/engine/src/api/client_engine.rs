use std::sync::Arc;

use fahao_core::{Result, Spec};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Generator;
use crate::host::{Context, EngineThread, Host, Task};
use crate::kinds::grants::Grants;
use crate::kinds::{self, Issuer, Parts, Settings};
use crate::node::{closed, finish};

/// The engine without a store: runs the same generators over grants from a server. For clients.
#[derive(Clone)]
pub struct ClientEngine {
    context: Arc<Context>,
    issuers: Arc<Mutex<Vec<Arc<Issuer>>>>,
    thread: Option<Arc<EngineThread>>,
}

impl ClientEngine {
    /// An engine on this machine, or on a simulated one.
    pub fn new(host: Option<Host>) -> Result<Self> {
        let (context, thread) = Context::new(host)?;
        let issuers = Arc::new(Mutex::new(Vec::new()));
        if let Some(thread) = &thread {
            thread.at_end(Box::pin(close(context.clone(), issuers.clone())));
        }
        Ok(Self { context, issuers, thread })
    }

    /// A snowflake, trend sequence, UUID or ULID generator that draws on `grants`.
    pub fn generator(&self, name: &str, spec: Spec, grants: Arc<dyn Grants>) -> Result<Generator> {
        self.context.check_process()?;
        let (context, settings) = (self.context.clone(), Settings::new(spec.into()));
        let parts = Parts { name, context, settings, grants, node: None };
        let issuer = Arc::new(Issuer::new(kinds::make(&parts)?, parts, None)?);
        self.issuers.lock().push(issuer.clone());
        Ok(Generator { issuer, _thread: self.thread.clone() })
    }

    /// Notes the server's time, as the witness of this machine's clock.
    pub fn hear(&self, server_ms: i64) {
        let is_first = self.issuers.lock().is_empty();
        let mut timeline = self.context.timeline.lock();
        timeline.hear(server_ms.saturating_mul(1000), self.context.elapsed_us());
        if is_first {
            timeline.start_from_witness();
        }
    }

    /// Runs `work` on the engine's tokio runtime.
    pub fn run<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Task<T> {
        self.context.run(work).holding(self.thread.clone())
    }

    /// A task that ends with whatever is sent to it.
    pub fn pending<T>(&self) -> Result<(oneshot::Sender<Result<T>>, Task<T>)> {
        self.context.check_process()?;
        let (sender, task) = Task::pending();
        Ok((sender, task.holding(self.thread.clone())))
    }

    /// Stops issuing for good, and gives back what is unused.
    pub fn close(&self) -> Task<()> {
        let closing = close(self.context.clone(), self.issuers.clone());
        self.run(async {
            closing.await;
            Ok(())
        })
    }
}

async fn close(context: Arc<Context>, issuers: Arc<Mutex<Vec<Arc<Issuer>>>>) {
    let give_backs = issuers.lock().iter().filter_map(|issuer| issuer.close(closed())).collect();
    finish(&context, give_backs).await;
}
