//! Makes a [`Store`] of a kind of [`Connection`].

use std::sync::Arc;
use std::time::Duration;

use fahao_store::{Key, Op, Outcome, Page, Probe, Record, Store, StoreError, async_trait};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::unsure::{Unsure, has_reply};
use super::{Address, Connection, explain, within_deadline};
use crate::limits::limited;

const MAX_CONNECTIONS: usize = 8;

/// Short enough that servers and firewalls rarely close a connection first.
const MAX_IDLE: Duration = Duration::from_secs(30);

pub(crate) fn open<C: Connection>(url: &str) -> Result<Arc<dyn Store>, StoreError> {
    let state = Mutex::new(State::<C> { idle: Vec::new(), era: 0, server: None, unsure: Unsure::default() });
    Ok(limited(Pool { address: C::parse(url)?, turns: Semaphore::new(MAX_CONNECTIONS), state }))
}

struct Pool<C> {
    address: Address,
    turns: Semaphore,
    state: Mutex<State<C>>,
}

struct State<C> {
    idle: Vec<(C, Instant)>,
    /// Rises at each failure. A connection from an earlier era may lead to a deposed server, and is not kept.
    era: u64,
    server: Option<String>,
    unsure: Unsure,
}

/// Runs one of a connection's methods on a connection from the pool.
macro_rules! call {
    ($pool:ident, |$connection:ident| $work:expr) => {
        $pool.guarded(async {
            let (mut $connection, era) = $pool.take().await?;
            $connection.check_unbroken()?;
            let value = $work;
            $connection.check_unbroken()?;
            $pool.give_back($connection, era);
            Ok(value)
        })
    };
}

impl<C: Connection> Pool<C> {
    async fn guarded<T>(&self, call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        let in_turn = async {
            let _turn = self.turns.acquire().await;
            call.await
        };
        within_deadline(in_turn).await.map_err(|error| {
            let mut state = self.state.lock();
            state.era += 1;
            state.idle.clear();
            explain(format_args!("store {}", self.address), &error)
        })
    }

    async fn take(&self) -> Result<(C, u64), StoreError> {
        let (idle, era) = {
            let mut state = self.state.lock();
            state.idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
            (state.idle.pop(), state.era)
        };
        if let Some((connection, _)) = idle {
            return Ok((connection, era));
        }
        let mut connection = C::connect(&self.address).await?;
        self.identify(&mut connection).await?;
        Ok((connection, era))
    }

    fn give_back(&self, connection: C, era: u64) {
        let mut state = self.state.lock();
        if state.era == era {
            state.idle.push((connection, Instant::now()));
        }
    }

    /// Fails once when the server has changed. Otherwise a commit could reach a server that has lost writes
    /// before the caller's next probe tells it to recheck its marks.
    async fn identify(&self, connection: &mut C) -> Result<Probe, StoreError> {
        let probe = connection.probe().await?;
        let mut state = self.state.lock();
        match state.server.replace(probe.server.clone()) {
            Some(known) if known != probe.server => {
                // Under the same lock, or a commit could find the new server known and the era unchanged.
                state.era += 1;
                Err(StoreError::transient("the server has restarted, or another has taken its place"))
            }
            _ => Ok(probe),
        }
    }

    async fn read_durable(
        &self,
        connection: &mut C,
        keys: &[Key],
    ) -> Result<Vec<Option<Record>>, StoreError> {
        let records = connection.read(keys).await?;
        let unsure = self.state.lock().unsure.among(&records);
        if !unsure.is_empty() || has_reply(keys, &records) {
            connection.flush().await?;
            self.state.lock().unsure.forget(&unsure);
        }
        Ok(records)
    }

    /// Sends nothing if a call has failed since `era`: the caller asked before it could know of that.
    async fn commit_in(
        &self,
        era: u64,
        connection: &mut C,
        ops: &[Op],
    ) -> Result<Option<Outcome>, StoreError> {
        {
            let mut state = self.state.lock();
            if state.era != era {
                return Ok(None);
            }
            state.unsure.note(ops);
        }
        let outcome = connection.commit(ops).await?;
        self.state
            .lock()
            .unsure
            .forget(ops.iter().find_map(Op::record).map(|record| record.token).as_slice());
        Ok(Some(outcome))
    }
}

#[async_trait]
impl<C: Connection> Store for Pool<C> {
    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        call!(self, |connection| self.read_durable(&mut connection, keys).await?).await
    }

    async fn scan(&self, folder: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        call!(self, |connection| connection.scan(folder, cursor).await?).await
    }

    async fn commit(&self, ops: &[Op]) -> Result<Outcome, StoreError> {
        let era = self.state.lock().era;
        let outcome = call!(self, |connection| self.commit_in(era, &mut connection, ops).await?).await?;
        // Made outside the call, so that one commit held back does not hold back the next.
        outcome.ok_or_else(|| {
            StoreError::transient(format!(
                "store {}: a call has just failed, so perhaps the server has restarted, or another has taken its \
                 place; try again",
                self.address
            ))
        })
    }

    fn max_ops(&self) -> usize {
        C::MAX_OPS
    }

    async fn probe(&self) -> Result<Probe, StoreError> {
        call!(self, |connection| self.identify(&mut connection).await?).await
    }

    async fn risks(&self) -> Result<Vec<String>, StoreError> {
        call!(self, |connection| connection.risks().await?).await
    }
}
