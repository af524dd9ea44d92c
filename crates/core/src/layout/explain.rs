//! A layout in words and figures.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

use super::{Field, Layout, Role};
use crate::{MAX_JS_INTEGER, SnowflakeSpec, format_duration, format_time};

/// What a layout can hold. `Display` draws its bits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The fields as a definition writes them.
    pub layout: String,
    /// The fields from high to low.
    pub fields: Vec<ExplainedField>,
    /// The instant of tick 0.
    pub epoch: String,
    /// The length of a tick.
    pub tick: String,
    /// When the last tick begins.
    pub last_time: String,
    /// How many worker numbers there are.
    pub workers: u64,
    /// How many IDs one worker number yields in a second, rounded down.
    pub ids_per_second: u64,
    /// Whether IDs rise with time.
    pub ordered: bool,
    /// Whether a JavaScript number holds every ID exactly.
    pub javascript_safe: bool,
    /// If not, the last tick whose IDs it does hold, if there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub javascript_safe_until: Option<String>,
}

/// One field of an [`Explanation`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExplainedField {
    /// Its name.
    pub name: String,
    /// `time`, `worker`, `sequence`, `constant` or `caller`.
    #[serde(deserialize_with = "role")]
    // The long path keeps serde from borrowing this from its input.
    pub role: &'static std::primitive::str,
    /// Its width.
    pub bits: u32,
    /// Its lowest bit.
    pub shift: u32,
    /// A constant's value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<u64>,
}

/// A role that only a newer version knows is read as `unknown`.
fn role<'de, D: Deserializer<'de>>(deserializer: D) -> Result<&'static str, D::Error> {
    let role = String::deserialize(deserializer)?;
    let known = ["time", "worker", "sequence", "constant", "caller"];
    Ok(known.into_iter().find(|known| *known == role).unwrap_or("unknown"))
}

impl Layout {
    /// What this layout can hold.
    pub fn explain(&self) -> Explanation {
        self.explain_up_to(self.last_tick(), 1 << self.worker_bits())
    }

    fn explain_up_to(&self, last_tick: u64, workers: u64) -> Explanation {
        let time = |tick| format_time(self.time_of(tick));
        let last_safe_tick = self.last_tick_within(MAX_JS_INTEGER);
        let javascript_safe = last_safe_tick >= Some(last_tick);
        Explanation {
            layout: self.to_string(),
            fields: self.0.fields.iter().filter(|field| field.slot.bits > 0).map(explain_field).collect(),
            epoch: time(0),
            tick: format_duration(Duration::from_millis(self.tick_ms())),
            last_time: time(last_tick),
            workers,
            ids_per_second: (1000 << self.sequence_bits()) / self.tick_ms(),
            ordered: self.time_leads(),
            javascript_safe,
            javascript_safe_until: last_safe_tick.filter(|_| !javascript_safe).map(time),
        }
    }
}

impl SnowflakeSpec {
    /// What the layout can hold within this generator's `workers`, `max` and format, before scrambling.
    pub fn explain(&self) -> Explanation {
        self.layout.explain_up_to(self.last_tick, self.workers.len())
    }
}

fn explain_field(field: &Field) -> ExplainedField {
    let (role, value) = match field.role {
        Role::Time => ("time", None),
        Role::Datacenter | Role::Worker => ("worker", None),
        Role::Sequence => ("sequence", None),
        Role::Constant(value) => ("constant", Some(value)),
        Role::Caller => ("caller", None),
    };
    ExplainedField {
        name: field.name.to_string(),
        role,
        bits: field.slot.bits,
        shift: field.slot.shift,
        value,
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = [String::from("+"), "|".into(), "|".into(), "|".into()];
        for ExplainedField { name, bits, shift, value, .. } in &self.fields {
            let title = value.map_or(name.clone(), |value| format!("{name}={value}"));
            let cells = match bits {
                1 => [title, "1 bit".to_owned(), shift.to_string()],
                _ => [title, format!("{bits} bits"), format!("{}-{shift}", shift + bits - 1)],
            };
            let width = cells.iter().map(String::len).fold(*bits as usize / 2, usize::max) + 2;
            rows[0] += &format!("{:-<width$}+", "");
            for (row, cell) in rows[1..].iter_mut().zip(cells) {
                *row += &format!("{cell:^width$}|");
            }
        }
        writeln!(f, "{}\n{}", rows.join("\n"), rows[0])?;
        writeln!(f, "epoch         {}", self.epoch)?;
        writeln!(f, "tick          {}", self.tick)?;
        writeln!(f, "last date     {}", self.last_time)?;
        writeln!(f, "workers       {}", self.workers)?;
        writeln!(f, "IDs a second  {} for each worker", self.ids_per_second)?;
        writeln!(f, "order         {}", if self.ordered { "rises with time" } else { "not by time" })?;
        match &self.javascript_safe_until {
            _ if self.javascript_safe => write!(f, "JavaScript    safe as a number"),
            Some(time) => write!(f, "JavaScript    rounds IDs made after {time}: send them as strings"),
            None => write!(f, "JavaScript    rounds these IDs: send them as strings"),
        }
    }
}
