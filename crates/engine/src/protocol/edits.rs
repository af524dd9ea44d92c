//! What an operator's edit makes of a definition, and how a name that never had a grant is defined anew.
//!
//! Each definition anew begins another *life* of the name. Deleting ends all grants, since each is conditional on
//! the record. So if a deleted name has no mark, it has none for as long as its record stays as it is, and the
//! commit that replaces that record is conditional on just that.

use fahao_core::{Definition, Error, Kind, Patch, Result, Spec, reason};

use super::format::{self, FORMAT, Stored};
use super::generator::{GeneratorRecord, Version};
use super::identity::Identity;

impl Version {
    /// This definition, with only the keys of `patch` changed.
    pub(crate) fn patched(&self, patch: &Patch) -> Result<Spec> {
        let mut stored = self.record.definition.clone();
        stored.workers = rule!("patch-keeps", stored.workers);
        stored.patched(patch)?.compile()
    }

    /// `definition`, with this one's `workers` and `redis_keys` if it omits them. Their defaults would take
    /// worker numbers from another site, and Redis keys from their callers.
    pub(crate) fn completed(&self, definition: &Definition) -> Result<Spec> {
        let (stored, mut kept) = (&self.record.definition, definition.clone());
        if matches!(&self.spec.kind, Kind::Snowflake(spec) if spec.is_narrowed()) {
            kept.workers = kept.workers.or(stored.workers.clone());
        }
        kept.redis_keys = kept.redis_keys.or(stored.redis_keys.clone());
        // Where they do not fit, frozen keys differ too, and that is the better thing to say.
        kept.compile().or_else(|_| definition.compile())
    }

    /// The record of this deleted name's next life, which is `fresh` but for what belongs to a name for ever.
    ///
    /// `has_marks` must have been read after this version was.
    pub(crate) fn anew(
        &self,
        fresh: GeneratorRecord,
        identity: &Identity,
        has_marks: bool,
    ) -> Result<GeneratorRecord> {
        let old = &self.record;
        let obstacle = match &self.spec.kind {
            _ if rule!("anew-unused", has_marks) => reason!(deleted_name_reserved, "it has reserved numbers"),
            Kind::Uuid4 | Kind::Uuid7 | Kind::Ulid => {
                reason!(deleted_name_unreserved, "it issues without reserving, so it may have been used")
            }
            _ if !old.floors.is_empty() => {
                reason!(deleted_name_raised, "it was raised above numbers that are in use")
            }
            Kind::Sequence(spec) if spec.source.is_some() && fresh.definition.source.is_none() => {
                reason!(deleted_name_had_source, "it stands for another system's counter")
            }
            _ if rule!("anew-recovered", old.may_be_reborn(identity)) => {
                reason!(deleted_name_recovered, "the cluster was recovered, so it may have been used")
            }
            _ if rule!("anew-split", self.is_shared(identity)) => {
                reason!(deleted_name_shared, "another site has it, and may have used it")
            }
            _ if identity.format() < FORMAT => return Err(format::needs_upgrade("defining a name anew")),
            _ => {
                let GeneratorRecord { born_ms, born_after, edition, .. } = *old;
                let (life, patterns) = (old.life + 1, old.patterns.clone());
                return Ok(GeneratorRecord { born_ms, born_after, edition, life, patterns, ..fresh });
            }
        };
        let whole = |obstacle: &str| {
            format!("a deleted name comes back only with the same frozen keys if {obstacle}")
        };
        Err(Error::conflict(obstacle.reworded(whole)))
    }

    /// What a process that holds this version must hold once it has read `later`. It prints by the frozen keys
    /// that it began with, so for it the name stays deleted for good once another life has begun.
    pub(crate) fn followed_by(&self, later: Self) -> Self {
        if rule!("anew-life", self.is_same_life(&later.record), true) {
            return later;
        }
        let (spec, record) = (self.spec.clone(), self.delete());
        Self { spec, record, writes: u64::MAX, ..later }
    }

    pub(crate) fn is_same_life(&self, record: &GeneratorRecord) -> bool {
        self.record.life == record.life
    }

    /// Whether the name has gone on to another life without this process.
    pub(crate) fn is_outlived(&self) -> bool {
        self.writes == u64::MAX
    }

    /// A client asks for grants by name alone, so one that read an earlier life's definition would misprint them.
    pub(crate) fn is_defined_anew(&self) -> bool {
        self.record.life > 0
    }
}
