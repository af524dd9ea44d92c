//! Serials that print and scramble by their key, and the script that makes serials on Redis.

use anyhow::Result;

use crate::report::Row;
use crate::rig::{Door, Node, Process, Resp, Server, paces, saturate};

const GENERATORS: &str = "
    [generators]
    keyed = { kind = 'sequence', order = 'strict', keyed = true, scramble = 'key', format = 'P{date:%y%m%d}{key:6}{n:10}{luhn}' }
    dense = { kind = 'sequence', order = 'dense', reset = 'daily', scramble = 'key', format = 'P{date:%y%m%d}{key:6}{n:10}{luhn}' }
    plain = { kind = 'sequence', order = 'dense', redis_keys = ['serial:*'] }";
const SCRIPT: &str = "local n = redis.call('INCR', KEYS[1]) redis.call('EXPIRE', KEYS[1], 86400) return n";

fn beside(
    case: &str,
    (node, ours): (&Node, Resp),
    (redis, theirs): (&Server, Resp),
    peer: &'static str,
) -> Result<Row> {
    let on = |server: &Process, port, calls| saturate(server, &Door::Port(port), 50, calls);
    let runs: [&dyn Fn() -> _; 2] =
        [&|| on(node.process(), node.resp, &ours), &|| on(&redis.process, redis.port, &theirs)];
    let [ours, theirs] = paces(7, runs)?;
    Ok(Row::paced(case, ours, (peer, theirs)).target(1.0))
}

pub fn run() -> Result<Vec<Row>> {
    let (redis, node) = (Server::redis(false)?, Node::start(&format!("store = 'memory://'\n{GENERATORS}"))?);
    let mut rows = Vec::new();
    for (name, keys) in [("keyed", 1000), ("dense", 1), ("dense", 1000)] {
        let case = format!("{name}, scrambled, {keys} key{}, pipeline 64", if keys == 1 { "" } else { "s" });
        let keys: Vec<_> = (1..=keys).map(|key| key.to_string()).collect();
        let (ours, theirs) = (Resp::of(&["NEXT", name, "KEY"], &keys, 64), Resp::new("INCR", &keys, 64));
        rows.push(beside(&case, (&node, ours), (&redis, theirs), "Redis `INCR`")?);
    }
    drop((redis, node));

    let (redis, node) = (Server::redis(true)?, Node::start(GENERATORS)?);
    for (depth, case) in [(1, "script, unpipelined"), (64, "script, pipeline 64")] {
        let calls = Resp::of(&["EVAL", SCRIPT, "1"], &["serial:20261225"], depth);
        rows.push(beside(case, (&node, calls.clone()), (&redis, calls), "Redis, syncing")?);
    }
    Ok(rows)
}
