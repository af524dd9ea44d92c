//! `fahao move` and `fahao split`.

use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use fahao::Options;
use fahao::transfer::{Progress, TransferRequest, Transferred, Way};
use fahao_core::address::native;

use crate::exit::{note, say};
use crate::progress::EachSecond;

const MOVE: &str = "\
The old store is fenced for good, and the new one opens once it holds a checked copy. Nodes serve what they hold
meanwhile; strict and dense calls fail until their node has been restarted with the new URL. If it is
interrupted, run it again.

Examples:
  fahao move --from sqlite://fahao-data/fahao.db --to sqlite://moved.db";

const SPLIT: &str = "\
This site keeps half of its share of every counter and worker pool, and its nodes go on running. The new site
gets the other half, and every definition. Strict and dense generators stay here. If it is interrupted, run it again.

Examples:
  fahao split --from sqlite://fahao-data/fahao.db --to sqlite://site2.db";

/// Move the cluster to another store, of any kind
#[derive(clap::Args)]
#[command(after_help = MOVE)]
pub struct Move {
    #[command(flatten)]
    stores: Stores,
}

/// Give half of this site's numbers to a new site, with a store of its own
#[derive(clap::Args)]
#[command(after_help = SPLIT)]
pub struct Split {
    #[command(flatten)]
    stores: Stores,
}

#[derive(clap::Args)]
struct Stores {
    /// The store that the nodes use, written as they have it
    #[arg(long, value_name = "URL", env = "FAHAO_FROM", hide_env_values = true)]
    from: String,
    /// An empty store, written as its nodes will have it
    #[arg(long, value_name = "URL", env = "FAHAO_TO", hide_env_values = true)]
    to: String,
    /// Use this store in place of the one that an unfinished run went to, which is gone for good
    #[arg(long)]
    redirect: bool,
    /// Accept stores whose own settings may lose writes
    #[arg(long)]
    trust_store: bool,
}

impl Move {
    pub fn run(self) -> Result<()> {
        self.stores.transfer(Way::Move)?;
        say("moved; restart each node with the new store's URL and the same data folder")
    }
}

impl Split {
    pub fn run(self) -> Result<()> {
        let Transferred { source, target, undivided, .. } = self.stores.transfer(Way::Split)?;
        say(format!("this store serves {source}\nthe new store serves {target}"))?;
        if !undivided.is_empty() {
            say(format!("strict and dense generators are not divided: {}", undivided.join(", ")))?;
        }
        say("start the new site's nodes on the new store, with empty data folders")
    }
}

impl Stores {
    fn transfer(self, way: Way) -> Result<Transferred> {
        // Opening would create what is missing, and a slip of the finger would leave a file behind.
        if let Some(file) = native(&self.from).ok().as_ref().and_then(|url| url.strip_prefix("sqlite://")) {
            ensure!(Path::new(file).exists(), "there is no store at {file}: check --from");
        }
        ensure!(
            !self.to.trim().to_ascii_lowercase().starts_with("memory:"),
            "a store in memory would end with this command: give a database as --to"
        );
        let (began, records, each_second) = (Instant::now(), AtomicUsize::new(0), EachSecond::new());
        let progress = Box::new(move |progress: Progress| match progress {
            Progress::Claimed => note("claimed the new store"),
            Progress::Begun => {
                records.store(0, Relaxed);
                note(if way == Way::Move { "fenced the old store" } else { "halved this site's share" })
            }
            Progress::Copied(more) => {
                each_second.report("records copied", records.fetch_add(more, Relaxed) + more, None)
            }
            Progress::HandedOver => note(format!(
                "copied and checked {} records in {:.1?}",
                records.load(Relaxed),
                began.elapsed()
            )),
            Progress::Opened => note("opened the new store"),
            Progress::Failed(error) => note(format!("trying again: {error}")),
        });
        let (options, request) = (
            Options::new().trust_store(self.trust_store),
            TransferRequest { way, redirects: self.redirect, progress },
        );
        let transferred = fahao::transfer::run(&self.from, &self.to, options, request)?;
        if let Some(reason) = &transferred.halted {
            bail!(
                "the new store is filled, and issues nothing until `fahao recover` is run on it, because {reason}"
            );
        }
        Ok(transferred)
    }
}
