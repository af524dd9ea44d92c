//! The seam between fahao's engine and the database that it keeps its reservations in.
//!
//! Uniqueness rests on one thing: [`Store::commit`] applies its writes all or not at all, durably, and only
//! if every token that they expect is the one stored.

#[cfg(feature = "conformance")]
pub mod conformance;
mod memory;
mod replication;

use std::fmt;

pub use async_trait::async_trait;
pub use memory::MemoryStore;
pub use replication::{Confirmation, Replicas, Replication, Server, Sighting};

/// The longest [`Key::name`], in bytes.
pub const MAX_NAME_BYTES: usize = 512;

/// The most bytes of [`Record::value`] that one commit may carry, over all its writes.
pub const MAX_COMMIT_BYTES: usize = 256 * 1024;

/// Where a record lives.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// The unit of scanning: 1 to 160 of ASCII letters, digits and `_ - . : /`. Case-sensitive, and flat:
    /// `a` does not contain `a/b`.
    pub namespace: String,
    /// Any bytes, from none to [`MAX_NAME_BYTES`], compared exactly.
    pub name: Vec<u8>,
}

impl Key {
    /// The key of `name` in `namespace`.
    pub fn new(namespace: impl Into<String>, name: impl Into<Vec<u8>>) -> Self {
        Self { namespace: namespace.into(), name: name.into() }
    }
}

/// A random value that names one write. Conditions compare tokens, because values and versions recur.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Token(pub u128);

/// What is stored under a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The token of the write that left this record.
    pub token: Token,
    /// How often the key has been written, below 2^63. A count that falls reveals a store that went back.
    pub writes: u64,
    /// Opaque bytes.
    pub value: Vec<u8>,
}

/// One part of a commit. A commit names each key at most once.
#[derive(Clone, Debug)]
pub enum Op {
    /// Stores the record, if the key holds none.
    Create(Key, Record),
    /// Stores the record, if the key bears the token.
    Replace(Key, Token, Record),
    /// Removes the record, if it bears the token.
    Delete(Key, Token),
    /// Changes nothing, and holds only if the key bears the token at the moment of the commit.
    Check(Key, Token),
}

impl Op {
    /// The key that this part is about.
    pub fn key(&self) -> &Key {
        match self {
            Self::Create(key, _) | Self::Replace(key, ..) | Self::Delete(key, _) | Self::Check(key, _) => key,
        }
    }

    /// The token that the key must bear, or `None` if it must hold no record.
    pub fn expected(&self) -> Option<Token> {
        match self {
            Self::Create(..) => None,
            Self::Replace(_, token, _) | Self::Delete(_, token) | Self::Check(_, token) => Some(*token),
        }
    }

    /// The record that this part stores, if any.
    pub fn record(&self) -> Option<&Record> {
        match self {
            Self::Create(_, record) | Self::Replace(_, _, record) => Some(record),
            Self::Delete(..) | Self::Check(..) => None,
        }
    }
}

/// The known end of a commit. An unknown end is a [`StoreError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Outcome {
    /// Every part was applied, durably.
    Committed,
    /// No part was applied, or ever will be: a condition failed, or the commit lost a race.
    Conflict,
}

/// Part of a namespace.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// Names and their records, in any order. May be empty though more follow.
    pub records: Vec<(Vec<u8>, Record)>,
    /// The cursor of the next page, or `None` at the end.
    pub next: Option<Vec<u8>>,
}

/// What a store says of itself.
#[derive(Clone, Debug, Default)]
pub struct Probe {
    /// The store's clock in Unix milliseconds, where it has one apart from the caller's.
    pub unix_ms: Option<i64>,
    /// Changes when another server, or a restarted one, may stand behind the address.
    pub server: String,
    /// For a store that is a file: where the file is. Changes when it is copied or moved.
    pub place: Option<String>,
    /// The server among its replicas.
    pub replication: Replication,
}

/// A call that failed. After a commit it means that the writes may have been applied, or still may be.
///
/// The message names the cause and the cure, and holds no secret.
#[derive(Clone, Debug)]
pub struct StoreError {
    message: String,
    permanent: bool,
}

impl StoreError {
    /// A failure that may pass: a time-out, a lost connection, a full disk.
    pub fn transient(message: impl Into<String>) -> Self {
        Self { message: message.into(), permanent: false }
    }

    /// A failure that needs the operator: a wrong URL, password or permission, a damaged file.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), permanent: true }
    }

    /// Whether waiting cannot help.
    pub fn is_permanent(&self) -> bool {
        self.permanent
    }
}

impl fmt::Display for StoreError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for StoreError {}

/// A database that can write conditionally.
///
/// Any call may be dropped half-way, and must leave the store fit for the next. A store connects, and
/// reconnects, when it is called.
#[async_trait]
pub trait Store: Send + Sync + 'static {
    /// The records under `keys`, at most [`max_ops`](Self::max_ops) of them, in the same order.
    ///
    /// Each shows every commit acknowledged before the call, and nothing uncommitted. Together they need not
    /// be one snapshot.
    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError>;

    /// A page of `namespace`, from the start or from an earlier page's cursor.
    ///
    /// A record that stays for the whole scan appears at least once.
    async fn scan(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError>;

    /// Applies all of `ops` or none, as if no other commit ran at the same time.
    ///
    /// It is never sent twice: a repeat of a commit that was applied would report a false conflict.
    async fn commit(&self, ops: &[Op]) -> Result<Outcome, StoreError>;

    /// The most keys that one read or commit may name: at least 64.
    fn max_ops(&self) -> usize;

    /// Asks the store for its time and identity.
    async fn probe(&self) -> Result<Probe, StoreError>;

    /// The store's own settings that may lose an acknowledged commit, each with its cure.
    async fn risks(&self) -> Result<Vec<String>, StoreError>;

    /// Waits, for a second at most, until each named replica has on its disk all that the primary had committed
    /// when the call began. The answers are in the order of `replicas`.
    ///
    /// A replica counts only if it is read-only in the same answer, and follows this primary's own history. The
    /// whole call fails if the primary is no longer the [`Probe::server`] given.
    async fn confirm(&self, _server: &str, _replicas: &[String]) -> Result<Vec<Confirmation>, StoreError> {
        Err(StoreError::permanent("this kind of store has no replicas to wait for"))
    }

    /// Looks at every one of [`Replication::servers`], for half a second at most, and names each.
    ///
    /// It needs no primary, and a server that fails here does not disturb other calls.
    async fn survey(&self, _key: &Key) -> Vec<(String, Sighting)> {
        Vec::new()
    }

    /// Sends later calls to the named server for as long as it takes writes. As at any change of server, one
    /// call fails first.
    fn prefer(&self, _name: &str) {}
}
