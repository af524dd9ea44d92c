//! Which tick, worker number and sequence a snowflake issues next. No clock and no I/O.

use crate::grants::Window;

/// A quiet tick starts below this, so that `id % n` is even for as many shards.
const SPREAD: u64 = 1024;

/// A worker number that this node holds.
#[derive(Clone)]
pub(super) struct Lane {
    /// Its `from` is the first tick that this process may use, which may be later than the grant's.
    pub(super) window: Window,
    /// False once the number has passed to another node, or left the pool. What was granted stays good.
    pub(super) renewable: bool,
    /// The tick before which it is not extended again, since a server may grant less than was asked.
    pub(super) extend_from: u64,
}

impl Lane {
    fn covers(&self, tick: u64) -> bool {
        (self.window.from..self.window.until).contains(&tick)
    }
}

/// The place in a tick that has been reached. It only moves forwards.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) tick: u64,
    pub(super) worker: u64,
    pub(super) sequence: u64,
}

/// Why nothing can be issued at the moment.
pub(super) enum Blocked {
    /// The next tick is too far ahead of the clock.
    Until(u64),
    /// No window covers the next tick.
    NoWindow(u64),
}

pub(super) struct Lanes {
    /// In ascending order of worker number.
    pub(super) held: Vec<Lane>,
    pub(super) place: Option<Place>,
    /// Set when a tick fills every lane.
    pub(super) filled: bool,
    /// The most lanes that one tick has used since this was last cleared.
    pub(super) most_used: usize,
    used: usize,
    /// How many values the sequence field has.
    pub(super) sequences: u64,
    spreads: bool,
}

impl Lanes {
    pub(super) fn new(sequence_bits: u32, sequence_is_lowest: bool) -> Self {
        let sequences = 1 << sequence_bits;
        Self {
            held: Vec::new(),
            place: None,
            filled: false,
            most_used: 0,
            used: 0,
            sequences,
            spreads: sequence_is_lowest,
        }
    }

    /// The first tick that nothing has been issued in.
    pub(super) fn next_tick(&self) -> u64 {
        self.place.map_or(0, |place| place.tick + 1)
    }

    /// Adds a number, to be used from the next tick on.
    pub(super) fn add(&mut self, mut window: Window) {
        window.from = window.from.max(self.next_tick());
        let index = self.held.partition_point(|lane| lane.window.worker <= window.worker);
        self.held.reserve_exact(1);
        self.held.insert(index, Lane { window, renewable: true, extend_from: 0 });
    }

    /// Takes away the lanes that `leaves` picks, each with the first tick that it will never stamp.
    pub(super) fn remove(&mut self, mut leaves: impl FnMut(&Lane) -> bool) -> Vec<(Window, u64)> {
        let next_tick = self.next_tick();
        let left: Vec<_> = self.held.extract_if(.., |lane| leaves(lane)).collect();
        if let Some(place) =
            self.place.as_mut().filter(|place| left.iter().any(|lane| lane.window.worker == place.worker))
        {
            place.sequence = self.sequences;
        }
        left.into_iter()
            .map(|lane| (lane.window.from.max(next_tick), lane.window))
            .map(|(tick, window)| (window, tick))
            .collect()
    }

    /// The next place with a sequence value to spare, in a tick from `now` to `limit`.
    ///
    /// The caller commits to it with [`go_to`](Self::go_to).
    pub(super) fn find(
        &mut self,
        now: u64,
        limit: u64,
        random_below: impl FnOnce(u64) -> u64,
    ) -> Result<Place, Blocked> {
        let mut is_busy = false;
        if let Some(place) = self.place {
            if place.tick >= now && place.sequence < self.sequences {
                return Ok(place);
            }
            let higher =
                self.held.iter().find(|lane| lane.window.worker > place.worker && lane.covers(place.tick));
            if let Some(lane) = higher.filter(|_| place.tick >= now) {
                return Ok(Place { worker: lane.window.worker, sequence: 0, ..place });
            }
            is_busy = place.sequence == self.sequences && place.tick + 1 >= now;
            self.filled |= is_busy && place.tick >= now;
        }
        let wanted = self.next_tick().max(now);
        let open = self.held.iter().filter(|lane| lane.window.from.max(wanted) < lane.window.until);
        let lane = open.min_by_key(|lane| lane.window.from.max(wanted)).ok_or(Blocked::NoWindow(wanted))?;
        let tick = lane.window.from.max(wanted);
        if tick > limit {
            return Err(Blocked::Until(tick));
        }
        let sequence = if self.spreads && !is_busy { random_below(SPREAD.min(self.sequences)) } else { 0 };
        Ok(Place { tick, worker: lane.window.worker, sequence })
    }

    pub(super) fn go_to(&mut self, place: Place) {
        match self.place.replace(place) {
            Some(last) if last.tick == place.tick => self.used += usize::from(last.worker != place.worker),
            _ => self.used = 1,
        }
        self.most_used = self.most_used.max(self.used);
    }
}
