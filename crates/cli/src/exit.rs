//! What a command prints, and how it ends: 0 if it worked, 1 if it failed, 2 if it was called wrongly, and 3
//! if a plan has changes.

use std::fmt::{self, Display};
use std::io::{self, Write};
use std::process::ExitCode;

/// A failure that the command has already explained.
#[derive(Debug)]
pub struct Reported;

impl Display for Reported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("failed")
    }
}

/// A plan that has changes, which the command has already shown.
#[derive(Debug)]
pub struct Differs;

impl Display for Differs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("differs")
    }
}

/// A mistake in the arguments that the parser could not see.
pub fn usage(message: impl Display) -> anyhow::Error {
    clap::Error::raw(clap::error::ErrorKind::InvalidValue, format!("{message}\n")).into()
}

/// Prints a line of the result. Unlike `println!`, it does not panic on a closed pipe.
pub fn say(line: impl Display) -> anyhow::Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

/// Prints a line for the person, apart from the result.
pub fn note(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

pub fn report(outcome: anyhow::Result<()>) -> ExitCode {
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // Whoever read the output has all that they want.
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) if error.is::<Reported>() => ExitCode::FAILURE,
        Err(error) if error.is::<Differs>() => ExitCode::from(3),
        Err(error) => {
            if let Some(usage) = error.downcast_ref::<clap::Error>() {
                usage.exit();
            }
            // A message often quotes its own cause.
            let mut causes: Vec<_> = error.chain().map(ToString::to_string).collect();
            causes.dedup_by(|cause, message| message.contains(cause.as_str()));
            note(format_args!("error: {}", causes.join(": ")));
            ExitCode::FAILURE
        }
    }
}
