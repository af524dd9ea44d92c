//! What takes the place of an import whose cargo feature is off, so that the user is told how to get it.

use super::{Plan, Target};

impl<T: Target> Plan<'_, T> {
    /// Needs the cargo feature `mysql`.
    #[cfg(not(feature = "mysql"))]
    pub async fn add_auto_increment(
        &mut self,
        _: &str,
        _: super::AutoIncrement,
        _: u64,
    ) -> fahao_core::Result<()> {
        Err(crate::not_built("mysql"))
    }

    /// Needs the cargo feature `postgres`.
    #[cfg(not(feature = "postgres"))]
    pub async fn add_postgres_sequence(
        &mut self,
        _: &str,
        _: &str,
        _: &str,
        _: u64,
    ) -> fahao_core::Result<()> {
        Err(crate::not_built("postgres"))
    }

    /// Needs the cargo feature `redis`.
    #[cfg(not(feature = "redis"))]
    pub async fn add_redis(&mut self, _: super::RedisCounters) -> fahao_core::Result<()> {
        Err(crate::not_built("redis"))
    }
}
