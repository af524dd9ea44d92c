//! One result, and whether it meets its target.

/// A cost, so less is better. The ratio is the peer's cost over fahao's.
pub struct Row {
    case: String,
    cost: f64,
    unit: &'static str,
    peer: Option<(&'static str, f64)>,
    target: Target,
    /// The CPU time of fahao's call and of the peer's, when the costs are microseconds between calls.
    cpu_micros: Option<[f64; 2]>,
}

/// How fast a server answers: the time between calls, and the CPU time that it spends on each.
#[cfg(feature = "full")]
#[derive(Clone, Copy)]
pub struct Pace {
    pub micros: f64,
    pub cpu_micros: f64,
}

enum Target {
    None,
    Ratio(f64),
    Under(f64),
}

impl Row {
    pub fn new(case: impl Into<String>, cost: f64, unit: &'static str) -> Self {
        Self { case: case.into(), cost, unit, peer: None, target: Target::None, cpu_micros: None }
    }

    /// It is shown as calls a second, and the ratio is of those.
    #[cfg(feature = "full")]
    pub fn paced(case: impl Into<String>, ours: Pace, (name, peer): (&'static str, Pace)) -> Self {
        let cpu_micros = Some([ours.cpu_micros, peer.cpu_micros]);
        Self { cpu_micros, ..Self::new(case, ours.micros, "µs").beside(name, peer.micros) }
    }

    pub fn beside(self, peer: &'static str, cost: f64) -> Self {
        Self { peer: Some((peer, cost)), ..self }
    }

    /// The least ratio that will do.
    pub fn target(self, ratio: f64) -> Self {
        Self { target: Target::Ratio(ratio), ..self }
    }

    /// The cost must be below `limit`.
    pub fn under(self, limit: f64) -> Self {
        Self { target: Target::Under(limit), ..self }
    }

    pub(super) fn cells(&self, group: &str) -> super::Cells {
        let ratio = self.peer.map(|(_, cost)| cost / self.cost);
        let amount = |value: f64, side: usize| match self.cpu_micros {
            None => format!("{} {}", figure(value), self.unit).trim_end().to_owned(),
            Some(cpu) if value > 1.0 => format!("{}k/s, {} µs CPU", figure(1e3 / value), figure(cpu[side])),
            Some(cpu) => format!("{}M/s, {} µs CPU", figure(1.0 / value), figure(cpu[side])),
        };
        let (target, is_met) = match self.target {
            Target::None => (String::new(), None),
            Target::Ratio(least) => {
                (format!("{}x", (least * 100.0).round() / 100.0), Some(ratio >= Some(least)))
            }
            Target::Under(limit) => {
                (format!("under {limit} {}", self.unit).trim_end().to_owned(), Some(self.cost < limit))
            }
        };
        [
            group.into(),
            self.case.clone(),
            amount(self.cost, 0),
            self.peer.map(|(name, cost)| format!("{name}: {}", amount(cost, 1))).unwrap_or_default(),
            ratio.map(|ratio| format!("{ratio:.*}x", decimals(ratio).min(2))).unwrap_or_default(),
            target,
            is_met.map_or("", |is_met| if is_met { "met" } else { "missed" }).into(),
        ]
    }
}

/// About three significant digits; a whole number as it is.
fn figure(value: f64) -> String {
    format!("{value:.*}", if value.fract() == 0.0 { 0 } else { decimals(value) })
}

fn decimals(value: f64) -> usize {
    [100.0, 10.0, 1.0].iter().filter(|&&bound| value < bound).count()
}

#[cfg(test)]
mod tests {
    use super::Row;

    #[test]
    fn the_verdict_uses_unrounded_figures() {
        let against = |cost| Row::new("case", cost, "ns").beside("peer", 30.0).target(3.0).cells("group");
        assert_eq!(against(10.0)[2..], ["10 ns", "peer: 30 ns", "3.00x", "3x", "met"]);
        assert_eq!(against(10.001)[2..], ["10.0 ns", "peer: 30 ns", "3.00x", "3x", "missed"]);
        assert_eq!(Row::new("case", 20.0, "MB").under(20.0).cells("group")[5..], ["under 20 MB", "missed"]);
    }
}
