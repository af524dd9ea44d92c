//! `fahao upgrade`.

use std::path::Path;

use anyhow::{Result, ensure};
use fahao::Options;
use fahao_server::Config;
use fahao_wire::Upgraded;
use fahao_wire::client::{Call, Method};

use super::way::{Way, no_store};
use crate::exit::say;

const EXAMPLES: &str = "\
Run it once every node, and every program that embeds the library, has this version. It is refused while an
older one is running. It cannot be undone: afterwards no older version can use the store.

With no flag it goes through the server if one answers, and otherwise to the store that a bare `fahao serve`
would open here, FAHAO_CONFIG, FAHAO_STORE and FAHAO_DATA_DIR included.

Examples:
  fahao upgrade
  fahao upgrade --data-dir fahao-data";

/// Raise the store to this version's format, once no older node is left
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Upgrade {
    #[command(flatten)]
    way: Way,
}

impl Upgrade {
    pub fn run(self) -> Result<()> {
        let (what, upgraded) = match self.way.through_a_node(&Call::new(Method::POST, "/v1/upgrade"))? {
            Some((node, reply)) => (format!("the cluster of {node}"), reply.parse::<Upgraded>()?.upgraded),
            None => ("the store".into(), directly(&self.way.config()?)?),
        };
        say(match upgraded {
            true => format!("upgraded {what}; older versions can no longer use it"),
            false => format!("{what} is upgraded already"),
        })
    }
}

fn directly(config: &Config) -> Result<bool> {
    let url = config.store_url();
    // Opening would create what is missing, and a slip of the finger would pass for an upgrade.
    if let Some(file) = url.strip_prefix("sqlite://") {
        ensure!(Path::new(file).exists(), no_store(file));
    }
    // It issues nothing, so it needs no data folder. The config's generators are left out too: one that needs the
    // upgrade could not be declared before it.
    let engine = fahao::open_with(&url, Options::new().trust_store(config.trust_store))?;
    Ok(engine.upgrade().wait()?)
}
