//! The input, which reads the same in every pass.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};

use super::entry::Place;
use super::record::{Reader, Record};
use crate::exit::note;
use crate::input::{self, Lines};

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
            let mut reader = Reader { needs_times, holds_calls: None };
            while let Some(line) = lines.next()? {
                let place = Place::new(index, line.number);
                reader.read(line.text, place, &mut visit).map_err(|error| line.error(error))?;
            }
            if pass == 1 && reader.holds_calls.is_none() {
                note(format!("warning: {name} is empty"));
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
