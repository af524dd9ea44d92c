//! Who held a worker number, and when. It serves `decode` alone: no grant depends on it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

const KEPT: usize = 16;
const MAX_LABEL_BYTES: usize = 128;

/// The last holders, oldest first. An older node drops it when it writes the record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Holdings(Vec<Holding>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Holding {
    by: String,
    from: u64,
    until: u64,
}

impl Holdings {
    /// Notes that `ticks` are held by the node or client with that `label`.
    pub(super) fn held(mut self, label: &str, ticks: Range<u64>) -> Self {
        let by = &label[..label.floor_char_boundary(MAX_LABEL_BYTES)];
        match self.0.last_mut() {
            Some(last) if last.by == by && last.until >= ticks.start => last.until = ticks.end,
            _ => {
                self = self.ending_at(ticks.start);
                self.0.push(Holding { by: by.into(), from: ticks.start, until: ticks.end });
                self.0.drain(..self.0.len().saturating_sub(KEPT));
            }
        }
        self
    }

    /// Notes that nobody holds the ticks from `end` on.
    pub(super) fn ending_at(mut self, end: u64) -> Self {
        self.0.retain(|holding| holding.from < end);
        self.0.iter_mut().for_each(|holding| holding.until = holding.until.min(end));
        self
    }

    pub(super) fn at(&self, tick: u64) -> Option<&str> {
        self.0
            .iter()
            .find(|holding| (holding.from..holding.until).contains(&tick))
            .map(|holding| &*holding.by)
    }
}
