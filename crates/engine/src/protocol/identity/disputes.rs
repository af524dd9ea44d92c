//! Whose a store from before a split is.
//!
//! Such a store looks the same at either site. A node of the newer site that finds one may have been given the older
//! site's store, which lost the split, or its own, restored from the wrong backup. It cannot tell, so it *disputes*
//! the store: it stops it, puts nothing back, and leaves the operator to name the site.

use fahao_core::{Error, Result, reason};
use serde::{Deserialize, Serialize};

use super::Identity;
use crate::protocol::margins::Recovery;
use crate::protocol::shares::Share;
use crate::protocol::sites::Site;

/// All that the nodes of one later site know of its identity. A node that is refused at its start does not return.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Disputant {
    site: Site,
    recoveries: Vec<Recovery>,
}

impl Identity {
    pub(crate) fn is_disputed_by(&self, known: &Self) -> bool {
        self.disputed_by.iter().any(|it| it.site.share().is_same_site(known.site.share()))
    }

    /// This identity, stopped for `reason`, if a node that has `known` a later site must dispute it.
    pub(crate) fn disputed(&self, known: &Self, reason: Option<String>) -> Option<Self> {
        if !self.continues(known) || !(self.site.predates(&known.site) || self.is_disputed_by(known)) {
            return None;
        }
        let mut disputed = self.clone();
        disputed.note(&Disputant { site: known.site.clone(), recoveries: known.recoveries.clone() });
        // With a term it is in format 2, so a `fahao recover` that knows nothing of sites cannot resume it.
        let term = disputed.term.or(known.term.clone());
        Some(Self { halted: disputed.halted.or(reason), term, upgrades_itself: false, ..disputed })
    }

    /// Puts back the disputes that a node `knew` of, unless a narrower share shows them to be settled.
    pub(super) fn keep_disputes_of(&mut self, knew: &Self) {
        for disputant in &knew.disputed_by {
            if self.site.predates(&disputant.site) {
                self.note(disputant);
            }
        }
    }

    fn note(&mut self, new: &Disputant) {
        let is_same = |old: &&mut Disputant| old.site.share().is_same_site(new.site.share());
        let Some(old) = self.disputed_by.iter_mut().find(is_same) else {
            return self.disputed_by.push(new.clone());
        };
        let (later, earlier) =
            if new.site.is_moved_since(&old.site) { (&new.site, &old.site) } else { (&old.site, &new.site) };
        old.site = later.with_knowledge_of(earlier, true);
        if new.recoveries.len() > old.recoveries.len() {
            old.recoveries.clone_from(&new.recoveries);
        }
    }

    /// The sites that this may be the store of, its own first.
    fn sites(&self) -> impl Iterator<Item = &Site> {
        [&self.site].into_iter().chain(self.disputed_by.iter().map(|it| &it.site))
    }

    fn without_disputants(&self, site: &Site) -> Site {
        self.disputed_by.iter().fold(site.clone(), |site, other| site.without(&other.site))
    }

    /// The shares that it may resume with. There are several while it is disputed.
    pub(crate) fn shares(&self) -> Vec<Share> {
        self.sites().map(|site| self.without_disputants(site).share()).collect()
    }

    pub(crate) fn is_disputed(&self) -> bool {
        !self.disputed_by.is_empty()
    }

    pub(crate) fn check_undisputed(&self) -> Result<()> {
        if !self.is_disputed() {
            return Ok(());
        }
        Err(Error::conflict(reason!(
            site_disputed,
            "this store has stopped, because it lacks a split and may belong to any of these: {sites}. Run \
             `fahao recover` with `--site` and the name of the site that has no other store. A node of another \
             site needs that site's store, or an empty data folder",
            sites = self.sites().map(|site| site.share().site()).collect::<Vec<_>>().join(", ")
        )))
    }

    /// This identity as the store of the site that the operator has `named`.
    pub(crate) fn settled(&self, named: &str) -> Result<Self> {
        let is_named = |site: &Site| site.share().site() == named;
        let site = self.sites().find(|site| is_named(site)).map(|site| self.without_disputants(site));
        // An operator who names a site knows of a split, so the whole share cannot be right.
        let Some(site) = site.filter(|site| !site.share().is_whole()) else {
            return Err(Error::conflict(reason!(
                store_not_of_site,
                "this store does not show the site that was named, or shows no split; check the name and the \
                 store. If the store has lost a split, recover it with a data folder of that site"
            )));
        };
        let known = self.disputed_by.iter().find(|it| is_named(&it.site)).map(|it| &it.recoveries);
        let recoveries =
            known.filter(|known| known.len() > self.recoveries.len()).unwrap_or(&self.recoveries);
        Ok(Self { site, recoveries: recoveries.clone(), disputed_by: Vec::new(), ..self.clone() })
    }

    /// Whether a store may go from this site, or from one that disputes it, to that of `next`.
    pub(crate) fn may_become(&self, next: &Self) -> bool {
        self.sites().any(|site| site.may_become(&next.site))
    }
}
