//! The other nodes, as their reports last showed them, for when the store can no longer say.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{RngCore, SeedableRng};
use tokio::sync::Semaphore;

use super::{Answer, Connection, Link};
use crate::host::Context;
use crate::protocol::forwarding::{Ask, Spared};

/// The most connections to one peer.
const CONNECTIONS: usize = 8;
/// A peer answers from memory, so one that takes longer than this is in trouble itself.
const PATIENCE: Duration = Duration::from_secs(1);

/// Each peer by its address, with checksums of the names of the generators that it reported a reserve of.
pub(super) type Roster = BTreeMap<String, (Arc<Peer>, Vec<u32>)>;

pub(crate) struct Peer {
    address: String,
    idle: Mutex<Vec<Connection>>,
    turns: Semaphore,
    /// It did not answer when it was last asked.
    is_silent: AtomicBool,
}

impl Peer {
    fn new(address: &str) -> Arc<Self> {
        let (idle, is_silent) = Default::default();
        Arc::new(Self { address: address.into(), idle, turns: Semaphore::new(CONNECTIONS), is_silent })
    }
}

impl Link {
    /// Replaces the roster with these addresses, each with the generators that it has a reserve of.
    pub(crate) fn set_peers<'a>(&self, peers: impl Iterator<Item = (&'a str, Vec<&'a str>)>) {
        let (own, roster) = (self.address(), &mut *self.roster.lock());
        let mut earlier = std::mem::take(roster);
        // A node that was restarted has left an earlier report with the same address, which comes later.
        for (address, generators) in peers.filter(|(address, _)| own.as_deref() != Some(address)) {
            roster.entry(address.into()).or_insert_with(|| {
                let peer = earlier.remove(address).map_or_else(|| Peer::new(address), |(peer, _)| peer);
                (peer, generators.into_iter().map(checksum).collect())
            });
        }
    }

    /// At most `most` peers, the likeliest to have a reserve of `generator` first. Chance orders the equally likely.
    pub(crate) fn peers_for(&self, context: &Context, generator: &str, most: usize) -> Vec<Arc<Peer>> {
        let (wanted, roster) = (checksum(generator), self.roster.lock());
        let mut peers: Vec<_> = roster.values().collect();
        peers.sort_by_cached_key(|(peer, reserves)| {
            (peer.is_silent.load(Relaxed), !reserves.contains(&wanted), context.random())
        });
        peers.into_iter().take(most).map(|(peer, _)| peer.clone()).collect()
    }

    pub(crate) fn peer_addresses(&self) -> Vec<String> {
        self.roster.lock().keys().cloned().collect()
    }

    pub(crate) fn note_silence(&self, address: &str, is_silent: bool) {
        if let Some((peer, _)) = self.roster.lock().get(address) {
            peer.is_silent.store(is_silent, Relaxed);
        }
    }

    /// The peer with the best claim to a section of `generator`, among those that answer, if that is better than this
    /// node's. All nodes rank claims alike, so a node that comes or goes moves only its own share.
    pub(crate) fn better_owner(&self, generator: &str, section: u32) -> Option<String> {
        let claim = |address: &str| {
            let seed =
                u64::from(checksum(address)) << 32 | u64::from(checksum(generator).wrapping_add(section));
            ChaCha8Rng::seed_from_u64(seed).next_u64()
        };
        let (own, roster) = (self.address().map(|address| claim(&address)), self.roster.lock());
        let answering = roster.iter().filter(|(_, (peer, _))| !peer.is_silent.load(Relaxed));
        let (best, address) = answering.map(|(address, _)| (claim(address), address)).max()?;
        (Some(best) > own).then(|| address.clone())
    }

    /// What `peer` can spare. A refusal or a failure is nothing. Call it on the engine's runtime.
    pub(crate) async fn ask(&self, context: &Context, peer: &Peer, ask: &Ask) -> Spared {
        let exchange = async {
            let _turn = peer.turns.acquire().await;
            let mut kept = peer.idle.lock().pop();
            let was_kept = kept.is_some();
            let mut answer = self.exchange(&mut kept, &peer.address, ask).await;
            if answer.is_err() && was_kept {
                // The peer hangs up on a connection that has been idle.
                answer = self.exchange(&mut kept, &peer.address, ask).await;
            }
            peer.idle.lock().extend(kept);
            answer
        };
        let answer = context.timeout(PATIENCE, exchange).await;
        peer.is_silent.store(!matches!(answer, Ok(Ok(_))), Relaxed);
        if let Ok(Ok(Answer::Spared(spared))) = answer { spared } else { Spared::Nothing }
    }
}

fn checksum(generator: &str) -> u32 {
    crc32fast::hash(generator.as_bytes())
}
