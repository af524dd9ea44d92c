//! One ID as it is held in memory: 24 bytes for an integer, or 40 with its call's times.

use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;

#[derive(Clone)]
pub struct Entry<T> {
    pub id: Id,
    pub place: Place,
    pub timing: T,
}

impl<T> Entry<T> {
    pub fn key(&self) -> (Id<&str>, Place) {
        (self.id.as_ref(), self.place)
    }
}

/// An ID's text, ordered by length and then by bytes. For integers that is their own order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Id<Text = Box<str>> {
    /// Text that is exactly how this number prints.
    Number(u64),
    Text(Text),
}

impl<'a> Id<&'a str> {
    pub fn new(text: &'a str) -> Self {
        match text.as_bytes() {
            [b'1'..=b'9', ..] | [b'0'] => text.parse().map_or(Self::Text(text), Self::Number),
            _ => Self::Text(text),
        }
    }

    pub fn owned(self) -> Id {
        match self {
            Self::Number(number) => Id::Number(number),
            Self::Text(text) => Id::Text(text.into()),
        }
    }

    fn spell<'b>(&'b self, digits: &'b mut itoa::Buffer) -> &'b str {
        match self {
            Self::Number(number) => digits.format(*number),
            Self::Text(text) => text,
        }
    }
}

impl<Text: Deref<Target = str>> Id<Text> {
    pub fn as_ref(&self) -> Id<&str> {
        match self {
            Self::Number(number) => Id::Number(*number),
            Self::Text(text) => Id::Text(text),
        }
    }

    /// What the allocator spends on it.
    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Number(_) => 0,
            Self::Text(text) => (text.len() + 8).next_multiple_of(16).max(32),
        }
    }
}

impl Ord for Id<&str> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Self::Number(left), Self::Number(right)) = (self, other) {
            return left.cmp(right);
        }
        let [mut left, mut right] = [itoa::Buffer::new(); 2];
        let (left, right) = (self.spell(&mut left), other.spell(&mut right));
        (left.len(), left).cmp(&(right.len(), right))
    }
}

impl PartialOrd for Id<&str> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<Text: Deref<Target = str>> fmt::Display for Id<Text> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => text.escape_debug().fmt(f),
        }
    }
}

/// A file's index and a line in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(u64);

impl Place {
    const LINE_BITS: u32 = 40;

    pub fn new(file: usize, line: u64) -> Self {
        Self((file as u64) << Self::LINE_BITS | line)
    }

    pub fn file(self) -> usize {
        (self.0 >> Self::LINE_BITS) as usize
    }

    pub fn line(self) -> u64 {
        self.0 & ((1 << Self::LINE_BITS) - 1)
    }
}

/// When a call began and ended.
#[derive(Clone, Copy)]
pub struct Span {
    pub began_us: i64,
    pub ended_us: i64,
}

/// What an entry keeps of its call: nothing unless order is checked.
pub trait Timing: Copy {
    const IS_STRICT: bool;
    fn of(span: Option<Span>) -> Self;
    fn span(self) -> Option<Span>;
}

impl Timing for () {
    const IS_STRICT: bool = false;

    fn of(_: Option<Span>) {}

    fn span(self) -> Option<Span> {
        None
    }
}

impl Timing for Span {
    const IS_STRICT: bool = true;

    /// A bare ID could have been issued at any time.
    fn of(span: Option<Span>) -> Self {
        span.unwrap_or(Self { began_us: i64::MIN, ended_us: i64::MAX })
    }

    fn span(self) -> Option<Span> {
        Some(self)
    }
}
