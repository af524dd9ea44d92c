//! The file in the data folder by which a restarted node notices a store that has gone back.

use std::sync::Arc;

use fahao_core::{Error, Result};
use fahao_store::{Key, Record, Token};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::Storage;
use crate::host::Folder;
use crate::protocol::format::{self, Stored};
use crate::protocol::keys;
use crate::protocol::receipts::{Receipt, is_proof};
use crate::protocol::terms::Ballot;
use crate::protocol::witness::Evidence;

const FILE: &str = "cluster";
/// An empty file that is made anew for each version of the other, so that an older copy of that is known as one.
const ANCHOR: &str = "anchor";

pub(crate) struct Memory {
    pub(crate) folder: Option<Arc<dyn Folder>>,
    /// Names this boot and the lock on the folder.
    lock: Option<String>,
    /// The name of an earlier process's node and the ID of its seat, until this node has answered for it. The file
    /// holds all of that process's receipts: it was written under this lock, so no reboot has lost any.
    pub(crate) predecessor: Mutex<Option<(String, String)>>,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    identity: Row,
    last_grant: Option<Row>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    receipts: Vec<Receipt>,
    /// The lock that the file was written under with its anchor's birth, and its writer's node and seat.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    seat: Option<(String, (String, String))>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    promised: Option<Ballot>,
}

impl Stored for Contents {
    const WHAT: &'static str = "the data folder's file `cluster`";
}

#[derive(Serialize, Deserialize)]
struct Row {
    #[serde(rename = "folder")]
    namespace: String,
    name: Vec<u8>,
    token: u128,
    writes: u64,
    value: String,
}

impl Row {
    fn new((key, Record { token, writes, value }): (Key, Record)) -> Self {
        let value = String::from_utf8_lossy(&value).into();
        Self { namespace: key.namespace, name: key.name, token: token.0, writes, value }
    }

    fn split(self) -> (Key, Record) {
        let Self { namespace, name, token, writes, value } = self;
        (Key::new(namespace, name), Record { token: Token(token), writes, value: value.into() })
    }
}

impl Memory {
    pub(super) fn new(folder: Option<Arc<dyn Folder>>) -> Self {
        Self {
            lock: folder.as_ref().and_then(|folder| folder.lock_identity()),
            folder,
            predecessor: None.into(),
        }
    }

    fn lock_and_anchor(&self) -> Option<String> {
        Some(format!("{} {}", self.lock.as_ref()?, self.folder.as_ref()?.birth(ANCHOR)?))
    }

    /// What the last process in the data folder knew.
    pub(crate) fn read(&self) -> Result<Option<Evidence>> {
        let bytes = self.folder.as_ref().and_then(|folder| folder.read(FILE)).unwrap_or_default();
        let Some(Contents { identity, last_grant, receipts, seat, promised }) = format::unseal(&bytes)?
        else {
            return Ok(None);
        };
        *self.predecessor.lock() =
            seat.and_then(|(lock, seat)| is_proof(&lock, self.lock_and_anchor().as_deref()).then_some(seat));
        Ok(Some(Evidence {
            identity: identity.split().1,
            last_grant: last_grant.map(Row::split),
            receipts,
            promised,
        }))
    }
}

impl Storage {
    /// Writes the file. It fails only if a file that lacks a receipt is left, and a successor would believe it.
    pub(crate) fn remember(&self) -> Result<()> {
        let Memory { folder: Some(folder), predecessor, .. } = &self.memory else { return Ok(()) };
        // Held throughout, so that the last file to be written holds the latest receipts.
        let predecessor = predecessor.lock();
        let (evidence, seat) = self.witness(|it| (it.evidence(), it.seat().map(|(_, seat)| seat.id.clone())));
        let Some(Evidence { identity, last_grant, receipts, promised }) = evidence else { return Ok(()) };
        let seat = seat.map(|id| (self.node.clone(), id)).or(predecessor.clone());
        let is_believed = seat.is_some();
        let is_anchored =
            is_believed && folder.remove(ANCHOR).and_then(|()| folder.write(ANCHOR, &[])).is_ok();
        let seat = is_anchored.then(|| self.memory.lock_and_anchor()).flatten().zip(seat);
        let identity = Row::new((keys::identity(), identity));
        let contents = Contents { identity, last_grant: last_grant.map(Row::new), receipts, seat, promised };
        let Err(error) = folder.write(FILE, &format::seal(&contents)) else { return Ok(()) };
        tracing::warn!(
            "cannot write to the data folder, so a restart may not notice a loss in the store: {error}"
        );
        if is_believed && folder.remove(FILE).is_err() {
            let detail =
                format!("cannot write or remove {FILE} in the data folder: {error}; make it writable");
            return Err(Error::unavailable(detail));
        }
        Ok(())
    }
}
