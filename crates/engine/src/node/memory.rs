//! The file in the data folder by which a restarted node notices a store that has gone back.

use std::sync::Arc;

use fahao_core::Result;
use fahao_store::{Key, Record, Token};
use serde::{Deserialize, Serialize};

use crate::host::Folder;
use crate::protocol::format::{self, Stored};
use crate::protocol::keys;
use crate::protocol::witness::{Evidence, Witness};
use crate::storage::Storage;

const FILE: &str = "cluster";

pub(super) struct Memory {
    pub(super) folder: Option<Arc<dyn Folder>>,
    pub(super) storage: Arc<Storage>,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    identity: Row,
    last_grant: Option<Row>,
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
        Self { namespace: key.folder, name: key.name, token: token.0, writes, value }
    }

    fn split(self) -> (Key, Record) {
        let Self { namespace, name, token, writes, value } = self;
        (Key::new(namespace, name), Record { token: Token(token), writes, value: value.into() })
    }
}

impl Memory {
    /// What the last process in the data folder knew.
    pub(super) fn read(&self) -> Result<Option<Evidence>> {
        let Some(bytes) = self.folder.as_ref().and_then(|folder| folder.read(FILE)) else { return Ok(None) };
        let evidence = |it: Contents| Evidence {
            identity: it.identity.split().1,
            last_grant: it.last_grant.map(Row::split),
        };
        Ok(format::unseal(&bytes)?.map(evidence))
    }

    pub(super) fn write(&self) {
        let (Some(folder), Some(evidence)) = (&self.folder, self.storage.witness(Witness::evidence)) else {
            return;
        };
        let identity = Row::new((keys::identity(), evidence.identity));
        let contents = Contents { identity, last_grant: evidence.last_grant.map(Row::new) };
        if let Err(error) = folder.write(FILE, &format::seal(&contents)) {
            tracing::warn!(
                "cannot write to the data folder, so a restart may not notice a loss in the store: {error}"
            );
        }
    }
}
