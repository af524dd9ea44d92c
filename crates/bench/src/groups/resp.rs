//! The Redis protocol, beside Redis with nothing on disk.

use anyhow::Result;

use crate::report::Row;
use crate::rig::{Load, Node, ROUNDS, SECRET, Server, scraping};
use crate::timing::medians;

/// With one worker, a pipelined snowflake would wait at its layout's ceiling.
pub const GENERATORS: &str = "[generators]
    sequence = { kind = 'sequence' }
    snowflake = { kind = 'snowflake', max_workers = 32 }
    strict = { kind = 'sequence', order = 'strict' }
    serial = { kind = 'sequence', reset = 'daily', scramble = true, format = 'PAY{date:%Y%m%d}{n:12}{luhn}' }";

pub fn run() -> Result<Vec<Row>> {
    let (redis, open, guarded) =
        (Server::redis(false)?, Node::start(GENERATORS)?, Node::start_with_token(GENERATORS)?);
    let mut rows = Vec::new();
    for (depth, how, target) in [(1, "unpipelined", 1.1), (64, "pipeline 64", 3.0)] {
        let incr = |name| format!("{name} --protocol incr --pipeline {depth}");
        let peer = || Load::cpu(&redis.process, redis.port, &incr("sequence"));
        let ours = |name| Load::cpu(open.process(), open.resp, &incr(name));
        let with_token = format!("{} --token {SECRET}", incr("sequence"));
        let watched = || scraping(guarded.http, || Load::cpu(guarded.process(), guarded.resp, &with_token));
        let [peer, snowflake, sequence, watched] =
            medians(ROUNDS, [&peer, &|| ours("snowflake"), &|| ours("sequence"), &watched])?;
        let row = |what, cost| Row::new(format!("{what}, {how}"), cost, "µs CPU");
        let cases = [("sequence", sequence), ("snowflake", snowflake), ("token and metrics", watched)];
        rows.extend(cases.map(|(what, cost)| row(what, cost).beside("Redis", peer).target(target)));
        rows.push(row("token and metrics", watched).beside("fahao without", sequence).target(0.95));
    }
    let ours = |arguments| Load::cpu(open.process(), open.resp, arguments);
    let [peer, strict, serial] = medians(
        ROUNDS,
        [
            &|| Load::cpu(&redis.process, redis.port, "sequence --protocol incr -P 64"),
            &|| ours("strict --protocol incr -P 64"),
            &|| ours("serial --protocol resp -P 64"),
        ],
    )?;
    let row = |what, cost| Row::new(format!("{what}, pipeline 64"), cost, "µs CPU").beside("Redis", peer);
    rows.extend([
        row("strict at the owner", strict).target(3.0),
        row("formatted, scrambled serial", serial).target(1.0),
    ]);
    Ok(rows)
}
