//! How a cluster passes from one store to another: whole, in a *move*, or by half, in a *split*.
//!
//! 1. The target is *claimed* under a random name, by an identity that no node will use.
//! 2. The source is fenced, or its share is halved, in a commit that names the claim. What is given up can be
//!    granted there no more, so every mark that is read from then on is above all of it that was issued.
//! 3. The records are copied, on condition of the claim.
//! 4. The source records that it has handed over. Only then is the target opened, and the source notes that too.
//!
//! So a rerun may copy again for as long as the target is unopened, and at no moment can both grant one number.

use fahao_core::{Error, Result, reason};
use fahao_store::{Op, Token};
use serde::{Deserialize, Serialize};

use super::format::is_default;
use super::keys;
use super::shares::Share;

/// What passes to another store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// Everything. The old store never grants again.
    Move,
    /// Half of the site's share.
    Split,
}

impl Way {
    pub(crate) fn command(self) -> &'static str {
        if self == Self::Move { "`fahao move`" } else { "`fahao split`" }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    Begun,
    HandedOver,
    Opened,
}

/// The last move or split that was begun from a store.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Transfer {
    serial: u64,
    way: Way,
    claim: String,
    stage: Stage,
}

/// The part of the identity that says which site a store serves, and which of that site's stores it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Site {
    #[serde(skip_serializing_if = "is_default")]
    share: Share,
    /// How many stores the site had before this one.
    #[serde(skip_serializing_if = "is_default")]
    moves: u64,
    /// The claim under which this store was filled.
    #[serde(skip_serializing_if = "is_default")]
    claim: Option<String>,
    /// It is claimed and not yet opened. `share` and `moves` are then the source's.
    #[serde(skip_serializing_if = "is_default")]
    is_filling: bool,
    #[serde(skip_serializing_if = "is_default")]
    transfer: Option<Transfer>,
}

impl Site {
    pub(crate) fn share(&self) -> Share {
        self.share
    }

    pub(crate) fn is_filling(&self) -> bool {
        self.is_filling
    }

    pub(crate) fn claim(&self) -> Option<&str> {
        self.claim.as_deref()
    }

    pub(super) fn is_fenced(&self) -> bool {
        self.transfer.as_ref().is_some_and(|transfer| transfer.way == Way::Move)
    }

    pub(crate) fn is_mid_transfer(&self) -> bool {
        self.transfer.as_ref().is_some_and(|transfer| transfer.stage != Stage::Opened)
    }

    /// Whether the cluster has been opened in another store.
    pub(crate) fn is_left(&self) -> bool {
        self.is_fenced() && self.transfer.as_ref().is_some_and(|transfer| transfer.stage == Stage::Opened)
    }

    /// Refuses a store that may not grant, because its cluster has left it.
    pub(crate) fn check_unfenced(&self) -> Result<()> {
        if !rule!("fence", self.is_fenced()) {
            return Ok(());
        }
        Err(Error::unavailable(match self.is_left() {
            true => reason!(
                store_left,
                "the cluster has moved to another store, and this one grants no more; start the node with \
                 the new store's URL and the same data folder"
            ),
            false => reason!(
                store_being_left,
                "the cluster is moving to another store, and this one grants no more; once `fahao move` has \
                 finished, start the node with the new store's URL, and if it was interrupted, run it again"
            ),
        })
        .permanent())
    }

    /// Whether both are the same store of a site, or one of them is a claim that was made from it.
    pub(crate) fn is_same_store(&self, other: &Self) -> bool {
        self.share.is_same_site(other.share) && self.moves == other.moves
    }

    pub(super) fn is_moved_since(&self, earlier: &Self) -> bool {
        self.share.is_same_site(earlier.share) && self.moves > earlier.moves
    }

    /// Refuses a store that is half filled, or that a node which has `known` another must leave alone.
    pub(crate) fn check_usable(&self, known: Option<&Self>) -> Result<()> {
        if self.is_filling {
            return Err(Error::conflict(reason!(
                store_being_filled,
                "this store is being filled from another, and is not open; run the `fahao move` or `fahao \
                 split` that began it again, and wait for it to finish"
            )));
        }
        let Some(known) = known else { return Ok(()) };
        if !self.share.is_same_site(known.share) && !self.share.contains(known.share) {
            let (theirs, own) = (self.share.site(), known.share.site());
            return Err(Error::conflict(reason!(
                store_of_other_site,
                "this is the store of {theirs}, or a copy of it, and this node and its data folder belong \
                 to {own}; give it the store of {own}. Only if it is the one store of {theirs} may a node \
                 start on it, with an empty data folder",
                theirs,
                own
            )));
        }
        let is_elsewhere = known.is_moved_since(self) || !self.share.is_same_site(known.share);
        if is_elsewhere { self.check_unfenced() } else { Ok(()) }
    }

    /// Whether this store is from before the site that a node has `known` was split off.
    pub(super) fn predates(&self, known: &Self) -> bool {
        rule!("disputed-site", !self.share.is_same_site(known.share) && self.share.contains(known.share))
    }

    /// This site, halved until it has nothing of the `other`.
    pub(super) fn without(mut self, other: &Self) -> Self {
        while self.predates(other) {
            // A rerun of the last split would give its target the other half of the narrower share, which is taken.
            let transfer = self.transfer.filter(|transfer| transfer.way == Way::Move);
            self = Self { share: self.share.kept(), transfer, ..self };
        }
        self
    }

    /// This site with all that a node has `known` of it: the narrower share, and any fence.
    pub(super) fn with_knowledge_of(&self, known: &Self, is_same_cluster: bool) -> Self {
        if rule!("narrower-share", false, true) {
            return self.clone();
        }
        let share = if self.share.contains(known.share) { known.share } else { self.share };
        if is_same_cluster && self.is_moved_since(known) {
            // What was moved may have been a backup from before a split.
            return Self { share, ..self.clone() };
        }
        if !is_same_cluster || !self.share.is_same_site(known.share) {
            // It was set up again from nothing, or it predates the site, and is to be disputed.
            return if share == known.share && !self.is_fenced() { known } else { self }.clone();
        }
        if known.is_moved_since(self) {
            let (serial, claim) = (self.serial() + 1, known.claim.clone().unwrap_or_default());
            let fence = Transfer { serial, way: Way::Move, claim, stage: Stage::Opened };
            return Self {
                transfer: self.transfer.clone().filter(|_| self.is_fenced()).or(Some(fence)),
                ..self.clone()
            };
        }
        let rank = |site: &Self| {
            (site.is_fenced(), site.share.parts(), site.transfer.as_ref().map(|it| (it.serial, it.stage)))
        };
        Self { share, ..if rank(known) > rank(self) { known } else { self }.clone() }
    }

    /// Whether a store may go from this to `next`: its share never widens, and its fence is never lifted.
    pub(super) fn may_become(&self, next: &Self) -> bool {
        self.share.contains(next.share) && (!self.is_fenced() || next.is_fenced())
    }

    fn serial(&self) -> u64 {
        self.transfer.as_ref().map_or(0, |transfer| transfer.serial)
    }

    /// How far the transfer to the store with this `claim` has come, if it is the last that was begun.
    pub(crate) fn stage_of(&self, way: Way, claim: &str) -> Option<Stage> {
        let is_meant = |transfer: &&Transfer| {
            transfer.way == way && rule!("named-target", transfer.claim == claim, true)
        };
        self.transfer.as_ref().filter(is_meant).map(|transfer| transfer.stage)
    }

    /// What a store that is claimed from this one holds.
    pub(super) fn claiming(&self, claim: &str) -> Self {
        Self { claim: Some(claim.into()), is_filling: true, transfer: None, ..*self }
    }

    /// This site once it has given up what is to go to the store with this `claim`.
    ///
    /// With `redirects`, that is what the last transfer gave up.
    pub(crate) fn begun(&self, way: Way, claim: &str, redirects: bool) -> Result<Self> {
        let (share, stage) = match &self.transfer {
            _ if self.stage_of(way, claim).is_some() => return Ok(self.clone()),
            // A store that was opened may have been split since, which only it and its nodes know of.
            Some(last) if redirects && last.way == way && last.stage != Stage::Opened => {
                (self.share, if last.stage == Stage::Begun { Stage::Begun } else { Stage::Opened })
            }
            Some(last) if last.stage != Stage::Opened => {
                return Err(Error::conflict(format!(
                    "a {} to another store is not finished; run it again with that store, or if that store is gone \
                     for good, with this one and `--redirect`",
                    last.way.command()
                )));
            }
            _ if self.is_fenced() => {
                return Err(Error::conflict(
                    "the cluster has already moved to another store; give that one as `--from`",
                ));
            }
            _ if redirects => {
                return Err(Error::conflict(format!(
                    "there is no unfinished {} to redirect; leave `--redirect` out. A store that was opened and then lost \
                     must be recovered, from a backup or its nodes' data folders",
                    way.command()
                )));
            }
            _ => (if way == Way::Split { self.share.kept() } else { self.share }, Stage::Begun),
        };
        let transfer = Transfer { serial: self.serial() + 1, way, claim: claim.into(), stage };
        Ok(Self { share, transfer: Some(transfer), ..self.clone() })
    }

    /// This site once the transfer to the store with this `claim` has reached `stage`.
    pub(crate) fn reaching(&self, way: Way, claim: &str, stage: Stage) -> Result<Self> {
        let taken_over =
            || Error::conflict(format!("another {} has taken over from this one", way.command()));
        let stage = self.stage_of(way, claim).ok_or_else(taken_over)?.max(stage);
        Ok(Self { transfer: self.transfer.clone().map(|it| Transfer { stage, ..it }), ..self.clone() })
    }

    /// What the target of the last transfer opens with, and whether a store has opened with that before.
    pub(super) fn successor(&self) -> Option<(Self, bool)> {
        let Transfer { way, claim, stage, .. } =
            self.transfer.clone().filter(|it| it.stage != Stage::Begun)?;
        let (share, moves) = match way {
            Way::Move => (self.share, self.moves + 1),
            Way::Split => (self.share.other_half(), 0),
        };
        let site = Self { share, moves, claim: Some(claim), ..Self::default() };
        Some((site, rule!("opened-before", stage == Stage::Opened)))
    }
}

/// The condition on every write of a copy, so that a run that wakes late cannot set an open store back.
pub(crate) fn under_claim(claim: Token) -> Option<Op> {
    rule!("copy-under-claim", Some(Op::Check(keys::identity(), claim)))
}

/// Whether a copy must be made again. A failover or a repair of the source, which changes its history, may have
/// raised marks that were copied, and a failover of the target may have lost copies.
pub(crate) fn is_overtaken<H: PartialEq>(before: H, after: H, is_same_target: bool) -> bool {
    rule!("copy-unbroken", before != after || !is_same_target)
}
