//! Tests of the real binary.
#![cfg(target_os = "linux")]

mod bench;
mod chaos;
mod clients;
mod clocks;
mod cluster;
mod commands;
mod decode;
mod docs;
mod editing;
mod failover;
mod figures;
mod invoices;
mod migration;
#[cfg(feature = "__mixed")]
mod mixed;
mod newer;
mod order;
mod recovery;
mod released;
mod rolling;
mod safety;
mod serve;
mod stores;
pub mod support;
mod upgrade;
mod verify;
