//! Keyed sequences and strict snowflakes, on each protocol.

use fahao_testkit::wait_until;
use tempfile::TempDir;

use crate::support::{Node, assert_has, assert_starts};

const GENERATORS: &str = "[generators]
    chat = { kind = 'sequence', order = 'strict', keyed = true, redis_keys = ['chat:*'], lease = '30s' }
    tso = { layout = 'tso', order = 'strict' }";

fn node(store: &TempDir) -> Node {
    let listeners = "http = '127.0.0.1:0'\nresp = '127.0.0.1:0'";
    Node::start(&format!("store = 'sqlite://{}/fahao.db'\n{listeners}\n{GENERATORS}", store.path().display()))
}

#[test]
fn a_key_has_the_same_counter_on_every_protocol_and_bad_calls_spend_nothing() {
    let store = TempDir::new().unwrap();
    let node = node(&store);
    let mut wire = node.resp();
    assert_eq!(
        wire.pipeline("INCR chat:a; INCR chat:b; INCRBY chat:a 5; NEXT chat KEY chat:a COUNT 2; INCR chat:a"),
        [":1", ":1", ":6", "*[$7 $8]", ":9"]
    );
    let bad = "INCR chat; NEXT chat; GET chat:a; SET chat:a 50; EXISTS chat:a; NEXT tso KEY a";
    wire.pipeline(bad).iter().for_each(|reply| assert_starts(reply, "-ERR invalid_request"));
    assert_has(&node.ask("POST /v1/ids/chat").problem(400, "invalid_request"), "give a key");
    node.ask("POST /v1/ids/tso?key=a").problem(400, "invalid_request");
    node.ask("GET /v1/generators/chat/current?key=a").problem(400, "invalid_request");
    for _ in 0..2 {
        assert_eq!(node.ask("POST /v1/ids/chat?key=chat:a&idempotency_key=k").ids(), ["10"]);
    }
    assert_eq!(wire.pipeline("INCR chat:a; INCR chat:a; INCRBY chat:b 2"), [":11", ":12", ":3"]);
    for name in ["chat", "tso"] {
        assert_eq!(node.ask(&format!("GET /v1/generators/{name}/reserve")).json()["local"], false);
    }
}

#[test]
fn a_pipeline_of_keys_is_answered_as_its_commands_would_be_one_by_one() {
    let store = TempDir::new().unwrap();
    let node = Node::start(&format!(
        "store = 'sqlite://{}/fahao.db'\nhttp = '127.0.0.1:0'\nresp = '127.0.0.1:0'
        tokens.chat = {{ secret = 'chat', allow = ['issue'], generators = ['chat'] }}
        tokens.slow = {{ secret = 'slow', allow = ['issue'], rate = 5 }}
        {GENERATORS}
        feed = {{ kind = 'sequence', order = 'strict', keyed = true, redis_keys = ['feed:*'], start = 100 }}",
        store.path().display()
    ));
    let mut wire = node.resp();
    assert_eq!(wire.pipeline("AUTH chat; INCR chat:a; INCR chat:long"), ["+OK", ":1", ":1"]);
    // So that these keys' sections are in memory, and only the route keeps an `INCR` of them from `chat`.
    assert_eq!(wire.pipeline("NEXT chat KEY feed:a; NEXT chat KEY chat"), ["$1", "$1"]);
    let replies =
        wire.pipeline("INCR chat:a; INCR chat:long; INCR feed:a; INCR chat:a; INCR chat; INCR chat:long");
    assert_eq!([0, 1, 3, 5].map(|at| &*replies[at]), [":2", ":2", ":3", ":3"]);
    assert_starts(&replies[2], "-NOPERM");
    assert_starts(&replies[4], "-ERR invalid_request");

    wire.command("AUTH slow");
    let replies = wire.pipeline(&["INCR chat:a; INCR chat:long"; 100].join(";"));
    assert_eq!(replies[..4], [":4", ":4", ":5", ":5"]);
    assert!(replies.iter().filter(|reply| reply.starts_with("-ERR rate_limited")).count() > 100);
}

#[test]
fn a_pipeline_keeps_each_keys_order_over_several_owners() {
    let store = TempDir::new().unwrap();
    let nodes = [node(&store), node(&store)];
    let commands: Vec<_> = (0..600).map(|index| format!("INCR chat:{}", index % 200)).collect();
    let (mut last, mut wires) = ([0; 200], nodes.each_ref().map(Node::resp));
    let sections =
        |node: &Node| node.server.engine().status().generators.iter().map(|it| it.sections).sum::<u32>();
    wait_until("both nodes to own sections", || {
        for wire in &mut wires {
            for (index, reply) in wire.pipeline(&commands.join(";")).iter().enumerate() {
                let number: u64 = reply[1..].parse().unwrap();
                assert!(number > std::mem::replace(&mut last[index % 200], number));
            }
        }
        nodes.iter().all(|node| sections(node) > 10)
    });
}

#[test]
fn a_timestamp_decodes_and_lies_in_the_range_of_its_time() {
    let store = TempDir::new().unwrap();
    let node = node(&store);
    let id: u64 = node.resp().command("INCR tso")[1..].parse().unwrap();
    let unix_ms = node.ask(&format!("GET /v1/ids/tso/{id}")).json()["unix_ms"].as_u64().unwrap();
    assert_eq!(unix_ms, id >> 18);
    let range = node.ask(&format!("GET /v1/generators/tso/range?from={unix_ms}&to={unix_ms}")).json();
    assert_eq!([&range["min"], &range["max"]], [&(unix_ms << 18).to_string(), &(id | 0x3ffff).to_string()]);
}
