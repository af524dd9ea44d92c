use std::path::PathBuf;
use std::sync::Arc;

use fahao_core::Definition;

use crate::host::Host;
use crate::kinds::grants::Sources;
use crate::peer::Dial;

/// How to open an engine.
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) data_dir: Option<PathBuf>,
    pub(crate) worker: Option<u64>,
    pub(crate) offline_start: bool,
    pub(crate) trust_store: bool,
    pub(crate) auto_recover: Option<u64>,
    pub(crate) advertise: Option<String>,
    pub(crate) dial: Option<Arc<dyn Dial>>,
    pub(crate) sources: Option<Arc<dyn Sources>>,
    pub(crate) declared: Vec<(String, Definition)>,
    pub(crate) host: Option<Host>,
    pub(crate) is_mover: bool,
}

impl Options {
    /// The defaults: no data folder, and no trust in a store that may lose writes.
    pub fn new() -> Self {
        Self::default()
    }

    /// Where to keep the cluster's identity and this node's worker numbers.
    ///
    /// With a folder, a restart notices a store that lost its data, and a crash burns no worker number.
    pub fn data_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { data_dir: Some(path.into()), ..self }
    }

    /// Uses only this worker number. It is still reserved in the store, so a second claimant is refused.
    pub fn worker(self, worker: u64) -> Self {
        Self { worker: Some(worker), ..self }
    }

    /// Lets the engine open while the store is down, with the snowflake windows that a crash left behind.
    pub fn offline_start(self, offline_start: bool) -> Self {
        Self { offline_start, ..self }
    }

    /// Accepts a store whose own settings may lose acknowledged writes, and so repeat IDs.
    pub fn trust_store(self, trust_store: bool) -> Self {
        Self { trust_store, ..self }
    }

    /// Recovers unattended when the store goes back, skipping `margin` numbers of every counter.
    pub fn auto_recover(self, margin: u64) -> Self {
        Self { auto_recover: Some(margin), ..self }
    }

    /// Creates a generator at opening, unless it exists or was deleted. A clash of frozen keys is an error.
    pub fn declare(mut self, name: impl Into<String>, definition: Definition) -> Self {
        self.declared.push((name.into(), definition));
        self
    }

    /// Where other nodes reach this one's `link::serve`.
    #[doc(hidden)]
    pub fn advertise(self, address: impl Into<String>) -> Self {
        Self { advertise: Some(address.into()), ..self }
    }

    /// How to reach other nodes.
    #[doc(hidden)]
    pub fn dial(self, dial: Arc<dyn Dial>) -> Self {
        Self { dial: Some(dial), ..self }
    }

    /// How to reach other systems' counters.
    #[doc(hidden)]
    pub fn sources(self, sources: Arc<dyn Sources>) -> Self {
        Self { sources: Some(sources), ..self }
    }

    /// Runs on a simulated machine.
    #[doc(hidden)]
    pub fn host(self, host: Host) -> Self {
        Self { host: Some(host), ..self }
    }
}
