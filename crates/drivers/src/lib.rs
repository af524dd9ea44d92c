//! The databases that fahao can keep its reservations in, each behind the cargo feature of its name.

mod limits;
mod redact;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::sync::Arc;

use fahao_store::{MemoryStore, Store, StoreError};
use limits::limited;
pub use redact::redact;

/// The store that `url` names.
///
/// This only parses the URL: the store connects, and creates its schema, when it is first called.
/// Calls must run on a tokio runtime that has its I/O and time drivers.
pub fn open(url: &str) -> Result<Arc<dyn Store>, StoreError> {
    let url = url.trim();
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    match (feature(scheme), rest) {
        (Some("memory"), _) => Ok(limited(MemoryStore::new())),
        #[cfg(feature = "sqlite")]
        (Some("sqlite"), path) => sqlite::Sqlite::open(path).map(limited),
        (Some(feature), _) => Err(StoreError::permanent(format!(
            "this build has no {feature} store: build it with the cargo feature `{feature}`"
        ))),
        (None, _) => Err(StoreError::permanent(
            "the store's URL must begin with sqlite://, mysql://, postgres://, redis://, etcd:// or zookeeper://",
        )),
    }
}

fn feature(scheme: &str) -> Option<&'static str> {
    Some(match scheme.to_ascii_lowercase().as_str() {
        "memory" => "memory",
        "sqlite" => "sqlite",
        "mysql" | "mariadb" => "mysql",
        "postgres" | "postgresql" => "postgres",
        "redis" | "rediss" => "redis",
        "etcd" => "etcd",
        "zookeeper" => "zookeeper",
        _ => return None,
    })
}
