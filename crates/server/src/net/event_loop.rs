//! A serving thread. A round is: learn what has happened, run each connection that it happened to, send.

use std::io;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::connection::{Connection, Verdict};
use super::driver::{Driver, Events};
use super::mailbox::{Mail, Mailbox};
use crate::channel::Commons;
use crate::service::{Service, Tally};

/// How long requests in flight get at shutdown, and how often they are looked at meanwhile.
const GRACE: Duration = Duration::from_secs(10);
const SHUTDOWN_PERIOD: Duration = Duration::from_millis(5);

pub(super) struct EventLoop<D> {
    driver: D,
    mailbox: Arc<Mailbox>,
    service: Arc<Service>,
    commons: Rc<Commons>,
    table: Table,
}

/// The thread's connections, by their driver's keys.
struct Table {
    connections: Vec<Option<Connection>>,
    ready: Vec<usize>,
    tally: Arc<Tally>,
}

impl<D: Driver> EventLoop<D> {
    pub fn open(service: Arc<Service>, thread: usize) -> io::Result<Self> {
        let (driver, bell) = D::open()?;
        Ok(Self {
            driver,
            mailbox: Mailbox::new(bell),
            commons: Rc::new(Commons::new(service.budget.clone())),
            table: Table {
                connections: Vec::new(),
                ready: Vec::new(),
                tally: service.tallies[thread].clone(),
            },
            service,
        })
    }

    pub fn mailbox(&self) -> Arc<Mailbox> {
        self.mailbox.clone()
    }

    /// Serves until it has been told to stop and the last request is answered.
    pub fn run(mut self) -> io::Result<()> {
        let limits = &self.service.limits;
        let period = (limits.idle_timeout.min(limits.stall_timeout) / 4).min(Duration::from_secs(1));
        let (mut mail, mut next_sweep, mut give_up) = (Mail::default(), Instant::now() + period, None);
        loop {
            let now = Instant::now();
            if now >= next_sweep {
                match give_up {
                    None => self.sweep(|connection, service, tally| connection.sweep(period, service, tally)),
                    Some(at) if now >= at || self.table.connections.iter().all(Option::is_none) => {
                        return Ok(());
                    }
                    Some(_) => self.sweep(|connection, _, _| connection.sweep_at_shutdown()),
                }
                next_sweep = now + if give_up.is_some() { SHUTDOWN_PERIOD } else { period };
            }
            let may_sleep = !self.commons.end_round() && !self.table.is_busy() && self.mailbox.may_sleep();
            self.driver.wait(if may_sleep { next_sweep - now } else { Duration::ZERO }, &mut self.table)?;
            self.run_ready();

            // Second, so that a protocol which has just woken itself sends in this round.
            self.mailbox.collect(&mut mail);
            self.take_mail(&mut mail);
            self.run_ready();
            if std::mem::take(&mut mail.must_stop) {
                self.table.connections.iter_mut().flatten().for_each(Connection::restart_count);
                let now = Instant::now();
                (next_sweep, give_up) = (now + SHUTDOWN_PERIOD, Some(now + GRACE));
            }
        }
    }

    #[inline]
    fn take_mail(&mut self, mail: &mut Mail) {
        mail.woken.drain(..).for_each(|key| self.table.wake(key, |_| true));
        for (socket, arrival) in mail.arrivals.drain(..) {
            let Ok(key) = self.driver.add(socket) else { continue };
            let connections = &mut self.table.connections;
            connections.resize_with(connections.len().max(key + 1), || None);
            connections[key] = Connection::new(arrival, &self.commons, self.mailbox.waker(key));
            match connections[key] {
                Some(_) => self.table.wake(key, |_| true),
                None => self.driver.close(key),
            }
        }
    }

    #[inline]
    fn run_ready(&mut self) {
        let Table { connections, ready, tally } = &mut self.table;
        for key in ready.drain(..) {
            let Some(connection) = &mut connections[key] else { continue };
            connection.is_ready = false;
            if connection.run(key, &mut self.driver, &self.service, tally) == Verdict::Close {
                connections[key] = None;
                self.driver.close(key);
            }
        }
    }

    fn sweep(&mut self, judge: impl Fn(&mut Connection, &Service, &Tally) -> Verdict) {
        for key in 0..self.table.connections.len() {
            let Some(connection) = &mut self.table.connections[key] else { continue };
            match judge(connection, &self.service, &self.table.tally) {
                Verdict::Keep => self.table.wake(key, |connection| connection.can_resume()),
                Verdict::Dismiss => {
                    connection.dismiss();
                    self.table.wake(key, |_| true);
                }
                Verdict::Close => {
                    self.table.connections[key] = None;
                    self.driver.close(key);
                }
            }
        }
        self.run_ready();
    }
}

impl Table {
    /// Tells a connection of an event, and lists it to be run if `tell` says so.
    #[inline]
    fn wake(&mut self, key: usize, tell: impl FnOnce(&mut Connection) -> bool) {
        if let Some(Some(connection)) = self.connections.get_mut(key)
            && tell(connection)
            && !std::mem::replace(&mut connection.is_ready, true)
        {
            self.ready.push(key);
        }
    }

    #[inline]
    fn tell(&mut self, key: usize, tell: impl FnOnce(&mut Connection)) {
        self.wake(key, |connection| {
            tell(connection);
            true
        });
    }
}

impl Events for Table {
    #[inline]
    fn received(&mut self, key: usize, bytes: &[u8]) {
        if let Some(Some(connection)) = self.connections.get_mut(key) {
            connection.receive(bytes, &self.tally);
        }
        self.wake(key, |_| true);
    }

    fn input_ended(&mut self, key: usize) {
        self.tell(key, Connection::end_input);
    }

    fn progressed(&mut self, key: usize) {
        self.tell(key, Connection::progress);
    }

    #[inline]
    fn sent(&mut self, key: usize, bytes: Vec<u8>) {
        self.wake(key, |connection| connection.sent(bytes));
    }

    fn failed(&mut self, key: usize) {
        self.tell(key, Connection::fail);
    }

    #[inline]
    fn is_busy(&self) -> bool {
        !self.ready.is_empty()
    }
}
