//! The calls for text and for batches. `fahao_client::Generator` has the same ones, apart from `fill`.

use fahao_core::{Error, Result};

use super::{Generator, Ids};
use crate::host::block_on;
use crate::kinds::{Request, RequestOf};

impl Generator {
    /// The next ID as text, from a generator of any kind.
    pub fn next_string(&self) -> Result<String> {
        block_on(self.next_string_async())
    }

    /// [`next_string`](Self::next_string), for async code.
    pub async fn next_string_async(&self) -> Result<String> {
        Ok(self.strings_async(&Request::new(1)).await?.remove(0))
    }

    /// Issues a batch of integers, or ones that need a key or fields.
    ///
    /// It fails, and spends nothing, unless the generator [issues integers](Self::is_integer).
    pub fn integers<K: ?Sized>(&self, request: &RequestOf<'_, K>) -> Result<Vec<u64>> {
        block_on(self.integers_async(request))
    }

    /// [`integers`](Self::integers), for async code.
    pub async fn integers_async<K: ?Sized>(&self, request: &RequestOf<'_, K>) -> Result<Vec<u64>> {
        self.require_integers()?;
        let mut ids = Ids::default();
        self.fill_async(request, &mut ids).await?;
        Ok(ids.try_integers()?.collect())
    }

    /// Issues a batch as text, from a generator of any kind.
    pub fn strings<K: ?Sized>(&self, request: &RequestOf<'_, K>) -> Result<Vec<String>> {
        block_on(self.strings_async(request))
    }

    /// [`strings`](Self::strings), for async code.
    pub async fn strings_async<K: ?Sized>(&self, request: &RequestOf<'_, K>) -> Result<Vec<String>> {
        let mut ids = Ids::default();
        self.fill_async(request, &mut ids).await?;
        Ok(ids.strings())
    }

    /// Issues a batch into a buffer that can be used again, which saves allocating.
    ///
    /// It replaces what `ids` held, and leaves it empty on failure.
    pub fn fill<K: ?Sized>(&self, request: &RequestOf<'_, K>, ids: &mut Ids) -> Result<()> {
        block_on(self.fill_async(request, ids))
    }

    /// [`fill`](Self::fill), for async code.
    #[inline]
    pub async fn fill_async<K: ?Sized>(&self, request: &RequestOf<'_, K>, ids: &mut Ids) -> Result<()> {
        self.draw_into(request.with_byte_keys(), ids).await
    }

    /// Issues a batch, blocking the thread if it has to wait.
    #[deprecated(note = "use `integers`, `strings` or `fill`, or their `_async` twins in async code")]
    pub fn issue(&self, request: &Request) -> Result<Ids> {
        let mut ids = Ids::default();
        self.fill(request, &mut ids)?;
        Ok(ids)
    }

    /// The earlier name of [`fill_async`](Self::fill_async).
    #[deprecated(note = "use `fill_async`")]
    pub async fn issue_into(&self, request: &Request<'_>, ids: &mut Ids) -> Result<()> {
        self.fill_async(request, ids).await
    }

    pub(crate) fn require_integers(&self) -> Result<()> {
        if self.is_integer() {
            return Ok(());
        }
        Err(Error::invalid(format!("the IDs of \"{}\" are not integers; ask for them as text", self.name())))
    }
}
