//! gRPC from a stock client in another language, and from bare HTTP/2 for what no stock client would do.

use std::io::Read;
use std::process::Command;
use std::time::Duration;

use bytes::Bytes;
use fahao_core::{Definition, Reset};
use fahao_testkit::Certificates;
use h2::client::{ResponseFuture, SendRequest};
use h2::{RecvStream, SendStream};
use hyper::Request;
use tempfile::TempDir;
use tokio::task::JoinHandle;

use crate::support::{Node, Wire, assert_has};

const LISTEN: &str = "grpc = '127.0.0.1:0'\n";
const NEXT_SEQ: &[u8] = b"\0\0\0\0\x05\x0a\x03seq";

#[test]
#[ignore = "needs openssl, protoc, and Debian's python3-grpcio and python3-protobuf"]
fn python_calls_every_method_over_tls() {
    let folder = TempDir::new().unwrap();
    let Certificates { ca, cert, key } = Certificates::create(folder.path());
    let node = Node::with(&format!(
        "{LISTEN}admin_token = 'sesame'\ntls_cert = {cert:?}\ntls_key = {key:?}
         [tokens.slow]\nsecret = 'slow'\nallow = ['issue']\ngenerators = ['seq']\nrate = 10"
    ));
    // Not in the config, or the node would reserve from it too.
    let daily = Definition::sequence().reset(Reset::Daily).format("{date:%Y%m%d}-{n:4}");
    node.server.engine().define("daily", daily).wait().unwrap();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/grpc_client.py");
    let address = node.server.grpc_addr().unwrap().to_string();
    let output = Command::new("/usr/bin/python3").args([script, &address]).arg(ca).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

struct Client {
    requests: SendRequest<Bytes>,
    connection: JoinHandle<Result<(), h2::Error>>,
}

impl Client {
    async fn connect(node: &Node) -> Self {
        let socket = tokio::net::TcpStream::connect(node.server.grpc_addr().unwrap()).await.unwrap();
        socket.set_nodelay(true).unwrap();
        let (requests, connection) = h2::client::handshake(socket).await.unwrap();
        Self { requests, connection: tokio::spawn(connection) }
    }

    async fn open(&self, method: &str) -> (ResponseFuture, SendStream<Bytes>) {
        let request = Request::post(format!("http://node/fahao.v1.Ids/{method}"));
        let request = request.header("content-type", "application/grpc").body(()).unwrap();
        self.requests.clone().ready().await.unwrap().send_request(request, false).unwrap()
    }

    /// The reply's bytes and its status, when each of `frames` is sent on its own.
    async fn call(&self, method: &str, frames: impl IntoIterator<Item = &[u8]>) -> (Vec<u8>, String) {
        let (response, mut body) = self.open(method).await;
        frames.into_iter().for_each(|frame| body.send_data(Bytes::copy_from_slice(frame), false).unwrap());
        body.send_data(Bytes::new(), true).unwrap();
        let (head, mut body) = response.await.unwrap().into_parts();
        let bytes = read(&mut body).await;
        let trailers = body.trailers().await.unwrap().unwrap_or(head.headers);
        (bytes, trailers["grpc-status"].to_str().unwrap().into())
    }

    async fn closed(self) -> Result<(), h2::Error> {
        tokio::time::timeout(Duration::from_secs(60), self.connection).await.expect("still open").unwrap()
    }
}

async fn read(body: &mut RecvStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    while let Some(data) = body.data().await.transpose().unwrap() {
        body.flow_control().release_capacity(data.len()).unwrap();
        bytes.extend_from_slice(&data);
    }
    bytes
}

fn reply(id: u32) -> Vec<u8> {
    let id = id.to_string();
    [&[0, 0, 0, 0, id.len() as u8 + 2, 10, id.len() as u8], id.as_bytes()].concat()
}

#[tokio::test]
async fn messages_may_be_cut_anywhere_and_bad_ones_spend_nothing() {
    let node = Node::with(LISTEN);
    let client = Client::connect(&node).await;
    let twice = NEXT_SEQ.repeat(2);
    for (body, status) in [
        (&b""[..], "3"),
        (&NEXT_SEQ[..7], "3"),
        (&twice, "3"),
        (b"\0\0\0\0\x02\x0a\x7f", "3"),
        (b"\x01\0\0\0\0", "12"),
        (b"\0\xff\xff\xff\xff", "8"),
    ] {
        assert_eq!(client.call("Next", [body]).await, (Vec::new(), status.into()), "{body:?}");
    }
    assert_eq!(client.call("Next", NEXT_SEQ.chunks(1)).await, (reply(1), "0".into()));
    let (replies, status) = client.call("NextStream", NEXT_SEQ.repeat(50_000).chunks(9999)).await;
    assert!(status == "0" && replies == (2..50_002).flat_map(reply).collect::<Vec<_>>());

    let answer = Wire::to(node.server.grpc_addr().unwrap()).request("GET /healthz", &[], "");
    assert_has(&answer.problem(400, "invalid_request"), "HTTP port");
}

#[tokio::test]
async fn large_replies_wait_their_turn() {
    let node = Node::with(&format!("{LISTEN}limits.output_bytes = 1024"));
    let client = Client::connect(&node).await;
    let batch = b"\0\0\0\0\x0b\x0a\x03seq\x10\xa0\x8d\x06\x30\x01";
    let replies = futures_util::future::join_all((0..4).map(|_| client.call("Next", [&batch[..]]))).await;
    assert!(replies.iter().all(|(bytes, status)| bytes.len() == 800_009 && status == "0"));
}

#[tokio::test]
async fn calls_behind_an_unread_reply_draw_nothing_yet() {
    let node = Node::with(&format!("{LISTEN}limits.output_bytes = 1024"));
    let client = Client::connect(&node).await;
    let mut unread = Vec::new();
    for _ in 0..4 {
        let (response, mut body) = client.open("Next").await;
        body.send_data(Bytes::from(&b"\0\0\0\0\x0b\x0a\x03seq\x10\xa0\x8d\x06\x30\x01"[..]), true).unwrap();
        unread.push(response);
    }
    let _first = futures_util::future::select_all(&mut unread).await.0.unwrap();
    // The server takes up a connection's calls in order, so once this one is refused it has seen them all.
    assert_eq!(client.open("Nothing").await.0.await.unwrap().headers()["grpc-status"], "12");
    let generator = node.server.engine().generator("seq").await.unwrap();
    assert_eq!(generator.next_u64_async().await.unwrap(), 100_001);
}

#[tokio::test]
async fn a_stalled_call_is_cut_off_and_a_quiet_stream_is_not() {
    let node = Node::with(&format!("{LISTEN}limits.stall_timeout = '1s'"));
    let quiet = Client::connect(&node).await;
    let (response, mut requests) = quiet.open("NextStream").await;
    let mut replies = response.await.unwrap().into_body();

    let (unfinished, unread) = (Client::connect(&node).await, Client::connect(&node).await);
    let mut half = unfinished.open("Next").await;
    half.1.send_data(Bytes::from(&NEXT_SEQ[..7]), false).unwrap();
    let mut large = unread.open("Next").await;
    large.1.send_data(Bytes::from(&b"\0\0\0\0\x0d\x0a\x07invoice\x10\xa0\x8d\x06"[..]), true).unwrap();
    _ = (unfinished.closed().await, unread.closed().await);

    requests.send_data(NEXT_SEQ.into(), true).unwrap();
    assert_eq!(read(&mut replies).await, reply(1));
}

#[tokio::test]
async fn a_connection_over_the_limit_is_told_why() {
    let node = Node::with(&format!("{LISTEN}limits.connections = 1"));
    let first = Client::connect(&node).await;
    assert_eq!(first.call("Next", [NEXT_SEQ]).await.0, reply(1));
    let refused = Client::connect(&node).await.closed().await.unwrap_err();
    assert_has(&refused.to_string(), "limits.connections");
}

const NEXT_DENSE: &[u8] = b"\0\0\0\0\x07\x0a\x05dense";

#[tokio::test]
async fn a_stream_takes_thousands_of_requests_at_once_each_in_its_own_frame() {
    let node = Node::with(LISTEN);
    let (replies, status) = Client::connect(&node).await.call("NextStream", [NEXT_DENSE; 6000]).await;
    assert!(status == "0" && replies == (1..=6000).flat_map(reply).collect::<Vec<_>>());
}

/// To the node this is a pause, after which it finds calls and their cancellations together.
#[test]
fn calls_that_were_cancelled_unseen_spend_nothing_and_fail_no_other() {
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        [&[0, 0, payload.len() as u8, kind, flags][..], &stream.to_be_bytes(), payload].concat()
    };
    let headers = b"\x83\x86\x04\x12/fahao.v1.Ids/Next\x0f\x10\x10application/grpc";
    let call = |stream| [frame(1, 4, stream, headers), frame(0, 1, stream, NEXT_DENSE)].concat();
    let cancelled =
        (0..100).flat_map(|index| [call(2 * index + 1), frame(3, 0, 2 * index + 1, &[0, 0, 0, 8])].concat());
    let node = Node::with(LISTEN);
    node.server.engine().generator("dense").wait().unwrap();
    let mut wire = Wire::to(node.server.grpc_addr().unwrap());
    wire.write(
        [b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n".into(), frame(4, 0, 0, &[]), cancelled.collect(), call(201)]
            .concat(),
    );
    let first_data = loop {
        let mut head = [0; 9];
        wire.0.read_exact(&mut head).unwrap();
        let mut payload = vec![0; head[2].into()];
        wire.0.read_exact(&mut payload).unwrap();
        assert_ne!(head[3], 7, "GOAWAY {}", payload.escape_ascii());
        if head[3] == 0 {
            break payload;
        }
    };
    assert_eq!(first_data, reply(1));
}

#[tokio::test]
async fn an_idle_client_is_told_to_go_away_at_shutdown() {
    let node = Node::with(LISTEN);
    let client = Client::connect(&node).await;
    assert_eq!(client.call("Next", [NEXT_SEQ]).await.0, reply(1));
    tokio::task::spawn_blocking(move || drop(node)).await.unwrap();
    let requests = client.requests.clone();
    _ = client.closed().await;
    let refusal = requests.ready().await.unwrap_err();
    assert!(refusal.is_go_away() && refusal.reason() == Some(h2::Reason::NO_ERROR), "{refusal:?}");
}

#[tokio::test]
async fn requests_that_share_a_draw_keep_their_date_and_name_their_period() {
    let node = Node::with(LISTEN);
    let definition =
        r#"{"kind":"sequence","order":"dense","reset":"yearly","backdate":"800d","unique":"period"}"#;
    node.server.engine().define("y", serde_json::from_str(definition).unwrap()).wait().unwrap();
    let year = &fahao_core::format_time(node.server.engine().now_ms() - 366 * 86_400_000)[..4];
    let request = format!("\0\0\0\0\x0f\x0a\x01y\x3a\x0a{year}-06-01");
    let (replies, status) =
        Client::connect(&node).await.call("NextStream", [request.repeat(9).as_bytes()]).await;
    let expected: String = (1..=9).map(|id| format!("\0\0\0\0\x09\x0a\x01{id}\x1a\x04{year}")).collect();
    assert_eq!((String::from_utf8_lossy(&replies), status), (expected.into(), "0".into()));
}
