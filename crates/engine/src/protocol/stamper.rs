//! Which tick, worker number and sequence a snowflake issues next.

use fahao_core::Layout;

use super::forwarding::Position;
use super::run::Run;
use super::window::Window;

/// A quiet tick starts below this, so that `id % n` is even for as many shards.
const SPREAD: u64 = 1024;

/// A worker number that this node holds.
#[derive(Clone)]
pub(crate) struct Held {
    /// Its `from` is the first tick that this process may use, which may be later than the grant's.
    pub(crate) window: Window,
    /// False once the number has passed to another node, or left the pool. What was granted stays good.
    pub(crate) renewable: bool,
    /// The tick before which it is not extended again, since a server may grant less than was asked.
    pub(crate) extend_from: u64,
}

impl Held {
    fn covers(&self, tick: u64) -> bool {
        (self.window.from..self.window.until).contains(&tick)
    }
}

/// The place in a tick that has been reached. It only moves forwards.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) tick: u64,
    pub(crate) worker: u64,
    pub(crate) sequence: u64,
}

/// Why nothing can be issued at the moment.
pub(crate) enum Blocked {
    /// The next tick is too far ahead of the clock.
    Until(u64),
    /// No window covers the next tick.
    NoWindow(u64),
}

#[derive(Default)]
pub(crate) struct Stamper {
    /// In ascending order of worker number.
    pub(crate) held: Vec<Held>,
    /// Windows to give back, each with the first tick that will never be stamped.
    pub(crate) leaving: Vec<(Window, u64)>,
    era: u64,
    place: Option<Place>,
    /// Just above the last ID that was issued from a peer's window.
    forwarded: Option<Position>,
    /// Set when a tick fills every window.
    pub(crate) filled: bool,
    /// The most windows that one tick has used since this was last cleared.
    pub(crate) most_used: usize,
    used: usize,
    /// How many values the sequence field has.
    sequences: u64,
    spreads: bool,
}

impl Stamper {
    pub(crate) fn new(layout: &Layout) -> Self {
        Self {
            sequences: 1 << layout.sequence_bits(),
            spreads: layout.sequence_shift() == 0,
            ..Self::default()
        }
    }

    /// The first tick that nothing has been issued in.
    pub(crate) fn next_tick(&self) -> u64 {
        let forwarded = rule!("forward-tick", self.forwarded).map(|position| position.major);
        self.place.map(|place| place.tick).max(forwarded).map_or(0, |tick| tick + 1)
    }

    /// Above all that has been issued. A peer may go on in a tick that it began, but not in one of this node's own.
    pub(crate) fn floor(&self) -> Position {
        let own = Position { major: self.place.map_or(0, |place| place.tick + 1), number: 0 };
        own.max(self.forwarded.unwrap_or_default())
    }

    /// Notes that a peer's IDs below `position` have been issued here.
    pub(crate) fn note_forwarded(&mut self, position: Position) {
        self.forwarded = self.forwarded.max(Some(position));
    }

    /// Adds a number, to be used from the next tick on.
    pub(crate) fn add(&mut self, mut window: Window) {
        window.from = window.from.max(self.next_tick());
        let index = self.held.partition_point(|held| held.window.worker <= window.worker);
        self.held.reserve_exact(1);
        self.held.insert(index, Held { window, renewable: true, extend_from: 0 });
    }

    /// Stops using the windows that `leaves` picks.
    pub(crate) fn remove(&mut self, mut leaves: impl FnMut(&Held) -> bool) {
        let next_tick = self.next_tick();
        let left: Vec<_> = self.held.extract_if(.., |held| leaves(held)).collect();
        if let Some(place) =
            self.place.as_mut().filter(|place| left.iter().any(|held| held.window.worker == place.worker))
        {
            place.sequence = self.sequences;
        }
        let unused = |held: &Held| rule!("unused-ticks", held.window.from.max(next_tick));
        self.leaving.extend(left.iter().map(|held| (held.window.clone(), unused(held))));
    }

    /// Stops using the windows of earlier eras, which the store may have lost and granted again.
    pub(crate) fn enter_era(&mut self, era: u64) {
        if std::mem::replace(&mut self.era, era) != era {
            self.remove(|_| true);
        }
    }

    /// Passes on a window that was asked for in `era`, unless that era is over.
    pub(crate) fn accept(&mut self, window: Window, era: u64) -> Option<Window> {
        if era == self.era {
            return Some(window);
        }
        self.decline(window);
        None
    }

    /// Gives a window back whole.
    pub(crate) fn decline(&mut self, window: Window) {
        self.leaving.push((window.clone(), window.from));
    }

    /// The next place with a sequence value to spare, in a tick from `now` to `limit`.
    ///
    /// The caller commits to it with [`go_to`](Self::go_to).
    pub(crate) fn find(
        &mut self,
        now: u64,
        limit: u64,
        random_below: impl FnOnce(u64) -> u64,
    ) -> Result<Place, Blocked> {
        let mut is_busy = false;
        if let Some(place) = self.place.filter(|place| self.forwarded.is_none_or(|it| it.major < place.tick))
        {
            if place.tick >= now && place.sequence < self.sequences {
                return Ok(place);
            }
            let higher =
                self.held.iter().find(|held| held.window.worker > place.worker && held.covers(place.tick));
            if let Some(held) = higher.filter(|_| place.tick >= now) {
                return Ok(Place { worker: held.window.worker, sequence: 0, ..place });
            }
            is_busy = place.sequence == self.sequences && place.tick + 1 >= now;
            self.filled |= is_busy && place.tick >= now;
        }
        let wanted = self.next_tick().max(now);
        let open = self
            .held
            .iter()
            .filter(|held| rule!("window-end", held.window.from.max(wanted) < held.window.until, true));
        let held = open.min_by_key(|held| held.window.from.max(wanted)).ok_or(Blocked::NoWindow(wanted))?;
        let tick = held.window.from.max(wanted);
        if tick > limit {
            return Err(Blocked::Until(tick));
        }
        let sequence = if self.spreads && !is_busy { random_below(SPREAD.min(self.sequences)) } else { 0 };
        Ok(Place { tick, worker: held.window.worker, sequence })
    }

    /// Steps back over the sequence values that the dispenser did not hand out.
    pub(crate) fn put_back(&mut self, undrawn: u64) {
        self.place.iter_mut().for_each(|place| place.sequence -= undrawn);
    }

    /// The IDs from `place` to the end of its worker's sequence.
    pub(crate) fn rest_of(&self, layout: &Layout, place: Place) -> Run {
        let first = layout.constants()
            | place.tick << layout.time_shift()
            | layout.place_worker(place.worker)
            | place.sequence << layout.sequence_shift();
        Run { first, count: self.sequences - place.sequence, step: 1 << layout.sequence_shift(), period: 0 }
    }

    pub(crate) fn go_to(&mut self, place: Place) {
        match self.place.replace(place) {
            Some(last) if last.tick == place.tick => self.used += usize::from(last.worker != place.worker),
            _ => self.used = 1,
        }
        self.most_used = self.most_used.max(self.used);
    }
}
