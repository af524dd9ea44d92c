use std::fmt;
use std::marker::PhantomData;

use fahao_core::{Date, Error, Result, reason};

/// The most IDs in one request.
pub const MAX_COUNT: u32 = 100_000;

/// The longest counter key or idempotency key, in bytes.
pub const MAX_KEY_BYTES: usize = 256;

/// What to issue, with its keys given as bytes.
pub type Request<'a> = RequestOf<'a, [u8]>;

/// What to issue. Programs name it as `fahao::Request` or `fahao_client::Request`, and the generators of both
/// crates take either.
///
/// `K` says only how keys are passed to the builder: as `[u8]` or as `str`. A `const fn` cannot take both.
pub struct RequestOf<'a, K: ?Sized> {
    #[doc(hidden)]
    pub count: u32,
    #[doc(hidden)]
    pub key: Option<&'a [u8]>,
    #[doc(hidden)]
    pub fields: &'a [(&'a str, u64)],
    #[doc(hidden)]
    pub idempotency_key: Option<&'a [u8]>,
    #[doc(hidden)]
    pub consecutive: bool,
    #[doc(hidden)]
    pub date: Option<Date>,
    pub(crate) key_type: PhantomData<fn(&K)>,
}

impl<'a> RequestOf<'a, [u8]> {
    /// Picks one of a dense or keyed sequence's counters.
    #[must_use]
    pub const fn key(self, key: &'a [u8]) -> Self {
        Self { key: Some(key), ..self }
    }

    /// Makes a repeat of this request, from any process, get the same IDs. The key is any 1 to 256 bytes.
    #[must_use]
    pub const fn idempotency_key(self, key: &'a [u8]) -> Self {
        Self { idempotency_key: Some(key), ..self }
    }

    /// Insists on consecutive integers, as Redis's `INCRBY` does. A client refuses this if it must ask a node.
    #[must_use]
    pub const fn consecutive(self) -> Self {
        Self { consecutive: true, ..self }
    }
}

impl<'a> RequestOf<'a, str> {
    /// Picks one of a dense or keyed sequence's counters.
    #[must_use]
    pub fn key(self, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { key: Some(key.as_ref()), ..self }
    }

    /// Makes a repeat of this request, from any process, get the same IDs. The key is any 1 to 256 bytes.
    #[must_use]
    pub const fn idempotency_key(self, key: &'a str) -> Self {
        Self { idempotency_key: Some(key.as_bytes()), ..self }
    }
}

impl<'a, K: ?Sized> RequestOf<'a, K> {
    /// Asks for `count` IDs, from 1 to [`MAX_COUNT`].
    #[must_use]
    pub const fn new(count: u32) -> Self {
        Self {
            count,
            key: None,
            fields: &[],
            idempotency_key: None,
            consecutive: false,
            date: None,
            key_type: PhantomData,
        }
    }

    /// Fills the fields that a snowflake's layout leaves to the caller.
    #[must_use]
    pub const fn fields(self, fields: &'a [(&'a str, u64)]) -> Self {
        Self { fields, ..self }
    }

    /// Numbers a dense sequence's IDs under a business date, which its `backdate` must allow.
    #[must_use]
    pub const fn date(self, date: Date) -> Self {
        Self { date: Some(date), ..self }
    }

    /// The same request, as the type that the engine works with.
    #[inline]
    pub(crate) const fn with_byte_keys(&self) -> Request<'a> {
        let Self { count, key, fields, idempotency_key, consecutive, date, .. } = *self;
        Request { count, key, fields, idempotency_key, consecutive, date, key_type: PhantomData }
    }

    /// Checks the limits that hold for every generator.
    #[doc(hidden)]
    #[inline]
    pub fn check_limits(&self) -> Result<()> {
        if !(1..=MAX_COUNT).contains(&self.count) {
            return Err(Error::invalid(format!("count is {}; ask for 1 to {MAX_COUNT} IDs", self.count)));
        }
        for (what, key) in [("key", self.key), ("idempotency key", self.idempotency_key)] {
            if let Some(length) = key.map(<[u8]>::len).filter(|length| !(1..=MAX_KEY_BYTES).contains(length))
            {
                return Err(Error::invalid(reason!(
                    bad_key_length,
                    "the {what} is {length} bytes long; use 1 to {limit}",
                    length,
                    limit = MAX_KEY_BYTES
                )));
            }
        }
        Ok(())
    }
}

// Deriving these would demand them of `K`.
impl<K: ?Sized> Clone for RequestOf<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K: ?Sized> Copy for RequestOf<'_, K> {}

impl<K: ?Sized> fmt::Debug for RequestOf<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("count", &self.count)
            .field("key", &self.key)
            .field("fields", &self.fields)
            .field("idempotency_key", &self.idempotency_key)
            .field("consecutive", &self.consecutive)
            .field("date", &self.date)
            .finish()
    }
}
