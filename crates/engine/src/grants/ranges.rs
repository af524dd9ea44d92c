//! Ranges of a trend sequence's counter.

use std::sync::Arc;

use fahao_core::{Error, Result, SequenceSpec, Source};
use fahao_store::{Key, Token};

use super::{ForeignCounter, RangeGrant, RangeRequest, StoreGrants};
use crate::Run;
use crate::records::{COUNTERS, Mark};

/// The most of a counter's `left` numbers to hold ahead of need, so that restarts do not exhaust it.
pub(crate) fn bounded_share(left: u64) -> u64 {
    left.div_ceil(1000)
}

pub(crate) fn sequence_exhausted(name: &str, spec: &SequenceSpec) -> Error {
    let cure = if spec.calendar.resets() { "wait for the next period, or " } else { "" };
    Error::exhausted(format!(
        "\"{name}\" has too few numbers left below its limit of {}; {cure}create a generator with more room",
        spec.last
    ))
}

fn receipt(token: Token) -> String {
    format!("{:032x}", token.0)
}

impl StoreGrants {
    fn counter_key(&self, period: u32) -> Key {
        Key::new(self.book.folder(COUNTERS), period.to_string())
    }

    pub(super) async fn try_range(&self, request: &RangeRequest, fresh: bool) -> Result<Option<RangeGrant>> {
        let key = self.counter_key(request.period);
        let view = self.book.view(std::slice::from_ref(&key), fresh).await?;
        let (spec, old) = (view.sequence()?, view.mark()?);
        let mut free = view.free(spec, old.as_ref(), request.period);
        let count = request.want.min(bounded_share(free.count)).max(request.need).max(1);
        if let Some(source) = &spec.source {
            return self.foreign_range(source, spec, count, old.map_or(0, |old| old.next)).await.map(Some);
        }
        let run = free.take(count);
        if run.count == 0 {
            // Another node may have given some back since this one looked.
            return if fresh { Err(sequence_exhausted(&self.book.name, spec)) } else { Ok(None) };
        }
        let is_own = view.token().is_some_and(|token| request.after == Some(receipt(token)));
        let unbroken = old.filter(|old| is_own && run.first - old.next < run.step);
        let mark =
            Mark { from: unbroken.map_or(run.first, |old| old.from), ..view.mark_at(run.end(), run.period) };
        let token = self.book.commit_mark(&view, &key, &mark).await?;
        Ok(token.map(|token| RangeGrant { run, receipt: receipt(token), left: free.count }))
    }

    pub(super) async fn try_give_back_range(&self, held: &str, unused: Run) -> Result<Option<()>> {
        let key = self.counter_key(unused.period);
        let view = self.book.view(std::slice::from_ref(&key), true).await?;
        let is_own = view.token().is_some_and(|token| receipt(token) == held);
        // A recovery's margin counts from the mark, and lost grants may lie just above it.
        let Some(old) = view.mark()?.filter(|old| is_own && !view.owes_margin(old)) else {
            return Ok(Some(()));
        };
        // Floors need no care here: every grant starts above them, wherever the mark is.
        let next = unused.first.max(old.from).min(old.next);
        Ok(self.book.commit_mark(&view, &key, &Mark { next, ..old }).await?.map(drop))
    }

    /// Takes a range from another system's counter, which had reached `reached` before.
    async fn foreign_range(
        &self,
        source: &Source,
        spec: &SequenceSpec,
        count: u64,
        reached: u64,
    ) -> Result<RangeGrant> {
        /// The other system shares what is left, and may keep the step in 32 bits.
        const MAX_SPAN: u64 = 100_000_000;
        let name = &self.book.name;
        let span = count.saturating_mul(spec.increment).min(MAX_SPAN.max(spec.increment));
        let taken = self.foreign(source, spec)?.take(span).await?;
        if taken.start < reached {
            return Err(Error::conflict(format!(
                "the source counter of \"{name}\" went backwards, to {} from {reached}; raise it well above \
                 every number issued, by either system",
                taken.start
            )));
        }
        let mut free = Run::rest_of(spec, taken.start, 0);
        let run = free.take(free.count - free.from(taken.end).count);
        if run.count == 0 {
            return Err(match free.count {
                0 => sequence_exhausted(name, spec),
                _ => Error::conflict(format!(
                    "the source counter of \"{name}\" is below `start`; raise the counter"
                )),
            });
        }
        self.book.ledger.retry(|fresh| self.try_note_foreign(taken.end, fresh)).await?;
        // No receipt: nothing is ever given back to another system.
        Ok(RangeGrant { run, receipt: String::new(), left: free.count })
    }

    async fn try_note_foreign(&self, reached: u64, fresh: bool) -> Result<Option<()>> {
        let key = self.counter_key(0);
        let view = self.book.view(std::slice::from_ref(&key), fresh).await?;
        let old = view.mark()?.unwrap_or_default();
        if old.next >= reached {
            return Ok(Some(()));
        }
        let mark = Mark { from: reached, ..view.mark_at(reached, 0) };
        Ok(self.book.commit_mark(&view, &key, &mark).await?.map(drop))
    }

    fn foreign(&self, source: &Source, spec: &SequenceSpec) -> Result<Arc<dyn ForeignCounter>> {
        let mut foreign = self.foreign.lock();
        if let Some((_, counter)) = foreign.as_ref().filter(|(opened, _)| opened == source) {
            return Ok(counter.clone());
        }
        Ok(foreign.insert((source.clone(), self.origin.open(source, spec)?)).1.clone())
    }
}
