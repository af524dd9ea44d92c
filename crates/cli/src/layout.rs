//! `fahao explain`, `range` and `compose`: questions about a snowflake's layout.

use anyhow::{Context, Result};
use fahao_core::{Layout, parse_span, preset_names};
use fahao_wire::client::{escape, generator_path};
use fahao_wire::{Bounds, Composed, Number};
use serde_json::to_string;

use crate::client::{Remote, Reply};
use crate::exit::{note, say, usage};

/// A layout named on the command line, which needs no server.
#[derive(clap::Args)]
pub struct Offline {
    /// A preset, or fields from high to low such as "time:41 worker:10 sequence:12"; needs no server
    #[arg(long, value_name = "PRESET|FIELDS", long_help = presets_help())]
    pub layout: Option<String>,
    /// The layout's epoch: RFC 3339 or Unix milliseconds
    #[arg(long, requires = "layout", allow_negative_numbers = true)]
    epoch: Option<String>,
    /// The layout's unit of time, such as 10ms
    #[arg(long, requires = "layout")]
    tick: Option<String>,
}

fn presets_help() -> String {
    let rows: Vec<_> = preset_names().chunks(6).map(|row| row.join(", ")).collect();
    let fields = "Needs no server. Fields from high to low, such as \"time:41 worker:10 sequence:12\"";
    format!("{fields}, or a preset:\n{}", rows.join(",\n"))
}

impl Offline {
    pub fn parse(&self) -> Result<Option<Layout>> {
        let parse = |layout| Layout::parse(layout, self.epoch.as_deref(), self.tick.as_deref());
        self.layout.as_deref().map(parse).transpose().map_err(usage)
    }
}

/// Values for a layout's fields.
#[derive(clap::Args)]
pub struct Fields {
    /// A field's value; NAME.key=V takes the low bits of a whole shard key. May be repeated
    #[arg(long = "field", value_name = "NAME=V", value_parser = parse_field)]
    fields: Vec<(String, u64)>,
}

fn parse_field(text: &str) -> Result<(String, u64)> {
    let read = |(name, value): (&str, &str)| Some((name.trim().to_owned(), value.trim().parse().ok()?));
    text.split_once('=').and_then(read).context("write a name and a whole number, as in type=3")
}

impl Fields {
    pub fn values(&self) -> &[(String, u64)] {
        &self.fields
    }

    /// To append to a query string.
    pub fn query(&self) -> String {
        self.fields.iter().map(|(name, value)| format!("&field.{}={value}", escape(name))).collect()
    }
}

/// A generator's layout, or one given by flags.
#[derive(clap::Args)]
struct Subject {
    /// A snowflake generator on the server
    #[arg(required_unless_present = "layout", conflicts_with = "layout")]
    name: Option<String>,
    #[command(flatten)]
    offline: Offline,
    /// Print JSON, as the HTTP route does
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Subject {
    fn ask(&self, route: &str) -> Result<Reply> {
        let name = self.name.as_deref().unwrap_or_default();
        self.remote.client()?.get(&format!("{}/{route}", generator_path(name))).inspect_err(|_| {
            if preset_names().contains(&name) {
                note(format!("hint: for the preset of that name, write --layout {name}"));
            }
        })
    }
}

/// Draw a layout's bits, and give its last date, workers and rate
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fahao explain default
  fahao explain --layout sonyflake
  fahao explain --layout 'time:39 worker:8 sequence:16' --epoch 2026-01-01 --tick 10ms")]
pub struct Explain {
    #[command(flatten)]
    subject: Subject,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let explanation = match self.subject.offline.parse()? {
            Some(layout) => layout.explain(),
            // The server's own text keeps the keys that this version does not know.
            None if self.subject.json => return say(self.subject.ask("explain")?.body),
            None => self.subject.ask("explain")?.parse()?,
        };
        if self.subject.json { say(to_string(&explanation)?) } else { say(explanation) }
    }
}

/// A time stays text until it is known whose zone a bare date is in.
fn time(text: &str) -> fahao::Result<String> {
    parse_span(text, "UTC").map(|_| text.trim().into())
}

/// Give the lowest and highest ID of a span of time, for a query or a partition
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fahao range default --from 2026-03-01 --to 2026-03-31
  fahao range --layout twitter --from 1700000000000 --to 1700000060000 --json")]
pub struct Range {
    /// The first instant: RFC 3339, Unix milliseconds, or a date in the generator's zone
    #[arg(long, value_name = "TIME", value_parser = time)]
    from: String,
    /// The last instant or day, which is included
    #[arg(long, value_name = "TIME", value_parser = time)]
    to: String,
    /// With --layout: the zone of a bare date
    #[arg(long, value_name = "ZONE", requires = "layout", allow_hyphen_values = true)]
    timezone: Option<String>,
    #[command(flatten)]
    subject: Subject,
}

impl Range {
    pub fn run(self) -> Result<()> {
        let Self { from, to, timezone, subject } = self;
        let bounds = match subject.offline.parse()? {
            Some(layout) => {
                let span = |time| parse_span(time, timezone.as_deref().unwrap_or("UTC")).map_err(usage);
                let ids = layout.range(*span(&from)?.start(), *span(&to)?.end())?;
                Bounds { min: Number(*ids.start()), max: Number(*ids.end()) }
            }
            None => subject.ask(&format!("range?from={}&to={}", escape(&from), escape(&to)))?.parse()?,
        };
        say(if subject.json {
            to_string(&bounds)?
        } else {
            format!("min  {}\nmax  {}", bounds.min, bounds.max)
        })
    }
}

/// Build an ID from a time and fields, without issuing it
#[derive(clap::Args)]
#[command(after_help = "\
Worker and sequence are 0 unless given.

Examples:
  fahao compose default --time 2026-03-01T08:00:00+08:00
  fahao compose --layout twitter --time 1700000000999 --field worker=21 --field sequence=99")]
pub struct Compose {
    /// RFC 3339, Unix milliseconds, or a date for its midnight in the generator's zone
    #[arg(long, value_parser = time)]
    time: String,
    #[command(flatten)]
    fields: Fields,
    #[command(flatten)]
    subject: Subject,
}

impl Compose {
    pub fn run(self) -> Result<()> {
        let Self { time, fields, subject } = self;
        let id = match subject.offline.parse()? {
            Some(layout) => {
                let values: Vec<_> = fields.fields.iter().map(|(name, value)| (&**name, *value)).collect();
                layout.compose(*parse_span(&time, "UTC")?.start(), &values)?.to_string()
            }
            None => {
                subject
                    .ask(&format!("compose?time={}{}", escape(&time), fields.query()))?
                    .parse::<Composed>()?
                    .id
            }
        };
        if subject.json {
            return say(to_string(&Composed { id, issued: false })?);
        }
        say(id)?;
        note("not issued: a generator may issue this ID too, so do not store it as a new one");
        Ok(())
    }
}
