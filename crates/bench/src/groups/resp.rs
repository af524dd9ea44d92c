//! The Redis protocol, beside the fastest of Redis 7, Redis 8 and Valkey with nothing on disk, and a bare server.

use anyhow::Result;

use crate::report::{Pace, Row};
use crate::rig::{
    Door, Node, Resp, SATURATED_ROUNDS, SECRET, Server, paces, redis_benchmark, saturate, scraping,
};

/// With one worker, a pipelined snowflake would wait at its layout's ceiling.
pub const GENERATORS: &str = "[generators]
    sequence = { kind = 'sequence' }
    snowflake = { kind = 'snowflake', max_workers = 32 }
    strict = { kind = 'sequence', order = 'strict' }
    serial = { kind = 'sequence', reset = 'daily', scramble = true, format = 'PAY{date:%Y%m%d}{n:12}{luhn}' }";

const PEERS: [&str; 3] = ["Redis 7", "Redis 8", "Valkey"];

/// fahao may fall 12% short of the bare server's rate.
const NEAR_THE_FLOOR: f64 = 0.88;

struct Servers {
    peers: [Server; 3],
    bare: Server,
    uring: Node,
    epoll: Node,
    /// Its Redis protocol is on a Unix socket.
    sidecar: Node,
    guarded: Node,
    mix: Vec<String>,
}

pub fn run() -> Result<Vec<Row>> {
    let mix: Vec<_> = (0..16).map(|index| format!("table{index}")).collect();
    let kinds = mix.iter().zip(["sequence", "snowflake"].into_iter().cycle());
    let mixed: String = kinds.map(|(name, kind)| format!("\n{name}.kind = '{kind}'")).collect();
    let servers = Servers {
        peers: [Server::redis(false)?, Server::conda("redis-server")?, Server::conda("valkey-server")?],
        bare: Server::bare()?,
        uring: Node::start(&format!("io = 'uring'\n{GENERATORS}{mixed}"))?,
        epoll: Node::start(&format!("io = 'epoll'\n{GENERATORS}"))?,
        sidecar: Node::start_on_unix(GENERATORS)?,
        guarded: Node::start_with_token(GENERATORS)?,
        mix,
    };
    let parts =
        [servers.one_in_flight(50)?, servers.one_in_flight(256)?, servers.on_unix()?, servers.pipelined()?];
    Ok(parts.into_iter().flatten().chain(servers.under_redis_benchmark()?).collect())
}

pub fn fastest(peers: [Pace; 3]) -> (&'static str, Pace) {
    PEERS.into_iter().zip(peers).min_by(|a, b| a.1.micros.total_cmp(&b.1.micros)).expect("there are peers")
}

fn on_port(server: &Server, connections: usize, caller: &Resp) -> Result<Pace> {
    saturate(&server.process, &Door::Port(server.port), connections, caller)
}

fn on_node(node: &Node, connections: usize, caller: &Resp) -> Result<Pace> {
    saturate(node.process(), &Door::Port(node.resp), connections, caller)
}

impl Servers {
    fn watched(&self, connections: usize, caller: &Resp) -> Result<Pace> {
        scraping(self.guarded.http, || {
            on_node(&self.guarded, connections, &caller.clone().with_token(SECRET))
        })
    }

    fn one_in_flight(&self, connections: usize) -> Result<Vec<Row>> {
        let (incr, snowflake) = (Resp::new("INCR", &["sequence"], 1), Resp::new("INCR", &["snowflake"], 1));
        let [a, b, c] = self.peers.each_ref().map(|peer| || on_port(peer, connections, &incr));
        let [bare, ours, epoll, snowflake, watched, peers @ ..] = paces(
            SATURATED_ROUNDS,
            [
                &|| on_port(&self.bare, connections, &incr),
                &|| on_node(&self.uring, connections, &incr),
                &|| on_node(&self.epoll, connections, &incr),
                &|| on_node(&self.uring, connections, &snowflake),
                &|| self.watched(connections, &incr),
                &a,
                &b,
                &c,
            ],
        )?;
        let row = |case, pace, peer| Row::paced(format!("{connections} connections, {case}"), pace, peer);
        Ok(vec![
            row("sequence", ours, fastest(peers)).target(1.3),
            row("sequence", ours, ("bare io_uring", bare)).target(NEAR_THE_FLOOR),
            row("snowflake", snowflake, fastest(peers)).target(1.3),
            row("token and metrics", watched, fastest(peers)).target(1.3),
            row("`--io epoll`", epoll, fastest(peers)).target(1.1),
        ])
    }

    fn on_unix(&self) -> Result<Vec<Row>> {
        let (incr, mut rows) = (Resp::new("INCR", &["sequence"], 1), Vec::new());
        for connections in [50, 256] {
            let on = |server: &Server| saturate(&server.process, &server.unix_door(), connections, &incr);
            let [a, b, c] = self.peers.each_ref().map(|peer| move || on(peer));
            let [ours, bare, peers @ ..] =
                paces(SATURATED_ROUNDS, [&|| on(self.sidecar.server()), &|| on(&self.bare), &a, &b, &c])?;
            let case = format!("{connections} connections, Unix socket");
            rows.push(Row::paced(&case, ours, fastest(peers)).target(1.7));
            rows.push(Row::paced(&case, ours, ("bare io_uring", bare)));
        }
        Ok(rows)
    }

    fn pipelined(&self) -> Result<Vec<Row>> {
        let (incr, mix) = (Resp::new("INCR", &["sequence"], 64), Resp::new("INCR", &self.mix, 64));
        let ours = |verb, name| on_node(&self.uring, 50, &Resp::new(verb, &[name], 64));
        let [a, b, c] = self.peers.each_ref().map(|peer| || on_port(peer, 50, &incr));
        let [sequence, snowflake, strict, serial, watched, peers @ ..] = paces(
            SATURATED_ROUNDS,
            [
                &|| ours("INCR", "sequence"),
                &|| ours("INCR", "snowflake"),
                &|| ours("INCR", "strict"),
                &|| ours("NEXT", "serial"),
                &|| self.watched(50, &incr),
                &a,
                &b,
                &c,
            ],
        )?;
        let [a, b, c] = self.peers.each_ref().map(|peer| || on_port(peer, 50, &mix));
        let [mixed, mixed_peers @ ..] =
            paces(SATURATED_ROUNDS, [&|| on_node(&self.uring, 50, &mix), &a, &b, &c])?;
        let row = |case, pace, peers| Row::paced(format!("pipeline 64, {case}"), pace, fastest(peers));
        Ok(vec![
            row("sequence", sequence, peers).target(7.0),
            row("snowflake", snowflake, peers).target(6.0),
            row("a mix of 16 generators", mixed, mixed_peers).target(4.0),
            row("token and metrics", watched, peers).target(6.0),
            row("strict at the owner", strict, peers).target(6.0),
            row("formatted, scrambled serial", serial, peers).target(1.0),
        ])
    }

    /// redis-benchmark saturates before fahao does, so the second row of each pair compares the servers' CPU time.
    fn under_redis_benchmark(&self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for (depth, calls) in [(1, 25_000), (64, 512_000)] {
            let [a, b, c] = self
                .peers
                .each_ref()
                .map(|peer| move || redis_benchmark(&peer.process, peer.port, depth, calls));
            let ours = || redis_benchmark(self.uring.process(), self.uring.resp, depth, calls);
            let [ours, peers @ ..] = paces(5, [&ours, &a, &b, &c])?;
            let case = format!("redis-benchmark, pipeline {depth}");
            let (name, least) = fastest(peers.map(|peer| Pace { micros: peer.cpu_micros, ..peer }));
            rows.push(Row::paced(&case, ours, fastest(peers)).target(1.0));
            rows.push(Row::new(case, ours.cpu_micros, "µs CPU").beside(name, least.cpu_micros).target(1.0));
        }
        Ok(rows)
    }
}
