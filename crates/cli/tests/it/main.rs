//! Tests of the real binary.
#![cfg(target_os = "linux")]

mod rolling;
mod serve;
pub mod support;
