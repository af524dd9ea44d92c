use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

use fahao_client::{Client, ErrorKind, Generator, Result};
use fahao_server::{Config, Server};
use serde_json::Value;
use tempfile::TempDir;

const GENERATORS: &str = r#"
[generators]
trend = { kind = "sequence" }
tiny = { kind = "sequence", max = 3 }
strict = { kind = "sequence", order = "strict" }
dense = { kind = "sequence", order = "dense" }
hidden = { kind = "sequence", scramble = true }
daily = { kind = "sequence", reset = "daily", format = "D{date:%Y%m%d}-{n:8}" }
gene = { kind = "snowflake", layout = "time:41 worker:6 sequence:12 gene:4" }
brief = { kind = "snowflake", outage_budget = "1s" }
uuid = { kind = "uuid" }
"#;

pub struct Node {
    pub server: Server,
    _folder: TempDir,
}

impl Node {
    pub fn start(toml: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let mut config =
            Config::parse(&format!("http = '127.0.0.1:0'\nthreads = 1\n{toml}\n{GENERATORS}")).unwrap();
        config.data_dir = folder.path().into();
        Self { server: Server::start(config).unwrap(), _folder: folder }
    }

    pub fn port(&self) -> u16 {
        self.server.http_addr().unwrap().port()
    }

    pub fn url(&self) -> String {
        url(self.port())
    }

    pub fn client(&self) -> Client {
        Client::new(&self.url()).unwrap()
    }
}

pub fn url(port: u16) -> String {
    format!("http://127.0.0.1:{port}")
}

pub fn generator(client: &Client, name: &str) -> Generator {
    client.generator(name).wait().unwrap()
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, kind: ErrorKind, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(error.kind() == kind && error.detail().contains(cause), "{error:?}");
}

/// Starts a stand-in for a node, and gives its URL. `answer` gets each request whole, and gives the body of
/// the reply, or `None` to hang up.
pub fn impostor(mut answer: impl FnMut(&str) -> Option<Value> + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            if let Some(body) = read_request(&stream).and_then(|request| answer(&request)) {
                _ = write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n{body}");
            }
        }
    });
    url(port)
}

fn read_request(stream: &TcpStream) -> Option<String> {
    let (mut reader, mut request) = (BufReader::new(stream), String::new());
    while !request.ends_with("\r\n\r\n") {
        reader.read_line(&mut request).ok().filter(|&read| read > 0)?;
    }
    let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    reader.take(length.unwrap_or(0)).read_to_string(&mut request).ok()?;
    Some(request)
}

/// The body of a real node's reply to `request`.
pub fn forward(port: u16, request: &str) -> Value {
    let (mut stream, mut reply) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    stream.write_all(request.replacen("\r\n", "\r\nconnection: close\r\n", 1).as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    serde_json::from_str(reply.split_once("\r\n\r\n").unwrap().1).unwrap()
}
