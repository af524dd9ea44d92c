//! The Redis protocol. A turn is: take the input, answer every whole command, send once.

mod command;
mod connection;
mod counters;
mod deferred;
mod execute;
mod handshake;
mod output;
pub mod parser;
#[cfg(feature = "lua")]
mod scripts;
mod turns;
mod value;
mod watch;

pub(crate) use output::refusal;
pub(crate) use turns::serve;
