//! The server in this process, on port 0, through real sockets.

mod access;
mod budget;
mod clients;
mod cluster;
mod config;
mod figures;
mod grpc;
mod http;
mod layers;
mod limits;
mod listeners;
mod openapi;
mod order;
mod parser;
mod reasons;
mod reserve;
mod resp;
mod revisions;
mod rights;
#[cfg(feature = "lua")]
mod scripts;
mod serials;
mod support;
mod tls;
mod wire;
