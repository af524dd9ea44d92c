//! A definition that has passed every check.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::format::Format;
use crate::{
    Calendar, Decoded, Definition, Error, KeyPattern, Layout, Order, Reset, Result, SUCCESSOR, Scramble,
    Source, WorkerSet, reason,
};

const EDITABLE: [&str; 8] = [
    "workers",
    "max_workers",
    "max_drift",
    "outage_budget",
    "lease",
    "max_keys",
    "idempotency_ttl",
    "redis_keys",
];

/// A compiled [`Definition`]: all that the engine needs to run a generator.
#[derive(Clone, Debug)]
pub struct Spec {
    /// The sort of ID, with its own settings.
    pub kind: Kind,
    /// How long a node should be able to serve with the store down.
    pub outage_budget: Duration,
    /// How long an idempotency key is remembered.
    pub idempotency_ttl: Duration,
    /// How much of the number is hidden.
    pub scramble: Scramble,
    /// The file that holds the scrambling key, if the store does not.
    pub scramble_key_file: Option<PathBuf>,
    /// Whether its author wrote a `timezone`. The pinned definition always has one.
    pub(crate) is_zone_given: bool,
    pub(crate) printing: Printing,
    pub(crate) definition: Arc<Definition>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Printing {
    pub format: Option<Arc<Format>>,
    /// The highest number that `max` and the format allow, which is also where the scrambling domain ends.
    pub highest: u64,
}

/// The sorts of ID.
#[derive(Clone, Debug)]
pub enum Kind {
    /// Time, worker and sequence in 63 bits.
    Snowflake(SnowflakeSpec),
    /// A counter.
    Sequence(SequenceSpec),
    /// A random UUID.
    Uuid4,
    /// A UUID that begins with its time.
    Uuid7,
    /// A ULID.
    Ulid,
}

/// The settings of a snowflake.
#[derive(Clone, Debug)]
pub struct SnowflakeSpec {
    /// Where each field lies.
    pub layout: Layout,
    /// The worker numbers that nodes may take.
    pub workers: WorkerSet,
    /// How many of them one node may hold at once.
    pub max_workers: u32,
    /// How far a busy node may run ahead of the clock.
    pub max_drift: Duration,
    /// The last tick all of whose IDs have bit 63 clear, are at most `max` and fit the format.
    pub last_tick: u64,
    /// For a strict snowflake: how long a node owns it between renewals.
    pub lease: Option<Duration>,
}

impl SnowflakeSpec {
    /// Whether a raw number lies inside the layout and its life.
    pub(crate) fn could_issue(&self, raw: u64) -> bool {
        let layout = &self.layout;
        layout.tick_of(raw) <= self.last_tick && layout.values(raw).all(|(name, _)| name != "unused")
    }
}

/// The settings of a sequence.
#[derive(Clone, Debug)]
pub struct SequenceSpec {
    /// The promise about order and gaps.
    pub order: Order,
    /// The first number, which may be 0.
    pub start: u64,
    /// The step between numbers.
    pub increment: u64,
    /// The bound that `max` and the format set. It need not be a whole number of steps from `start`.
    pub last: u64,
    /// How long a node owns a strict sequence between renewals.
    pub lease: Duration,
    /// For a strict sequence with a rising number for each key.
    pub keyed: Option<Keyed>,
    /// The periods, each of which has its own counter.
    pub calendar: Calendar,
    /// How far back a call may date its numbers. Unless it is zero, each key has a counter for each period.
    pub backdate: Duration,
    /// Another system's counter to take ranges from.
    pub source: Option<Source>,
    /// The Redis keys that it answers for.
    pub redis_keys: Vec<KeyPattern>,
}

/// The settings of a keyed sequence.
#[derive(Clone, Copy, Debug)]
pub struct Keyed {
    /// How many parts its keys are hashed into.
    pub sections: u32,
    /// The most keys that a node remembers, were it to own every section.
    pub max_keys: u64,
}

impl Spec {
    /// The promise about order and gaps, which is `Trend` for whatever has no `order`.
    pub fn order(&self) -> Order {
        self.definition.order.unwrap_or_default()
    }

    /// How long a node owns it between renewals, if it is strict.
    pub fn lease(&self) -> Option<Duration> {
        self.definition.lease.filter(|_| self.order() == Order::Strict)
    }

    /// Its settings as a keyed sequence, if it is one.
    pub fn keyed(&self) -> Option<Keyed> {
        if let Kind::Sequence(sequence) = &self.kind { sequence.keyed } else { None }
    }

    /// The definition with every default and preset spelled out. This is what gets stored, so that a
    /// later change of defaults cannot change a generator.
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// Whether IDs are plain integers.
    pub fn is_integer(&self) -> bool {
        matches!(self.kind, Kind::Snowflake(_) | Kind::Sequence(_)) && self.printing.format.is_none()
    }

    /// Whether IDs recur in other periods.
    pub fn is_unique_by_period(&self) -> bool {
        self.definition.unique.is_some()
    }

    /// Whether IDs print a date that changes within a period.
    pub fn has_finer_date(&self) -> bool {
        let format = self.printing.format.as_ref();
        self.definition.reset.zip(format).is_some_and(|(reset, format)| format.is_finer_than(reset))
    }

    /// Whether it numbers, dates or prints in a way that version 0.1.0 does not know.
    pub fn has_new_numbering(&self) -> bool {
        let Definition { period_start, unique, backdate, prefix, reset, .. } = &*self.definition;
        period_start.is_some()
            || unique.is_some()
            || backdate.is_some()
            || prefix.is_some()
            || matches!(reset, Some(Reset::Hourly | Reset::Weekly))
            || self.scramble == Scramble::Key
            || self.has_finer_date()
            || self.printing.format.as_deref().is_some_and(Format::is_new)
    }

    /// Whether an ID that its codec has read lies among those that it issues.
    pub fn could_issue(&self, id: &Decoded) -> bool {
        match (&self.kind, id.number()) {
            (Kind::Snowflake(snowflake), Some(raw)) => {
                let layout = &snowflake.layout;
                let constants =
                    layout.explain().fields.into_iter().filter_map(|it| Some((it.name, it.value?)));
                // Any small number would pass for an ID from before fahao's time.
                snowflake.could_issue(raw)
                    && layout.time_of(layout.tick_of(raw))
                        >= layout.epoch_ms().max(crate::zone::STEADY_FROM_MS)
                    && constants.into_iter().all(|(name, value)| id.field(&name) == Some(value))
            }
            (Kind::Sequence(sequence), Some(number)) => number >= sequence.start,
            (Kind::Uuid4, _) => id.field("version") == Some(4),
            (Kind::Uuid7, _) => id.field("version") == Some(7),
            _ => true,
        }
    }

    /// The same generator, counting in fahao's own store.
    #[must_use]
    pub fn without_source(&self) -> Self {
        let mut spec = self.clone();
        if let Kind::Sequence(sequence) = &mut spec.kind {
            sequence.source = None;
            Arc::make_mut(&mut spec.definition).source = None;
        }
        spec
    }

    /// Checks that a generator defined by `self` may become `new` without repeating an ID.
    pub fn check_edit(&self, new: &Self) -> Result<()> {
        let (before, after) = (self.definition.entries(), new.definition.entries());
        // Every node prints a strict snowflake's IDs with the lowest of its `workers`, so all must agree on that.
        let is_frozen = |key: &str| !EDITABLE.contains(&key) || (key == "workers" && self.lease().is_some());
        for &key in Definition::KEYS.iter().filter(|key| is_frozen(key)) {
            let (was, now) = (shown(&before, key), shown(&after, key));
            match key {
                _ if was == now => {}
                // The key moves from the store to a file. The engine sees to it that it is the same key.
                "scramble_key_file" if self.scramble_key_file.is_none() => {}
                "source" => {
                    check_source_edit(self.definition.source.as_ref(), new.definition.source.as_ref())?
                }
                "increment" => {
                    let steps = self.definition.increment.zip(new.definition.increment);
                    if !steps.is_some_and(|(was, now)| now.is_multiple_of(was)) {
                        return Err(Error::conflict(reason!(
                            increment_not_multiple,
                            [increment],
                            "`increment` is {was} and can only become a multiple of that, not {now}: choose \
                             a multiple, or {SUCCESSOR}",
                            was,
                            now
                        )));
                    }
                }
                _ => {
                    return Err(Error::conflict(
                        reason!(
                            key_frozen,
                            "`{key}` is frozen as {was}, and changing it to {now} could repeat IDs: keep \
                             it, or {SUCCESSOR}",
                            key,
                            was,
                            now
                        )
                        .at(key),
                    ));
                }
            }
        }
        self.check_division(new)
    }

    /// What one site gives up, another takes over; and two keys shuffle different numbers onto the same ID.
    fn check_division(&self, new: &Self) -> Result<()> {
        let key = match (&self.kind, &new.kind) {
            _ if self.scramble == Scramble::Off || self.scramble_key_file.is_some() => return Ok(()),
            (Kind::Snowflake(was), Kind::Snowflake(now)) if !now.workers.covers(&was.workers) => "workers",
            (Kind::Sequence(was), Kind::Sequence(now)) if now.increment != was.increment => "increment",
            _ => return Ok(()),
        };
        Err(Error::conflict(
            reason!(
                narrowing_needs_key_file,
                "`{key}` cannot be narrowed, since the scrambling key is this store's alone and another \
                 site would repeat IDs: first move the key to a `scramble_key_file` that both sites share, \
                 with `fahao export-key`",
                key
            )
            .at(key),
        ))
    }
}

impl PartialEq for Spec {
    fn eq(&self, other: &Self) -> bool {
        self.definition == other.definition
    }
}

fn shown(entries: &[(&str, Value)], key: &str) -> String {
    entries.iter().find(|(name, _)| *name == key).map_or("none".to_owned(), |(_, value)| value.to_string())
}

fn check_source_edit(was: Option<&Source>, now: Option<&Source>) -> Result<()> {
    let refusal = match (was, now) {
        (Some(was), Some(now)) if *now == was.redacted() => {
            reason!(source_password_hidden, [source], "`source` has *** for its password: give the real one")
        }
        (Some(was), Some(now))
            if (was.system, &was.key, &was.table) == (now.system, &now.key, &now.table) =>
        {
            return Ok(());
        }
        (Some(_), Some(_)) => reason!(
            source_frozen,
            [source],
            "`source` is frozen but for its `url`: keep its `type`, `key` and `table`"
        ),
        (Some(_), None) => {
            reason!(
                source_not_removable,
                [source],
                "`source` cannot be removed by an edit: run `fahao detach`, which fences the old counter"
            )
        }
        (None, _) => {
            reason!(
                source_not_addable,
                [source],
                "`source` cannot be added to a generator that counts by itself: remove it; `fahao import \
                 --take-over` raises a generator above such a counter"
            )
        }
    };
    Err(Error::conflict(refusal))
}
