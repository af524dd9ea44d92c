//! Starts and stops the threads.

use std::io;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::accept::{SPARE_CONNECTIONS, accept};
use super::driver::Driver;
use super::epoll::Epoll;
use super::event_loop::EventLoop;
use super::listener::Listener;
use super::mailbox::Mailbox;
use super::tls::Certificates;
use crate::config::{Address, Io};
use crate::protocol::Protocol;
use crate::service::Service;

/// Files kept free for the store, the data folder and links to other nodes.
const SPARE_FILES: usize = 128;

/// Dropping it stops accepting, finishes the requests in flight, and waits for the threads.
pub(crate) struct Threads {
    /// It accepts. It also drives the timers, and any connection to a database, that a request waits on.
    runtime: Handle,
    runtime_thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
    accepting: JoinSet<()>,
    serving: Vec<(Arc<Mailbox>, JoinHandle<()>)>,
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

    /// Starts the thread that will accept.
    pub fn new() -> io::Result<Self> {
        let (runtime, (stop, stopped)) =
            (Builder::new_current_thread().enable_all().build()?, oneshot::channel());
        let handle = runtime.handle().clone();
        let thread = thread::Builder::new()
            .name("fahao-accept".into())
            .spawn(move || _ = runtime.block_on(stopped))?;
        Ok(Self {
            runtime: handle,
            runtime_thread: Some((stop, thread)),
            accepting: JoinSet::new(),
            serving: Vec::new(),
        })
    }

    pub fn bind(&self, protocol: Protocol, address: &Address) -> io::Result<Listener> {
        let _runtime = self.runtime.enter();
        Listener::bind(protocol, address)
    }

    /// Starts the serving threads, and returns the driver that they use.
    pub fn serve(&mut self, service: &Arc<Service>, io: Io) -> io::Result<Io> {
        let started = match io {
            Io::Auto => return self.serve(service, Io::Uring).or_else(|_| self.serve(service, Io::Epoll)),
            Io::Epoll => self.serve_with::<Epoll>(service),
            #[cfg(target_os = "linux")]
            Io::Uring => self.serve_with::<super::uring::Uring>(service),
            #[cfg(not(target_os = "linux"))]
            Io::Uring => Err(io::ErrorKind::Unsupported.into()),
        };
        started.map(|()| io).inspect_err(|_| self.stop_serving())
    }

    fn serve_with<D: Driver>(&mut self, service: &Arc<Service>) -> io::Result<()> {
        for index in 0..service.tallies.len() {
            let (service, runtime, (opened, outcome)) =
                (service.clone(), self.runtime.clone(), mpsc::channel());
            let run = move || {
                let _runtime = runtime.enter();
                let event_loop = match EventLoop::<D>::open(service.clone(), index) {
                    Ok(event_loop) => event_loop,
                    Err(error) => return drop(opened.send(Err(error))),
                };
                _ = opened.send(Ok(event_loop.mailbox()));
                let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| event_loop.run()));
                if let Err(error) = ended.unwrap_or_else(|_| Err(io::Error::other("it panicked"))) {
                    tracing::error!(%error, "a serving thread has failed, so this node is unready: restart it");
                    service.draining.store(true, std::sync::atomic::Ordering::Relaxed);
                }
            };
            let thread = thread::Builder::new().name(format!("fahao-serve-{index}")).spawn(run)?;
            self.serving.push((outcome.recv().map_err(io::Error::other)??, thread));
        }
        Ok(())
    }

    pub fn accept(
        &mut self,
        listener: Listener,
        service: &Arc<Service>,
        certificates: Option<Arc<Certificates>>,
    ) {
        let mailboxes = self.serving.iter().map(|(mailbox, _)| mailbox.clone()).collect();
        self.accepting.spawn_on(accept(listener, service.clone(), mailboxes, certificates), &self.runtime);
    }

    fn stop_serving(&mut self) {
        self.serving.iter().for_each(|(mailbox, _)| mailbox.post(|mail| mail.must_stop = true));
        self.serving.drain(..).for_each(|(_, thread)| _ = thread.join());
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let (mut accepting, (closed, is_closed)) = (std::mem::take(&mut self.accepting), mpsc::channel());
        self.runtime.spawn(async move {
            accepting.shutdown().await;
            _ = closed.send(());
        });
        _ = is_closed.recv();
        self.stop_serving();
        if let Some((stop, thread)) = self.runtime_thread.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}
