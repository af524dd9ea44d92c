//! The load that nodes put on their store, in simulated time.

use std::time::Duration;

use anyhow::Result;
use fahao::{Definition, Generator, Ids, Order, Request};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::report::Row;
use crate::rig::world::simulate;

const SETTLE: Duration = Duration::from_secs(60);

pub fn run() -> Result<Vec<Row>> {
    let alone = idle_calls(1, false)?;
    let mut rows = vec![
        Row::new("1 idle generator", alone, "calls/s"),
        Row::new("10,000 idle generators, never used", idle_calls(10_000, false)?, "calls/s")
            .under((2.0 * alone).ceil()),
        // A snowflake that has been used keeps its window, so that it can ride out an outage.
        Row::new("10,000 idle generators, each used once", idle_calls(10_000, true)?, "calls/s"),
    ];
    let strict = Definition::sequence().order(Order::Strict);
    for (kind, definition) in
        [("snowflake", Definition::snowflake()), ("trend", Definition::sequence()), ("strict", strict)]
    {
        let case = format!("{kind} at 100,000 a second, per million IDs");
        rows.push(Row::new(case, commits_per_million(definition)?, "commits"));
    }
    for (nodes, each_second) in [(100, 100_000), (1000, 2000), (1000, 100_000)] {
        rows.extend(many_nodes(nodes, each_second)?);
    }
    Ok(rows)
}

fn kinds() -> [Definition; 2] {
    [Definition::sequence(), Definition::snowflake()]
}

/// Store calls a second, over an hour in which no ID is asked for.
fn idle_calls(generators: usize, is_used: bool) -> Result<f64> {
    const HOUR: Duration = Duration::from_secs(3600);
    simulate(async |world| {
        let node = world.node().await?;
        for (index, definition) in kinds().into_iter().cycle().take(generators).enumerate() {
            let name = format!("g{index}");
            node.define(&name, definition).await?;
            if is_used {
                node.generator(&name).await?.next_u64_async().await?;
            }
        }
        sleep(SETTLE).await;
        world.take_traffic();
        sleep(HOUR).await;
        Ok(world.take_traffic().calls / HOUR.as_secs_f64())
    })
}

/// Draws `count` IDs each second.
async fn draw(generator: &Generator, count: u32, seconds: u32) -> Result<()> {
    let (mut ticks, mut ids) = (tokio::time::interval(Duration::from_secs(1)), Ids::default());
    for _ in 0..seconds {
        ticks.tick().await;
        generator.fill_async(&Request::new(count), &mut ids).await?;
    }
    Ok(())
}

/// Every commit of a node's first hour, its reports of its own health included.
fn commits_per_million(definition: Definition) -> Result<f64> {
    simulate(async |world| {
        let generator = world.node().await?.ensure("g", definition).await?;
        draw(&generator, 100_000, 3600).await?;
        Ok(world.take_traffic().commits / 360.0)
    })
}

/// They start 20 ms apart. Each draws half of its IDs from one sequence and half from one snowflake.
fn many_nodes(count: u64, each_second: u32) -> Result<[Row; 3]> {
    const SECONDS: u32 = 120;
    let traffic = simulate(async |world| {
        let mut nodes = JoinSet::new();
        for index in 0..count {
            let world = world.clone();
            nodes.spawn(async move {
                sleep(Duration::from_millis(20 * index)).await;
                let (node, [sequence, snowflake]) = (world.node().await?, kinds());
                let (a, b) = (node.ensure("a", sequence).await?, node.ensure("b", snowflake).await?);
                let seconds = SETTLE.as_secs() as u32 + SECONDS + 1;
                tokio::try_join!(draw(&a, each_second / 2, seconds), draw(&b, each_second / 2, seconds))
            });
        }
        sleep(SETTLE).await;
        world.take_traffic();
        sleep(Duration::from_secs(SECONDS.into())).await;
        let traffic = world.take_traffic();
        nodes.join_all().await.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        Ok(traffic)
    })?;
    let case = format!("{count} nodes, {} million IDs a second", count * u64::from(each_second) / 1_000_000);
    let row = |what, count: f64, unit| Row::new(format!("{case}, {what}"), count / f64::from(SECONDS), unit);
    Ok([
        row("all store calls", traffic.calls, "calls/s"),
        row("commits", traffic.commits, "calls/s"),
        row("reading", traffic.records_read, "records/s"),
    ])
}
