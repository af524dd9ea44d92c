//! fahao's generators. Programs use them through the `fahao` crate.
//!
//! One rule keeps IDs unique: **a process issues only what it has first reserved, durably and exclusively, in
//! the store.** `src/protocol/mod.rs` gives the whole argument. Each part uses only those after it:
//!
//! | Part | Job |
//! |---|---|
//! | `api` | What programs call |
//! | `node` | What concerns a whole node: the catalog, membership, recovery |
//! | `kinds` | The kinds of generator, behind one trait |
//! | `storage`, `peer` | The only holder of the store; the link between nodes |
//! | `dispenser`, `host` | The hot path; the seams to the machine |
//! | `protocol` | The pure rules |

#[macro_use]
#[doc(hidden)]
pub mod plant;

mod api;
mod dispenser;
pub mod host;
mod kinds;
mod node;
mod peer;
mod protocol;
mod storage;

pub use api::{
    ClientEngine, CounterReply, Engine, Generator, Ids, Inspector, KeyCounter, KeyPage, Loan, Local, Route,
};
pub use host::{ClockStatus, Task};
pub use kinds::{GeneratorStatus, MAX_COUNT, MAX_KEY_BYTES, Request, RequestOf, grants};
#[doc(hidden)]
pub use node::EditOptions;
pub use node::{
    Defined, FailoverStatus, GeneratorInfo, GeneratorPlan, NodeReport, Options, Progress, RecoveryOptions,
    RecoveryPlan, ServerStatus, Status, TransferRequest, Transferred,
};
pub use protocol::Run;
pub use protocol::batch::CounterOp;
pub use protocol::counters::CounterAction;
#[doc(hidden)]
pub use protocol::{sections::section_of, sites::Way};

/// Transactions over dense counters, for the servers that offer scripts and `WATCH`.
pub mod transaction {
    pub use crate::protocol::counters::Step;
    pub use crate::protocol::transactions::{Counters, MAX_TRANSACTION_KEYS, Script, Standing, Transaction};
}

/// The whole cluster's figures, for the servers that show them.
#[doc(hidden)]
pub mod survey {
    pub use crate::node::{Capacity, CounterStanding, LentWindow, NodeAnswer, Survey, Surveyed, Traffic};
}

/// The link between nodes, for the servers that carry it.
pub mod link {
    pub use crate::api::serve;
    pub use crate::peer::{Dial, FIRST_BYTE, Stream, TcpDial};
}

/// The atomics that the dispenser is built on.
mod sync {
    pub(crate) use std::sync::atomic::{AtomicU64, fence};
    pub(crate) use std::thread::yield_now;
}
