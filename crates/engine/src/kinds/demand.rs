/// The spans, in seconds, that demand is averaged over: one to follow a surge, one to remember it.
const SPANS: [f64; 2] = [1.0, 60.0];

/// How fast a generator's numbers have been going.
#[derive(Default)]
pub(super) struct Demand {
    rates: [f64; 2],
    at_us: u64,
}

impl Demand {
    pub(super) fn record(&mut self, count: u64, now_us: u64) {
        let seconds = now_us.saturating_sub(self.at_us) as f64 / 1e6;
        self.at_us = now_us;
        for (rate, span) in self.rates.iter_mut().zip(SPANS) {
            *rate = *rate * (-seconds / span).exp() + count as f64 / span;
        }
    }

    /// Numbers a second, as of the last record.
    pub(super) fn rate(&self) -> f64 {
        self.rates[0].max(self.rates[1])
    }
}
