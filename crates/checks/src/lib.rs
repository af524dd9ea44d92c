//! Tests that need more than one package's files. A published package must stand alone, so they are kept here.

/// Runs the library's example.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/library.md")]
struct Manual;
