//! The server in this process, on port 0, through real sockets.

mod access;
mod clients;
mod cluster;
mod config;
mod grpc;
mod http;
mod limits;
mod openapi;
mod order;
mod parser;
mod reserve;
mod resp;
mod support;
mod tls;
mod wire;
