//! A distributed ID generator, embedded in your process.
//!
//! ```
//! use fahao::Definition;
//!
//! # let folder = tempfile::tempdir().unwrap();
//! # std::env::set_current_dir(&folder).unwrap();
//! let engine = fahao::open("sqlite://ids.db")?;
//! let orders = engine.ensure("orders", Definition::snowflake()).wait()?;
//! let (first, second) = (orders.next_u64()?, orders.next_u64()?);
//! assert!(first < second);
//! # Ok::<(), fahao::Error>(())
//! ```
//!
//! A process issues only what it has first reserved in the store, so any number of processes and servers may
//! share one. Reserving happens ahead of need on a background thread, and a [`Generator`] serves from memory.
//! Calls that manage generators return a [`Task`]: `.await` it on any executor, or `.wait()` for it.
//!
//! | store | URL | cargo feature |
//! |---|---|---|
//! | SQLite | `sqlite://PATH` | `sqlite` (default) |
//! | MySQL, MariaDB | `mysql://user:password@host/database` | `mysql` |
//! | PostgreSQL | `postgres://user:password@host/database` | `postgres` |
//! | Redis | `redis://host` | `redis` |
//! | etcd | `etcd://a:2379,b:2379` | `etcd` |
//! | ZooKeeper | `zookeeper://a:2181/path` | `zookeeper` |
//! | memory, for tests | `memory://` | |

pub use fahao_core::{
    Change, Date, Decoded, Definition, Error, ErrorKind, ExplainedField, Explanation, KindName, Layout,
    Order, Reset, Result, Scramble, Source, System, Unique,
};
pub use fahao_engine::{
    ClockStatus, CounterAction, CounterOp, CounterReply, Defined, Engine, FailoverStatus, Generator,
    GeneratorInfo, GeneratorPlan, GeneratorStatus, Ids, KeyCounter, KeyPage, Local, MAX_COUNT, MAX_KEY_BYTES,
    NodeReport, Options, RecoveryOptions, RecoveryPlan, Request, RequestOf, ServerStatus, Status, Task,
};

/// Opens the store at `url` with default [`Options`]. Blocks until the store has answered.
pub fn open(url: &str) -> Result<Engine> {
    open_with(url, Options::new())
}

/// Opens the store at `url`. Blocks until the store has answered.
pub fn open_with(url: &str, options: Options) -> Result<Engine> {
    open_async(url, options).wait()
}

/// [`open_with`], for async code.
pub fn open_async(url: &str, options: Options) -> Task<Engine> {
    let url = url.to_owned();
    Engine::open(options, move || fahao_drivers::open(&url))
}

/// Does what [`Engine::recover`] does, to a store that refuses to open: one that lost writes, or a SQLite file
/// that was copied or moved.
pub fn recover(url: &str, options: Options, margin: Option<u64>) -> Result<()> {
    recover_with(url, options, margin.into())
}

/// [`recover`], with margins by name.
pub fn recover_with(url: &str, options: Options, recovery: RecoveryOptions) -> Result<()> {
    let url = url.to_owned();
    Engine::recover_store(options, move || fahao_drivers::open(&url), recovery).wait()
}

/// Does what [`Engine::plan_recovery`] does, to a store that refuses to open. Changes nothing.
pub fn plan_recovery(url: &str, recovery: RecoveryOptions) -> Result<RecoveryPlan> {
    let url = url.to_owned();
    Engine::plan_store_recovery(Options::new(), move || fahao_drivers::open(&url), recovery).wait()
}

/// For `fahao move` and `fahao split`.
#[doc(hidden)]
pub mod transfer {
    pub use fahao_engine::{Progress, TransferRequest, Transferred, Way};

    use super::{Engine, Options, Result};

    /// Blocks until the store at `to` is open.
    pub fn run(from: &str, to: &str, options: Options, request: TransferRequest) -> Result<Transferred> {
        let [from, to] = [from, to].map(str::to_owned);
        Engine::transfer(
            options,
            move || fahao_drivers::open(&from),
            move || fahao_drivers::open(&to),
            request,
        )
        .wait()
    }
}
