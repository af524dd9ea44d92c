use std::fmt;
use std::sync::Arc;

use fahao_core::{Error, Kind, Origin, Result, write_decimals};
use smallvec::SmallVec;

use crate::kinds::Printer;
use crate::protocol::{Drawn, Run};

/// IDs, in the order of their issue. Reuse one to issue without allocating.
#[derive(Clone, Default)]
pub struct Ids {
    pub(crate) drawn: Drawn,
    printer: Option<Arc<Printer>>,
    /// Their counter's key, if the IDs depend on it.
    key: SmallVec<[u8; 16]>,
}

impl Ids {
    /// Empties it, ready for numbers of `key` that `printer` prints.
    #[inline]
    pub(crate) fn reset(&mut self, printer: &Arc<Printer>, key: Option<&[u8]>) {
        self.drawn.clear();
        self.key.clear();
        key.filter(|_| printer.codec.uses_key()).into_iter().for_each(|key| self.key.extend_from_slice(key));
        if !self.printer.as_ref().is_some_and(|own| Arc::ptr_eq(own, printer)) {
            self.printer = Some(printer.clone());
        }
    }

    pub(crate) fn new(drawn: Drawn, printer: &Arc<Printer>, key: Option<&[u8]>) -> Self {
        let key = key.filter(|_| printer.codec.uses_key()).map(SmallVec::from_slice).unwrap_or_default();
        Self { drawn, printer: Some(printer.clone()), key }
    }

    fn origin(&self, run: &Run) -> Origin<'_> {
        Origin { period: run.period, key: &self.key, local_ms: self.drawn.local_ms }
    }

    /// The period within which they are unique, if their definition has `unique = "period"`.
    pub fn period(&self) -> Option<String> {
        let spec = Some(self.printer.as_ref()?.codec.spec()).filter(|spec| spec.is_unique_by_period())?;
        let Kind::Sequence(sequence) = &spec.kind else { return None };
        sequence.calendar.label(self.drawn.runs.first()?.period)
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.drawn.runs.iter().map(|run| run.count as usize).sum::<usize>() + self.drawn.wide.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The IDs of a generator that [issues integers](crate::Generator::is_integer).
    ///
    /// It fails for any other, because the number inside a formatted ID may recur in another period.
    pub fn try_integers(&self) -> Result<impl Iterator<Item = u64>> {
        if self.are_text() {
            return Err(Error::invalid("these IDs are not integers; read them with `strings`"));
        }
        Ok(self.integers_in(&self.drawn.runs))
    }

    /// As [`try_integers`](Self::try_integers), but empty where that fails.
    #[deprecated(
        note = "it yields nothing for IDs that are text: use `try_integers` or `Generator::integers`"
    )]
    pub fn integers(&self) -> impl Iterator<Item = u64> {
        self.integers_in(if self.are_text() { &[] } else { &self.drawn.runs })
    }

    fn are_text(&self) -> bool {
        self.printer.as_ref().is_some_and(|printer| !printer.codec.is_integer())
    }

    fn integers_in(&self, runs: &[Run]) -> impl Iterator<Item = u64> {
        let codec = self.printer.as_ref().map(|printer| &printer.codec);
        let codec = codec.filter(|codec| !codec.is_identity());
        runs.iter().flat_map(move |run| {
            run.numbers().map(move |raw| codec.map_or(raw, |codec| codec.integer(raw, self.origin(run))))
        })
    }

    /// The IDs as text.
    pub fn strings(&self) -> Vec<String> {
        let mut text = Vec::new();
        self.write(&mut text, b"", b"\n");
        String::from_utf8_lossy(&text).lines().map(str::to_owned).collect()
    }

    /// Appends each ID's text to `out`, between `before` and `after`. The text needs no escaping in JSON.
    pub fn write(&self, out: &mut Vec<u8>, before: &[u8], after: &[u8]) {
        const CHUNK: usize = 32;
        let Some(printer) = &self.printer else { return };
        for mut run in self.drawn.runs.iter().copied() {
            if printer.codec.is_identity() {
                write_decimals(run.numbers(), out, before, after);
                continue;
            }
            let mut raws = [0; CHUNK];
            while run.count > 0 {
                let chunk = run.take(CHUNK as u64);
                raws.iter_mut().zip(chunk.numbers()).for_each(|(slot, raw)| *slot = raw);
                printer.codec.write_all(&raws[..chunk.count as usize], self.origin(&run), out, before, after);
            }
        }
        for id in &self.drawn.wide {
            out.extend_from_slice(before);
            printer.codec.write_wide(*id, out);
            out.extend_from_slice(after);
        }
    }
}

impl fmt::Debug for Ids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.strings()).finish()
    }
}
