//! What a store says of the servers behind it. Drivers report these facts; the engine decides what follows.

use crate::{Record, StoreError};

/// What stands between a promotion and lost writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Replicas {
    /// Nothing is known, so a promoted replica may lack acknowledged writes.
    #[default]
    Unstated,
    /// `replicas=all`: a commit counts once [`Store::confirm`](crate::Store::confirm) has found it on the others.
    All,
    /// `replicas=synchronous`: the operator's word that a failover loses no acknowledged write.
    Synchronous,
    /// The store's own consensus loses no acknowledged write, and shows none before that holds.
    Consensus,
}

/// The part of a [`Probe`](crate::Probe) that concerns failovers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Replication {
    /// What the URL, or the kind of store, promises.
    pub replicas: Replicas,
    /// The name of the server that answered: its place in the URL's list from "1", or the address that Sentinel
    /// knows it by.
    pub name: String,
    /// Every server that the URL lists or that Sentinel knows, this one included.
    pub servers: Vec<Server>,
    /// Stays the same when this server is promoted, and changes when it restarts or reloads its data.
    pub run: String,
    /// Whether this server has a replica, or shows that it once had one or was one.
    pub is_replicated: bool,
    /// Whether a replica that commits do not wait for is following it now.
    pub has_asynchronous_replica: bool,
}

impl Replication {
    /// All that there is to say of a store whose members agree on each write, and count as one server.
    pub fn consensus() -> Self {
        Self { replicas: Replicas::Consensus, ..Self::default() }
    }
}

/// One of the servers behind a store.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Server {
    /// As in [`Replication::name`].
    pub name: String,
    /// Where this process reaches it, for messages.
    pub address: String,
}

/// A replica's answer to [`Store::confirm`](crate::Store::confirm): its [`Replication::run`], or why it does not
/// count. The error is permanent if the replica's own settings may lose writes.
pub type Confirmation = Result<String, StoreError>;

/// What [`Store::survey`](crate::Store::survey) found at one server.
#[derive(Clone, Debug)]
pub enum Sighting {
    /// It takes writes and follows nobody. This is its record under the key that was asked for.
    Writable(Option<Record>),
    /// It is a replica, or takes no writes.
    ReadOnly,
    /// It did not answer in time.
    Silent,
}
