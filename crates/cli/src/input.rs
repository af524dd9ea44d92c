//! Text as people save it: UTF-8 or UTF-16, with or without a byte order mark, and with any line ends.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;

use anyhow::{Error, Result, anyhow};

/// Room for a call of 100,000 long IDs.
const MAX_LINE_BYTES: usize = 16 << 20;

/// The lines of a file, in constant memory.
pub struct Lines {
    name: String,
    reader: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    number: u64,
    after_return: bool,
}

/// One line, without its end.
pub struct Line<'a> {
    pub text: &'a str,
    pub number: u64,
    /// Reading another may have to wait.
    pub is_last_in_hand: bool,
    file: &'a str,
}

impl Line<'_> {
    /// An error that names this line.
    pub fn error(&self, why: impl Display) -> Error {
        anyhow!("{}, line {}: {why}", self.file, self.number)
    }
}

/// `-` stands for standard input.
pub fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn name_of(path: &Path) -> String {
    if is_stdin(path) { "standard input".into() } else { path.display().to_string() }
}

pub fn open(path: &Path) -> Result<Box<dyn Read>> {
    if is_stdin(path) {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).map_err(|error| unreadable(&name_of(path), &error))?))
}

fn unreadable(name: &str, error: &io::Error) -> Error {
    anyhow!("cannot read {name}: {error}")
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(name_of(path), open(path)?)
    }

    pub fn new(name: String, mut source: impl Read + 'static) -> Result<Self> {
        let mut head = Vec::new();
        source.by_ref().take(2).read_to_end(&mut head).map_err(|error| unreadable(&name, &error))?;
        let decoded: Box<dyn Read> = match head[..] {
            [0xff, 0xfe] => Box::new(Utf16::new(source, u16::from_le_bytes)),
            [0xfe, 0xff] => Box::new(Utf16::new(source, u16::from_be_bytes)),
            _ => Box::new(Cursor::new(head).chain(source)),
        };
        let reader = BufReader::with_capacity(64 << 10, decoded);
        Ok(Self { name, reader, line: Vec::new(), number: 0, after_return: false })
    }

    pub fn next(&mut self) -> Result<Option<Line<'_>>> {
        if !self.fill().map_err(|error| unreadable(&self.name, &error))? {
            return Ok(None);
        }
        self.number += 1;
        let is_last_in_hand = matches!(self.reader.buffer(), [] | [b'\n']);
        let line = Line { text: "", number: self.number, is_last_in_hand, file: &self.name };
        if self.line.len() > MAX_LINE_BYTES {
            return Err(line.error("the line is over 16 MiB"));
        }
        match str::from_utf8(&self.line) {
            // NUL is what UTF-16 without its mark looks like.
            Ok(text) if memchr::memchr(0, &self.line).is_none() => {
                Ok(Some(Line { text: text.trim_start_matches('\u{feff}'), ..line }))
            }
            _ => Err(line.error("this is not UTF-8 text; save the file as UTF-8")),
        }
    }

    /// Reads up to the next line end, or to just past the limit. False at the end of the file.
    fn fill(&mut self) -> io::Result<bool> {
        self.line.clear();
        while self.line.len() <= MAX_LINE_BYTES {
            let bytes = self.reader.fill_buf()?;
            if bytes.is_empty() {
                return Ok(!self.line.is_empty());
            }
            if std::mem::take(&mut self.after_return) && bytes[0] == b'\n' {
                self.reader.consume(1);
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let length = end.unwrap_or(bytes.len());
            self.line.extend_from_slice(&bytes[..length]);
            self.after_return = bytes.get(length) == Some(&b'\r');
            self.reader.consume(length + usize::from(end.is_some()));
            if end.is_some() {
                break;
            }
        }
        Ok(true)
    }

    /// The whole of a small file.
    pub fn into_text(mut self) -> Result<String> {
        let mut text = String::new();
        while let Some(line) = self.next()? {
            text.extend([line.text, "\n"]);
            if text.len() > MAX_LINE_BYTES {
                return Err(line.error("the file is over 16 MiB"));
            }
        }
        Ok(text)
    }
}

/// UTF-16 read as UTF-8. It is what `>` writes in Windows PowerShell.
struct Utf16<R> {
    source: BufReader<R>,
    unit: fn([u8; 2]) -> u16,
    decoded: Cursor<String>,
}

impl<R: Read> Utf16<R> {
    fn new(source: R, unit: fn([u8; 2]) -> u16) -> Self {
        Self { source: BufReader::new(source), unit, decoded: Cursor::default() }
    }
}

impl<R: Read> Read for Utf16<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.decoded.fill_buf()?.is_empty() {
            let mut units = Vec::new();
            let is_half_a_pair = |unit: &u16| (0xd800..0xdc00).contains(unit);
            while (units.len() < 4096 || units.len() == 4096 && is_half_a_pair(&units[4095]))
                && !self.source.fill_buf()?.is_empty()
            {
                let mut pair = [0; 2];
                self.source.read_exact(&mut pair)?;
                units.push((self.unit)(pair));
            }
            self.decoded = Cursor::new(String::from_utf16(&units).map_err(io::Error::other)?);
        }
        self.decoded.read(out)
    }
}
