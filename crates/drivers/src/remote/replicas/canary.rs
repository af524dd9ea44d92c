//! Proof that a replica's log positions speak of this primary's writes to this table.
//!
//! Positions alone can lie. Two promoted standbys may take the same timeline number, a primary that is restored
//! uses its GTIDs again, and a replica that filters fahao's table still counts its transactions as applied. So
//! a random record is written on the primary, and positions count only once the replica has shown it.

use std::hash::{BuildHasher, RandomState};

use fahao_store::{Key, Op, Record, Token};
use tokio::sync::Mutex;

use super::{Miss, Replicated, Visitor};
use crate::remote::pool::Pool;

/// The proof for one replica.
#[derive(Default)]
pub struct Canary(Mutex<Option<Trial>>);

struct Trial {
    server: String,
    stream: String,
    /// The record's token, until the replica has shown it.
    awaited: Option<Token>,
}

/// No record of a caller's has an empty namespace.
fn key(token: Token) -> Key {
    Key::new("", token.0.to_be_bytes())
}

impl Canary {
    /// Whether the proof was complete before this call. If not, this takes its next step.
    ///
    /// It holds for one primary, `server`, and for one `stream` of the replica's.
    pub async fn has_proved<C: Replicated>(
        &self,
        primary: &Pool<C>,
        replica: &mut C::Visitor,
        (server, stream): (&str, &str),
    ) -> Result<bool, Miss> {
        let mut current = self.0.lock().await;
        let trial = match &mut *current {
            Some(trial) if trial.server == server && trial.stream == stream => trial,
            current => {
                let half = || u128::from(RandomState::new().hash_one(0));
                let token = Token(half() << 64 | half());
                if let Some(unseen) = current.take().and_then(|trial| trial.awaited) {
                    primary
                        .commit_on(server, Op::Delete(key(unseen), unseen))
                        .await
                        .map_err(Miss::Primary)?;
                }
                let record = Record { token, writes: 1, value: Vec::new() };
                primary.commit_on(server, Op::Create(key(token), record)).await.map_err(Miss::Primary)?;
                current.insert(Trial { server: server.into(), stream: stream.into(), awaited: Some(token) })
            }
        };
        let Some(token) = trial.awaited else { return Ok(true) };
        if replica.read(&key(token)).await.map_err(Miss::Broken)?.is_some() {
            trial.awaited = None;
            primary.commit_on(server, Op::Delete(key(token), token)).await.map_err(Miss::Primary)?;
        }
        Ok(false)
    }

    /// Asks for a new proof, because the replica was seen to have another past.
    pub async fn withdraw(&self) {
        if let Some(trial) = &mut *self.0.lock().await {
            trial.server.clear();
        }
    }
}
