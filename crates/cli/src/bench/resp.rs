//! Load over the Redis protocol.

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::endpoint::Stream;
use super::load::{Connection, Run};
use super::{Bench, Protocol};

const BUFFER_BYTES: usize = 16 << 10;
const NOT_RESP: &str = "the reply is not in the Redis protocol: check --protocol and the port";

pub struct Resp {
    stream: Box<dyn Stream>,
    /// A whole pipeline, made once unless its keys change.
    output: Vec<u8>,
    input: Vec<u8>,
    used: usize,
}

fn push_command(output: &mut Vec<u8>, words: &[impl AsRef<str>]) {
    let mut digits = itoa::Buffer::new();
    for part in ["*", digits.format(words.len()), "\r\n"] {
        output.extend_from_slice(part.as_bytes());
    }
    for word in words.iter().map(AsRef::as_ref) {
        for part in ["$", digits.format(word.len()), "\r\n", word, "\r\n"] {
            output.extend_from_slice(part.as_bytes());
        }
    }
}

fn push_call(output: &mut Vec<u8>, plan: &Bench, call: u64) {
    let verb = if plan.protocol == Protocol::Incr { "INCR" } else { "NEXT" };
    let mut words = vec![verb.to_owned(), plan.name.clone()];
    if plan.count > 1 {
        words.extend(["COUNT".into(), plan.count.to_string()]);
    }
    if let Some(key) = plan.key(call) {
        words.extend(["KEY".into(), key]);
    }
    for (name, value) in plan.fields.values() {
        words.extend(["FIELD".into(), name.clone(), value.to_string()]);
    }
    push_command(output, &words);
}

impl Resp {
    /// Where the next line is in `input`, without its end. No ID holds a line break.
    async fn line(&mut self) -> Result<Range<usize>> {
        loop {
            if let Some(length) = memchr::memchr(b'\n', &self.input[self.used..]) {
                ensure!(length >= 2, NOT_RESP);
                self.used += length + 1;
                return Ok(self.used - length - 1..self.used - 2);
            }
            self.input.drain(..std::mem::take(&mut self.used));
            ensure!(self.input.len() < BUFFER_BYTES, NOT_RESP);
            let read = self.stream.read_buf(&mut self.input).await?;
            ensure!(read > 0, "the connection was closed: check --protocol, the port and TLS");
        }
    }

    async fn send(&mut self) -> Result<()> {
        self.stream.write_all(&self.output).await?;
        Ok(self.stream.flush().await?)
    }
}

impl Connection for Resp {
    async fn open(run: &Run) -> Result<Self> {
        let (stream, input) = (run.endpoint.connect().await?, Vec::with_capacity(BUFFER_BYTES));
        let mut resp = Self { stream, output: Vec::new(), input, used: 0 };
        if let Some(token) = &run.endpoint.token {
            push_command(&mut resp.output, &["AUTH", token]);
            resp.send().await?;
            let line = resp.line().await?;
            ensure!(&resp.input[line] == b"+OK", "the token was refused: check --token and the port");
            resp.output.clear();
        }
        Ok(resp)
    }

    async fn exchange(&mut self, run: &Run, calls: Range<u64>) -> Result<()> {
        let is_whole = calls.end - calls.start == u64::from(run.plan.pipeline);
        if self.output.is_empty() || run.plan.keys.is_some() || !is_whole {
            self.output.clear();
            calls.clone().for_each(|call| push_call(&mut self.output, &run.plan, call));
        }
        self.send().await?;
        for call in calls {
            let mut left = 1_u32;
            while left > 0 {
                left -= 1;
                let line = self.line().await?;
                match &self.input[line] {
                    [b':', id @ ..] => run.issued(call, id),
                    [b'$', ..] => {
                        let id = self.line().await?;
                        run.issued(call, &self.input[id]);
                    }
                    [b'*', count @ ..] => left = String::from_utf8_lossy(count).parse().context(NOT_RESP)?,
                    [b'-', cause @ ..] => run.refused(&String::from_utf8_lossy(cause))?,
                    _ => bail!(NOT_RESP),
                }
            }
        }
        Ok(())
    }
}
