//! `fahao bench`.

mod endpoint;
mod grpc;
mod http;
mod load;
mod resp;
mod seen;
mod summary;

use anyhow::{Result, bail};
use clap::{ValueEnum, value_parser};

use crate::exit::{note, say, usage};
use crate::layout::Fields;

const EXAMPLES: &str = "\
The IDs are real and are thrown away, so use a generator made for the purpose.
The load comes from one thread; run several for more. The exit code is 1 after a duplicate or a failed call.

Examples:
  fahao bench default
  fahao bench default --protocol resp --pipeline 64
  fahao bench default --protocol grpc --rate 20000 --seconds 60";

/// Measure a node, and check its IDs for duplicates. This spends real IDs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Bench {
    /// The generator
    name: String,
    /// How to ask
    #[arg(long, value_enum, default_value_t = Protocol::Http)]
    protocol: Protocol,
    /// How many connections, up to 10000
    #[arg(short, long, default_value_t = 50, value_parser = value_parser!(u32).range(1..=10_000))]
    connections: u32,
    /// Calls that a connection sends before it waits, up to 1024. Not for HTTP
    #[arg(short = 'P', long, default_value_t = 1, value_parser = value_parser!(u32).range(1..=1024))]
    pipeline: u32,
    /// IDs a call, up to 100000
    #[arg(short = 'n', long, default_value_t = 1)]
    #[arg(value_parser = value_parser!(u32).range(1..=i64::from(fahao::MAX_COUNT)))]
    count: u32,
    /// How long to run, up to a day
    #[arg(short, long, default_value_t = 10.0, value_parser = seconds)]
    seconds: f64,
    /// Stop sooner, after this many calls
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    calls: Option<u64>,
    /// Calls a second. Latency then counts from when each call was due [default: as fast as they are answered]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    rate: Option<u32>,
    /// Spread the calls over this many keys of a keyed or dense sequence. A dense one keeps them for good
    #[arg(long, value_parser = value_parser!(u64).range(1..))]
    keys: Option<u64>,
    /// What those counters' keys begin with
    #[arg(long, default_value = "bench-", value_name = "TEXT", requires = "keys")]
    key_prefix: String,
    #[command(flatten)]
    fields: Fields,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: endpoint::Flags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Protocol {
    /// POST /v1/ids
    Http,
    /// The Redis protocol's NEXT
    Resp,
    /// The Redis protocol's INCR, which Redis answers too
    Incr,
    /// Unary gRPC calls
    Grpc,
    /// One gRPC stream a connection
    GrpcStream,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.trim().parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= 86_400.0);
    seconds.ok_or("give a number above 0, up to 86400")
}

impl Bench {
    pub fn run(self) -> Result<()> {
        if self.protocol == Protocol::Http && self.pipeline > 1 {
            return Err(usage("HTTP has no --pipeline: use --count, or another --protocol"));
        }
        let is_plain = self.count == 1 && self.keys.is_none() && self.fields.values().is_empty();
        if self.protocol == Protocol::Incr && !is_plain {
            return Err(usage("INCR takes no --count, --keys or --field: use --protocol resp"));
        }
        let endpoint = self.server.endpoint(self.protocol)?;
        note(format_args!(
            "warning: this spends real IDs of {:?}, and leaves a gap where they were",
            self.name
        ));
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let as_json = self.json;
        let summary = tokio::task::LocalSet::new().block_on(&runtime, load::run(self, endpoint))?;
        say(if as_json { serde_json::to_string(&summary)? } else { summary.to_string() })?;
        if summary.duplicates > 0 {
            bail!("{} IDs came more than once", summary.duplicates);
        }
        match summary.first_failure {
            Some(cause) => bail!("{} calls failed, the first with: {cause}", summary.failed),
            None => Ok(()),
        }
    }

    /// The key of the counter that the call with this number uses.
    fn key(&self, call: u64) -> Option<String> {
        self.keys.map(|keys| format!("{}{:010}", self.key_prefix, call % keys))
    }
}
