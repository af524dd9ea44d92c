//! The connections to one server, whatever its role. They are apart from the primary's pool, which their
//! failures must not disturb.

use std::sync::Arc;

use fahao_store::StoreError;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Visitor;
use crate::remote::pool::MAX_IDLE;
use crate::remote::{Address, Endpoint, failure, within_deadline};

/// One connection, in use.
pub struct Visit<V> {
    pub visitor: V,
    /// When the server last passed the durability checks on this connection.
    pub checked: Option<Instant>,
    /// Whether it has served before, so that it may have broken while idle.
    pub is_reused: bool,
}

pub struct Visits<V: Visitor> {
    address: Address,
    endpoint: Endpoint,
    memory: Arc<V::Memory>,
    idle: Mutex<Vec<(Visit<V>, Instant)>>,
    dialling: Arc<tokio::sync::Mutex<()>>,
}

impl<V: Visitor> Visits<V> {
    pub fn new(address: &Address, endpoint: &Endpoint) -> Arc<Self> {
        Arc::new(Self {
            address: address.clone(),
            endpoint: endpoint.clone(),
            memory: Arc::default(),
            idle: Mutex::default(),
            dialling: Arc::default(),
        })
    }

    /// An idle connection, or a new one.
    ///
    /// One is opened at a time, on a task that outlives the caller. So a server that takes longer to log in to
    /// than a caller waits is still reached, and one that hangs is not sent a login for every call: MySQL
    /// blocks a host that abandons too many.
    pub async fn take(self: &Arc<Self>) -> Result<Visit<V>, StoreError> {
        if let Some(visit) = self.take_idle() {
            return Ok(visit);
        }
        loop {
            let turn = self.dialling.clone().lock_owned().await;
            if let Some(visit) = self.take_idle() {
                return Ok(visit);
            }
            let this = self.clone();
            let dialled = tokio::spawn(async move {
                let visitor =
                    within_deadline(V::open(&this.address, &this.endpoint, this.memory.clone())).await?;
                this.idle.lock().push((Visit { visitor, checked: None, is_reused: false }, Instant::now()));
                drop(turn);
                Ok(())
            });
            dialled.await.map_err(|error| failure::passing(&error)).flatten()?;
            if let Some(visit) = self.take_idle() {
                return Ok(visit);
            }
        }
    }

    fn take_idle(&self) -> Option<Visit<V>> {
        let mut idle = self.idle.lock();
        idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
        idle.pop().map(|(visit, _)| visit)
    }

    pub fn give_back(&self, visit: Visit<V>) {
        self.idle.lock().push((Visit { is_reused: true, ..visit }, Instant::now()));
    }

    /// Closes the idle connections: what broke one has likely broken them all.
    pub fn clear(&self) {
        self.idle.lock().clear();
    }
}
