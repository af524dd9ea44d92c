use std::time::Duration;

use fahao_core::{Error, Result};
use serde::{Deserialize, Deserializer, de};

/// Limits on connections: the `[limits]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// Open connections, on all listeners together.
    pub connections: usize,
    /// The size of an HTTP body, a Redis command, or all the commands of a `MULTI`.
    pub request_bytes: usize,
    /// Redis commands answered in one turn, and commands in a `MULTI`.
    pub pipeline_depth: usize,
    /// Replies held for a Redis client that is not reading. Past it, its commands wait.
    pub output_bytes: usize,
    /// What all connections together hold of requests and replies.
    pub buffer_bytes: usize,
    /// How long a connection may say nothing.
    #[serde(deserialize_with = "duration")]
    pub idle_timeout: Duration,
    /// How long a client may take to finish a request, or leave a reply unread.
    #[serde(deserialize_with = "duration")]
    pub stall_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 20_000,
            request_bytes: 1 << 20,
            pipeline_depth: 1024,
            output_bytes: 16 << 20,
            buffer_bytes: 256 << 20,
            idle_timeout: Duration::from_secs(3600),
            stall_timeout: Duration::from_secs(10),
        }
    }
}

impl Limits {
    pub(crate) fn check(&self) -> Result<()> {
        let sizes = [
            ("connections", self.connections, 1..=10_000_000),
            ("request_bytes", self.request_bytes, 1024..=1 << 30),
            ("pipeline_depth", self.pipeline_depth, 1..=fahao_engine::MAX_COUNT as usize),
            ("output_bytes", self.output_bytes, 1024..=1 << 30),
            ("buffer_bytes", self.buffer_bytes, 1 << 20..=isize::MAX as usize),
        ];
        if let Some((key, _, range)) = sizes.iter().find(|(_, value, range)| !range.contains(value)) {
            return Err(Error::invalid(format!(
                "`limits.{key}` must be from {} to {}",
                range.start(),
                range.end()
            )));
        }
        if self.idle_timeout.min(self.stall_timeout) < Duration::from_millis(100) {
            return Err(Error::invalid(
                "`limits.idle_timeout` and `limits.stall_timeout` must be at least 100ms",
            ));
        }
        Ok(())
    }
}

pub(super) fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        toml::Value::Integer(number) => number.to_string(),
        _ => String::new(),
    };
    fahao_core::parse_duration(&text).map_err(de::Error::custom)
}
