//! After a loss: stops the cluster, and puts back in the store all that this node knows.
//!
//! A repair only ever raises a mark, so any number of nodes may make theirs, in any order.

use std::collections::BTreeMap;

use fahao_core::{Error, Result};
use fahao_store::{Key, MAX_COMMIT_BYTES, Op, Outcome, Record, Token};

use super::Node;
use super::registry::is_same_generator;
use crate::records::{self, GENERATORS, GeneratorRecord, Identity, Mark, WORKERS};

const ATTEMPTS: u32 = 50;

impl Node {
    pub(super) async fn repair(&self) -> Result<()> {
        let (known, forgotten): (Vec<_>, _) = {
            let state = self.ledger.state.lock();
            (
                state.seen.all().map(|(key, record)| (key.clone(), record.clone())).collect(),
                state.seen.forgotten.clone(),
            )
        };
        // The rest is rebuilt by the recovery, or of no account.
        let (worth_keeping, rest): (Vec<_>, Vec<_>) = known
            .into_iter()
            .partition(|(key, _)| key.folder == GENERATORS || records::holds_marks(&key.folder));
        self.halt_cluster(None).await?;

        let mut pending = worth_keeping.as_slice();
        while !pending.is_empty() {
            let mut bytes = 0;
            let fitting = pending.iter().take(self.ledger.store.max_ops() - 1).take_while(|(_, record)| {
                bytes += 2 * record.value.len() + 200;
                bytes <= MAX_COMMIT_BYTES
            });
            let (chunk, later) = pending.split_at(fitting.count().max(1));
            self.restore(chunk, &forgotten).await?;
            pending = later;
        }
        self.peers.lock().forget_own();
        let state = &mut *self.ledger.state.lock();
        rest.iter().for_each(|(key, _)| state.seen.forget(key));
        state.stop.iter_mut().for_each(|stop| stop.repaired = true);
        Ok(())
    }

    /// Makes the stored identity say that the cluster has stopped, and answer to the identity that this node knew.
    pub(super) async fn halt_cluster(&self, reason: Option<&str>) -> Result<(Token, Identity)> {
        let ledger = &self.ledger;
        for round in 0..ATTEMPTS {
            let (record, stored) = self.stored_identity().await?.unzip();
            let (own, own_reason) = {
                let state = ledger.state.lock();
                (
                    state.identity.clone().map(|(_, own)| own),
                    state.stop.as_ref().map(|stop| stop.reason.clone()),
                )
            };
            let own = own.as_deref().or(stored.as_ref()).cloned().unwrap_or_default();
            let mut identity = stored.clone().unwrap_or_else(|| own.clone());
            identity.halted = identity.halted.or(own_reason).or(reason.map(str::to_owned));
            for id in own.former_ids.iter().chain([&own.id]) {
                if !identity.answers_to(id) {
                    identity.former_ids.push(id.clone());
                }
            }
            if own.recoveries.len() > identity.recoveries.len() {
                identity.recoveries = own.recoveries;
            }
            let token = match record.as_ref().filter(|record| record.value == records::encode(&identity)) {
                Some(unchanged) => unchanged.token,
                None => {
                    let write = self.write_above(
                        records::identity_key(),
                        record.as_ref(),
                        records::encode(&identity),
                    );
                    let token = write.record().map(|record| record.token);
                    match (ledger.call(ledger.store.commit(&[write])).await?, token) {
                        (Outcome::Committed, Some(token)) => token,
                        _ => {
                            ledger.back_off(round).await;
                            continue;
                        }
                    }
                }
            };
            if reason.is_none() {
                ledger.state.lock().identity = Some((token, identity.clone().into()));
            }
            return Ok((token, identity));
        }
        Err(contended())
    }

    /// A write whose count is above both the store's and the one that this node saw.
    pub(super) fn write_above(&self, key: Key, stored: Option<&Record>, value: Vec<u8>) -> Op {
        let seen = self.ledger.state.lock().seen.get(&key).map_or(0, |seen| seen.writes);
        let writes = stored.map_or(0, |stored| stored.writes).max(seen) + 1;
        let record = Record { token: Token(self.context.random()), writes, value };
        match stored {
            Some(stored) => Op::Replace(key, stored.token, record),
            None => Op::Create(key, record),
        }
    }

    async fn restore(
        &self,
        known: &[(Key, Record)],
        forgotten: &BTreeMap<String, BTreeMap<u32, u64>>,
    ) -> Result<()> {
        let ledger = &self.ledger;
        let keys: Vec<_> = known.iter().map(|(key, _)| key.clone()).collect();
        for round in 0..ATTEMPTS {
            let stored = ledger.call(ledger.store.read(&keys)).await?;
            let mut ops = Vec::new();
            for ((key, seen), stored) in known.iter().zip(&stored) {
                let value = match key.folder.as_str() {
                    GENERATORS => merge_generators(
                        seen,
                        stored.as_ref(),
                        forgotten.get(&*String::from_utf8_lossy(&key.name)),
                    )?,
                    folder => merge_marks(seen, stored.as_ref(), folder.starts_with(WORKERS))?,
                };
                // What this node holds yields only to a higher count, so another write with the same count will not do.
                let is_current = |stored: &Record| stored.token == seen.token || stored.writes > seen.writes;
                if stored.as_ref().is_none_or(|stored| stored.value != value || !is_current(stored)) {
                    ops.push(self.write_above(key.clone(), stored.as_ref(), value));
                }
            }
            if !ops.is_empty() {
                // If the cluster was recovered without this node's knowledge, it must stop again.
                ops.push(Op::Check(records::identity_key(), self.halt_cluster(None).await?.0));
                if ledger.call(ledger.store.commit(&ops)).await? == Outcome::Conflict {
                    ledger.back_off(round).await;
                    continue;
                }
            }
            let seen = &mut ledger.state.lock().seen;
            for (key, stored) in keys.iter().zip(&stored) {
                let written = ops.iter().find(|op| op.key() == key).and_then(Op::record);
                written.or(stored.as_ref()).into_iter().for_each(|record| seen.replace(key, record));
            }
            return Ok(());
        }
        Err(contended())
    }
}

pub(super) fn contended() -> Error {
    Error::unavailable("too many nodes are repairing the store at once; try again")
}

/// A mark that allows for both what this node saw and what the store has.
fn merge_marks(seen: &Record, stored: Option<&Record>, is_window: bool) -> Result<Vec<u8>> {
    let Some(stored) = stored.filter(|stored| stored.token != seen.token) else {
        return Ok(seen.value.clone());
    };
    let (own, theirs): (Mark, Mark) = (records::decode(&seen.value)?, records::decode(&stored.value)?);
    // The lower mark may have a margin still to skip that takes it past the higher.
    let recoveries = own.recoveries.min(theirs.recoveries);
    let (low, high) =
        if (own.period, own.next) > (theirs.period, theirs.next) { (theirs, own) } else { (own, theirs) };
    let merged = if is_window {
        // Where two holdings overlap, neither holder may lower the ceiling to what it alone has used.
        let is_clear = low.next <= high.from || low.holder == high.holder;
        Mark { holder: high.holder.filter(|_| is_clear), client: high.client.filter(|_| is_clear), ..high }
    } else {
        // A lease of either may still be running, under a name that lets nobody renew or release it.
        let lease = [high.lease, low.lease].into_iter().flatten().max_by_key(|lease| lease.length_us);
        Mark { from: high.next, recoveries, holder: lease.as_ref().map(|_| "repaired".into()), lease, ..high }
    };
    Ok(records::encode(&merged))
}

fn merge_generators(
    seen: &Record,
    stored: Option<&Record>,
    forgotten: Option<&BTreeMap<u32, u64>>,
) -> Result<Vec<u8>> {
    let own: GeneratorRecord = records::decode(&seen.value)?;
    let theirs: GeneratorRecord = records::decode_some(stored)?.unwrap_or_else(|| own.clone());
    let is_same = (own.scramble_key, &own.key_fingerprint) == (theirs.scramble_key, &theirs.key_fingerprint)
        && is_same_generator(&own.definition.compile()?, &theirs.definition.compile()?);
    // A name that was made anew in an emptied store yields to the original, which issued far more.
    let is_theirs_right = match is_same && own.born_ms == theirs.born_ms {
        true => theirs.edition >= own.edition,
        false => theirs.born_ms < own.born_ms,
    };
    let (mut merged, other) = if is_theirs_right { (theirs, own) } else { (own, theirs) };
    for (period, floor) in other.floors.iter().chain(forgotten.into_iter().flatten()) {
        merged.raise_floor(*period, *floor);
    }
    let missing: Vec<_> =
        other.patterns.into_iter().filter(|pattern| !merged.patterns.contains(pattern)).collect();
    merged.patterns.extend(missing);
    Ok(records::encode(&merged))
}
