//! `fahao next`.

use anyhow::Result;
use fahao_wire::Issued;
use fahao_wire::client::Call;

use crate::client::Remote;
use crate::exit::{note, say};
use crate::layout::Fields;

const EXAMPLES: &str = "\
Examples:
  fahao next default -n 3
  fahao next invoice --key acme --idempotency-key order-1017
  fahao next order --field type=3 --field gene.key=1234567";

/// Get IDs from a node, one a line
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Next {
    /// The generator
    name: String,
    /// How many, up to 100000
    #[arg(short = 'n', long, default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=i64::from(fahao::MAX_COUNT)))]
    count: u32,
    /// Which counter of a dense sequence
    #[arg(long)]
    key: Option<String>,
    /// A dense sequence's business date, within its `backdate`
    #[arg(long, value_name = "YYYY-MM-DD")]
    date: Option<fahao::Date>,
    #[command(flatten)]
    fields: Fields,
    /// The same key gets the same IDs again, so a retry leaves no gap
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,
    #[command(flatten)]
    remote: Remote,
}

impl Next {
    pub fn run(self) -> Result<()> {
        let [key, idempotency_key] =
            [&self.key, &self.idempotency_key].map(|key| key.as_deref().map(str::as_bytes));
        let call =
            Call::issue(&self.name, self.count, key, self.fields.values(), idempotency_key).on(self.date);
        let issued: Issued = self.remote.client()?.call(&call)?.parse()?;
        issued.period.iter().for_each(|period| note(format_args!("unique only within {period}")));
        say(issued.ids.join("\n"))
    }
}
