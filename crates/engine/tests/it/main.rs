//! The engine on simulated machines, over an in-memory store that can be slowed, cut off and rolled back.

mod cold;
mod definitions;
mod dense;
mod edits;
mod failover;
mod fixtures;
mod interleavings;
mod keyed;
mod layers;
mod loss;
mod owners;
mod recovery;
mod replicas;
mod restarts;
mod serials;
mod sites;
mod snowflake;
mod sources;
mod strict;
mod timestamps;
mod trend;
mod upgrade;
mod world;

// The dispenser, compiled again under `interleavings`, names this.
use fahao_engine as protocol;
