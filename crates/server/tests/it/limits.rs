use fahao_testkit::wait_until;

use crate::support::{Node, assert_has, assert_starts, frame};

fn dropped(node: &Node, reason: &str) -> f64 {
    node.metric(&format!("fahao_connections_dropped_total{{reason=\"{reason}\"}}"))
}

#[test]
fn connections_over_the_limit_are_told_so() {
    let node = Node::with("[limits]\nconnections = 2");
    let mut held = vec![node.resp(), node.resp()];
    held.iter_mut().for_each(|wire| assert_eq!(wire.command("PING"), "+PONG"));
    assert_has(&node.ask("GET /v1/ids/seq").problem(503, "unavailable"), "limits.connections");
    assert_starts(&node.resp().rest(), "-ERR unavailable");
    assert_eq!(held[0].command("INCR seq"), ":1");
    held.clear();
    wait_until("a free place", || node.ask("GET /healthz").status == 200);
}

#[test]
fn large_requests_are_refused() {
    let node = Node::with("[limits]\nrequest_bytes = 1024\npipeline_depth = 4");
    node.send("PUT /v1/generators/a", &" ".repeat(1025)).problem(413, "too_large");
    let mut wire = node.http();
    wire.write("PUT /v1/generators/a HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n");
    wire.write(format!("401\r\n{}\r\n0\r\n\r\n", " ".repeat(1025)));
    wire.answer(true).problem(413, "too_large");
    assert_eq!(
        node.http().request("GET /healthz", &[&format!("X: {}", "x".repeat(100_000))], "").status,
        431
    );

    let mut wire = node.resp();
    assert_eq!(wire.pipeline(&["INCR seq"; 10].join(";"))[9], ":10");
    let replies = wire.pipeline(&format!("MULTI; {}; EXEC", ["INCR seq"; 5].join(";")));
    assert_starts(&replies[5], "-ERR too_large");
    assert_starts(&replies[6], "-EXECABORT");
    wire.write("*2\r\n$4\r\nECHO\r\n$2000\r\n");
    assert_starts(&wire.rest(), "-ERR too_large");
}

#[test]
fn silent_and_stalled_connections_are_closed() {
    let node = Node::with("[limits]\nidle_timeout = '500ms'");
    assert_eq!([node.resp().rest(), node.http().rest()], ["", ""]);
    assert!(dropped(&node, "idle") >= 2.0);

    let node = Node::with("[limits]\nstall_timeout = '500ms'");
    let (mut idle, mut idle_http) = (node.resp(), node.http());
    idle.pipeline("INCR seq");
    idle.write("\r\n");
    idle_http.request("GET /healthz", &[], "");
    for (mut wire, start) in [
        (node.resp(), "PING\r\n*2\r\n$4\r\nINCR"),
        (node.http(), "GET /healthz HTTP/1.1\r\nHost"),
        (node.http(), "PUT /v1/generators/a HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n{"),
    ] {
        wire.write(start);
        wire.rest();
    }
    assert!(dropped(&node, "stalled") >= 3.0);
    assert_eq!(idle.command("INCR seq"), ":2");
    assert_eq!(idle_http.request("GET /healthz", &[], "").status, 200);
}

#[test]
fn a_client_that_never_reads_is_held_back_and_others_are_served() {
    let node = Node::with("threads = 1\n[limits]\noutput_bytes = 65536\nstall_timeout = '1s'");
    let mut greedy = node.resp();
    greedy.write(frame(["NEXT", "seq", "COUNT", "50000"]).repeat(1000));
    let mut polite = node.resp();
    wait_until("the greedy client to be dropped", || {
        assert_starts(&polite.command("INCR default"), ":");
        dropped(&node, "stalled") >= 1.0
    });
    assert!(node.metric(r#"fahao_ids_issued_total{generator="seq"}"#) < 5e6);
}

#[test]
fn a_pipeline_may_be_written_whole_before_it_is_read() {
    let node = Node::with("[limits]\noutput_bytes = 67108864\nstall_timeout = '1m'");
    let (mut wire, text) = (node.resp(), "x".repeat(100_000));
    wire.write([frame(["ECHO", &text]), frame(["INCR", "seq"])].concat().repeat(300));
    for n in 1..=300 {
        assert_eq!((wire.reply().len(), wire.reply()), (text.len() + 1, format!(":{n}")));
    }
}
