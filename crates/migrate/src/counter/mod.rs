//! Counters that another system owns and keeps using.

#[cfg(feature = "redis")]
pub(crate) mod keys;
#[cfg(feature = "mysql")]
mod table;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use fahao_core::{Definition, Error, Result, SequenceSpec, Source, System};
use fahao_engine::grants::{Fence, ForeignCounter, Sources, async_trait};
use futures_util::future::BoxFuture;
#[cfg(feature = "redis")]
use keys::Keys;
use parking_lot::Mutex;
#[cfg(feature = "mysql")]
use table::Table;

#[cfg(feature = "__link")]
use crate::connector::{Connection, Connector};
use crate::{quoted, scheme};

/// Begins the tag of a fenced row's record, and the value of a fenced key.
const FENCE: &str = "fahao-detached:";

/// One of another system's counters, as it was when it was read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Counter {
    /// Its name there.
    pub tag: String,
    /// The lowest number that nobody has taken.
    pub next: u64,
    /// The value as its owner stores it.
    pub stored: i128,
    /// Whether `fahao detach` has ended its use.
    pub fenced: bool,
    /// How much its owner takes at a time, where the table says.
    pub step: Option<i64>,
    /// When it last moved, where the table says.
    pub updated: Option<String>,
    /// Its owner issues only numbers that leave `remainder` when divided by this.
    delta: i64,
    remainder: i64,
}

impl Counter {
    /// The `start` and `increment` that issue the numbers its owner would.
    fn stride(&self) -> Result<Stride> {
        let Self { delta, remainder, .. } = *self;
        if !(0..delta).contains(&remainder) {
            return Err(Error::conflict(format!(
                "{} has delta {delta} and remainder {remainder}: the remainder must be from 0 to delta - 1",
                quoted(&self.tag)
            )));
        }
        Ok(Stride { start: if remainder == 0 { delta } else { remainder } as u64, increment: delta as u64 })
    }

    /// Fails unless every number of `stride` is one that this counter's owner could issue.
    pub(crate) fn admit(&self, stride: Stride) -> Result<()> {
        let own = self.stride()?;
        if stride.is_within(own) {
            return Ok(());
        }
        Err(Error::conflict(format!(
            "{} has delta {} and remainder {}, so its generator needs start = {} and increment = {}; \
             other numbers belong to another database",
            quoted(&self.tag),
            self.delta,
            self.remainder,
            own.start,
            own.increment
        )))
    }
}

/// The numbers `start`, `start + increment`, and so on.
#[derive(Clone, Copy)]
pub(crate) struct Stride {
    pub start: u64,
    pub increment: u64,
}

impl Stride {
    pub fn of(spec: &SequenceSpec) -> Self {
        Self { start: spec.start, increment: spec.increment }
    }

    /// Whether it keeps to the residue of `other`.
    pub fn is_within(self, other: Self) -> bool {
        self.increment.is_multiple_of(other.increment)
            && self.start % other.increment == other.start % other.increment
    }
}

/// All the counters that one system keeps in one table or one Redis.
#[derive(Clone)]
pub struct Counters {
    place: Place,
    /// With no key.
    source: Source,
}

#[derive(Clone)]
enum Place {
    #[cfg(feature = "mysql")]
    Table(Table),
    #[cfg(feature = "redis")]
    Keys(Keys),
}

impl Counters {
    /// Checks the address, and connects when first used. `table` is for a table that was renamed.
    pub fn new(system: System, url: &str, table: Option<&str>) -> Result<Self> {
        let mut source = Source::new(system, url.trim(), "");
        source.table = table.map(Into::into);
        ForeignCounters::default().counters(&source)
    }

    /// Every counter, by tag.
    pub fn list(&self) -> BoxFuture<'_, Result<Vec<Counter>>> {
        Box::pin(async move {
            let mut counters: Vec<Counter> = match self.place {
                #[cfg(feature = "mysql")]
                Place::Table(ref table) => table.list().await?,
                #[cfg(feature = "redis")]
                Place::Keys(ref keys) => keys.list().await?,
            };
            counters.sort_by(|one, other| one.tag.cmp(&other.tag));
            Ok(counters)
        })
    }

    /// The generator that shares `counter` with its owner.
    pub fn definition(&self, counter: &Counter) -> Result<Definition> {
        let Stride { start, increment } = counter.stride()?;
        let definition =
            Definition::sequence().start(start).increment(increment).source(self.source(&counter.tag));
        let about = |error| Error::invalid(format!("{}: {error}", quoted(&counter.tag)));
        definition.compile().map_err(about)?;
        Ok(definition)
    }

    pub(crate) fn source(&self, tag: &str) -> Source {
        let mut source = self.source.clone();
        source.key = tag.into();
        source
    }

    /// Fails if the user may not take ranges or, with `fence`, fence. Changes nothing.
    pub(crate) async fn check_rights(&self, fence: bool) -> Result<()> {
        match self.place {
            #[cfg(feature = "mysql")]
            Place::Table(ref table) => table.check_rights(fence).await,
            #[cfg(feature = "redis")]
            Place::Keys(ref keys) => keys.check_rights().await,
        }
    }

    /// Why one of `tags` could not be fenced. Changes nothing.
    #[cfg_attr(not(feature = "mysql"), allow(unused_variables, reason = "only tables have columns"))]
    pub(crate) async fn fence_obstacle(&self, tags: &[&str]) -> Result<Option<String>> {
        match self.place {
            #[cfg(feature = "mysql")]
            Place::Table(ref table) => table.fence_obstacle(tags).await,
            #[cfg(feature = "redis")]
            Place::Keys(_) => Ok(None),
        }
    }

    pub(crate) async fn take(&self, tag: &str, span: u64, stride: Stride) -> Result<Range<u64>> {
        match self.place {
            #[cfg(feature = "mysql")]
            Place::Table(ref table) => table.take(tag, span, stride).await,
            #[cfg(feature = "redis")]
            Place::Keys(ref keys) => keys.take(&keys.key_of(tag), span).await,
        }
    }

    pub(crate) async fn fence(&self, tag: &str, stride: Stride, owner: u64) -> Result<Fence> {
        match self.place {
            #[cfg(feature = "mysql")]
            Place::Table(ref table) => table.fence(tag, stride, owner).await,
            #[cfg(feature = "redis")]
            Place::Keys(ref keys) => keys.fence_one(keys.key_of(tag), owner).await,
        }
    }
}

impl std::fmt::Display for Counters {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.place {
            #[cfg(feature = "mysql")]
            Place::Table(ref table) => write!(f, "{} at {}", table.name, table.connector.address),
            #[cfg(feature = "redis")]
            Place::Keys(ref keys) => keys.connector.address.fmt(f),
        }
    }
}

#[cfg(feature = "__link")]
type Links<C> = Mutex<HashMap<String, Weak<Connector<C>>>>;

/// The engine's way to the counters that definitions name in `source`.
#[derive(Default)]
pub struct ForeignCounters {
    #[cfg(feature = "mysql")]
    mysql: Links<mysql_async::Conn>,
    #[cfg(feature = "redis")]
    redis: Links<fahao_drivers::redis::Session>,
}

/// One connector for each URL, so that its limit on calls covers all the counters there.
#[cfg(feature = "__link")]
fn shared_link<C: Connection>(connectors: &Links<C>, url: &str) -> Result<Arc<Connector<C>>> {
    let mut connectors = connectors.lock();
    if let Some(connector) = connectors.get(url).and_then(Weak::upgrade) {
        return Ok(connector);
    }
    connectors.retain(|_, connector| connector.strong_count() > 0);
    let connector = Arc::new(Connector::new(url)?);
    connectors.insert(url.into(), Arc::downgrade(&connector));
    Ok(connector)
}

impl ForeignCounters {
    fn counters(&self, source: &Source) -> Result<Counters> {
        let Source { system, url, table, .. } = source;
        let in_redis =
            *system == System::Redis || (*system == System::Cosid && scheme(url).starts_with("redis"));
        let place = match (in_redis, table) {
            (true, Some(_)) => Err(Error::invalid("Redis has no `table`: leave it out")),
            #[cfg(feature = "redis")]
            (true, None) => Ok(Place::Keys(Keys::new(shared_link(&self.redis, url)?, *system))),
            #[cfg(not(feature = "redis"))]
            (true, None) => Err(crate::not_built("redis")),
            #[cfg(feature = "mysql")]
            (false, _) => {
                Table::new(shared_link(&self.mysql, url)?, *system, table.as_deref()).map(Place::Table)
            }
            #[cfg(not(feature = "mysql"))]
            (false, _) => Err(crate::not_built("mysql")),
        }?;
        Ok(Counters { place, source: source.clone() })
    }
}

impl Sources for ForeignCounters {
    fn open(&self, source: &Source, spec: &SequenceSpec) -> Result<Arc<dyn ForeignCounter>> {
        Ok(Arc::new(Shared { counters: self.counters(source)?, stride: Stride::of(spec) }))
    }
}

struct Shared {
    counters: Counters,
    stride: Stride,
}

#[async_trait]
impl ForeignCounter for Shared {
    async fn take(&self, span: u64) -> Result<Range<u64>> {
        self.counters.take(&self.counters.source.key, span, self.stride).await
    }

    async fn fence(&self, owner: u64) -> Result<Fence> {
        self.counters.fence(&self.counters.source.key, self.stride, owner).await
    }
}

/// What a take finds once a detach has begun. Normally the definition changes a moment later.
fn fenced_error(tag: impl AsRef<[u8]>) -> Error {
    Error::unavailable(format!(
        "the source counter {} is fenced: if this lasts, run `fahao detach` to finish, which only the cluster \
         and generator that set the fence can do",
        quoted(tag)
    ))
}

fn no_room_error(tag: impl AsRef<[u8]>) -> Error {
    Error::exhausted(format!(
        "the source counter {} is too near 2^63: {}",
        quoted(tag),
        fahao_core::SUCCESSOR
    ))
}
