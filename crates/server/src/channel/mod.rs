//! What lies between a protocol and the network.
//!
//! A protocol is a future over a [`Channel`]: bytes in, bytes out, and no socket. `net` fills the input, polls the
//! future and sends the output. Every byte that waits on either side is charged to the node's [`Budget`].

mod budget;
mod buffers;
mod commons;
mod room;
mod stream;

pub(crate) use budget::{Budget, Pressure};
pub(crate) use buffers::{Channel, Closed, Phase};
pub(crate) use commons::Commons;
pub(crate) use room::{Room, SMALL_BYTES};
pub(crate) use stream::Stream;
