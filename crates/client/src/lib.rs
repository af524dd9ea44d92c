//! A client of a fahao cluster that issues IDs in your own process.
//!
//! ```no_run
//! use fahao_client::Client;
//!
//! let client = Client::builder("http://a:7070,http://b:7070").token("secret").build()?;
//! let orders = client.generator("orders").wait()?;
//! println!("{}", orders.next_u64()?);
//! # Ok::<(), fahao_client::Error>(())
//! ```
//!
//! Snowflakes and trend sequences are served from memory by the server's own generators, over grants that a
//! background thread reserves ahead of need. Strict, dense and scrambled generators are asked for each call.

mod borrowing;
mod client;
mod cluster;
mod generator;
mod grants;
mod merge;
mod nodes;
mod owner;
mod reply;
mod request;
#[cfg(test)]
mod traces;

pub use client::{Builder, Client};
pub use fahao_core::{Date, Error, ErrorKind, Result};
pub use fahao_engine::{Local, MAX_COUNT, RequestOf, Task};
pub use generator::Generator;
pub use reply::Decoded;
pub use request::Request;
