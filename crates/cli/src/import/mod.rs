//! `fahao import`: flags in, a plan out. The plans are made in `fahao-migrate`.

mod target;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use crate::progress::EachSecond;
use anyhow::{Context, Result, ensure};
use fahao_core::System;
use fahao_migrate::Counters;
use fahao_migrate::import::{
    AutoIncrement, LeafProperties, OldIds, Plan, RedisCounters, Tags, WorkerSystem, Workers,
};
use target::Server;

use crate::client::Remote;
use crate::exit::{note, say};

const EXAMPLES: &str = "\
It prints its plan, and changes nothing without --apply. It is safe to run again.

Examples:
  fahao import leaf --url mysql://leaf@db/leaf
  fahao import leaf-properties leaf.properties --apply
  fahao import redis --url redis://cache --pattern 'order:*' --name orders --fence
  fahao import workers vesta --url mysql://vesta@db/vesta --name ids --count 4";

const MAX_FILE_BYTES: u64 = 1 << 20;

/// Carry on from another system's counters or worker numbers
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, subcommand_value_name = "FROM", subcommand_help_heading = "From")]
pub struct Import {
    #[command(subcommand)]
    from: Origin,
}

#[derive(clap::Subcommand)]
enum Origin {
    /// The tags of Leaf's leaf_alloc table
    Leaf(Run<Table>),
    /// The tags of tinyid's tiny_id_info table
    Tinyid(Run<Table>),
    /// The tags of ecp-uid's id_segment table
    EcpUid(Run<Table>),
    /// CosId's segments, in MySQL or Redis
    Cosid(Run<Table>),
    /// The tags and worker numbers of the Leaf that a leaf.properties describes
    LeafProperties(Run<Properties>),
    /// Redis counters, by pattern
    Redis(Run<Redis>),
    /// A MySQL auto-increment column
    AutoIncrement(Run<Column>),
    /// A PostgreSQL sequence
    Sequence(Run<Sequence>),
    /// Worker numbers that the old system will never hand out
    Workers(Run<Reserve>),
    /// A snowflake that cannot meet the IDs of uid-generator's default layout, which has ended
    BaiduIds(Run<Span>),
}

#[derive(clap::Args)]
struct Run<T: clap::Args> {
    #[command(flatten)]
    what: T,
    /// Carry the plan out
    #[arg(long)]
    apply: bool,
    #[command(flatten)]
    remote: Remote,
}

#[derive(clap::Args)]
struct Old {
    /// The old system's database
    #[arg(long, env = "FAHAO_IMPORT_URL", hide_env_values = true)]
    url: String,
}

#[derive(clap::Args)]
struct Choice {
    /// Import only this tag; may be repeated
    #[arg(long = "tag", value_name = "TAG")]
    only: Vec<String>,
    /// Leave this tag out; may be repeated
    #[arg(long, value_name = "TAG")]
    skip: Vec<String>,
    /// Fence each counter, so that the old system gets no more. Otherwise both systems use it
    #[arg(long)]
    take_over: bool,
    /// How many numbers to skip when taking over
    #[arg(long, value_name = "N", default_value_t = 100_000, requires = "take_over")]
    margin: u64,
    /// The table, if it was renamed
    #[arg(long)]
    table: Option<String>,
}

#[derive(clap::Args)]
struct Table {
    #[command(flatten)]
    old: Old,
    #[command(flatten)]
    choice: Choice,
}

#[derive(clap::Args)]
struct Share {
    /// The snowflake that will use the worker numbers
    #[arg(long, default_value = "default")]
    name: String,
    /// How many worker numbers to hold: at least two for each fahao node
    #[arg(long, value_name = "N", default_value_t = 8)]
    count: usize,
    /// Marks the reservations. Each fahao cluster needs its own
    #[arg(long, default_value = "fahao")]
    label: String,
    /// The old system's layout, if it is not the usual one
    #[arg(long)]
    layout: Option<String>,
    /// The old system's epoch, if it is not the layout's
    #[arg(long)]
    epoch: Option<String>,
    /// The old system's unit of time, if it is not the layout's
    #[arg(long)]
    tick: Option<String>,
}

#[derive(clap::Args)]
struct Properties {
    /// Leaf's settings
    file: PathBuf,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    share: Share,
}

#[derive(clap::Args)]
struct Redis {
    #[command(flatten)]
    old: Old,
    /// The keys: * is any run of bytes, and \xNN is one
    #[arg(long)]
    pattern: String,
    /// The dense sequence that will answer for them
    #[arg(long)]
    name: String,
    /// How many numbers each counter skips
    #[arg(long, value_name = "N", default_value_t = 1000)]
    margin: u64,
    /// Make INCR fail on the old keys
    #[arg(long)]
    fence: bool,
    /// Where keys bear a date, fence those of this many days to come too
    #[arg(long, value_name = "DAYS", default_value_t = 31, value_parser = clap::value_parser!(u32).range(..=400))]
    ahead: u32,
}

#[derive(clap::Args)]
struct Successor {
    /// The sequence that carries on
    #[arg(long)]
    name: String,
    /// How many numbers to leave for writers that have not moved yet
    #[arg(long, value_name = "N", default_value_t = 1_000_000)]
    margin: u64,
}

#[derive(clap::Args)]
struct Column {
    #[command(flatten)]
    old: Old,
    /// The table that has the column
    #[arg(long)]
    table: String,
    #[command(flatten)]
    successor: Successor,
    /// auto_increment_offset, if it is not the server's global one
    #[arg(long, value_name = "N")]
    offset: Option<u64>,
    /// auto_increment_increment, if it is not the server's global one
    #[arg(long, value_name = "N")]
    increment: Option<u64>,
}

#[derive(clap::Args)]
struct Sequence {
    #[command(flatten)]
    old: Old,
    /// Its name, as SQL writes it
    #[arg(long)]
    sequence: String,
    #[command(flatten)]
    successor: Successor,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Assigner {
    Leaf,
    EcpUid,
    UidGenerator,
    Vesta,
}

#[derive(clap::Args)]
struct Reserve {
    /// Who hands the numbers out
    system: Assigner,
    #[command(flatten)]
    old: Old,
    /// Leaf's leaf.name
    #[arg(long, value_name = "NAME", required_if_eq("system", "leaf"))]
    leaf_name: Option<String>,
    /// The table, if it was renamed
    #[arg(long)]
    table: Option<String>,
    #[command(flatten)]
    share: Share,
}

#[derive(clap::Args)]
struct Span {
    /// The lowest old ID that is not negative
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    oldest: i64,
    /// The highest old ID, or any negative one
    #[arg(long, value_name = "ID", allow_negative_numbers = true)]
    newest: i64,
    /// The generator to create. Without it, no server is asked
    #[arg(long, required_if_eq("apply", "true"))]
    name: Option<String>,
}

impl Choice {
    fn tags(self, system: System, url: &str) -> fahao::Result<Tags> {
        let Self { only, skip, take_over, margin, table } = self;
        let counters = Counters::new(system, url, table.as_deref())?;
        Ok(Tags { counters, only, skip, take_over: take_over.then_some(margin) })
    }
}

impl Share {
    fn workers(self, system: WorkerSystem, url: String, table: Option<String>) -> Workers {
        let Self { name, count, label, layout, epoch, tick } = self;
        Workers { system, url, table, count, label, name, layout, epoch, tick }
    }
}

impl Import {
    pub fn run(self) -> Result<()> {
        match self.from {
            Origin::Leaf(run) => run.table(System::Leaf),
            Origin::Tinyid(run) => run.table(System::Tinyid),
            Origin::EcpUid(run) => run.table(System::EcpUid),
            Origin::Cosid(run) => run.table(System::Cosid),
            Origin::LeafProperties(run) => {
                let file = &run.what.file;
                let leaf = read_properties(file).with_context(|| format!("cannot use {}", file.display()))?;
                run.with(async |plan, Properties { choice, share, .. }| {
                    if let Some(url) = leaf.segment_url {
                        plan.add_tags(choice.tags(System::Leaf, &url)?).await?;
                    }
                    let Some((url, leaf_name)) = leaf.snowflake else { return Ok(()) };
                    plan.add_workers(share.workers(WorkerSystem::Leaf(leaf_name), url, None)).await
                })
            }
            Origin::Redis(run) => {
                run.with(async |plan, Redis { old, pattern, name, margin, fence, ahead }| {
                    plan.add_redis(RedisCounters {
                        url: old.url,
                        pattern,
                        name,
                        margin,
                        fence,
                        ahead_days: ahead,
                    })
                    .await
                })
            }
            Origin::AutoIncrement(run) => {
                run.with(async |plan, Column { old, table, successor, offset, increment }| {
                    let column = AutoIncrement { url: old.url, table, offset, increment };
                    plan.add_auto_increment(&successor.name, column, successor.margin).await
                })
            }
            Origin::Sequence(run) => run.with(async |plan, Sequence { old, sequence, successor }| {
                plan.add_postgres_sequence(&successor.name, &old.url, &sequence, successor.margin).await
            }),
            Origin::Workers(run) => {
                run.with(async |plan, Reserve { system, old, leaf_name, table, share }| {
                    let system = match system {
                        Assigner::Leaf => WorkerSystem::Leaf(leaf_name.unwrap_or_default()),
                        Assigner::EcpUid => WorkerSystem::EcpUid,
                        Assigner::UidGenerator => WorkerSystem::UidGenerator,
                        Assigner::Vesta => WorkerSystem::Vesta,
                    };
                    plan.add_workers(share.workers(system, old.url, table)).await
                })
            }
            Origin::BaiduIds(run) => {
                let old = OldIds::new(run.what.oldest, run.what.newest)?;
                match run.what.name.clone() {
                    Some(name) => run.with(async |plan, _| plan.add_way_out(&name, old).await),
                    None => say(old.describe(&old.way_out(now_ms())?, now_ms()).unwrap_or_default()),
                }
            }
        }
    }
}

impl Run<Table> {
    fn table(self, system: System) -> Result<()> {
        self.with(async |plan, Table { old, choice }| plan.add_tags(choice.tags(system, &old.url)?).await)
    }
}

impl<T: clap::Args> Run<T> {
    fn with(self, fill: impl AsyncFnOnce(&mut Plan<'_, Server>, T) -> fahao::Result<()>) -> Result<()> {
        let (server, progress) = (Server::new(self.remote.async_client()?), EachSecond::new());
        let report = |what: &str, done, total| progress.report(what, done, total);
        let mut plan = Plan::new(&server, &report, now_ms());
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            fill(&mut plan, self.what).await?;
            // A closed pipe counts as success, which must not happen with the plan unapplied.
            let printed = say(plan.to_string().trim_end());
            if !plan.has_work() {
                note("Nothing to do.");
            } else if self.apply {
                let results = plan.apply().await?;
                results.iter().try_for_each(say)?;
                note("Done.");
            } else {
                note("Nothing was changed. Add --apply to carry this out.");
            }
            printed
        })
    }
}

fn read_properties(path: &Path) -> Result<LeafProperties> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, "it is over 1 MiB, which no leaf.properties is");
    Ok(LeafProperties::parse(&bytes)?)
}

fn now_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
