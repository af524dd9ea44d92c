//! What every protocol shares. A protocol holds a [`Session`] and calls its methods; it never sees the engine.
//!
//! To add an operation, add a method to `Session` that begins with `authorize`.

mod access;
mod admin;
mod compat;
mod figures;
mod health;
mod inspect;
mod issue;
mod loans;
mod metrics;
mod peer;
mod reserve;
mod rights;
#[cfg(feature = "lua")]
mod scripts;
mod session;
mod shared;
mod tally;
mod terms;
mod transactions;

pub(crate) use access::Access;
pub(crate) use admin::Advance;
pub(crate) use compat::Segment;
pub(crate) use issue::{CounterBatch, Target};
pub use metrics::LOG_LINES_DROPPED;
pub(crate) use peer::Peer;
pub(crate) use session::Session;
pub(crate) use shared::Service;
pub(crate) use tally::{Count, Tally};
pub(crate) use transactions::{Keys, Program, Transactions};
