use std::fmt;
use std::sync::Arc;

use fahao_core::{Decoded, Error, Kind, Result, Scramble, Spec, reason};

use super::{Ids, Local};
use crate::host::{Context, EngineThread, Task, block_on};
use crate::kinds::grants::{ClientGrants, Grants, Origin};
use crate::kinds::{Issuer, Request, not_lendable};
use crate::protocol::batch::{Answer, Command, CounterOp};
use crate::protocol::counters::CounterAction;
use crate::protocol::margins::TimeFloor;
use crate::protocol::windows::Worker;
use crate::protocol::{Drawn, format, keys};

/// The answer to a [`CounterAction`].
#[derive(Debug)]
#[non_exhaustive]
pub enum CounterReply {
    /// The IDs of `Next`.
    Issued(Ids),
    /// The last number, or `None` for a counter never used.
    Current(Option<u64>),
    /// Whether the counter was raised.
    Changed(bool),
}

/// Issues one generator's IDs. Cheap to clone, and safe to share between threads.
///
/// Calls return from memory, unless numbers have run out or the kind needs the store. Then they wait, for at
/// most about five seconds: the plain methods block the thread, and the `async` ones work on any executor.
#[derive(Clone)]
pub struct Generator {
    pub(crate) issuer: Arc<Issuer>,
    /// Keeps the background work running.
    pub(crate) _thread: Option<Arc<EngineThread>>,
}

impl Generator {
    /// The generator's name.
    pub fn name(&self) -> &str {
        &self.issuer.name
    }

    /// The next ID, from a generator whose IDs are integers. It is below 2^63.
    #[inline]
    pub fn next_u64(&self) -> Result<u64> {
        match self.draw_plain() {
            Some(id) => Ok(id),
            None => self.block_for_u64(),
        }
    }

    #[cold]
    fn block_for_u64(&self) -> Result<u64> {
        block_on(self.wait_for_u64())
    }

    /// [`next_u64`](Self::next_u64), for async code.
    pub async fn next_u64_async(&self) -> Result<u64> {
        match self.draw_plain() {
            Some(id) => Ok(id),
            None => Box::pin(self.wait_for_u64()).await,
        }
    }

    /// The next ID, if it is a plain integer that is in memory. Otherwise nothing is spent.
    #[doc(hidden)]
    #[inline]
    pub fn draw_plain(&self) -> Option<u64> {
        let Issuer { plain, context, .. } = &*self.issuer;
        if !plain.process.is_current() {
            return None;
        }
        plain
            .dispenser
            .draw_one(|stale_at_us| plain.time.is_before(stale_at_us) || is_before(context, stale_at_us))
    }

    async fn wait_for_u64(&self) -> Result<u64> {
        let (issuer, request) = (&self.issuer, Request::new(1));
        self.require_integers()?;
        let mut drawn = Drawn::default();
        issuer.take(&request, issuer.admit(&request)?, &mut drawn).await?;
        let run = drawn.runs.first().expect("a request that succeeds draws a number");
        Ok(issuer.printer.codec.integer(run.first, run.period))
    }

    /// Replaces what `ids` held, and leaves it empty on failure.
    pub(crate) async fn draw_into(&self, request: Request<'_>, ids: &mut Ids) -> Result<()> {
        let (issuer, request) = (&*self.issuer, &request);
        ids.reset(&issuer.printer, request.key);
        let field_bits = issuer.admit(request)?;
        if request.idempotency_key.is_none() && issuer.draw(request.count.into(), &mut ids.drawn) {
            ids.drawn.fill(field_bits);
            issuer.date(&mut ids.drawn);
            return issuer.check_step(request, &ids.drawn).inspect_err(|_| ids.drawn.clear());
        }
        if request.idempotency_key.is_none() && issuer.draw_key(request, &mut ids.drawn) {
            issuer.date(&mut ids.drawn);
            return issuer.check_step(request, &ids.drawn).inspect_err(|_| ids.drawn.clear());
        }
        // Apart from `ids`, so that a call that fails or is dropped shows nothing half made.
        let mut drawn = Drawn::default();
        Box::pin(issuer.take(request, field_bits, &mut drawn)).await?;
        ids.drawn = drawn;
        Ok(())
    }

    /// As [`fill`](Self::fill) for a keyed sequence, but only from this node's memory. False if that lacks the numbers.
    #[doc(hidden)]
    #[inline]
    pub fn fill_key_at_once(&self, request: &Request, ids: &mut Ids) -> bool {
        ids.reset(&self.issuer.printer, request.key);
        let issuer = &*self.issuer;
        issuer.date(&mut ids.drawn);
        issuer.admit(request).is_ok()
            && issuer.draw_key(request, &mut ids.drawn)
            && issuer.check_step(request, &ids.drawn).is_ok()
    }

    /// A handle for one thread, several times faster than this one. Its IDs rise per handle, not per node.
    pub fn local(&self) -> Local {
        Local::new(self.clone())
    }

    /// What one of this generator's IDs means.
    pub fn decode(&self, id: &str) -> Result<Decoded> {
        self.issuer.printer.codec.decode(id)
    }

    /// Reserves now, so that the first call need not wait. Spends no ID.
    pub fn prepare(&self) -> Task<()> {
        let issuer = self.issuer.clone();
        self.issuer.context.run(async move { issuer.prepare().await })
    }

    /// As [`prepare`](Self::prepare), but a peer's reserve will do.
    #[doc(hidden)]
    pub fn check_ready(&self) -> Task<()> {
        let issuer = self.issuer.clone();
        self.issuer.context.run(async move {
            issuer.settings.lock().check()?;
            issuer.wait_for(&Request::new(0), &mut Drawn::default()).await
        })
    }

    /// Applies commands to a dense sequence's counters, in order, sharing commits.
    ///
    /// A keyed sequence takes only `Next`, and passes all the keys that another node owns to it at once.
    pub async fn counters(&self, ops: Vec<CounterOp>) -> Vec<Result<CounterReply>> {
        let issuer = &*self.issuer;
        if self.is_keyed() {
            return self.next_of_keys(&ops).await;
        }
        let admitted: Vec<_> = ops.iter().map(|op| self.admit_counter(op)).collect();
        let commands = ops.into_iter().zip(&admitted).filter(|(_, admitted)| admitted.is_ok());
        let commands: Vec<_> = commands.map(|(op, _)| Command::Counter(self.place(op), None)).collect();
        let mut answers = match issuer.kind.counters().filter(|_| !commands.is_empty()) {
            Some(committer) => committer.submit(commands).await.into_iter(),
            None => Vec::new().into_iter(),
        };
        let mut reply = |key: Option<Vec<u8>>| {
            Ok(match answers.next().transpose()? {
                Some(Answer::Issued(drawn)) => {
                    CounterReply::Issued(Ids::new(drawn, &issuer.printer, key.as_deref()))
                }
                Some(Answer::Current(last)) => CounterReply::Current(last),
                Some(Answer::Changed(changed)) => CounterReply::Changed(changed),
                Some(Answer::Unseen | Answer::Output(_)) | None => {
                    unreachable!("every counter command is answered")
                }
            })
        };
        admitted.into_iter().map(|admitted| admitted.and_then(&mut reply)).collect()
    }

    async fn next_of_keys<'a>(&self, ops: &'a [CounterOp]) -> Vec<Result<CounterReply>> {
        let issuer = &*self.issuer;
        let admit = |op: &'a CounterOp| {
            let CounterAction::Next { count, consecutive } = op.action else {
                let name = self.name();
                return Err(Error::invalid(reason!(
                    keys_not_readable,
                    "the keys of \"{name}\" cannot be read or set, since the store holds only a bound on \
                     them; use a sequence with order = \"dense\"",
                    name
                )));
            };
            let request = Request { key: op.key.as_deref(), consecutive, ..Request::new(count) };
            issuer.admit(&request).map(|_| request)
        };
        let requests: Vec<_> = ops.iter().map(admit).collect();
        let asks: Vec<_> =
            requests.iter().flatten().map(|it| (it.key.unwrap_or_default(), it.count.into())).collect();
        let keyed = issuer.keyed.as_ref().expect("the caller has checked");
        let mut runs = keyed.draw_keys(&asks, false).await.into_iter();
        let mut reply = |request: Request| {
            let mut drawn =
                Drawn { runs: [runs.next().expect("every key is answered")?].into(), ..Drawn::default() };
            issuer.date(&mut drawn);
            issuer.check_step(&request, &drawn)?;
            Ok(CounterReply::Issued(Ids::new(drawn, &issuer.printer, request.key)))
        };
        requests.into_iter().map(|request| request.and_then(&mut reply)).collect()
    }

    /// Answers with the key to print with, if any.
    pub(super) fn admit_counter(&self, op: &CounterOp) -> Result<Option<Vec<u8>>> {
        if !self.is_dense() {
            let name = self.name();
            return Err(Error::invalid(reason!(
                no_keyed_counters,
                "\"{name}\" has no keyed counters; use a sequence with order = \"dense\"",
                name
            )));
        }
        let (count, consecutive) = match op.action {
            CounterAction::Next { count, consecutive } => (count, consecutive),
            action => (action.count().unwrap_or(1), false),
        };
        self.issuer.admit(&Request { key: op.key.as_deref(), consecutive, ..Request::new(count) })?;
        Ok(op.key.as_ref().filter(|_| self.issuer.printer.codec.uses_key()).cloned())
    }

    /// Whether its IDs are integers: it is a snowflake or a sequence, with no format.
    pub fn is_integer(&self) -> bool {
        self.issuer.frozen.is_integer()
    }

    /// Whether it is a dense sequence, with a counter for each key.
    pub fn is_dense(&self) -> bool {
        self.issuer.has_counters
    }

    /// Whether it is a strict sequence with a rising number for each key.
    pub fn is_keyed(&self) -> bool {
        self.issuer.keyed.is_some()
    }

    /// Whether its IDs are scrambled, wholly or in their tail.
    pub fn is_scrambled(&self) -> bool {
        self.issuer.frozen.scramble != Scramble::Off
    }

    /// False while it refuses every call. The engine may then have another generator of this name.
    #[doc(hidden)]
    #[inline]
    pub fn is_current(&self) -> bool {
        self.issuer.may_issue()
    }

    /// Whether other nodes pass all its calls to this one.
    #[doc(hidden)]
    pub fn is_owner(&self) -> bool {
        self.issuer.kind.is_owner()
    }

    /// For each section of a keyed sequence, whether this node owns it. Other generators have none.
    #[doc(hidden)]
    pub fn owned_sections(&self) -> Vec<bool> {
        self.issuer.keyed.iter().flat_map(|keyed| keyed.ownership()).collect()
    }

    /// The definition, compiled.
    #[doc(hidden)]
    pub fn spec(&self) -> Arc<Spec> {
        self.issuer.settings.lock().spec.clone()
    }

    /// How far apart this site's numbers or worker numbers lie: 1 until the cluster is split.
    #[doc(hidden)]
    pub fn site_step(&self) -> u64 {
        self.issuer.stored.as_ref().map_or(1, |stored| stored.share().parts())
    }

    /// Whether its name once had other frozen keys, which a client may still hold.
    #[doc(hidden)]
    pub fn is_defined_anew(&self) -> bool {
        self.issuer.stored.as_ref().is_some_and(|stored| stored.version().is_defined_anew())
    }

    /// The node or client that held a snowflake's worker number at its time, if the store still knows.
    #[doc(hidden)]
    pub fn holder_of(&self, id: &Decoded) -> Task<Option<String>> {
        let (Kind::Snowflake(spec), Some(stored), Some(raw)) =
            (&self.issuer.frozen.kind, self.issuer.stored.clone(), id.number())
        else {
            return Task::ready(Ok(None));
        };
        let (key, tick) = (keys::worker(&stored.name, spec.layout.worker_of(raw)), spec.layout.tick_of(raw));
        self.issuer.context.run(async move {
            let worker: Option<Worker> = format::decode_some(stored.storage.read(&[key]).await?[0].as_ref())?;
            Ok(worker.and_then(|worker| worker.held_by(tick).map(Into::into)))
        })
    }

    /// Grants for the client called `client`, which issues in its own process.
    #[doc(hidden)]
    pub fn lend(&self, client: &str) -> Result<Arc<dyn Grants>> {
        self.lend_as(client, format!("client {client}"))
    }

    /// [`lend`](Self::lend), with the `label` that [`holder_of`](Self::holder_of) will give.
    #[doc(hidden)]
    pub fn lend_as(&self, client: &str, label: String) -> Result<Arc<dyn Grants>> {
        let issuer = &self.issuer;
        issuer.settings.lock().check()?;
        let stored =
            issuer.stored.as_ref().filter(|_| issuer.kind.dispenser().is_some() && !self.is_scrambled());
        let stored = stored
            .filter(|_| !issuer.frozen.has_new_numbering())
            .ok_or_else(|| not_lendable(&issuer.name))?;
        if self.is_defined_anew() {
            let name = &issuer.name;
            return Err(Error::invalid(format!(
                "\"{name}\" was defined anew, so no client may issue it; ask the server for its IDs"
            )));
        }
        let origin = Origin {
            sources: issuer.sources.clone(),
            client: Some(client.into()),
            label,
            ..Origin::default()
        };
        Ok(Arc::new(Arc::new(ClientGrants::new(stored.clone(), origin))))
    }

    /// The time by which its grants are placed. A snowflake's is ahead of the clock for a while after a recovery.
    #[doc(hidden)]
    pub fn now_ms(&self) -> i64 {
        let (now_ms, stored) = (self.issuer.context.now_ms(), self.issuer.stored.as_ref());
        let floor = stored.and_then(|stored| {
            let (identity, version) = (stored.storage.identity().ok()?, stored.version());
            Some(TimeFloor::of(&identity, &version, version.snowflake().ok()?))
        });
        floor.unwrap_or_default().time_at(now_ms)
    }
}

/// Reads the clock, out of line: a generator that is busy has the coarse clock.
#[cold]
fn is_before(context: &Context, elapsed_us: u64) -> bool {
    context.is_before(elapsed_us)
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Generator").field(&self.name()).finish()
    }
}
