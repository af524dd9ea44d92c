//! Sorting in bounded memory with no scratch files: each pass keeps the lowest entries that are left.

use super::entry::{Entry, Id, Place};

/// Where one pass ends and the next begins.
pub type Bound = (Id, Place);

pub struct Window<T> {
    from: Option<Bound>,
    /// Set once memory has run out. Entries from here up wait for a later pass.
    until: Option<Bound>,
    entries: Vec<Entry<T>>,
    bytes: usize,
    budget: usize,
}

impl<T> Window<T> {
    pub fn new(from: Option<Bound>, budget: usize) -> Self {
        Self { from, until: None, entries: Vec::new(), bytes: 0, budget }
    }

    #[inline]
    pub fn offer(&mut self, id: &Id<&str>, place: Place, timing: T) {
        let is_below = |(bound, at): &Bound| (*id, place) < (bound.as_ref(), *at);
        if self.from.as_ref().is_some_and(is_below) || !self.until.as_ref().is_none_or(is_below) {
            return;
        }
        self.bytes += size_of::<Entry<T>>() + id.heap_bytes();
        self.entries.push(Entry { id: id.owned(), place, timing });
        if self.bytes > self.budget {
            self.shed();
        }
    }

    /// Leaves the highest eighth to a later pass.
    #[cold]
    fn shed(&mut self) {
        let cut = self.entries.len() * 7 / 8;
        let (lower, first_out, _) = self.entries.select_nth_unstable_by(cut, |a, b| a.key().cmp(&b.key()));
        if lower.iter().all(|entry| entry.key() == first_out.key()) {
            // One line repeats one ID, and cannot be split. A line's length bounds it.
            self.budget *= 2;
            return;
        }
        let (id, place) = (first_out.id.clone(), first_out.place);
        self.entries.retain(|entry| entry.key() < (id.as_ref(), place));
        self.bytes = self.entries.iter().map(|entry| size_of::<Entry<T>>() + entry.id.heap_bytes()).sum();
        self.until = Some((id, place));
    }

    /// The entries in order, and where the next pass begins if one is needed.
    pub fn finish(mut self) -> (Vec<Entry<T>>, Option<Bound>) {
        self.entries.sort_unstable_by(|a, b| a.key().cmp(&b.key()));
        (self.entries, self.until)
    }
}
