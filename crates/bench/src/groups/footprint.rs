//! What a node costs when it starts, when it is idle, and when it holds much.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use crate::report::Row;
use crate::rig::{Line, Load, Node, ROUNDS};
use crate::timing::medians;

const SEQUENCE: &str = "generators.sequence.kind = 'sequence'";
const MANY: usize = 10_000;

pub fn run() -> Result<Vec<Row>> {
    Ok(at_rest()?.into_iter().chain(idle_connections()?).chain(many_generators()?).collect())
}

/// A node that has issued its first ID.
fn serving() -> Result<Node> {
    let node = Node::start("")?;
    Line::connect(node.http)?.get("/v1/ids/default")?;
    Ok(node)
}

/// Percent of a core, once the node has settled.
fn idle_cpu(node: &Node) -> Result<f64> {
    sleep(Duration::from_secs(2));
    let (before, began) = (node.process().cpu_seconds()?, Instant::now());
    sleep(Duration::from_secs(3));
    Ok((node.process().cpu_seconds()? - before) * 100.0 / began.elapsed().as_secs_f64())
}

fn at_rest() -> Result<[Row; 3]> {
    let start = || {
        let began = Instant::now();
        serving().map(|_node| began.elapsed().as_secs_f64() * 1000.0)
    };
    let ([start], node) = (medians(ROUNDS, [&start])?, serving()?);
    Ok([
        Row::new("from start to the first ID, new store", start, "ms").under(100.0),
        Row::new("CPU when idle", idle_cpu(&node)?, "%").under(1.0),
        Row::new("memory", node.process().peak_megabytes()?, "MB").under(20.0),
    ])
}

fn idle_connections() -> Result<[Row; 2]> {
    rlimit::increase_nofile_limit(2 * MANY as u64)?;
    let (quiet, crowded) = (Node::start(SEQUENCE)?, Node::start(SEQUENCE)?);
    // Each has made a call, as a pool's connections have, so its buffers exist.
    let pair = |_| {
        let (mut http, mut resp) = (Line::connect(crowded.http)?, Line::connect(crowded.resp)?);
        http.get("/v1/ids/sequence")?;
        resp.incr("sequence")?.context("a connection was refused")?;
        Ok((http, resp))
    };
    let _open = (0..MANY / 2).map(pair).collect::<Result<Vec<_>>>()?;
    let on = |node: &Node| Load::cpu(node.process(), node.resp, "sequence --protocol incr");
    let [without, with] = medians(ROUNDS, [&|| on(&quiet), &|| on(&crowded)])?;
    Ok([
        Row::new("10,000 idle connections, memory", crowded.process().peak_megabytes()?, "MB").under(150.0),
        Row::new("a call beside 10,000 idle connections", with, "µs CPU")
            .beside("fahao without", without)
            .target(0.95),
    ])
}

fn many_generators() -> Result<[Row; 2]> {
    let kinds = ["sequence", "snowflake"].into_iter().cycle().take(MANY).enumerate();
    let config: String =
        kinds.map(|(index, kind)| format!("generators.g{index}.kind = '{kind}'\n")).collect();
    let node = Node::start(&config)?;
    let mut line = Line::connect(node.resp)?;
    for index in 0..MANY {
        line.incr(&format!("g{index}"))?.context("a generator cannot issue")?;
    }
    Ok([
        Row::new("10,000 generators in use, CPU when idle", idle_cpu(&node)?, "%").under(2.0),
        Row::new("10,000 generators in use, memory", node.process().peak_megabytes()?, "MB").under(100.0),
    ])
}
