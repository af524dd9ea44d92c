use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::rig::{Cluster, Journal, Order, Stream};

const CALLERS: usize = 1000;
const STORE_TAKES: Duration = Duration::from_millis(50);

/// Their definitions are JSON, since they go to a running node.
const COLD: [Stream; 4] = [
    Stream::new("cold-snowflake", r#"{"kind":"snowflake"}"#, Order::Node),
    Stream::new("cold-trend", r#"{"kind":"sequence"}"#, Order::Node),
    Stream::new("cold-strict", r#"{"kind":"sequence","order":"strict"}"#, Order::Strict),
    Stream::new("cold-dense", r#"{"kind":"sequence","order":"dense"}"#, Order::Strict),
];

/// A thousand callers at once ask a node for generators that it has never heard of.
pub fn a_cold_burst_fails_no_call(cluster: &mut Cluster, journal: &Arc<Journal>) {
    raise_open_file_limit();
    for stream in COLD {
        cluster.nodes[0].http().define(stream.name, stream.definition);
    }
    let connect = |_| TcpStream::connect(("127.0.0.1", cluster.nodes[1].http_port)).unwrap();
    let mut callers: Vec<_> = (0..CALLERS).map(connect).zip(COLD.iter().cycle()).collect();

    // SQLite has no network to slow, so its lock is held instead.
    cluster.links[1].delay(STORE_TAKES);
    let (lock, began) = (cluster.lock_sqlite(), Instant::now());
    for (caller, stream) in &mut callers {
        let request = format!("GET /v1/ids/{} HTTP/1.0\r\nAccept: text/plain\r\n\r\n", stream.name);
        caller.write_all(request.as_bytes()).unwrap();
    }
    std::thread::sleep(STORE_TAKES);
    drop(lock);

    for (mut caller, stream) in callers {
        let mut answer = String::new();
        caller.read_to_string(&mut answer).unwrap();
        let (head, body) = answer.split_once("\r\n\r\n").unwrap();
        assert!(head.contains(" 200 OK"), "{}: {body}", stream.name);
        journal.record(stream, began, 1, body);
    }
    println!("{CALLERS} cold callers were served in {:.1?}", began.elapsed());
    cluster.links[1].delay(Duration::ZERO);
}

fn raise_open_file_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` outlives both calls.
    unsafe {
        assert_eq!(libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit), 0);
        limit.rlim_cur = limit.rlim_max;
        assert_eq!(libc::setrlimit(libc::RLIMIT_NOFILE, &limit), 0);
    }
}
