//! What every kind of generator does, and what it is given.

use std::sync::Arc;

use fahao_core::{Error, Result, SequenceSpec, SnowflakeSpec, Spec};
use fahao_store::async_trait;
use serde::{Deserialize, Serialize};

use super::committer::Committer;
use super::grants::Grants;
use super::leases::Leases;
use super::request::Request;
use super::strict::Strict;
use crate::dispenser::Dispenser;
use crate::host::{Context, Now, Task};
use crate::peer::{self, Call, Reply};
use crate::protocol::format::is_default;
use crate::protocol::forwarding::{Ask, Position, Spared};
use crate::protocol::generator::Floors;
use crate::protocol::{Drawn, Run};
use crate::storage::StoredGenerator;

#[async_trait]
pub(crate) trait Kind: Send + Sync {
    /// A dispenser that callers may draw from with no further check. This is the hot path, and goes round the trait.
    fn dispenser(&self) -> Option<&Arc<Dispenser>> {
        None
    }

    /// For a kind with a counter for each key: what commits its numbers, with their idempotency keys.
    fn counters(&self) -> Option<&Arc<Committer>> {
        None
    }

    /// Itself, if it is a keyed sequence.
    fn keyed(self: Arc<Self>) -> Option<Arc<Strict>> {
        None
    }

    /// For a kind with no such dispenser: adds `count` numbers to `out` if they are in memory.
    fn draw(&self, _context: &Context, _count: u64, _out: &mut Drawn) -> bool {
        false
    }

    /// Serves what it can of `request` without waiting or allocating, and lowers its count by that. True if it
    /// served all.
    fn take_at_once(self: Arc<Self>, _request: &mut Request, _out: &mut Drawn) -> Result<bool> {
        Ok(false)
    }

    /// Adds the numbers of `request` to `out`, waiting if it must. With a count of 0 it only gets ready.
    async fn take(self: Arc<Self>, request: &Request<'_>, out: &mut Drawn) -> Result<()>;

    /// Serves another node, which has read in a store of format 1 that this one owns the generator as `holder`.
    async fn take_forwarded(self: Arc<Self>, _holder: &str, _count: u64) -> Result<Run> {
        Err(peer::not_the_owner())
    }

    /// Serves another node's call about this generator.
    async fn answer(self: Arc<Self>, _call: Call) -> Result<Reply> {
        Err(peer::not_the_owner())
    }

    /// Whether other nodes pass all its calls to this one.
    fn is_owner(&self) -> bool {
        false
    }

    /// If it may issue and lacks a reserve for the request: the position that a peer's numbers must reach.
    fn shortfall(&self, _count: u64, _consecutive: bool) -> Option<Position> {
        None
    }

    /// Serves a peer that lacks a reserve, from memory.
    fn spare(self: Arc<Self>, _ask: &Ask) -> Spared {
        Spared::Nothing
    }

    /// Notes that a peer's numbers are issued here, so that its own go on above them. False if they must not be.
    fn issue_forwarded(&self, _runs: &[Run]) -> bool {
        false
    }

    /// Takes on changed settings before it returns.
    fn update(&self, _settings: Settings) {}

    /// Gives up whatever it owns for the cluster. The node's address has been withdrawn.
    fn hand_over(self: Arc<Self>) -> Option<Task<()>> {
        None
    }

    /// Starts to give back what is unused. The settings refuse every call by now.
    fn close(&self) -> Option<Task<()>> {
        None
    }

    /// Fills in `status`, whose `kind` it names.
    fn report(&self, status: &mut GeneratorStatus);
}

/// What a kind is made from.
pub(crate) struct Parts<'a> {
    pub(crate) name: &'a str,
    pub(crate) context: Arc<Context>,
    pub(crate) settings: Settings,
    pub(crate) grants: Arc<dyn Grants>,
    /// The store and the other nodes, which a client does not have.
    pub(crate) node: Option<(Arc<StoredGenerator>, Arc<Leases>)>,
}

pub(crate) fn not_lendable(name: &str) -> Error {
    Error::invalid(format!(
        "\"{name}\" cannot be issued by a client: only unscrambled snowflakes and trend sequences can; ask the server for its IDs"
    ))
}

/// What a generator may do at present. Replaced whole at each change.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) spec: Arc<Spec>,
    pub(crate) floors: Floors,
    /// Why it may not issue: it is deleted, or the cluster has stopped, or the engine is closed.
    pub(crate) refusal: Option<Error>,
    /// The refusal will never be lifted.
    pub(crate) is_final: bool,
    /// How often the cluster has stopped or been recovered, as far as this node knows.
    pub(crate) era: u64,
}

impl Settings {
    pub(crate) fn new(spec: Arc<Spec>) -> Self {
        Self { spec, floors: Floors::default(), refusal: None, is_final: false, era: 0 }
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)
    }

    pub(super) fn sequence(&self) -> &SequenceSpec {
        let fahao_core::Kind::Sequence(spec) = &self.spec.kind else {
            unreachable!("a generator's kind is frozen")
        };
        spec
    }

    pub(super) fn snowflake(&self) -> &SnowflakeSpec {
        let fahao_core::Kind::Snowflake(spec) = &self.spec.kind else {
            unreachable!("a generator's kind is frozen")
        };
        spec
    }

    pub(super) fn lease_us(&self) -> u64 {
        self.spec.lease().unwrap_or_default().as_micros() as u64
    }

    /// When numbers of `period` must next be checked against the clock, in elapsed time.
    pub(super) fn period_stale_at(&self, period: u32, now: Now) -> u64 {
        /// The wall clock may step over the end of the period.
        const RECHECK_US: i64 = 100_000;
        let calendar = &self.sequence().calendar;
        if !calendar.resets() {
            return u64::MAX;
        }
        let left_us = calendar.start_of(period + 1).saturating_mul(1000).saturating_sub(now.unix_us);
        now.elapsed_us + left_us.clamp(0, RECHECK_US) as u64
    }
}

/// How one generator is doing on one node.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GeneratorStatus {
    /// Its name.
    pub name: String,
    /// `snowflake`, `trend`, `strict`, `dense`, `uuid` or `ulid`.
    pub kind: String,
    /// Whether it can issue from memory now.
    pub has_stock: bool,
    /// How long it would go on without the store, at recent demand.
    pub seconds_left: Option<f64>,
    /// A trend sequence's next number on this node, and one above the highest that the node holds.
    pub stock: Option<(u64, u64)>,
    /// The worker numbers that it holds.
    pub workers: Vec<u64>,
    /// The share of the counter, or of its present period, that is gone.
    pub share_used: Option<f64>,
    /// When its layout runs out of time, in Unix milliseconds.
    pub ends_ms: Option<i64>,
    /// Whether this node owns the strict generator, or a section of it.
    pub owner: bool,
    /// How many sections of a keyed sequence this node owns.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sections: u32,
    /// How many changes of owner this node has seen.
    pub owner_changes: u64,
}

impl GeneratorStatus {
    pub(crate) fn note_share(&mut self, spec: &SequenceSpec, left: u64) {
        self.share_used = Some((1.0 - left as f64 / Run::rest_of(spec, 0, 0).count.max(1) as f64).max(0.0));
    }
}
