//! Memory stays flat under a steady, light load on every kind.

use std::sync::Arc;
use std::time::Duration;

use fahao_testkit::StoreKind;

use crate::cluster::rig::{Cluster, Journal, Load, Order, Stream, assert_never_stopped, setting};
use crate::support::{Node, Reply};

const SAMPLES: usize = 60;
/// How much a node may grow between the second and the last sixth of the run.
const ALLOWED_KIB: u64 = 1024;

/// Its idempotency keys expire, so the sweep runs too.
const SWEPT: Stream = Stream {
    retries: true,
    ..Stream::new("swept", "kind = 'sequence'\nidempotency_ttl = '10s'", Order::None)
};

#[test]
fn memory_is_flat() {
    let length = Duration::from_secs(setting("FAHAO_SOAK_SECONDS").unwrap_or(6));
    let streams = [&Stream::RESERVED[..], &Stream::OTHERS, &[SWEPT]].concat();
    let (cluster, journal) = (Cluster::start(store(), 2, &streams), Arc::new(Journal::new()));
    let load = Load::start(&cluster.nodes, &streams, &journal, Duration::from_millis(100));
    load.wait_for_calls(10, |_| true);
    // io_uring takes each thread's 512 buffers in turn, and each counts as memory only once it has been used.
    for node in &cluster.nodes {
        for connection in &mut [(); 4].map(|()| node.resp()) {
            (0..512).for_each(|_| drop(connection.call(&["PING"]).unwrap()));
        }
    }

    let mut samples = vec![Vec::new(); cluster.nodes.len()];
    for _ in 0..SAMPLES {
        std::thread::sleep(length / SAMPLES as u32);
        for (node, samples) in cluster.nodes.iter().zip(&mut samples) {
            // New connections each time, as monitors make.
            assert_eq!(node.http().get("/metrics").status, 200);
            assert!(matches!(node.resp().call(&["NEXT", "uuid"]).unwrap(), Reply::Text(_)));
            samples.push(memory_kib(node, "RssAnon:"));
        }
    }
    load.wait_for_service();
    let calls: u64 = streams.iter().map(|stream| load.calls(stream).0).sum();
    load.finish();
    println!("{calls} calls and {} IDs in {length:?}", journal.verify());
    assert_never_stopped(&cluster.nodes);

    for (node, samples) in cluster.nodes.iter().zip(&mut samples) {
        let sixths: Vec<_> = samples.chunks_mut(SAMPLES / 6).map(median).collect();
        // The rest of what is resident is the program's file, which the kernel loads and drops as it likes.
        println!(
            "heap and stacks by sixth of the run: {sixths:?} KiB; resident {} KiB",
            memory_kib(node, "VmRSS:")
        );
        assert!(sixths[5] <= sixths[1] + ALLOWED_KIB, "memory grew");
    }
}

fn store() -> StoreKind {
    match std::env::var("FAHAO_SOAK_STORE").as_deref().unwrap_or("sqlite") {
        "sqlite" => StoreKind::Sqlite,
        "mysql" => StoreKind::MySql,
        "postgres" => StoreKind::Postgres,
        "redis" => StoreKind::Redis,
        "etcd" => StoreKind::Etcd,
        "zookeeper" => StoreKind::ZooKeeper,
        other => {
            panic!("FAHAO_SOAK_STORE is sqlite, mysql, postgres, redis, etcd or zookeeper, not {other:?}")
        }
    }
}

fn median(samples: &mut [u64]) -> u64 {
    *samples.select_nth_unstable(samples.len() / 2).1
}

fn memory_kib(node: &Node, label: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", node.pid())).unwrap();
    status.split_once(label).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
}
