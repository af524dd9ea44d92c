//! Makes a [`Store`] of a kind of [`Connection`].

use std::sync::Arc;
use std::time::Duration;

use fahao_store::{Key, Op, Outcome, Page, Probe, Record, Store, StoreError, async_trait};
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, sleep};

use super::directory::{Directory, Member};
#[cfg(feature = "__replicas")]
use super::replicas::{Mark, Replicated};
use super::unsure::{Unsure, has_reply};
use super::{
    Address, Connection, HEAD_START, Verdict, check_not_deposed, explain, first_in_order, within_deadline,
};

/// How long the pool makes do with the connections that it has, once the server has refused it another.
const MAKE_DO: Duration = Duration::from_secs(5);

/// Short enough that servers and firewalls rarely close a connection first.
pub(super) const MAX_IDLE: Duration = Duration::from_secs(30);

/// How long the server in use may stay silent before others are tried. It is longer than a slow login takes, or a
/// deposed primary that still takes writes could win the race.
const LOYALTY: Duration = Duration::from_secs(1);

#[cfg(any(feature = "etcd", feature = "zookeeper"))]
pub(crate) fn open<C: Connection>(url: &str) -> Result<Arc<dyn Store>, StoreError> {
    Ok(crate::limits::limited(Pool::<C>::new(C::parse(url)?)))
}

pub(super) struct Pool<C> {
    pub address: Address,
    pub directory: Box<dyn Directory>,
    turns: Arc<Semaphore>,
    /// Ends the calls in progress when the server changes. They may hang on the former one.
    moved: Notify,
    state: Mutex<State<C>>,
}

struct State<C> {
    idle: Vec<(Held<C>, Instant)>,
    /// Rises at each failure. A connection from an earlier era may lead to a deposed server, and is not kept.
    era: u64,
    /// The name of the server that new connections try first.
    choice: Option<String>,
    server: Option<String>,
    unsure: Unsure,
    /// The turns for which the server has no connection, and when it last refused one.
    withheld: Option<(OwnedSemaphorePermit, Instant)>,
}

/// A connection, where it leads, and the era in which it was opened.
struct Held<C> {
    connection: C,
    member: Member,
    era: u64,
}

impl<C> State<C> {
    fn end_era(&mut self) {
        self.era += 1;
        self.idle.clear();
        self.withheld = None;
    }
}

fn changed() -> StoreError {
    StoreError::transient("the server has restarted, or another has taken its place")
}

/// Runs one of a connection's methods on a connection from the pool.
macro_rules! call {
    ($pool:ident, |$held:ident| $work:expr) => {
        $pool.guarded(async {
            let (mut $held, _turn) = $pool.take().await?;
            $held.connection.check_unbroken()?;
            let value = $work;
            $held.connection.check_unbroken()?;
            $pool.give_back($held);
            Ok(value)
        })
    };
}

impl<C: Connection> Pool<C> {
    pub fn new(address: Address) -> Self {
        let state = State {
            idle: Vec::new(),
            era: 0,
            choice: None,
            server: None,
            unsure: Unsure::default(),
            withheld: None,
        };
        Self {
            directory: C::directory(&address),
            turns: Arc::new(Semaphore::new(address.pool_size)),
            address,
            moved: Notify::new(),
            state: Mutex::new(state),
        }
    }

    async fn guarded<T>(&self, call: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        let moved = self.moved.notified();
        let result = tokio::select! {
            biased;
            () = moved => Err(changed()),
            result = within_deadline(call) => result,
        };
        result.map_err(|error| {
            self.state.lock().end_era();
            explain(format_args!("store {}", self.address), &error)
        })
    }

    /// Waits for a turn, and finds a connection for it.
    async fn take(&self) -> Result<(Held<C>, OwnedSemaphorePermit), StoreError> {
        self.state.lock().withheld.take_if(|(_, since)| since.elapsed() > MAKE_DO);
        let mut refused = None;
        loop {
            let turn = self.turns.clone().acquire_owned().await.expect("the semaphore is never closed");
            let (era, choice) = {
                let mut state = self.state.lock();
                if let Some((_, error)) = refused.take_if(|(era, _)| *era != state.era) {
                    return Err(error);
                }
                state.idle.retain(|(_, since)| since.elapsed() < MAX_IDLE);
                if let Some((held, _)) = state.idle.pop() {
                    return Ok((held, turn));
                }
                (state.era, state.choice.clone())
            };
            match self.connect(choice.as_deref(), era).await {
                Ok(held) => return Ok((self.admit(held, choice).await?, turn)),
                Err(error) if !error.is_permanent() && self.make_do(era, turn) => {
                    refused = Some((era, error))
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// After a refused connection, leaves only as many turns as there may be connections. False if there are none.
    ///
    /// The reason does not matter: a server that is down or deposed also fails the calls on those connections.
    fn make_do(&self, era: u64, mut turn: OwnedSemaphorePermit) -> bool {
        let mut state = self.state.lock();
        if state.era != era {
            return false;
        }
        while let Ok(free) = self.turns.clone().try_acquire_owned() {
            turn.merge(free);
        }
        if let Some((earlier, _)) = state.withheld.take() {
            turn.merge(earlier);
        }
        drop(turn.split(state.idle.len().min(turn.num_permits())));
        let has_connection = turn.num_permits() < self.address.pool_size;
        state.withheld = has_connection.then(|| (turn, Instant::now()));
        has_connection
    }

    async fn admit(&self, mut held: Held<C>, choice: Option<String>) -> Result<Held<C>, StoreError> {
        let probe = held.connection.probe().await?;
        {
            let mut state = self.state.lock();
            if state.choice == choice {
                state.choice = Some(held.member.name.clone());
            }
        }
        self.recognise(&held, &probe)?;
        Ok(held)
    }

    async fn connect(&self, choice: Option<&str>, era: u64) -> Result<Held<C>, StoreError> {
        let attempt = async |member: &Member| {
            let connection = C::connect(&self.address, &member.endpoint).await?;
            Ok(Held { connection, member: member.clone(), era })
        };
        let Some(primary) = self.directory.look_up().await? else {
            let mut members = self.directory.members();
            members.sort_by_key(|member| Some(&*member.name) != choice);
            return first_in_order(&members, if choice.is_some() { LOYALTY } else { HEAD_START }, |one| {
                attempt(one)
            })
            .await;
        };
        // Sentinel goes on naming a primary that hangs until it has promoted another.
        let deposed = async {
            loop {
                sleep(HEAD_START).await;
                check_not_deposed(&*self.directory, &primary).await?;
            }
        };
        tokio::select! {
            held = attempt(&primary) => held,
            failure = deposed => failure,
        }
    }

    fn give_back(&self, held: Held<C>) {
        let mut state = self.state.lock();
        if state.era == held.era {
            state.idle.push((held, Instant::now()));
        }
    }

    /// Fails once when the server has changed. Otherwise a commit could reach a server that has lost writes
    /// before the caller's next probe tells it to recheck its marks.
    fn recognise(&self, held: &Held<C>, probe: &Probe) -> Result<(), StoreError> {
        let mut state = self.state.lock();
        if state.server.as_ref().is_some_and(|known| *known != probe.server) {
            // A late answer from a server that has been left changes nothing.
            if state.choice.as_ref() == Some(&held.member.name) {
                state.server = Some(probe.server.clone());
                // Under the same lock, or a commit could find the new server known and the era unchanged.
                state.end_era();
                self.moved.notify_waiters();
            }
            return Err(changed());
        }
        state.server = Some(probe.server.clone());
        Ok(())
    }

    async fn identify(&self, held: &mut Held<C>) -> Result<Probe, StoreError> {
        check_not_deposed(&*self.directory, &held.member).await?;
        let mut probe = held.connection.probe().await?;
        self.recognise(held, &probe)?;
        probe.replication.name.clone_from(&held.member.name);
        Ok(probe)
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
    ) -> Result<Option<Verdict>, StoreError> {
        {
            let mut state = self.state.lock();
            if state.era != era {
                return Ok(None);
            }
            state.unsure.note(ops);
        }
        let verdict = connection.commit(ops).await?;
        if !matches!(verdict, Verdict::Full(_)) {
            self.state
                .lock()
                .unsure
                .forget(ops.iter().find_map(Op::record).map(|record| record.token).as_slice());
        }
        Ok(Some(verdict))
    }
}

#[cfg(feature = "__replicas")]
impl<C: Replicated> Pool<C> {
    /// Where the primary stands now. Fails unless it is still `server`.
    pub async fn mark(&self, server: &str) -> Result<Mark, StoreError> {
        self.require(server, call!(self, |held| held.connection.mark().await?).await?)
    }

    /// Commits a write of the driver's own. Fails unless the primary is still `server` afterwards.
    pub async fn commit_on(&self, server: &str, op: Op) -> Result<(), StoreError> {
        let mark = call!(self, |held| {
            if let Verdict::Full(cure) = held.connection.commit(&[op]).await? {
                return Err(StoreError::transient(cure));
            }
            held.connection.mark().await?
        });
        self.require(server, mark.await?).map(drop)
    }

    fn require(&self, server: &str, mark: Mark) -> Result<Mark, StoreError> {
        if mark.server == server {
            Ok(mark)
        } else {
            Err(explain(format_args!("store {}", self.address), &changed()))
        }
    }
}

#[async_trait]
impl<C: Connection> Store for Pool<C> {
    async fn read(&self, keys: &[Key]) -> Result<Vec<Option<Record>>, StoreError> {
        call!(self, |held| self.read_durable(&mut held.connection, keys).await?).await
    }

    async fn scan(&self, namespace: &str, cursor: Option<&[u8]>) -> Result<Page, StoreError> {
        call!(self, |held| held.connection.scan(namespace, cursor).await?).await
    }

    async fn commit(&self, ops: &[Op]) -> Result<Outcome, StoreError> {
        let era = self.state.lock().era;
        let verdict = call!(self, |held| self.commit_in(era, &mut held.connection, ops).await?).await?;
        // These errors are made outside the call, so that they do not hold back the next commit.
        let failure = match verdict {
            Some(Verdict::Committed) => return Ok(Outcome::Committed),
            Some(Verdict::Conflict) => return Ok(Outcome::Conflict),
            Some(Verdict::Full(cure)) => cure,
            None => {
                "a call has just failed, so perhaps the server has restarted, or another has taken its place; try again"
            }
        };
        Err(StoreError::transient(format!("store {}: {failure}", self.address)))
    }

    fn max_ops(&self) -> usize {
        C::MAX_OPS
    }

    async fn probe(&self) -> Result<Probe, StoreError> {
        call!(self, |held| self.identify(&mut held).await?).await
    }

    async fn risks(&self) -> Result<Vec<String>, StoreError> {
        call!(self, |held| held.connection.risks().await?).await
    }

    fn prefer(&self, name: &str) {
        let is_member = self.directory.members().iter().any(|member| member.name == name);
        let mut state = self.state.lock();
        if is_member && state.choice.as_deref() != Some(name) {
            state.choice = Some(name.into());
            state.end_era();
            self.moved.notify_waiters();
        }
    }
}
