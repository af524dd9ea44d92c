//! `fahao serve`: a node's life as a process.

mod log;
mod reload;
mod settings;
mod signals;

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use fahao_server::{Config, LogFormat, Server};

use crate::exit::{Reported, note, say};
use reload::Watched;
use settings::Settings;
use signals::{Signal, Signals};

const EXAMPLES: &str = "\
A flag beats its variable, which beats the file. In the file, --data-dir is `data_dir`, and so on.
SIGTERM or Ctrl-C drains the node. SIGHUP rereads tokens and certificates.

Examples:
  fahao serve
  fahao serve --config fahao.toml
  fahao serve --store postgres://fahao@db/fahao --http 0.0.0.0:7070 --allow-anonymous";

/// Run a node
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Serve {
    #[command(flatten)]
    settings: Settings,
    /// Check the settings against the store and exit, binding no port and writing no record. `offline` leaves
    /// the store alone
    #[arg(long, value_name = "HOW", value_parser = ["store", "offline"])]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "store")]
    check: Option<String>,
}

impl Serve {
    pub fn run(self) -> Result<()> {
        let watched = Watched::new(&self.settings);
        let config = self.settings.load()?;
        if let Some(how) = &self.check {
            config.check()?;
            if how == "store" {
                check_store(&config)?;
            }
            let (generators, tokens) = (config.generators.len(), config.tokens.len());
            return say(format!("ok: generators {generators}, tokens {tokens}"));
        }
        let log_format = config.log_format;
        log::start(log_format).context("cannot start a thread")?;
        let outcome = serve(config, watched).map_err(|error| match log_format {
            LogFormat::Text => error,
            LogFormat::Json => {
                tracing::error!("{error:#}");
                anyhow!(Reported)
            }
        });
        // Printing the error would hang where the log does.
        if log::flush() { outcome } else { outcome.map_err(|_| anyhow!(Reported)) }
    }
}

fn check_store(config: &Config) -> Result<()> {
    // Opening would create the file.
    if config.store_url().strip_prefix("sqlite://").is_some_and(|file| !Path::new(file).exists()) {
        return Ok(());
    }
    match config.inspector().check(config.generators.clone().into_iter().collect()).wait() {
        Ok(differences) => differences.iter().for_each(|difference| note(format!("warning: {difference}"))),
        // A config is often checked where its store is out of reach, as in a build.
        Err(error) if error.is_retryable() => {
            note(format!("warning: not checked against the store: {error}"))
        }
        Err(error) => bail!(error),
    }
    Ok(())
}

fn serve(config: Config, mut watched: Watched) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    // Before anything is reserved, so that an early signal still gives it back.
    let mut signals = runtime.block_on(async { Signals::listen() }).context("cannot listen for signals")?;
    watched.follow(&config);

    let server = Server::start(config)?;
    release_freed_memory();
    tracing::info!(
        http = server.listener("http").map(tracing::field::display),
        resp = server.listener("resp").map(tracing::field::display),
        grpc = server.listener("grpc").map(tracing::field::display),
        io = %server.io(),
        version = %env!("CARGO_PKG_VERSION"),
        "ready"
    );

    loop {
        match runtime.block_on(async { tokio::time::timeout(reload::POLL, signals.next()).await }) {
            Ok(Signal::Stop) => break,
            Ok(Signal::Reload) => watched.reload(&server),
            Err(_) if watched.has_changed() => watched.reload(&server),
            Err(_) => {}
        }
    }

    tracing::info!("draining");
    let mut shutdown = runtime.spawn_blocking(move || server.shutdown());
    let outcome = runtime.block_on(async {
        loop {
            tokio::select! {
                outcome = &mut shutdown => return outcome?.context("could not give back unused numbers"),
                signal = signals.next() => if signal == Signal::Stop {
                    bail!("stopped at once by a second signal; unused numbers are skipped");
                },
            }
        }
    });
    runtime.shutdown_background();
    outcome.inspect(|()| tracing::info!("stopped"))
}

/// glibc keeps what a thread frees for that thread: over 20 MB, after a config of 10,000 generators.
fn release_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and may be called at any time.
    unsafe {
        libc::malloc_trim(0);
    }
}
