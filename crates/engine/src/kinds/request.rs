use fahao_core::{Error, Result};

/// The most IDs in one request.
pub const MAX_COUNT: u32 = 100_000;

/// The longest counter key or idempotency key, in bytes.
pub const MAX_KEY_BYTES: usize = 256;

/// What to issue.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub(crate) count: u32,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) fields: &'a [(&'a str, u64)],
    pub(crate) idempotency_key: Option<&'a [u8]>,
    pub(crate) consecutive: bool,
}

impl<'a> Request<'a> {
    /// Asks for `count` IDs, from 1 to [`MAX_COUNT`].
    pub const fn new(count: u32) -> Self {
        Self { count, key: None, fields: &[], idempotency_key: None, consecutive: false }
    }

    /// Picks one of a dense sequence's counters.
    #[must_use]
    pub const fn key(self, key: &'a [u8]) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Fills the fields that a snowflake's layout leaves to the caller.
    #[must_use]
    pub const fn fields(self, fields: &'a [(&'a str, u64)]) -> Self {
        Self { fields, ..self }
    }

    /// Makes a repeat of this request, on any node, get the same IDs.
    #[must_use]
    pub const fn idempotency_key(self, key: &'a [u8]) -> Self {
        Self { idempotency_key: Some(key), ..self }
    }

    /// Insists on consecutive integers, as Redis's `INCRBY` does.
    #[must_use]
    pub const fn consecutive(self) -> Self {
        Self { consecutive: true, ..self }
    }

    /// Checks the limits that hold for every generator.
    #[inline]
    pub(crate) fn check_limits(&self) -> Result<()> {
        if !(1..=MAX_COUNT).contains(&self.count) {
            return Err(Error::invalid(format!("count is {}; ask for 1 to {MAX_COUNT} IDs", self.count)));
        }
        for (what, key) in [("key", self.key), ("idempotency key", self.idempotency_key)] {
            if let Some(length) = key.map(<[u8]>::len).filter(|length| !(1..=MAX_KEY_BYTES).contains(length))
            {
                return Err(Error::invalid(format!(
                    "the {what} is {length} bytes long; use 1 to {MAX_KEY_BYTES}"
                )));
            }
        }
        Ok(())
    }
}
