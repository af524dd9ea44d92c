//! Every driver against the real thing.

mod memory;
#[cfg(feature = "sqlite")]
mod sqlite;
