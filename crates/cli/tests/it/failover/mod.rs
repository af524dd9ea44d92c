//! Real nodes on a primary and its asynchronous replicas.

mod excusing;
mod partition;
mod promotions;
mod reconnection;
mod refusals;
pub mod rig;
mod roll_call;
