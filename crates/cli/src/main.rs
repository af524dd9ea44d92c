//! The `fahao` command. Each subcommand is a type with its arguments and a `run`.

mod bench;
mod client;
mod decode;
mod exit;
mod import;
mod input;
mod keys;
mod layout;
mod manage;
mod next;
mod progress;
mod serve;
mod table;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

const EXAMPLES: &str = "\
The exit code is 0 if the command worked, 1 if it failed, and 2 if it was called wrongly.

Examples:
  fahao serve
  fahao next default
  fahao create orders --kind sequence --start 1000
  fahao help decode";

/// A distributed ID generator: snowflakes, sequences and UUIDs that never repeat
#[derive(Parser)]
#[command(name = "fahao", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[allow(clippy::large_enum_variant, reason = "there is one, made once")]
enum Command {
    Serve(serve::Serve),
    Next(next::Next),
    Decode(decode::Decode),
    Explain(layout::Explain),
    Range(layout::Range),
    Compose(layout::Compose),
    Verify(verify::Verify),
    Create(manage::Create),
    Edit(manage::Edit),
    Apply(manage::Apply),
    List(manage::List),
    Show(manage::Show),
    Keys(keys::Keys),
    Advance(manage::Advance),
    Delete(manage::Delete),
    ExportKey(manage::ExportKey),
    Status(manage::Status),
    Import(import::Import),
    Detach(manage::Detach),
    Recover(manage::Recover),
    Upgrade(manage::Upgrade),
    Excuse(manage::Excuse),
    Move(manage::Move),
    Split(manage::Split),
    Bench(bench::Bench),
    /// Print a shell's completion script
    #[command(after_help = "Examples:\n  fahao completions bash > fahao.bash")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
    resolve_without_plugins();
    exit::report(match Cli::parse().command {
        Command::Serve(command) => command.run(),
        Command::Next(command) => command.run(),
        Command::Decode(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Range(command) => command.run(),
        Command::Compose(command) => command.run(),
        Command::Verify(command) => command.run(),
        Command::Create(command) => command.run(),
        Command::Edit(command) => command.run(),
        Command::Apply(command) => command.run(),
        Command::ExportKey(command) => command.run(),
        Command::List(command) => command.run(),
        Command::Show(command) => command.run(),
        Command::Keys(command) => command.run(),
        Command::Advance(command) => command.run(),
        Command::Delete(command) => command.run(),
        Command::Status(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Detach(command) => command.run(),
        Command::Recover(command) => command.run(),
        Command::Upgrade(command) => command.run(),
        Command::Excuse(command) => command.run(),
        Command::Move(command) => command.run(),
        Command::Split(command) => command.run(),
        Command::Bench(command) => command.run(),
        Command::Completions { shell } => complete(shell),
    })
}

/// A static glibc would load the plugins that `/etc/nsswitch.conf` names, and can crash in one that was built for
/// another version. The hosts file and DNS are built in.
#[cfg(all(target_os = "linux", target_env = "gnu", target_feature = "crt-static"))]
fn resolve_without_plugins() {
    use std::ffi::{c_char, c_int};
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    // SAFETY: both are C strings, and no other thread has started.
    unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
}

fn complete(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics on a closed pipe, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "fahao", &mut script);
    Ok(io::stdout().write_all(&script)?)
}
