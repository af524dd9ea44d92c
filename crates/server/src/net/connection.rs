//! One connection in an event loop: it moves bytes between a driver and a channel, and polls the protocol.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Waker};
use std::time::Duration;

use super::cipher::Cipher;
use super::driver::Driver;
use super::speak::Arrival;
use crate::channel::{Channel, Commons, Phase, Pressure, SMALL_BYTES};
use crate::service::{Count, Service, Tally};

/// A socket is not read while its protocol has left this much unread.
const UNREAD_BYTES: usize = 64 << 10;

/// How long a closing connection waits for the client to close too.
const LINGER: Duration = Duration::from_secs(1);

/// How long a connection may stall with more than its share of a tight budget.
const TIGHT_STALL: Duration = Duration::from_secs(1);

enum Stage {
    Speaking(Pin<Box<dyn Future<Output = ()>>>),
    /// The protocol has ended, and its last replies are being sent.
    Finishing,
    /// TLS's closing notice is being sent.
    Closing,
    /// Closing with input unread would reset the connection, and the client might lose the last reply.
    Lingering,
}

/// What the event loop is to do with a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Keep,
    /// Let the protocol say goodbye, and then close.
    Dismiss,
    Close,
}

pub(super) struct Connection {
    stage: Stage,
    channel: Rc<Channel>,
    waker: Waker,
    cipher: Option<Box<Cipher>>,
    /// Whether the driver has a buffer of ours.
    is_sending: bool,
    /// The sweeps since the client last read any of that buffer.
    sending_sweeps: u32,
    /// The memory of the output when the present send began.
    leaving_bytes: usize,
    is_reading: bool,
    /// Whether it is in the event loop's list of those to run.
    pub is_ready: bool,
    arrival: Arrival,
}

impl Connection {
    pub fn new(arrival: Arrival, commons: &Rc<Commons>, waker: Waker) -> Option<Self> {
        let channel = Channel::new(commons.clone());
        Some(Self {
            stage: Stage::Speaking(Box::pin(arrival.speak(channel.clone()))),
            channel,
            waker,
            cipher: arrival.tls.clone().map(Cipher::new).transpose().ok()?,
            is_sending: false,
            sending_sweeps: 0,
            leaving_bytes: 0,
            is_reading: true,
            is_ready: false,
            arrival,
        })
    }

    #[inline]
    pub fn receive(&mut self, bytes: &[u8], tally: &Tally) {
        match (&self.stage, &self.cipher) {
            (Stage::Speaking(_), None) => self.channel.feed(bytes),
            (Stage::Speaking(_), Some(_)) => self.decipher(bytes, tally),
            _ => {}
        }
    }

    fn decipher(&mut self, bytes: &[u8], tally: &Tally) {
        let Some(cipher) = &mut self.cipher else { return };
        let was_handshaking = cipher.is_handshaking();
        match cipher.open(bytes, &self.channel) {
            Ok(()) if cipher.is_handshaking() => self.channel.remain(Phase::Receiving),
            Ok(()) if was_handshaking => self.channel.enter(Phase::Idle),
            Ok(()) => {}
            Err(error) if was_handshaking => {
                tally.closed_tls.add(1);
                tracing::debug!(peer = %self.arrival.peer, %error, "TLS handshake failed");
                // The alert that says why is still sent.
                self.finish();
            }
            Err(_) => self.channel.close(),
        }
    }

    pub fn end_input(&mut self) {
        self.channel.end_input();
    }

    pub fn fail(&mut self) {
        self.channel.close();
    }

    pub fn progress(&mut self) {
        self.sending_sweeps = 0;
    }

    /// Takes back a buffer that has been sent. Returns true if the connection must be run.
    #[inline]
    pub fn sent(&mut self, bytes: Vec<u8>) -> bool {
        (self.is_sending, self.sending_sweeps) = (false, 0);
        let was_awaited = match &mut self.cipher {
            None => self.channel.sent(bytes.len(), bytes.capacity()),
            Some(cipher) => cipher.sent(&self.channel) || cipher.has_output(),
        };
        self.channel.commons.recycle(bytes);
        self.settle();
        was_awaited || self.channel.unsent() > 0 || !matches!(self.stage, Stage::Speaking(_))
    }

    /// Lets the protocol go as far as it can, and gives its output to the driver.
    #[inline]
    pub fn run(&mut self, key: usize, driver: &mut impl Driver, service: &Service, tally: &Tally) -> Verdict {
        self.poll();
        if self.channel.is_closed() {
            self.set_reading(key, driver, false);
            self.settle();
            return if matches!(self.stage, Stage::Speaking(_)) { Verdict::Keep } else { Verdict::Close };
        }
        // A reply that is on its way is not held against its client here. If it stalls, the sweep sees to it.
        if !self.is_sending {
            self.leaving_bytes = self.channel.output_memory();
        }
        self.send_next(key, driver);
        if !self.is_sending && !matches!(self.stage, Stage::Speaking(_)) && self.wind_down(key, driver) {
            return Verdict::Close;
        }
        let (held, pressure) = (self.settle(), service.budget.pressure());
        if pressure == Pressure::Full
            && held.saturating_sub(self.leaving_bytes) > service.budget.allowance(service.open_connections())
        {
            return close(&tally.closed_for_memory);
        }
        let most_unread = if pressure == Pressure::None { UNREAD_BYTES } else { SMALL_BYTES };
        // TLS answers some records by itself, and those answers must not pile up either.
        let owes_records = self.cipher.as_ref().is_some_and(|cipher| cipher.has_output());
        self.set_reading(key, driver, self.channel.unread() < most_unread && !owes_records);
        Verdict::Keep
    }

    #[inline]
    fn poll(&mut self) {
        let Stage::Speaking(protocol) = &mut self.stage else { return };
        // A bug that one request reaches ends that connection, and not the others on its thread.
        let poll = AssertUnwindSafe(|| protocol.as_mut().poll(&mut Context::from_waker(&self.waker)));
        if !catch_unwind(poll).is_ok_and(|poll| poll.is_pending()) || self.channel.is_leaving() {
            self.finish();
        }
    }

    fn finish(&mut self) {
        self.stage = Stage::Finishing;
        self.channel.clear_input();
    }

    #[inline]
    fn send_next(&mut self, key: usize, driver: &mut impl Driver) {
        let next = match &mut self.cipher {
            _ if self.is_sending => None,
            None => self.channel.next_output(),
            Some(cipher) => cipher.seal(&self.channel),
        };
        if let Some(bytes) = next {
            self.is_sending = true;
            driver.send(key, bytes);
        }
    }

    /// Takes the next step once all output has left. Returns true when the socket can be closed.
    #[cold]
    fn wind_down(&mut self, key: usize, driver: &mut impl Driver) -> bool {
        if let (Stage::Finishing, Some(cipher)) = (&self.stage, &mut self.cipher) {
            self.stage = Stage::Closing;
            cipher.end_output();
            self.send_next(key, driver);
        }
        if self.is_sending {
            return false;
        }
        if !matches!(self.stage, Stage::Lingering) && !self.channel.has_input_ended() {
            self.stage = Stage::Lingering;
            self.channel.enter(Phase::Idle);
            driver.end_output(key);
        }
        self.channel.has_input_ended()
    }

    #[inline]
    fn set_reading(&mut self, key: usize, driver: &mut impl Driver, is_reading: bool) {
        let is_reading = is_reading && !self.channel.has_input_ended();
        if is_reading != self.is_reading {
            self.is_reading = is_reading;
            driver.set_reading(key, is_reading);
        }
    }

    #[inline]
    fn settle(&self) -> usize {
        self.channel.settle(self.cipher.as_ref().map_or(0, |cipher| cipher.undeciphered))
    }

    /// Whether a budget that is no longer tight may have stopped it, since no event says when that is over.
    pub fn can_resume(&self) -> bool {
        (!self.is_reading || self.is_sending) && !self.channel.is_tight()
    }

    /// The protocol gets one more poll, in which it can see that it is leaving.
    pub fn dismiss(&mut self) {
        self.channel.ask_to_leave();
    }

    /// Applies the time limits. It is called once a `period`, which costs far less than a timer for each request.
    pub fn sweep(&mut self, period: Duration, service: &Service, tally: &Tally) -> Verdict {
        let (limits, in_phase) = (&service.limits, period * self.channel.count_sweep());
        let stalled_for = match (&self.stage, self.channel.phase()) {
            _ if self.is_sending && !self.channel.is_closed() => {
                self.sending_sweeps += 1;
                period * (self.sending_sweeps - 1)
            }
            (Stage::Lingering, _) if in_phase >= LINGER => return Verdict::Close,
            (Stage::Lingering, _) | (_, Phase::Working) => return Verdict::Keep,
            _ if self.channel.is_exempt() => return Verdict::Keep,
            (_, Phase::Idle) if in_phase >= limits.idle_timeout => {
                tally.closed_idle.add(1);
                return Verdict::Dismiss;
            }
            (_, Phase::Idle) => return Verdict::Keep,
            (_, Phase::Receiving | Phase::ReceivingBody) => in_phase,
        };
        let is_greedy = || self.settle() > service.budget.allowance(service.open_connections());
        if stalled_for >= limits.stall_timeout {
            close(&tally.closed_stalled)
        } else if stalled_for >= TIGHT_STALL && self.channel.is_tight() && is_greedy() {
            close(&tally.closed_for_memory)
        } else {
            Verdict::Keep
        }
    }

    /// Gives the connection a fresh count, so that a request already on its way is read before the end.
    pub fn restart_count(&mut self) {
        self.channel.enter(self.channel.phase());
    }

    /// As [`sweep`](Self::sweep), at shutdown: ends a connection that has had no request for two sweeps.
    pub fn sweep_at_shutdown(&mut self) -> Verdict {
        let is_idle = self.channel.phase() == Phase::Idle || self.channel.is_exempt();
        match self.stage {
            _ if self.channel.count_sweep() < 2 || self.is_sending => Verdict::Keep,
            Stage::Lingering => Verdict::Close,
            _ if is_idle => Verdict::Dismiss,
            _ => Verdict::Keep,
        }
    }
}

fn close(reason: &Count) -> Verdict {
    reason.add(1);
    Verdict::Close
}
