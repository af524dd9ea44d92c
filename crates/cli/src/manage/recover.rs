//! `fahao recover`.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use fahao::Options;
use fahao_server::Config;
use fahao_wire::{self as wire, Number};

use crate::client::{NoServer, Remote};
use crate::exit::{note, say};

const EXAMPLES: &str = "\
With no flag it goes through the server if one answers, and otherwise to the store that a bare `fahao serve`
would open here, FAHAO_CONFIG, FAHAO_STORE and FAHAO_DATA_DIR included.

Examples:
  fahao recover
  fahao recover --margin 50000 --data-dir fahao-data";

const DIRECT: &str = "Straight on the store, when no node will start";

/// Resume after the store lost writes, was restored, or was copied
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Recover {
    /// How many numbers every counter skips: more than any issued in the lost time [default: 1000000]
    #[arg(long, value_name = "N")]
    margin: Option<u64>,
    /// The node's TOML file
    #[arg(long, value_name = "FILE", help_heading = DIRECT, conflicts_with = "server")]
    config: Option<PathBuf>,
    /// The node's store
    #[arg(long, value_name = "URL", help_heading = DIRECT, conflicts_with = "server")]
    store: Option<String>,
    /// The node's data folder
    #[arg(long, value_name = "DIR", help_heading = DIRECT, conflicts_with = "server")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

impl Recover {
    pub fn run(self) -> Result<()> {
        if self.config.is_none() && self.store.is_none() && self.data_dir.is_none() {
            let client = self.remote.client()?;
            match client.post("/v1/recover", &wire::Recover { margin: self.margin.map(Number) }) {
                Ok(_) => return say(format!("recovered the cluster of {}", client.address())),
                Err(error) if error.is::<NoServer>() && self.remote.server.is_none() => {
                    note(format!("no node answers at {}, so going straight to the store", client.address()));
                }
                Err(error) => return Err(error),
            }
        }
        self.directly()
    }

    fn directly(self) -> Result<()> {
        let path = |variable| env::var_os(variable).map(PathBuf::from);
        let file = self.config.or_else(|| path("FAHAO_CONFIG"));
        let mut config = file.map_or_else(|| Ok(Config::default()), Config::load)?;
        config.store = self.store.or_else(|| env::var("FAHAO_STORE").ok()).or(config.store);
        let is_folder_named = self.data_dir.is_some();
        config.data_dir = self.data_dir.or_else(|| path("FAHAO_DATA_DIR")).unwrap_or(config.data_dir);

        // Opening would create what is missing, and a slip of the finger would pass for a recovery.
        let (url, folder) = (config.store_url(), config.data_dir.display());
        let file = url.strip_prefix("sqlite://");
        let has_folder = config.data_dir.is_dir();
        ensure!(has_folder || !is_folder_named, "there is no data folder {folder}");
        if let Some(file) = file.filter(|file| !Path::new(file).exists()) {
            ensure!(
                has_folder && config.data_dir.join("node-0").exists(),
                "there is no store at {file}: give the node's --config, --store or --data-dir"
            );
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
