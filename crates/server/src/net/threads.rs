//! The serving threads. The first also accepts, and gives each connection to the thread that has fewest.

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::{mpsc, watch};
use tokio::task::spawn_local;
use tokio::time::{MissedTickBehavior, interval, sleep};

use super::watch::Watched;
use super::{Arrival, Certificates, Watch};
use crate::Protocol;
use crate::service::Service;

/// Connections over the limit that may be open while they are refused. Past these, they are just closed.
const SPARE_CONNECTIONS: usize = 256;

/// Files kept free for the store, the data folder and links to other nodes.
const SPARE_FILES: usize = 128;

/// How long requests in flight get at shutdown.
const GRACE: Duration = Duration::from_secs(10);

type Mailbox = mpsc::UnboundedSender<(std::net::TcpStream, Arrival)>;

/// A connection's place in its thread's count.
pub(super) struct Seat {
    pub service: Arc<Service>,
    pub thread: usize,
}

impl Seat {
    fn take(service: &Arc<Service>) -> Self {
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

/// Dropping it stops accepting, finishes the requests in flight, and waits for the threads.
pub(crate) struct Threads {
    stop: watch::Sender<bool>,
    handles: Vec<JoinHandle<()>>,
}

impl Threads {
    /// Raises the process's limit on open files, and returns how many of `wanted` connections fit in it.
    pub fn make_room(wanted: usize) -> usize {
        let spare = SPARE_CONNECTIONS + SPARE_FILES;
        let files = rlimit::increase_nofile_limit(u64::MAX).map_or(usize::MAX, |files| files as usize);
        let room = files.saturating_sub(spare).max(files / 4);
        if room < wanted {
            tracing::warn!("the limit of {files} open files allows {room} connections, not {wanted}");
        }
        room.min(wanted)
    }

    pub fn start(
        service: &Arc<Service>,
        listeners: Vec<(Protocol, TcpListener)>,
        certificates: Option<Arc<Certificates>>,
    ) -> io::Result<Self> {
        let mut threads = Self { stop: watch::Sender::new(false), handles: Vec::new() };
        let (mailboxes, inboxes): (Vec<_>, Vec<_>) =
            service.tallies.iter().map(|_| mpsc::unbounded_channel()).unzip();
        let mut accepting = Some((listeners, mailboxes));
        for (index, inbox) in inboxes.into_iter().enumerate() {
            let (service, certificates) = (service.clone(), certificates.clone());
            let (accepting, stop) = (accepting.take(), threads.stop.subscribe());
            let (started, outcome) = std::sync::mpsc::channel();
            let run = move || {
                let runtime =
                    Builder::new_current_thread().enable_all().build_local(LocalOptions::default())?;
                runtime.block_on(async {
                    if let Some((listeners, mailboxes)) = accepting {
                        for (protocol, listener) in listeners {
                            let listener = tokio::net::TcpListener::from_std(listener)?;
                            spawn_local(accept(
                                protocol,
                                listener,
                                service.clone(),
                                mailboxes.clone(),
                                stop.clone(),
                            ));
                        }
                    }
                    _ = started.send(());
                    _ = spawn_local(host(service, index, inbox, certificates)).await;
                    io::Result::Ok(())
                })
            };
            threads.handles.push(thread::Builder::new().name(format!("fahao-serve-{index}")).spawn(
                move || {
                    if let Err(error) = run() {
                        tracing::error!(%error, "a serving thread could not start");
                    }
                },
            )?);
            outcome.recv().map_err(|_| io::Error::other("too few open files or too little memory"))?;
        }
        Ok(threads)
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        self.stop.send_replace(true);
        for handle in self.handles.drain(..) {
            _ = handle.join();
        }
    }
}

async fn accept(
    protocol: Protocol,
    listener: tokio::net::TcpListener,
    service: Arc<Service>,
    mailboxes: Vec<Mailbox>,
    mut stop: watch::Receiver<bool>,
) {
    loop {
        let accepted = tokio::select! {
            biased;
            _ = stop.wait_for(|&stop| stop) => return,
            accepted = listener.accept() => accepted,
        };
        let (open, limit) = (service.open_connections(), service.limits.connections);
        match accepted.and_then(|(stream, peer)| Ok((stream.into_std()?, peer))) {
            Ok(_) if open >= limit + SPARE_CONNECTIONS => _ = service.tallies[0].closed_over_limit.add(1),
            Ok((stream, peer)) => {
                let arrival =
                    Arrival { protocol, peer, over_limit: open >= limit, seat: Seat::take(&service) };
                _ = mailboxes[arrival.seat.thread].send((stream, arrival));
            }
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

/// Runs one thread's connections until the listeners have closed and the last request is answered.
async fn host(
    service: Arc<Service>,
    thread: usize,
    mut inbox: mpsc::UnboundedReceiver<(std::net::TcpStream, Arrival)>,
    certificates: Option<Arc<Certificates>>,
) {
    let mut watched = Watched::default();
    let mut sweeps = interval(Watched::period(&service.limits));
    sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            _ = sweeps.tick() => watched.sweep(&service.limits, &service.tallies[thread]),
            next = inbox.recv() => {
                let Some((stream, arrival)) = next else { break };
                _ = stream.set_nodelay(true);
                if let Ok(stream) = tokio::net::TcpStream::from_std(stream) {
                    let watch = Arc::<Watch>::default();
                    let task = spawn_local(super::serve(stream, arrival, certificates.clone(), watch.clone()));
                    watched.add(watch, task.abort_handle());
                }
            }
        }
    }
    let began = Instant::now();
    watched.restart_counts();
    while !watched.is_empty() && began.elapsed() < GRACE {
        sleep(Duration::from_millis(5)).await;
        watched.end_idle();
    }
}
