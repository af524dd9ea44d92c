//! What programs call.

mod calls;
mod client_engine;
mod counters;
mod engine;
mod figures;
mod generator;
mod ids;
mod inspector;
mod loans;
mod local;

pub use client_engine::ClientEngine;
pub use counters::{KeyCounter, KeyPage};
pub use engine::{Engine, Route, serve};
pub use generator::{CounterReply, Generator};
pub use ids::Ids;
pub use inspector::Inspector;
pub use loans::Loan;
pub use local::Local;
