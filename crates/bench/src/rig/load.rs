//! Load from `fahao bench` and redis-benchmark, and single calls.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Core, Process, SECRET, fahao};
use crate::report::Pace;

/// What `fahao bench` reports. It fails on a duplicate or a refused call.
#[derive(Deserialize)]
pub struct Load {
    pub seconds: f64,
    pub ids: u64,
    pub p50_us: f64,
    pub p99_us: f64,
    pub p999_us: f64,
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

impl Load {
    /// Runs `fahao bench ARGUMENTS`, which are split at spaces.
    pub fn run(port: u16, arguments: &str) -> Result<Self> {
        let mut command = fahao(Core::Load)?;
        command
            .args(["bench", "--json", "--server", &format!("127.0.0.1:{port}")])
            .args(arguments.split(' '));
        Ok(serde_json::from_str(&output_of(&mut command)?)?)
    }

    /// A short run.
    pub fn trial(port: u16, arguments: &str) -> Result<Self> {
        Self::run(port, &format!("{arguments} --seconds 0.3"))
    }

    /// Microseconds of the server's CPU time for each ID of a short run.
    pub fn cpu(server: &Process, port: u16, arguments: &str) -> Result<f64> {
        server.micros_each(|| Ok(Self::trial(port, arguments)?.ids))
    }

    pub fn micros_an_id(self) -> f64 {
        self.seconds * 1e6 / self.ids as f64
    }
}

/// `INCR` from 50 connections of the tool that most people would try.
pub fn redis_benchmark(server: &Process, port: u16, depth: usize, calls: u64) -> Result<Pace> {
    let mut command = Core::Load.command("redis-benchmark");
    command
        .args(format!("-h 127.0.0.1 -p {port} -c 50 -P {depth} -n {calls} --csv INCR sequence").split(' '));
    let mut report = String::new();
    let cpu_micros =
        server.micros_each(|| output_of(&mut command).map(|output| report = output).map(|()| calls))?;
    let rate =
        report.lines().last().and_then(|line| line.split(',').nth(1)?.trim_matches('"').parse::<f64>().ok());
    Ok(Pace { micros: 1e6 / rate.context("redis-benchmark gave no rate")?, cpu_micros })
}

/// Runs `work` while a node's metrics are read ten times a second.
pub fn scraping<T>(http_port: u16, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let ((done, until_done), mut line) = (mpsc::channel::<()>(), Line::connect(http_port)?);
    let scraper = thread::spawn(move || {
        while until_done.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
            line.get("/metrics")?;
        }
        anyhow::Ok(())
    });
    let outcome = work();
    drop(done);
    scraper.join().expect("the scraper failed").and(outcome)
}

/// A connection for one call at a time.
pub struct Line(BufReader<TcpStream>);

impl Line {
    pub fn connect(port: u16) -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", port))?;
        stream.set_read_timeout(Some(Duration::from_secs(120)))?;
        Ok(Self(BufReader::with_capacity(512, stream)))
    }

    fn read_line(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.0.read_line(&mut line)? > 0, "the server closed the connection");
        Ok(line.trim_end().into())
    }

    /// `INCR`; `None` if it is refused.
    pub fn incr(&mut self, name: &str) -> Result<Option<u64>> {
        self.send_incr(name)?;
        self.integer()
    }

    pub fn send_incr(&mut self, name: &str) -> Result<()> {
        Ok(self.0.get_mut().write_all(format!("INCR {name}\r\n").as_bytes())?)
    }

    /// The reply to an `INCR` that was sent; `None` if it is refused.
    pub fn integer(&mut self) -> Result<Option<u64>> {
        Ok(self.read_line()?.strip_prefix(':').map(str::parse).transpose()?)
    }

    /// An HTTP `GET`, which must succeed.
    pub fn get(&mut self, path: &str) -> Result<()> {
        self.body_of(path).map(drop)
    }

    /// How many commits the node has made, apart from its reports.
    pub fn commits(&mut self) -> Result<f64> {
        let metrics = self.body_of("/metrics")?;
        let count = metrics.lines().find_map(|line| line.strip_prefix("fahao_store_writes_total "));
        Ok(count.context("the node counts no commits")?.parse()?)
    }

    fn body_of(&mut self, path: &str) -> Result<String> {
        let request =
            format!("GET {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {SECRET}\r\n\r\n");
        self.0.get_mut().write_all(request.as_bytes())?;
        let (status, mut length) = (self.read_line()?, 0);
        while let Some((name, value)) = self.read_line()?.split_once(": ") {
            if name == "content-length" {
                length = value.parse()?;
            }
        }
        let mut body = String::new();
        self.0.by_ref().take(length).read_to_string(&mut body)?;
        ensure!(status.ends_with("200 OK"), "GET {path}: {body}");
        Ok(body)
    }
}
