//! How a command ends: 0 if it worked, 1 if it failed, 2 if it was called wrongly.

use std::fmt;
use std::io::{self, Write};
use std::process::ExitCode;

/// A failure that the command has already explained.
#[derive(Debug)]
pub struct Reported;

impl fmt::Display for Reported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("failed")
    }
}

pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if !error.is::<Reported>() {
        let _ = writeln!(io::stderr(), "error: {error:#}");
    }
    ExitCode::FAILURE
}
