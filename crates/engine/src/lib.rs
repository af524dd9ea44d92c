//! fahao's generators. Programs use them through the `fahao` crate.
//!
//! One rule keeps IDs unique: **a process issues only what it has first reserved, durably and exclusively, in
//! the store.** A request goes from a [`Generator`] to its issuer, which draws on one of the `kinds`. Those
//! keep themselves supplied with `grants`, which are conditional writes made through the `ledger`. The
//! `cluster` module holds what concerns a whole node, and `host` the seams to the machine.

mod borrower;
mod cluster;
mod dispenser;
mod engine;
mod generator;
pub mod grants;
pub mod host;
mod ids;
mod issuer;
mod kinds;
mod ledger;
pub mod link;
mod local;
mod options;
mod records;
mod request;
mod run;
mod status;

pub use borrower::Borrower;
pub use cluster::{Defined, GeneratorInfo};
pub use engine::{Engine, Route};
pub use generator::Generator;
pub use host::{ClockStatus, Task};
pub use ids::Ids;
pub use kinds::{CounterAction, CounterOp, CounterReply};
pub use local::Local;
pub use options::Options;
pub use request::{MAX_COUNT, MAX_KEY_BYTES, Request};
pub use run::Run;
pub use status::{GeneratorStatus, NodeReport, Status};

/// The atomics that the dispenser is built on.
mod sync {
    pub(crate) use std::sync::atomic::{AtomicU64, fence};
    pub(crate) use std::thread::yield_now;
}
