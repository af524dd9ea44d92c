//! Which database server a process reaches, and what the servers say of each other.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fahao_store::{Confirmation, Key, MemoryStore, Op, Record, Replicas, Replication, Sighting, StoreError};

use super::replicas::{Commit, MAX_SERVERS, ReplicaSet, field};
use super::{Process, note, sleep};

/// How long a replica is waited for.
const CONFIRM_WITHIN_MS: u64 = 1000;

/// The one server of each store but the first has a number that is a multiple of this.
pub(super) const OTHER_STORE: u64 = MAX_SERVERS << 32;

pub(super) fn index_of(server: u64) -> usize {
    (server % MAX_SERVERS) as usize
}

fn name_of(index: usize) -> String {
    (index + 1).to_string()
}

impl Process {
    /// Calls `look` with the replica set as it is now, if the store has one.
    fn with_set<T>(&self, look: impl FnOnce(&mut ReplicaSet) -> T) -> Option<T> {
        (self.world.scenario.servers > 1).then(|| {
            let mut set = self.world.database.set.lock();
            set.replicate(self.world.now());
            look(&mut set)
        })
    }

    pub(super) fn reaches(&self, index: usize) -> bool {
        self.machine().state().cut_from_server_until[index] <= self.world.now()
    }

    /// Whether a connection to `server` still works.
    pub(super) fn is_connected_to(&self, server: u64) -> bool {
        let works = |set: &mut ReplicaSet| {
            let at = &set.servers[index_of(server)];
            at.id == server && at.takes_writes() && self.reaches(index_of(server))
        };
        server >= OTHER_STORE || self.with_set(works).unwrap_or(server == self.world.database.server())
    }

    /// Connects anew: to the preferred server, or to the same one, or to the first that takes writes. A single
    /// address leads to the latest primary, except where a partition keeps it at the old one.
    pub(super) fn reconnect(&self) {
        let choose = |set: &mut ReplicaSet| {
            let own = index_of(self.server.load(Relaxed));
            let first = if self.world.scenario.lists_servers {
                self.preferred.lock().unwrap_or(own)
            } else {
                set.primary
            };
            let mut order = [first, own].into_iter().chain(0..set.servers.len());
            order
                .find(|index| set.servers[*index].takes_writes() && self.reaches(*index))
                .map(|index| set.servers[index].id)
        };
        let chosen = self.with_set(choose).unwrap_or(Some(self.world.database.server()));
        chosen.into_iter().for_each(|server| self.server.store(server, Relaxed));
    }

    /// Whether a preferred server should be used in place of `server`.
    pub(super) fn is_moving_from(&self, server: u64) -> bool {
        let preferred =
            self.preferred.lock().filter(|index| *index != index_of(server) && self.reaches(*index));
        let preferred = preferred.filter(|_| server < OTHER_STORE);
        preferred.is_some_and(|index| self.with_set(|set| set.servers[index].takes_writes()) == Some(true))
    }

    pub(super) fn records_at(&self, server: u64) -> MemoryStore {
        if server >= OTHER_STORE {
            return self.world.database.others.lock()[(server / OTHER_STORE) as usize - 1].clone();
        }
        let records = self.with_set(|set| set.servers[index_of(server)].records.clone());
        records.unwrap_or_else(|| self.world.database.records.clone())
    }

    pub(super) fn replication_at(&self, server: u64) -> Replication {
        let scenario = &self.world.scenario;
        let describe = |set: &mut ReplicaSet| {
            let (index, listed) =
                if scenario.lists_servers { (index_of(server), set.servers.len()) } else { (0, 1) };
            let entry = |index| fahao_store::Server { name: name_of(index), address: String::new() };
            Replication {
                replicas: scenario.replicas,
                name: name_of(index),
                servers: (0..listed).map(entry).collect(),
                run: set.servers[index_of(server)].run.to_string(),
                is_replicated: true,
                has_asynchronous_replica: scenario.replicas != Replicas::Synchronous,
            }
        };
        self.with_set(describe).filter(|_| server < OTHER_STORE).unwrap_or_default()
    }

    /// Waits until the replica `index` holds all that `server` does now.
    async fn confirm(&self, server: u64, index: usize, within_ms: u64) -> Confirmation {
        let position = self.with_set(|set| set.servers[index_of(server)].log.len()).unwrap_or(0);
        let deadline = self.world.now() + within_ms;
        loop {
            let look = |set: &mut ReplicaSet| {
                let (primary, replica) = (&set.servers[index_of(server)], &set.servers[index]);
                let is_following = replica.follows == Some(index_of(server)) && replica.is_prefix_of(primary);
                match is_following && primary.id == server && !replica.is_down && self.reaches(index) {
                    true if replica.log.len() >= position => Ok(replica.run.to_string()),
                    true => Err(Some(replica.stalled_until.min(deadline).saturating_sub(self.world.now()))),
                    false => Err(None),
                }
            };
            match self.with_set(look).unwrap_or(Err(None)) {
                Ok(run) => return Ok(run),
                Err(Some(pause)) if pause > 0 => sleep(pause).await,
                Err(_) => return Err(StoreError::transient("it is behind, or follows another")),
            }
        }
    }

    /// What a primary with a synchronous standby does before it acknowledges a commit.
    pub(super) async fn await_standby(&self, server: u64) -> Result<(), StoreError> {
        let position = self.with_set(|set| set.servers[index_of(server)].log.len()).unwrap_or(0);
        for _ in 0..20 {
            let has_it = |set: &mut ReplicaSet| {
                let (primary, standby) = (&set.servers[index_of(server)], &set.servers[1 - index_of(server)]);
                standby.log.len() >= position && standby.is_prefix_of(primary) && primary.id == server
            };
            if self.with_set(has_it) == Some(true) {
                return Ok(());
            }
            sleep(50).await;
        }
        Err(StoreError::transient("the standby does not answer"))
    }

    pub(super) async fn confirm_all(&self, server: u64, replicas: &[String]) -> Vec<Confirmation> {
        let (mut answers, deadline) = (Vec::new(), self.world.now() + CONFIRM_WITHIN_MS);
        for name in replicas {
            let index = name.parse::<usize>().expect("the engine asks by the names that it was given") - 1;
            answers.push(self.confirm(server, index, deadline.saturating_sub(self.world.now())).await);
        }
        answers
    }

    pub(super) fn survey(&self, key: &Key) -> Vec<(String, Sighting)> {
        let is_cut = self.machine().state().cut_from_store_until > self.world.now();
        let survey = |set: &mut ReplicaSet| {
            let sighting = |index: usize| match &set.servers[index] {
                server if server.is_down || is_cut || !self.reaches(index) => Sighting::Silent,
                server if server.takes_writes() => Sighting::Writable(server.records.get(key)),
                _ => Sighting::ReadOnly,
            };
            (0..set.servers.len()).map(|index| (name_of(index), sighting(index))).collect()
        };
        self.with_set(survey).unwrap_or_default()
    }

    /// Notes the seats that a scan of the roster has shown this process.
    pub(super) fn note_seats(&self, records: &[(Vec<u8>, Record)]) {
        let (now, mut all) = (self.world.now(), self.world.seats_seen.lock());
        let seen = all.entry(self.id).or_default();
        for id in records.iter().filter_map(|(_, record)| field(&record.value, "id")) {
            seen.entry(id).or_insert((now, now)).1 = now;
        }
    }

    /// Adds a commit to a server's log, and notices if the run has left what fahao promises: a process that the
    /// new primary does not know, and that no survivor saw, has been granted something.
    pub(super) fn log(self: &Arc<Self>, server: u64, ops: &[Op]) {
        let (world, index) = (&self.world, index_of(server));
        self.with_set(|set| {
            let at = &set.servers[index];
            let seat = ops.iter().find(|op| matches!(op, Op::Check(key, _) if key.namespace == "roster"));
            let seat = seat.and_then(|op| field(&at.value(op.key()), "id"));
            let identity = String::from_utf8_lossy(&at.value(&Key::new("cluster", "identity"))).into_owned();
            let was_closed = at.log.last().is_some_and(|last| last.identity.contains("roll_call"));
            let is_seated = ops.iter().any(|op| op.key().namespace == "roster" && op.record().is_some());
            let seats_seen = if is_seated { world.seats_known_to(self.id) } else { Vec::new() };
            let commit = Arc::new(Commit { ops: ops.to_vec(), seats_seen, seat, identity });
            set.servers[index].log.push(commit.clone());
            set.commits.push(commit.clone());

            let mut unknown_here = vec![commit.clone()];
            if was_closed && !commit.identity.contains("roll_call") {
                // A term that opens late, on a server that has been replaced, is one that the new primary has missed.
                world.history.lock().may_forget_keys |= index != set.primary;
                let log = &set.servers[index].log;
                let mut known: BTreeSet<_> = log.iter().flat_map(|commit| commit.seats()).collect();
                let roll_call =
                    log.iter().rev().skip(1).take_while(|commit| commit.identity.contains("roll_call"));
                known.extend(roll_call.flat_map(|answer| answer.seats_seen.clone()));
                (set.opened, unknown_here) = (Some((index, known)), set.lacks(index));
            } else if set
                .opened
                .as_ref()
                .is_none_or(|(opened, _)| *opened == index || set.servers[*opened].follows == Some(index))
            {
                return;
            }
            let Some((opened, known)) = &set.opened else { return };
            let is_unseen = |commit: &Arc<Commit>| {
                commit.may_count_without(*opened)
                    && commit.seat.as_ref().is_some_and(|seat| !known.contains(seat))
            };
            if world.scenario.replicas != Replicas::Synchronous && unknown_here.iter().any(is_unseen) {
                note!(world, "a process that no survivor saw has been granted something");
                world.history.lock().has_unseen_process = true;
            }
        });
    }
}
