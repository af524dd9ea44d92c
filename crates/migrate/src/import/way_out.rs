//! A snowflake whose every ID lies outside a span of old ones: the way out of a layout that has ended.

use fahao_core::{Definition, Error, Explanation, Kind, MAX_ID, Result, Spec, format_time};

use super::{Plan, Step, Target};

const DAY_MS: i64 = 86_400_000;
const YEAR_MS: i64 = 31_556_952_000;
const LONG_ENOUGH_MS: i64 = 50 * YEAR_MS;
/// Bits of worker and sequence, from the roomiest to the longest lasting.
const WIDTHS: [(u32, u32); 6] = [(10, 12), (10, 10), (8, 10), (6, 10), (6, 8), (5, 7)];

/// The ends of the span that old IDs occupy.
#[derive(Clone, Copy, Debug)]
pub struct OldIds {
    lowest: u64,
    highest: u64,
}

impl OldIds {
    /// A negative `newest` is from a generator that has overflowed, and so has passed every positive ID.
    pub fn new(oldest: i64, newest: i64) -> Result<Self> {
        let highest = u64::try_from(newest).unwrap_or(MAX_ID);
        match u64::try_from(oldest) {
            Ok(lowest) if lowest <= highest => Ok(Self { lowest, highest }),
            _ => Err(Error::invalid(
                "--oldest must be the lowest old ID that is not negative, and not above --newest",
            )),
        }
    }

    /// A snowflake that starts at `now_ms` and cannot meet these IDs.
    ///
    /// Below them is preferred: the old generator only moves up, so it may even keep running.
    pub fn way_out(self, now_ms: i64) -> Result<Spec> {
        let epoch = format_time((now_ms / DAY_MS - 1) * DAY_MS);
        let snowflake = |prefix: &str, bits: u32, (worker, sequence): (u32, u32)| {
            let time = bits.checked_sub(worker + sequence)?.min(43);
            let spare = bits - time - worker - sequence;
            let spare =
                if spare > 0 && !prefix.is_empty() { format!("spare:{spare}=0 ") } else { String::new() };
            let layout = format!("{prefix}{spare}time:{time} worker:{worker} sequence:{sequence}");
            Some(Definition::snowflake().layout(layout).epoch(&epoch))
        };
        let below =
            |widths| Some(snowflake("", self.lowest.checked_ilog2()? + 1, widths)?.max(self.lowest - 1));
        // The largest block at the very top whose IDs all begin with the same ones.
        let above = |widths| {
            let bits = (MAX_ID - self.highest).checked_ilog2()?.min(62);
            snowflake(&format!("era:{}={} ", 63 - bits, MAX_ID >> bits), bits, widths)
        };
        let candidates = WIDTHS.map(below).into_iter().chain(WIDTHS.map(above)).flatten();
        let candidates: Vec<_> = candidates.filter_map(|definition| definition.compile().ok()).collect();
        let life = |spec: &&Spec| end_ms(spec) - now_ms;
        let best = candidates
            .iter()
            .find(|spec| life(spec) >= LONG_ENOUGH_MS)
            .or(candidates.iter().max_by_key(life));
        best.filter(|spec| life(spec) >= YEAR_MS).cloned().ok_or_else(|| {
            Error::exhausted(format!(
                "the old IDs leave no room for a year of snowflakes: use a sequence with max = {}",
                self.lowest.saturating_sub(1)
            ))
        })
    }

    /// A snowflake's definition, how long it lasts and why it cannot meet these IDs. `None` if it could.
    pub fn describe(self, spec: &Spec, now_ms: i64) -> Option<String> {
        let Kind::Snowflake(snowflake) = &spec.kind else { return None };
        let (least, most) = (snowflake.layout.constants(), spec.definition().max.unwrap_or(MAX_ID));
        let proof = if most < self.lowest {
            format!("Every new ID is at most {most}, below the oldest, and so sorts before the old ones.")
        } else if least > self.highest {
            format!(
                "Every new ID is at least {least}, above the newest. The old generator must have stopped for good."
            )
        } else {
            return None;
        };
        let Explanation { layout, epoch, tick, last_time, workers, ids_per_second, .. } = snowflake.explain();
        let years = (end_ms(spec) - now_ms) as f64 / YEAR_MS as f64;
        Some(format!(
            "layout = \"{layout}\"\nepoch = \"{epoch}\"\ntick = \"{tick}\"\nmax = {most}\n\
             # It lasts {years:.1} years, until {last_time}, with {workers} workers of {ids_per_second} IDs a second.\n\
             # {proof}"
        ))
    }
}

fn end_ms(spec: &Spec) -> i64 {
    match &spec.kind {
        Kind::Snowflake(snowflake) => snowflake.layout.time_of(snowflake.last_tick),
        _ => 0,
    }
}

impl<T: Target> Plan<'_, T> {
    /// Adds a snowflake that cannot meet `old`.
    pub async fn add_way_out(&mut self, name: &str, old: OldIds) -> Result<()> {
        let existing = self.existing(name).await?;
        let is_new = existing.is_none();
        let spec = existing.map_or_else(|| old.way_out(self.now_ms), Ok)?;
        let description = old.describe(&spec, self.now_ms).ok_or_else(|| {
            Error::conflict(format!("\"{name}\" exists and could meet the old IDs: use another name"))
        })?;
        let heading = if is_new { "create a snowflake" } else { "avoids the old IDs already" };
        let summary = format!("{heading}\n{description}").replace('\n', "\n    ");
        self.steps.push(Step::new(name, summary).creating(is_new.then(|| spec.definition().clone())));
        Ok(())
    }
}
