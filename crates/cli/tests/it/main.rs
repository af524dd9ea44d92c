//! Tests of the real binary.
#![cfg(target_os = "linux")]

mod serve;
pub mod support;
