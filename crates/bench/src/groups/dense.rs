//! Dense counters on SQLite, beside Redis syncing every write. Both wait for the disk, so this is wall time.

use anyhow::Result;

use crate::report::Row;
use crate::rig::{Load, Node, ROUNDS, Server};
use crate::timing::medians;

pub const GENERATOR: &str = "generators.dense = { kind = 'sequence', order = 'dense' }";

pub fn run() -> Result<Vec<Row>> {
    let (redis, node) = (Server::redis(true)?, Node::start(GENERATOR)?);
    let row = |(depth, case, target)| {
        let on = |port| Ok(Load::trial(port, &format!("dense --protocol incr -P {depth}"))?.micros_an_id());
        let [peer, ours] = medians(ROUNDS, [&|| on(redis.port), &|| on(node.resp)])?;
        Ok(Row::new(case, ours, "µs").beside("Redis, syncing", peer).target(target))
    };
    [(1, "unpipelined", 1.0), (64, "pipeline 64", 4.0)].into_iter().map(row).collect()
}
