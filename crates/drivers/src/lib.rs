//! The databases that fahao can keep its reservations in, each behind the cargo feature of its name.
//!
//! Each `connect` returns a boxed future. An `async fn` would be compiled again, with its database's whole login, in
//! every crate that awaits it.

#[cfg(feature = "etcd")]
mod etcd;
mod limits;
#[cfg(feature = "mysql")]
#[doc(hidden)]
pub mod mysql;
#[cfg(feature = "postgres")]
#[doc(hidden)]
pub mod postgres;
#[cfg(feature = "redis")]
#[doc(hidden)]
pub mod redis;
#[cfg(feature = "__remote")]
#[doc(hidden)]
pub mod remote;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "zookeeper")]
#[doc(hidden)]
pub mod zookeeper;

use std::sync::Arc;

pub use fahao_core::address::redact;
use fahao_store::{MemoryStore, Store, StoreError};
use limits::limited;

/// The store that `url` names, in fahao's own form or in that of JDBC, libpq or SQLAlchemy.
///
/// This only parses the URL: the store connects, and creates its schema, when it is first called.
/// Calls must run on a tokio runtime that has its I/O and time drivers.
pub fn open(url: &str) -> Result<Arc<dyn Store>, StoreError> {
    let url = native(url)?;
    let url = url.trim();
    let (scheme, rest) = url.split_once("://").unwrap_or_default();
    let options = rest.split_once('?').unwrap_or_default().1;
    let names_replicas = options.split('&').any(|option| option.starts_with("replicas="));
    match (feature(scheme), rest) {
        (Some(kind @ ("memory" | "sqlite" | "etcd" | "zookeeper")), _) if names_replicas => {
            Err(StoreError::permanent(format!(
                "the store's URL is wrong: `replicas` is for MySQL, PostgreSQL and Redis, and {kind} has no \
                 replica that could lose a write; remove the option"
            )))
        }
        (Some("memory"), _) => Ok(limited(MemoryStore::new())),
        #[cfg(feature = "sqlite")]
        (Some("sqlite"), path) => sqlite::Sqlite::open(path).map(limited),
        #[cfg(feature = "mysql")]
        (Some("mysql"), _) => remote::replicas::open::<mysql::MySql>(url),
        #[cfg(feature = "postgres")]
        (Some("postgres"), _) => remote::replicas::open::<postgres::Postgres>(url),
        #[cfg(feature = "redis")]
        (Some("redis"), _) => remote::replicas::open::<redis::Redis>(url),
        #[cfg(feature = "etcd")]
        (Some("etcd"), _) => remote::open::<etcd::Etcd>(url),
        #[cfg(feature = "zookeeper")]
        (Some("zookeeper"), _) => remote::open::<zookeeper::ZooKeeper>(url),
        (Some(feature), _) => Err(StoreError::permanent(format!(
            "this build has no {feature} store: build it with the cargo feature `{feature}`"
        ))),
        (None, _) => Err(StoreError::permanent(
            "the store's URL must begin with sqlite://, mysql://, postgres://, redis://, etcd:// or zookeeper://",
        )),
    }
}

fn native(url: &str) -> Result<String, StoreError> {
    fahao_core::address::native(url)
        .map_err(|error| StoreError::permanent(format!("the store's URL is wrong: {error}")))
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
