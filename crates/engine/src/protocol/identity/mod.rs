//! The record that says which cluster this is, and whether it may issue. Every grant is conditional on it.

mod disputes;

use fahao_core::{Error, Result, reason};
use fahao_store::Probe;
use serde::{Deserialize, Serialize};

use self::disputes::Disputant;
use super::format::{FORMAT, Stored, is_default};
use super::margins::Recovery;
use super::sites::Site;
use super::terms::Term;

/// A name that is made this soon after a recovery may be one that the store lost, with its counters.
const REBIRTH_WITHIN_MS: i64 = 86_400_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Identity {
    id: String,
    /// Identities that the store lost and that a survivor brought back.
    former_ids: Vec<String>,
    /// Where a store that is a file was.
    place: Option<String>,
    /// Why nobody may issue.
    halted: Option<String>,
    recoveries: Vec<Recovery>,
    /// Format 2 has one. An older process cannot read that format, and so gets no grant.
    #[serde(default, skip_serializing_if = "is_default")]
    term: Option<Term>,
    /// The cluster is new, and upgrades itself unless an older node turns up.
    #[serde(default, skip_serializing_if = "is_default")]
    upgrades_itself: bool,
    /// Only an identity with a term has one.
    #[serde(default, skip_serializing_if = "is_default")]
    site: Site,
    /// The later sites whose nodes have taken this store for their own. It stays halted while there are any.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    disputed_by: Vec<Disputant>,
}

impl Stored for Identity {
    const WHAT: &'static str = "the cluster's identity";
    const NEWEST: u32 = FORMAT;

    fn format(&self) -> u32 {
        if self.term.is_some() { FORMAT } else { 1 }
    }
}

impl Identity {
    /// The identity of an empty store. A new file is surely new. A server may have been flushed under older
    /// nodes, which must be able to read the identity in order to stop the cluster.
    pub(crate) fn found(id: String, probe: &Probe) -> Self {
        let (place, upgrades_itself) = (probe.place.clone(), probe.place.is_none());
        let term = (!upgrades_itself).then(|| Term::first(id.clone(), probe));
        Self {
            id,
            former_ids: Vec::new(),
            place,
            halted: None,
            recoveries: Vec::new(),
            term,
            upgrades_itself,
            site: Site::default(),
            disputed_by: Vec::new(),
        }
    }

    /// Whether this is the cluster that `earlier` was.
    pub(crate) fn continues(&self, earlier: &Self) -> bool {
        self.answers_to(&earlier.id)
    }

    /// Every name that the cluster has had, the present one first.
    pub(crate) fn names(&self) -> Vec<String> {
        [&self.id].into_iter().chain(&self.former_ids).cloned().collect()
    }

    fn answers_to(&self, id: &str) -> bool {
        self.id == id || self.former_ids.iter().any(|former| former == id)
    }

    pub(crate) fn is_recovered_since(&self, earlier: &Self) -> bool {
        self.continues(earlier) && self.recoveries.len() > earlier.recoveries.len()
    }

    pub(crate) fn halted(&self) -> Option<&str> {
        self.halted.as_deref()
    }

    pub(crate) fn recoveries(&self) -> &[Recovery] {
        &self.recoveries
    }

    pub(crate) fn upgrades_itself(&self) -> bool {
        self.upgrades_itself
    }

    /// How many recoveries a generator that is made now need not allow for.
    pub(super) fn recoveries_long_before(&self, now_ms: i64) -> usize {
        let is_old =
            |recovery: &&Recovery| rule!("reborn", recovery.at_ms < now_ms - REBIRTH_WITHIN_MS, true);
        self.recoveries.iter().take_while(is_old).count()
    }

    pub(crate) fn site(&self) -> &Site {
        &self.site
    }

    pub(crate) fn with_site(&self, site: Site) -> Self {
        Self { site, ..self.clone() }
    }

    /// Refuses a store that is not open, or that is not for a node that has `known` its cluster to use or to stop.
    pub(crate) fn check_usable(&self, known: Option<&Self>) -> Result<()> {
        let known = known.filter(|known| self.continues(known) && !self.is_disputed_by(known));
        self.site.check_usable(known.map(Self::site))
    }

    /// This identity with the move or the split that it lacks and a node has `known` of, if there is one.
    pub(crate) fn with_lost_transfer(&self, known: &Self) -> Option<Self> {
        let site = self.site.with_knowledge_of(&known.site, self.continues(known));
        (site != self.site).then(|| self.with_site(site))
    }

    /// What the store that is to be filled from this one holds meanwhile. No version of fahao issues from it.
    pub(crate) fn claiming(&self, claim: &str) -> Self {
        self.with_site(self.site.claiming(claim))
    }

    /// What opens the store that this one has handed over to, on `probe`'s server.
    pub(crate) fn successor(&self, term_name: String, probe: &Probe) -> Option<Self> {
        let ((site, has_opened), term) = (self.site.successor()?, self.term.as_ref()?);
        let halted = has_opened.then(|| {
            "it was copied from an old store a second time, and lacks what was granted after the first copy, which \
             must never be used again"
                .into()
        });
        let (term, place) = (Some(term.transplanted(term_name, probe)), probe.place.clone());
        Some(Self { site, halted, term, place, ..self.clone() })
    }

    /// Refuses a file that is no longer where the cluster left it.
    pub(crate) fn check_place(&self, place: Option<&str>) -> Result<()> {
        if self.place.as_deref() == place {
            return Ok(());
        }
        Err(Error::conflict(reason!(
            store_copied,
            "this store was copied or moved, and the original may have issued IDs since; make sure that the \
             original will never be used again, then run `fahao recover` on this one"
        )))
    }

    /// The stored identity, stopped for `reason`, and with whatever it has lost of the one that a node `knew`.
    pub(crate) fn stopped(mut self, knew: &Self, reason: Option<String>) -> Self {
        self = self.with_lost_transfer(knew).unwrap_or(self);
        self.halted = self.halted.or(reason);
        self.keep_disputes_of(knew);
        for id in knew.former_ids.iter().chain([&knew.id]) {
            if !self.answers_to(id) {
                self.former_ids.push(id.clone());
            }
        }
        if knew.recoveries.len() > self.recoveries.len() {
            self.recoveries = knew.recoveries.clone();
        }
        let term = match (self.term, &knew.term) {
            (Some(term), Some(known)) => Some(term.with_knowledge_of(known)),
            (term, known) => term.or(known.clone()),
        };
        // A store that was flushed is not new after all.
        Self { upgrades_itself: knew.upgrades_itself && term.is_none(), term, ..self }
    }

    /// The margin stands for whatever nodes that are missing were granted, so the new term waits for nobody.
    pub(crate) fn recovered(mut self, recovery: Recovery, term_name: String, probe: &Probe) -> Self {
        let share = self.site.share();
        self.recoveries.push(Recovery { share, ..recovery });
        let term = self.term.map(|term| term.succeed(0, None, None, term_name, probe).granting());
        Self { halted: None, place: probe.place.clone(), term, ..self }
    }

    /// In this version's format, with its first term on `probe`'s server.
    pub(crate) fn upgraded(&self, term_name: String, probe: &Probe) -> Self {
        let term = self.term.clone().or_else(|| Some(Term::first(term_name, probe)));
        Self { term, upgrades_itself: false, ..self.clone() }
    }

    /// A new cluster that leaves its upgrade to the operator.
    pub(crate) fn awaiting_upgrade(&self) -> Self {
        Self { upgrades_itself: false, ..self.clone() }
    }

    pub(crate) fn term(&self) -> Option<&Term> {
        self.term.as_ref()
    }

    pub(crate) fn with_term(&self, term: Term) -> Self {
        Self { term: Some(term), ..self.clone() }
    }

    /// Rises with every recovery and every term, so that it orders edits that were made on different servers.
    pub(super) fn age(&self) -> usize {
        self.recoveries.len() + self.term.as_ref().map_or(0, |term| term.number() as usize)
    }
}
