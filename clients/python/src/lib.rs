//! `fahao._native`: the Rust client and the embedded library, as Python sees them. `python/fahao` is its API.
//!
//! No thread of Rust's ever calls Python. A call is tried with the GIL held, and waited for with it released.

mod call;
mod generator;
mod per_process;
mod request;
mod source;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{call::Call, generator::Generator, source::Source};
}
