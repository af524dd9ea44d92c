//! Every commit that grants also writes a *receipt*: a record that only this process writes, which bears the
//! commit's serial number. So the process always notices a lost grant, whatever others have written since.
//!
//! A store loses its latest writes first. So one that holds a receipt also holds all that the process had read or
//! written before it sent that commit.

use fahao_core::Result;
use fahao_store::{Key, Record};
use serde::{Deserialize, Serialize};

use super::format::{Stored, decode_some};

/// What a receipt or a departure holds.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Stamp {
    #[serde(default)]
    pub(super) serial: u64,
    pub(crate) at_ms: i64,
}

impl Stored for Stamp {
    const WHAT: &'static str = "a node's receipt";
    const NEWEST: u32 = 2;

    fn format(&self) -> u32 {
        2
    }
}

impl Stamp {
    pub(crate) fn at(at_ms: i64) -> Self {
        Self { serial: 0, at_ms }
    }
}

/// The receipt of a commit whose grant was released.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// Its name among the receipts.
    pub(super) name: String,
    pub(super) stamp: Stamp,
    /// The serial number that the process had reached when the commit was acknowledged. 0 if that was an earlier
    /// process in the same data folder.
    #[serde(skip)]
    pub(super) acknowledged: u64,
}

impl Receipt {
    pub(crate) fn key(&self) -> Key {
        super::keys::receipt(&self.name)
    }

    pub(super) fn is_inherited(&self) -> bool {
        self.acknowledged == 0
    }

    /// Whether `stored` shows this commit, or a later one of the same process.
    pub(crate) fn is_in(&self, stored: Option<&Record>) -> bool {
        rule!("receipt", serial_of(stored).is_ok_and(|serial| serial >= self.stamp.serial), true)
    }

    /// Whether a sweep may have removed it. `swept` bears the time of the latest record that any sweep removed.
    pub(crate) fn may_be_swept(&self, swept: Option<&Record>) -> bool {
        rule!("swept-receipt", decode_some::<Stamp>(swept).ok().flatten())
            .is_some_and(|it| it.at_ms >= self.stamp.at_ms)
    }
}

/// 0 if there is no record.
pub(super) fn serial_of(stored: Option<&Record>) -> Result<u64> {
    Ok(decode_some::<Stamp>(stored)?.map_or(0, |stamp| stamp.serial))
}

/// Whether a file that was written under the lock and anchor `then` lists every receipt of a process that is dead. It is not
/// synced, so one from an earlier boot proves nothing. Nor does an older copy, or one from another machine.
pub(crate) fn is_proof(then: &str, now: Option<&str>) -> bool {
    rule!("receipts-lock", now == Some(then), true)
}
