//! The fahao server: the engine behind HTTP, the Redis protocol and gRPC.
//!
//! A request passes three layers. `net` owns the sockets and moves their bytes. A protocol (`http`, `resp`,
//! `grpc`) parses and prints, over a `channel` that is only bytes in and bytes out. `service` does all the rest, once for every protocol: it
//! authenticates, authorizes, limits, calls the engine, counts and audits.
//!
//! ```no_run
//! use fahao_server::{Config, Server};
//!
//! let server = Server::start(Config::load("fahao.toml")?)?;
//! println!("listening on {:?}", server.http_addr());
//! server.shutdown()?;
//! # Ok::<(), fahao_core::Error>(())
//! ```

mod channel;
mod check;
mod config;
mod grpc;
mod http;
mod net;
mod protocol;
mod resp;
mod server;
mod service;
mod text;

pub use config::{Compat, Config, Io, Limits, LogFormat, Scope, Secret, SharedTable, TokenConfig};
#[doc(hidden)]
pub use resp::parser as resp_parser;
pub use server::Server;
#[doc(hidden)]
pub use service::LOG_LINES_DROPPED;
