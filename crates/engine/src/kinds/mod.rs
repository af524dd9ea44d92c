//! The kinds of generator. Each turns grants into raw numbers; formats and scrambling come after.
//!
//! To add one, implement [`Kind`] in a module of its own, and give it an arm in [`make`].

mod committer;
mod demand;
mod dense;
mod forwarder;
pub mod grants;
mod issuer;
mod kind;
mod leases;
mod pacing;
mod refill;
mod replies;
mod request;
mod snowflake;
mod strict;
mod trend;
mod turns;
mod uuid;

use std::sync::Arc;

use fahao_core::{Order, Result};
pub(crate) use forwarder::{Forwarder, STORE_PATIENCE};
pub(crate) use issuer::{Issuer, Printer};
pub use kind::GeneratorStatus;
pub(crate) use kind::{Kind, Parts, Settings, not_lendable};
pub(crate) use leases::Leases;
pub use request::{MAX_COUNT, MAX_KEY_BYTES, Request, RequestOf};

/// The kind that a definition asks for.
pub(crate) fn make(parts: &Parts) -> Result<Arc<dyn Kind>> {
    use fahao_core::Kind::*;
    let on_node = || parts.node.clone().ok_or_else(|| not_lendable(parts.name));
    Ok(match &parts.settings.spec.kind {
        _ if parts.settings.spec.order() == Order::Strict => Arc::new(strict::Strict::new(on_node()?, parts)),
        Snowflake(_) => Arc::new(snowflake::Snowflake::new(parts)),
        Sequence(spec) if spec.order == Order::Trend => Arc::new(trend::Trend::new(parts)),
        Sequence(_) => Arc::new(dense::Dense::new(on_node()?)),
        Uuid4 => Arc::new(uuid::Uuids::V4),
        Uuid7 => Arc::new(uuid::Uuids::V7(Default::default())),
        Ulid => Arc::new(uuid::Uuids::Ulid(Default::default())),
    })
}
