//! Who may have been granted something. Where a replica may be promoted, each node holds a *seat*, and its grants
//! are conditional on that seat. A roll call waits for every seat that the new server or any survivor knows of.
//!
//! A seat is renewed under a new random name in each term. A *departure* under that name means that the server
//! holds all that the node did while it had the seat.

use std::collections::{BTreeMap, BTreeSet};

use fahao_store::Record;
use serde::{Deserialize, Serialize};

use super::format::{Stored, is_default};
use super::terms::Term;

/// How long a seat that has gone is still asked after, in case the new server is that far behind.
const REMEMBERED_US: u64 = 600_000_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Seat {
    pub(crate) id: String,
    /// The node's name and address, for messages.
    pub(crate) label: String,
    /// The name of the term that it checked in to.
    pub(crate) term: String,
    /// Seats that it knows of and that the server does not, by ID, each with its label.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) wanted: BTreeMap<String, String>,
    /// The proposals to excuse a replica that it agrees to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) votes: BTreeSet<String>,
    /// The node fell silent, and another is removing its seat. No grant is conditional on this record.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_struck: bool,
}

impl Stored for Seat {
    const WHAT: &'static str = "a node's seat";
    const NEWEST: u32 = 2;

    fn format(&self) -> u32 {
        2
    }
}

/// Every seat on a server, by the name of its node.
#[derive(Default, PartialEq)]
pub(crate) struct Roster(pub(crate) BTreeMap<String, (Record, Seat)>);

impl Roster {
    pub(crate) fn seats(&self) -> impl Iterator<Item = &Seat> {
        self.0.values().map(|(_, seat)| seat)
    }

    /// The seats that survivors ask after, by ID. Each is missing unless the server holds its departure.
    pub(crate) fn wanted(&self) -> BTreeMap<&String, &String> {
        rule!("remembered-seats", self.seats().flat_map(|seat| &seat.wanted).collect())
    }

    /// The labels of the nodes on this roster that have not answered the roll call of `term`.
    pub(crate) fn absent(&self, term: &Term) -> Vec<String> {
        let absent = self.seats().filter(|seat| rule!("roster", seat.term != term.name() && !seat.is_struck));
        absent.map(|seat| seat.label.clone()).collect()
    }

    /// The nodes that have not agreed to `proposal`. Any of them may be vouching for the replica at this moment.
    ///
    /// A seat that is being struck counts, since the replica may not have heard of that.
    pub(crate) fn undecided(&self, proposal: &str) -> impl Iterator<Item = (&String, &(Record, Seat))> {
        self.0.iter().filter(move |(_, (_, seat))| rule!("votes", !seat.votes.contains(proposal)))
    }
}

/// Whether a node may propose to excuse a replica. If that is promoted later, its roll call must have some node to
/// wait for that knows of the grants made without it.
///
/// The replica `confirmed` during that *sitting* of this node, which lasts until the node is struck off.
pub(crate) fn may_propose(confirmed: Option<u64>, sitting: u64) -> bool {
    rule!(
        "proposer-seat",
        confirmed.is_some_and(|then| rule!("proposer-sitting", then == sitting, true)),
        true
    )
}

/// The seats that one node has seen, by ID.
#[derive(Default)]
pub(super) struct Acquaintances(BTreeMap<String, Acquaintance>);

struct Acquaintance {
    label: String,
    /// The elapsed time, and the node's serial number, when it was first missed.
    gone: Option<(u64, u64)>,
}

impl Acquaintances {
    pub(super) fn meet(&mut self, seat: &Seat) {
        self.0.insert(seat.id.clone(), Acquaintance { label: seat.label.clone(), gone: None });
    }

    /// Takes note of a whole roster. Returns the serial number by which the seats that it now forgets had gone.
    pub(super) fn update(&mut self, roster: &Roster, now_us: u64, serial: u64) -> u64 {
        self.0.values_mut().for_each(|known| known.gone = known.gone.or(Some((now_us, serial))));
        roster.seats().for_each(|seat| self.meet(seat));
        let is_old =
            |known: &Acquaintance| known.gone.is_some_and(|(at_us, _)| now_us - at_us > REMEMBERED_US);
        self.0
            .extract_if(.., |_, known| is_old(known))
            .filter_map(|(_, known)| Some(known.gone?.1))
            .max()
            .unwrap_or(0)
    }

    /// The serial number by which the seats that it will forget had gone.
    pub(super) fn latest_gone(&self) -> u64 {
        self.0.values().filter_map(|known| Some(known.gone?.1)).max().unwrap_or(0)
    }

    /// The seats that are not on `roster`, by ID, each with its label.
    pub(super) fn not_on(&self, roster: &Roster) -> BTreeMap<String, String> {
        let seated: BTreeSet<_> = roster.seats().map(|seat| &seat.id).collect();
        let others = self.0.iter().filter(|(id, _)| !seated.contains(id));
        others.map(|(id, known)| (id.clone(), known.label.clone())).collect()
    }
}
