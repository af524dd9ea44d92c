//! Tail latency under an open-loop load, beside Redis.

use std::time::Duration;

use anyhow::Result;
use fahao_testkit::{Proxy, StoreKind, StoreServer};

use crate::report::Row;
use crate::rig::{Load, Node, ROUNDS, Server};
use crate::timing::median;

/// A short budget keeps ranges small, so that every round includes refills.
const GENERATOR: &str = "generators.sequence = { kind = 'sequence', outage_budget = '1s' }";

pub fn run() -> Result<Vec<Row>> {
    let store = StoreServer::start(StoreKind::Redis);
    let proxy = Proxy::start(store.port());
    let slowed = Node::start(&format!("store = '{}'\n{GENERATOR}", store.url_via(&[proxy.port()])))?;
    proxy.delay(Duration::from_millis(50));
    let (redis, node) = (Server::redis(false)?, Node::start(GENERATOR)?);
    let mut loads = [(); 3].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for (port, loads) in [redis.port, node.resp, slowed.resp].into_iter().zip(&mut loads) {
            loads.push(Load::run(port, "sequence --protocol incr --rate 20000 --seconds 1")?);
        }
    }
    let medians = |of: fn(&Load) -> f64| loads.each_ref().map(|loads| median(loads.iter().map(of).collect()));
    let ([peer_middle, middle, _], [peer, tail, slowed]) =
        (medians(|load| load.p50_us), medians(|load| load.p999_us));
    Ok(vec![
        Row::new("20,000 a second, p50", middle, "µs").beside("Redis", peer_middle).target(1.0),
        Row::new("20,000 a second, p99.9", tail, "µs").beside("Redis", peer).target(1.0),
        Row::new("the same, 50 ms added to each store call", slowed, "µs").beside("Redis", peer).target(1.0),
    ])
}
