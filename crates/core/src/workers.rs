//! The worker numbers that a snowflake may use.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use crate::words::quoted;
use crate::{Error, Result, reason};

const MAX_RANGES: usize = 1024;

/// A non-empty set of worker numbers, written `512-1023` or `3,7,9`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WorkerSet {
    /// Inclusive, ascending, and neither touching nor overlapping.
    ranges: Arc<[(u32, u32)]>,
}

#[expect(clippy::len_without_is_empty, reason = "a set is never empty")]
impl WorkerSet {
    pub(crate) fn up_to(highest: u32) -> Self {
        Self { ranges: Arc::new([(0, highest)]) }
    }

    /// Whether `worker` is in the set.
    pub fn contains(&self, worker: u64) -> bool {
        self.spans().any(|(low, high)| (low..=high).contains(&worker))
    }

    pub(crate) fn covers(&self, other: &Self) -> bool {
        other.spans().all(|(first, last)| self.spans().any(|(low, high)| low <= first && last <= high))
    }

    /// How many numbers the set holds.
    pub fn len(&self) -> u64 {
        self.spans().map(|(low, high)| high - low + 1).sum()
    }

    /// The numbers in ascending order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = u64> + '_ {
        self.spans().flat_map(|(low, high)| low..=high)
    }

    /// The number at `index`, counting from the lowest.
    pub fn nth(&self, mut index: u64) -> Option<u64> {
        for (low, high) in self.spans() {
            if index <= high - low {
                return Some(low + index);
            }
            index -= high - low + 1;
        }
        None
    }

    /// The highest number.
    pub fn highest(&self) -> u64 {
        self.spans().next_back().map_or(0, |(_, high)| high)
    }

    fn spans(&self) -> impl DoubleEndedIterator<Item = (u64, u64)> + '_ {
        self.ranges.iter().map(|&(low, high)| (low.into(), high.into()))
    }
}

impl FromStr for WorkerSet {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.split(',').count() > MAX_RANGES {
            return Err(Error::invalid(reason!(
                too_many_worker_ranges,
                "a set of workers has at most {limit} parts: use ranges",
                limit = MAX_RANGES
            )));
        }
        let range = |part: &str| {
            let (low, high) = part.split_once('-').unwrap_or((part, part));
            Some((low.trim().parse::<u32>().ok()?, high.trim().parse::<u32>().ok()?))
                .filter(|(low, high)| low <= high)
        };
        let mut ranges: Vec<_> = text.split(',').map(range).collect::<Option<_>>().ok_or_else(|| {
            Error::invalid(reason!(
                bad_workers,
                "{text} is not a set of workers: write numbers and rising ranges, such as \"512-1023\" or \
                 \"3,7,9\"",
                text = quoted(text)
            ))
        })?;
        ranges.sort_unstable();
        ranges.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            if touches {
                kept.1 = kept.1.max(next.1);
            }
            touches
        });
        Ok(Self { ranges: ranges.into() })
    }
}

impl fmt::Display for WorkerSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (low, high)) in self.spans().enumerate() {
            write!(f, "{}{low}", if index == 0 { "" } else { "," })?;
            if high > low {
                write!(f, "-{high}")?;
            }
        }
        Ok(())
    }
}
