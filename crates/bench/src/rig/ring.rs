//! The least that io_uring needs to exchange small messages. The saturating load and the bare server are built on it.

#[path = "../../../server/src/net/uring/inbox.rs"]
mod inbox;

use std::os::fd::RawFd;

use anyhow::{Result, ensure};
use inbox::{GROUP, Inbox};
use io_uring::types::{Fd, SubmitArgs, Timespec};
use io_uring::{IoUring, cqueue, opcode, squeue};

const SENT: u64 = u64::MAX;
const ACCEPTED: u64 = u64::MAX - 1;

pub enum Event<'a> {
    /// With the buffer for an answer.
    Received(RawFd, &'a [u8], &'a mut Vec<u8>),
    Ended(RawFd),
    SendFailed,
}

pub struct Ring {
    ring: IoUring,
    inbox: Inbox,
    /// By file descriptor.
    outputs: Vec<Vec<u8>>,
    to_send: Vec<RawFd>,
    completed: Vec<cqueue::Entry>,
}

impl Ring {
    pub fn new() -> Result<Self> {
        let ring =
            IoUring::builder().setup_single_issuer().setup_defer_taskrun().setup_submit_all().build(2048)?;
        let inbox = Inbox::register(&ring.submitter())?;
        Ok(Self { ring, inbox, outputs: Vec::new(), to_send: Vec::new(), completed: Vec::new() })
    }

    fn submit(&mut self, entry: squeue::Entry) -> Result<()> {
        // SAFETY: only a send names memory. It may not wait, so it is over when the round's system call returns, and
        // its buffer is left alone until then.
        ensure!(unsafe { self.ring.submission().push(&entry) }.is_ok(), "too many connections");
        Ok(())
    }

    /// From now on, receives from every connection that `listener` gets.
    pub fn listen(&mut self, listener: RawFd) -> Result<()> {
        self.submit(opcode::AcceptMulti::new(Fd(listener)).build().user_data(ACCEPTED))
    }

    /// From now on, receives from `socket`. `greeting` is sent in the next round.
    pub fn add(&mut self, socket: RawFd, greeting: &[u8]) -> Result<()> {
        self.outputs.resize_with(self.outputs.len().max(socket as usize + 1), Vec::new);
        self.outputs[socket as usize].extend_from_slice(greeting);
        self.to_send.extend((!greeting.is_empty()).then_some(socket));
        self.submit(opcode::RecvMulti::new(Fd(socket), GROUP).build().user_data(socket as u64))
    }

    /// Sends the last round's answers, and shows what has come. Unless it `may_sleep`, it returns at once.
    pub fn round(&mut self, may_sleep: bool, mut on: impl FnMut(Event) -> Result<()>) -> Result<()> {
        for index in 0..self.to_send.len() {
            let socket = self.to_send[index];
            let output = &self.outputs[socket as usize];
            let send = opcode::Send::new(Fd(socket), output.as_ptr(), output.len() as u32);
            let send = send.flags(libc::MSG_DONTWAIT | libc::MSG_WAITALL).build();
            self.submit(send.flags(squeue::Flags::SKIP_SUCCESS).user_data(SENT))?;
        }
        let timeout = Timespec::new().sec(may_sleep.into());
        if let Err(error) = self.ring.submitter().submit_with_args(1, &SubmitArgs::new().timespec(&timeout)) {
            ensure!(matches!(error.raw_os_error(), Some(libc::ETIME | libc::EINTR)), error);
        }
        self.to_send.drain(..).for_each(|socket| self.outputs[socket as usize].clear());

        let mut completed = std::mem::take(&mut self.completed);
        completed.extend(self.ring.completion());
        for entry in completed.drain(..) {
            let (socket, result) = (entry.user_data() as RawFd, entry.result());
            match (entry.user_data(), cqueue::buffer_select(entry.flags())) {
                (SENT, _) => on(Event::SendFailed)?,
                (ACCEPTED, _) if result >= 0 => self.add(result, b"")?,
                (ACCEPTED, _) => return Err(std::io::Error::from_raw_os_error(-result).into()),
                (_, Some(id)) if result > 0 => {
                    let (output, mut outcome) = (&mut self.outputs[socket as usize], Ok(()));
                    let was_empty = output.is_empty();
                    let show = |bytes: &[u8]| outcome = on(Event::Received(socket, bytes, output));
                    // SAFETY: this completion names the buffer, and its result is the length.
                    unsafe { self.inbox.consume(id, result as usize, show) };
                    outcome?;
                    self.to_send.extend((was_empty && !output.is_empty()).then_some(socket));
                    if !cqueue::more(entry.flags()) {
                        self.add(socket, b"")?;
                    }
                }
                _ if result == -libc::ENOBUFS => self.add(socket, b"")?,
                _ => on(Event::Ended(socket))?,
            }
        }
        self.completed = completed;
        Ok(())
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this ring receives only inside a round, and there will be no more.
        unsafe { self.inbox.free(&self.ring.submitter()) };
    }
}
