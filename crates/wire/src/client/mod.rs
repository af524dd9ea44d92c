//! HTTP/1.1 to one node. Deadlines, retries and the choice of a node are left to the caller.

mod address;
mod call;
mod node;

pub use address::{Address, AddressError, Scheme};
pub use call::{Call, escape, generator_path};
pub use hyper::{Method, StatusCode};
pub use node::{Bearer, Failure, Node, Reply, Resend};
