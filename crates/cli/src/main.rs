//! The `fahao` command. Each subcommand is a module with its arguments and a `run`.

mod exit;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// A distributed ID generator: snowflakes, sequences and UUIDs that never repeat.
#[derive(Parser)]
#[command(name = "fahao", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Serve),
}

fn main() -> ExitCode {
    exit::report(match Cli::parse().command {
        Command::Serve(command) => command.run(),
    })
}
