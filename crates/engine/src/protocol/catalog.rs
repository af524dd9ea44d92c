//! The record that changes with every definition, so that a node polls one record however many generators there
//! are. It also says which generator a Redis key belongs to.

use fahao_core::{Error, KeyPattern, Kind, Result, reason};
use serde::{Deserialize, Serialize};

use super::format::Stored;
use super::generator::{GeneratorRecord, Version};
use super::moves::{Move, Snapshot};

const RECENT_KEPT: usize = 32;
const MAX_CLAIMS: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Catalog {
    /// The generator that each of the last writes changed, oldest first.
    recent: Vec<String>,
    claims: Vec<Claim>,
}

/// A `redis_keys` pattern that a generator has, or once had.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Claim {
    pattern: String,
    generator: String,
    active: bool,
}

impl Stored for Catalog {
    const WHAT: &'static str = "the catalog of generators";
}

impl Catalog {
    /// The generators that the last `writes` writes changed, if it still knows.
    pub(crate) fn changed_by_last(&self, writes: u64) -> Option<&[String]> {
        self.recent.get(self.recent.len().checked_sub(writes as usize)?..)
    }

    /// Each pattern in force that this version understands, with its generator.
    pub(crate) fn routes(self) -> Vec<(KeyPattern, String)> {
        let active = self.claims.into_iter().filter(|claim| claim.active);
        active.filter_map(|claim| Some((KeyPattern::parse(&claim.pattern).ok()?, claim.generator))).collect()
    }

    /// The catalog after a recovery. The claims of a generator that cannot be read stay as they are.
    pub(crate) fn rebuilt(mut self, generators: &[Version]) -> Result<Self> {
        self.recent.clear();
        generators.iter().try_for_each(|version| self.set_claims(&version.name, &version.record))?;
        Ok(self)
    }

    fn set_claims(&mut self, name: &str, record: &GeneratorRecord) -> Result<()> {
        let active: Vec<_> = active_patterns(record)?.iter().map(KeyPattern::to_string).collect();
        self.claims.retain(|claim| claim.generator != name);
        for pattern in &record.patterns {
            self.claims.push(Claim {
                pattern: pattern.clone(),
                generator: name.into(),
                active: active.contains(pattern),
            });
        }
        Ok(())
    }

    /// Refuses a name, or new patterns, that would take keys that another generator has counted.
    fn check_captures(&self, name: &str, new: &[KeyPattern], other_names: &[String]) -> Result<()> {
        if self.claims.len() + new.len() > MAX_CLAIMS {
            let detail = reason!(
                too_many_claims,
                [redis_keys],
                "a cluster has at most {limit} `redis_keys` patterns; use wider ones",
                limit = MAX_CLAIMS
            );
            return Err(Error::invalid(detail));
        }
        for Claim { pattern, generator, .. } in self.claims.iter().filter(|claim| claim.generator != name) {
            let claimed = KeyPattern::parse(pattern)?;
            if claimed.matches(name.as_bytes()) || new.iter().any(|new| new.overlaps(&claimed)) {
                return Err(Error::conflict(reason!(
                    keys_claimed,
                    "keys that match \"{pattern}\" belong to \"{generator}\" for ever, and \"{name}\" would \
                     count some of them again; use \"{generator}\" for them, or choose a name or pattern \
                     that takes none of them",
                    pattern,
                    generator,
                    name
                )));
            }
        }
        // `INCR` has been sending a generator's name to that generator.
        for other in other_names.iter().filter(|other| *other != name) {
            if let Some(pattern) = new.iter().find(|pattern| pattern.matches(other.as_bytes())) {
                return Err(Error::conflict(reason!(
                    pattern_matches_name,
                    [redis_keys],
                    "\"{pattern}\" matches the name of the generator \"{generator}\"; choose a narrower \
                     pattern",
                    pattern,
                    generator = other
                )));
            }
        }
        Ok(())
    }
}

fn active_patterns(record: &GeneratorRecord) -> Result<Vec<KeyPattern>> {
    Ok(match record.definition.compile()?.kind {
        Kind::Sequence(spec) if !record.deleted => spec.redis_keys,
        _ => Vec::new(),
    })
}

/// The `redis_keys` patterns that `record` would have for the first time.
pub(crate) fn new_patterns(record: &GeneratorRecord) -> Result<Vec<KeyPattern>> {
    let mut patterns = active_patterns(record)?;
    patterns.retain(|pattern| !record.patterns.contains(&pattern.to_string()));
    Ok(patterns)
}

/// Stores new generators from slot 1 on, with the catalog in slot 0. None may have [`new_patterns`].
pub(crate) fn create_all(snapshot: &Snapshot, new: Vec<(&str, GeneratorRecord)>) -> Result<Move<()>> {
    let (mut catalog, mut made) = (snapshot.get::<Catalog>(0)?.unwrap_or_default(), Move::granting(()));
    for (slot, (name, mut record)) in new.into_iter().enumerate() {
        catalog.check_captures(name, &[], &[])?;
        record.edition = (snapshot.identity.age(), 1);
        made = made.put(1 + slot, &record);
    }
    // It names one generator for each write, so after this one nodes must look at them all.
    catalog.recent.clear();
    Ok(made.put(0, &catalog))
}

/// Stores `record` in slot 1, with the catalog in slot 0. If it has [`new_patterns`], `names` must list every
/// generator, as read after the snapshot.
pub(crate) fn edit(
    snapshot: &Snapshot,
    name: &str,
    mut record: GeneratorRecord,
    names: &[String],
) -> Result<Move<()>> {
    let (mut catalog, new) = (snapshot.get::<Catalog>(0)?.unwrap_or_default(), new_patterns(&record)?);
    catalog.check_captures(name, &new, names)?;
    record.patterns.extend(new.iter().map(KeyPattern::to_string));
    record.edition = (snapshot.identity.age(), record.edition.1 + 1);
    catalog.set_claims(name, &record)?;
    catalog.recent.push(name.into());
    catalog.recent.drain(..catalog.recent.len().saturating_sub(RECENT_KEPT));
    Ok(Move::granting(()).put(0, &catalog).put(1, &record))
}
