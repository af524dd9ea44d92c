//! Worker numbers are recycled.

use std::collections::BTreeSet;

use fahao_testkit::{StoreKind, StoreServer};

use super::rig::{Journal, Order, Stream, node_on, setting, start};

const POOL: Stream = Stream::new("pool", "kind = 'snowflake'\nworkers = '0-15'", Order::Node);

/// No start ever finds the pool empty, though a window lasts far longer than a node does.
#[test]
fn starts_and_stops_never_exhaust_sixteen_workers() {
    let starts = setting("FAHAO_POOL_STARTS").unwrap_or(300);
    let (store, journal) = (StoreServer::start(StoreKind::Sqlite), Journal::new());
    let mut nodes = [(); 3].map(|()| node_on(&store.url(), &[POOL]));
    nodes.iter_mut().for_each(start);
    let (mut random, mut workers) = (fastrand::Rng::with_seed(1), BTreeSet::new());
    for round in 0..starts {
        let node = &mut nodes[random.usize(..3)];
        match random.u8(..6) {
            0 => node.stop(),
            1 => {
                // As a container is replaced.
                node.stop();
                std::fs::remove_dir_all(node.data_dir()).unwrap();
            }
            2 => {
                // Killed again, somewhere in its start.
                node.kill();
                node.spawn();
                std::thread::sleep(std::time::Duration::from_millis(random.u64(..40)));
                node.kill();
            }
            _ => node.kill(),
        }
        start(node);
        let response = journal.call(&mut node.http(), &POOL, 100, None).unwrap();
        assert_eq!(response.status, 200, "start {round}: {}", response.body);
        workers.extend(response.body.lines().map(|id| id.parse::<u64>().unwrap() >> 12 & 1023));
    }
    assert!(workers.iter().all(|&worker| worker < 16));
    println!("{starts} starts used {} worker numbers for {} IDs", workers.len(), journal.verify());
}
