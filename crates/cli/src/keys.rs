//! `fahao keys`.

use anyhow::Result;
use fahao_wire::client::{escape, generator_path};
use fahao_wire::{KeyNumber, Keys as Page};

use crate::client::Remote;
use crate::exit::say;

const EXAMPLES: &str = "\
Each line is the key, the period if there is one, and the last number, with tabs between. They come in no
order. The generator's own counter has an empty key.

Examples:
  fahao keys invoice
  fahao keys invoice --period 2026 --json";

/// List a dense sequence's keys, with their last numbers
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Keys {
    /// The generator
    name: String,
    /// Only the counters of this period, such as 2026 or 2026-12
    #[arg(long)]
    period: Option<String>,
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Keys {
    pub fn run(self) -> Result<()> {
        let (client, path, mut query) = (self.remote.client()?, generator_path(&self.name), String::new());
        loop {
            let page: Page = client.get(&format!("{path}/keys{query}"))?.parse()?;
            for counter in page.keys.iter().filter(|it| self.period.is_none() || it.period == self.period) {
                say(if self.json { serde_json::to_string(counter)? } else { line(counter) })?;
            }
            let Some(next) = page.next else { return Ok(()) };
            query = format!("?cursor={}", escape(&next));
        }
    }
}

fn line(KeyNumber { key, key_hex, period, current }: &KeyNumber) -> String {
    let key = key
        .as_ref()
        .map(|key| key.escape_debug().to_string())
        .or(key_hex.as_ref().map(|hex| format!("0x{hex}")));
    let period = period.as_ref().map(|period| format!("{period}\t"));
    format!("{}\t{}{current}", key.unwrap_or_default(), period.unwrap_or_default())
}
