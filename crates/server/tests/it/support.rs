use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

use fahao_server::{Config, Io, Server};
use serde_json::Value;
use tempfile::TempDir;

/// Generators that most tests use.
pub const GENERATORS: &str = r#"
[generators.seq]
kind = "sequence"
[generators.tiny]
kind = "sequence"
max = 3
[generators.dense]
kind = "sequence"
order = "dense"
redis_keys = ["order:*"]
[generators.invoice]
kind = "sequence"
format = "INV-{n:6}"
[generators.hidden]
kind = "sequence"
scramble = true
[generators.gene]
kind = "snowflake"
layout = "time:41 worker:6 sequence:12 gene:4"
"#;

pub struct Node {
    pub server: Server,
    pub folder: TempDir,
}

/// `toml` with a data folder, two threads and, unless it names a listener, HTTP and RESP on port 0.
pub fn config(toml: &str, folder: &TempDir) -> Config {
    let mut config = Config::parse(toml).unwrap();
    config.data_dir = folder.path().into();
    config.threads.get_or_insert(2);
    // CI runs these tests a second time, on the driver that `auto` does not pick.
    if config.io == Io::Auto && std::env::var_os("FAHAO_IO").is_some_and(|io| io == "epoll") {
        config.io = Io::Epoll;
    }
    if config.http.is_none() && config.resp.is_none() && config.grpc.is_none() {
        (config.http, config.resp) = (Some("127.0.0.1:0".into()), Some("127.0.0.1:0".into()));
    }
    config
}

impl Node {
    pub fn start(toml: &str) -> Self {
        let folder = TempDir::new().unwrap();
        Self { server: Server::start(config(toml, &folder)).unwrap(), folder }
    }

    /// With [`GENERATORS`] after `toml`.
    pub fn with(toml: &str) -> Self {
        Self::start(&format!("{toml}\n{GENERATORS}"))
    }

    pub fn http(&self) -> Wire {
        Wire::to(self.server.http_addr().unwrap())
    }

    pub fn resp(&self) -> Wire {
        Wire::to(self.server.resp_addr().unwrap())
    }

    /// One request, such as `GET /healthz`, on a new connection.
    pub fn ask(&self, line: &str) -> Answer {
        self.http().request(line, &[], "")
    }

    pub fn send(&self, line: &str, body: &str) -> Answer {
        self.http().request(line, &[], body)
    }

    /// The value of a series on `/metrics`.
    pub fn metric(&self, series: &str) -> f64 {
        let page = self.ask("GET /metrics").body;
        let value = page.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("no {series} in {page}")).parse().unwrap()
    }
}

pub fn connect(address: SocketAddr) -> TcpStream {
    let stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// A raw connection.
pub struct Wire<S = TcpStream>(pub BufReader<S>);

impl Wire {
    pub fn to(address: SocketAddr) -> Self {
        Self(BufReader::new(connect(address)))
    }
}

impl<S: Read + Write> Wire<S> {
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.0.get_mut().write_all(bytes.as_ref()).unwrap();
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.0.read_line(&mut line).unwrap();
        line.strip_suffix("\r\n").unwrap_or_else(|| panic!("the connection closed after {line:?}")).to_owned()
    }

    fn text(&mut self, len: usize) -> String {
        let mut bytes = vec![0; len];
        self.0.read_exact(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    /// All that comes until the server closes the connection.
    pub fn rest(&mut self) -> String {
        let mut rest = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut rest) {
            assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset, "the server did not close");
        }
        String::from_utf8_lossy(&rest).into_owned()
    }

    pub fn request(&mut self, line: &str, headers: &[&str], body: &str) -> Answer {
        let has_host = headers.iter().any(|header| header.starts_with("Host:"));
        let host = (!has_host).then_some("Host: 127.0.0.1");
        let headers: String =
            headers.iter().copied().chain(host).map(|header| format!("{header}\r\n")).collect();
        self.write(format!("{line} HTTP/1.1\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()));
        self.answer(!line.starts_with("HEAD"))
    }

    pub fn answer(&mut self, has_body: bool) -> Answer {
        let status = self.line()[9..12].parse().unwrap();
        let headers = std::iter::repeat_with(|| self.line()).take_while(|line| !line.is_empty()).collect();
        let mut answer = Answer { status, headers, body: String::new() };
        if let Some(len) = answer.header("content-length").filter(|_| has_body) {
            answer.body = self.text(len.parse().unwrap());
        }
        answer
    }

    /// Sends commands, separated by `;`, in one write, and reads a reply to each.
    pub fn pipeline(&mut self, commands: &str) -> Vec<String> {
        let frames: Vec<_> = commands.split(';').map(|command| frame(command.split_whitespace())).collect();
        self.write(frames.concat());
        frames.iter().map(|_| self.reply()).collect()
    }

    pub fn command(&mut self, command: &str) -> String {
        self.pipeline(command).remove(0)
    }

    /// One reply on one line, with its type's marker: `:1`, `$text`, `*[:1 :2]`, `%[$name :1]`.
    pub fn reply(&mut self) -> String {
        let line = self.line();
        let (marker, len) = (&line[..1], line[1..].parse::<usize>());
        match (marker, len) {
            ("$", Ok(len)) => format!("${}", &self.text(len + 2)[..len]),
            ("*" | "%", Ok(len)) => {
                let items: Vec<_> =
                    (0..if marker == "%" { 2 * len } else { len }).map(|_| self.reply()).collect();
                format!("{marker}[{}]", items.join(" "))
            }
            _ => line,
        }
    }
}

pub fn frame(arguments: impl IntoIterator<Item: AsRef<[u8]>>) -> Vec<u8> {
    let bulk = |bytes: &[u8]| [format!("${}\r\n", bytes.len()).as_bytes(), bytes, b"\r\n"].concat();
    let arguments: Vec<_> = arguments.into_iter().map(|argument| bulk(argument.as_ref())).collect();
    [format!("*{}\r\n", arguments.len()).into_bytes(), arguments.concat()].concat()
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<String>,
    pub body: String,
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(self.status < 300, "{self:?}");
        serde_json::from_str(&self.body).unwrap()
    }

    #[track_caller]
    pub fn ids(&self) -> Vec<String> {
        serde_json::from_value(self.json()["ids"].take()).unwrap()
    }

    /// Checks that it is that problem document, and returns its detail.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> String {
        assert_eq!(
            (self.status, self.header("content-type")),
            (status, Some("application/problem+json")),
            "{self:?}"
        );
        let problem: Value = serde_json::from_str(&self.body).unwrap();
        assert_eq!((&problem["code"], &problem["status"]), (&code.into(), &status.into()), "{self:?}");
        problem["detail"].as_str().unwrap().to_owned()
    }
}

#[track_caller]
pub fn assert_starts(text: &str, start: &str) {
    assert!(text.starts_with(start), "{text:?} does not start with {start:?}");
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}
