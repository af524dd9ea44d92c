//! `fahao bench`.

use std::io::{Read, Write};
use std::net::TcpListener;

use fahao_testkit::Certificates;

use crate::support::{Node, Ran, fahao, free_port, run};

const CONFIG: &str = "
    tokens.load.secret = 'the-secret-of-the-load'
    [generators]
    trend = { kind = 'sequence' }
    dense = { kind = 'sequence', order = 'dense' }
    short = { kind = 'sequence', max = 10 }
    text = { kind = 'snowflake', layout = 'time:41 worker:6 sequence:12 type:4', format = 'X{n}' }";

fn bench(port: u16, arguments: &str) -> Ran {
    let server = format!("127.0.0.1:{port}");
    run(fahao(&["bench", "--json", "--seconds", "600", "--server", &server])
        .args(arguments.split_whitespace()))
}

/// A node, and its port for each protocol.
fn node(node: Node) -> (Node, [(&'static str, u16); 4]) {
    let grpc = free_port();
    let node = node.config(CONFIG).args(["--grpc", &format!("127.0.0.1:{grpc}")]).started();
    let ports = [("http", node.http_port), ("resp", node.resp_port), ("grpc", grpc), ("grpc-stream", grpc)];
    (node, ports)
}

#[test]
fn counts_what_each_protocol_issues() {
    let (node, ports) = node(Node::new());
    for (protocol, port) in ports {
        let pipeline = if protocol == "http" { 1 } else { 7 };
        let flags =
            format!("--protocol {protocol} --token the-secret-of-the-load -c 3 -P {pipeline} --calls 30");
        for plan in ["trend --rate 500", "dense --keys 4", "text --field type=3"] {
            let ran = bench(port, &format!("{plan} {flags} --count 2"));
            assert!(ran.stderr.contains("spends real IDs"), "{ran:?}");
            let result = ran.json();
            assert_eq!(["calls", "ids", "checked", "duplicates"].map(|key| &result[key]), [30, 60, 60, 0]);
            assert!(result["p50_us"].as_f64() <= result["max_us"].as_f64());
        }
        bench(port, &format!("absent {flags}")).fails(1, "absent");
        bench(port, &format!("trend --protocol {protocol} --token wrong")).fails(1, "token");
    }
    assert_eq!(node.cli(&["next", "trend", "--token", "the-secret-of-the-load"]).ok(), "241\n");
    bench(node.resp_port, "short --protocol incr --token the-secret-of-the-load -c 1 --calls 13")
        .fails(1, "3 calls failed");
}

#[test]
fn speaks_tls_on_each_protocol() {
    let folder = tempfile::tempdir().unwrap();
    let certificates = Certificates::create(folder.path());
    let [ca, cert, key] =
        [certificates.ca, certificates.cert, certificates.key].map(|path| path.display().to_string());
    let (_node, ports) = node(Node::new().args(["--tls-cert", &cert, "--tls-key", &key]));
    for (protocol, port) in ports {
        let flags = format!(
            "trend --protocol {protocol} --token the-secret-of-the-load -c 1 --calls 5 --tls-ca {ca}"
        );
        assert_eq!(bench(port, &flags).json()["ids"], 5);
    }
}

#[test]
fn finds_duplicates() {
    let cases = [
        (":1\r\n:2\r\n:3\r\n:2\r\n:3\r\n:4\r\n", 2),
        ("$1\r\na\r\n$1\r\nb\r\n$1\r\na\r\n:7\r\n:9\r\n:8\r\n", 1),
    ];
    for (replies, duplicates) in cases {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            stream.write_all(replies.as_bytes()).unwrap();
            stream.read_to_end(&mut Vec::new())
        });
        bench(port, "any --protocol resp -c 1 --calls 6")
            .fails(1, &format!("{duplicates} IDs came more than once"));
    }
}

#[test]
fn explains_a_mistake() {
    let port = free_port();
    bench(port, "any").fails(1, "cannot reach");
    bench(port, "any --pipeline 2").fails(2, "HTTP has no --pipeline");
    bench(port, "any --protocol incr --count 2").fails(2, "use --protocol resp");
}
