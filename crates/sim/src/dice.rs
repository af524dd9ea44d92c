use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;

/// The one source of chance in a run. A run has one thread, so its state needs no lock.
pub(crate) struct Dice(AtomicU64);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Self(Rng::with_seed(seed).fork().get_seed().into())
    }

    fn roll(&self, draw: impl FnOnce(&mut Rng) -> u64) -> u64 {
        let mut rng = Rng::with_seed(self.0.load(Relaxed));
        let drawn = draw(&mut rng);
        self.0.store(rng.get_seed(), Relaxed);
        drawn
    }

    pub(crate) fn any(&self) -> u64 {
        self.roll(|rng| rng.u64(..))
    }

    /// From `low` to `high`, both included.
    pub(crate) fn between(&self, low: u64, high: u64) -> u64 {
        self.roll(|rng| rng.u64(low..=high))
    }

    /// Like [`between`](Self::between), with each order of magnitude about as likely as the next.
    pub(crate) fn spread(&self, low: u64, high: u64) -> u64 {
        let doubled = low << self.between(0, (high / low).ilog2().into());
        self.between(doubled, high.min(2 * doubled))
    }

    /// True once in `odds` times, or never if that is 0.
    pub(crate) fn one_in(&self, odds: u64) -> bool {
        odds > 0 && self.between(1, odds) == 1
    }

    pub(crate) fn index(&self, length: usize) -> usize {
        self.between(0, length as u64 - 1) as usize
    }

    pub(crate) fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.index(choices.len())].clone()
    }
}
