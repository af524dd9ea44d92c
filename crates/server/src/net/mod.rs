//! Sockets and threads. Each serving thread runs its own runtime, and a connection stays on one for life.

mod socket;
mod threads;
mod tls;
mod watch;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use fahao_core::Error;
use fahao_engine::link;
pub(crate) use socket::Socket;
pub(crate) use threads::Threads;
pub(crate) use tls::{Certificates, Tls};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::timeout;
pub(crate) use watch::{Phase, Watch};

use crate::service::{Service, Session};
use crate::{Protocol, grpc, http, resp};

/// How long a connection over the limit has to show that it is another node's.
const OVER_LIMIT_WAIT: Duration = Duration::from_millis(250);

/// An accepted connection, on its way to its thread.
struct Arrival {
    protocol: Protocol,
    peer: SocketAddr,
    over_limit: bool,
    seat: threads::Seat,
}

/// Serves one connection to its end. Each protocol's state is boxed, so a silent connection pays for none.
async fn serve(
    stream: TcpStream,
    arrival: Arrival,
    certificates: Option<Arc<Certificates>>,
    watch: Arc<Watch>,
) {
    let Arrival { protocol, peer, over_limit, seat } = arrival;
    let (service, tally) = (&seat.service, &seat.service.tallies[seat.thread]);
    watch.enter(if over_limit { Phase::Receiving } else { Phase::Idle });
    let mut socket = match certificates {
        None => Socket::plain(stream, watch),
        Some(certificates) => {
            if !matches!(stream.peek(&mut [0]).await, Ok(1)) {
                return;
            }
            watch.enter(Phase::Receiving);
            match Box::pin(certificates.acceptor(protocol).accept(stream)).await {
                Ok(stream) => Socket::tls(stream, watch),
                Err(error) => {
                    tally.closed_tls.add(1);
                    return tracing::debug!(%peer, %error, "TLS handshake failed");
                }
            }
        }
    };
    socket.watch().enter(Phase::Idle);
    let first_byte = match over_limit {
        true => Box::pin(timeout(OVER_LIMIT_WAIT, socket.peek())).await.ok().flatten(),
        false => socket.peek().await,
    };
    if first_byte == Some(link::FIRST_BYTE) {
        socket.watch().exempt();
        _ = Box::pin(link::serve(service.engine.clone(), socket)).await;
        return;
    }
    let session = || Session::new(service.clone(), seat.thread, protocol, peer);
    match protocol {
        _ if over_limit => {
            tally.closed_over_limit.add(1);
            _ = socket.write_all(&refusal(protocol, service)).await;
        }
        _ if first_byte.is_none() => return,
        Protocol::Http => Box::pin(http::serve(&mut socket, session())).await,
        Protocol::Resp => Box::pin(resp::serve(&mut socket, session())).await,
        Protocol::Grpc if first_byte == Some(grpc::FIRST_BYTE) => {
            Box::pin(grpc::serve(&mut socket, session)).await
        }
        Protocol::Grpc => _ = socket.write_all(&grpc::wrong_protocol()).await,
    }
    Box::pin(socket.close()).await;
}

/// What a connection over the limit is told.
fn refusal(protocol: Protocol, service: &Service) -> Vec<u8> {
    let error = Error::unavailable(format!(
        "this node has its limit of {} connections: close some, or raise `limits.connections`",
        service.limits.connections
    ));
    match protocol {
        Protocol::Http => http::refusal(&error),
        Protocol::Resp => resp::refusal(&error),
        Protocol::Grpc => grpc::refusal(&error),
    }
}
