//! The parts of a database's log that one server has.

use std::collections::BTreeMap;

/// Closed ranges of positions, by their source: a server's GTIDs, a timeline, or a replication ID.
///
/// Positions of different sources are never compared, which is what a bare log position gets wrong.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History(BTreeMap<String, Vec<(u64, u64)>>);

impl History {
    /// All of one source, up to `last`.
    #[cfg(any(feature = "postgres", feature = "redis"))]
    pub fn up_to(source: impl Into<String>, last: u64) -> Self {
        let mut history = Self::default();
        history.add(source, 0, last);
        history
    }

    pub fn add(&mut self, source: impl Into<String>, first: u64, last: u64) {
        let ranges = self.0.entry(source.into()).or_default();
        ranges.push((first, last));
        ranges.sort_unstable();
        ranges.dedup_by(|later, earlier| {
            let touches = later.0 <= earlier.1.saturating_add(1);
            if touches {
                earlier.1 = earlier.1.max(later.1);
            }
            touches
        });
    }

    /// Each source's ranges, in order.
    pub fn ranges(&self) -> impl Iterator<Item = (&str, u64, u64)> {
        self.0
            .iter()
            .flat_map(|(source, all)| all.iter().map(|&(first, last)| (source.as_str(), first, last)))
    }

    /// A source of which `other` has more than this, if there is one.
    pub fn lacks<'a>(&self, other: &'a Self) -> Option<&'a str> {
        let has = |source: &str, first, last| {
            self.0.get(source).is_some_and(|all| all.iter().any(|own| own.0 <= first && last <= own.1))
        };
        other.ranges().find(|&(source, first, last)| !has(source, first, last)).map(|(source, ..)| source)
    }
}

/// How far a server has come.
#[derive(Clone, Debug, Default)]
pub struct Position {
    /// Of a primary, all that it has shown to anyone. Of a replica, all that is on its disk.
    pub committed: History,
    /// All that it has begun to write. A replica that has more than its primary has another past.
    pub written: History,
}

impl From<History> for Position {
    fn from(history: History) -> Self {
        Self { committed: history.clone(), written: history }
    }
}

#[cfg(test)]
mod tests {
    use super::History;

    fn history(ranges: &[(&str, u64, u64)]) -> History {
        let mut history = History::default();
        ranges.iter().for_each(|&(source, first, last)| history.add(source, first, last));
        history
    }

    #[test]
    fn a_gap_or_another_source_is_not_made_up_for_by_a_higher_position() {
        let wanted = history(&[("a", 1, 5)]);
        assert_eq!(history(&[("a", 1, 3), ("a", 5, 9)]).lacks(&wanted), Some("a"));
        assert_eq!(history(&[("b", 1, 9)]).lacks(&wanted), Some("a"));
        assert_eq!(history(&[("a", 5, 9), ("a", 1, 3), ("a", 4, 4), ("a", 2, 2)]).lacks(&wanted), None);
    }
}
