//! What a run counts, and what it prints at the end.

use std::fmt;
use std::time::Duration;

use anyhow::Result;
use hdrhistogram::Histogram;
use serde::Serialize;

use super::seen::Seen;

const LONGEST_NS: u64 = 86_400 * 1_000_000_000;

pub struct Tally {
    pub seen: Seen,
    pub calls: u64,
    pub failed: u64,
    first_failure: Option<String>,
    latency_ns: Histogram<u64>,
}

#[derive(Serialize)]
pub struct Summary {
    seconds: f64,
    calls: u64,
    ids: u64,
    pub failed: u64,
    pub first_failure: Option<String>,
    /// Fewer than `ids` once the check's memory is full.
    checked: u64,
    pub duplicates: u64,
    p50_us: f64,
    p90_us: f64,
    p99_us: f64,
    p999_us: f64,
    max_us: f64,
}

impl Tally {
    pub fn new() -> Result<Self> {
        let latency_ns = Histogram::new_with_max(LONGEST_NS, 3)?;
        Ok(Self { seen: Seen::default(), calls: 0, failed: 0, first_failure: None, latency_ns })
    }

    pub fn answered(&mut self, calls: u64, took: Duration) {
        self.calls += calls;
        self.latency_ns.saturating_record_n(took.as_nanos() as u64, calls);
    }

    pub fn fail(&mut self, cause: &str) {
        self.failed += 1;
        self.first_failure.get_or_insert_with(|| cause.into());
    }

    pub fn summary(&mut self, took: Duration) -> Summary {
        let (checked, duplicates) = self.seen.check();
        let at = |quantile| self.latency_ns.value_at_quantile(quantile) as f64 / 1000.0;
        Summary {
            seconds: took.as_secs_f64(),
            calls: self.calls,
            ids: self.seen.count(),
            failed: self.failed,
            first_failure: self.first_failure.clone(),
            checked,
            duplicates,
            p50_us: at(0.5),
            p90_us: at(0.9),
            p99_us: at(0.99),
            p999_us: at(0.999),
            max_us: at(1.0),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { seconds, calls, ids, failed, checked, duplicates, .. } = *self;
        writeln!(f, "calls       {calls} in {seconds:.1} s, {:.0} a second", calls as f64 / seconds)?;
        writeln!(f, "IDs         {ids}, {:.0} a second", ids as f64 / seconds)?;
        let [p50, p90, p99, p999, max] =
            [self.p50_us, self.p90_us, self.p99_us, self.p999_us, self.max_us].map(|us| us / 1000.0);
        writeln!(f, "latency, ms p50 {p50:.3}  p90 {p90:.3}  p99 {p99:.3}  p99.9 {p999:.3}  max {max:.3}")?;
        writeln!(f, "failed      {failed}")?;
        write!(
            f,
            "duplicates  {duplicates} in {} {checked}",
            if checked == ids { "all" } else { "the first" }
        )
    }
}
