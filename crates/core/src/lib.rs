//! The pure rules of fahao. Nothing here does I/O or reads a clock.

mod error;

pub use error::{Error, ErrorKind, Result};
