//! The documents of `/v1/generators/{name}/reserve`, for clients that issue in their own process.

use serde::{Deserialize, Serialize};

use crate::{AnyDefinition, Number};

/// The reply to `GET`: what a client must know to issue from a generator, or that it may not.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Terms {
    /// The generator's name.
    #[serde(default)]
    pub name: String,
    /// The definition's `kind`.
    #[serde(default)]
    pub kind: String,
    /// The definition's `order`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub order: Option<String>,
    /// Whether a client may issue it.
    pub local: bool,
    /// Whether other nodes pass all its calls to this one, so that a client saves a hop by sending them here.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub owner: bool,
    /// The same for each section of a keyed sequence.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sections: Vec<bool>,
    /// Whether its IDs are plain integers.
    pub integer: bool,
    /// The definition's `format`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub format: Option<String>,
    /// How far ahead to reserve, at most.
    #[serde(default)]
    pub outage_budget_ms: u64,
    /// The node's time, in Unix milliseconds.
    pub now_ms: i64,
    /// A local snowflake's layout and limits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snowflake: Option<SnowflakeTerms>,
    /// A local sequence's numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sequence: Option<SequenceTerms>,
    /// A local generator's whole definition, without `source`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<AnyDefinition>,
}

/// A snowflake's definition, worked out for a client that cannot compile one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SnowflakeTerms {
    /// The instant of tick 0, in Unix milliseconds.
    pub epoch_ms: i64,
    /// The length of a tick.
    pub tick_ms: u64,
    /// The last tick that may be stamped.
    pub last_tick: Number,
    /// How far a busy client may run ahead of the clock.
    pub max_drift_ms: u64,
    /// How many worker numbers it may hold at once.
    pub max_workers: u32,
    /// The fields, from high to low.
    pub fields: Vec<FieldTerms>,
}

/// One field of a snowflake.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FieldTerms {
    /// Its name.
    pub name: String,
    /// `time`, `datacenter`, `worker`, `sequence`, `constant` or `caller`.
    pub role: String,
    /// Its lowest bit.
    pub shift: u32,
    /// Its width.
    pub bits: u32,
    /// A constant's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<Number>,
}

/// A sequence's definition, worked out for a client that cannot compile one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SequenceTerms {
    /// The first number.
    pub start: Number,
    /// The step between numbers.
    pub increment: u64,
    /// The highest number that may be issued.
    pub last: Number,
    /// Whether each period has a counter of its own.
    pub resets: bool,
}

/// What a [`Reservation`] asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// A range, or a window on another worker number.
    #[default]
    Claim,
    /// A later end to a window.
    Extend,
    /// That the unused end of a range or a window be free again.
    GiveBack,
}

/// The body of `POST`. Which keys it needs depends on the action and on the generator's kind.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
pub struct Reservation {
    /// A claim, if it is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub action: Option<Action>,
    /// How many numbers a range should hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub count: Option<Number>,
    /// The period of a range; the present one, if it is left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period: Option<u32>,
    /// The receipt of the client's last range.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    /// How far beyond the present a window should reach.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub length_ms: Option<Number>,
    /// The worker number of the window that is held.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub worker: Option<Number>,
    /// The receipt of what is extended or given back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub receipt: Option<String>,
    /// The first number or tick that is given back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unused: Option<Number>,
}

/// The reply to a [`Reservation`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reserved {
    /// What was granted. A grant that lacks a key or has a wrong value is read as none.
    #[serde(flatten)]
    pub grant: Option<Grant>,
    /// Whether the worker number has passed to another holder.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lost: bool,
    /// The node's time, in Unix milliseconds.
    pub now_ms: i64,
}

/// What a client alone may issue.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Grant {
    /// Of a trend sequence.
    Range(Range),
    /// Of a snowflake.
    Window(Window),
}

/// The numbers `first`, `first + increment`, and so on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Range {
    /// The lowest.
    pub first: Number,
    /// How many there are.
    pub count: u64,
    /// The distance from each to the next.
    pub increment: u64,
    /// The period that they count in.
    pub period: u32,
    /// Proves the grant when some of it is given back.
    pub receipt: String,
    /// How many numbers nobody has reserved.
    pub left: Number,
}

/// A span of ticks on one worker number.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Window {
    /// The worker number.
    pub worker: u64,
    /// The first tick.
    pub from: Number,
    /// The tick after the last.
    pub until: Number,
    /// Proves the grant when it is extended or given back.
    pub receipt: String,
}
