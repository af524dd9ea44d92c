//! The input, which reads the same in every pass.

use std::borrow::Cow;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use fahao_core::{clean_id, parse_id};
use serde::Deserialize;
use serde_json::{Number, Value};

use super::entry::{Id, Place, Span};
use crate::input::{self, Lines};

/// One line: a bare ID, or a call.
pub struct Record<'a> {
    pub ids: &'a [Id<&'a str>],
    pub span: Option<Span>,
    pub place: Place,
}

pub struct Files(Vec<Source>);

struct Source {
    path: PathBuf,
    /// What came through a pipe.
    copy: Option<File>,
    /// Its length when first opened. What is appended later is left out.
    length: u64,
}

impl Files {
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        paths.iter().map(|path| Source::open(path)).collect::<Result<_>>().map(Self)
    }

    pub fn name(&self, place: Place) -> String {
        format!("{} line {}", input::name_of(&self.0[place.file()].path), place.line())
    }

    pub fn read(&self, pass: u32, needs_times: bool, mut visit: impl FnMut(&Record)) -> Result<()> {
        let total = self.0.iter().map(|source| source.length).sum();
        let progress =
            Rc::new(Progress { pass, total, done: 0.into(), is_shown: io::stderr().is_terminal() });
        for (index, source) in self.0.iter().enumerate() {
            let (name, before) = (input::name_of(&source.path), progress.done.get());
            let counted = Counted(source.reopen()?.take(source.length), progress.clone());
            let mut lines = Lines::new(name.clone(), counted)?;
            while let Some(line) = lines.next()? {
                let place = Place::new(index, line.number);
                read_line(line.text, place, needs_times, &mut visit).map_err(|error| line.error(error))?;
            }
            ensure!(progress.done.get() - before == source.length, "{name} shrank while it was being read");
        }
        Ok(())
    }
}

impl Source {
    fn open(path: &Path) -> Result<Self> {
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file() && !input::is_stdin(path));
        if let Some(metadata) = metadata {
            return Ok(Self { path: path.into(), copy: None, length: metadata.len() });
        }
        ensure!(!path.is_dir(), "{} is a folder: name the files in it", path.display());
        let mut pipe = input::open(path)?;
        let failed = || format!("cannot copy {} to a temporary file (see TMPDIR)", input::name_of(path));
        let mut copy = tempfile::tempfile().with_context(failed)?;
        let length = io::copy(&mut pipe, &mut copy).with_context(failed)?;
        Ok(Self { path: path.into(), copy: Some(copy), length })
    }

    fn reopen(&self) -> Result<Box<dyn Read>> {
        let Some(mut copy) = self.copy.as_ref() else { return input::open(&self.path) };
        copy.rewind()?;
        Ok(Box::new(copy.try_clone()?))
    }
}

#[derive(Deserialize)]
struct Call {
    began_us: Option<Number>,
    ended_us: Option<Number>,
    ids: Vec<Value>,
}

fn read_line(text: &str, place: Place, needs_times: bool, visit: &mut impl FnMut(&Record)) -> Result<()> {
    if let id @ Id::Number(_) = Id::new(text) {
        visit(&Record { ids: &[id], span: None, place });
        return Ok(());
    }
    let text = clean_id(text);
    // A UUID may be written in braces too.
    if !(text.starts_with('{') && text.contains(['"', ':'])) {
        if !text.is_empty() {
            visit(&Record { ids: &[read_id(text)?], span: None, place });
        }
        return Ok(());
    }
    let call: Call = serde_json::from_str(text).or_else(|error| {
        let why = error.to_string().replace(" at line 1 ", " at ");
        bail!(r#"{why}; a call is {{"began_us":1,"ended_us":2,"ids":["7"]}}, on one line"#)
    })?;
    let micros = |time: Option<Number>| time.and_then(|time| time.as_i64().or(Some(time.as_f64()? as i64)));
    let span = match (micros(call.began_us), micros(call.ended_us)) {
        _ if !needs_times || call.ids.is_empty() => None,
        (Some(began_us), Some(ended_us)) if began_us <= ended_us => Some(Span { began_us, ended_us }),
        (Some(_), Some(_)) => bail!("the call ends before it begins: time calls with a monotonic clock"),
        _ => bail!("--strict needs each call's began_us and ended_us"),
    };
    let texts = call.ids.iter().map(|id| match id {
        Value::String(text) if !clean_id(text).is_empty() => Ok(Cow::from(clean_id(text))),
        Value::Number(number) if !number.is_f64() => Ok(number.to_string().into()),
        _ => bail!("each of `ids` must be a string, or an integer of at most 64 bits"),
    });
    let texts = texts.collect::<Result<Vec<_>>>()?;
    let ids = texts.iter().map(|text| read_id(text)).collect::<Result<Vec<_>>>()?;
    visit(&Record { ids: &ids, span, place });
    Ok(())
}

/// A rounded ID would be a false duplicate, or hide a true one.
fn read_id(text: &str) -> Result<Id<&str>> {
    if text.contains('+')
        && text.contains(['E', 'e'])
        && text.replace(',', ".").parse::<f64>().is_ok()
        && let Err(rounded) = parse_id(text)
    {
        bail!(rounded);
    }
    Ok(Id::new(text))
}

/// A line on the terminal, which goes when the pass ends.
struct Progress {
    pass: u32,
    total: u64,
    done: Cell<u64>,
    is_shown: bool,
}

impl Progress {
    fn add(&self, bytes: u64) {
        let percent = |done: u64| done * 100 / self.total.max(1);
        let before = self.done.replace(self.done.get() + bytes);
        if self.is_shown && percent(before) != percent(before + bytes) {
            let _ = write!(io::stderr(), "\rpass {}: {}%", self.pass, percent(before + bytes));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_shown {
            let _ = write!(io::stderr(), "\r{:20}\r", "");
        }
    }
}

struct Counted<R>(R, Rc<Progress>);

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).inspect(|&bytes| self.1.add(bytes as u64))
    }
}
