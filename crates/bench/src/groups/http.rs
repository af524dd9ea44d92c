//! HTTP, beside nginx's `return 200`; batches, beside pipelined Redis.

use anyhow::Result;

use super::resp::GENERATORS;
use crate::report::Row;
use crate::rig::{Load, Node, ROUNDS, SECRET, Server, scraping, wrk};
use crate::timing::medians;

pub fn run() -> Result<Vec<Row>> {
    let (nginx, open, guarded) =
        (Server::nginx()?, Node::start(GENERATORS)?, Node::start_with_token(GENERATORS)?);
    let ours = |path| wrk(open.process(), open.http, path, None);
    let [peer, snowflake, leaf, sequence, watched] = medians(
        ROUNDS,
        [
            &|| wrk(&nginx.process, nginx.port, "/v1/ids/sequence", None),
            &|| ours("/v1/ids/snowflake"),
            &|| ours("/api/segment/get/sequence"),
            &|| ours("/v1/ids/sequence"),
            &|| {
                scraping(guarded.http, || {
                    wrk(guarded.process(), guarded.http, "/v1/ids/sequence", Some(SECRET))
                })
            },
        ],
    )?;
    let row = |case, cost| Row::new(case, cost, "µs CPU");
    let cases = [("sequence", sequence), ("snowflake", snowflake), ("token and metrics", watched)];
    let mut rows = Vec::from(cases.map(|(case, cost)| row(case, cost).beside("nginx", peer).target(1.0)));
    rows.push(row("token and metrics", watched).beside("fahao without", sequence).target(0.95));
    rows.push(row("Leaf's segment route", leaf).beside("fahao's own route", sequence).target(0.95));

    let redis = Server::redis(false)?;
    let [peer, sequence, snowflake] = medians(
        5,
        [
            &|| Ok(1000.0 * Load::cpu(&redis.process, redis.port, "sequence --protocol incr -P 64")?),
            &|| ours("/v1/ids/sequence?count=1000"),
            &|| ours("/v1/ids/snowflake?count=1000"),
        ],
    )?;
    let cases = [("sequence, 1,000 a call", sequence), ("snowflake, 1,000 a call", snowflake)];
    rows.extend(cases.map(|(case, cost)| row(case, cost).beside("Redis, pipeline 64", peer).target(25.0)));
    Ok(rows)
}
