//! What programs call.

mod calls;
mod client_engine;
mod engine;
mod generator;
mod ids;
mod local;

pub use client_engine::Borrower;
pub use engine::{Engine, Route, serve};
pub use generator::{CounterReply, Generator};
pub use ids::Ids;
pub use local::Local;
