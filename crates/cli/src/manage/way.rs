//! How `recover` and `upgrade` reach the cluster: through a node, or straight to its store.

use std::env;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use fahao_server::Config;
use fahao_wire::client::{Address, Call};

use crate::client::{NoServer, Remote, Reply};
use crate::exit::note;

const DIRECT: &str = "Straight on the store, with no node";

#[derive(clap::Args)]
pub struct Way {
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

impl Way {
    /// Sends `call` to a node. `None` means that the command must go to the store: the flags say so, or they name
    /// no node and none answers.
    pub fn through_a_node(&self, call: &Call) -> Result<Option<(Address, Reply)>> {
        if self.config.is_some() || self.store.is_some() || self.data_dir.is_some() {
            return Ok(None);
        }
        let client = self.remote.client()?;
        match client.call(call) {
            Ok(reply) => Ok(Some((client.address().clone(), reply))),
            Err(error) if error.is::<NoServer>() && self.remote.server.is_none() => {
                note(format!("no node answers at {}, so going straight to the store", client.address()));
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// The settings that `fahao serve` would have with these flags.
    pub fn config(self) -> Result<Config> {
        direct_config(self.config, self.store, self.data_dir)
    }
}

/// The settings that `fahao serve` would have with these flags.
pub fn direct_config(
    file: Option<PathBuf>,
    store: Option<String>,
    data_dir: Option<PathBuf>,
) -> Result<Config> {
    let path = |variable| env::var_os(variable).map(PathBuf::from);
    let mut config =
        file.or_else(|| path("FAHAO_CONFIG")).map_or_else(|| Ok(Config::default()), Config::load)?;
    config.store = store.or_else(|| env::var("FAHAO_STORE").ok()).or(config.store);
    if let Some(folder) = &data_dir {
        ensure!(folder.is_dir(), "there is no data folder {}", folder.display());
    }
    config.data_dir = data_dir.or_else(|| path("FAHAO_DATA_DIR")).unwrap_or(config.data_dir);
    Ok(config)
}

/// The error for a SQLite file that is not there.
pub fn no_store(file: &str) -> anyhow::Error {
    anyhow::anyhow!("there is no store at {file}: give the node's --config, --store or --data-dir")
}
