//! Servers on loopback, and the load that is put on them. Servers run on one core and load on another.

pub mod bare;
mod callers;
mod load;
mod process;
mod ring;
mod saturate;
mod servers;
pub mod tonic;
pub mod world;

pub use callers::{Caller, Grpc, Http, Resp};
pub use load::{Line, Load, redis_benchmark, scraping};
pub use process::{Core, Process, binary, fahao};
pub use saturate::{Door, paces, saturate};
pub use servers::{Node, SECRET, Server};

/// Repeats of a short trial.
pub const ROUNDS: usize = 15;
pub const SATURATED_ROUNDS: usize = 9;
