//! Several servers on one SQLite file.

use std::net::TcpStream;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use fahao_server::Server;
use fahao_testkit::{Certificates, wait_until};
use tempfile::TempDir;

use crate::support::{Node, Wire, assert_has, config};

fn shared(store: &TempDir, toml: &str) -> String {
    let strict = "[generators.strict]\nkind = 'sequence'\norder = 'strict'\nlease = '30s'";
    format!("store = 'sqlite://{}/fahao.db'\n{toml}\n{strict}", store.path().display())
}

fn next(node: &Node) -> u64 {
    node.server.engine().generator("strict").wait().unwrap().next_u64().unwrap()
}

fn owns(node: &Node) -> bool {
    node.server
        .engine()
        .status()
        .generators
        .iter()
        .any(|generator| generator.name == "strict" && generator.owner)
}

#[test]
fn strict_calls_are_forwarded_over_any_listener() {
    let folder = TempDir::new().unwrap();
    let (one, other) = (Certificates::create(&folder.path().join("a")), Certificates::create(folder.path()));
    let tls = |client_ca| {
        format!("tls_cert = {:?}\ntls_key = {:?}\ntls_client_ca = {client_ca:?}", one.cert, one.key)
    };
    for (listener, rest) in [
        ("http", "admin_token = 'x'".to_owned()),
        ("resp", "admin_token = 'x'".to_owned()),
        ("grpc", String::new()),
        ("http", tls(&one.ca)),
        ("resp", tls(&other.ca)),
        ("grpc", tls(&one.ca)),
    ] {
        let store = TempDir::new().unwrap();
        let toml = shared(&store, &format!("{listener} = '127.0.0.1:0'\n{rest}"));
        let owner = Node::start(&toml);
        assert_eq!(next(&owner), 1);
        let follower = Node::start(&toml);
        assert_eq!([next(&follower), next(&owner), next(&follower)], [2, 3, 4], "{listener} {rest}");
        assert_eq!((owns(&owner), owns(&follower)), (true, false));
    }
}

#[test]
fn the_link_keeps_off_the_ports_that_a_mesh_would_parse() {
    let node = Node::start("http = '127.0.0.1:0'\ngrpc = '127.0.0.1:0'\nresp = '127.0.0.1:0'");
    let advertised = node.server.engine().nodes().wait().unwrap().remove(0).address;
    assert_eq!(advertised, Some(format!("tcp://{}", node.server.resp_addr().unwrap())));
}

#[test]
fn nodes_with_different_certificates_link_only_through_a_trusted_authority() {
    let store = TempDir::new().unwrap();
    let [first, second] = ["a", "b"].map(|name| Certificates::create(&store.path().join(name)));
    let start = |own: &Certificates, rest: &str| {
        Node::start(&shared(&store, &format!("tls_cert = {:?}\ntls_key = {:?}\n{rest}", own.cert, own.key)))
    };
    let owner = start(&first, "");
    assert_eq!(next(&owner), 1);
    assert_eq!(next(&start(&second, &format!("tls_client_ca = {:?}", first.ca))), 2);
    let wary = start(&second, "");
    assert!(wary.server.engine().generator("strict").wait().unwrap().next_u64().is_err());
}

#[test]
fn the_link_has_room_when_clients_have_taken_every_connection() {
    let store = TempDir::new().unwrap();
    let owner = Node::start(&shared(&store, "[limits]\nconnections = 1"));
    let mut held = owner.resp();
    assert_eq!(held.command("INCR strict"), ":1");
    assert_eq!(Node::start(&shared(&store, "")).resp().command("INCR strict"), ":2");
}

#[test]
fn stopping_the_owner_fails_no_call_on_another_node() {
    let store = TempDir::new().unwrap();
    let owner = Node::start(&shared(&store, ""));
    assert_eq!(next(&owner), 1);
    let (follower, stopped) = (Node::start(&shared(&store, "")), AtomicBool::new(false));
    let mut wire = follower.resp();
    let mut numbers = wire.pipeline("INCR strict; INCR strict");
    thread::scope(|scope| {
        scope.spawn(|| {
            let outcome = owner.server.shutdown();
            stopped.store(true, Relaxed);
            outcome.unwrap();
        });
        while !stopped.load(Relaxed) {
            numbers.push(wire.command("INCR strict"));
        }
    });
    numbers.push(wire.command("INCR strict"));
    assert!(numbers.iter().map(|reply| reply[1..].parse::<u64>().expect(reply)).is_sorted_by(|a, b| a < b));
    assert!(owns(&follower));
}

#[test]
fn a_pinned_worker_that_is_held_fails_the_start() {
    let (store, folder) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let _holder = Node::start(&shared(&store, "worker = 7"));
    assert_has(Server::start(config(&shared(&store, "worker = 7"), &folder)).err().unwrap().detail(), "7");
    Server::start(config(&shared(&store, "worker = 8"), &folder)).unwrap();
}

#[test]
fn a_draining_node_is_unready_but_serves_then_gives_back() {
    let toml = "drain_delay = '3s'\n[generators.seq]\nkind = 'sequence'";
    let Node { server, folder } = Node::start(toml);
    let address = server.http_addr().unwrap();
    let mut idle = Wire::to(server.resp_addr().unwrap());
    assert_eq!(idle.command("INCR seq"), ":1");
    let stopping = thread::spawn(move || server.shutdown());

    let ask = |line| Wire::to(address).request(line, &[], "");
    wait_until("the node to turn unready", || ask("GET /readyz").status == 503);
    let answer = ask("GET /v1/ids/seq");
    assert_eq!((answer.ids(), answer.header("connection")), (vec!["2".into()], Some("close")));
    stopping.join().unwrap().unwrap();
    assert_eq!(idle.rest(), "");
    assert!(TcpStream::connect(address).is_err());

    let node = Node { server: Server::start(config(toml, &folder)).unwrap(), folder };
    assert_eq!(node.resp().command("INCR seq"), ":3");
}

#[test]
fn shutdown_finishes_a_request_in_flight() {
    let node = Node::with("");
    let (mut wire, address) = (node.http(), node.server.http_addr().unwrap());
    wire.write(
        "POST /v1/ids/seq HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n",
    );
    assert_eq!(wire.answer(false).status, 100);
    let stopping = thread::spawn(move || (node.server.shutdown(), node.folder));
    wait_until("the listener to close", || TcpStream::connect(address).is_err());
    wire.write("{}");
    assert_eq!(wire.answer(true).ids(), ["1"]);
    stopping.join().unwrap().0.unwrap();
}
