//! Drivers, Unix sockets, and what every connection gets.

use std::io::BufReader;
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use fahao_server::{Io, Server};
use fahao_testkit::{Certificates, wait_until};
use tempfile::TempDir;

use crate::support::{Node, Wire, assert_has, config, frame};

fn dial(path: &Path) -> Wire<UnixStream> {
    Wire(BufReader::new(UnixStream::connect(path).unwrap()))
}

#[test]
fn auto_takes_io_uring_wherever_it_can_be_had() {
    assert_eq!(Node::start("io = 'epoll'").server.io(), Io::Epoll);
    let start = |io| {
        let folder = TempDir::new().unwrap();
        let mut config = config("", &folder);
        config.io = io;
        Server::start(config).map(|server| server.io())
    };
    let possible = start(Io::Uring).unwrap_or_else(|refusal| {
        assert_has(refusal.detail(), "--io auto");
        Io::Epoll
    });
    assert_eq!(start(Io::Auto).unwrap(), possible);
}

#[test]
fn unix_sockets_serve_without_tls_and_with_tokens() {
    let folder = TempDir::new().unwrap();
    let Certificates { cert, key, .. } = Certificates::create(folder.path());
    let (http, resp) = (folder.path().join("http"), folder.path().join("resp"));
    let node = Node::with(&format!(
        "http = 'unix:{}'\nresp = 'unix://{}'\nadmin_token = 'x'\ntls_cert = {cert:?}\ntls_key = {key:?}",
        http.display(),
        resp.display()
    ));
    assert_eq!(node.server.listener("resp"), Some(format!("unix:{}", resp.display())));
    dial(&http).request("GET /v1/ids/seq", &[], "").problem(401, "unauthenticated");
    assert_eq!(dial(&http).request("GET /v1/ids/seq", &["Authorization: Bearer x"], "").ids(), ["1"]);
    assert_eq!(dial(&resp).pipeline("AUTH x; NEXT seq COUNT 100000; INCR seq")[2], ":100002");
    drop(node);
    assert!(!http.exists() && !resp.exists());
}

#[test]
fn only_a_dead_socket_is_replaced() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("resp");
    let start = || Server::start(config(&format!("resp = 'unix:{}'", path.display()), &folder));
    std::fs::write(&path, "mine").unwrap();
    assert_has(start().err().unwrap().detail(), "not a socket");
    assert_eq!(std::fs::read(&path).unwrap(), b"mine");
    std::fs::remove_file(&path).unwrap();

    let other = UnixListener::bind(&path).unwrap();
    assert_has(start().err().unwrap().detail(), "in use");
    assert!(UnixStream::connect(&path).is_ok());
    drop(other);
    // A program that another test is starting may hold the old socket for a moment.
    wait_until("the old socket to close", || UnixStream::connect(&path).is_err());
    let _server = start().unwrap();
    assert_eq!(dial(&path).command("PING"), "+PONG");

    for bad in ["unix:".to_owned(), format!("unix:/{}", "x".repeat(200))] {
        assert_has(
            config(&format!("resp = '{bad}'"), &folder).check().unwrap_err().detail(),
            "a path of 1 to",
        );
    }
}

#[test]
fn a_client_that_stops_writing_still_gets_every_reply_once() {
    let node = Node::with("[limits]\noutput_bytes = 4096");
    let mut wire = node.resp();
    let (writer, commands) = (wire.0.get_ref().try_clone().unwrap(), frame(["INCR", "seq"]).repeat(300_000));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            Wire(BufReader::new(&writer)).write(commands);
            writer.shutdown(Shutdown::Write).unwrap();
        });
        assert!(wire.rest().lines().eq((1..=300_000).map(|id| format!(":{id}"))));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn connections_have_tcp_keepalive() {
    let (node, keepalive_timer) = (Node::start(""), " 02:");
    let mut wire = node.resp();
    wire.command("PING");
    let (server, client) = (wire.0.get_ref().peer_addr().unwrap(), wire.0.get_ref().local_addr().unwrap());
    let pair = format!(":{:04X} 0100007F:{:04X}", server.port(), client.port());
    wait_until("the kernel to show the timer", || {
        let sockets = std::fs::read_to_string("/proc/net/tcp").unwrap();
        sockets.lines().any(|line| line.contains(&pair) && line.contains(keepalive_timer))
    });
}

#[test]
fn a_request_has_exactly_one_host() {
    let node = Node::with("");
    for (version, hosts, status) in
        [("1.1", 0, 400), ("1.1", 2, 400), ("1.0", 2, 400), ("1.0", 0, 200), ("1.1", 1, 200)]
    {
        // The first is read directly, and the second by hyper.
        for method in ["GET", "HEAD"] {
            let mut wire = node.http();
            wire.write(format!(
                "{method} /healthz HTTP/{version}\r\n{}\r\n",
                "Host: localhost\r\n".repeat(hosts)
            ));
            assert_eq!(wire.answer(false).status, status, "{method} {version} {hosts}");
        }
    }
}

#[test]
fn a_node_is_unready_while_its_data_folder_fails_snowflakes() {
    let node = Node::start("");
    let file = node.folder.path().join("node-0/worker-default");
    // Unlike a change of permissions, this stops root too.
    wait_until("a folder to take the file's place", || {
        _ = std::fs::remove_file(&file);
        std::fs::create_dir(&file).is_ok()
    });
    wait_until("snowflakes to fail", || node.ask("GET /v1/ids/default").status == 503);
    wait_until("the node to turn unready", || node.ask("GET /readyz").status == 503);
    assert_has(&node.ask("GET /readyz").problem(503, "unavailable"), "data folder");
    assert_eq!(node.metric("fahao_ready"), 0.0);
    std::fs::remove_dir(&file).unwrap();
    wait_until("the node to turn ready with no call made", || node.ask("GET /readyz").status == 200);
    assert_eq!(node.ask("GET /v1/ids/default").status, 200);
}
