//! A generator as its user describes it.

mod compile;
mod edit;
mod periods;
mod wire;

use std::path::PathBuf;
use std::time::Duration;

pub use edit::{Change, Patch};
pub use periods::MAX_PERIODS_IN_REACH;

use crate::Source;
use crate::words::word_enum;

word_enum! {
    /// The `kind` key of a definition.
    #[derive(Default)]
    KindName, "kind" {
        /// Time, worker and sequence in 63 bits.
        #[default]
        Snowflake = "snowflake",
        /// A counter.
        Sequence = "sequence",
        /// A UUID, version 7 or 4.
        Uuid = "uuid",
        /// A ULID.
        Ulid = "ulid",
    }
}

word_enum! {
    /// What a generator promises about order and gaps.
    #[derive(Default)]
    Order, "order" {
        /// Rises on each node, and as a trend across nodes.
        #[default]
        Trend = "trend",
        /// A call begun after another ended gets a higher number, on any node.
        Strict = "strict",
        /// Strict, without gaps, and with one counter for each key.
        Dense = "dense",
    }
}

word_enum! {
    /// How often a sequence moves to a fresh counter.
    #[derive(Default)]
    Reset, "reset" {
        /// One counter for ever.
        #[default]
        Never = "never",
        /// At midnight in its time zone.
        Daily = "daily",
        /// On the first of the month.
        Monthly = "monthly",
        /// On 1 January.
        Yearly = "yearly",
        /// On the hour.
        Hourly = "hourly",
        /// On Monday, as ISO 8601 counts weeks.
        Weekly = "weekly",
    }
}

word_enum! {
    /// Among which of a sequence's IDs no two are alike.
    #[derive(Default)]
    Unique, "unique" {
        /// All that it ever issues.
        #[default]
        Always = "always",
        /// Those of one period.
        Period = "period",
    }
}

word_enum! {
    /// How much of a number is hidden.
    #[derive(Default)]
    Scramble, "scramble" {
        /// Nothing.
        #[default]
        Off = "false",
        /// All of it, which gives up order.
        Whole = "true",
        /// A snowflake's worker and sequence.
        Tail = "tail",
        /// All of it, in another way for each key.
        Key = "key",
    }
}

/// A generator as written in TOML, in JSON or with the builder. `None` stands for a key left out.
///
/// Nothing is checked until a generator is made from it. Serializing shows a source's password, since
/// that is how it is stored: show [`redacted`](Self::redacted) to people.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Definition {
    /// What sort of ID it issues.
    pub kind: KindName,
    /// A preset's name, or fields from high to low.
    pub layout: Option<String>,
    /// The instant of tick 0: RFC 3339 or Unix milliseconds.
    pub epoch: Option<String>,
    /// The unit of the time field, such as `10ms`.
    pub tick: Option<String>,
    /// The worker numbers that nodes may take, such as `0-15`.
    pub workers: Option<String>,
    /// How many worker numbers a busy node may hold at once.
    pub max_workers: Option<u32>,
    /// How far a busy node may run ahead of the clock.
    pub max_drift: Option<Duration>,
    /// The promise about order and gaps. A snowflake may be strict, but not dense.
    pub order: Option<Order>,
    /// How long a node owns a strict generator between renewals.
    pub lease: Option<Duration>,
    /// Whether a strict sequence has a rising number for each key.
    pub keyed: Option<bool>,
    /// How many parts a keyed sequence's keys are hashed into, each with one owner.
    pub sections: Option<u32>,
    /// The most keys of a keyed sequence that a node remembers.
    pub max_keys: Option<u64>,
    /// A sequence's first number.
    pub start: Option<u64>,
    /// The step between a sequence's numbers.
    pub increment: Option<u64>,
    /// The highest number that may be issued.
    pub max: Option<u64>,
    /// How often a sequence moves to a fresh counter.
    pub reset: Option<Reset>,
    /// Where a year or a day begins: `04-01`, or `23:00`.
    pub period_start: Option<String>,
    /// Whether IDs may recur in another period.
    pub unique: Option<Unique>,
    /// How far back a call may date a dense sequence's number.
    pub backdate: Option<Duration>,
    /// The zone of periods and printed dates.
    pub timezone: Option<String>,
    /// Another system's counter to take ranges from.
    pub source: Option<Source>,
    /// The Redis keys that a dense or keyed sequence answers for.
    pub redis_keys: Option<Vec<String>>,
    /// How IDs are printed, such as `PAY{date:%Y%m%d}{n:8}{luhn}`.
    pub format: Option<String>,
    /// How much of the number is hidden.
    pub scramble: Option<Scramble>,
    /// A file that holds the scrambling key as 64 hex digits.
    pub scramble_key_file: Option<PathBuf>,
    /// The UUID version: 7 or 4.
    pub version: Option<u8>,
    /// Prints a UUID as a TypeID with this prefix.
    pub prefix: Option<String>,
    /// How long a node should be able to serve with the store down.
    pub outage_budget: Option<Duration>,
    /// How long an idempotency key is remembered.
    pub idempotency_ttl: Option<Duration>,
}

macro_rules! setters {
    ($($key:ident: $type:ty,)+) => {$(
        #[doc = concat!("Sets [`", stringify!($key), "`](field@Self::", stringify!($key), ").")]
        #[must_use]
        #[allow(clippy::useless_conversion, reason = "only some keys convert")]
        pub fn $key(mut self, $key: $type) -> Self {
            self.$key = Some($key.into());
            self
        }
    )+};
}

impl Definition {
    /// A definition of the given kind, with every default.
    pub fn new(kind: KindName) -> Self {
        Self { kind, ..Self::default() }
    }

    /// A snowflake in the `twitter` layout.
    pub fn snowflake() -> Self {
        Self::new(KindName::Snowflake)
    }

    /// A trend sequence from 1.
    pub fn sequence() -> Self {
        Self::new(KindName::Sequence)
    }

    /// A UUID, version 7.
    pub fn uuid() -> Self {
        Self::new(KindName::Uuid)
    }

    /// A ULID.
    pub fn ulid() -> Self {
        Self::new(KindName::Ulid)
    }

    setters! {
        layout: impl Into<String>,
        epoch: impl Into<String>,
        tick: impl Into<String>,
        workers: impl Into<String>,
        max_workers: u32,
        max_drift: Duration,
        order: Order,
        lease: Duration,
        keyed: bool,
        sections: u32,
        max_keys: u64,
        start: u64,
        increment: u64,
        max: u64,
        reset: Reset,
        period_start: impl Into<String>,
        unique: Unique,
        backdate: Duration,
        timezone: impl Into<String>,
        source: Source,
        format: impl Into<String>,
        scramble: Scramble,
        scramble_key_file: impl Into<PathBuf>,
        version: u8,
        prefix: impl Into<String>,
        outage_budget: Duration,
        idempotency_ttl: Duration,
    }

    /// Sets [`redis_keys`](field@Self::redis_keys).
    #[must_use]
    pub fn redis_keys(mut self, patterns: impl IntoIterator<Item: Into<String>>) -> Self {
        self.redis_keys = Some(patterns.into_iter().map(Into::into).collect());
        self
    }

    /// A copy with the source's password hidden.
    #[must_use]
    pub fn redacted(&self) -> Self {
        Self { source: self.source.as_ref().map(Source::redacted), ..self.clone() }
    }
}
