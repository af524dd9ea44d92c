//! The duplicate check.

use std::hash::{BuildHasher, RandomState};

/// Bounds the memory, at 24 bytes a span.
const MAX_SPANS: usize = 10_000_000;

/// Consecutive integers from one counter. Text is a span of one, named by two hashes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Span {
    counter: u64,
    first: u64,
    length: u64,
}

#[derive(Default)]
pub struct Seen {
    spans: Vec<Span>,
    count: u64,
    hashers: [RandomState; 2],
}

impl Seen {
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn add(&mut self, counter: u64, id: &[u8]) {
        self.count += 1;
        if self.spans.len() == MAX_SPANS {
            return;
        }
        let [counter, first] = match integer(id) {
            Some(id) => [counter, id],
            None => self.hashers.each_ref().map(|hasher| hasher.hash_one((counter, id)) >> 1),
        };
        match self.spans.last_mut() {
            Some(last) if last.counter == counter && last.first + last.length == first => last.length += 1,
            _ => self.spans.push(Span { counter, first, length: 1 }),
        }
    }

    /// How many IDs were checked, and how many of those were repeats.
    pub fn check(&mut self) -> (u64, u64) {
        self.spans.sort_unstable();
        let (mut checked, mut repeats) = (0, 0);
        for spans in self.spans.chunk_by(|a, b| a.counter == b.counter) {
            let mut covered_to = 0;
            for span in spans {
                let end = span.first + span.length;
                repeats += end.min(covered_to).saturating_sub(span.first);
                (checked, covered_to) = (checked + span.length, covered_to.max(end));
            }
        }
        (checked, repeats)
    }
}

/// Nineteen digits cannot overflow, and hold every integer ID.
fn integer(id: &[u8]) -> Option<u64> {
    let is_integer = (1..=19).contains(&id.len()) && id[0] != b'0' && id.iter().all(u8::is_ascii_digit);
    is_integer.then(|| id.iter().fold(0, |value, digit| value * 10 + u64::from(digit - b'0')))
}
