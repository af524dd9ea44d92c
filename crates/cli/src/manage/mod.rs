//! The commands that read and change generators and the cluster.

mod advance;
mod apply;
mod create;
mod excuse;
mod export_key;
mod floors;
mod recover;
mod status;
mod transfer;
mod upgrade;
mod way;

use std::collections::BTreeMap;

pub use advance::Advance;
use anyhow::Result;
pub use apply::Apply;
pub use create::{Create, Edit};
pub use excuse::Excuse;
pub use export_key::ExportKey;
use fahao::Definition;
use fahao_wire::client::{Call, Method, generator_path};
use fahao_wire::{Described, Detached, Listed, Refused};
pub use recover::Recover;
pub use status::Status;
pub use transfer::{Move, Split};
pub use upgrade::Upgrade;

use crate::client::Remote;
use crate::exit::{note, say};
use crate::table::table;

/// List the generators
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fahao list\n  fahao list --json")]
pub struct List {
    /// Print JSON, as the HTTP route does
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

impl List {
    pub fn run(self) -> Result<()> {
        let reply = self.remote.client()?.get("/v1/generators")?;
        if self.json {
            return say(reply.body);
        }
        let (mut rows, mut reasons) = (Vec::new(), Vec::new());
        let Listed { generators, refused, .. } = reply.parse()?;
        for Described { name, definition, .. } in generators {
            match definition.understood(&name) {
                Ok(definition) => rows.push(row(name, definition)),
                Err(why) => {
                    rows.push([name, "?".into(), "not understood".into(), String::new()]);
                    reasons.push(why.to_string());
                }
            }
        }
        for Refused { name, refusal, .. } in refused {
            reasons.push(format!("the node refuses \"{name}\": {refusal}"));
            rows.push([name, "?".into(), "refused by the node".into(), String::new()]);
        }
        rows.sort();
        say(table(["NAME", "KIND", "DETAILS", "FORMAT"], rows))?;
        reasons.iter().for_each(|reason| note(format!("warning: {reason}")));
        Ok(())
    }
}

fn row(name: String, definition: Definition) -> [String; 4] {
    let Definition { kind, layout, order, version, format, .. } = definition;
    let version = version.map(|version| format!("version {version}"));
    let details = layout.or(order.map(|order| order.to_string())).or(version);
    [name, kind.to_string(), details.unwrap_or_default(), format.unwrap_or_default()]
}

/// Print a generator's definition, as the TOML file would hold it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fahao show default\n  fahao show default --json")]
pub struct Show {
    /// The generator
    name: String,
    /// Print JSON, as the HTTP route does
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Show {
    pub fn run(self) -> Result<()> {
        let reply = self.remote.client()?.get(&generator_path(&self.name))?;
        if self.json {
            return say(reply.body);
        }
        let Described { name, definition, .. } = reply.parse()?;
        let definition = definition.understood(&name)?;
        let file = BTreeMap::from([("generators", BTreeMap::from([(name, definition)]))]);
        say(toml::to_string(&file)?.trim_end())
    }
}

/// Delete a generator
#[derive(clap::Args)]
#[command(after_help = "\
The store keeps its marks. The name can come back only with the same frozen keys, and then goes on above them.
One that never reserved a number can be defined anew.

Examples:
  fahao delete orders")]
pub struct Delete {
    /// The generator
    name: String,
    #[command(flatten)]
    remote: Remote,
}

impl Delete {
    pub fn run(self) -> Result<()> {
        self.remote.client()?.call(&Call::new(Method::DELETE, generator_path(&self.name)))?;
        say(format!("deleted {}", self.name))
    }
}

/// Stop taking ranges from another system's counter, and go on above it
#[derive(clap::Args)]
#[command(after_help = "\
This cannot be undone: the old counter is fenced, so the old system can take no more from it.

Examples:
  fahao detach orders")]
pub struct Detach {
    /// A sequence that has a source
    name: String,
    #[command(flatten)]
    remote: Remote,
}

impl Detach {
    pub fn run(self) -> Result<()> {
        let path = format!("{}/detach", generator_path(&self.name));
        let Detached { first, .. } = self.remote.client()?.call(&Call::new(Method::POST, path))?.parse()?;
        say(format!("detached {}: its own counter starts at {first}", self.name))
    }
}
