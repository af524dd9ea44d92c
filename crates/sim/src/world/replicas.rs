//! A primary and its replicas. A replica applies the primary's commits in order, unless it is stalled.

use std::collections::BTreeSet;
use std::sync::Arc;

use fahao_store::{Key, MemoryStore, Op};

/// A server's ID holds its index below this, and above it a count that changes at each restart or promotion.
pub(crate) const MAX_SERVERS: u64 = 4;

pub(crate) struct Commit {
    pub(crate) ops: Vec<Op>,
    /// If it takes a seat: the seats that its process had seen by then.
    pub(crate) seats_seen: Vec<String>,
    /// The ID of the seat that it was conditional on, and the identity that it was made under.
    pub(crate) seat: Option<String>,
    pub(crate) identity: String,
}

#[derive(Default)]
pub(crate) struct Server {
    pub(crate) records: MemoryStore,
    pub(crate) log: Vec<Arc<Commit>>,
    pub(crate) id: u64,
    /// Changes when it restarts or is reloaded.
    pub(crate) run: u64,
    pub(crate) is_down: bool,
    /// `None` if it takes writes.
    pub(crate) follows: Option<usize>,
    pub(crate) stalled_until: u64,
}

#[derive(Default)]
pub(crate) struct ReplicaSet {
    pub(crate) servers: Vec<Server>,
    /// The server that was promoted last.
    pub(crate) primary: usize,
    /// Every commit that any server has applied.
    pub(crate) commits: Vec<Arc<Commit>>,
    /// The server whose term was last opened, and the seats that it could have waited for.
    pub(crate) opened: Option<(usize, BTreeSet<String>)>,
    changes: u64,
}

/// The text of a string field of a stored value.
pub(crate) fn field(value: &[u8], name: &str) -> Option<String> {
    let (_, rest) = str::from_utf8(value).ok()?.split_once(&format!("\"{name}\":\""))?;
    Some(rest.split_once('"')?.0.into())
}

impl Commit {
    /// The IDs of the seats that it writes.
    pub(crate) fn seats(&self) -> impl Iterator<Item = String> {
        self.ops
            .iter()
            .filter(|op| op.key().namespace == "roster")
            .filter_map(|op| field(&op.record()?.value, "id"))
    }

    /// Whether it may have granted something that the server `index` was not asked to confirm.
    pub(crate) fn may_count_without(&self, index: usize) -> bool {
        self.seat.is_some() && !self.awaits(index)
    }

    pub(crate) fn awaits(&self, index: usize) -> bool {
        let stands =
            |standing| self.identity.contains(&format!("\"{}\":{{\"standing\":{standing}", index + 1));
        stands("\"awaited\"") || stands("{")
    }

    /// Whether it may have granted something to a process that has no seat on `server`.
    pub(crate) fn is_by_stranger_to(&self, server: &Server) -> bool {
        let is_seated =
            |key| field(&server.value(key), "id").is_some() && !server.value(key).ends_with(b"true}");
        self.ops
            .iter()
            .any(|op| matches!(op, Op::Check(key, _) if key.namespace == "roster" && !is_seated(key)))
    }
}

impl Server {
    pub(crate) fn takes_writes(&self) -> bool {
        !self.is_down && self.follows.is_none()
    }

    pub(crate) fn value(&self, key: &Key) -> Vec<u8> {
        self.records.get(key).map(|record| record.value).unwrap_or_default()
    }

    /// Whether the last term that has granted on it is the same as on `other`.
    pub(crate) fn has_term_of(&self, other: &Self) -> bool {
        let settled = |server: &Self| {
            let identity =
                String::from_utf8_lossy(&server.value(&Key::new("cluster", "identity"))).into_owned();
            identity.split_once("\"settled\":").and_then(|(_, rest)| Some(rest.split_once(',')?.0.to_owned()))
        };
        settled(self) == settled(other)
    }

    /// Whether it holds nothing that `other` lacks.
    pub(crate) fn is_prefix_of(&self, other: &Self) -> bool {
        self.log
            .last()
            .is_none_or(|last| other.log.get(self.log.len() - 1).is_some_and(|it| Arc::ptr_eq(it, last)))
    }
}

impl ReplicaSet {
    pub(crate) fn new(count: usize, first: MemoryStore) -> Self {
        let server = |index: usize| Server {
            records: if index == 0 { first.clone() } else { MemoryStore::new() },
            id: index as u64,
            run: index as u64,
            follows: (index > 0).then_some(0),
            ..Server::default()
        };
        Self { servers: (0..count).map(server).collect(), ..Self::default() }
    }

    /// Lets every replica apply what it can.
    pub(crate) fn replicate(&mut self, now: u64) {
        for index in 0..self.servers.len() {
            let replica = &self.servers[index];
            let source = replica.follows.map(|source| &self.servers[source]);
            let is_flowing = !replica.is_down && replica.stalled_until <= now;
            let Some(source) = source.filter(|it| {
                is_flowing
                    && it.log.len() > replica.log.len()
                    && it.takes_writes()
                    && replica.is_prefix_of(it)
            }) else {
                continue;
            };
            let commits = source.log[replica.log.len()..].to_vec();
            commits.iter().for_each(|commit| assert!(replica.records.apply(&commit.ops)));
            self.servers[index].log.extend(commits);
        }
    }

    /// Breaks every connection to a server.
    fn renew(&mut self, index: usize) -> &mut Server {
        self.changes += 1;
        self.servers[index].id = self.changes * MAX_SERVERS + index as u64;
        &mut self.servers[index]
    }

    pub(crate) fn promote(&mut self, index: usize) {
        self.primary = index;
        self.renew(index).follows = None;
    }

    pub(crate) fn restart(&mut self, index: usize) {
        let server = self.renew(index);
        (server.run, server.is_down) = (server.id, false);
    }

    /// Makes a server follow the primary, from a fresh copy if it holds something that the primary lacks.
    pub(crate) fn rejoin(&mut self, index: usize) {
        let (primary, server) = (&self.servers[self.primary], &self.servers[index]);
        if index == self.primary {
            return;
        }
        let copy = (!server.is_prefix_of(primary)).then(|| (primary.records.backup(), primary.log.clone()));
        if server.is_down || copy.is_some() {
            self.restart(index);
        }
        let server = &mut self.servers[index];
        server.follows = Some(self.primary);
        if let Some((records, log)) = copy {
            server.records.restore(records);
            server.log = log;
        }
    }

    /// Reloads a replica from a backup that lacks its last `lost` commits.
    pub(crate) fn reload(&mut self, index: usize, lost: usize) {
        self.restart(index);
        let Server { records, log, .. } = &mut self.servers[index];
        log.truncate(log.len().saturating_sub(lost));
        records.restore(Default::default());
        log.iter().for_each(|commit| assert!(records.apply(&commit.ops)));
    }

    /// The commits that the server `index` lacks.
    pub(crate) fn lacks(&self, index: usize) -> Vec<Arc<Commit>> {
        let held: BTreeSet<_> = self.servers[index].log.iter().map(Arc::as_ptr).collect();
        self.commits.iter().filter(|commit| !held.contains(&Arc::as_ptr(commit))).cloned().collect()
    }
}
