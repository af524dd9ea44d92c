//! Tests that need the whole repository.

mod configuration;
mod definitions;
mod reasons;
mod simulation;
