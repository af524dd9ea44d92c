//! `fahao apply`.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use fahao::ErrorKind;
use fahao_server::Config;
use fahao_wire::Described;
use fahao_wire::client::{Call, Method, generator_path};

use super::create::report;
use crate::client::Remote;
use crate::exit::{Differs, is_closed_pipe, note, say};
use crate::input::{Lines, name_of};

const EXAMPLES: &str = "\
Each [generators.NAME] is created or edited as by `fahao create`. Nothing is deleted, and if the store would refuse
any of them, nothing is changed.

Examples:
  fahao apply generators.toml --plan
  fahao apply generators.toml";

/// Bring the store to a config file's generators
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Apply {
    /// A TOML file, as `fahao serve --config` takes it or `fahao show` prints it
    file: PathBuf,
    /// Show what would change, and exit with 3 if anything would
    #[arg(long)]
    plan: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Apply {
    pub fn run(self) -> Result<()> {
        let (file, text) = (name_of(&self.file), Lines::open(&self.file)?.into_text()?);
        let generators = Config::parse_generators(&text).map_err(|error| anyhow!("{file}, {error}"))?;
        ensure!(!generators.is_empty(), "{file} has no [generators.NAME] table");
        let client = self.remote.client()?;

        let (mut planned, mut refused) = (Vec::new(), 0);
        for (name, definition) in &generators {
            match client.post(&format!("{}/plan", generator_path(name)), definition) {
                Ok(reply) => planned.push(reply.parse::<Described>()?),
                Err(error) if is_about_one_generator(&error) => {
                    note(format!("error: generator \"{name}\": {error:#}"));
                    refused += 1;
                }
                Err(error) => return Err(error),
            }
        }
        planned.retain(|plan| plan.created == Some(true) || plan.changes.iter().flatten().next().is_some());
        let (count, same) = (planned.len(), generators.len() - planned.len() - refused);
        let verb = |plan: &Described, new, old| if plan.created == Some(true) { new } else { old };

        if self.plan {
            for plan in &planned {
                shown(report(&format!("would {} {}", verb(plan, "create", "edit"), plan.name), plan))?;
            }
            shown(say(format!("{count} to change, {refused} refused, {same} unchanged")))?;
            ensure!(count + refused == 0, Differs);
            return Ok(());
        }
        if refused > 0 {
            bail!("the store refuses {refused} of the generators in {file}, so nothing was changed");
        }
        for (index, Described { name, .. }) in planned.iter().enumerate() {
            let put = client.call(&Call::new(Method::PUT, generator_path(name)).body(&generators[name]));
            let done = put
                .with_context(|| format!("stopped at \"{name}\", after {index} of {count} changes"))?
                .parse()?;
            shown(report(&format!("{} {name}", verb(&done, "created", "edited")), &done))?;
        }
        say(format!("{count} changed, {same} unchanged"))
    }
}

fn is_about_one_generator(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<fahao::Error>().map(fahao::Error::kind);
    matches!(kind, Some(ErrorKind::Conflict | ErrorKind::InvalidRequest))
}

/// A reader that has gone, as `head` does, must not end the work half done with the exit code of success.
fn shown(printed: Result<()>) -> Result<()> {
    printed.or_else(|error| if is_closed_pipe(&error) { Ok(()) } else { Err(error) })
}
