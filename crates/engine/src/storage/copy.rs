//! Writes to a store that a move or a split has claimed. It grants nothing until it is opened, so its records are
//! copied as they are, with their tokens, and are held to no invariant.

use fahao_core::{Error, Result};
use fahao_store::{Key, Op, Outcome, Record, Token};

use super::Storage;
use crate::protocol::sites;

impl Storage {
    /// Makes this store hold `records`, for as long as its identity bears the token `claim`, and reads them back.
    ///
    /// A store that `is_new` is taken to hold none of them, which saves a read.
    pub(crate) async fn copy_in(&self, records: &[(Key, Record)], claim: Token, is_new: bool) -> Result<()> {
        let keys: Vec<_> = records.iter().map(|(key, _)| key.clone()).collect();
        let mut held = if is_new { vec![None; keys.len()] } else { self.peek(&keys).await? };
        for _ in 0..8 {
            let missing =
                records.iter().zip(held).filter(|((_, record), held)| held.as_ref() != Some(record));
            let mut ops: Vec<_> = missing
                .map(|((key, record), held)| match held {
                    Some(held) => Op::Replace(key.clone(), held.token, record.clone()),
                    None => Op::Create(key.clone(), record.clone()),
                })
                .collect();
            if ops.is_empty() {
                return Ok(());
            }
            ops.extend(sites::under_claim(claim));
            if self.call(self.store.commit(&ops)).await? == Outcome::Conflict
                && self.peek_identity().await?.is_none_or(|(record, _)| record.token != claim)
            {
                return Err(Error::unavailable("another run has taken over the new store"));
            }
            held = self.peek(&keys).await?;
        }
        Err(Error::unavailable("the new store does not give back the records that were written to it"))
    }
}
