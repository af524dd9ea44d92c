//! A counter that another system owns.

use std::fmt;

use crate::words::word_enum;
use crate::{Error, Result, address, reason};

const MAX_URL_BYTES: usize = 2048;
const MAX_KEY_BYTES: usize = 256;
const MAX_TABLE_BYTES: usize = 128;

word_enum! {
    /// The system that owns a counter, which settles where its ranges begin and end.
    System, "source type" {
        /// Meituan Leaf's segment table.
        Leaf = "leaf",
        /// Didi tinyid's table.
        Tinyid = "tinyid",
        /// ecp-uid's segment table.
        EcpUid = "ecp-uid",
        /// CosId's segment table or Redis key.
        Cosid = "cosid",
        /// A Redis key that others `INCR`.
        Redis = "redis",
    }
}

/// Where a trend sequence takes its ranges while another system still uses the same counter.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Source {
    /// The owner. A definition calls this `type`.
    pub system: System,
    /// The owner's database. It may hold a password.
    pub url: String,
    /// The counter's name there.
    pub key: String,
    /// The table, if it is not the owner's usual one.
    pub table: Option<String>,
}

impl Source {
    /// A counter in the owner's usual table. The URL is kept in [fahao's own form](address::native), which nodes of
    /// every version read.
    pub fn new(system: System, url: impl Into<String>, key: impl Into<String>) -> Self {
        let url = url.into();
        // One that cannot be rewritten is kept, and refused when the definition is checked.
        Self { system, url: address::native(&url).unwrap_or(url), key: key.into(), table: None }
    }

    /// A copy that is safe to show.
    pub fn redacted(&self) -> Self {
        Self { url: address::redact_in_place(&self.url), ..self.clone() }
    }

    pub(crate) fn check(&self) -> Result<()> {
        address::native(&self.url).map_err(|error| {
            Error::invalid(reason!(bad_source_url, "`url` is wrong: {cause}", cause = error))
        })?;
        if !self.url.contains("://") || self.url.len() > MAX_URL_BYTES {
            return Err(Error::invalid(reason!(
                source_url_incomplete,
                "`url` must be an address such as mysql://user:password@host/database, of at most {limit} \
                 bytes",
                limit = MAX_URL_BYTES
            )));
        }
        if self.key.is_empty() || self.key.len() > MAX_KEY_BYTES {
            return Err(Error::invalid(reason!(
                bad_source_key,
                "`key` must name the counter in 1 to {limit} bytes",
                limit = MAX_KEY_BYTES
            )));
        }
        let is_word =
            |word: &str| !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        match &self.table {
            Some(_) if self.system == System::Redis => {
                Err(Error::invalid(reason!(redis_has_no_table, "Redis has no `table`: leave it out")))
            }
            Some(table) if table.len() > MAX_TABLE_BYTES || !table.splitn(2, '.').all(is_word) => {
                Err(Error::invalid(reason!(
                    bad_source_table,
                    "`table` must be NAME or SCHEMA.NAME, in at most {limit} letters, digits and _",
                    limit = MAX_TABLE_BYTES
                )))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { system, url, key, table } = self.redacted();
        f.debug_struct("Source")
            .field("system", &system)
            .field("url", &url)
            .field("key", &key)
            .field("table", &table)
            .finish()
    }
}
