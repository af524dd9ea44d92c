//! What an operator of the release at commit 8926c8f may have written down: flags, config keys and routes.
//!
//! These lists are frozen. Other tests follow the product and its manual as they change; these must not, since a
//! script or a config file in production does not. `crates/released` does the same for the Rust API.

mod config;
mod flags;
mod routes;
