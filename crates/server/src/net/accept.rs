//! Gives each new connection to the serving thread that has fewest.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::listener::Listener;
use super::mailbox::Mailbox;
use super::speak::{Arrival, Seat};
use super::tls::Certificates;
use crate::service::{Peer, Service};

/// Connections over the limit that may be open while they are refused. Past these, they are just closed.
pub(super) const SPARE_CONNECTIONS: usize = 256;

pub(super) async fn accept(
    listener: Listener,
    service: Arc<Service>,
    mailboxes: Vec<Arc<Mailbox>>,
    certificates: Option<Arc<Certificates>>,
) {
    let protocol = listener.protocol;
    loop {
        let accepted = listener.accept().await;
        let (open, limit) = (service.open_connections(), service.limits.connections);
        match accepted {
            Ok(_) if open >= limit + SPARE_CONNECTIONS => _ = service.tallies[0].closed_over_limit.add(1),
            Ok((socket, peer)) => {
                // A Unix socket never leaves the machine, and its file's permissions say who may connect.
                let certificates = certificates.as_ref().filter(|_| matches!(peer, Peer::Tcp(_)));
                let tls = certificates.map(|certificates| certificates.server(protocol));
                let arrival =
                    Arrival { protocol, peer, tls, over_limit: open >= limit, seat: Seat::take(&service) };
                mailboxes[arrival.seat.thread].post(|mail| mail.arrivals.push((socket, arrival)));
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}
