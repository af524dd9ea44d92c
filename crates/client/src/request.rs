use std::fmt::Write;

use fahao_core::{Error, Result};
use fahao_engine::{MAX_COUNT, MAX_KEY_BYTES};

use crate::net::{Call, escape};

/// What to issue.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Request<'a> {
    pub(crate) count: u32,
    key: Option<&'a [u8]>,
    fields: &'a [(&'a str, u64)],
    idempotency_key: Option<&'a str>,
}

impl<'a> Request<'a> {
    /// Asks for `count` IDs, from 1 to [`MAX_COUNT`].
    pub const fn new(count: u32) -> Self {
        Self { count, key: None, fields: &[], idempotency_key: None }
    }

    /// Picks one of a dense sequence's counters.
    pub fn key(self, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { key: Some(key.as_ref()), ..self }
    }

    /// Fills the fields that a snowflake's layout leaves to the caller.
    pub const fn fields(self, fields: &'a [(&'a str, u64)]) -> Self {
        Self { fields, ..self }
    }

    /// Makes a repeat of this request, from any process, get the same IDs. It then always goes to a node.
    /// The key is 1 to 256 ASCII letters, digits and punctuation.
    pub const fn idempotency_key(self, key: &'a str) -> Self {
        Self { idempotency_key: Some(key), ..self }
    }

    /// The request as this process's generator takes it, unless it needs a node.
    #[inline]
    pub(crate) fn for_engine(&self) -> Option<fahao_engine::Request<'a>> {
        let request = fahao_engine::Request::new(self.count).fields(self.fields);
        self.idempotency_key.is_none().then(|| self.key.map_or(request, |key| request.key(key)))
    }

    /// The request as a node takes it.
    pub(crate) fn for_node(&self, name: &str, is_dense: bool) -> Result<Call> {
        if !(1..=MAX_COUNT).contains(&self.count) {
            return Err(Error::invalid(format!("count is {}; ask for 1 to {MAX_COUNT} IDs", self.count)));
        }
        let mut path = format!("/v1/ids/{name}?count={}", self.count);
        if let Some(key) = self.key {
            _ = write!(path, "&key={}", escape(key));
        }
        for (field, value) in self.fields {
            _ = write!(path, "&field.{}={value}", escape(field.as_bytes()));
        }
        let is_plain = |key: &str| {
            (1..=MAX_KEY_BYTES).contains(&key.len()) && key.bytes().all(|byte| byte.is_ascii_graphic())
        };
        let idempotency_key = match self.idempotency_key {
            Some(key) if is_plain(key) => Some(key.to_owned()),
            Some(_) => {
                return Err(Error::invalid(format!(
                    "an idempotency key is 1 to {MAX_KEY_BYTES} ASCII characters with no spaces: encode or hash it"
                )));
            }
            // From the first attempt on, so that a retry after a lost reply leaves no gap.
            None if is_dense => Some(random_key()?),
            None => None,
        };
        Ok(Call { idempotency_key, ..Call::post(path, String::new()) })
    }
}

fn random_key() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Error::unavailable(format!("the system gives no random numbers: {error}")))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
