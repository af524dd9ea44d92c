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
    let incr = |name, depth| format!("{name} --protocol incr --pipeline {depth}");
    let peer = |depth| Load::cpu(&redis.process, redis.port, &incr("sequence", depth));
    let ours = |name, depth| Load::cpu(open.process(), open.resp, &incr(name, depth));
    let watched = |depth| {
        let with_token = format!("{} --token {SECRET}", incr("sequence", depth));
        scraping(guarded.http, || Load::cpu(guarded.process(), guarded.resp, &with_token))
    };
    let rows_of = |how, target, [peer, snowflake, sequence, watched]: [f64; 4]| {
        let row = |what, cost| Row::new(format!("{what}, {how}"), cost, "µs CPU");
        [("sequence", sequence), ("snowflake", snowflake), ("token and metrics", watched)]
            .map(|(what, cost)| row(what, cost).beside("Redis", peer).target(target))
            .into_iter()
            .chain([row("token and metrics", watched).beside("fahao without", sequence).target(0.95)])
            .collect::<Vec<_>>()
    };

    let single = medians(
        2 * ROUNDS,
        [&|| peer(1), &|| ours("snowflake", 1), &|| ours("sequence", 1), &|| watched(1)],
    )?;
    let [serial, strict, pipelined @ ..] = medians(
        ROUNDS,
        [
            &|| Load::cpu(open.process(), open.resp, "serial --protocol resp --pipeline 64"),
            &|| ours("strict", 64),
            &|| peer(64),
            &|| ours("snowflake", 64),
            &|| ours("sequence", 64),
            &|| watched(64),
        ],
    )?;
    let mut rows = rows_of("unpipelined", 1.1, single);
    rows.extend(rows_of("pipeline 64", 3.0, pipelined));
    let row =
        |what, cost| Row::new(format!("{what}, pipeline 64"), cost, "µs CPU").beside("Redis", pipelined[0]);
    rows.extend([
        row("strict at the owner", strict).target(3.0),
        row("formatted, scrambled serial", serial).target(1.0),
    ]);
    Ok(rows)
}
