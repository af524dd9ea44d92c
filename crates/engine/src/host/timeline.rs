//! A node's own time: it follows the wall clock, never goes back, and does not believe a leap alone.
//!
//! Timestamps and periods come from here. Uniqueness does not.

use serde::{Deserialize, Serialize};

/// A disagreement beyond this is a wrong clock, not skew.
const LEAP_US: i64 = 10_000_000;
/// How long a leap must hold to be followed with no witness, and how long a witness's word counts.
const STEADY_US: i64 = 300_000_000;
/// The smallest change of the wall clock that counts as a step.
const STEP_US: i64 = 100_000;

/// How a node's clock is doing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ClockStatus {
    /// The wall clock minus the time that the node stamps.
    pub offset_ms: i64,
    /// The wall clock minus the store's clock, or the other nodes'.
    pub witness_offset_ms: Option<i64>,
    /// How often the wall clock has stepped back.
    pub steps_back: u64,
    /// How often the wall clock has stepped ahead.
    pub steps_ahead: u64,
    /// The wall clock is over 10 s from the node's time or from the witness's.
    pub alarm: bool,
}

/// Other clocks are kept as their lead over elapsed time, which stays put until they step.
pub(crate) struct Timeline {
    now_us: i64,
    elapsed_us: i64,
    wall_lead: i64,
    wall_steady_since: i64,
    witness: Option<Witness>,
    steps_back: u64,
    steps_ahead: u64,
}

#[derive(Clone, Copy)]
struct Witness {
    lead: i64,
    heard_at: i64,
}

impl Timeline {
    pub(crate) fn new(wall_us: i64, elapsed_us: u64) -> Self {
        let elapsed_us = elapsed_us as i64;
        Self {
            now_us: wall_us,
            elapsed_us,
            wall_lead: wall_us - elapsed_us,
            wall_steady_since: elapsed_us,
            witness: None,
            steps_back: 0,
            steps_ahead: 0,
        }
    }

    /// Notes what another machine says the time is.
    pub(crate) fn hear(&mut self, witness_us: i64, elapsed_us: u64) {
        let heard_at = elapsed_us as i64;
        self.witness = Some(Witness { lead: witness_us.saturating_sub(heard_at), heard_at });
    }

    /// Takes the witness's time if it contradicts the wall clock. Only before anything has been stamped.
    pub(crate) fn start_from_witness(&mut self) {
        if let Some(witness) = self.witness.filter(|_| self.witness_agrees() == Some(false)) {
            self.now_us = self.elapsed_us + witness.lead;
        }
    }

    /// The node's time, given a fresh reading of both clocks.
    pub(crate) fn advance(&mut self, wall_us: i64, elapsed_us: u64) -> i64 {
        let passed = (elapsed_us as i64 - self.elapsed_us).max(0);
        self.elapsed_us += passed;
        self.note_step(wall_us - self.elapsed_us);

        let expected = self.now_us + passed;
        let believed = match (wall_us - expected, self.witness_agrees()) {
            (gap, _) if gap.abs() <= LEAP_US => true,
            (_, Some(agrees)) => agrees,
            (gap, None) => gap < 0 || self.elapsed_us - self.wall_steady_since >= STEADY_US,
        };
        // Half speed lets a wall clock that went back catch up, while IDs keep rising.
        let floor = rule!("time-floor", self.now_us + passed / 2);
        self.now_us = if believed { wall_us.max(floor) } else { expected };
        self.now_us
    }

    pub(crate) fn status(&self) -> ClockStatus {
        let offset = self.elapsed_us + self.wall_lead - self.now_us;
        ClockStatus {
            offset_ms: offset / 1000,
            witness_offset_ms: self.witness_offset().map(|offset| offset / 1000),
            steps_back: self.steps_back,
            steps_ahead: self.steps_ahead,
            alarm: offset.abs() > LEAP_US || self.witness_agrees() == Some(false),
        }
    }

    fn note_step(&mut self, wall_lead: i64) {
        let step = wall_lead - std::mem::replace(&mut self.wall_lead, wall_lead);
        if step.abs() >= STEP_US {
            *(if step < 0 { &mut self.steps_back } else { &mut self.steps_ahead }) += 1;
            self.wall_steady_since = self.elapsed_us;
        }
    }

    fn witness_offset(&self) -> Option<i64> {
        let witness = self.witness.filter(|witness| self.elapsed_us - witness.heard_at < STEADY_US)?;
        Some(self.wall_lead.saturating_sub(witness.lead))
    }

    fn witness_agrees(&self) -> Option<bool> {
        self.witness_offset().map(|offset| offset.saturating_abs() <= LEAP_US)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const S: i64 = 1_000_000;
    const T0: i64 = 1_700_000_000 * S;

    fn at(timeline: &mut Timeline, wall_s: i64, elapsed_s: i64) -> i64 {
        (timeline.advance(T0 + wall_s * S, (elapsed_s * S) as u64) - T0) / S
    }

    #[test]
    fn a_clock_that_went_back_is_met_at_half_speed() {
        let mut timeline = Timeline::new(T0, 0);
        assert_eq!(at(&mut timeline, -58, 2), 1);
        assert_eq!(at(&mut timeline, 0, 60), 30);
        assert_eq!(at(&mut timeline, 70, 130), 70);
        assert_eq!(timeline.status().steps_back, 1);
    }

    #[test]
    fn a_leap_with_no_witness_is_followed_after_five_steady_minutes() {
        let mut timeline = Timeline::new(T0, 0);
        assert_eq!(at(&mut timeline, 86_401, 1), 1);
        assert!(timeline.status().alarm);
        assert_eq!(at(&mut timeline, 86_700, 300), 300);
        assert_eq!(at(&mut timeline, 86_701, 301), 86_701);
        assert!(!timeline.status().alarm);
    }

    #[test]
    fn a_witness_decides_whether_a_leap_is_true() {
        let mut timeline = Timeline::new(T0, 0);
        for second in 1..400 {
            timeline.hear(T0 + second * S, (second * S) as u64);
            assert_eq!(at(&mut timeline, 3600 + second, second), second);
        }
        timeline.hear(T0 + 4000 * S, 400 * S as u64);
        assert_eq!(at(&mut timeline, 4000, 400), 4000);
    }

    #[test]
    fn a_wrong_clock_at_start_yields_to_the_witness() {
        for wrong in [-3600, 3600] {
            let mut timeline = Timeline::new(T0 + wrong * S, 0);
            timeline.hear(T0, 0);
            timeline.start_from_witness();
            assert_eq!(at(&mut timeline, wrong + 20, 20), 20);
        }
    }
}
