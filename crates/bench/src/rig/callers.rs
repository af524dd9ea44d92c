//! What the saturating load says in each protocol. Requests are made beforehand, and replies are only counted.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

/// One connection's part.
pub trait Caller: Clone {
    /// Writes the first requests of the connection with this number.
    fn begin(&mut self, number: usize, out: &mut Vec<u8>);

    /// Takes part of the replies, and writes the next requests once all have come. Returns the calls answered.
    fn hear(&mut self, replies: &[u8], out: &mut Vec<u8>) -> Result<u64>;
}

/// Pipelines of one command of the Redis protocol.
#[derive(Clone)]
pub struct Resp {
    pipelines: Arc<[Vec<u8>]>,
    login: Option<String>,
    /// The lines in one reply, and in a pipeline's.
    lines: usize,
    depth: usize,
    next: usize,
    owed: usize,
}

fn command(words: &[&str]) -> String {
    let bulks: String = words.iter().map(|word| format!("${}\r\n{word}\r\n", word.len())).collect();
    format!("*{}\r\n{bulks}", words.len())
}

impl Resp {
    /// Each command names one of `names`, picked at random.
    pub fn new(verb: &str, names: &[impl AsRef<str>], depth: usize) -> Self {
        Self::of(&[verb], names, depth)
    }

    /// The same, for a command with more `words` before the name.
    pub fn of(words: &[&str], names: &[impl AsRef<str>], depth: usize) -> Self {
        let mut dice = fastrand::Rng::with_seed(7071);
        let mut one = |_| command(&[words, &[names[dice.usize(..names.len())].as_ref()]].concat());
        let pipelines = (0..61).map(|_| (0..depth).map(&mut one).collect::<String>().into_bytes()).collect();
        Self {
            pipelines,
            login: None,
            lines: if words[0] == "NEXT" { 2 } else { 1 },
            depth,
            next: 0,
            owed: 0,
        }
    }

    pub fn with_token(self, secret: &str) -> Self {
        Self { login: Some(command(&["AUTH", secret])), ..self }
    }

    fn ask(&mut self, out: &mut Vec<u8>) {
        self.next += 1;
        out.extend_from_slice(&self.pipelines[self.next % self.pipelines.len()]);
        self.owed += self.depth * self.lines;
    }
}

impl Caller for Resp {
    fn begin(&mut self, number: usize, out: &mut Vec<u8>) {
        out.extend(self.login.iter().flat_map(|login| login.bytes()));
        (self.next, self.owed) = (number, self.login.iter().len());
        self.ask(out);
    }

    fn hear(&mut self, replies: &[u8], out: &mut Vec<u8>) -> Result<u64> {
        // No ID here has a hyphen, and every error has.
        ensure!(memchr::memchr(b'-', replies).is_none(), "refused: {}", String::from_utf8_lossy(replies));
        self.owed -= memchr::memchr_iter(b'\n', replies).count();
        if self.owed > 0 {
            return Ok(0);
        }
        self.ask(out);
        Ok(self.depth as u64)
    }
}

/// `GET`s, one at a time.
#[derive(Clone)]
pub struct Http {
    request: Arc<[u8]>,
    /// What is still to come of a long body.
    owed: usize,
}

impl Http {
    pub fn new(path: &str, secret: Option<&str>) -> Self {
        let token = secret.map(|secret| format!("Authorization: Bearer {secret}\r\n")).unwrap_or_default();
        Self {
            request: format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n{token}\r\n").as_bytes().into(),
            owed: 0,
        }
    }
}

impl Caller for Http {
    fn begin(&mut self, _: usize, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.request);
    }

    fn hear(&mut self, reply: &[u8], out: &mut Vec<u8>) -> Result<u64> {
        if self.owed == 0 {
            ensure!(reply.starts_with(b"HTTP/1.1 200"), "refused: {}", String::from_utf8_lossy(reply));
            let after = |text: &[u8]| memchr::memmem::find(reply, text).map(|at| at + text.len());
            let (Some(length), Some(body)) = (after(b"ength: "), after(b"\r\n\r\n")) else {
                bail!("a head came in parts")
            };
            let digits = reply[length..].iter().take_while(|byte| byte.is_ascii_digit());
            self.owed = body + digits.fold(0, |sum, digit| sum * 10 + usize::from(digit - b'0'));
        }
        self.owed -= reply.len();
        if self.owed > 0 {
            return Ok(0);
        }
        out.extend_from_slice(&self.request);
        Ok(1)
    }
}

/// gRPC calls for the generator `sequence`: unary, or messages on one stream. As from a stock client, each message
/// is a frame of its own, and headers are sent in full only once.
#[derive(Clone)]
pub struct Grpc {
    is_streaming: bool,
    depth: usize,
    stream: u32,
    /// Messages and ends of calls that are still to come.
    owed: usize,
    frames: Vec<u8>,
    messages: Vec<u8>,
}

const DATA: u8 = 0;
const HEADERS: u8 = 1;
const RESET: u8 = 3;
const SETTINGS: u8 = 4;
const PING: u8 = 6;
const GOAWAY: u8 = 7;
const WINDOW_UPDATE: u8 = 8;
const END_STREAM: u8 = 1;
const ACK: u8 = 1;
const END_HEADERS: u8 = 4;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8], out: &mut Vec<u8>) {
    out.extend_from_slice(&(payload.len() as u32).to_be_bytes()[1..]);
    out.extend_from_slice(&[kind, flags]);
    out.extend_from_slice(&stream.to_be_bytes());
    out.extend_from_slice(payload);
}

impl Grpc {
    pub fn new(is_streaming: bool, depth: usize) -> Self {
        Self { is_streaming, depth, stream: 0, owed: 0, frames: Vec::new(), messages: Vec::new() }
    }

    fn open_call(&mut self, out: &mut Vec<u8>) {
        // POST and http are in HPACK's fixed table. The other four enter its growing one, from 62 down.
        if self.stream > 0 {
            self.stream += 2;
            return frame(HEADERS, END_HEADERS, self.stream, &[0x83, 0x86, 0xc1, 0xc0, 0xbf, 0xbe], out);
        }
        let path = if self.is_streaming { "/fahao.v1.Ids/NextStream" } else { "/fahao.v1.Ids/Next" };
        let text = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
        let (path, host, kind) = (text(path), text("localhost"), text("application/grpc"));
        let block =
            [&[0x83, 0x86, 0x44][..], &path, &[0x41], &host, &[0x5f], &kind, b"\x40\x02te\x08trailers"];
        self.stream = 1;
        frame(HEADERS, END_HEADERS, 1, &block.concat(), out);
    }

    fn ask(&mut self, out: &mut Vec<u8>) {
        for _ in 0..self.depth {
            if !self.is_streaming || self.stream == 0 {
                self.open_call(out);
            }
            let flags = if self.is_streaming { 0 } else { END_STREAM };
            frame(DATA, flags, self.stream, b"\0\0\0\0\x0a\x0a\x08sequence", out);
            self.owed += if self.is_streaming { 1 } else { 2 };
        }
    }
}

impl Caller for Grpc {
    fn begin(&mut self, _: usize, out: &mut Vec<u8>) {
        // Windows that a short run cannot use up. The server's own open as fast as it answers.
        let window = (1_u32 << 30).to_be_bytes();
        out.extend_from_slice(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n");
        frame(SETTINGS, 0, 0, &[&[0, 4], &window[..]].concat(), out);
        frame(WINDOW_UPDATE, 0, 0, &window, out);
        self.ask(out);
    }

    fn hear(&mut self, replies: &[u8], out: &mut Vec<u8>) -> Result<u64> {
        self.frames.extend_from_slice(replies);
        let mut rest = &self.frames[..];
        while let Some((&[a, b, c, kind, flags, ..], tail)) = rest.split_first_chunk::<9>()
            && let Some((payload, tail)) = tail.split_at_checked(u32::from_be_bytes([0, a, b, c]) as usize)
        {
            match kind {
                DATA => self.messages.extend_from_slice(payload),
                // Trailers that say only "status 0" are short.
                HEADERS if flags & END_STREAM != 0 => {
                    ensure!(!self.is_streaming && payload.len() < 32, "a call was refused");
                    self.owed -= 1;
                }
                SETTINGS if flags & ACK == 0 => frame(SETTINGS, ACK, 0, &[], out),
                PING if flags & ACK == 0 => frame(PING, ACK, 0, payload, out),
                RESET | GOAWAY => bail!("the server broke off a call: {payload:?}"),
                _ => {}
            }
            rest = tail;
        }
        self.frames.drain(..self.frames.len() - rest.len());
        let mut rest = &self.messages[..];
        while let Some(tail) = rest.get(4).and_then(|&len| rest.get(5 + usize::from(len)..)) {
            (rest, self.owed) = (tail, self.owed - 1);
        }
        self.messages.drain(..self.messages.len() - rest.len());
        if self.owed > 0 {
            return Ok(0);
        }
        self.ask(out);
        Ok(self.depth as u64)
    }
}
