//! `fahao verify`. It visits the IDs in ascending order, where a duplicate stands next to its twin and an
//! inversion is a call that ended before a lower ID's call began. Nothing is hashed, so nothing is mistaken.

mod entry;
mod files;
mod record;
mod window;

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::exit::{Reported, note, say};
use entry::{Entry, Id, Place, Span, Timing};
use files::Files;
use record::Record;
use window::Window;

const EXAMPLES: &str = r#"A line is an ID (any text), or a call: {"began_us":1,"ended_us":2,"ids":["7","8"]}.
With --strict, IDs must rise within a call and down a file of bare IDs, and a call that began after another
ended must have higher IDs. They are ordered by length, then byte by byte. The exit code is 1 on any finding.

Examples:
  fahao verify old-system.txt ids.txt
  fahao next default -n 100000 | fahao verify --strict -"#;

/// How many findings of each sort are printed. All are counted.
const SHOWN: u64 = 10;

/// Check files of IDs or calls for duplicates, and for order
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Verify {
    /// The files, checked as one; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Check order too
    #[arg(long)]
    strict: bool,
    /// The memory for IDs. Files that need more are read several times
    #[arg(long, value_name = "MiB", default_value_t = 1024, value_parser = clap::value_parser!(u32).range(1..))]
    memory: u32,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        let files = Files::open(&self.files)?;
        let budget = (self.memory as usize).saturating_mul(1 << 20);
        let mut findings =
            Findings { files: &files, ids: 0, duplicates: 0, inversions: 0, shown: Vec::new() };
        match self.strict {
            true => findings.check::<Span>(budget)?,
            false => findings.check::<()>(budget)?,
        }
        let Findings { ids, duplicates, inversions, mut shown, .. } = findings;
        let inverted =
            if self.strict { format!(", {}", count(inversions, "inversion")) } else { String::new() };
        shown.push(format!("{}, {}{inverted}", count(ids, "ID"), count(duplicates, "duplicate")));
        let printed = say(shown.join("\n"));
        // The verdict stands even if nobody reads it.
        if duplicates + inversions > 0 {
            bail!(Reported);
        }
        printed
    }
}

fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

struct Findings<'a> {
    files: &'a Files,
    ids: u64,
    duplicates: u64,
    inversions: u64,
    shown: Vec<String>,
}

impl Findings<'_> {
    fn check<T: Timing>(&mut self, budget: usize) -> Result<()> {
        let (mut from, mut sweep) = (None, Sweep::<T> { previous: None, latest: None });
        for pass in 1.. {
            let mut window = Window::new(from, budget);
            let (mut last_bare, mut has_warned) = (None, pass > 1);
            self.files.read(pass, T::IS_STRICT, |record| {
                if T::IS_STRICT && pass == 1 {
                    self.check_rising(record, &mut last_bare);
                }
                for id in record.ids {
                    if !has_warned && matches!(id, Id::Text(text) if text.contains([',', ';', '\t', ' '])) {
                        has_warned = true;
                        let place = self.files.name(record.place);
                        note(format!("warning: {place} looks like several columns, but is taken as one ID"));
                    }
                    window.offer(id, record.place, T::of(record.span));
                }
            })?;
            let entries;
            (entries, from) = window.finish();
            entries.into_iter().for_each(|entry| self.visit(entry, &mut sweep));
            if from.is_none() {
                break;
            }
        }
        Ok(())
    }

    /// The order that needs no times: inside a call, and from one bare ID to the next in a file.
    fn check_rising(&mut self, record: &Record, last_bare: &mut Option<(Id, Place)>) {
        let place = record.place;
        for pair in record.ids.windows(2).filter(|pair| pair[1] < pair[0]) {
            self.inversion(|files| format!("{} comes after {} in {}", pair[1], pair[0], files.name(place)));
        }
        if let (None, [id]) = (record.span, record.ids)
            && let Some((earlier, at)) = last_bare.replace((id.owned(), place))
            && at.file() == place.file()
            && *id < earlier.as_ref()
        {
            self.inversion(|files| format!("{id} comes after {earlier} in {}", files.name(place)));
        }
    }

    fn visit<T: Timing>(&mut self, entry: Entry<T>, sweep: &mut Sweep<T>) {
        let Entry { id, place, timing } = &entry;
        self.ids += 1;
        if let Some(twin) = sweep.previous.as_ref().filter(|previous| previous.id == *id) {
            self.duplicates += 1;
            if self.duplicates <= SHOWN {
                let (first, second) = (self.files.name(twin.place), self.files.name(*place));
                self.shown.push(format!("duplicate: {id} in {first} and {second}"));
            }
        }
        if let Some(span) = timing.span() {
            match &sweep.latest {
                Some((lower, at, began_us)) if span.ended_us < *began_us && lower != id => {
                    self.inversion(|files| {
                        let (higher, at) = (files.name(*place), files.name(*at));
                        format!("{lower} in {at} was asked for after {id} in {higher} was issued")
                    });
                }
                Some((.., began_us)) if span.began_us <= *began_us => {}
                _ => sweep.latest = Some((id.clone(), *place, span.began_us)),
            }
        }
        sweep.previous = Some(entry);
    }

    fn inversion(&mut self, describe: impl FnOnce(&Files) -> String) {
        self.inversions += 1;
        if self.inversions <= SHOWN {
            self.shown.push(format!("inversion: {}", describe(self.files)));
        }
    }
}

/// What the lower IDs leave to compare the next one with.
struct Sweep<T> {
    previous: Option<Entry<T>>,
    /// The ID whose call began last, its place, and when.
    latest: Option<(Id, Place, i64)>,
}
