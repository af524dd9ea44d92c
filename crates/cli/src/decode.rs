//! `fahao decode`.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, bail};
use fahao_core::{
    Decoded, Error, ErrorKind, Layout, check_name, clean_id, decode_by_shape, decode_ksuid, decode_object_id,
    decode_type_id, decode_ulid, decode_uuid, format_time, parse_id, plausible_presets,
};
use fahao_wire::client::{Call, escape};
use fahao_wire::{Identified, Match};

use crate::client::{Client, Remote};
use crate::exit::{Reported, note, usage};
use crate::input::Lines;
use crate::layout::Offline;

const USAGE: &str = "\
fahao decode NAME [ID]...                      ask the server
       fahao decode --layout PRESET|FIELDS [ID]...    offline
       fahao decode [ID]...                           offline: by its shape, or every plausible preset
       fahao decode --which [ID]...                   ask which of the server's generators could have made it";

const EXAMPLES: &str = "\
By its shape it knows a UUID, ULID, TypeID, ObjectId or KSUID.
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
    /// Take every word as an ID, and ask which generators could have made it
    #[arg(long, conflicts_with = "layout")]
    which: bool,
    /// Print JSON Lines, as the HTTP route does
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    remote: Remote,
}

enum Decoder {
    Layout(Layout),
    Random(fn(&str) -> fahao::Result<Decoded>),
    Guess {
        now_ms: i64,
    },
    Server {
        client: Box<Client>,
        name: String,
    },
    /// Asks which generators could have made it. If none could, it guesses.
    Which {
        client: Box<Client>,
        now_ms: i64,
    },
}

impl Decode {
    pub fn run(mut self) -> Result<()> {
        let now_ms = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64;
        let decoder = match self.offline.layout.as_deref() {
            Some("uuid" | "uuidv7") => Decoder::Random(decode_uuid),
            Some("ulid") => Decoder::Random(decode_ulid),
            Some("typeid") => Decoder::Random(decode_type_id),
            Some("objectid") => Decoder::Random(decode_object_id),
            Some("ksuid") => Decoder::Random(decode_ksuid),
            _ if self.which => Decoder::Which { client: Box::new(self.remote.client()?), now_ms },
            _ => match self.offline.parse()? {
                Some(layout) => Decoder::Layout(layout),
                None if begins_with_name(&self.words, now_ms) => {
                    let client = Box::new(self.remote.client()?);
                    match &self.words[..] {
                        [word] if self.remote.server.is_some() && is_serial(&client, word) => {
                            Decoder::Which { client, now_ms }
                        }
                        _ => Decoder::Server { client, name: self.words.remove(0) },
                    }
                }
                None if self.remote.server.is_some() => {
                    Decoder::Which { client: Box::new(self.remote.client()?), now_ms }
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
        // Names can look like the IDs that are mostly letters, so those count as IDs only if all the words do.
        Err(_) if decode_uuid(first).is_ok() || decode_ulid(first).is_ok() => false,
        Err(_) => !words.iter().all(|word| decode_by_shape(word).is_some_and(|decoded| decoded.is_ok())),
    }
}

/// Whether a word that could be a name is no generator's, and some generator could have made it.
fn is_serial(client: &Client, word: &str) -> bool {
    let is_unknown = |error: anyhow::Error| {
        error.downcast_ref::<Error>().is_some_and(|it| it.kind() == ErrorKind::NotFound)
    };
    client.call(&Call::decode(word, "0")).is_err_and(is_unknown)
        && makers(client, word).is_ok_and(|it| !it.is_empty())
}

fn makers(client: &Client, id: &str) -> Result<Vec<Match>> {
    Ok(client.get(&format!("/v1/decode/{}", escape(id)))?.parse::<Identified>()?.matches)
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
            Self::Guess { .. } if let Some(decoded) = decode_by_shape(id) => {
                write(&decoded?, None, json, out)
            }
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
                let decoded = reply.parse()?;
                if json {
                    out.extend_from_slice(reply.body.trim_end().as_bytes());
                } else {
                    write_answer(decoded, out);
                }
                out.push(b'\n');
            }
            Self::Which { client, now_ms } => {
                let matches = makers(client, id)?;
                if matches.is_empty() {
                    let none = format!("no generator that you may decode could have made {id:?}");
                    return Self::Guess { now_ms: *now_ms }
                        .write(id, json, out)
                        .map_err(|_| Error::invalid(none).into());
                }
                for found in matches {
                    if json {
                        serde_json::to_writer(&mut *out, &found)?;
                    } else {
                        write_answer(found.decoded, out);
                        write!(out, " generator={}", found.name)?;
                    }
                    out.push(b'\n');
                }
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
        write_warning(decoded.warning(), out);
        if let Some(preset) = preset {
            let _ = write!(out, " layout={preset}");
        }
    }
    out.push(b'\n');
}

fn write_answer(decoded: fahao_wire::Decoded, out: &mut Vec<u8>) {
    let fahao_wire::Decoded { id, time, n, period, key, warning, fields, holder, .. } = decoded;
    let counter = [("period", period), ("key", key), ("n", n.map(|n| n.to_string()))].into_iter();
    let counter = counter.filter_map(|(name, value)| Some((name.to_owned(), value?)));
    let fields = fields.0.into_iter().map(|(name, value)| (name, value.to_string()));
    let holder = holder.map(|holder| ("holder".to_owned(), format!("{holder:?}")));
    write_text(&id, time, counter.chain(fields).chain(holder), out);
    write_warning(warning.as_deref(), out);
}

fn write_warning(warning: Option<&str>, out: &mut Vec<u8>) {
    if let Some(warning) = warning {
        let _ = write!(out, " warning={warning:?}");
    }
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
