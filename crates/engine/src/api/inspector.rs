use std::sync::Arc;

use fahao_core::{Definition, Error, Result};
use fahao_store::{Store, StoreError};

use super::engine::OpenStore;
use crate::host::{Context, Task};
use crate::node::Inspection;

/// Reads a store once, without joining its cluster or writing a record.
#[doc(hidden)]
pub struct Inspector(OpenStore);

impl Inspector {
    /// For the store that `open` makes.
    pub fn new(open: impl FnOnce() -> Result<Arc<dyn Store>, StoreError> + Send + 'static) -> Self {
        Self(Box::new(open))
    }

    /// Fails if a node that declares these generators would not start. Otherwise says how the store differs.
    pub fn check(self, declared: Vec<(String, Definition)>) -> Task<Vec<String>> {
        self.run(|store| async move { store.check(&declared).await })
    }

    /// The scrambling key that the store holds for a generator.
    pub fn scramble_key(self, name: &str) -> Task<[u8; 32]> {
        let name = name.to_owned();
        self.run(|store| async move { store.scramble_key(&name).await })
    }

    fn run<T, F>(self, read: impl FnOnce(Inspection) -> F + Send + 'static) -> Task<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let (context, thread) = match Context::new(None) {
            Ok(made) => made,
            Err(error) => return Task::ready(Err(error)),
        };
        let task = context.clone().run(async move {
            let store = self.0().map_err(|error| Error::invalid(error.to_string()).caused_by(&error))?;
            read(Inspection::new(context, store)).await
        });
        task.holding(thread)
    }
}
