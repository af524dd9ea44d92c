//! The protocols, on real nodes: one that uses io_uring and one that uses epoll. One gets an input whole and the
//! other gets it in pieces, and both must give the same answers.
//!
//! An input's first byte says which node gets the pieces, and its second seeds their lengths.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::sync::LazyLock;
use std::thread::sleep;
use std::time::Duration;

use fahao_server::{Config, Server};
use tempfile::TempDir;

/// No ID here depends on a clock, and callers may only issue, so the two nodes stay in step.
const CONFIG: &str = "threads = 1
allow_anonymous = ['seq', 'dense', 'text']
[generators]
seq = { kind = 'sequence' }
dense = { kind = 'sequence', order = 'dense', redis_keys = ['k:*'] }
text = { kind = 'sequence', format = 'T-{n}' }";

const MOST_PIECES: usize = 12;

struct Node {
    _server: Server,
    folder: TempDir,
}

impl Node {
    fn start(io: &str) -> Self {
        let folder = TempDir::new().expect("there is a temporary folder");
        let path = folder.path().display();
        let listeners =
            ["http", "resp", "grpc"].map(|name| format!("{name} = 'unix:{path}/{name}'\n")).concat();
        let config = Config::parse(&format!("io = '{io}'\ndata_dir = '{path}'\n{listeners}{CONFIG}"));
        Self { _server: config.and_then(Server::start).expect("the node starts"), folder }
    }

    /// All that the node says, until it closes the connection.
    fn ask<'a>(&self, listener: &str, pieces: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
        let mut stream = UnixStream::connect(self.folder.path().join(listener)).expect("the node listens");
        stream.set_read_timeout(Some(Duration::from_secs(60))).expect("a time limit can be set");
        for piece in pieces {
            // The node may have refused what came before.
            _ = stream.write_all(piece);
            // Long enough, as a rule, for it to read this piece alone.
            sleep(Duration::from_micros(100));
        }
        _ = stream.shutdown(Shutdown::Write);
        let mut answers = Vec::new();
        stream.read_to_end(&mut answers).expect("the node closes a connection whose input has ended");
        answers
    }
}

/// Where io_uring is refused, both use epoll.
fn pair() -> [Node; 2] {
    // A node survives a panic in one connection, so here a serving thread's panic must end the run.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        if std::thread::current().name().is_some_and(|name| name.starts_with("fahao-")) {
            std::process::abort();
        }
    }));
    ["auto", "epoll"].map(Node::start)
}

fn ask_both(nodes: &[Node; 2], listener: &str, input: &[u8]) -> Option<[Vec<u8>; 2]> {
    // A first byte of zero opens the link between nodes, which has a target of its own.
    let ([which, seed], bytes) = input.split_first_chunk().filter(|(_, bytes)| bytes.first() != Some(&0))?;
    let (mut dice, mut rest, mut pieces) = (fastrand::Rng::with_seed((*seed).into()), bytes, Vec::new());
    while pieces.len() < MOST_PIECES && !rest.is_empty() {
        let longest = if dice.bool() { 4 } else { bytes.len() / 4 + 1 };
        pieces.extend(rest.split_off(..dice.usize(1..=longest).min(rest.len())));
    }
    pieces.push(rest);
    let which = usize::from(which & 1);
    Some([nodes[which].ask(listener, [bytes]), nodes[1 - which].ask(listener, pieces)])
}

fn seeds(texts: &[&[u8]]) -> Vec<Vec<u8>> {
    texts.iter().zip(0..).map(|(text, index)| [&[index, index][..], text].concat()).collect()
}

pub(crate) fn resp_seeds() -> Vec<Vec<u8>> {
    let incr = "*2\r\n$4\r\nINCR\r\n$3\r\nseq\r\n";
    seeds(&[
        [&incr.repeat(6), "INCR k:a\r\n", incr, "GET k:a\r\nINCRBY dense 5\r\n"].concat().as_bytes(),
        ["HELLO 3\r\nMULTI\r\n", incr, "NEXT text COUNT 300\r\nNEXT dense KEY b\r\nEXEC\r\nQUIT\r\n"].concat().as_bytes(),
        b"AUTH a b\r\nCLIENT SETNAME n\r\nMGET k:a k:b\r\nSETNX k:c 0\r\nNEXT seq IDEMPOTENCY i\r\nDECODE text T-1\r\n",
    ])
}

pub(crate) fn resp(input: &[u8]) {
    static NODES: LazyLock<[Node; 2]> = LazyLock::new(pair);
    if let Some([whole, pieces]) = ask_both(&NODES, "resp", input) {
        assert!(whole == pieces, "{}\n{}", whole.escape_ascii(), pieces.escape_ascii());
    }
}

pub(crate) fn http_seeds() -> Vec<Vec<u8>> {
    let plain = "GET /v1/ids/seq?count=3 HTTP/1.1\r\nHost: localhost\r\nAccept: text/plain\r\n\r\n";
    let post = "POST /v1/ids/dense?key=a HTTP/1.1\r\nHost: localhost\r\n";
    seeds(&[
        [plain, "GET /api/segment/get/seq HTTP/1.1\r\nHost: a\r\n\r\n", plain].concat().as_bytes(),
        [plain, post, "Content-Length: 2\r\n\r\n{}", plain].concat().as_bytes(),
        [post, "Transfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\nHEAD /healthz HTTP/1.0\r\n\r\n"]
            .concat()
            .as_bytes(),
    ])
}

pub(crate) fn http(input: &[u8]) {
    static NODES: LazyLock<[Node; 2]> = LazyLock::new(pair);
    let lowercase = input.to_ascii_lowercase();
    let has = |word: &str| lowercase.windows(word.len()).any(|part| part == word.as_bytes());
    // Grants bear random receipts, and a body that has come already needs no `100 Continue`.
    if has("reserve") || has("expect") {
        return;
    }
    let Some(answers) = ask_both(&NODES, "http", input) else { return };
    let [whole, pieces] = answers.map(|answer| without_numbers(&answer));
    // A body that no route reads is skipped if it has all come, and otherwise ends the connection.
    let may_end_early = has("content-length") || has("transfer-encoding");
    // hyper looks again at a head that comes in pieces only once it has ended, so a bad one that never does gets no 400.
    let refusal = ["HTTP/1.1 400 Bad Request", "content-length: ", "", ""].map(String::from);
    let [whole, pieces] = [&whole, &pieces].map(|lines| lines.strip_suffix(&refusal).unwrap_or(lines));
    let is_alike =
        whole == pieces || (may_end_early && (whole.starts_with(pieces) || pieces.starts_with(whole)));
    assert!(is_alike, "{whole:#?}\n{pieces:#?}");
}

/// The lines of responses, less their dates and all numbers but the status: one node may have answered more.
fn without_numbers(responses: &[u8]) -> Vec<String> {
    let text = String::from_utf8_lossy(responses).replace("HTTP/1.", "\r\nHTTP/1.");
    let lines = text.split("\r\n").filter(|line| !line.starts_with("date: ") && *line != "connection: close");
    lines
        .map(|line| line.replace(|it: char| it.is_ascii_digit() && !line.starts_with("HTTP/1."), ""))
        .collect()
}

pub(crate) fn grpc_seeds() -> Vec<Vec<u8>> {
    let frame = |kind: u8, flags: u8, stream: u8, payload: &[u8]| {
        [&[0, 0, payload.len() as u8, kind, flags, 0, 0, 0, stream][..], payload].concat()
    };
    let call = |stream, method: &str, messages: &[u8]| {
        let path = format!("/fahao.v1.Ids/{method}");
        let headers =
            [&[0x83, 0x86, 0x04, path.len() as u8], path.as_bytes(), b"\x0f\x10\x10application/grpc"];
        [frame(1, 4, stream, &headers.concat()), frame(0, 1, stream, messages)].concat()
    };
    let (preface, next) = (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"\0\0\0\0\x05\x0a\x03seq");
    let dense = call(5, "Next", b"\0\0\0\0\x07\x0a\x05dense");
    let calls =
        [call(1, "Next", next), call(3, "NextStream", &next.repeat(3)), dense, frame(3, 0, 5, &[0, 0, 0, 8])];
    seeds(&[&[&preface[..], &frame(4, 0, 0, &[]), &calls.concat()].concat()])
}

/// HTTP/2's frames depend on timing, so this asks only that neither node panics or hangs.
pub(crate) fn grpc(input: &[u8]) {
    static NODES: LazyLock<[Node; 2]> = LazyLock::new(pair);
    ask_both(&NODES, "grpc", input);
}
