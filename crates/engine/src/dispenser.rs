//! The hot path: hands out the numbers of one run, each once, with no lock.
//!
//! Callers take tickets from a counter that only rises. An open run stands for a span of tickets, and spans
//! never overlap, so a ticket means at most one number however long its holder sleeps.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

// The tests compile this file a second time, over loom's atomics.
use super::sync::{AtomicU64, fence, yield_now};
use crate::protocol::Run;

/// The most numbers to open at once. Closing spends the unused tickets, and they must not run out.
pub(crate) const MAX_OPEN: u64 = 1 << 30;

/// `first_ticket` while a span is being written.
const WRITING: u64 = u64::MAX;

/// Any thread may draw at any time. `open`, `close` and `revoke` need the owner's lock.
#[derive(Default)]
pub(crate) struct Dispenser {
    tickets: OwnLine,
    first_ticket: AtomicU64,
    end_ticket: AtomicU64,
    /// The number that ticket 0 would stand for, wrapping.
    base: AtomicU64,
    step: AtomicU64,
    period: AtomicU64,
    stale_at_us: AtomicU64,
    revocations: AtomicU64,
}

#[derive(Default)]
#[repr(align(128))]
struct OwnLine(AtomicU64);

#[derive(Clone, Copy)]
struct Span {
    first_ticket: u64,
    end_ticket: u64,
    base: u64,
    step: u64,
}

impl Span {
    #[inline]
    fn number(&self, ticket: u64) -> Option<u64> {
        let number = self.base.wrapping_add(ticket.wrapping_mul(self.step));
        (self.first_ticket <= ticket && ticket < self.end_ticket).then_some(number)
    }

    /// The numbers from `ticket` on: none if the ticket is outside the span.
    #[inline]
    fn rest(&self, ticket: u64, period: u32) -> Run {
        let (first, count) = self.number(ticket).map_or((0, 0), |first| (first, self.end_ticket - ticket));
        Run { first, count, step: self.step, period }
    }
}

impl Dispenser {
    /// One number, if a run is open and `is_fresh` accepts the time at which it goes stale.
    #[inline]
    pub(crate) fn draw_one(&self, is_fresh: impl FnOnce(u64) -> bool) -> Option<u64> {
        let (span, stale_at_us) = self.span_and(|| self.stale_at_us.load(Relaxed));
        if !is_fresh(stale_at_us) {
            return None;
        }
        let ticket = self.tickets.0.fetch_add(1, AcqRel);
        span.number(ticket).or_else(|| self.redeem_late(ticket))
    }

    /// A ticket past one span may lie in the next, which would have a gap if it were thrown away.
    #[cold]
    fn redeem_late(&self, ticket: u64) -> Option<u64> {
        while self.first_ticket.load(Acquire) == WRITING {
            yield_now();
        }
        self.span_and(|| ()).0.number(ticket)
    }

    /// From `least` to `most` numbers and the time at which they go stale, or none with nothing spent.
    #[inline]
    pub(crate) fn draw(&self, least: u64, most: u64, is_fresh: impl Fn(u64) -> bool) -> Option<(Run, u64)> {
        loop {
            let (span, (period, stale_at_us)) =
                self.span_and(|| (self.period(), self.stale_at_us.load(Relaxed)));
            let ticket = self.tickets.0.load(Acquire);
            let rest = span.rest(ticket, period);
            if rest.count < least || !is_fresh(stale_at_us) {
                return None;
            }
            let count = rest.count.min(most);
            if self.tickets.0.compare_exchange(ticket, ticket + count, AcqRel, Relaxed).is_ok() {
                return Some((Run { count, ..rest }, stale_at_us));
            }
        }
    }

    /// How many numbers are open.
    pub(crate) fn left(&self) -> u64 {
        self.end_ticket.load(Acquire).saturating_sub(self.tickets.0.load(Acquire))
    }

    /// Opens `run`. What is left of the run before is lost, so [`close`](Self::close) that first.
    pub(crate) fn open(&self, run: Run, stale_at_us: u64) {
        self.first_ticket.store(WRITING, Relaxed);
        fence(Release);
        // A write, so that whoever takes a later ticket also sees that a span is coming.
        let old_end = self.end_ticket.load(Relaxed);
        let first_ticket = self.tickets.0.fetch_max(old_end, AcqRel).max(old_end);
        self.base.store(run.first.wrapping_sub(first_ticket.wrapping_mul(run.step)), Relaxed);
        self.step.store(run.step, Relaxed);
        self.period.store(run.period.into(), Relaxed);
        self.stale_at_us.store(stale_at_us, Relaxed);
        self.end_ticket.store(first_ticket + run.count, Release);
        self.first_ticket.store(first_ticket, Release);
    }

    /// Stops all drawing, and returns the numbers that nobody drew.
    pub(crate) fn close(&self) -> Run {
        let (span, period) = self.span_and(|| self.period());
        let ticket = rule!("close", self.tickets.0.fetch_max(span.end_ticket, AcqRel), span.first_ticket);
        span.rest(ticket, period)
    }

    /// Tells those who hold drawn numbers not to use them.
    pub(crate) fn revoke(&self) {
        self.revocations.fetch_add(1, AcqRel);
    }

    #[inline]
    pub(crate) fn revocations(&self) -> u64 {
        self.revocations.load(Acquire)
    }

    #[inline]
    fn period(&self) -> u32 {
        self.period.load(Relaxed) as u32
    }

    /// The open span, and whatever else of it `read` loads.
    ///
    /// The end is read first and the start last. If anything between them belongs to a later span, the start
    /// does too, and then lies at or past the end: a torn span holds no ticket.
    #[inline]
    fn span_and<T>(&self, read: impl FnOnce() -> T) -> (Span, T) {
        let end_ticket = self.end_ticket.load(Acquire);
        let (base, step, more) = (self.base.load(Relaxed), self.step.load(Relaxed), read());
        fence(Acquire);
        (Span { first_ticket: self.first_ticket.load(Relaxed), end_ticket, base, step }, more)
    }
}
