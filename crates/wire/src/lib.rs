//! The JSON documents of fahao's HTTP API. The server writes these types, and the Rust client and the command
//! line read them. A test holds the server's `openapi.json` to them.
//!
//! A client may be older or newer than its server, so:
//!
//! - A reply's unknown keys are ignored, and a word that may gain values is kept as a string. A key added to a
//!   reply must be optional, and none is ever removed.
//! - A request's unknown keys are refused: a misspelt key must not change what the request does.

#[cfg(feature = "client")]
pub mod client;
mod cluster;
mod figures;
mod generators;
mod ids;
mod number;
mod problem;
mod reserve;

pub use cluster::{ClusterStatus, Excuse, Excused, Lifted, Recover, Recovered, Upgraded};
pub use figures::{
    ClusterFigures, Counter, Finding, GeneratorFigures, GeneratorOnNode, GeneratorRights, Health,
    NodeFigures, Rights,
};
pub use generators::{Advance, Advanced, AnyDefinition, Described, Detached, Listed, Preview, Refused};
pub use ids::{Bounds, Composed, Current, Decoded, Fields, Identified, Issued, KeyNumber, Keys, Match};
pub use number::Number;
pub use problem::Problem;
pub use reserve::{
    Action, FieldTerms, Grant, Range, Reservation, Reserved, SequenceTerms, SnowflakeTerms, Terms, Window,
};
