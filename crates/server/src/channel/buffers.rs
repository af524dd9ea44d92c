//! One connection's input and output.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::poll_fn;
use std::mem::{replace, take};
use std::rc::Rc;
use std::task::Poll;

use super::budget::Pressure;
use super::commons::Commons;

/// Replies that wait are joined up to this size, so that they leave in few calls to the kernel.
const JOINED_BYTES: usize = 64 << 10;

/// What a protocol is doing, which decides its time limit.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Between requests.
    Idle,
    /// Part of a request has come.
    Receiving,
    /// As `Receiving`, but a write, such as `100 Continue`, does not end the request.
    ReceivingBody,
    /// The engine has the request, and keeps its own deadline.
    Working,
}

/// The client has gone, so replies would be thrown away.
#[derive(Debug)]
pub(crate) struct Closed;

/// A connection as its protocol sees it. At rest it holds no buffer.
///
/// The protocol's future is polled whenever input comes or the output that it waits on has been sent, with no
/// waker involved. So only the future itself may wait on those, not a task set inside it.
pub(crate) struct Channel {
    pub commons: Rc<Commons>,
    input: RefCell<Vec<u8>>,
    input_ended: Cell<bool>,
    output: RefCell<VecDeque<Vec<u8>>>,
    /// The length and the memory of the output, with what the network has taken and not yet sent.
    unsent: Cell<usize>,
    output_memory: Cell<usize>,
    awaits_sending: Cell<bool>,
    is_closed: Cell<bool>,
    /// The memory of the input that the protocol has taken.
    pub(super) taken: Cell<usize>,
    /// What else the protocol holds.
    kept: Cell<usize>,
    charged: Cell<usize>,
    phase: Cell<Phase>,
    /// The sweeps that have found it in this phase.
    sweeps: Cell<u32>,
    is_exempt: Cell<bool>,
    is_leaving: Cell<bool>,
}

/// The protocol's side.
impl Channel {
    /// Adds new bytes to `input`, which holds what is left of the earlier ones. False at the end of the input.
    #[inline]
    pub fn receive(&self, input: &mut Vec<u8>) -> impl Future<Output = bool> {
        poll_fn(move |_| self.poll_receive(input))
    }

    #[inline]
    pub(super) fn poll_receive(&self, input: &mut Vec<u8>) -> Poll<bool> {
        let fresh = self.input.take();
        let outcome = if fresh.is_empty() {
            // A client that sends a byte at a time must not tie up a whole buffer.
            if input.capacity() > 4 * input.len() {
                self.commons.recycle(replace(input, input.clone()));
            }
            if self.input_ended.get() { Poll::Ready(false) } else { Poll::Pending }
        } else if input.is_empty() {
            self.commons.recycle(replace(input, fresh));
            Poll::Ready(true)
        } else {
            input.extend_from_slice(&fresh);
            self.commons.recycle(fresh);
            Poll::Ready(true)
        };
        self.taken.set(input.capacity());
        outcome
    }

    /// The first byte that [`receive`](Self::receive) will give; `None` if the client has gone.
    pub async fn peek(&self) -> Option<u8> {
        poll_fn(|_| match self.input.borrow().first() {
            None if !self.input_ended.get() => Poll::Pending,
            first => Poll::Ready(first.copied()),
        })
        .await
    }

    /// Queues `bytes` for the client.
    #[inline]
    pub fn send(&self, bytes: Vec<u8>) {
        if bytes.is_empty() || self.is_closed.get() {
            return self.commons.recycle(bytes);
        }
        self.unsent.update(|unsent| unsent + bytes.len());
        let mut output = self.output.borrow_mut();
        match output.back_mut() {
            Some(last) if last.len() + bytes.len() <= JOINED_BYTES => {
                let before = last.capacity();
                last.extend_from_slice(&bytes);
                self.output_memory.update(|memory| memory + last.capacity() - before);
                self.commons.recycle(bytes);
            }
            _ => {
                self.output_memory.update(|memory| memory + bytes.capacity());
                output.push_back(bytes);
            }
        }
    }

    /// Waits until at most `limit` bytes are unsent, or none while the budget is tight.
    #[inline]
    pub fn drain_to(&self, limit: usize) -> impl Future<Output = Result<(), Closed>> {
        poll_fn(move |_| self.poll_drain_to(limit))
    }

    #[inline]
    pub(super) fn poll_drain_to(&self, limit: usize) -> Poll<Result<(), Closed>> {
        let unsent = self.unsent.get();
        if self.is_closed.get() {
            Poll::Ready(Err(Closed))
        } else if unsent == 0 || (unsent <= limit && !self.is_tight()) {
            Poll::Ready(Ok(()))
        } else {
            self.awaits_sending.set(true);
            Poll::Pending
        }
    }

    #[inline]
    pub fn is_tight(&self) -> bool {
        self.commons.budget.pressure() > Pressure::None
    }

    /// Says how much the protocol now holds besides its input and output, so that it is charged for it.
    #[inline]
    pub fn keep(&self, bytes: usize) {
        self.kept.set(bytes);
    }

    pub(super) fn kept(&self) -> usize {
        self.kept.get()
    }

    #[inline]
    pub fn enter(&self, phase: Phase) {
        self.phase.set(phase);
        self.sweeps.set(0);
    }

    /// As [`enter`](Self::enter), but staying in a phase earns no more time.
    #[inline]
    pub fn remain(&self, phase: Phase) {
        if self.phase() != phase {
            self.enter(phase);
        }
    }

    #[inline]
    pub fn phase(&self) -> Phase {
        self.phase.get()
    }

    /// Lifts the time limits, for a protocol that keeps its own. At shutdown it ends once it is quiet.
    pub fn exempt(&self) {
        self.is_exempt.set(true);
    }

    /// True when the server is about to close the connection. What is sent now still reaches the client.
    pub fn is_leaving(&self) -> bool {
        self.is_leaving.get()
    }
}

/// The network's side.
impl Channel {
    pub fn new(commons: Rc<Commons>) -> Rc<Self> {
        Rc::new(Self {
            commons,
            input: RefCell::default(),
            input_ended: false.into(),
            output: RefCell::default(),
            unsent: 0.into(),
            output_memory: 0.into(),
            awaits_sending: false.into(),
            is_closed: false.into(),
            taken: 0.into(),
            kept: 0.into(),
            charged: 0.into(),
            phase: Phase::Idle.into(),
            sweeps: 0.into(),
            is_exempt: false.into(),
            is_leaving: false.into(),
        })
    }

    #[inline]
    pub fn feed(&self, bytes: &[u8]) {
        let mut input = self.input.borrow_mut();
        if input.capacity() == 0 {
            *input = self.commons.buffer();
        }
        input.extend_from_slice(bytes);
    }

    pub fn end_input(&self) {
        self.input_ended.set(true);
    }

    #[inline]
    pub fn has_input_ended(&self) -> bool {
        self.input_ended.get()
    }

    /// The length of the input that the protocol has not taken.
    #[inline]
    pub fn unread(&self) -> usize {
        self.input.borrow().len()
    }

    /// The next output. It stays charged until it is reported as [`sent`](Self::sent).
    #[inline]
    pub fn next_output(&self) -> Option<Vec<u8>> {
        self.output.borrow_mut().pop_front()
    }

    /// Says that output of this length and capacity has left. Returns true if the protocol was waiting for that.
    #[inline]
    pub fn sent(&self, len: usize, capacity: usize) -> bool {
        self.unsent.update(|unsent| unsent - len);
        self.output_memory.update(|memory| memory - capacity);
        self.awaits_sending.take()
    }

    #[inline]
    pub fn unsent(&self) -> usize {
        self.unsent.get()
    }

    #[inline]
    pub fn output_memory(&self) -> usize {
        self.output_memory.get()
    }

    /// Drops the input, and forgets what the protocol held, once it has ended.
    pub fn clear_input(&self) {
        self.commons.recycle(self.input.take());
        self.taken.set(0);
        self.kept.set(0);
    }

    /// Notes that the client has gone. The protocol finishes the request that it has begun, and gets no more.
    pub fn close(&self) {
        self.is_closed.set(true);
        self.input_ended.set(true);
        self.input.take();
        for bytes in take(&mut *self.output.borrow_mut()) {
            self.sent(bytes.len(), bytes.capacity());
        }
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    pub fn ask_to_leave(&self) {
        self.is_leaving.set(true);
    }

    /// Charges the budget with all that the connection holds, which is `beside` more than the channel knows of.
    #[inline]
    pub fn settle(&self, beside: usize) -> usize {
        let input = self.input.borrow().capacity() + self.taken.get();
        let held = input + self.output_memory.get() + self.kept.get() + beside;
        self.commons.charge(held as isize - self.charged.replace(held) as isize);
        held
    }

    /// Counts a sweep, and returns how many before it found the protocol in this phase.
    pub fn count_sweep(&self) -> u32 {
        self.sweeps.replace(self.sweeps.get().saturating_add(1))
    }

    pub fn is_exempt(&self) -> bool {
        self.is_exempt.get()
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        self.commons.charge(-(self.charged.get() as isize));
    }
}
