//! `fahao excuse`.

use anyhow::Result;
use fahao_wire::Excused;
use fahao_wire::client::Call;

use crate::client::Remote;
use crate::exit::say;

const EXAMPLES: &str = "\
With `replicas=all`, nodes excuse a silent replica by themselves, unless one of them is silent too. That may be
the losing side of a partition, so make sure first that the replica has not been promoted, and do not promote it
until `fahao status` shows it as awaited again. It is refused if the replica is seen to take writes.

Examples:
  fahao excuse 2";

/// Stop waiting for a replica of the store, and for the nodes that have not agreed to that
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Excuse {
    /// The replica, as `fahao status` names it: its place in the store's URL, or its address under Sentinel
    #[arg(value_name = "SERVER")]
    replica: String,
    #[command(flatten)]
    remote: Remote,
}

impl Excuse {
    pub fn run(self) -> Result<()> {
        let call = Call::post("/v1/excuse", &fahao_wire::Excuse { server: self.replica });
        let Excused { excused } = self.remote.client()?.call(&call)?.parse()?;
        say(format!(
            "excused server {excused}; do not promote it until `fahao status` shows it as awaited, and stop any node that did not vote"
        ))
    }
}
