//! Another system's Redis.

use fahao_core::Result;
use fahao_drivers::redis;
use fahao_drivers::remote::{Address, failure};
use fahao_store::StoreError;

use super::{Attempt, Connection, address};

impl Connection for redis::Session {
    fn address(url: &str) -> Result<Address> {
        address(url, &["redis", "rediss"], redis::parse)
    }

    async fn connect(address: &Address) -> Attempt<Self> {
        redis::connect(address).await
    }

    async fn check_primary(&mut self) -> Attempt<()> {
        redis::require_primary(&self.link.run::<String>(::redis::cmd("INFO").arg("replication")).await?)
    }
}

pub(crate) fn redis_error(error: ::redis::RedisError) -> StoreError {
    match redis::Refusal::of(&error) {
        Some(redis::Refusal::Rights) => {
            failure::rights("EVAL, TYPE, PTTL, GET, INCRBY, SET and SCAN on the counters")
        }
        _ => redis::explain(error),
    }
}
