//! Tests of the real binary.
#![cfg(target_os = "linux")]

mod bench;
mod clocks;
mod commands;
mod decode;
mod docs;
mod migration;
mod rolling;
mod safety;
mod serve;
pub mod support;
mod verify;
