//! Creating, editing, advancing and deleting generators.

use std::collections::BTreeMap;

use fahao_core::{
    Definition, Error, KeyPattern, Kind, Order, Result, Scramble, SequenceSpec, Spec, check_name, fingerprint,
};
use fahao_store::Outcome;
use serde::{Deserialize, Serialize};

use super::Node;
use super::registry::{is_same_generator, key_from_file, scramble_key};
use crate::grants::Ticks;
use crate::ledger::{Book, Entry, QUIET};
use crate::records::{self, COUNTERS, Catalog, DENSE, GENERATORS, GeneratorRecord, Mark, WORKERS};

/// A name that is made this soon after a recovery may be one that the store lost, with its counters.
const REBIRTH_WITHIN_MS: i64 = 86_400_000;

/// A generator's name and definition.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GeneratorInfo {
    /// Its name.
    pub name: String,
    /// Its definition, with every default filled in and no password.
    pub definition: Definition,
}

impl GeneratorInfo {
    fn new(name: &str, record: &GeneratorRecord) -> Self {
        Self { name: name.into(), definition: record.definition.redacted() }
    }
}

/// What defining a generator did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Defined {
    /// False if the generator was there already.
    pub created: bool,
    /// The generator as it now is.
    pub info: GeneratorInfo,
    /// After narrowing `increment`: the site that takes over the freed numbers must start above this.
    pub mark: Option<u64>,
    /// After narrowing `workers`: the site that takes over the freed numbers must not issue before this time.
    pub ceiling_ms: Option<i64>,
}

/// A generator before an edit, if there was one, and after.
type Edit = (Option<Entry>, GeneratorRecord);

impl Node {
    /// Writes what `change` makes of a generator, with the catalog. `None` leaves it as it is.
    async fn edit(
        &self,
        name: &str,
        change: impl Fn(Option<&Entry>) -> Result<Option<GeneratorRecord>>,
    ) -> Result<Edit> {
        check_name(name)?;
        let _one_at_a_time = self.editing.lock().await;
        let edit = self.ledger.retry(|_| self.try_edit(name, &change)).await?;
        self.read_catalog().await?;
        Ok(edit)
    }

    async fn try_edit(
        &self,
        name: &str,
        change: &impl Fn(Option<&Entry>) -> Result<Option<GeneratorRecord>>,
    ) -> Result<Option<Edit>> {
        let (ledger, keys) =
            (&self.ledger, [records::identity_key(), records::catalog_key(), records::generator_key(name)]);
        let stored = ledger.read(&keys).await?;
        let old = stored[2].as_ref().map(Entry::parse).transpose()?;
        let Some(mut record) = change(old.as_ref())? else {
            let record = old.as_ref().ok_or_else(|| Entry::not_found(name))?.record.clone();
            return Ok(Some((old, record)));
        };
        let mut catalog: Catalog = records::decode_some(stored[1].as_ref())?.unwrap_or_default();
        let active = record.active_patterns()?;
        let new: Vec<_> =
            active.iter().filter(|pattern| !record.patterns.contains(pattern)).cloned().collect();
        let new_patterns =
            new.iter().map(|pattern| KeyPattern::parse(pattern)).collect::<Result<Vec<_>>>()?;
        catalog.check_captures(name, &new_patterns)?;
        self.check_names(&new_patterns, name).await?;
        record.patterns.extend(new);
        let (identity_token, identity) = ledger.identity()?;
        record.edition = (identity.recoveries.len(), record.edition.1 + 1);
        catalog.set_claims(name, &record.patterns, &active);
        catalog.note_change(name);
        let [_, catalog_key, key] = keys;
        let writes = vec![
            ledger.write(catalog_key, stored[1].as_ref(), &catalog),
            ledger.write(key, stored[2].as_ref(), &record),
        ];
        Ok((ledger.commit(writes, identity_token).await? == Outcome::Committed).then_some((old, record)))
    }

    pub(super) fn new_record(&self, spec: &Spec, born_after: usize) -> Result<GeneratorRecord> {
        let file_key = key_from_file(spec)?;
        let random_key =
            || [self.context.random(), self.context.random()].map(u128::to_le_bytes).concat().try_into().ok();
        Ok(GeneratorRecord {
            definition: spec.definition().clone(),
            deleted: false,
            born_ms: self.context.now_ms(),
            born_after,
            edition: (born_after, 0),
            scramble_key: (spec.scramble != Scramble::Off && file_key.is_none()).then(random_key).flatten(),
            key_fingerprint: file_key.as_ref().map(fingerprint),
            floors: BTreeMap::new(),
            patterns: Vec::new(),
        })
    }

    fn born_now(&self, spec: &Spec) -> Result<Option<GeneratorRecord>> {
        let (identity, old_ms) = (self.ledger.identity()?.1, self.context.now_ms() - REBIRTH_WITHIN_MS);
        let born_after = identity.recoveries.iter().take_while(|recovery| recovery.at_ms < old_ms).count();
        let (record, may_be_lost) =
            (self.new_record(spec, born_after)?, born_after < identity.recoveries.len());
        // No margin helps, since another key maps new numbers onto old IDs. A tail is kept apart by its time.
        if may_be_lost && spec.scramble == Scramble::Whole && record.scramble_key.is_some() {
            return Err(Error::conflict(
                "the cluster was recovered within the last day, so this may be a scrambled generator that the store \
                 lost, and under a new key it would repeat its IDs. If so, restore a backup that has it, or replace \
                 it with one whose IDs look different. Until the day is over, a new one needs `scramble_key_file`",
            ));
        }
        if may_be_lost && matches!(spec.kind, Kind::Sequence(_)) {
            tracing::warn!(
                "a sequence made within a day of a recovery may be one that was lost, so it skips the margin"
            );
        }
        Ok(Some(record))
    }

    /// Creates a generator unless the store knows the name, as it may not after a loss.
    pub(super) async fn create_if_missing(&self, name: &str, definition: Definition) -> Result<()> {
        let create = |old: Option<&Entry>| {
            if old.is_some() { Ok(None) } else { self.born_now(&definition.compile()?) }
        };
        self.edit(name, create).await.map(drop)
    }

    pub(crate) async fn define(&self, name: &str, definition: &Definition) -> Result<Defined> {
        let spec = definition.compile()?;
        let (old, record) = (self.edit(name, |old| {
            let Some(old) = old else { return self.born_now(&spec) };
            old.spec.check_edit(&spec).map_err(|error| match old.record.deleted {
                true => Error::conflict(format!(
                    "a deleted name comes back only with the same frozen keys: {error}"
                )),
                false => error,
            })?;
            scramble_key(name, &spec, &old.record)?;
            let is_same = !old.record.deleted && old.record.definition == *spec.definition();
            Ok((!is_same).then(|| GeneratorRecord {
                definition: spec.definition().clone(),
                deleted: false,
                ..old.record.clone()
            }))
        }))
        .await?;
        let created = old.as_ref().is_none_or(|old| old.record.deleted);
        let mut defined =
            Defined { created, info: GeneratorInfo::new(name, &record), mark: None, ceiling_ms: None };
        // Read after the edit, on which every later grant is conditional.
        match (old.as_ref().map(|old| &old.spec.kind), &spec.kind) {
            (Some(Kind::Sequence(old)), Kind::Sequence(new)) if old.increment != new.increment => {
                defined.mark = Some(self.highest_frontier(name, new).await?.saturating_sub(1));
            }
            (Some(Kind::Snowflake(old)), Kind::Snowflake(new))
                if old.workers.to_string() != new.workers.to_string() =>
            {
                let if_freed = |worker: &[u8], mark: &Mark| {
                    let worker = str::from_utf8(worker).ok()?.parse().ok()?;
                    (!new.workers.contains(worker)).then_some(mark.next)
                };
                let ceiling_ms = Ticks::of(new).start_ms(self.highest_mark(WORKERS, name, if_freed).await?);
                defined.ceiling_ms = Some(ceiling_ms.max(self.context.now_ms()));
            }
            _ => {}
        }
        Ok(defined)
    }

    /// Above all that any counter of a sequence may have issued, what the store lost of them included.
    async fn highest_frontier(&self, name: &str, spec: &SequenceSpec) -> Result<u64> {
        let view = Book::new(name, self.ledger.clone(), self.entry(name).await?).view(&[], false).await?;
        let family = if spec.order == Order::Dense { DENSE } else { COUNTERS };
        let stored =
            self.highest_mark(family, name, |_, mark| view.frontier(spec, Some(mark), mark.period)).await?;
        let unstored = view.frontier(spec, None, spec.calendar.period_at(self.context.now_ms()));
        Ok(stored.max(unstored.unwrap_or(spec.start)))
    }

    async fn highest_mark(
        &self,
        family: &str,
        name: &str,
        height: impl Fn(&[u8], &Mark) -> Option<u64>,
    ) -> Result<u64> {
        let mut highest = 0;
        (self.ledger.scan(&format!("{family}{name}"), |key, record| {
            highest = height(&key, &records::decode(&record.value)?).unwrap_or(0).max(highest);
            Ok(())
        }))
        .await?;
        // A scan does not notice a store that has gone back.
        self.recheck().await?;
        Ok(highest)
    }

    /// Creates a generator that a config file or program names, unless the store knows the name.
    pub(crate) async fn declare(&self, name: &str, definition: &Definition) -> Result<()> {
        let named = |error: Error| Error::new(error.kind(), format!("generator \"{name}\": {error}"));
        let spec = definition.compile().map_err(named)?;
        (self.edit(name, |old| {
            let Some(old) = old else { return self.born_now(&spec) };
            if old.record.deleted {
                tracing::warn!(
                    generator = name,
                    "it was deleted, and stays so; `fahao create` brings it back"
                );
                return Ok(None);
            }
            if !is_same_generator(&old.spec, &spec) {
                let clash =
                    old.spec.check_edit(&spec).err().map(|error| error.to_string()).unwrap_or_default();
                return Err(Error::conflict(format!(
                    "the store defines it differently, and the store wins: {clash}"
                )));
            }
            if old.record.definition != *spec.definition() {
                tracing::warn!(
                    generator = name,
                    "the store's definition differs and is used; `fahao create` edits it"
                );
            }
            scramble_key(name, &old.spec, &old.record).map(|_| None)
        }))
        .await
        .map(drop)
        .map_err(named)
    }

    pub(crate) async fn delete(&self, name: &str) -> Result<()> {
        let delete = |old: Option<&Entry>| {
            Ok(Some(GeneratorRecord { deleted: true, ..live(name, old)?.record.clone() }))
        };
        self.edit(name, delete).await.map(drop)
    }

    /// Raises the floor of a trend or strict sequence, and waits until the nodes have heard.
    pub(crate) async fn advance(&self, name: &str, above: u64) -> Result<()> {
        let (issuer, keys) =
            (self.issuer(name).await?, [fahao_store::Key::new(format!("{COUNTERS}{name}"), "0")]);
        let stored: Option<Mark> = records::decode_some(self.ledger.read(&keys).await?[0].as_ref())?;
        let owners_period = stored.filter(|_| issuer.strict().is_some()).map_or(0, |mark| mark.period);
        (self.edit(name, |old| {
            let old = live(name, old)?;
            let spec = sequence(name, old)?;
            if spec.source.is_some() {
                return Err(Error::conflict(format!(
                    "\"{name}\" takes its numbers from a source; raise that counter, or detach it"
                )));
            }
            if above > spec.last {
                return Err(Error::invalid(format!(
                    "{above} is past the limit of \"{name}\"; give at most {}",
                    spec.last
                )));
            }
            let mut record = old.record.clone();
            record.raise_floor(spec.calendar.period_at(self.context.now_ms()).max(owners_period), above + 1);
            Ok(Some(record))
        }))
        .await?;
        self.context.sleep(QUIET).await;
        Ok(())
    }

    /// Fences a sequence's source, and carries on above it in the store. Returns the first number after it.
    pub(crate) async fn detach(&self, name: &str) -> Result<u64> {
        let entry = self.entry(name).await?;
        let spec = sequence(name, &entry)?;
        let no_source =
            || Error::conflict(format!("\"{name}\" has no source, so there is nothing to detach"));
        let floor = self.origin.open(spec.source.as_ref().ok_or_else(no_source)?, spec)?.fence().await?;
        (self.edit(name, |old| {
            let old = live(name, old)?;
            let mut record = GeneratorRecord {
                definition: old.spec.without_source().definition().clone(),
                ..old.record.clone()
            };
            record.raise_floor(0, floor);
            Ok(Some(record))
        }))
        .await?;
        Ok(floor)
    }

    async fn entry(&self, name: &str) -> Result<Entry> {
        check_name(name)?;
        let stored = self.ledger.read(&[records::generator_key(name)]).await?.remove(0);
        stored
            .as_ref()
            .map(Entry::parse)
            .transpose()?
            .filter(|entry| !entry.record.deleted)
            .ok_or_else(|| Entry::not_found(name))
    }

    pub(crate) async fn describe(&self, name: &str) -> Result<GeneratorInfo> {
        Ok(GeneratorInfo::new(name, &self.entry(name).await?.record))
    }

    pub(crate) async fn list(&self) -> Result<Vec<GeneratorInfo>> {
        let live = self.all_generators().await?.into_iter().filter(|(_, record)| !record.deleted);
        Ok(live.map(|(name, record)| GeneratorInfo::new(&name, &record)).collect())
    }

    pub(super) async fn all_generators(&self) -> Result<BTreeMap<String, GeneratorRecord>> {
        let mut all = BTreeMap::new();
        (self.ledger.scan(GENERATORS, |name, record| {
            all.insert(String::from_utf8_lossy(&name).into_owned(), records::decode(&record.value)?);
            Ok(())
        }))
        .await?;
        Ok(all)
    }
}

impl GeneratorRecord {
    /// The `redis_keys` patterns that lead to it now.
    pub(super) fn active_patterns(&self) -> Result<Vec<String>> {
        Ok(match self.definition.compile()?.kind {
            Kind::Sequence(spec) if !self.deleted => {
                spec.redis_keys.iter().map(KeyPattern::to_string).collect()
            }
            _ => Vec::new(),
        })
    }
}

fn live<'a>(name: &str, entry: Option<&'a Entry>) -> Result<&'a Entry> {
    entry.filter(|entry| !entry.record.deleted).ok_or_else(|| Entry::not_found(name))
}

fn sequence<'a>(name: &str, entry: &'a Entry) -> Result<&'a SequenceSpec> {
    match &entry.spec.kind {
        Kind::Sequence(spec) => Ok(spec),
        _ => Err(Error::invalid(format!(
            "\"{name}\" is not a sequence; only a sequence has a counter to move"
        ))),
    }
}
