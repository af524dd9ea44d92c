//! `fahao create` and `fahao edit`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use fahao::Definition;
use fahao_wire::Described;
use fahao_wire::client::{Call, Method, StatusCode, generator_path};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::client::{Remote, Reply};
use crate::exit::{note, say, usage};
use crate::input::{Lines, name_of};

const EXAMPLES: &str = "\
Run on a name that exists, it changes the editable keys, and those left out go back to their defaults,
except `workers` and `redis_keys`. `fahao edit` changes only the keys that it names.

Examples:
  fahao create users --layout js53
  fahao create orders --kind sequence --start 1000
  fahao create bills --kind sequence --order dense --reset yearly --format 'INV-{date:%Y}-{n:6}'";

const SNOWFLAKE: &str = "Snowflake";
const SEQUENCE: &str = "Sequence";
const BOTH: &str = "Snowflake or sequence";

/// Create a generator, or change its editable keys
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Create {
    /// Up to 128 letters, digits and _ - . :
    name: String,
    /// A definition in JSON or TOML, or a config file that has [generators.NAME]; flags beat it
    #[arg(long, short)]
    file: Option<PathBuf>,
    /// Print JSON, as the HTTP route does
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    remote: Remote,
}

/// The keys of a definition. They stay text, which a definition accepts for any value.
#[derive(clap::Args, Serialize)]
struct Keys {
    /// The sort of ID [default: snowflake]
    #[arg(long, value_parser = ["snowflake", "sequence", "uuid", "ulid"])]
    kind: Option<String>,
    /// A UUID's version [default: 7]
    #[arg(long, value_parser = ["7", "4"])]
    version: Option<String>,
    /// Print a UUID as a TypeID with this prefix, such as user
    #[arg(long)]
    prefix: Option<String>,
    /// How long a node should be able to serve with the store down [default: 15m]
    #[arg(long, value_name = "DURATION")]
    outage_budget: Option<String>,
    /// How long an idempotency key is remembered [default: 24h]
    #[arg(long, value_name = "DURATION")]
    idempotency_ttl: Option<String>,

    /// A preset, or fields from high to low such as "time:41 worker:10 sequence:12" [default: twitter]
    #[arg(long, value_name = "PRESET|FIELDS", help_heading = SNOWFLAKE)]
    layout: Option<String>,
    /// RFC 3339 or Unix milliseconds
    #[arg(long, help_heading = SNOWFLAKE, allow_negative_numbers = true)]
    epoch: Option<String>,
    /// The unit of time, such as 10ms
    #[arg(long, help_heading = SNOWFLAKE)]
    tick: Option<String>,
    /// The worker numbers that nodes may take, such as 512-1023 or 3,7,9 [default: all]
    #[arg(long, help_heading = SNOWFLAKE)]
    workers: Option<String>,
    /// How many of them a busy node may hold [default: 1]
    #[arg(long, value_name = "N", help_heading = SNOWFLAKE)]
    max_workers: Option<String>,
    /// How far a busy node may run ahead of the clock [default: 1s]
    #[arg(long, value_name = "DURATION", help_heading = SNOWFLAKE)]
    max_drift: Option<String>,

    /// Give a strict sequence a rising number for each key
    #[arg(long, num_args = 0..=1, default_missing_value = "true", help_heading = SEQUENCE)]
    #[arg(value_parser = ["true", "false"])]
    keyed: Option<String>,
    /// How many parts its keys are hashed into, each with one owner [default: 64]
    #[arg(long, value_name = "N", help_heading = SEQUENCE)]
    sections: Option<String>,
    /// The most of its keys that a node remembers [default: 3500000]
    #[arg(long, value_name = "N", help_heading = SEQUENCE)]
    max_keys: Option<String>,
    /// The first number [default: 1]
    #[arg(long, value_name = "N", help_heading = SEQUENCE)]
    start: Option<String>,
    /// The step between numbers [default: 1]
    #[arg(long, value_name = "N", help_heading = SEQUENCE)]
    increment: Option<String>,
    /// How often to move to a fresh counter [default: never]
    #[arg(long, value_parser = ["never", "hourly", "daily", "weekly", "monthly", "yearly"], help_heading = SEQUENCE)]
    reset: Option<String>,
    /// Where a fiscal year begins, such as 04-01, or a day's cut-off, such as 23:00
    #[arg(long, value_name = "MM-DD|HH:MM", help_heading = SEQUENCE)]
    period_start: Option<String>,
    /// With `period`, IDs may recur in another period, and need not print a date [default: always]
    #[arg(long, value_parser = ["always", "period"], help_heading = SEQUENCE)]
    unique: Option<String>,
    /// How far back a call may date a dense sequence's number
    #[arg(long, value_name = "DURATION", help_heading = SEQUENCE)]
    backdate: Option<String>,
    /// Redis keys that a dense or keyed sequence answers INCR for, such as 'order:*'. May be repeated; '' for none
    #[arg(long, value_name = "PATTERN", help_heading = SEQUENCE)]
    redis_keys: Option<Vec<String>>,
    /// Take ranges from another system's counter: leaf, tinyid, ecp-uid, cosid or redis
    #[arg(long, value_name = "SYSTEM", help_heading = SEQUENCE)]
    source_type: Option<String>,
    /// That system's database
    #[arg(long, value_name = "URL", help_heading = SEQUENCE)]
    source_url: Option<String>,
    /// Its name for the counter
    #[arg(long, value_name = "KEY", help_heading = SEQUENCE)]
    source_key: Option<String>,
    /// Its table, if not the usual one
    #[arg(long, value_name = "TABLE", help_heading = SEQUENCE)]
    source_table: Option<String>,

    /// What it promises about order and gaps. A snowflake cannot be dense [default: trend]
    #[arg(long, value_parser = ["trend", "strict", "dense"], help_heading = BOTH)]
    order: Option<String>,
    /// How long a node owns a strict generator between renewals [default: 2s]
    #[arg(long, value_name = "DURATION", help_heading = BOTH)]
    lease: Option<String>,
    /// The highest number that may be issued
    #[arg(long, value_name = "N", help_heading = BOTH)]
    max: Option<String>,
    /// The zone of periods and printed dates: an IANA name or an offset [default: UTC]
    #[arg(long, value_name = "ZONE", help_heading = BOTH, allow_hyphen_values = true)]
    timezone: Option<String>,
    /// How IDs are printed, such as 'PAY{date:%Y%m%d}{n:8}{luhn}'
    #[arg(long, help_heading = BOTH)]
    format: Option<String>,
    /// Hide the whole number, a snowflake's worker and sequence, or the number in another way for each key
    #[arg(long, num_args = 0..=1, default_missing_value = "true", help_heading = BOTH)]
    #[arg(value_parser = ["true", "false", "tail", "key"])]
    scramble: Option<String>,
    /// A file on every node that holds the scrambling key
    #[arg(long, value_name = "FILE", help_heading = BOTH)]
    scramble_key_file: Option<String>,
}

impl Create {
    pub fn run(self) -> Result<()> {
        let name = &self.name;
        fahao_core::check_name(name).map_err(usage)?;
        let mut body =
            json!(self.file.as_deref().map(|path| read(path, name)).transpose()?.unwrap_or_default());
        self.keys.lay_over(&mut body);
        Definition::deserialize(&body).map_err(usage)?;
        let reply = self.remote.client()?.call(&Call::new(Method::PUT, generator_path(name)).body(&body))?;
        let headline = match reply.status {
            StatusCode::CREATED => format!("created {name}"),
            _ => format!("{name} was there already, and now has this definition"),
        };
        print(reply, &headline, self.json)
    }
}

/// Change some keys of a generator, and leave the others as they are
#[derive(clap::Args)]
#[command(after_help = "\
It takes the flags of `fahao create`, and a flag that is left out changes nothing. Frozen keys are refused.

Examples:
  fahao edit default --outage-budget 1h
  fahao edit default --workers 0-511")]
pub struct Edit {
    /// The generator
    name: String,
    /// Print JSON, as the HTTP route does
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    keys: Keys,
    #[command(flatten)]
    remote: Remote,
}

impl Edit {
    pub fn run(self) -> Result<()> {
        let (name, mut patch) = (&self.name, Value::Null);
        self.keys.lay_over(&mut patch);
        if patch.is_null() {
            return Err(usage("name a key to change, such as --outage-budget 1h"));
        }
        let reply =
            self.remote.client()?.call(&Call::new(Method::PATCH, generator_path(name)).body(&patch))?;
        let is_same = reply.parse::<Described>()?.changes.unwrap_or_default().is_empty();
        print(
            reply,
            &if is_same { format!("{name} is unchanged") } else { format!("edited {name}") },
            self.json,
        )
    }
}

impl Keys {
    fn lay_over(mut self, body: &mut Value) {
        self.redis_keys.iter_mut().for_each(|patterns| patterns.retain(|pattern| !pattern.is_empty()));
        for (key, value) in
            json!(self).as_object().into_iter().flatten().filter(|(_, value)| !value.is_null())
        {
            match key.strip_prefix("source_") {
                Some(key) => body["source"][key] = value.clone(),
                None => body[key] = value.clone(),
            }
        }
    }
}

fn print(reply: Reply, headline: &str, json: bool) -> Result<()> {
    if json { say(reply.body) } else { report(headline, &reply.parse()?) }
}

/// Prints what an edit did or would do.
pub(super) fn report(headline: &str, outcome: &Described) -> Result<()> {
    say(headline)?;
    outcome.changes.iter().flatten().try_for_each(|change| say(format!("  {change}")))?;
    if let Some(bound) =
        outcome.mark.map(|mark| mark.to_string()).or(outcome.ceiling_ms.map(fahao_core::format_time))
    {
        say(format!("a site that takes over the freed numbers must start above {bound}"))?;
    }
    outcome
        .warnings
        .iter()
        .flatten()
        .for_each(|warning| note(format!("warning: {}: {warning}", outcome.name)));
    Ok(())
}

fn read(path: &Path, name: &str) -> Result<Definition> {
    let (text, file) = (Lines::open(path)?.into_text()?, name_of(path));
    // The parsers' own messages would quote the line, which may hold a password.
    let document: Value = match text.trim_start().as_bytes() {
        [] => return Err(anyhow!("{file} is empty")),
        [b'{', ..] => serde_json::from_str(&text).with_context(|| file.clone())?,
        _ => toml::from_str(&text).map_err(|error| {
            let line = text[..error.span().map_or(0, |span| span.start)].matches('\n').count() + 1;
            anyhow!("{file}, line {line}: {}", error.message())
        })?,
    };
    let definition = match document.get("generators") {
        Some(all) => all.get(name).with_context(|| format!("{file} has no [generators.{name}]"))?,
        // This is where `show --json` puts it.
        None => document.get("definition").unwrap_or(&document),
    };
    Definition::deserialize(definition).context(file)
}
