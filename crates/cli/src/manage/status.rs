//! `fahao status`.

use anyhow::Result;
use fahao::{ClockStatus, FailoverStatus, GeneratorStatus, NodeReport};
use fahao_wire::ClusterStatus;

use crate::client::Remote;
use crate::exit::say;
use crate::table::table;

const EXAMPLES: &str = "\
CLOCK is a node's wall clock minus the time that it stamps. WITNESS is its wall clock minus the store's, or
the other nodes'. Generators are listed once a node has used them, and a snowflake again for each worker
number that a client holds.

Examples:
  fahao status
  fahao status --json";

/// Show the nodes, their clocks and worker numbers, and how long they would last without the store
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    /// Print JSON, as the HTTP route does
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let reply = self.remote.client()?.get("/v1/status?clients=true")?;
        if self.json {
            return say(reply.body);
        }
        let ClusterStatus { node: own, nodes, clients, .. } = reply.parse()?;
        if let Some(why) = &own.halted {
            say(format!("STOPPED: {why}\n"))?;
        }
        if let Some(why) = &own.store_error {
            say(format!("STORE DOWN, so only this node is shown: {why}\n"))?;
        }
        if let Some(why) = &own.failover.waiting {
            say(format!("WAITING: {why}\n"))?;
        }
        if let Some(risk) = &own.failover.warning {
            say(format!("WARNING: {risk}\n"))?;
        }
        // The node that answered is shown as it is now, and the others as they last reported.
        let own_report = nodes.iter().find(|report| report.node == own.node);
        let others = || nodes.iter().filter(|report| report.node != own.node);
        let rows = [node_row(&own.node, own_report, "now".into(), &own.clock)].into_iter().chain(
            others().map(|report| {
                let seen = format!("{} ago", span(report.age_ms as f64 / 1000.0));
                node_row(&report.node, Some(report), seen, &report.clock)
            }),
        );
        say(table(["NODE", "ADDRESS", "VERSION", "UP", "SEEN", "CLOCK", "WITNESS"], rows))?;
        say(format!("\n{}", format_line(own.format, &nodes)))?;
        own.site.iter().try_for_each(|site| say(format!("this is {site}")))?;
        say_failover(&own.failover)?;

        let all =
            others().map(|report| (&report.node, &report.generators)).chain([(&own.node, &own.generators)]);
        let mut rows: Vec<_> = all
            .flat_map(|(node, generators)| generators.iter().map(|one| generator_row(node, one)))
            .collect();
        rows.extend(clients.into_iter().flatten().map(|loan| {
            let left = span(loan.left_ms as f64 / 1000.0);
            [loan.generator, "snowflake".into(), loan.holder, loan.worker.to_string(), left, "-".into()]
        }));
        if rows.is_empty() {
            return Ok(());
        }
        rows.sort();
        say(format!("\n{}", table(["GENERATOR", "KIND", "NODE", "WORKERS", "WITHOUT STORE", "USED"], rows)))
    }
}

/// The store's format, and what stands between it and an upgrade.
fn format_line(format: u32, nodes: &[NodeReport]) -> String {
    let newest = nodes.iter().map(|report| report.format).max().unwrap_or(format);
    let older: Vec<_> =
        nodes.iter().filter(|report| report.format < newest).map(|report| &*report.node).collect();
    let advice = match older[..] {
        _ if format >= newest => String::new(),
        [] => format!("; `fahao upgrade` raises it to {newest}"),
        _ => format!(
            "; `fahao upgrade` raises it to {newest} once these older nodes are gone: {}",
            older.join(", ")
        ),
    };
    format!("store format {format}{advice}")
}

/// The term, the nodes that a roll call is waiting for, and the store's servers.
fn say_failover(failover: &FailoverStatus) -> Result<()> {
    if failover.term > 0 {
        say(format!("store term {}", failover.term))?;
    }
    for node in &failover.missing {
        say(format!("missing from the roll call: {node}"))?;
    }
    if failover.servers.is_empty() {
        return Ok(());
    }
    let rows = failover.servers.iter().map(|it| [&it.name, &it.address, &it.standing].map(String::clone));
    say(format!("\n{}", table(["SERVER", "ADDRESS", "STANDING"], rows)))
}

fn node_row(node: &str, report: Option<&NodeReport>, seen: String, clock: &ClockStatus) -> [String; 7] {
    [
        node.into(),
        or_dash(report.and_then(|report| report.address.clone())),
        or_dash(report.map(|report| report.version.clone())),
        or_dash(report.map(|report| {
            span((report.wall_ms - report.clock.offset_ms - report.started_ms) as f64 / 1000.0)
        })),
        seen,
        format!("{:+}ms{}", clock.offset_ms, if clock.alarm { " ALARM" } else { "" }),
        or_dash(clock.witness_offset_ms.map(|offset| format!("{offset:+}ms"))),
    ]
}

fn generator_row(node: &str, generator: &GeneratorStatus) -> [String; 6] {
    let workers: Vec<_> = generator.workers.iter().map(u64::to_string).collect();
    [
        generator.name.clone(),
        generator.kind.clone(),
        format!("{node}{}", if generator.owner { " (owner)" } else { "" }),
        or_dash((!workers.is_empty()).then(|| workers.join(","))),
        or_dash(generator.seconds_left.map(span)),
        or_dash(generator.share_used.map(|share| format!("{:.1}%", share * 100.0))),
    ]
}

fn or_dash(cell: Option<String>) -> String {
    cell.unwrap_or_else(|| "-".into())
}

/// A length of time in its two largest units, rounded down.
fn span(seconds: f64) -> String {
    match seconds as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        seconds @ ..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        seconds => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}
