//! `limits.buffer_bytes`.

use std::io::Write;

use fahao_testkit::wait_until;

use crate::support::{Node, assert_starts, frame};

const BUDGET: f64 = (8 << 20) as f64;
const FOR_MEMORY: &str = r#"fahao_connections_dropped_total{reason="memory"}"#;

fn node() -> Node {
    Node::with(&format!("[limits]\nbuffer_bytes = {BUDGET}\nstall_timeout = '10m'"))
}

/// Until `count` connections have been closed to free memory, small calls are served and the budget is kept.
fn ride_out(node: &Node, count: f64) {
    let mut polite = node.resp();
    wait_until("the greedy to be closed", || {
        assert_starts(&polite.command("INCR default"), ":");
        assert!(node.metric("fahao_buffer_bytes") <= BUDGET);
        node.metric(FOR_MEMORY) >= count
    });
}

#[test]
fn clients_that_never_read_draw_only_what_fits() {
    let node = node();
    let get = "GET /v1/ids/seq?count=100000 HTTP/1.1\r\nHost: localhost\r\n";
    let mut greedy = Vec::new();
    for _ in 0..8 {
        for (mut wire, request) in [
            (node.resp(), frame(["NEXT", "seq", "COUNT", "100000"])),
            (node.http(), format!("{get}\r\n").into()),
            (node.http(), format!("{get}Content-Length: 2\r\n\r\n{{}}").into()),
        ] {
            wire.write(request.repeat(12));
            greedy.push(wire);
        }
    }
    ride_out(&node, 2.0);
    assert_eq!(node.ask("GET /v1/ids/seq?count=1000").ids().len(), 1000);
    drop(greedy);
    assert_eq!(node.ask("GET /v1/ids/seq?count=100000").ids().len(), 100_000);
    wait_until("all to be given back", || node.metric("fahao_buffer_bytes") < 100_000.0);
}

#[test]
fn requests_that_never_end_are_cut_off_at_the_budget() {
    let node = node();
    let put = "PUT /v1/generators/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n\r\n";
    let mut unfinished = Vec::new();
    for _ in 0..12 {
        for (mut wire, start) in [(node.resp(), "*2\r\n$4\r\nECHO\r\n$1000000\r\n"), (node.http(), put)] {
            // The node may hang up at any point.
            _ = wire.0.get_mut().write_all(format!("{start}{}", " ".repeat(900_000)).as_bytes());
            unfinished.push(wire);
        }
    }
    ride_out(&node, 16.0);
}

#[test]
fn clients_that_read_all_get_their_large_replies_in_turn() {
    let node = Node::with("[limits]\nbuffer_bytes = 1048576\nstall_timeout = '10m'");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert!(node.ask("GET /v1/ids/seq?count=100000").body.len() > 500_000));
        }
    });
    assert_eq!(node.resp().command("INCR seq"), ":400001");
}

#[test]
fn refused_commands_keep_no_room() {
    let token = "[tokens.slow]\nsecret = 'slow'\nallow = ['issue']\nrate = 1000";
    let node = Node::with(&format!("[limits]\nbuffer_bytes = {BUDGET}\nstall_timeout = '2s'\n{token}"));
    let mut wire = node.resp();
    wire.command("AUTH slow");
    wire.write(frame(["NEXT", "seq", "COUNT", "100000"]).repeat(60));
    (0..60).for_each(|_| assert_starts(&wire.reply(), "-ERR rate_limited"));
}
