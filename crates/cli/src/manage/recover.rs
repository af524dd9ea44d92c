//! `fahao recover`.

use std::path::Path;

use anyhow::{Result, ensure};
use fahao::Options;
use fahao_wire::client::Call;
use fahao_wire::{self as wire, Number};

use super::way::{Way, no_store};
use crate::exit::say;

const EXAMPLES: &str = "\
With no flag it goes through the server if one answers, and otherwise to the store that a bare `fahao serve`
would open here, FAHAO_CONFIG, FAHAO_STORE and FAHAO_DATA_DIR included.

Examples:
  fahao recover
  fahao recover --margin 50000 --data-dir fahao-data";

/// Resume after the store lost writes, was restored, or was copied
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Recover {
    /// How many numbers every counter skips: more than any issued in the lost time [default: 1000000]
    #[arg(long, value_name = "N")]
    margin: Option<u64>,
    #[command(flatten)]
    way: Way,
}

impl Recover {
    pub fn run(self) -> Result<()> {
        let call = Call::post("/v1/recover", &wire::Recover { margin: self.margin.map(Number) });
        if let Some((node, _)) = self.way.through_a_node(&call)? {
            return say(format!("recovered the cluster of {node}"));
        }
        let config = self.way.config()?;

        // Opening would create what is missing, and a slip of the finger would pass for a recovery.
        let url = config.store_url();
        let file = url.strip_prefix("sqlite://");
        let has_folder = config.data_dir.is_dir();
        if let Some(file) = file.filter(|file| !Path::new(file).exists()) {
            ensure!(config.data_dir.join("node-0").exists(), no_store(file));
        }
        let options = match has_folder {
            true => config.engine_options(),
            false => (config.generators.iter()).fold(Options::new(), |options, (name, definition)| {
                options.declare(name, definition.clone())
            }),
        };
        fahao::recover(&url, options, self.margin)?;
        say(format!("recovered {}; nodes can start on it again", file.unwrap_or("the store")))
    }
}
