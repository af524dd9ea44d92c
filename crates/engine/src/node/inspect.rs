//! Reading a store without joining its cluster. Nothing here writes a record.

use std::sync::Arc;

use fahao_core::{Definition, Error, Result, check_name};
use fahao_store::Store;

use super::catalog::{all_generators, check_declared};
use super::registry::key_from_file;
use crate::host::Context;
use crate::protocol::generator::{ScrambleKey, Version, not_found};
use crate::protocol::keys;
use crate::storage::Storage;

pub(crate) struct Inspection(Storage);

impl Inspection {
    pub(crate) fn new(context: Arc<Context>, store: Arc<dyn Store>) -> Self {
        Self(Storage::new(context, store, None))
    }

    /// Fails if a node that declares these generators would not start. Otherwise says how the store differs.
    pub(crate) async fn check(&self, declared: &[(String, Definition)]) -> Result<Vec<String>> {
        let (mut stored, mut notes) = (all_generators(&self.0).await?, Vec::new());
        for (name, definition) in declared {
            let named = |error: Error| error.about(format_args!("generator \"{name}\""));
            let spec = definition.compile().map_err(named)?;
            let Some(version) = stored.remove(name).transpose()? else {
                key_from_file(&spec).map_err(named)?;
                continue;
            };
            check_declared(&version, &spec).map_err(named)?;
            if version.is_deleted() {
                notes.push(format!("generator \"{name}\" was deleted, and a start leaves it so"));
                continue;
            }
            let changes = version.spec.definition().changes_to(version.completed(definition)?.definition());
            let note = |change| {
                format!("generator \"{name}\" differs in the store, and a start does not apply {change}")
            };
            notes.extend(changes.iter().map(note));
        }
        Ok(notes)
    }

    /// The scrambling key that the store holds for a generator.
    pub(crate) async fn scramble_key(&self, name: &str) -> Result<ScrambleKey> {
        check_name(name)?;
        let stored = self.0.peek(&[keys::generator(name)]).await?.remove(0);
        Version::parse(name, &stored.ok_or_else(|| not_found(name))?)?.scramble_key(None)?.ok_or_else(|| {
            Error::conflict(format!(
                "the store has no key for \"{name}\": it is not scrambled, or has a `scramble_key_file`"
            ))
        })
    }
}
