//! Which node commits a dense sequence that several are asked for at once.
//!
//! Any node may commit. While none loses a race, each does. Otherwise one names itself the owner in the generator's
//! turn, and the others pass their commands to it for as long as they stay busy. That only saves conflicts, so it
//! needs no lease.

use std::time::Duration;

use fahao_store::Token;
use serde::{Deserialize, Serialize};

use crate::protocol::format::{Stored, is_default};

/// A node that has passed nothing on for this long tries to commit by itself again.
pub(super) const FOLLOW_FOR_US: u64 = 1_000_000;
/// How long an owner that failed is passed over, and the least time between two claims by one node.
const SHUN_FOR_US: u64 = 1_000_000;
/// A node takes over from an owner whose reads take twice as long as its own, and this much more.
const NEARER_BY_US: u64 = 5000;
pub(super) const GREETING_PATIENCE: Duration = Duration::from_millis(500);

/// Every commit checks it, so the winners stop and read it when it changes.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Turn {
    /// How long they should let through a node that keeps losing, and can pass its commands to nobody.
    pub(super) pause_us: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) owner: Option<Owner>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct Owner {
    address: String,
    /// How long it takes to read the store.
    distance_us: u64,
}

impl Stored for Turn {
    const WHAT: &'static str = "a dense sequence's turn";
}

/// What to do about other nodes that are committing too.
pub(super) enum Response {
    Follow(String),
    Claim(Owner),
    CarryOn,
}

/// One node's part in a generator's turns.
#[derive(Default)]
pub(super) struct Turns {
    /// The token of the turn that this node has seen and honoured.
    pub(super) seen: Option<Token>,
    /// An address and until when, for each of the owner that it follows and one that failed.
    followed: Option<(String, u64)>,
    shunned: Option<(String, u64)>,
    may_claim_at_us: u64,
    distance_us: Option<u64>,
}

impl Turns {
    /// Keeps close to the quickest reads, since the slow ones show load and not distance.
    pub(super) fn note_read(&mut self, took_us: u64) {
        self.distance_us =
            Some(self.distance_us.map_or(took_us, |known| took_us.min(known + known / 16 + 1)));
    }

    pub(super) fn followed(&self, now_us: u64) -> Option<String> {
        self.followed.clone().filter(|(_, until_us)| now_us < *until_us).map(|(address, _)| address)
    }

    pub(super) fn follow(&mut self, address: String, now_us: u64) {
        (self.followed, self.shunned) = (Some((address, now_us + FOLLOW_FOR_US)), None);
    }

    pub(super) fn shun(&mut self, address: String, now_us: u64) {
        (self.followed, self.shunned) = (None, Some((address, now_us + SHUN_FOR_US)));
    }

    /// `own` is this node's address, without which it cannot be the owner.
    pub(super) fn respond(&mut self, owner: Option<&Owner>, own: Option<String>, now_us: u64) -> Response {
        let distance_us = self.distance_us.unwrap_or_default();
        let is_shunned = |owner: &Owner| {
            self.shunned
                .as_ref()
                .is_some_and(|(address, until_us)| *address == owner.address && now_us < *until_us)
        };
        let is_further = |owner: &Owner| own.is_some() && 2 * distance_us + NEARER_BY_US < owner.distance_us;
        match owner {
            Some(owner) if own.as_ref() == Some(&owner.address) => Response::CarryOn,
            Some(owner) if !is_shunned(owner) && !is_further(owner) => {
                Response::Follow(owner.address.clone())
            }
            _ => own.filter(|_| now_us >= self.may_claim_at_us).map_or(Response::CarryOn, |address| {
                self.may_claim_at_us = now_us + SHUN_FOR_US;
                Response::Claim(Owner { address, distance_us })
            }),
        }
    }
}
