//! After a loss: what a node puts back in the store, and how long others wait for it.
//!
//! A repair only ever raises a mark, so any number of nodes may make theirs, in any order.

use std::collections::BTreeMap;
use std::time::Duration;

use fahao_core::Result;
use fahao_store::{Key, Record, Token};

use super::batch::Reply;
use super::counters::Counter;
use super::format::{decode, encode};
use super::generator::{Floors, Version};
use super::keys::{GENERATORS, WORKERS, is_reply};
use super::leases::{Lease, LeasedCounter};
use super::moves::{Change, Move};
use super::terms::Phase;
use super::windows::Worker;

/// After a possible failover, how long a node that saw lost writes is given to say so.
pub(crate) const QUIET: Duration = Duration::from_secs(3);

/// In format 1, how long a running node takes no grant once another server may have taken over.
pub(crate) fn quiet_after_doubt() -> Duration {
    rule!("quiet", QUIET)
}

/// In format 1, how long a starting node takes no grant, given whether some live node last talked to another server.
pub(crate) fn quiet_at_start(has_server_changed: bool) -> Duration {
    if rule!("quiet-at-start", has_server_changed) { QUIET } else { Duration::ZERO }
}

/// In format 1, which has no receipts: whether the store has lost a node's `own` report.
/// Nobody else writes it, so no later write can hide that.
/// Other nodes do delete a report that has long been still.
pub(crate) fn is_report_lost(own: &Record, stored: Option<&Record>, may_be_swept: bool) -> bool {
    rule!("tripwire", stored.map_or(!may_be_swept, |stored| stored.writes < own.writes))
}

/// How long a new term waits, at least, for a node that nobody knows of. Nodes look at the store every second.
pub(crate) fn least_wait(phase: Phase) -> Duration {
    if phase == Phase::Quiet { rule!("quiet-term", QUIET) } else { Duration::from_secs(2) }
}

/// Whether `found` is earlier than a record with this write count and token. Others' writes since can hide that.
pub(crate) fn has_gone_back(writes: u64, token: Token, found: Option<&Record>) -> bool {
    rule!("seen", found.is_none_or(|found| found.writes <= writes && found.token != token))
}

/// Puts back what a node has `seen` and the `stored` records lack.
///
/// `forgotten` holds, by generator, floors above the dense counters that the node no longer remembers. A roll
/// call has none, since it puts back exactly.
pub(crate) fn repair(
    seen: &[(Key, Record)],
    stored: &[Option<Record>],
    forgotten: Option<&BTreeMap<String, Floors>>,
) -> Result<Move<()>> {
    let mut made = Move::granting(());
    for (slot, ((key, seen), stored)) in seen.iter().zip(stored).enumerate() {
        let value = match stored.as_ref().filter(|stored| stored.token != seen.token) {
            _ if key.namespace == GENERATORS => {
                let name = String::from_utf8_lossy(&key.name);
                merge_generators(&name, seen, stored.as_ref().unwrap_or(seen), forgotten)
            }
            _ if rule!("repair", false, true) => continue,
            _ if is_reply(key) && rule!("put-back-replies", false, true) => continue,
            Some(stored) if is_reply(key) => {
                let is_later = decode::<Reply>(&seen.value)?.rank() > decode::<Reply>(&stored.value)?.rank();
                if is_later { seen } else { stored }.value.clone()
            }
            None => seen.value.clone(),
            Some(stored) if key.namespace.starts_with(WORKERS) => {
                encode(&merge_workers(decode(&seen.value)?, decode(&stored.value)?))
            }
            Some(stored) => encode(&merge_counters(decode(&seen.value)?, decode(&stored.value)?)),
        };
        // What this node holds yields only to a higher count, so another write with the same count will not do.
        let outranks = |stored: &Record| {
            rule!("repair-count", stored.writes > seen.writes, stored.writes >= seen.writes)
        };
        let is_whole =
            |stored: &Record| stored.value == value && (stored.token == seen.token || outranks(stored));
        if !stored.as_ref().is_some_and(is_whole) {
            made = made.change(slot, Change::Put(value));
        }
    }
    Ok(made)
}

fn merge_workers(seen: Worker, stored: Worker) -> Worker {
    let (low, high) = if seen.next > stored.next { (stored, seen) } else { (seen, stored) };
    // Where two windows overlap, neither holder may lower the mark to what it alone has used.
    let is_clear = rule!("repair-overlap", low.next <= high.from || low.holder == high.holder, true);
    if is_clear { high } else { Worker { holder: None, client: None, ..high } }
}

fn merge_counters(seen: LeasedCounter, stored: LeasedCounter) -> LeasedCounter {
    let ((seen, seen_owner), (stored, stored_owner)) = (seen.split(), stored.split());
    let high = if (seen.period, seen.next) > (stored.period, stored.next) { seen } else { stored };
    // The lower mark may have a margin still to skip that takes it past the higher.
    let counter = Counter { from: high.next, recoveries: seen.recoveries.min(stored.recoveries), ..high };
    // A lease of either may still be running, under a name that lets nobody renew or release it.
    let lease = seen_owner
        .into_iter()
        .chain(stored_owner)
        .map(|(_, lease)| lease)
        .max_by_key(|lease| lease.length_us);
    LeasedCounter::new(counter, lease.map(|lease| ("repaired".into(), Lease { shared: None, ..lease })))
}

fn merge_generators(
    name: &str,
    seen: &Record,
    stored: &Record,
    forgotten: Option<&BTreeMap<String, Floors>>,
) -> Vec<u8> {
    let (Ok(own), Ok(theirs)) = (Version::parse(name, seen), Version::parse(name, stored)) else {
        // The nodes that issue from it can read it, and merge it properly.
        return stored.value.clone();
    };
    // A name that was made anew in an emptied store yields to the original, which issued far more.
    let is_theirs_right = match forgotten.is_none()
        || own.prints_like(&theirs) && own.record.born_ms == theirs.record.born_ms
    {
        // Only the last life of a name can have had a grant.
        _ if forgotten.is_some()
            && own.record.born_ms == theirs.record.born_ms
            && own.record.life != theirs.record.life =>
        {
            rule!("repair-life", theirs.record.life > own.record.life, true)
        }
        true => rule!("repair-edition", theirs.record.edition >= own.record.edition, true),
        false => theirs.record.born_ms < own.record.born_ms,
    };
    let spec = if is_theirs_right { &theirs.spec } else { &own.spec }.clone();
    let (mut merged, other) =
        if is_theirs_right { (theirs.record, own.record) } else { (own.record, theirs.record) };
    [Some(&other.floors), forgotten.and_then(|all| all.get(name))]
        .into_iter()
        .flatten()
        .for_each(|floors| merged.floors.raise_to(floors, &spec));
    let missing: Vec<_> =
        other.patterns.into_iter().filter(|pattern| !merged.patterns.contains(pattern)).collect();
    merged.patterns.extend(missing);
    encode(&merged)
}
