//! Commands on dense and keyed counters that wait for the end of the turn.

use crate::service::{CounterBatch, Transactions};

/// How a counter's answer is printed.
#[derive(Clone, Copy)]
pub(super) enum Shape {
    /// The highest ID, as an integer.
    Top,
    Bulk,
    Array,
    Value,
    Integer,
    Ok,
    OkIfChanged,
    Changed,
    /// One of two fixed replies.
    IfPresent(&'static str, &'static str),
}

#[derive(Default)]
pub(super) struct Deferred {
    pub batch: CounterBatch,
    /// Scripts, which never wait together with `batch`, so that commands keep their order.
    pub transactions: Transactions,
    /// Where each reply goes in the output.
    pub places: Vec<(usize, Shape)>,
    pub ids: usize,
}

impl Deferred {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// About how long the replies will be.
    #[inline]
    pub fn bytes(&self) -> usize {
        16 * (self.places.len() + self.ids)
    }
}
