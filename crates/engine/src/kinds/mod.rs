//! The kinds of generator. Each turns grants into raw numbers; formats and scrambling come after.

mod committer;
mod counter;
mod demand;
mod keeper;
mod lanes;
mod replies;
mod snowflake;
mod strict;
mod trend;
mod uuid;

use std::collections::BTreeMap;
use std::sync::Arc;

pub(crate) use committer::{Answer, Committer, Work};
pub use counter::{CounterAction, CounterOp, CounterReply};
use fahao_core::{Error, Kind, Result, SequenceSpec, SnowflakeSpec, Spec};
pub(crate) use replies::Memo;
pub(crate) use snowflake::Snowflake;
pub(crate) use strict::{Strict, not_the_owner};
pub(crate) use trend::Trend;
pub(crate) use uuid::Uuids;

use crate::Run;

/// What a generator may do at present. Replaced whole at each change.
#[derive(Clone)]
pub(crate) struct Terms {
    pub(crate) spec: Arc<Spec>,
    pub(crate) floors: BTreeMap<u32, u64>,
    /// Why it may not issue: it is deleted, or the cluster has stopped, or the engine is closed.
    pub(crate) refusal: Option<Error>,
    /// The refusal will never be lifted.
    pub(crate) is_final: bool,
    /// Grants of an earlier era may have been lost by the store, and granted again.
    pub(crate) era: u64,
}

impl Terms {
    pub(crate) fn check(&self) -> Result<()> {
        self.refusal.clone().map_or(Ok(()), Err)
    }

    /// The part of `run` that no `advance` has ruled out.
    fn above_floor(&self, run: Run) -> Run {
        run.from(self.floors.get(&run.period).copied().unwrap_or(0))
    }

    fn sequence(&self) -> &SequenceSpec {
        match &self.spec.kind {
            Kind::Sequence(spec) => spec,
            _ => unreachable!("a generator's kind is frozen"),
        }
    }

    fn snowflake(&self) -> &SnowflakeSpec {
        match &self.spec.kind {
            Kind::Snowflake(spec) => spec,
            _ => unreachable!("a generator's kind is frozen"),
        }
    }
}

/// When numbers of `period` must next be checked against the clock, in elapsed time.
fn period_stale_at(spec: &SequenceSpec, period: u32, now: crate::host::Now) -> u64 {
    /// The wall clock may step over the end of the period.
    const RECHECK_US: i64 = 100_000;
    if !spec.calendar.resets() {
        return u64::MAX;
    }
    let left_us = spec.calendar.start_of(period + 1).saturating_mul(1000).saturating_sub(now.unix_us);
    now.elapsed_us + left_us.clamp(0, RECHECK_US) as u64
}
