//! Chooses who speaks on a new connection: its listener's protocol, or the link between nodes.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_core::{Error, reason};
use fahao_engine::{Engine, link};
use rustls::ServerConfig;
use tokio::time::timeout;

use crate::channel::{Channel, Stream};
use crate::protocol::Protocol;
use crate::service::{Peer, Service, Session};
use crate::{grpc, http, resp};

/// How long a connection over the limit has to show that it is another node's, without TLS and with it.
const OVER_LIMIT_WAIT: Duration = Duration::from_millis(250);
const OVER_LIMIT_TLS_WAIT: Duration = Duration::from_secs(2);

const LINK_BUFFER_BYTES: usize = 64 << 10;

/// An accepted connection, on its way to its thread.
pub(super) struct Arrival {
    pub protocol: Protocol,
    pub peer: Peer,
    pub tls: Option<Arc<ServerConfig>>,
    pub over_limit: bool,
    pub seat: Seat,
}

/// A connection's place in its thread's count.
pub(super) struct Seat {
    service: Arc<Service>,
    pub thread: usize,
}

impl Seat {
    /// On the thread that has fewest.
    pub fn take(service: &Arc<Service>) -> Self {
        let counts = service.connections.iter().enumerate();
        let thread = counts.min_by_key(|(_, open)| open.load(Relaxed)).map_or(0, |(thread, _)| thread);
        service.connections[thread].fetch_add(1, Relaxed);
        Self { service: service.clone(), thread }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.service.connections[self.thread].fetch_sub(1, Relaxed);
    }
}

impl Arrival {
    /// The connection's whole conversation. Each protocol's state is boxed, so a silent connection pays for none.
    pub fn speak(&self, channel: Rc<Channel>) -> impl Future<Output = ()> + use<> {
        let (protocol, peer, over_limit) = (self.protocol, self.peer, self.over_limit);
        let (service, thread) = (self.seat.service.clone(), self.seat.thread);
        let wait = if self.tls.is_some() { OVER_LIMIT_TLS_WAIT } else { OVER_LIMIT_WAIT };
        async move {
            let first_byte = match over_limit {
                true => Box::pin(timeout(wait, channel.peek())).await.ok().flatten(),
                false => channel.peek().await,
            };
            let session = || Session::new(service.clone(), thread, protocol, peer);
            match protocol {
                _ if first_byte == Some(link::FIRST_BYTE) => {
                    Box::pin(serve_link(&channel, service.engine.clone())).await
                }
                _ if over_limit => {
                    service.tallies[thread].closed_over_limit.add(1);
                    channel.send(refusal(protocol, &service));
                }
                _ if first_byte.is_none() => {}
                Protocol::Http => Box::pin(http::serve(&channel, session())).await,
                Protocol::Resp => Box::pin(resp::serve(&channel, session())).await,
                Protocol::Grpc if first_byte == Some(grpc::FIRST_BYTE) => {
                    Box::pin(grpc::serve(&channel, session)).await
                }
                Protocol::Grpc => channel.send(grpc::wrong_protocol()),
            }
        }
    }
}

/// The engine wants a stream that it can move between threads, so it gets one end of a pipe.
async fn serve_link(channel: &Channel, engine: Engine) {
    channel.exempt();
    let (near, far) = tokio::io::duplex(LINK_BUFFER_BYTES);
    let (mut from_engine, mut to_engine) = tokio::io::split(near);
    let (mut from_peer, mut to_peer) = (Stream::new(channel, Vec::new()), Stream::new(channel, Vec::new()));
    let inward = async {
        _ = tokio::io::copy(&mut from_peer, &mut to_engine).await;
        _ = tokio::io::AsyncWriteExt::shutdown(&mut to_engine).await;
        std::future::pending().await
    };
    // The engine's last answer is passed on after it has hung up.
    let outward = async {
        tokio::try_join!(
            async {
                link::serve(engine, far).await;
                Ok(())
            },
            tokio::io::copy(&mut from_engine, &mut to_peer)
        )
    };
    tokio::select! {
        biased;
        () = inward => {}
        _ = outward => {}
    }
}

/// What a connection over the limit is told.
fn refusal(protocol: Protocol, service: &Service) -> Vec<u8> {
    let error = Error::unavailable(reason!(
        too_many_connections,
        "this node has its limit of {limit} connections: close some, or raise `limits.connections`",
        limit = service.limits.connections
    ));
    match protocol {
        Protocol::Http => http::refusal(&error),
        Protocol::Resp => resp::refusal(&error),
        Protocol::Grpc => grpc::refusal(&error),
    }
}
