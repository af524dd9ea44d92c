//! The hot path: hands out the numbers of one run, each once, with no lock.
//!
//! Callers take tickets from a counter that only rises. An open run stands for a span of tickets, and spans
//! never overlap, so a ticket means at most one number however long its holder sleeps.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

// The tests compile this file a second time, over loom's atomics.
use super::sync::{AtomicU64, fence, yield_now};
use crate::Run;

/// The most numbers to open at once. Closing spends the unused tickets, and they must not run out.
pub(crate) const MAX_OPEN: u64 = 1 << 30;

/// Any thread may draw at any time. `open`, `close` and `revoke` need the owner's lock.
#[derive(Default)]
pub(crate) struct Dispenser {
    tickets: OwnLine,
    /// Odd while the fields below are being written.
    version: AtomicU64,
    first_ticket: AtomicU64,
    count: AtomicU64,
    first: AtomicU64,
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
    run: Run,
    stale_at_us: u64,
}

impl Span {
    /// The numbers from `ticket` on: none if the ticket is outside the span.
    #[inline]
    fn from(&self, ticket: u64) -> Run {
        let used = ticket.wrapping_sub(self.first_ticket).min(self.run.count);
        let first = self.run.first.wrapping_add(used.wrapping_mul(self.run.step));
        Run { first, count: self.run.count - used, ..self.run }
    }
}

impl Dispenser {
    /// One number, if the run is open and `is_fresh` accepts the time at which it goes stale.
    #[inline]
    pub(crate) fn draw_one(&self, is_fresh: impl FnOnce(u64) -> bool) -> Option<Run> {
        let span = self.span().filter(|span| is_fresh(span.stale_at_us))?;
        let ticket = self.tickets.0.fetch_add(1, AcqRel);
        let rest = span.from(ticket);
        if rest.count > 0 { Some(Run { count: 1, ..rest }) } else { self.redeem_late(ticket) }
    }

    /// A ticket past one span may lie in the next, which would have a gap if it were thrown away.
    #[cold]
    fn redeem_late(&self, ticket: u64) -> Option<Run> {
        let rest = self.settled_span().from(ticket);
        (rest.count > 0).then_some(Run { count: 1, ..rest })
    }

    /// From `least` to `most` numbers and the time at which they go stale, or none with nothing spent.
    #[inline]
    pub(crate) fn draw(&self, least: u64, most: u64, is_fresh: impl Fn(u64) -> bool) -> Option<(Run, u64)> {
        loop {
            let span = self.span()?;
            let ticket = self.tickets.0.load(Acquire);
            let rest = span.from(ticket);
            if rest.count < least || !is_fresh(span.stale_at_us) {
                return None;
            }
            let count = rest.count.min(most);
            if self.tickets.0.compare_exchange(ticket, ticket + count, AcqRel, Relaxed).is_ok() {
                return Some((Run { count, ..rest }, span.stale_at_us));
            }
        }
    }

    /// How many numbers are open.
    pub(crate) fn left(&self) -> u64 {
        self.settled_span().from(self.tickets.0.load(Acquire)).count
    }

    /// Opens `run`, after [`close`](Self::close).
    pub(crate) fn open(&self, run: Run, stale_at_us: u64) {
        let version = self.version.load(Relaxed);
        self.version.store(version + 1, Relaxed);
        fence(Release);
        // A write, so that whoever takes a later ticket also sees the version move.
        self.first_ticket.store(self.tickets.0.fetch_add(0, AcqRel), Relaxed);
        self.count.store(run.count, Relaxed);
        self.first.store(run.first, Relaxed);
        self.step.store(run.step, Relaxed);
        self.period.store(run.period.into(), Relaxed);
        self.stale_at_us.store(stale_at_us, Relaxed);
        self.version.store(version + 2, Release);
    }

    /// Stops all drawing, and returns the numbers that nobody drew.
    pub(crate) fn close(&self) -> Run {
        let span = self.settled_span();
        span.from(self.tickets.0.fetch_max(span.first_ticket + span.run.count, AcqRel))
    }

    /// Tells those who hold drawn numbers not to use them.
    pub(crate) fn revoke(&self) {
        self.revocations.fetch_add(1, AcqRel);
    }

    #[inline]
    pub(crate) fn revocations(&self) -> u64 {
        self.revocations.load(Acquire)
    }

    /// The open span, or `None` while it is being replaced.
    #[inline]
    fn span(&self) -> Option<Span> {
        let version = self.version.load(Acquire);
        let span = Span {
            first_ticket: self.first_ticket.load(Relaxed),
            run: Run {
                first: self.first.load(Relaxed),
                count: self.count.load(Relaxed),
                step: self.step.load(Relaxed),
                period: self.period.load(Relaxed) as u32,
            },
            stale_at_us: self.stale_at_us.load(Relaxed),
        };
        fence(Acquire);
        (version & 1 == 0 && version == self.version.load(Relaxed)).then_some(span)
    }

    fn settled_span(&self) -> Span {
        loop {
            match self.span() {
                Some(span) => return span,
                None => yield_now(),
            }
        }
    }
}
