//! `fahao decode` on standard input.

use std::io::{BufRead, BufReader, BufWriter, Write};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::report::Row;
use crate::rig::{Core, Process, fahao};

pub fn run() -> Result<Vec<Row>> {
    let ((_, small), (time, large)) = (decode(1_000_000)?, decode(10_000_000)?);
    Ok(vec![
        Row::new("10 million IDs to JSON", time, "ns").under(1000.0),
        Row::new("memory, 1 million IDs", small, "MB"),
        Row::new("memory, 10 million IDs", large, "MB").under((small * 1.1).ceil()),
    ])
}

/// Nanoseconds an ID, and megabytes.
fn decode(count: u64) -> Result<(f64, f64)> {
    let mut command = fahao(Core::Server)?;
    command.args(["decode", "--layout", "twitter", "--json"]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let (began, mut process) = (Instant::now(), Process(command.spawn()?));
    let (input, output) = process.0.stdin.take().zip(process.0.stdout.take()).context("no pipes")?;
    let counter = std::thread::spawn(|| {
        let mut output = BufReader::with_capacity(1 << 16, output);
        std::iter::from_fn(|| output.skip_until(b'\n').ok().filter(|&length| length > 0)).count() as u64
    });
    let mut input = BufWriter::with_capacity(1 << 16, input);
    for index in 0..count {
        writeln!(input, "{}", 1_724_551_110_456_274_947 + index * 1_000_003)?;
    }
    input.flush()?;
    let memory = process.peak_megabytes()?;
    drop(input);
    let lines = counter.join().expect("the reader failed");
    ensure!(process.0.wait()?.success() && lines == count, "{lines} of {count} IDs were decoded");
    Ok((began.elapsed().as_nanos() as f64 / count as f64, memory))
}
