//! Every driver against the real thing.

#[cfg(all(feature = "mysql", feature = "postgres"))]
mod addresses;
#[cfg(feature = "etcd")]
mod etcd;
#[cfg(feature = "__remote")]
mod format_1;
#[cfg(all(feature = "redis", feature = "etcd"))]
mod full;
mod memory;
#[cfg(feature = "mysql")]
mod mysql;
#[cfg(feature = "postgres")]
mod pooling;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "__remote")]
pub mod remote;
#[cfg(feature = "__replicas")]
pub mod replicas;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(feature = "zookeeper")]
mod zookeeper;
