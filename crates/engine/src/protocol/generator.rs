//! A generator's record, and the ways in which it may change. Every grant is conditional on it.

use std::collections::BTreeMap;
use std::sync::Arc;

use fahao_core::{
    Definition, Error, ErrorKind, Kind, KindName, Order, Result, Scramble, SequenceSpec, SnowflakeSpec, Spec,
    reason,
};
use fahao_store::{Record, Token};
use serde::{Deserialize, Serialize};

use super::format::{self, FORMAT, Stored, is_default};
use super::identity::Identity;
use super::margins::{self, Reaches};
use super::run::Run;
use super::shares::Share;

/// How many periods keep their floor: enough for any node whose clock is a period off.
const FLOORS_KEPT: usize = 4;

pub(crate) type ScrambleKey = [u8; 32];

/// The lowest number that may be granted, by period.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Floors(BTreeMap<u32, u64>);

impl Floors {
    pub(crate) fn of(&self, period: u32) -> Option<u64> {
        self.0.get(&period).copied()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn raise(&mut self, period: u32, floor: u64) {
        self.raise_reaching(period, floor, 0);
    }

    /// Raises a floor of a generator whose calls can count in `reach` periods before the present one.
    pub(super) fn raise_reaching(&mut self, period: u32, floor: u64, reach: u64) {
        let kept = self.0.entry(period).or_default();
        *kept = floor.max(*kept);
        while self.0.len() > FLOORS_KEPT + reach as usize {
            self.0.pop_first();
        }
    }

    pub(super) fn raise_to(&mut self, other: &Self, spec: &Spec) {
        let reach = match &spec.kind {
            Kind::Sequence(spec) => spec.calendar.periods_in(spec.backdate) - 1,
            _ => 0,
        };
        other.0.iter().for_each(|(period, floor)| self.raise_reaching(*period, *floor, reach));
    }

    /// The part of a run in hand that no `advance` has ruled out.
    pub(crate) fn trim(&self, run: Run) -> Run {
        run.from(rule!("drop-below-floor", self.of(run.period)).unwrap_or(0))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct GeneratorRecord {
    pub(super) definition: Definition,
    pub(super) deleted: bool,
    pub(super) born_ms: i64,
    /// How many recoveries came well before it, which its counters need not skip.
    pub(super) born_after: usize,
    /// How many recoveries and terms, and how many edits, came before this version. Repairs raise the write count, but not this.
    #[serde(default)]
    pub(super) edition: (usize, u64),
    /// How often the name was defined anew.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) life: u32,
    pub(super) scramble_key: Option<ScrambleKey>,
    pub(super) key_fingerprint: Option<String>,
    pub(super) floors: Floors,
    /// Every `redis_keys` pattern that it ever had.
    pub(super) patterns: Vec<String>,
    /// Older nodes ignore it, and allow for no reach at all.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) reaches: Reaches,
    /// How many recoveries there had been when the operator last lifted the margin.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) lifted: usize,
    /// The period in which that was.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) lifted_in: u32,
    /// The mark that its source was found below. Nothing more is taken from it until the operator lifts this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) source_went_below: Option<u64>,
    /// The share that its site had when it was made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) born_in: Share,
}

impl Stored for GeneratorRecord {
    const WHAT: &'static str = "the generator's record";
    const NEWEST: u32 = FORMAT;

    fn format(&self) -> u32 {
        let is_new = new_feature(&self.definition).is_some();
        if is_new || self.life > 0 || self.lifted > 0 || self.source_went_below.is_some() { 2 } else { 1 }
    }
}

/// What a definition has that a node of format 1 would not understand.
pub(crate) fn new_feature(definition: &Definition) -> Option<&'static str> {
    let is_strict_snowflake =
        definition.kind == KindName::Snowflake && definition.order == Some(Order::Strict);
    (definition.keyed == Some(true))
        .then_some("a keyed sequence")
        .or(is_strict_snowflake.then_some("a strict snowflake"))
        .or_else(|| {
            definition.compile().ok()?.has_new_numbering().then_some("this way of numbering or printing")
        })
}

impl GeneratorRecord {
    /// A new generator. It scrambles with the key in its file if it has one, and otherwise with `random_key`.
    pub(crate) fn new(
        spec: &Spec,
        identity: &Identity,
        now_ms: i64,
        file_key: Option<ScrambleKey>,
        random_key: ScrambleKey,
    ) -> Result<Self> {
        let born_after = identity.recoveries_long_before(now_ms);
        // No margin helps, since another key maps new numbers onto old IDs. A tail is kept apart by its time.
        if born_after < identity.recoveries().len()
            && matches!(spec.scramble, Scramble::Whole | Scramble::Key)
            && file_key.is_none()
        {
            return Err(Error::conflict(reason!(
                scramble_after_recovery,
                [scramble_key_file],
                "the cluster was recovered within the last day, so this may be a scrambled generator that \
                 the store lost, and under a new key it would repeat its IDs. If so, restore a backup that \
                 has it, or replace it with one whose IDs look different. Until the day is over, a new one \
                 needs `scramble_key_file`"
            )));
        }
        Ok(Self {
            definition: spec.definition().clone(),
            deleted: false,
            born_ms: now_ms,
            born_after,
            edition: (born_after, 0),
            life: 0,
            scramble_key: (spec.scramble != Scramble::Off && file_key.is_none()).then_some(random_key),
            key_fingerprint: file_key.as_ref().map(fahao_core::fingerprint),
            floors: Floors::default(),
            patterns: Vec::new(),
            reaches: Reaches::default(),
            lifted: 0,
            lifted_in: 0,
            source_went_below: None,
            born_in: identity.site().share(),
        })
    }

    pub(crate) fn definition(&self) -> &Definition {
        &self.definition
    }

    pub(crate) fn born_ms(&self) -> i64 {
        self.born_ms
    }

    /// Tells its scrambling key from any other, whether the store or a file holds it.
    pub(super) fn fingerprint(&self) -> Option<String> {
        self.key_fingerprint.clone().or(self.scramble_key.as_ref().map(fahao_core::fingerprint))
    }

    /// Whether its counters skip the margin of a recovery that came just before it was made.
    pub(crate) fn may_be_reborn(&self, identity: &Identity) -> bool {
        self.born_after < identity.recoveries().len()
    }
}

/// One version of a generator's record, compiled.
pub(crate) struct Version {
    pub(crate) name: String,
    pub(crate) token: Token,
    pub(crate) writes: u64,
    pub(crate) spec: Arc<Spec>,
    pub(super) record: GeneratorRecord,
}

impl Version {
    /// The error concerns this generator alone, and names it.
    pub(crate) fn parse(name: &str, stored: &Record) -> Result<Self> {
        let not_understood = |cause: &dyn std::fmt::Display| {
            let detail = reason!(
                definition_too_new,
                "this fahao does not understand its definition ({cause}); upgrade fahao here",
                cause
            );
            Error::unavailable(detail).permanent()
        };
        let record = format::decode::<GeneratorRecord>(&stored.value).map_err(|error| {
            // Sound JSON whose definition has an unknown key or value comes from a later version.
            let known = format::split(&stored.value).filter(|(format, _)| *format <= GeneratorRecord::NEWEST);
            let json = known.and_then(|(_, json)| serde_json::from_slice::<serde_json::Value>(json).ok());
            let cause = json.and_then(|json| Definition::deserialize(json.get("definition")?).err());
            cause.map_or(error, |cause| not_understood(&cause))
        });
        let version = record.and_then(|record| {
            let spec = Arc::new(record.definition.compile().map_err(|error| not_understood(&error))?);
            Ok(Self { name: name.into(), token: stored.token, writes: stored.writes, spec, record })
        });
        version.map_err(|error| error.about(format_args!("generator \"{name}\"")))
    }

    pub(crate) fn record(&self) -> &GeneratorRecord {
        &self.record
    }

    pub(crate) fn floors(&self) -> &Floors {
        &self.record.floors
    }

    pub(crate) fn is_deleted(&self) -> bool {
        self.record.deleted
    }

    pub(crate) fn check_live(&self) -> Result<()> {
        if self.record.deleted { Err(not_found(&self.name)) } else { Ok(()) }
    }

    pub(crate) fn sequence(&self) -> Result<&SequenceSpec> {
        let Kind::Sequence(spec) = &self.spec.kind else {
            let name = &self.name;
            return Err(Error::invalid(reason!(
                not_a_sequence,
                "\"{name}\" is not a sequence; only a sequence has a counter",
                name
            )));
        };
        Ok(spec)
    }

    pub(crate) fn snowflake(&self) -> Result<&SnowflakeSpec> {
        let Kind::Snowflake(spec) = &self.spec.kind else {
            return Err(Error::invalid(format!(
                "\"{}\" is not a snowflake, so it has no windows",
                self.name
            )));
        };
        Ok(spec)
    }

    /// The key to scramble with, given what this node's `scramble_key_file` holds.
    pub(crate) fn scramble_key(&self, file_key: Option<ScrambleKey>) -> Result<Option<ScrambleKey>> {
        if file_key.is_some_and(|key| Some(fahao_core::fingerprint(&key)) != self.record.fingerprint()) {
            let cure = match self.record.scramble_key {
                Some(_) => "`fahao export-key` writes the right one",
                None => "copy the original here",
            };
            return Err(Error::conflict(reason!(
                wrong_scramble_key,
                [scramble_key_file],
                "this node's scramble_key_file does not hold the key that \"{name}\" was created with, and \
                 would repeat its IDs; {cure}",
                name = self.name
            )));
        }
        Ok(file_key.or(self.record.scramble_key))
    }

    /// Whether `spec` differs only by what edits and a detach can change, in either direction.
    pub(crate) fn has_frozen_keys_of(&self, spec: &Spec) -> bool {
        let (one, other) = (self.spec.without_source(), spec.without_source());
        one.check_edit(&other).is_ok() || other.check_edit(&one).is_ok()
    }

    /// Whether both print every number as the same ID.
    pub(crate) fn prints_like(&self, other: &Self) -> bool {
        self.record.fingerprint() == other.record.fingerprint() && self.has_frozen_keys_of(&other.spec)
    }

    /// The record with the editable keys of `spec`, and no longer deleted. `None` if that changes nothing.
    ///
    /// `file_key` is what the `scramble_key_file` of `spec` holds. With one, the store lets go of its own copy.
    pub(crate) fn redefine(
        &self,
        spec: &Spec,
        identity: &Identity,
        file_key: Option<ScrambleKey>,
    ) -> Result<Option<GeneratorRecord>> {
        self.spec.check_edit(spec)?;
        self.scramble_key(file_key)?;
        let (definition, mut old) = (spec.definition().clone(), self.record.clone());
        if file_key.is_some() {
            (old.key_fingerprint, old.scramble_key) = (old.fingerprint(), None);
        }
        old.reaches.note(identity, &self.spec, spec);
        let is_changed = old.deleted || old.definition != definition;
        Ok(is_changed.then_some(GeneratorRecord { definition, deleted: false, ..old }))
    }

    pub(crate) fn delete(&self) -> GeneratorRecord {
        GeneratorRecord { deleted: true, ..self.record.clone() }
    }

    /// The record under which later grants of `period` exceed `above`.
    pub(crate) fn advance(&self, identity: &Identity, period: u32, above: u64) -> Result<GeneratorRecord> {
        let (name, spec) = (&self.name, self.sequence()?);
        if spec.source.is_some() {
            let detail = reason!(
                counter_is_at_source,
                "\"{name}\" takes its numbers from a source; raise that counter, or detach it",
                name
            );
            return Err(Error::conflict(detail));
        }
        check_limit(name, spec, above)?;
        let mut record = self.record.clone();
        record.floors.raise(period, margins::above(identity, self, spec, period, above));
        Ok(record)
    }

    /// Whether the operator has said that the store lacks none of its keys, nor any command that set a counter.
    ///
    /// Another recovery ends that, since the store may have lost what the operator loaded.
    pub(super) fn is_lifted(&self, identity: &Identity) -> bool {
        self.record.lifted >= identity.recoveries().len().max(1)
    }

    pub(super) fn is_born_since_recovery(&self, identity: &Identity) -> bool {
        identity.recoveries().last().is_some_and(|recovery| recovery.at_ms < self.record.born_ms)
    }

    /// The record that takes from its source again or, if that was not refused, has the margin lifted.
    pub(crate) fn lift(&self, identity: &Identity, now_ms: i64) -> Result<GeneratorRecord> {
        let lifted_in = self.sequence()?.calendar.period_at(now_ms);
        Ok(match self.record.source_went_below {
            Some(_) => GeneratorRecord { source_went_below: None, ..self.record.clone() },
            None => GeneratorRecord { lifted: identity.recoveries().len(), lifted_in, ..self.record.clone() },
        })
    }

    /// The record that refuses its source, which was found below `mark`.
    pub(crate) fn refuse_source(&self, mark: u64) -> GeneratorRecord {
        GeneratorRecord { source_went_below: Some(mark), ..self.record.clone() }
    }

    /// The record that counts in the store from `floor` on, where its source was fenced.
    pub(crate) fn detach(&self, floor: u64) -> GeneratorRecord {
        let definition = self.spec.without_source().definition().clone();
        let mut record = GeneratorRecord { definition, ..self.record.clone() };
        record.floors.raise(0, floor);
        record
    }
}

pub(super) fn check_limit(name: &str, spec: &SequenceSpec, number: u64) -> Result<()> {
    if number <= spec.last {
        return Ok(());
    }
    Err(Error::invalid(reason!(
        number_past_limit,
        "{number} is past the limit of \"{name}\"; give at most {last}",
        number,
        name,
        last = spec.last
    )))
}

pub(crate) fn not_found(name: &str) -> Error {
    let cure = "`fahao list` shows them, and `fahao create` adds one";
    Error::because(
        ErrorKind::NotFound,
        reason!(no_such_generator, "there is no generator named \"{name}\"; {cure}", name),
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use fahao_core::Reset;

    use super::*;

    #[test]
    fn a_repair_keeps_a_floor_for_every_period_in_reach() {
        let mut forgotten = Floors::default();
        (0..=30).for_each(|period| forgotten.raise_reaching(period, 7, fahao_core::MAX_PERIODS_IN_REACH));
        let daily = Definition::sequence().order(Order::Dense).reset(Reset::Daily).format("{date:%F}{n}");
        for (days, oldest) in [(0, None), (30, Some(7))] {
            let (spec, mut floors) =
                (daily.clone().backdate(Duration::from_hours(24 * days)).compile(), Floors::default());
            floors.raise_to(&forgotten, &spec.unwrap());
            assert_eq!((floors.of(0), floors.of(30)), (oldest, Some(7)));
        }
    }
}
