//! Checks a write against the record that it replaces. It knows nothing of the move that made the write, and
//! runs in release builds too.

use fahao_core::Result;
use fahao_store::{Key, Record};
use serde::{Deserialize, Serialize};

use super::format::{self, Stored, decode, decode_some};
use super::generator::GeneratorRecord;
use super::identity::Identity;
use super::keys;
use super::moves::{Change, Holder, Write};
use super::terms::Term;

/// What every kind of mark has in common.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Mark {
    period: u32,
    next: u64,
    from: u64,
    holder: Option<String>,
}

impl Stored for Mark {
    const WHAT: &'static str = "a high-water mark";
}

/// The number of the invariant that `write` would break, if any. A repair may also put back the original of a
/// generator that was made anew in an emptied store.
pub(crate) fn broken(key: &Key, old: Option<&Record>, write: &Write, is_repair: bool) -> Result<Option<u8>> {
    let (is_generator, is_identity) = (key.namespace == keys::GENERATORS, *key == keys::identity());
    let value = match &write.change {
        Change::Put(value) => value,
        Change::Delete if keys::is_mark(key) => return Ok(Some(3)),
        Change::Delete if is_generator || is_identity => return Ok(Some(6)),
        Change::Delete | Change::Keep => return Ok(None),
    };
    if keys::is_mark(key) {
        let (before, after): (Mark, Mark) = (decode_some(old)?.unwrap_or_default(), decode(value)?);
        let is_holder = match &write.holder {
            Some(Holder::Token(token)) => old.is_some_and(|old| old.token == *token),
            Some(Holder::Name(name)) => before.holder.as_ref() == Some(name),
            None => false,
        };
        let lowest = (before.period, if is_holder { before.from.min(before.next) } else { before.next });
        let granted = &write.granted;
        if !granted.is_empty() && ((after.period, granted.start) < lowest || granted.end > after.next) {
            return Ok(Some(2));
        }
        return Ok(((after.period, after.next) < lowest).then_some(3));
    }
    let Some(old) = old else { return Ok(None) };
    if is_generator && !is_repair {
        let (before, after): (GeneratorRecord, GeneratorRecord) = (decode(&old.value)?, decode(value)?);
        let (was, is) = (before.definition.compile()?, after.definition.compile()?);
        let is_same = was.without_source().check_edit(&is.without_source()).is_ok()
            && (before.life, before.fingerprint()) == (after.life, after.fingerprint());
        let is_anew = before.deleted
            && before.floors.is_empty()
            && (before.life + 1, before.born_after) == (after.life, after.born_after);
        let keeps_patterns = before.patterns.iter().all(|pattern| after.patterns.contains(pattern));
        return Ok((!(keeps_patterns && (is_same || is_anew))).then_some(6));
    }
    if is_identity {
        let (before, after): (Identity, Identity) = (decode(&old.value)?, decode(value)?);
        if before.site().is_filling() {
            return Ok(None);
        }
        if !before.may_become(&after) {
            return Ok(Some(10));
        }
        let is_resumed = before.halted().is_some() && after.halted().is_none();
        if after.recoveries().len() < before.recoveries().len() + usize::from(is_resumed) {
            return Ok(Some(7));
        }
        if after.term().map(Term::number) < before.term().map(Term::number)
            && after.format() == before.format()
        {
            return Ok(Some(9));
        }
        return Ok((after.format() < before.format()).then_some(8));
    }
    Ok(None)
}

/// Refuses a record that some node of the cluster may be unable to read.
pub(crate) fn check_format(identity: &Identity, key: &Key, write: &Write) -> Result<()> {
    let Change::Put(value) = &write.change else { return Ok(()) };
    match format::split(value) {
        Some((format, _)) if format > identity.format() && *key != keys::identity() => {
            Err(format::needs_upgrade("this change"))
        }
        _ => Ok(()),
    }
}
