use std::io::{self, Write};
use std::time::Duration;

use serde_json::Value;

use super::{Connection, read_line, read_text};

/// A keep-alive HTTP client. It reconnects after a failure, and never resends.
pub struct Http {
    connection: Connection,
    headers: String,
}

/// An HTTP response.
#[derive(Debug)]
pub struct Response {
    /// Its status code.
    pub status: u16,
    /// Its headers, with names in lower case.
    pub headers: Vec<(String, String)>,
    /// Its body.
    pub body: String,
}

impl Response {
    /// The body, parsed.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The value of a header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }

    /// The IDs of a reply from `/v1/ids`, which must have succeeded.
    #[track_caller]
    pub fn ids(&self) -> Vec<String> {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_value(self.json()["ids"].take()).unwrap()
    }

    /// The same, as integers.
    #[track_caller]
    pub fn numbers(&self) -> Vec<u64> {
        self.ids().iter().map(|id| id.parse().unwrap()).collect()
    }
}

impl Http {
    /// A client for a loopback port.
    pub fn new(port: u16) -> Self {
        Self { connection: Connection::new(port), headers: String::new() }
    }

    /// Sends a bearer token with every request.
    pub fn token(mut self, secret: &str) -> Self {
        self.headers += &format!("Authorization: Bearer {secret}\r\n");
        self
    }

    /// How long to wait for a reply: 30 s otherwise.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.connection.timeout = timeout;
        self
    }

    /// One request, for tests in which the server may be gone.
    pub fn send(
        &mut self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &str,
    ) -> io::Result<Response> {
        let mut request = format!("{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n{}", self.headers);
        request.extend(headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
        request += &format!("Content-Length: {}\r\n\r\n{body}", body.len());
        let response = self.connection.exchange(|stream| {
            stream.get_mut().write_all(request.as_bytes())?;
            let status = read_line(stream)?.split(' ').nth(1).unwrap().parse().unwrap();
            let mut response = Response { status, headers: Vec::new(), body: String::new() };
            while let Some((name, value)) = read_line(stream)?.split_once(':') {
                response.headers.push((name.to_ascii_lowercase(), value.trim().to_owned()));
            }
            let length = response.header("content-length").filter(|_| method != "HEAD");
            response.body = read_text(stream, length.map_or(0, |length| length.parse().unwrap()))?;
            Ok(response)
        })?;
        if response.header("connection") == Some("close") {
            self.connection.stream = None;
        }
        Ok(response)
    }

    /// A `GET` that must be answered.
    #[track_caller]
    pub fn get(&mut self, path: &str) -> Response {
        self.send("GET", path, &[], "").unwrap()
    }

    /// A `POST` that must be answered.
    #[track_caller]
    pub fn post(&mut self, path: &str, body: &str) -> Response {
        self.send("POST", path, &[], body).unwrap()
    }

    /// Creates or edits a generator, which must succeed.
    #[track_caller]
    pub fn define(&mut self, name: &str, json: &str) -> Response {
        let response = self.send("PUT", &format!("/v1/generators/{name}"), &[], json).unwrap();
        assert!(response.status < 300, "{}", response.body);
        response
    }

    /// Asks for IDs. The server may refuse, or be gone.
    pub fn issue(&mut self, name: &str, count: u32) -> io::Result<Response> {
        self.send("POST", &format!("/v1/ids/{name}?count={count}"), &[], "")
    }

    /// IDs, which must be issued.
    #[track_caller]
    pub fn ids(&mut self, name: &str, count: u32) -> Vec<String> {
        self.issue(name, count).unwrap().ids()
    }

    /// Integer IDs, which must be issued.
    #[track_caller]
    pub fn numbers(&mut self, name: &str, count: u32) -> Vec<u64> {
        self.issue(name, count).unwrap().numbers()
    }
}
