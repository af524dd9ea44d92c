//! What the calls of one connection share.

use std::cell::{Cell, RefCell};

use h2::FlowControl;
use slab::Slab;
use tokio::sync::Notify;

use crate::channel::{Channel, Phase};
use crate::service::Session;

/// About what the HTTP/2 library takes to keep one frame, and one call.
pub(super) const FRAME_BYTES: usize = 256;
const CALL_BYTES: usize = 2 << 10;

/// The length of a short request, which a stock client sends as a frame of its own.
const MESSAGE_BYTES: usize = 16;

pub(super) struct Shared<'a> {
    pub channel: &'a Channel,
    pub sessions: RefCell<Vec<Session>>,
    /// Calls that wait for the client to finish a message, or to read one.
    pub stalled: Cell<usize>,
    /// Streams that are between messages.
    pub quiet: Cell<usize>,
    /// Bytes of replies that wait for the client to read, and of those whose IDs are being drawn.
    pub unsent: Cell<usize>,
    pub drawing: Cell<usize>,
    pub sent: Notify,
    /// Bytes that calls have taken in, of messages that are not yet whole or not yet answered.
    pub unfinished: Cell<usize>,
    /// Tells how much has come for each streaming call, and not been read.
    pub inflows: RefCell<Slab<FlowControl>>,
}

impl<'a> Shared<'a> {
    pub fn new(channel: &'a Channel) -> Self {
        let (sessions, stalled, quiet, unsent, drawing, sent, unfinished, inflows) = Default::default();
        Self { channel, sessions, stalled, quiet, unsent, drawing, sent, unfinished, inflows }
    }

    /// Tells the channel what is held, and which time limit applies, with `open` calls.
    pub fn report(&self, open: usize) {
        let unread: usize = self.inflows.borrow().iter().map(|(_, inflow)| inflow.used_capacity()).sum();
        let requests = open * CALL_BYTES + self.unfinished.get() + unread / MESSAGE_BYTES * FRAME_BYTES;
        self.channel.keep(requests + self.unsent.get());
        match self.stalled.get() {
            stalled if open > stalled + self.quiet.get() => self.channel.enter(Phase::Working),
            0 => self.channel.remain(Phase::Idle),
            _ => self.channel.remain(Phase::Receiving),
        }
    }
}
