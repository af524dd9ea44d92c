//! The engine on simulated machines, over an in-memory store that can be slowed, cut off and rolled back.

mod definitions;
mod dense;
mod edits;
mod fixtures;
mod interleavings;
mod layers;
mod loss;
mod snowflake;
mod strict;
mod trend;
mod upgrade;
mod world;

// The dispenser, compiled again under `interleavings`, names this.
use fahao_engine as protocol;
