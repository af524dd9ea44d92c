//! The record that says when definitions change, and which generator a Redis key belongs to.

use std::sync::Arc;

use fahao_core::{Error, ErrorKind, KeyPattern, Result};
use fahao_store::Record;

use super::Node;
use crate::issuer::Issuer;
use crate::records::{self, Catalog, Claim, GENERATORS};

const RECENT_KEPT: usize = 32;
const MAX_CLAIMS: usize = 256;

/// This node's copy of the catalog.
#[derive(Default)]
pub(crate) struct Routes {
    /// The catalog's write count, or `None` if every definition must be read again.
    pub(super) writes: Option<u64>,
    patterns: Vec<(KeyPattern, String)>,
}

impl Routes {
    /// The generator whose `redis_keys` match `key`.
    pub(crate) fn owner_of(&self, key: &[u8]) -> Option<&str> {
        self.patterns
            .iter()
            .find(|(pattern, _)| pattern.matches(key))
            .map(|(_, generator)| generator.as_str())
    }
}

impl Catalog {
    pub(super) fn note_change(&mut self, name: &str) {
        self.recent.push(name.into());
        self.recent.drain(..self.recent.len().saturating_sub(RECENT_KEPT));
    }

    /// Lists every pattern that `generator` ever had, and routes those in `active` to it.
    pub(super) fn set_claims(&mut self, generator: &str, ever: &[String], active: &[String]) {
        self.claims.retain(|claim| claim.generator != generator);
        let claim = |pattern: &String| Claim {
            pattern: pattern.clone(),
            generator: generator.into(),
            active: active.contains(pattern),
        };
        self.claims.extend(ever.iter().map(claim));
    }

    /// Refuses a name, or new patterns, that would take keys that another generator has counted.
    pub(super) fn check_captures(&self, name: &str, new_patterns: &[KeyPattern]) -> Result<()> {
        if self.claims.len() + new_patterns.len() > MAX_CLAIMS {
            return Err(Error::invalid(format!(
                "a cluster has at most {MAX_CLAIMS} `redis_keys` patterns; use wider ones"
            )));
        }
        for Claim { pattern, generator, .. } in self.claims.iter().filter(|claim| claim.generator != name) {
            let claimed = KeyPattern::parse(pattern)?;
            if claimed.matches(name.as_bytes()) || new_patterns.iter().any(|new| new.overlaps(&claimed)) {
                return Err(Error::conflict(format!(
                    "keys that match \"{pattern}\" belong to \"{generator}\" for ever, and \"{name}\" would count some of \
                     them again; choose another name or pattern"
                )));
            }
        }
        Ok(())
    }
}

impl Node {
    /// Refuses patterns that match a generator's name, which `INCR` has been sending to that generator.
    pub(super) async fn check_names(&self, new_patterns: &[KeyPattern], own_name: &str) -> Result<()> {
        if new_patterns.is_empty() {
            return Ok(());
        }
        (self.ledger.scan(GENERATORS, |name, _| {
            let Some(pattern) =
                new_patterns.iter().find(|pattern| pattern.matches(&name) && name != own_name.as_bytes())
            else {
                return Ok(());
            };
            let name = name.escape_ascii();
            Err(Error::conflict(format!(
                "\"{pattern}\" matches the name of the generator \"{name}\"; choose a narrower pattern"
            )))
        }))
        .await
    }

    /// Takes on a version of the catalog, and reads the loaded definitions that have changed.
    pub(super) async fn follow_catalog(&self, stored: Option<&Record>) -> Result<()> {
        let (known, writes) = (self.routes.read().writes, stored.map_or(0, |stored| stored.writes));
        if known >= Some(writes) {
            return Ok(());
        }
        let catalog: Catalog = records::decode_some(stored)?.unwrap_or_default();
        let unchanged = known.and_then(|known| catalog.recent.len().checked_sub((writes - known) as usize));
        let mut names: Vec<_> = self.registry.all().iter().map(|issuer| issuer.name.clone()).collect();
        if let Some(unchanged) = unchanged {
            names.retain(|name| catalog.recent[unchanged..].contains(name));
        }
        let keys: Vec<_> = names.iter().map(|name| records::generator_key(name)).collect();
        for (name, stored) in names.iter().zip(self.ledger.read_now(&keys).await?) {
            // Such a generator's own grants fail with the same error. The others go on.
            if let Some(Err(error)) = stored.map(|stored| self.adopt(name, &stored)) {
                tracing::error!(generator = name, "cannot read its definition: {error}");
            }
        }
        let active = catalog.claims.into_iter().filter(|claim| claim.active);
        let patterns = active
            .map(|claim| Ok((KeyPattern::parse(&claim.pattern)?, claim.generator)))
            .collect::<Result<_>>()?;
        let mut routes = self.routes.write();
        if routes.writes < Some(writes) {
            *routes = Routes { writes: Some(writes), patterns };
        }
        Ok(())
    }

    pub(super) async fn read_catalog(&self) -> Result<()> {
        self.follow_catalog(self.ledger.read(&[records::catalog_key()]).await?[0].as_ref()).await
    }

    /// The generator that `INCR key` draws from, and whether `key` is then one of its counters.
    pub(crate) async fn route(&self, key: &[u8]) -> Result<(Arc<Issuer>, bool)> {
        let owner = || self.routes.read().owner_of(key).map(str::to_owned);
        let name = str::from_utf8(key).ok().filter(|name| fahao_core::check_name(name).is_ok());
        if let (None, Some(name)) = (owner(), name) {
            match self.issuer(name).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                found => return Ok((found?, false)),
            }
        }
        if owner().is_none() {
            self.read_catalog().await?;
        }
        match owner() {
            Some(owner) => Ok((self.issuer(&owner).await?, name != Some(&owner))),
            None => Err(Error::new(
                ErrorKind::NotFound,
                format!(
                    "\"{}\" is no generator's name and matches no `redis_keys` pattern; create a generator for it",
                    key[..key.len().min(128)].escape_ascii()
                ),
            )),
        }
    }
}
