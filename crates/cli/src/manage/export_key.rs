//! `fahao export-key`.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::way::{direct_config, no_store};
use crate::exit::say;

const EXAMPLES: &str = "\
It reads the store itself, so that no node ever sends a key. Put the file on every node, then run
`fahao edit NAME --scramble-key-file FILE`, which checks it and takes the key out of the store.

Examples:
  fahao export-key coupon coupon.key --config fahao.toml";

/// Copy a generator's scrambling key from the store to a new file
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ExportKey {
    /// A scrambled generator
    name: String,
    /// The file to create, which only its owner can read
    file: PathBuf,
    /// The node's TOML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The node's store
    #[arg(long, value_name = "URL")]
    store: Option<String>,
    /// The node's data folder
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
}

impl ExportKey {
    pub fn run(self) -> Result<()> {
        let (name, path, config) =
            (&self.name, self.file.display(), direct_config(self.config, self.store, self.data_dir)?);
        if let Some(file) = config.store_url().strip_prefix("sqlite://") {
            ensure!(Path::new(file).exists(), no_store(file));
        }
        let key = config.inspector().scramble_key(name).wait()?;
        write_new(&self.file, &key).with_context(|| format!("cannot create {path}"))?;
        say(format!(
            "wrote the key of {name} to {path}; put it on every node, then name it with `fahao edit`"
        ))
    }
}

/// It never replaces a file, which may hold another generator's only key.
fn write_new(path: &Path, key: &[u8]) -> std::io::Result<()> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.write(true).create_new(true).open(path)?;
    writeln!(file, "{}", key.iter().map(|byte| format!("{byte:02x}")).collect::<String>())?;
    file.sync_all()
}
