//! A keyed sequence's keys: which section each belongs to, and which number it gets next.
//!
//! A section is one strict counter. Its owner may give each granted number to any number of keys, and to each of them
//! once. Every number that it has given lies below its `reserve`, which alone is ever given back.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use super::run::Run;

/// Frozen for ever: in another section, a key would get numbers that it has had.
pub fn section_of(key: &[u8], sections: u32) -> u32 {
    // The checksum's bits are linear in the key's, so they are mixed before the highest are taken.
    let mixed = crc32fast::hash(key).wrapping_mul(0x9E37_79B1);
    ((u64::from(mixed) * u64::from(sections)) >> 32) as u32
}

/// Stands for a key in memory. Two keys with one fingerprint share a counter, so each has gaps and still rises.
pub(crate) type Fingerprint = u64;

type Generation = HashMap<Fingerprint, u64, BuildHasherDefault<Unhashed>>;

/// The next number of each key that was used lately, in two generations, so that memory does not grow with the keys.
#[derive(Default)]
pub(crate) struct KeyTable {
    young: Generation,
    old: Generation,
    /// The next number of a key that is in neither. From here to the end of the reserve, all was granted in one run.
    floor: u64,
    /// No key is below this. `floor` does not say so, since a key that is remembered may lie far below that.
    raised: u64,
}

impl KeyTable {
    /// Adds a grant to `reserve`. What lies between the two may be another's, so no key counts across it.
    pub(crate) fn add(&mut self, grant: Run, reserve: &mut Run) {
        if !reserve.absorb(grant) {
            *reserve = grant;
            rule!("key-restart", self.restart(grant));
        }
    }

    /// Forgets every key, so that each goes on from the start of `reserve`.
    fn restart(&mut self, reserve: Run) {
        *self = Self { floor: reserve.first, raised: reserve.first, ..Self::default() };
    }

    /// Has every key go on from `floor` at least. The same must have been done to `reserve`.
    pub(crate) fn raise(&mut self, floor: u64, reserve: Run) {
        if self.raised < floor {
            self.restart(reserve);
            self.raised = floor;
        }
    }

    /// How many of the numbers that other keys have had are still free for `key`.
    pub(crate) fn behind(&self, key: Fingerprint, reserve: Run) -> u64 {
        reserve.first.saturating_sub(self.next(key)) / reserve.step
    }

    /// The number that `key` gets next.
    #[inline]
    pub(crate) fn next(&self, key: Fingerprint) -> u64 {
        *self.young.get(&key).or_else(|| self.old.get(&key)).unwrap_or(&self.floor)
    }

    /// The next `count` numbers of `key`, if they have been granted. It remembers at most `most` keys.
    #[inline]
    pub(crate) fn draw(
        &mut self,
        key: Fingerprint,
        count: u64,
        reserve: &mut Run,
        most: usize,
    ) -> Option<Run> {
        let young = self.young.get_mut(&key);
        let first = young.as_deref().or_else(|| self.old.get(&key)).copied().unwrap_or(self.floor);
        let next = count.checked_mul(reserve.step)?.checked_add(first)?;
        if next > reserve.first {
            let fresh = (next - reserve.first) / reserve.step;
            if rule!("key-ceiling", fresh > reserve.count, reserve.count == 0) {
                return None;
            }
            reserve.take(fresh);
        }
        match young {
            Some(young) => *young = next,
            None => self.remember(key, next, *reserve, most),
        }
        Some(Run { first, count, ..*reserve })
    }

    fn remember(&mut self, key: Fingerprint, next: u64, reserve: Run, most: usize) {
        if self.young.len() >= most / 2 {
            if rule!("key-eviction", !self.old.is_empty()) {
                self.floor = reserve.first;
            }
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            self.young.shrink_to(most / 2);
        }
        self.young.insert(key, next);
    }
}

/// A fingerprint is a hash already.
#[derive(Default)]
struct Unhashed(u64);

impl Hasher for Unhashed {
    fn write(&mut self, _: &[u8]) {
        unreachable!("only fingerprints are hashed")
    }

    fn write_u64(&mut self, fingerprint: u64) {
        self.0 = fingerprint;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_stay_in_the_sections_that_they_were_first_given() {
        let sections = [&b"a"[..], b"chat:1", b"chat:2", b"\xff\x00"].map(|key| section_of(key, 1024));
        assert_eq!(sections, [1001, 333, 286, 404]);
    }

    #[test]
    fn a_raise_reaches_a_remembered_key_that_evictions_have_left_behind() {
        let (mut table, mut reserve) =
            (KeyTable::default(), Run { first: 1, count: 1 << 20, step: 1, period: 0 });
        table.restart(reserve);
        table.draw(0, 1000, &mut reserve, 4);
        for key in 2..8 {
            assert!(table.draw(1, 1, &mut reserve, 4).unwrap().first < 10);
            table.draw(key, 1, &mut reserve, 4);
        }
        table.raise(501, reserve);
        assert!(table.draw(1, 1, &mut reserve, 4).unwrap().first > 500);
    }

    #[test]
    fn a_table_holds_no_more_keys_than_it_may() {
        let (mut table, mut reserve) =
            (KeyTable::default(), Run { first: 1, count: 1 << 20, step: 1, period: 0 });
        table.restart(reserve);
        for key in 0..100_000_u64 {
            table.draw(key.wrapping_mul(0x9E37_79B9_7F4A_7C15), 1, &mut reserve, 1000).unwrap();
            assert!(table.young.len() + table.old.len() <= 1000);
        }
        assert!(table.young.capacity() + table.old.capacity() <= 2000);
    }
}
