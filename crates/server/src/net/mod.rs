//! Sockets and threads. One thread accepts. Each serving thread runs an event loop over a driver, io_uring or
//! epoll, and a connection stays on one for life.

mod accept;
mod cipher;
mod connection;
mod driver;
mod epoll;
mod event_loop;
mod listener;
mod mailbox;
mod speak;
mod threads;
mod tls;
#[cfg(target_os = "linux")]
mod uring;

pub(crate) use threads::Threads;
pub(crate) use tls::{Certificates, Tls};
