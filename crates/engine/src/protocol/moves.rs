//! What a move is made from, and what it consists of.

use std::ops::Range;
use std::sync::Arc;

use fahao_core::Result;
use fahao_store::{Key, Record, Token};

use super::format::{self, Stored};
use super::generator::Version;
use super::identity::Identity;
use super::shares::Share;

/// What a move is worked out from. Its commit fails if the identity, the generator, or any record that it
/// writes has changed since.
pub(crate) struct Snapshot<'a> {
    pub(crate) identity: Arc<Identity>,
    pub(crate) identity_token: Token,
    pub(crate) generator: Option<Arc<Version>>,
    pub(crate) keys: &'a [Key],
    /// One for each key. Moves name them by their *slot* in this list.
    pub(crate) records: Vec<Option<Record>>,
    /// The records are those that this node last saw, and only a commit can prove them current.
    pub(crate) is_cached: bool,
}

impl Snapshot<'_> {
    pub(crate) fn generator(&self) -> &Version {
        self.generator.as_ref().expect("a generator's moves get a snapshot that was taken for it")
    }

    /// The part of the generator's numbers that this site may grant.
    pub(crate) fn share(&self) -> Share {
        Share::of(&self.identity, self.generator())
    }

    pub(crate) fn get<T: Stored>(&self, slot: usize) -> Result<Option<T>> {
        format::decode_some(self.records[slot].as_ref())
    }

    /// What every move of this generator is made under.
    pub(super) fn without_records(&self) -> Snapshot<'static> {
        let (identity, generator) = (self.identity.clone(), self.generator.clone());
        Snapshot {
            identity,
            generator,
            keys: &[],
            records: Vec::new(),
            identity_token: self.identity_token,
            is_cached: self.is_cached,
        }
    }

    pub(crate) fn token(&self, slot: usize) -> Option<Token> {
        self.records[slot].as_ref().map(|record| record.token)
    }
}

/// The records to store, and what the mover is granted once they are.
#[must_use]
pub(crate) struct Move<G> {
    pub(crate) writes: Vec<Write>,
    grant: G,
}

pub(crate) struct Write {
    pub(crate) slot: usize,
    pub(crate) change: Change,
    /// The numbers or ticks that writing this mark grants.
    pub(super) granted: Range<u64>,
    pub(super) holder: Option<Holder>,
}

pub(crate) enum Change {
    Put(Vec<u8>),
    Delete,
    /// The record stays as it is, and the commit is conditional on it.
    Keep,
}

/// How a mover shows that a mark is its own last write.
pub(super) enum Holder {
    /// The token of that write.
    Token(Token),
    /// A random name that only it writes, so it knows its own write even if the reply was lost.
    Name(String),
}

impl<G> Move<G> {
    /// A move that writes nothing yet.
    pub(crate) fn granting(grant: G) -> Self {
        Self { writes: Vec::new(), grant }
    }

    pub(crate) fn change(mut self, slot: usize, change: Change) -> Self {
        self.writes.push(Write { slot, change, granted: 0..0, holder: None });
        self
    }

    pub(crate) fn put(self, slot: usize, value: &impl Stored) -> Self {
        self.change(slot, Change::Put(format::encode(value)))
    }

    /// Writes a mark, and says what that grants and by what right, for the invariants to be checked against.
    pub(super) fn mark(
        mut self,
        slot: usize,
        mark: &impl Stored,
        granted: Range<u64>,
        holder: Option<Holder>,
    ) -> Self {
        self.writes.push(Write { slot, change: Change::Put(format::encode(mark)), granted, holder });
        self
    }

    /// Only `storage::transact` calls this, once the writes are stored.
    pub(crate) fn release(self) -> G {
        self.grant
    }
}

/// Where a mark goes when its holder, who has held `held`, gives back all from `unused` on.
pub(super) fn give_back(held: Range<u64>, unused: u64) -> u64 {
    unused.max(held.start).min(held.end)
}
