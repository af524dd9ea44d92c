use std::fmt;
use std::sync::Arc;

use fahao_core::{Definition, Error, Patch, Result};
use fahao_store::{Store, StoreError};
use futures_util::future::BoxFuture;

use super::Generator;
use crate::host::{Context, EngineThread, Task};
use crate::kinds::{Issuer, Request};
use crate::node::{
    self, Defined, EditOptions, GeneratorInfo, Node, NodeReport, Options, Purpose, RecoveryOptions,
    RecoveryPlan, Status, TransferRequest, Transferred,
};
use crate::peer::{self, Stream};
use crate::protocol::batch::CounterOp;
use crate::protocol::counters::CounterAction;

/// Generic code is compiled again in each crate that calls it, and an `async fn` in each that awaits it. So the calls
/// that reach most of the engine box their arguments, and pass them to functions that are neither.
pub(super) type OpenStore = Box<dyn FnOnce() -> Result<Arc<dyn Store>, StoreError> + Send>;

/// One node of a cluster: the generators of one store, in this process. Cheap to clone.
///
/// It reserves ahead on a thread of its own. When the last clone and the last [`Generator`] are dropped, it
/// gives back what it has not used. A forked child must open its own.
#[derive(Clone)]
pub struct Engine {
    pub(crate) node: Arc<Node>,
    thread: Option<Arc<EngineThread>>,
}

/// Where a Redis key's `INCR` goes.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Route {
    /// The generator.
    pub generator: Generator,
    /// True if the key is one of its counters, false if it is its name.
    pub keyed: bool,
}

impl Engine {
    /// Opens an engine on the store that `store` makes, which is called on the engine's runtime.
    #[doc(hidden)]
    pub fn open(
        options: Options,
        store: impl FnOnce() -> Result<Arc<dyn Store>, StoreError> + Send + 'static,
    ) -> Task<Self> {
        Self::open_boxed(options, Box::new(store))
    }

    fn open_boxed(options: Options, store: OpenStore) -> Task<Self> {
        Self::start(options, store, Purpose::Issue, |engine| async { Ok(engine) })
    }

    /// Recovers a store that no node will start on. See [`recover`](Self::recover).
    #[doc(hidden)]
    pub fn recover_store(
        options: Options,
        store: impl FnOnce() -> Result<Arc<dyn Store>, StoreError> + Send + 'static,
        recovery: impl Into<RecoveryOptions>,
    ) -> Task<()> {
        Self::recover_boxed(options, Box::new(store), recovery.into())
    }

    fn recover_boxed(options: Options, store: OpenStore, recovery: RecoveryOptions) -> Task<()> {
        Self::start(
            Options { auto_recover: None, ..options },
            store,
            Purpose::Recover,
            move |engine| async move {
                let recovered = engine.node.recovery.recover(recovery).await;
                engine.node.close().await;
                recovered
            },
        )
    }

    /// [`plan_recovery`](Self::plan_recovery) for a store that no node will start on.
    #[doc(hidden)]
    pub fn plan_store_recovery(
        options: Options,
        store: impl FnOnce() -> Result<Arc<dyn Store>, StoreError> + Send + 'static,
        recovery: RecoveryOptions,
    ) -> Task<RecoveryPlan> {
        Self::plan_boxed(options, Box::new(store), recovery)
    }

    fn plan_boxed(options: Options, store: OpenStore, recovery: RecoveryOptions) -> Task<RecoveryPlan> {
        let plan = move |engine: Self| async move { node::plan(&engine.node, &recovery).await };
        Self::start(Options { data_dir: None, ..options }, store, Purpose::Plan, plan)
    }

    /// Moves the cluster in the store `from` to the store `to`, or half of its share.
    #[doc(hidden)]
    pub fn transfer(
        options: Options,
        from: impl FnOnce() -> Result<Arc<dyn Store>, StoreError> + Send + 'static,
        to: impl FnOnce() -> Result<Arc<dyn Store>, StoreError> + Send + 'static,
        request: TransferRequest,
    ) -> Task<Transferred> {
        Self::transfer_boxed(options, Box::new(from), Box::new(to), request)
    }

    fn transfer_boxed(
        options: Options,
        from: OpenStore,
        to: OpenStore,
        request: TransferRequest,
    ) -> Task<Transferred> {
        let trust_store = options.trust_store;
        Self::start(Options { is_mover: true, ..options }, from, Purpose::Issue, move |engine| async move {
            let ended = match to() {
                Ok(to) => node::transfer(&engine.node, to, trust_store, &request).await,
                Err(error) => Err(Error::invalid(format!("the new store: {error}")).caused_by(&error)),
            };
            engine.node.close().await;
            ended
        })
    }

    fn start<T, F>(
        options: Options,
        store: OpenStore,
        purpose: Purpose,
        then: impl FnOnce(Self) -> F + Send + 'static,
    ) -> Task<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send,
    {
        let (context, thread) = match Context::new(options.host.clone()) {
            Ok(made) => made,
            Err(error) => return Task::ready(Err(error)),
        };
        // The task holds the thread too, so that a failed start has let go of the data folder when it is reported.
        let held = thread.clone();
        let task = context.clone().run(async move {
            let store = store().map_err(|error| Error::invalid(error.to_string()).caused_by(&error))?;
            let node = node::join(context, store, options, purpose).await?;
            if let Some(thread) = &thread {
                let node = node.clone();
                thread.at_end(Box::pin(async move { node.close().await }));
            }
            then(Self { node, thread }).await
        });
        task.holding(held)
    }

    pub(super) fn run<T, F>(&self, work: impl FnOnce(Arc<Node>) -> F) -> Task<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        self.node.context.run(work(self.node.clone())).holding(self.thread.clone())
    }

    fn handle(&self, issuer: Arc<Issuer>) -> Generator {
        Generator { issuer, _thread: self.thread.clone() }
    }

    /// The generator called `name`.
    pub fn generator(&self, name: &str) -> Task<Generator> {
        if let Some(generator) = self.loaded(name) {
            return Task::ready(Ok(generator));
        }
        let (engine, name) = (self.clone(), name.to_owned());
        self.run(|node| async move { Ok(engine.handle(node.registry.issuer(&name).await?)) })
    }

    /// The generator called `name`, created from `definition` if the store does not know the name.
    ///
    /// An existing generator is not edited, and a deleted one is not brought back. A clash of frozen keys is an error.
    pub fn ensure(&self, name: &str, definition: Definition) -> Task<Generator> {
        let (engine, name) = (self.clone(), name.to_owned());
        self.run(|node| async move {
            node.catalog.declare(&name, &definition).await?;
            Ok(engine.handle(node.registry.issuer(&name).await?))
        })
    }

    /// Creates a generator, brings back a deleted one, or changes the editable keys of an existing one.
    ///
    /// Editable keys that are left out go back to their defaults, except `workers` and `redis_keys`.
    pub fn define(&self, name: &str, definition: Definition) -> Task<Defined> {
        self.define_with(name, definition, EditOptions::default())
    }

    /// A generator's definition.
    pub fn describe(&self, name: &str) -> Task<GeneratorInfo> {
        let name = name.to_owned();
        self.run(|node| async move { node.catalog.describe(&name).await })
    }

    /// Every generator, in order of name. One that this version cannot read is listed with the reason.
    pub fn list(&self) -> Task<Vec<GeneratorInfo>> {
        self.run(|node| async move { node.catalog.list().await })
    }

    /// Deletes a generator. Its marks and key stay, so once it has had a grant, the name can come back only with
    /// the same frozen keys.
    pub fn delete(&self, name: &str) -> Task<()> {
        let name = name.to_owned();
        self.run(|node| async move { node.catalog.delete(&name).await })
    }

    /// Makes a sequence's later numbers exceed `above`. It never lowers a counter. After a recovery it skips the
    /// margin too, until that is [lifted](Self::lift).
    ///
    /// For trend and strict sequences it takes three seconds, so that the other nodes drop what lies below.
    pub fn advance(&self, name: &str, above: u64) -> Task<()> {
        let (engine, name) = (self.clone(), name.to_owned());
        self.run(|node| async move {
            let generator = engine.handle(node.registry.issuer(&name).await?);
            if !generator.is_dense() {
                return node.catalog.advance(&name, above).await;
            }
            let raised =
                generator.counters(vec![CounterOp { key: None, action: CounterAction::Raise(above) }]).await;
            raised.into_iter().try_for_each(|reply| reply.map(drop))
        })
    }

    /// Starts a cluster again after its store lost writes. Every counter skips `margin` numbers, a million by
    /// default, beyond all that the surviving nodes saw.
    pub fn recover(&self, margin: Option<u64>) -> Task<()> {
        self.recover_with(margin.into())
    }

    /// [`recover`](Self::recover), with margins by name. One that would use up over half of a counter must be.
    pub fn recover_with(&self, options: RecoveryOptions) -> Task<()> {
        self.run(|node| async move { node.recovery.recover(options).await })
    }

    /// What the store knows of each generator, and the margins to recover with. Changes nothing.
    pub fn plan_recovery(&self, options: RecoveryOptions) -> Task<RecoveryPlan> {
        self.run(|node| async move { node::plan(&node, &options).await })
    }

    /// Says that a sequence's lost keys and raises have all been loaded again. From now on a key that the store does
    /// not hold begins at `start`, and raising a counter skips no margin.
    ///
    /// If the sequence's source is refused for having gone back, it ends that refusal instead.
    pub fn lift(&self, name: &str) -> Task<()> {
        let name = name.to_owned();
        self.run(|node| async move { node.catalog.lift(&name).await })
    }

    /// Raises the store to this version's format, after which no older process can use it. False if it was there.
    ///
    /// It is refused while an older node is running, which takes a few seconds to rule out.
    pub fn upgrade(&self) -> Task<bool> {
        self.run(|node| async move { node::upgrade(&node.storage).await })
    }

    /// Stops waiting for a replica of a store with `replicas=all`, and for any node that has not agreed to that.
    ///
    /// The replica must not have been promoted, and must not be until it has caught up.
    pub fn excuse(&self, server: &str) -> Task<()> {
        let server = server.to_owned();
        self.run(|node| async move { node.replicas.excuse(&server).await })
    }

    /// How this node is doing. Touches no store.
    pub fn status(&self) -> Status {
        self.node.status()
    }

    /// What every node last reported. One that was restarted is listed once.
    pub fn nodes(&self) -> Task<Vec<NodeReport>> {
        self.run(|node| async move {
            Ok(node::without_restarted(node.membership.reports(node.status()).await?, |report| report))
        })
    }

    /// Stops issuing for good, and gives back what is unused.
    pub fn close(&self) -> Task<()> {
        self.run(|node| async move {
            node.close().await;
            Ok(())
        })
    }
}

/// For servers.
#[doc(hidden)]
impl Engine {
    /// The generator called `name`, if it is in memory and may issue.
    pub fn loaded(&self, name: &str) -> Option<Generator> {
        self.node.context.check_process().ok()?;
        self.node.registry.usable(name).map(|issuer| self.handle(issuer))
    }

    /// [`ensure`](Self::ensure) without loading the generator. A deleted name is left alone, and is no error.
    pub fn declare(&self, name: &str, definition: Definition) -> Task<()> {
        let name = name.to_owned();
        self.run(|node| async move { node.catalog.declare(&name, &definition).await })
    }

    /// What [`define`](Self::define) would do. It changes nothing.
    pub fn plan(&self, name: &str, definition: Definition) -> Task<Defined> {
        self.define_with(name, definition, EditOptions { is_plan: true, revision: None })
    }

    /// [`define`](Self::define), on a condition or as a plan.
    pub fn define_with(&self, name: &str, definition: Definition, options: EditOptions) -> Task<Defined> {
        let name = name.to_owned();
        self.run(|node| async move { node.catalog.define(&name, &definition, &options).await })
    }

    /// Changes the keys that `patch` names, and no others.
    pub fn patch(&self, name: &str, patch: Patch) -> Task<Defined> {
        self.patch_with(name, patch, EditOptions::default())
    }

    /// [`patch`](Self::patch), on a condition or as a plan.
    pub fn patch_with(&self, name: &str, patch: Patch, options: EditOptions) -> Task<Defined> {
        let name = name.to_owned();
        self.run(|node| async move { node.catalog.patch(&name, &patch, &options).await })
    }

    /// Where `INCR key` goes.
    pub fn route(&self, key: &[u8]) -> Task<Route> {
        let (engine, key) = (self.clone(), key.to_vec());
        self.run(|node| async move {
            let (issuer, keyed) = node.routes.route(&key).await?;
            Ok(Route { generator: engine.handle(issuer), keyed })
        })
    }

    /// Where `INCR key` goes, if that is known without the store.
    pub fn route_loaded(&self, key: &[u8]) -> Option<Route> {
        self.node.routes.with_owner(key, |owner| match owner {
            Some(owner) => Some(Route { generator: self.loaded(owner)?, keyed: owner.as_bytes() != key }),
            None => Some(Route { generator: self.loaded(str::from_utf8(key).ok()?)?, keyed: false }),
        })
    }

    /// Gives `take` the next ID of each Redis key in turn, while they are counters of the keyed `generator` whose IDs
    /// are plain integers in memory. It may read on past the key that it stops at, but those spend nothing.
    #[doc(hidden)]
    #[inline]
    pub fn draw_plain_keys<'k>(
        &self,
        generator: &Generator,
        keys: impl Iterator<Item = &'k [u8]>,
        take: impl FnMut(u64),
    ) {
        let issuer = &*generator.issuer;
        let Some(keyed) = issuer.keyed.as_ref().filter(|_| issuer.printer.codec.is_identity()) else {
            return;
        };
        let is_counter = self.node.routes.counters_of(&issuer.name);
        let is_admitted = |key: &&[u8]| is_counter(key) && issuer.admit(&Request::new(1).key(key)).is_ok();
        keyed.draw_each(keys.take_while(is_admitted), take);
    }

    /// Fences a sequence's source and carries on in the store, from the number returned.
    pub fn detach(&self, name: &str) -> Task<u64> {
        let name = name.to_owned();
        self.run(|node| async move { node.catalog.detach(&name).await })
    }

    /// The time that this node stamps, in Unix milliseconds.
    pub fn now_ms(&self) -> i64 {
        self.node.context.now_ms()
    }

    /// How many writes this node has refused to make because they would break an invariant.
    pub fn broken_invariants(&self) -> u64 {
        self.node.storage.broken_invariants.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Whether some generator can issue.
    pub fn can_issue(&self) -> bool {
        self.node.can_issue()
    }

    /// Fails while the data folder cannot be written, which stops snowflakes. It touches the disk.
    #[doc(hidden)]
    pub fn check_folder(&self) -> Result<()> {
        self.node.registry.check_folder()
    }

    /// Gives up every strict sequence's lease, and from now on forwards their calls.
    pub fn hand_over(&self) -> Task<()> {
        self.run(|node| async move {
            node.hand_over().await;
            Ok(())
        })
    }
}

/// Answers another node's forwards, until it hangs up, falls idle or is refused.
pub async fn serve(engine: Engine, stream: impl Stream) {
    serve_boxed(engine, Box::new(stream)).await
}

fn serve_boxed<'a>(engine: Engine, stream: Box<dyn Stream + 'a>) -> BoxFuture<'a, ()> {
    Box::pin(async move {
        let figures = async { engine.run(|node| async move { Ok(node.answer_survey().await) }).await };
        peer::serve(&engine.node.context, &engine.node.registry, figures, stream).await
    })
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}
