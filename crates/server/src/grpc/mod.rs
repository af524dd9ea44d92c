//! gRPC on bare HTTP/2. All the calls of a connection run in its one task, so they share nothing but cells.

mod call;
mod connection;
mod health;
mod ids;
mod messages;
mod reflection;
mod shared;
mod status;

pub(crate) use connection::{FIRST_BYTE, refusal, serve, wrong_protocol};
