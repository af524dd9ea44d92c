//! `fahao advance`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use fahao_core::{Kind, MAX_ID};
use fahao_wire::client::generator_path;
use fahao_wire::{self as wire, Advanced, Described, Number};

use super::floors;
use crate::client::Remote;
use crate::exit::{note, say};

const EXAMPLES: &str = "\
It never lowers a counter, so it is safe to run again.

Examples:
  fahao advance orders --above 1000000
  fahao advance invoice --key acme --above 4711
  fahao advance invoice --file counters.csv";

/// The longest keys, fully escaped, still fit the server's default limit on a request.
const KEYS_PER_REQUEST: usize = 500;

/// Raise a sequence, so that it issues only higher numbers
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Advance {
    /// The sequence
    name: String,
    /// The highest number that is taken
    #[arg(long, value_name = "N", required_unless_present = "file")]
    above: Option<u64>,
    /// Which counter of a dense sequence
    #[arg(long)]
    key: Option<String>,
    /// Many counters: on each line a key and a number, with a comma, semicolon, tab or space between
    #[arg(long, short, conflicts_with_all = ["above", "key"])]
    file: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

impl Advance {
    pub fn run(self) -> Result<()> {
        let (name, client) = (&self.name, self.remote.client()?);
        let path = format!("{}/advance", generator_path(name));
        let advance = |body: wire::Advance| client.post(&path, &body)?.parse::<Advanced>();
        let mut warning = None;
        let result = match &self.file {
            None => {
                let above = Number(self.above.unwrap_or_default());
                let body = wire::Advance { above: Some(above), key: self.key.clone(), ..Default::default() };
                warning = advance(body)?.warning;
                let key = self.key.map(|key| format!(", key {key},")).unwrap_or_default();
                format!("{name}{key} goes on above {above}")
            }
            Some(file) => {
                let Described { definition, .. } = client.get(&generator_path(name))?.parse()?;
                let last = match definition.understood(name).and_then(|it| it.compile()).map(|spec| spec.kind)
                {
                    Ok(Kind::Sequence(spec)) => spec.last,
                    _ => MAX_ID,
                };
                let (floors, mut raised) = (Vec::from_iter(floors::read(file, last)?), 0);
                for (index, part) in floors.chunks(KEYS_PER_REQUEST).enumerate() {
                    let keys = part.iter().map(|(key, above)| (key.clone(), Number(*above))).collect();
                    let done =
                        || format!("stopped after {} of {} keys", index * KEYS_PER_REQUEST, floors.len());
                    let body = wire::Advance { keys: Some(keys), ..Default::default() };
                    let advanced = advance(body).with_context(done)?;
                    raised += advanced.raised.unwrap_or(0);
                    warning = advanced.warning;
                }
                format!(
                    "{name}: {raised} raised, {} high enough already",
                    floors.len().saturating_sub(raised)
                )
            }
        };
        if let Some(warning) = warning {
            note(format!("warning: {warning}"));
        }
        say(result)
    }
}
