//! The driver that works everywhere: epoll, or its like on other systems.
//!
//! A round reads every socket that is ready before it writes to any, so that a client's core is woken once for
//! many replies. A call costs one `recv` and one `send`.

use std::io::{self, ErrorKind, Read, Write};
use std::mem::take;
use std::net::Shutdown;
use std::time::Duration;

use mio::net::TcpStream;
use mio::{Interest, Poll, Token, Waker};
use slab::Slab;
use socket2::Socket;

use super::driver::{Bell, Driver, Events};

const BELL: Token = Token(usize::MAX);

/// The most that one socket is read in one round.
const READ_BYTES: usize = 16 << 10;

pub(super) struct Epoll {
    poll: Poll,
    ready: mio::Events,
    slots: Slab<Slot>,
    buffer: Box<[u8]>,
    to_read: Vec<usize>,
    to_write: Vec<usize>,
}

struct Slot {
    /// It may be a Unix socket, for which these calls are the same.
    stream: TcpStream,
    output: Vec<u8>,
    written: usize,
    is_reading: bool,
    /// Whether it is in `to_read`.
    is_listed: bool,
    /// The kernel reports the client's leaving once, so from then on a short read does not prove that all was read.
    has_hung_up: bool,
    awaits_room: bool,
}

impl Driver for Epoll {
    fn open() -> io::Result<(Self, Bell)> {
        let poll = Poll::new()?;
        let bell = Waker::new(poll.registry(), BELL)?;
        let driver = Self {
            poll,
            ready: mio::Events::with_capacity(256),
            slots: Slab::new(),
            buffer: vec![0; READ_BYTES].into(),
            to_read: Vec::new(),
            to_write: Vec::new(),
        };
        Ok((driver, Box::new(move || _ = bell.wake())))
    }

    fn add(&mut self, socket: Socket) -> io::Result<usize> {
        let (mut stream, key) = (TcpStream::from_std(socket.into()), self.slots.vacant_key());
        self.poll.registry().register(&mut stream, Token(key), Interest::READABLE)?;
        Ok(self.slots.insert(Slot {
            stream,
            output: Vec::new(),
            written: 0,
            is_reading: true,
            is_listed: false,
            has_hung_up: false,
            awaits_room: false,
        }))
    }

    #[inline]
    fn send(&mut self, key: usize, bytes: Vec<u8>) {
        self.slots[key].output = bytes;
        self.to_write.push(key);
    }

    fn set_reading(&mut self, key: usize, is_reading: bool) {
        self.slots[key].is_reading = is_reading;
        self.slots[key].list(key, &mut self.to_read);
    }

    fn end_output(&mut self, key: usize) {
        _ = self.slots[key].stream.shutdown(Shutdown::Write);
    }

    fn close(&mut self, key: usize) {
        // A child process between `fork` and `exec` may share the socket, and closing would then leave it registered.
        _ = self.poll.registry().deregister(&mut self.slots.remove(key).stream);
    }

    fn wait(&mut self, timeout: Duration, events: &mut impl Events) -> io::Result<()> {
        let mut keys = take(&mut self.to_write);
        keys.drain(..).for_each(|key| self.write(key, events));
        self.to_write = keys;

        let timeout = if events.is_busy() || !self.to_read.is_empty() { Duration::ZERO } else { timeout };
        match self.poll.poll(&mut self.ready, Some(timeout)) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            outcome => outcome?,
        }
        for event in &self.ready {
            let key = event.token().0;
            let Some(slot) = self.slots.get_mut(key) else { continue };
            slot.has_hung_up |= event.is_read_closed() || event.is_error();
            if event.is_readable() || slot.has_hung_up {
                slot.list(key, &mut self.to_read);
            }
            if slot.awaits_room {
                self.to_write.push(key);
            }
        }

        let mut keys = take(&mut self.to_read);
        keys.retain(|&key| self.read(key, events));
        self.to_read = keys;
        Ok(())
    }
}

impl Slot {
    #[inline]
    fn list(&mut self, key: usize, to_read: &mut Vec<usize>) {
        if self.is_reading && !self.is_listed {
            self.is_listed = true;
            to_read.push(key);
        }
    }
}

impl Epoll {
    /// Reads once. Returns true if there may be more.
    #[inline]
    fn read(&mut self, key: usize, events: &mut impl Events) -> bool {
        let Some(slot) = self.slots.get_mut(key).filter(|slot| slot.is_listed) else { return false };
        slot.is_listed = slot.is_reading
            && match slot.stream.read(&mut self.buffer) {
                Ok(0) => {
                    events.input_ended(key);
                    false
                }
                Ok(len) => {
                    events.received(key, &self.buffer[..len]);
                    // Windows reports a socket again only after a read that would block.
                    len == READ_BYTES || slot.has_hung_up || cfg!(windows)
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => false,
                Err(error) if error.kind() == ErrorKind::Interrupted => true,
                Err(_) => {
                    events.failed(key);
                    false
                }
            };
        slot.is_listed
    }

    #[inline]
    fn write(&mut self, key: usize, events: &mut impl Events) {
        let Some(slot) = self.slots.get_mut(key).filter(|slot| !slot.output.is_empty()) else { return };
        let before = slot.written;
        while slot.written < slot.output.len() {
            match slot.stream.write(&slot.output[slot.written..]) {
                Ok(len @ 1..) => slot.written += len,
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                _ => {
                    slot.output = Vec::new();
                    return events.failed(key);
                }
            }
        }
        let awaits_room = slot.written < slot.output.len();
        if awaits_room != slot.awaits_room {
            slot.awaits_room = awaits_room;
            let interest =
                if awaits_room { Interest::READABLE | Interest::WRITABLE } else { Interest::READABLE };
            if self.poll.registry().reregister(&mut slot.stream, Token(key), interest).is_err() {
                return events.failed(key);
            }
        }
        if !awaits_room {
            slot.written = 0;
            events.sent(key, take(&mut slot.output));
        } else if slot.written > before {
            events.progressed(key);
        }
    }
}
