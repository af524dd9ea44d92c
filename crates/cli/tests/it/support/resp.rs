use std::io::{self, BufRead, Write};
use std::time::Duration;

use super::{Connection, read_line, read_text};

/// A RESP2 client. It reconnects after a failure, and never resends.
pub struct Resp(Connection);

/// A RESP2 reply.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reply {
    /// A simple or bulk string.
    Text(String),
    /// An integer.
    Integer(i64),
    /// An error.
    Error(String),
    /// An array.
    Array(Vec<Reply>),
    /// Nothing.
    Nil,
}

impl Resp {
    /// A client for a loopback port.
    pub fn new(port: u16) -> Self {
        Self(Connection::new(port))
    }

    /// How long to wait for a reply: 30 s otherwise.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.0.timeout = timeout;
        self
    }

    /// Sends one command.
    pub fn call(&mut self, command: &[&str]) -> io::Result<Reply> {
        Ok(self.pipeline(&[command])?.remove(0))
    }

    /// Sends the commands in one write, then reads their replies.
    pub fn pipeline(&mut self, commands: &[&[&str]]) -> io::Result<Vec<Reply>> {
        let mut request = String::new();
        for command in commands {
            request += &format!("*{}\r\n", command.len());
            request.extend(command.iter().map(|word| format!("${}\r\n{word}\r\n", word.len())));
        }
        self.0.exchange(|stream| {
            stream.get_mut().write_all(request.as_bytes())?;
            commands.iter().map(|_| read_reply(stream)).collect()
        })
    }
}

fn read_reply(stream: &mut impl BufRead) -> io::Result<Reply> {
    let line = read_line(stream)?;
    Ok(match line.split_at(1) {
        ("+", text) => Reply::Text(text.into()),
        ("-", text) => Reply::Error(text.into()),
        (":", number) => Reply::Integer(number.parse().unwrap()),
        ("$" | "*", "-1") => Reply::Nil,
        ("$", length) => {
            let text = read_text(stream, length.parse().unwrap())?;
            read_line(stream)?;
            Reply::Text(text)
        }
        ("*", count) => {
            Reply::Array((0..count.parse().unwrap()).map(|_| read_reply(stream)).collect::<io::Result<_>>()?)
        }
        _ => panic!("not RESP2: {line}"),
    })
}
