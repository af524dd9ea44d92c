//! Servers on loopback, and the load that is put on them. Servers run on one core and load on another.

mod load;
mod process;
mod servers;
pub mod tonic;
pub mod world;

pub use load::{Line, Load, scraping, wrk};
pub use process::{Core, Process, binary, fahao};
pub use servers::{Node, SECRET, Server};

/// Repeats of a short trial.
pub const ROUNDS: usize = 15;
