//! Why no ID is issued twice. This module is pure: it has no async code, lock, clock or store.
//!
//! Every counter, and every worker number of a snowflake, has a record that holds its *high-water mark*: the
//! lowest number, or tick, that nobody has been granted. A *move* is a function from a [`Snapshot`] of records
//! to the records to store and the grant that storing them earns. `storage::transact` carries moves out.
//!
//! 1. **Store first.** A grant is released only once its commit is known to have been applied. The commit is
//!    conditional on the random tokens of the mark, the definition and the cluster's identity, so of two moves
//!    made from one snapshot at most one is applied. (`storage::transact`)
//! 2. **A grant lies between the old mark and the new.** Only its holder may be granted again what lies below
//!    the old mark, and only what it has not issued. ([`counters`], [`windows`], [`leases`], [`timestamps`],
//!    [`sources`]) A dense key has one mark for each period that it can count in, and no other. ([`dates`],
//!    [`transactions`])
//! 3. **A mark falls only by its holder's give-back,** made from the holder's own last write, and no lower than
//!    where that holding began. ([`moves::give_back`])
//! 4. **A process issues each granted number once,** and gives back only what it has not issued. ([`reserve`],
//!    [`stamper`], and the `dispenser`) A number that it draws for a peer counts as issued. ([`forwarding`])
//!    A keyed sequence issues it once to each key, and a key keeps its section. ([`sections`])
//! 5. **A dead process's window is resumed above all that it may have stamped.** ([`resume`])
//! 6. **A name prints each number one way for ever.** Its record is never removed, its frozen keys never change,
//!    and a Redis key never passes to another generator. ([`generator`], [`catalog`]) Formats and scrambling are
//!    one to one, which is `fahao-core`'s affair. Only a deleted name that has no mark, and no recovery since its
//!    birth, has printed nothing and may be defined anew. Whoever holds its old definition then gets no grant
//!    again. ([`edits`])
//! 7. **A store that went back grants nothing until it is recovered.** A node that misses a write stops the
//!    cluster and puts back the marks that it saw, and every counter then skips a margin. ([`witness`],
//!    [`losses`], [`identity`], [`margins`])
//! 8. **Nothing is stored that a running node would misread.** No record has a higher format than the cluster,
//!    whose format never falls. ([`format`](mod@format))
//! 9. **A server grants only once it holds every earlier grant.** With `replicas=all` a grant waits until each
//!    replica that may be promoted has it. Otherwise every node puts back what a new primary lacks, in a roll call.
//!    ([`terms`], [`failover`], [`roster`], [`receipts`])
//! 10. **No two stores can grant the same number.** A store is fenced, or its share halved, before its marks are
//!     copied to another, and neither is ever undone. ([`sites`], [`shares`])
//!
//! By 1 to 3, the grants of one mark never overlap. By 4 and 5, the numbers issued from them never repeat, and by
//! 6 nor do their IDs. 7 to 10 keep this true when the store, or the program, changes. No step needs a clock, a
//! lease or a clean shutdown. [`invariants`] checks every write against 2, 3 and 6 to 10 before it is sent.

pub(crate) mod batch;
pub(crate) mod catalog;
pub(crate) mod counters;
pub(crate) mod dates;
pub(crate) mod edits;
pub(crate) mod failover;
pub(crate) mod format;
pub(crate) mod forwarding;
pub(crate) mod generator;
mod holdings;
pub(crate) mod identity;
pub(crate) mod invariants;
pub(crate) mod keys;
pub(crate) mod leases;
pub(crate) mod losses;
pub(crate) mod margins;
pub(crate) mod moves;
pub(crate) mod receipts;
pub(crate) mod reserve;
pub(crate) mod resume;
pub(crate) mod roster;
mod run;
pub(crate) mod sections;
mod seen;
pub(crate) mod shared_leases;
pub(crate) mod shares;
pub(crate) mod sites;
pub(crate) mod sources;
pub(crate) mod stamper;
pub(crate) mod terms;
#[cfg(test)]
mod tests;
pub(crate) mod timestamps;
pub(crate) mod transactions;
pub(crate) mod window;
pub(crate) mod windows;
pub(crate) mod witness;

pub(crate) use moves::{Move, Snapshot};
pub(crate) use run::Drawn;
pub use run::Run;
