use std::io::{self, Write};
use std::mem::take;
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use io_uring::types::{Fd, SubmitArgs, Timespec};
use io_uring::{EnterFlags, IoUring, cqueue, opcode, squeue};
use slab::Slab;
use socket2::Socket;

use super::inbox::{GROUP, Inbox};
use crate::net::driver::{Bell, Driver, Events};

const SUBMISSIONS: u32 = 512;
const COMPLETIONS: u32 = 2048;

/// What a completion is of. It is the low bits of the user data, and the key is the rest.
const RECEIVE: u64 = 0;
const SEND: u64 = 1;
const CANCEL: u64 = 2;

pub(in crate::net) struct Uring {
    ring: IoUring,
    inbox: Inbox,
    /// A slot stays, with its socket and its output, until the kernel has completed all that names them.
    slots: Slab<Slot>,
    /// What did not fit in the submission queue.
    overflow: Vec<squeue::Entry>,
    completed: Vec<cqueue::Entry>,
    flags: EnterFlags,
}

struct Slot {
    socket: Socket,
    output: Vec<u8>,
    written: usize,
    is_sending: bool,
    is_receiving: bool,
    wants_input: bool,
    /// False for the bell, and once it has been closed.
    is_reported: bool,
}

fn tag(key: usize, operation: u64) -> u64 {
    (key as u64) << 2 | operation
}

impl Driver for Uring {
    fn open() -> io::Result<(Self, Bell)> {
        let (rung, heard) = UnixStream::pair()?;
        rung.set_nonblocking(true)?;
        // Deferring makes the kernel do a ring's work inside our own call, in one batch, and never interrupt us.
        let ring = IoUring::builder()
            .setup_single_issuer()
            .setup_defer_taskrun()
            .setup_taskrun_flag()
            .setup_submit_all()
            .setup_cqsize(COMPLETIONS)
            .build(SUBMISSIONS)?;
        let inbox = Inbox::register(&ring.submitter())?;
        // Without it, a node that waits for callers is shown as waiting for a disk.
        let flags =
            if ring.params().is_feature_no_iowait() { EnterFlags::NO_IOWAIT } else { EnterFlags::empty() };
        let mut driver =
            Self { ring, inbox, slots: Slab::new(), overflow: Vec::new(), completed: Vec::new(), flags };
        let bell = driver.add(heard.into())?;
        driver.slots[bell].is_reported = false;
        // A filter on system calls may allow a ring to be made, and not to be used.
        driver.enter(Duration::ZERO)?;
        Ok((driver, Box::new(move || _ = (&rung).write(&[0]))))
    }

    fn add(&mut self, socket: Socket) -> io::Result<usize> {
        // The ring does the waiting, and older kernels refuse to wait on a socket that is marked otherwise.
        socket.set_nonblocking(false)?;
        let key = self.slots.insert(Slot {
            socket,
            output: Vec::new(),
            written: 0,
            is_sending: false,
            is_receiving: false,
            wants_input: true,
            is_reported: true,
        });
        self.receive(key);
        Ok(key)
    }

    #[inline]
    fn send(&mut self, key: usize, bytes: Vec<u8>) {
        let slot = &mut self.slots[key];
        assert!(!slot.is_sending, "the kernel still reads the buffer before");
        (slot.output, slot.written) = (bytes, 0);
        self.send_rest(key);
    }

    fn set_reading(&mut self, key: usize, is_reading: bool) {
        let slot = &mut self.slots[key];
        slot.wants_input = is_reading;
        match (is_reading, slot.is_receiving) {
            (true, false) => self.receive(key),
            (false, true) => self.cancel(tag(key, RECEIVE)),
            _ => {}
        }
    }

    fn end_output(&mut self, key: usize) {
        _ = self.slots[key].socket.shutdown(Shutdown::Write);
    }

    fn close(&mut self, key: usize) {
        self.set_reading(key, false);
        let slot = &mut self.slots[key];
        slot.is_reported = false;
        if slot.is_sending {
            self.cancel(tag(key, SEND));
        }
        self.remove_if_done(key);
    }

    fn wait(&mut self, timeout: Duration, events: &mut impl Events) -> io::Result<()> {
        self.enter(timeout)?;
        self.reap(events);
        Ok(())
    }
}

impl Uring {
    #[inline]
    fn submit(&mut self, entry: squeue::Entry) {
        // SAFETY: an entry names only a slot's socket and output. Neither is changed or dropped while the slot's
        // `is_sending` or `is_receiving` says that a completion is still to come.
        if !self.overflow.is_empty() || unsafe { self.ring.submission().push(&entry) }.is_err() {
            self.overflow.push(entry);
        }
    }

    fn receive(&mut self, key: usize) {
        let slot = &mut self.slots[key];
        slot.is_receiving = true;
        let entry = opcode::RecvMulti::new(Fd(slot.socket.as_raw_fd()), GROUP).build();
        self.submit(entry.user_data(tag(key, RECEIVE)));
    }

    #[inline]
    fn send_rest(&mut self, key: usize) {
        let slot = &mut self.slots[key];
        slot.is_sending = true;
        let rest = &slot.output[slot.written..];
        let len = rest.len().min(i32::MAX as usize) as u32;
        let entry = opcode::Send::new(Fd(slot.socket.as_raw_fd()), rest.as_ptr(), len).build();
        self.submit(entry.user_data(tag(key, SEND)));
    }

    /// Entries are taken in order, so this cannot reach the operation of a later socket with the same key.
    fn cancel(&mut self, operation: u64) {
        self.submit(opcode::AsyncCancel::new(operation).build().user_data(CANCEL));
    }

    fn remove_if_done(&mut self, key: usize) {
        let slot = &self.slots[key];
        if !(slot.is_reported || slot.is_sending || slot.is_receiving) {
            self.slots.remove(key);
        }
    }

    /// Submits all that is queued, and waits up to `timeout` for a completion.
    #[inline]
    fn enter(&mut self, timeout: Duration) -> io::Result<()> {
        let timeout = Timespec::from(if self.overflow.is_empty() { timeout } else { Duration::ZERO });
        loop {
            let arguments = SubmitArgs::new().timespec(&timeout);
            match self.ring.submitter().submit_with_args_and_flags(1, &arguments, self.flags) {
                Ok(_) => {}
                Err(error) => match error.raw_os_error() {
                    Some(libc::ETIME) => {}
                    // The kernel wants completions taken first, or is short of memory for now.
                    Some(libc::EINTR | libc::EBUSY | libc::EAGAIN | libc::ENOMEM) => return Ok(()),
                    _ => return Err(error),
                },
            }
            if self.overflow.is_empty() {
                return Ok(());
            }
            take(&mut self.overflow).into_iter().for_each(|entry| self.submit(entry));
        }
    }

    #[inline]
    fn reap(&mut self, events: &mut impl Events) {
        let mut completed = take(&mut self.completed);
        completed.extend(self.ring.completion());
        for entry in completed.drain(..) {
            let key = (entry.user_data() >> 2) as usize;
            match entry.user_data() & 3 {
                RECEIVE => self.received(key, &entry, events),
                SEND => self.sent(key, entry.result(), events),
                _ => {}
            }
        }
        self.completed = completed;
    }

    #[inline]
    fn received(&mut self, key: usize, entry: &cqueue::Entry, events: &mut impl Events) {
        let (slot, result) = (&mut self.slots[key], entry.result());
        if let Some(id) = cqueue::buffer_select(entry.flags()) {
            let report = |bytes: &[u8]| {
                if slot.is_reported && !bytes.is_empty() {
                    events.received(key, bytes);
                }
            };
            // SAFETY: this completion names the buffer, and its result is the length.
            unsafe { self.inbox.consume(id, result.max(0) as usize, report) };
        }
        if cqueue::more(entry.flags()) {
            return;
        }
        slot.is_receiving = false;
        match -result {
            // The receive has lapsed, but the socket is sound.
            ..0 | libc::ENOBUFS | libc::ECANCELED | libc::EINTR | libc::EAGAIN => {
                if slot.wants_input {
                    self.receive(key);
                }
            }
            _ if !slot.is_reported => {}
            0 => events.input_ended(key),
            _ => events.failed(key),
        }
        self.remove_if_done(key);
    }

    #[inline]
    fn sent(&mut self, key: usize, result: i32, events: &mut impl Events) {
        let slot = &mut self.slots[key];
        slot.is_sending = false;
        if !slot.is_reported {
            return self.remove_if_done(key);
        }
        if result <= 0 {
            return events.failed(key);
        }
        slot.written += result as usize;
        if slot.written == slot.output.len() {
            events.sent(key, take(&mut slot.output));
        } else {
            events.progressed(key);
            self.send_rest(key);
        }
    }
}

impl Drop for Uring {
    /// Waits for the kernel to let go of the buffers. If it will not, they are leaked.
    fn drop(&mut self) {
        let keys: Vec<_> = self.slots.iter().map(|(key, _)| key).collect();
        keys.into_iter().for_each(|key| self.close(key));
        let began = Instant::now();
        while !self.slots.is_empty() {
            if began.elapsed() > Duration::from_secs(5)
                || self.wait(Duration::from_millis(10), &mut Unheard).is_err()
            {
                return std::mem::forget(take(&mut self.slots));
            }
        }
        // SAFETY: with no slot left, no receive is under way.
        unsafe { self.inbox.free(&self.ring.submitter()) };
    }
}

/// Stands in for the event loop once every socket is closed, when there is nothing to report.
struct Unheard;

impl Events for Unheard {
    fn received(&mut self, _: usize, _: &[u8]) {}
    fn input_ended(&mut self, _: usize) {}
    fn progressed(&mut self, _: usize) {}
    fn sent(&mut self, _: usize, _: Vec<u8>) {}
    fn failed(&mut self, _: usize) {}
    fn is_busy(&self) -> bool {
        false
    }
}
