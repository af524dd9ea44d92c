//! What a node that can get no grant asks of a peer that has a reserve.
//!
//! The peer draws the numbers as it would for a caller of its own, so they are as unique as any. The asker prints
//! them, so both must hold the same version of the definition.

use fahao_store::Token;
use serde::{Deserialize, Serialize};

use super::run::Run;

/// The most runs in one answer, which keeps it within a line of the link.
pub(crate) const MAX_RUNS: usize = 32;

/// A place in the order in which one node issues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    /// A snowflake's tick, or a sequence's period.
    pub(crate) major: u64,
    pub(crate) number: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ask {
    pub(crate) generator: String,
    /// The token of the generator's record. It is random, so it also proves that the asker has read the store.
    pub(crate) version: String,
    /// How many recoveries the asker knows of.
    pub(crate) recoveries: usize,
    /// With 0, it only asks whether the peer has a reserve.
    pub(crate) count: u64,
    pub(crate) consecutive: bool,
    /// Above all that the asker has issued, so that its IDs go on rising.
    pub(crate) floor: Position,
}

/// What a peer can spare at this moment.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Spared {
    /// Perhaps fewer numbers than were asked for.
    Runs(Vec<Run>),
    /// It has a window, and its next tick is this many microseconds away.
    Wait(u64),
    Nothing,
}

pub(crate) fn version_name(token: Token) -> String {
    format!("{:032x}", token.0)
}

/// Compares in constant time, for a name that lets a caller in.
pub(crate) fn is_same_name(own: &str, quoted: &str) -> bool {
    own.len() == quoted.len() && own.bytes().zip(quoted.bytes()).fold(0, |odd, (a, b)| odd | (a ^ b)) == 0
}

impl Ask {
    /// Whether a peer that holds the version `token`, and knows of so many `recoveries`, may serve it. One that
    /// has missed a recovery holds grants that the store may have lost and made again.
    pub(crate) fn is_for(&self, token: Token, recoveries: usize) -> bool {
        let is_same_version = is_same_name(&version_name(token), &self.version);
        rule!("forward-version", is_same_version, true)
            && rule!("forward-recoveries", recoveries >= self.recoveries, true)
    }

    /// The lowest position that the peer may answer with.
    pub(crate) fn floor(&self) -> Position {
        rule!("forward-floor", self.floor, Position { number: 0, ..self.floor })
    }

    /// Whether `runs` could be an answer to it.
    pub(crate) fn is_met_by(&self, runs: &[Run]) -> bool {
        let count = runs.iter().fold(0, |count: u64, run| count.saturating_add(run.count));
        let least = if self.consecutive { self.count } else { self.count.min(1) };
        runs.iter().all(Run::is_sound)
            && (least..=self.count).contains(&count)
            && (runs.len() <= 1 || !self.consecutive)
    }
}
