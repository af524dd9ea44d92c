//! HTTP, beside nginx's `return 200`; batches, beside pipelined Valkey.

use anyhow::Result;

use super::resp::GENERATORS;
use crate::report::{Pace, Row};
use crate::rig::{Door, Http, Node, Resp, SATURATED_ROUNDS, SECRET, Server, paces, saturate, scraping};

pub fn run() -> Result<Vec<Row>> {
    let (nginx, valkey) = (Server::nginx()?, Server::conda("valkey-server")?);
    let (open, guarded) = (Node::start(GENERATORS)?, Node::start_with_token(GENERATORS)?);
    let epoll = Node::start(&format!("io = 'epoll'\n{GENERATORS}"))?;
    let on = |node: &Node, path, secret| {
        saturate(node.process(), &Door::Port(node.http), 50, &Http::new(path, secret))
    };
    let [peer, sequence, snowflake, leaf, watched, epoll] = paces(
        SATURATED_ROUNDS,
        [
            &|| saturate(&nginx.process, &Door::Port(nginx.port), 50, &Http::new("/v1/ids/sequence", None)),
            &|| on(&open, "/v1/ids/sequence", None),
            &|| on(&open, "/v1/ids/snowflake", None),
            &|| on(&open, "/api/segment/get/sequence", None),
            &|| scraping(guarded.http, || on(&guarded, "/v1/ids/sequence", Some(SECRET))),
            &|| on(&epoll, "/v1/ids/sequence", None),
        ],
    )?;
    let cases = [
        ("sequence", sequence),
        ("snowflake", snowflake),
        ("Leaf's segment route", leaf),
        ("token and metrics", watched),
    ];
    let mut rows = Vec::from(cases.map(|(case, pace)| Row::paced(case, pace, ("nginx", peer)).target(1.3)));
    rows.push(Row::paced("`--io epoll`", epoll, ("nginx", peer)).target(1.0));

    let [peer, sequence, snowflake] = paces(
        5,
        [
            &|| {
                saturate(&valkey.process, &Door::Port(valkey.port), 50, &Resp::new("INCR", &["sequence"], 64))
            },
            &|| on(&open, "/v1/ids/sequence?count=1000", None),
            &|| on(&open, "/v1/ids/snowflake?count=1000", None),
        ],
    )?;
    let each_id = |pace: Pace| Pace { micros: pace.micros / 1000.0, cpu_micros: pace.cpu_micros / 1000.0 };
    let cases = [("sequence, 1,000 IDs a call", sequence), ("snowflake, 1,000 IDs a call", snowflake)];
    rows.extend(
        cases.map(|(case, pace)| Row::paced(case, each_id(pace), ("Valkey, pipeline 64", peer)).target(25.0)),
    );
    Ok(rows)
}
