//! `fahao next`.

use anyhow::Result;
use hyper::Method;
use serde::Deserialize;

use crate::client::{Remote, escaped};
use crate::exit::say;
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
        #[derive(Deserialize)]
        struct Issued {
            ids: Vec<String>,
        }
        let key = self.key.map(|key| format!("&key={}", escaped(&key))).unwrap_or_default();
        let path =
            format!("/v1/ids/{}?count={}{key}{}", escaped(&self.name), self.count, self.fields.query());
        let header = self.idempotency_key.as_deref().map(|key| ("idempotency-key", key));
        let issued: Issued =
            self.remote.client()?.call(Method::POST, &path, header.as_slice(), None)?.parse()?;
        say(issued.ids.join("\n"))
    }
}
