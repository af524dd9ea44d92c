//! The fahao server: the engine behind HTTP, the Redis protocol and gRPC.
//!
//! A request passes three layers. `net` accepts a connection and gives it to a serving thread. A protocol
//! (`http`, `resp`, `grpc`) parses and prints. `service` does all the rest, once for every protocol: it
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

mod config;
mod grpc;
mod http;
mod net;
mod resp;
mod server;
mod service;

use fahao_engine::MAX_COUNT;

pub use config::{Compat, Config, Limits, LogFormat, Scope, Secret, SharedTable, TokenConfig};
#[doc(hidden)]
pub use resp::parser as resp_parser;
pub use server::Server;

/// What a listener speaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Protocol {
    Http,
    Resp,
    Grpc,
}

impl Protocol {
    const ALL: [Self; 3] = [Self::Http, Self::Resp, Self::Grpc];

    fn name(self) -> &'static str {
        match self {
            Self::Http => "http",
            Self::Resp => "resp",
            Self::Grpc => "grpc",
        }
    }
}

/// A caller's text, cut short and escaped, for use in a message.
fn quoted(text: impl AsRef<[u8]>) -> String {
    let text = text.as_ref();
    let shown = String::from_utf8_lossy(&text[..text.len().min(128)]);
    format!("`{}{}`", shown.escape_debug(), if text.len() > 128 { "…" } else { "" })
}

/// A whole number written in decimal digits alone.
fn whole_number(what: &str, text: &[u8]) -> fahao_core::Result<u64> {
    let digit =
        |sum: u64, &byte: &u8| sum.checked_mul(10)?.checked_add(char::from(byte).to_digit(10)?.into());
    text.iter().try_fold(0, digit).filter(|_| !text.is_empty()).ok_or_else(|| {
        fahao_core::Error::invalid(format!("{what} must be a whole number below 2^64, not {}", quoted(text)))
    })
}

/// How many IDs a call asks for.
fn id_count(what: &str, text: &[u8]) -> fahao_core::Result<u32> {
    match whole_number(what, text).map(u32::try_from) {
        Ok(Ok(count @ 1..=MAX_COUNT)) => Ok(count),
        _ => Err(fahao_core::Error::invalid(format!(
            "{what} must be from 1 to {MAX_COUNT}, not {}",
            quoted(text)
        ))),
    }
}
