//! The io_uring driver, for Linux 6.1 and later.
//!
//! Each socket has one receive that stays armed, and a round's replies are submitted together, so a round costs
//! one system call however many calls it answers. That gain is the reason for the `unsafe` here: the kernel
//! uses memory after the call that named it has returned.

mod inbox;
mod ring;

pub(super) use ring::Uring;
