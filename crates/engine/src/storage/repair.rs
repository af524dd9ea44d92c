//! After a loss: stops the cluster, and puts back in the store all that this node knows.

use std::collections::BTreeMap;

use fahao_core::{Error, Result};
use fahao_store::{Key, MAX_COMMIT_BYTES, Record};

use super::{Attempt, Storage};
use crate::protocol::generator::Floors;
use crate::protocol::identity::Identity;
use crate::protocol::moves::Change;
use crate::protocol::witness::Witness;
use crate::protocol::{Move, keys, losses};

impl Storage {
    pub(crate) async fn repair(&self) -> Result<()> {
        let (seen, forgotten) = self.witness(Witness::to_repair);
        self.pass_on_stop().await?;
        for part in self.parts(&seen) {
            let records = self.contend(|| self.put_back(part, Some(&forgotten), self.pass_on_stop())).await?;
            for ((key, _), record) in part.iter().zip(records) {
                record.iter().for_each(|record| self.tell(|witness| witness.repaired(key, record)));
            }
        }
        self.tell(Witness::end_repair);
        Ok(())
    }

    /// Divides records into parts that one commit can put back.
    pub(crate) fn parts<'a>(&self, records: &'a [(Key, Record)]) -> Vec<&'a [(Key, Record)]> {
        let (mut parts, mut rest) = (Vec::new(), records);
        while !rest.is_empty() {
            let mut bytes = 0;
            let fitting = rest.iter().take(self.max_ops() - 1).take_while(|(_, record)| {
                bytes += 2 * record.value.len() + 200;
                bytes <= MAX_COMMIT_BYTES
            });
            parts.extend(rest.split_off(..fitting.count().max(1)));
        }
        parts
    }

    /// Puts back what the store lacks of `seen`, on condition of the record that `identity` gives.
    pub(crate) async fn put_back(
        &self,
        seen: &[(Key, Record)],
        forgotten: Option<&BTreeMap<String, Floors>>,
        identity: impl Future<Output = Result<Record>>,
    ) -> Result<Attempt<Vec<Option<Record>>>> {
        let mut keys: Vec<_> = seen.iter().map(|(key, _)| key.clone()).collect();
        let mut stored = self.peek(&keys).await?;
        let mut made = losses::repair(seen, &stored, forgotten)?;
        if !made.writes.is_empty() {
            made = made.change(keys.len(), Change::Keep);
            keys.push(keys::identity());
            stored.push(Some(identity.await?));
        }
        self.amend(&keys, stored, made).await
    }

    /// Stops the cluster for the reason that this node has stopped, again if it was recovered in the meantime.
    async fn pass_on_stop(&self) -> Result<Record> {
        let (record, identity) = self.stop_cluster(None).await?;
        self.tell(|witness| witness.stopped_as(record.token, identity));
        Ok(record)
    }

    /// Makes the stored identity say that the cluster has stopped, and answer to the identity that this node knew.
    /// A store that may be another site's is only stopped, and then this fails.
    pub(crate) async fn stop_cluster(&self, reason: Option<&str>) -> Result<(Record, Identity)> {
        let (record, identity, is_own) = (self.contend(|| async {
            let (record, stored) = self.peek_identity().await?.unzip();
            let (known, own_reason) = self.witness(|witness| {
                let known = witness.identity().map(|(_, known)| Identity::clone(known));
                (known, witness.stop().map(|stop| stop.reason.clone()))
            });
            stored.iter().try_for_each(|stored| stored.check_usable(known.as_ref()))?;
            let no_cluster = || Error::unavailable("the store has lost its identity again; try once more");
            let known = known.or(stored.clone()).ok_or_else(no_cluster)?;
            let reason = own_reason.or(reason.map(Into::into));
            let disputed = stored.as_ref().and_then(|stored| stored.disputed(&known, reason.clone()));
            let is_own = disputed.is_none();
            let identity =
                disputed.unwrap_or_else(|| stored.clone().unwrap_or(known.clone()).stopped(&known, reason));
            let is_stored = stored.as_ref() == Some(&identity);
            let made = if is_stored { Move::granting(()) } else { Move::granting(()).put(0, &identity) };
            let amended = self.amend(&[keys::identity()], vec![record], made).await?;
            let written = |mut records: Vec<Option<_>>| records.remove(0).expect("it was there, or is now");
            Ok(amended.map(|records| (written(records), identity, is_own)))
        }))
        .await?;
        if !is_own {
            identity.check_undisputed()?;
        }
        Ok((record, identity))
    }
}
