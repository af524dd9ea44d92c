//! The seam between an event loop and the kernel.

use std::io;
use std::time::Duration;

use socket2::Socket;

/// Ends a driver's [`wait`](Driver::wait), from any thread.
pub(super) type Bell = Box<dyn Fn() + Send + Sync>;

/// Owns one thread's sockets, and knows each by a small number, its key.
pub(super) trait Driver: Sized {
    fn open() -> io::Result<(Self, Bell)>;

    /// Starts reading from `socket`.
    fn add(&mut self, socket: Socket) -> io::Result<usize>;

    /// Sends all of `bytes`, beginning in the next `wait`. A socket takes one buffer at a time.
    fn send(&mut self, key: usize, bytes: Vec<u8>);

    /// Stops or resumes reading. Input that was on its way may still be reported.
    fn set_reading(&mut self, key: usize, is_reading: bool);

    /// Tells the client that nothing more will be sent.
    fn end_output(&mut self, key: usize);

    /// Nothing more is reported of this socket, and its key may be given to another.
    fn close(&mut self, key: usize);

    /// Sends what is queued, and reports what has happened, waiting up to `timeout` for something to.
    fn wait(&mut self, timeout: Duration, events: &mut impl Events) -> io::Result<()>;
}

/// What a driver reports.
pub(super) trait Events {
    fn received(&mut self, key: usize, bytes: &[u8]);

    /// The client will send no more, though it may still read.
    fn input_ended(&mut self, key: usize);

    /// Part of a buffer has been sent, and the rest waits for the client to read.
    fn progressed(&mut self, key: usize);

    fn sent(&mut self, key: usize, bytes: Vec<u8>);

    fn failed(&mut self, key: usize);

    /// Whether what has been reported so far calls for work, so that the driver must not sleep.
    fn is_busy(&self) -> bool;
}
