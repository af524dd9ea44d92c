//! `fahao advance`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use fahao::MAX_KEY_BYTES;
use fahao_core::{clean_id, parse_id};
use fahao_wire::client::generator_path;
use fahao_wire::{self as wire, Advanced, Number};

use crate::client::Remote;
use crate::exit::{note, say};
use crate::input::{Lines, name_of};

const EXAMPLES: &str = "\
It never lowers a counter, so it is safe to run again.

Examples:
  fahao advance orders --above 1000000
  fahao advance invoice --key acme --above 4711
  fahao advance invoice --file counters.csv";

/// The longest keys, fully escaped, still fit the server's default limit on a request.
const KEYS_PER_REQUEST: usize = 500;
const SEPARATORS: [char; 4] = [',', ';', '\t', ' '];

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
                let (floors, mut raised) = (Vec::from_iter(read(file)?), 0);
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

/// The highest floor of each key. The whole file is read first, so a mistake in it changes nothing.
fn read(path: &Path) -> Result<BTreeMap<String, u64>> {
    let (mut lines, mut floors) = (Lines::open(path)?, BTreeMap::new());
    while let Some(line) = lines.next()? {
        // A spreadsheet pads short rows with separators.
        let text = line.text.trim().trim_end_matches(SEPARATORS);
        if !clean_id(text).is_empty() {
            let (key, above) = parse(text).map_err(|error| line.error(format!("{error:#}")))?;
            floors.entry(key).and_modify(|floor| *floor = above.max(*floor)).or_insert(above);
        }
    }
    ensure!(!floors.is_empty(), "{} has no keys", name_of(path));
    Ok(floors)
}

/// A guess here would raise the wrong counter, so a key that holds a separator must be in quotes.
fn parse(line: &str) -> Result<(String, u64)> {
    const FORM: &str = "expected a key and a number, as in acme,4711 or \"acme, inc\",4711, and no heading";
    let (key, rest) = match line.strip_prefix('"') {
        None => line.split_once(SEPARATORS).map(|(key, rest)| (key.trim().to_owned(), rest)).context(FORM)?,
        Some(quoted) => {
            // Inside quotes, a quote is written twice.
            let end = quoted.replace("\"\"", "..").find('"').context(FORM)?;
            (quoted[..end].replace("\"\"", "\""), &quoted[end + 1..])
        }
    };
    ensure!((1..=MAX_KEY_BYTES).contains(&key.len()), "a key is 1 to {MAX_KEY_BYTES} bytes");
    match parse_id(rest.trim_start_matches(SEPARATORS)) {
        Ok(above @ ..=fahao_core::MAX_ID) => Ok((key, above)),
        Err(rounded) if rest.contains("E+") => bail!(rounded),
        _ => bail!(FORM),
    }
}
