use std::fmt;
use std::sync::Arc;

use fahao_core::{Error, Result, write_decimals, write_ulid, write_uuid};

use crate::kinds::Printer;
use crate::protocol::{Drawn, Run};

/// IDs, in the order of their issue. Reuse one to issue without allocating.
#[derive(Clone, Default)]
pub struct Ids {
    pub(crate) drawn: Drawn,
    printer: Option<Arc<Printer>>,
}

impl Ids {
    /// Empties it, ready for numbers that `printer` prints.
    #[inline]
    pub(crate) fn reset(&mut self, printer: &Arc<Printer>) {
        self.drawn.clear();
        if !self.printer.as_ref().is_some_and(|own| Arc::ptr_eq(own, printer)) {
            self.printer = Some(printer.clone());
        }
    }

    pub(crate) fn new(drawn: Drawn, printer: &Arc<Printer>) -> Self {
        Self { drawn, printer: Some(printer.clone()) }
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
        runs.iter()
            .flat_map(|run| run.numbers())
            .map(move |raw| codec.map_or(raw, |codec| codec.integer(raw)))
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
                printer.codec.write_all(&raws[..chunk.count as usize], run.period, out, before, after);
            }
        }
        let write_wide = if printer.is_ulid { write_ulid } else { write_uuid };
        for id in &self.drawn.wide {
            out.extend_from_slice(before);
            write_wide(*id, out);
            out.extend_from_slice(after);
        }
    }
}

impl fmt::Debug for Ids {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.strings()).finish()
    }
}
