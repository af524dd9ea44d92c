//! The generators that a config file or a program names. However many there are, a start reads them in a few calls,
//! and creates the new ones in a few commits.

use fahao_core::{Definition, Error, Result, Spec, check_name};
use fahao_store::{Key, MAX_COMMIT_BYTES};

use super::catalog::{Catalog, check_declared};
use crate::protocol::generator::Version;
use crate::protocol::{catalog, format, keys};
use crate::storage::{Attempt, Storage};

type Declared = (String, Definition);

/// Declares each of `declared`, as [`Catalog::declare`] would.
pub(super) async fn declare_all(storage: &Storage, catalog: &Catalog, declared: &[Declared]) -> Result<()> {
    for some in declared.chunks(storage.max_writes() - 1) {
        let mut new = still_new(storage, some.iter().collect()).await?;
        while let Some(((name, definition), _)) = new.first() {
            // Whatever is out of the ordinary, such as a race or a refusal, is left to the way that explains it.
            let created = create_leading(storage, catalog, &new).await.unwrap_or(0);
            if created > 0 {
                new.drain(..created);
                continue;
            }
            catalog.declare(name, definition).await?;
            new = still_new(storage, new[1..].iter().map(|(declared, _)| *declared).collect()).await?;
        }
    }
    Ok(())
}

/// Those of `declared` that the store does not know, compiled. It fails if the store defines another differently.
async fn still_new<'a>(storage: &Storage, declared: Vec<&'a Declared>) -> Result<Vec<(&'a Declared, Spec)>> {
    declared.iter().try_for_each(|(name, _)| check_name(name))?;
    let keys: Vec<_> = declared.iter().map(|(name, _)| keys::generator(name)).collect();
    let (found, _) = storage.retry(|_| async { Ok(Attempt::Done(storage.read(&keys).await?, None)) }).await?;
    let mut new = Vec::new();
    for (declared @ (name, definition), stored) in declared.into_iter().zip(found) {
        let named = |error: Error| error.about(format_args!("generator \"{name}\""));
        let spec = definition.compile().map_err(named)?;
        match stored {
            Some(stored) => check_declared(&Version::parse(name, &stored)?, &spec).map_err(named)?,
            None => new.push((declared, spec)),
        }
    }
    Ok(new)
}

/// Creates in one commit as many of the first of `new` as it can, and says how many.
async fn create_leading(storage: &Storage, catalog: &Catalog, new: &[(&Declared, Spec)]) -> Result<usize> {
    let (identity, mut records, mut bytes) = (storage.identity()?, Vec::<(&str, _)>::new(), 0);
    let earlier = (storage.snapshot(&[keys::catalog()]).await?).records.remove(0);
    for ((name, _), spec) in new {
        let Ok(record) = catalog.new_record(spec, &identity) else { break };
        bytes += format::encode(&record).len();
        let is_plain = catalog::new_patterns(&record)?.is_empty()
            && identity.site().share().check_definition(name, None, &record).is_ok()
            && records.iter().all(|(other, _)| other != name);
        if !is_plain || bytes > MAX_COMMIT_BYTES / 2 {
            break;
        }
        records.push((name.as_str(), record));
    }
    let count = records.len();
    let keys: Vec<Key> =
        [keys::catalog()].into_iter().chain(records.iter().map(|it| keys::generator(it.0))).collect();
    let snapshot = storage.snapshot_of(&keys, [vec![earlier], vec![None; count]].concat())?;
    if count < 2 || snapshot.identity != identity {
        return Ok(0);
    }
    let committed = storage.commit(&snapshot, catalog::create_all(&snapshot, records)?).await?;
    Ok(if matches!(committed, Attempt::Done(..)) { count } else { 0 })
}
