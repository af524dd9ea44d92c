//! `fahao decode`.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail};
use fahao_core::{
    Decoded, Error, ErrorKind, Layout, check_name, clean_id, decode_ulid, decode_uuid, format_time, parse_id,
    plausible_presets,
};
use fahao_wire::client::Call;

use crate::client::{Client, Remote};
use crate::exit::{Reported, note, usage};
use crate::input::Lines;
use crate::layout::Offline;

const USAGE: &str = "\
fahao decode NAME [ID]...                      ask the server
       fahao decode --layout PRESET|FIELDS [ID]...    offline
       fahao decode [ID]...                           offline: a UUID, a ULID, or every plausible preset";

const EXAMPLES: &str = "\
With no ID, it reads them from standard input, one a line. A bad one is reported with its line, the rest
are still decoded, and the exit code is 1.

Examples:
  fahao decode default 1724551114655502435
  fahao decode --layout twitter --json < ids.txt
  fahao decode --layout 'time:41 worker:10 sequence:12' --epoch 2020-01-01 512345678901234567
  fahao decode 01ARZ3NDEKTSV4RRFFQ69G5FAV";

const OUTPUT_BYTES: usize = 64 << 10;

/// Show the time and fields inside IDs
#[derive(clap::Args)]
#[command(override_usage = USAGE, after_help = EXAMPLES)]
pub struct Decode {
    /// A generator's name if the server is to be asked, then the IDs
    #[arg(value_name = "NAME|ID", allow_negative_numbers = true)]
    words: Vec<String>,
    #[command(flatten)]
    offline: Offline,
    /// Print JSON Lines, as the HTTP route does
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

enum Decoder {
    Layout(Layout),
    Random(fn(&str) -> fahao::Result<Decoded>),
    Guess { now_ms: i64 },
    Server { client: Box<Client>, name: String },
}

impl Decode {
    pub fn run(mut self) -> Result<()> {
        let now_ms = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let decoder = match self.offline.layout.as_deref() {
            Some("uuid" | "uuidv7") => Decoder::Random(decode_uuid),
            Some("ulid") => Decoder::Random(decode_ulid),
            _ => match self.offline.parse()? {
                Some(layout) => Decoder::Layout(layout),
                None if begins_with_name(&self.words, now_ms) => {
                    Decoder::Server { client: Box::new(self.remote.client()?), name: self.words.remove(0) }
                }
                None => Decoder::Guess { now_ms },
            },
        };
        let mut job = Job { decoder, json: self.json, out: Vec::new(), tried: 0, bad: 0 };
        let outcome = match self.words.is_empty() {
            true => job.read_stdin(),
            false => self.words.iter().try_for_each(|id| job.decode(id, Into::into)),
        };
        let outcome = outcome.and(job.flush());
        if job.bad > 0 && outcome.as_ref().err().is_none_or(crate::exit::is_closed_pipe) {
            bail!(Reported);
        }
        outcome
    }
}

/// A name may be all digits, so a number that makes no sense as an ID, and has IDs after it, is a name.
fn begins_with_name(words: &[String], now_ms: i64) -> bool {
    let Some(first) = words.first().filter(|first| check_name(first).is_ok()) else { return false };
    match parse_id(first) {
        Ok(id) => words.len() > 1 && !first.starts_with('-') && plausible_presets(id, now_ms).is_empty(),
        Err(_) => decode_uuid(first).is_err() && decode_ulid(first).is_err(),
    }
}

struct Job {
    decoder: Decoder,
    json: bool,
    out: Vec<u8>,
    tried: u64,
    bad: u64,
}

impl Job {
    fn read_stdin(&mut self) -> Result<()> {
        if io::stdin().is_terminal() {
            note("Paste IDs, one a line. Ctrl-D ends.");
        }
        let mut lines = Lines::open(Path::new("-"))?;
        while let Some(line) = lines.next()? {
            if !clean_id(line.text).is_empty() {
                self.decode(line.text, |error| line.error(error))?;
            }
            if line.is_last_in_hand || self.out.len() >= OUTPUT_BYTES {
                self.flush()?;
            }
        }
        match &self.decoder {
            Decoder::Server { name, .. } if self.tried == 0 => Err(usage(format!(
                "`{name}` is no integer, UUID or ULID, so it was taken for a generator's name, and no ID came \
                 after it. Write `fahao decode NAME ID`"
            ))),
            _ => Ok(()),
        }
    }

    /// A bad ID is reported and passed over. Any other failure ends the job.
    fn decode(&mut self, text: &str, locate: impl FnOnce(Error) -> anyhow::Error) -> Result<()> {
        self.tried += 1;
        let Err(error) = self.decoder.write(clean_id(text), self.json, &mut self.out) else { return Ok(()) };
        let error: Error = error.downcast()?;
        if error.kind() != ErrorKind::InvalidRequest {
            bail!(error);
        }
        self.bad += 1;
        self.flush()?;
        note(format_args!("error: {}", locate(error)));
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let written = io::stdout().write_all(&self.out);
        self.out.clear();
        Ok(written?)
    }
}

impl Decoder {
    fn write(&self, id: &str, json: bool, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Layout(layout) => write(&layout.decode_text(id)?, None, json, out),
            Self::Random(decode) => write(&decode(id)?, None, json, out),
            Self::Guess { .. } if id.len() == 26 => write(&decode_ulid(id)?, None, json, out),
            Self::Guess { .. } if (32..=38).contains(&id.len()) => write(&decode_uuid(id)?, None, json, out),
            Self::Guess { now_ms } => {
                let readings = plausible_presets(parse_id(id)?, *now_ms);
                if readings.is_empty() {
                    bail!(Error::invalid(format!(
                        "no preset gives {id} a plausible time: name its generator, or its --layout and --epoch"
                    )));
                }
                readings.iter().for_each(|(preset, decoded)| write(decoded, Some(preset), json, out));
            }
            Self::Server { client, name } => {
                let mut call = Call::decode(name, id);
                call.path.push_str("?holder=true");
                let reply = client.call(&call)?;
                let fahao_wire::Decoded { id, time, n, period, fields, holder, .. } = reply.parse()?;
                if json {
                    out.extend_from_slice(reply.body.trim_end().as_bytes());
                } else {
                    let counter = [("period", period), ("n", n.map(|n| n.to_string()))].into_iter();
                    let counter = counter.filter_map(|(name, value)| Some((name.to_owned(), value?)));
                    let fields = fields.0.into_iter().map(|(name, value)| (name, value.to_string()));
                    let holder = holder.map(|holder| ("holder".to_owned(), format!("{holder:?}")));
                    write_text(&id, time, counter.chain(fields).chain(holder), out);
                }
                out.push(b'\n');
            }
        }
        Ok(())
    }
}

fn write(decoded: &Decoded, preset: Option<&str>, json: bool, out: &mut Vec<u8>) {
    if json {
        decoded.write_json(out);
        if let Some(preset) = preset {
            out.pop();
            let _ = write!(out, r#","layout":"{preset}"}}"#);
        }
    } else {
        write_text(&decoded.id(), decoded.unix_ms().map(format_time), decoded.fields(), out);
        if let Some(preset) = preset {
            let _ = write!(out, " layout={preset}");
        }
    }
    out.push(b'\n');
}

fn write_text(
    id: &str,
    time: Option<String>,
    fields: impl Iterator<Item = (impl AsRef<str>, impl fmt::Display)>,
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(id.as_bytes());
    if let Some(time) = time {
        out.push(b' ');
        out.extend_from_slice(time.as_bytes());
    }
    for (name, value) in fields {
        out.push(b' ');
        out.extend_from_slice(name.as_ref().as_bytes());
        let _ = write!(out, "={value}");
    }
}
