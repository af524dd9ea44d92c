//! Creating, editing, advancing and deleting generators.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::{
    Change, Definition, Error, Kind, Order, Patch, Reason, Result, SequenceSpec, SnowflakeSpec, Spec,
    check_name, reason,
};
use serde::{Deserialize, Serialize};

use super::registry::{Registry, key_from_file};
use super::routes::Routes;
use crate::protocol::counters::{self, Counter};
use crate::protocol::format::{self, Stored};
use crate::protocol::generator::{GeneratorRecord, Version, new_feature, not_found};
use crate::protocol::identity::Identity;
use crate::protocol::losses::QUIET;
use crate::protocol::margins::TimeFloor;
use crate::protocol::sources::{Draw, FenceOwner, went_back};
use crate::protocol::window::Ticks;
use crate::protocol::windows::Worker;
use crate::protocol::{catalog, dates, keys};
use crate::storage::{Attempt, Storage, StoredGenerator};

/// A generator's name and definition.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GeneratorInfo {
    /// Its name.
    pub name: String,
    /// Its definition, with every default filled in and no password.
    pub definition: Definition,
    /// Why this version of fahao cannot read the generator, whose `definition` then means nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// The same, with its code.
    #[doc(hidden)]
    #[serde(skip)]
    pub refusal_reason: Option<Reason>,
}

impl GeneratorInfo {
    fn new(name: &str, record: &GeneratorRecord) -> Self {
        Self {
            name: name.into(),
            definition: record.definition().redacted(),
            refusal: None,
            refusal_reason: None,
        }
    }

    /// A checksum of the definition, by which an edit can tell that another came first.
    #[doc(hidden)]
    pub fn revision(&self) -> String {
        let json = serde_json::to_vec(&self.definition).expect("a definition holds only what JSON can");
        format!("{:08x}", crc32fast::hash(&json))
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
    /// The keys that differ from the name's earlier definition.
    pub changes: Vec<Change>,
    /// What is valid, and probably not meant.
    pub warnings: Vec<String>,
    /// The same, with their codes.
    #[doc(hidden)]
    pub warning_reasons: Vec<Reason>,
}

/// How a definition is to be changed.
#[derive(Clone, Debug, Default)]
pub struct EditOptions {
    /// Answers as the change would, and changes nothing.
    pub is_plan: bool,
    /// The [revision](GeneratorInfo::revision) that the generator must have, or [`ABSENT`](Self::ABSENT).
    pub revision: Option<String>,
}

impl EditOptions {
    /// The revision of a generator that does not exist.
    pub const ABSENT: &str = "none";

    fn mode(&self) -> Mode {
        if self.is_plan { Mode::Plan } else { Mode::Write }
    }

    /// What an edit `made` of `old`, if that is the expected revision. An edit that would change nothing passes
    /// under any, so that one whose reply was lost can be repeated.
    fn admit(
        &self,
        name: &str,
        old: Option<&Version>,
        made: Result<Option<GeneratorRecord>>,
    ) -> Result<Option<GeneratorRecord>> {
        let Some(expected) = self.revision.as_deref().filter(|_| !matches!(made, Ok(None))) else {
            return made;
        };
        let found =
            old.filter(|old| !old.is_deleted()).map(|old| GeneratorInfo::new(name, old.record()).revision());
        match expected {
            _ if expected == found.as_deref().unwrap_or(Self::ABSENT) => made,
            Self::ABSENT => Err(Error::conflict(reason!(
                name_taken,
                "\"{name}\" exists, and is defined differently: choose another name, or edit it",
                name
            ))),
            _ => Err(Error::conflict(reason!(
                edited_meanwhile,
                "\"{name}\" was changed after it was read: read it again, then repeat the edit",
                name
            ))),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Write,
    /// Answers as a write would, and changes nothing.
    Plan,
}

pub(crate) struct Catalog {
    storage: Arc<Storage>,
    registry: Arc<Registry>,
    routes: Arc<Routes>,
    /// Changes of definitions all write the catalog's record, so this node makes them one at a time.
    editing: tokio::sync::Mutex<()>,
}

impl Catalog {
    pub(super) fn new(storage: Arc<Storage>, registry: Arc<Registry>, routes: Arc<Routes>) -> Self {
        Self { storage, registry, routes, editing: Default::default() }
    }

    /// Writes what `change` makes of a generator; `None` leaves it as it is. Returns the version before, if there
    /// was one, and the record after.
    async fn edit(
        &self,
        name: &str,
        change: impl Fn(Option<&Version>, &Identity) -> Result<Option<GeneratorRecord>>,
    ) -> Result<(Option<Version>, GeneratorRecord)> {
        self.revise(name, Mode::Write, false, |old, (identity, _)| change(old, identity)).await
    }

    /// [`edit`](Self::edit), for a `change` that is also told whether the name may have a mark.
    /// That is looked up only if it `may_begin_anew`.
    async fn revise(
        &self,
        name: &str,
        mode: Mode,
        may_begin_anew: bool,
        change: impl Fn(Option<&Version>, (&Identity, bool)) -> Result<Option<GeneratorRecord>>,
    ) -> Result<(Option<Version>, GeneratorRecord)> {
        check_name(name)?;
        let (storage, keys) = (&self.storage, [keys::catalog(), keys::generator(name)]);
        let _one_at_a_time = self.editing.lock().await;
        let (edit, _) = (storage.retry(|_| async {
            let snapshot = storage.snapshot(&keys).await?;
            let old = snapshot.records[1].as_ref().map(|stored| Version::parse(name, stored)).transpose()?;
            let is_candidate = may_begin_anew && old.as_ref().is_some_and(Version::is_deleted);
            let has_marks = !is_candidate || has_marks(storage, name).await?;
            let Some(record) = change(old.as_ref(), (&snapshot.identity, has_marks))? else {
                let record = old.as_ref().ok_or_else(|| not_found(name))?.record().clone();
                return Ok(Attempt::Done((old, record), None));
            };
            snapshot.identity.site().share().check_definition(name, old.as_ref(), &record)?;
            let names = match catalog::new_patterns(&record)?.is_empty() {
                true => Vec::new(),
                false => all_generators(storage).await?.into_keys().collect(),
            };
            let made = catalog::edit(&snapshot, name, record.clone(), &names)?;
            if mode == Mode::Plan {
                return Ok(Attempt::Done((old, record), None));
            }
            Ok(storage.commit(&snapshot, made).await?.map(|()| (old, record)))
        }))
        .await?;
        self.routes.read_catalog().await?;
        Ok(edit)
    }

    pub(super) fn new_record(&self, spec: &Spec, identity: &Identity) -> Result<GeneratorRecord> {
        let context = &self.storage.context;
        let random_key = std::array::from_fn(|_| context.random_below(256) as u8);
        let record =
            GeneratorRecord::new(spec, identity, context.now_ms(), key_from_file(spec)?, random_key)?;
        if record.may_be_reborn(identity) && matches!(spec.kind, Kind::Sequence(_)) {
            tracing::warn!(
                "a sequence made within a day of a recovery may be one that was lost, so it skips the margin"
            );
        }
        Ok(record)
    }

    async fn await_format_of(&self, definition: &Definition) -> Result<()> {
        let Some(feature) = new_feature(definition) else { return Ok(()) };
        self.storage.await_upgrade(feature).await
    }

    fn create(&self, spec: &Spec) -> Result<Option<GeneratorRecord>> {
        self.new_record(spec, &*self.storage.identity()?).map(Some)
    }

    /// Creates a generator unless the store knows the name, as it may not after a loss.
    pub(super) async fn create_if_missing(&self, name: &str, spec: &Spec) -> Result<()> {
        if self.storage.read(&[keys::generator(name)]).await?[0].is_some() {
            return Ok(());
        }
        self.edit(name, |old, _| if old.is_some() { Ok(None) } else { self.create(spec) }).await.map(drop)
    }

    pub(crate) async fn define(
        &self,
        name: &str,
        definition: &Definition,
        options: &EditOptions,
    ) -> Result<Defined> {
        let bare = definition.compile()?;
        self.await_format_of(definition).await?;
        let change = |old: Option<&Version>, (identity, has_marks): (&Identity, bool)| {
            let Some(old) = old else { return self.create(&bare) };
            let spec = old.completed(definition)?;
            match redefine(old, &spec, identity) {
                Err(clash) if old.is_deleted() && clash.kind() == fahao_core::ErrorKind::Conflict => {
                    let anew = old.anew(self.new_record(&spec, identity)?, identity, has_marks);
                    anew.map(Some).map_err(|obstacle| {
                        let mut reason =
                            obstacle.reason().clone().reworded(|words| format!("{words}: {clash}"));
                        reason.keys.clone_from(&clash.reason().keys);
                        Error::conflict(reason)
                    })
                }
                redefined => redefined,
            }
        };
        let (old, record) = self
            .revise(name, options.mode(), true, |old, known| options.admit(name, old, change(old, known)))
            .await?;
        self.report(name, old, record, options.mode()).await
    }

    pub(crate) async fn patch(&self, name: &str, patch: &Patch, options: &EditOptions) -> Result<Defined> {
        let (old, record) = (self.revise(name, options.mode(), false, |old, (identity, _)| {
            let old = old.filter(|old| !old.is_deleted()).ok_or_else(|| not_found(name))?;
            options.admit(name, Some(old), old.patched(patch).and_then(|spec| redefine(old, &spec, identity)))
        }))
        .await?;
        self.report(name, old, record, options.mode()).await
    }

    async fn report(
        &self,
        name: &str,
        old: Option<Version>,
        record: GeneratorRecord,
        mode: Mode,
    ) -> Result<Defined> {
        let spec = record.definition().compile()?;
        let edited = old.as_ref().filter(|old| old.is_same_life(&record));
        let mut warning_reasons = spec.warnings(self.storage.context.now_ms());
        warning_reasons.extend(edited.iter().flat_map(|old| spec.warnings_after(&old.spec)));
        if old.is_some() && edited.is_none() {
            warning_reasons.push(reason!(
                defined_anew,
                "clients ask a node for each ID of a name that was defined anew; for them to issue in their \
                 own process, use a name that never existed"
            ));
        }
        let mut defined = Defined {
            created: old.as_ref().is_none_or(Version::is_deleted),
            info: GeneratorInfo::new(name, &record),
            mark: None,
            ceiling_ms: None,
            changes: old.iter().flat_map(|old| old.spec.definition().changes_to(spec.definition())).collect(),
            warnings: warning_reasons.iter().map(Reason::to_string).collect(),
            warning_reasons,
        };
        // Read after the edit, on which every later grant is conditional.
        match (edited.filter(|_| mode == Mode::Write).map(|old| &old.spec.kind), &spec.kind) {
            (Some(Kind::Sequence(old)), Kind::Sequence(new)) if old.increment != new.increment => {
                defined.mark = Some(self.highest_frontier(name, new).await?.saturating_sub(1));
            }
            (Some(Kind::Snowflake(old)), Kind::Snowflake(new))
                if old.workers.to_string() != new.workers.to_string() =>
            {
                defined.ceiling_ms = Some(self.end_of_freed_windows(name, new).await?);
            }
            _ => {}
        }
        Ok(defined)
    }

    /// Above all that any counter of a sequence may have issued, what the store lost of them included.
    async fn highest_frontier(&self, name: &str, spec: &SequenceSpec) -> Result<u64> {
        let generator = StoredGenerator::new(self.storage.clone(), self.version(name).await?);
        let snapshot = generator.snapshot(&[], false).await?;
        let family = if spec.order == Order::Dense { keys::DENSE } else { keys::COUNTERS };
        let height =
            |_: &[u8], counter: Counter| counters::height(&snapshot, spec, Some(counter), counter.period());
        let stored = self.highest_mark(&generator.namespace(family), height).await?;
        let periods = dates::in_reach(spec, self.storage.context.now_ms());
        Ok(periods.map(|period| counters::height(&snapshot, spec, None, period)).fold(stored, u64::max))
    }

    /// When the last window ends on the worker numbers that `spec` no longer has.
    async fn end_of_freed_windows(&self, name: &str, spec: &SnowflakeSpec) -> Result<i64> {
        let is_candidated =
            |key: &[u8]| keys::worker_number(key).is_some_and(|number| !spec.workers.contains(number));
        let height = |key: &[u8], worker: Worker| if is_candidated(key) { worker.next() } else { 0 };
        let end = self.highest_mark(&format!("{}{name}", keys::WORKERS), height).await?;
        let floor = TimeFloor::of(&*self.storage.identity()?, &self.version(name).await?, spec);
        Ok(Ticks::of(spec).start_ms(end.max(floor.tick)).max(self.storage.context.now_ms()))
    }

    async fn highest_mark<T: Stored>(
        &self,
        namespace: &str,
        height: impl Fn(&[u8], T) -> u64,
    ) -> Result<u64> {
        let mut highest = 0;
        (self.storage.scan_checked(namespace, |key, record| {
            highest = height(&key, format::decode(&record.value)?).max(highest);
            Ok(())
        }))
        .await?;
        Ok(highest)
    }

    /// Creates a generator that a config file or program names, unless the store knows the name.
    pub(crate) async fn declare(&self, name: &str, definition: &Definition) -> Result<()> {
        let named = |error: Error| error.about(format_args!("generator \"{name}\""));
        let spec = definition.compile().map_err(named)?;
        // Sites may share one config file.
        if self.storage.identity()?.site().share().is_for_another_site(name, &spec)
            && self.storage.read(&[keys::generator(name)]).await?[0].is_none()
        {
            tracing::warn!(
                generator = name,
                "it is strict or dense, and its name is another site's; it is left out here"
            );
            return Ok(());
        }
        self.await_format_of(definition).await.map_err(named)?;
        let change = |old: Option<&Version>| {
            old.map_or_else(|| self.create(&spec), |old| check_declared(old, &spec).map(|()| None))
        };
        self.edit(name, |old, _| change(old).map_err(named)).await.map(drop)
    }

    /// Writes what `change` makes of a generator that exists.
    async fn edit_live(
        &self,
        name: &str,
        change: impl Fn(&Version, &Identity) -> Result<GeneratorRecord>,
    ) -> Result<()> {
        (self.edit(name, |old, identity| {
            change(old.filter(|old| !old.is_deleted()).ok_or_else(|| not_found(name))?, identity).map(Some)
        }))
        .await
        .map(drop)
    }

    pub(crate) async fn delete(&self, name: &str) -> Result<()> {
        self.edit_live(name, |old, _| Ok(old.delete())).await
    }

    pub(crate) async fn lift(&self, name: &str) -> Result<()> {
        self.storage.await_upgrade("lifting a margin").await?;
        self.edit_live(name, |old, identity| old.lift(identity, self.storage.context.now_ms())).await
    }

    /// Raises the floor of a trend or strict sequence, and waits until the nodes have heard.
    pub(crate) async fn advance(&self, name: &str, above: u64) -> Result<()> {
        // A strict sequence's owner may be a period ahead of this node.
        let stored: Option<Counter> =
            format::decode_some(self.storage.read(&[keys::counter(name, 0)]).await?[0].as_ref())?;
        (self.edit_live(name, |old, identity| {
            old.check_site(identity)?;
            let period = old.sequence()?.calendar.period_at(self.storage.context.now_ms());
            old.advance(identity, period.max(stored.map_or(0, |counter| counter.period())), above)
        }))
        .await?;
        self.storage.context.sleep(rule!("advance-wait", QUIET)).await;
        Ok(())
    }

    /// Fences a sequence's source, and carries on above it in the store. Returns the first number after it.
    pub(crate) async fn detach(&self, name: &str) -> Result<u64> {
        let generator = StoredGenerator::new(self.storage.clone(), self.version(name).await?);
        let keys = [keys::counter(name, 0)];
        let snapshot = generator.snapshot(&keys, true).await?;
        let (spec, draw) = (snapshot.generator().sequence()?, Draw::new(&snapshot, &Default::default())?);
        let no_source =
            || Error::conflict(format!("\"{name}\" has no source, so there is nothing to detach"));
        let source = self.registry.origin.open(spec.source.as_ref().ok_or_else(no_source)?, spec)?;
        let owner = FenceOwner::of(&snapshot.identity, snapshot.generator());
        let fenced_at = owner.check(source.fence(owner.number()).await?)?;
        if draw.floor(fenced_at).is_none() {
            let cure = "it is fenced now, so put it back in use before you detach again";
            return Err(went_back(name, draw.mark, false).about(cure));
        }
        self.edit_live(name, |old, _| Ok(old.detach(fenced_at))).await.map(|()| fenced_at)
    }

    pub(super) async fn version(&self, name: &str) -> Result<Version> {
        check_name(name)?;
        let stored = self.storage.read(&[keys::generator(name)]).await?.remove(0);
        let version = Version::parse(name, &stored.ok_or_else(|| not_found(name))?)?;
        version.check_live().map(|()| version)
    }

    pub(crate) async fn describe(&self, name: &str) -> Result<GeneratorInfo> {
        Ok(GeneratorInfo::new(name, self.version(name).await?.record()))
    }

    pub(crate) async fn list(&self) -> Result<Vec<GeneratorInfo>> {
        Ok(all_generators(&self.storage).await?.into_iter().filter_map(listed).collect())
    }

    pub(crate) async fn list_known(&self) -> Vec<GeneratorInfo> {
        if self.storage.outage().is_none()
            && let Ok(all) = self.list().await
        {
            return all;
        }
        let parse = |(name, record): &(String, _)| (name.clone(), Version::parse(name, record));
        self.registry.definitions.all().iter().map(parse).filter_map(listed).collect()
    }
}

fn listed((name, version): (String, Result<Version>)) -> Option<GeneratorInfo> {
    match version {
        Ok(version) => (!version.is_deleted()).then(|| GeneratorInfo::new(&name, version.record())),
        Err(error) => Some(GeneratorInfo {
            name,
            definition: Definition::default(),
            refusal: Some(error.to_string()),
            refusal_reason: Some(error.reason().clone()),
        }),
    }
}

fn redefine(old: &Version, spec: &Spec, identity: &Identity) -> Result<Option<GeneratorRecord>> {
    // A clash of keys is a better answer than a missing file.
    old.spec.check_edit(spec)?;
    let record = old.redefine(spec, identity, key_from_file(spec)?)?;
    // An older node would take this for a change of a frozen key.
    if old.spec.scramble_key_file != spec.scramble_key_file && identity.format() < format::FORMAT {
        return Err(format::needs_upgrade("moving a key to a file"));
    }
    Ok(record)
}

/// Whether a generator ever had a grant. It fails if the store has gone back.
async fn has_marks(storage: &Storage, name: &str) -> Result<bool> {
    for family in [keys::COUNTERS, keys::DENSE, keys::WORKERS] {
        if !storage.peek_first_page(&format!("{family}{name}")).await?.is_empty() {
            return Ok(true);
        }
    }
    storage.recheck().await.map(|()| false)
}

/// Whether a node that declares `spec` may start on a store that has `stored`.
pub(super) fn check_declared(stored: &Version, spec: &Spec) -> Result<()> {
    let generator = &stored.name;
    if stored.is_deleted() {
        tracing::warn!(generator, "it was deleted, and stays so; `fahao create` brings it back");
        return Ok(());
    }
    if !stored.has_frozen_keys_of(spec) {
        let clash = stored.spec.check_edit(spec).err().map(|error| error.to_string()).unwrap_or_default();
        return Err(Error::conflict(format!(
            "the store defines it differently, and the store wins: {clash}"
        )));
    }
    if spec.definition() != stored.record().definition() {
        tracing::warn!(
            generator,
            "the store's definition differs and is used; `fahao apply --plan` shows how"
        );
    }
    // Whoever declares a key file relies on it to keep two sites apart, so it must hold the key that is in use.
    stored.scramble_key(key_from_file(&stored.spec)?.or(key_from_file(spec)?)).map(drop)
}

/// Every generator, deleted or not, or the reason why it cannot be read.
pub(super) async fn all_generators(storage: &Storage) -> Result<BTreeMap<String, Result<Version>>> {
    let mut all = BTreeMap::new();
    (storage.scan(keys::GENERATORS, |name, record| {
        let name = String::from_utf8_lossy(&name);
        all.insert(name.to_string(), Version::parse(&name, &record));
        Ok(())
    }))
    .await?;
    Ok(all)
}
