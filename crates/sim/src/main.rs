//! Runs many seeds, or replays one.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::num::NonZero;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use fahao_sim::{Report, simulate, topics};
use parking_lot::Mutex;

/// With the system's allocator, a sixth of a run goes to allocating.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "\
usage: fahao-sim [--seeds COUNT] [--from SEED] [--about TOPICS] [--threads COUNT] [--failures COUNT]
       fahao-sim --replay SEED

  --seeds     how many seeds to run (10000)
  --from      the first of them (0)
  --about     skip the seeds that lack any of these kinds and faults, such as Strict,Pause
  --threads   how many to run at once (one for each core)
  --failures  how many failing seeds to stop after (1)
  --replay    run one seed, and print every event";

const PROGRESS_EVERY: Duration = Duration::from_secs(10);
const MAX_THREADS: u64 = 1024;

struct Settings {
    seeds: u64,
    from: u64,
    threads: u64,
    failures: u64,
    about: Vec<String>,
    is_traced: bool,
}

impl Settings {
    fn parse(mut arguments: impl Iterator<Item = String>) -> Result<Self, String> {
        let threads = thread::available_parallelism().map_or(1, NonZero::get) as u64;
        let mut settings =
            Self { seeds: 10_000, from: 0, threads, failures: 1, about: Vec::new(), is_traced: false };
        while let Some(flag) = arguments.next() {
            let (setting, allowed) = match flag.as_str() {
                "--seeds" => (&mut settings.seeds, 1..=u64::MAX),
                "--from" | "--replay" => (&mut settings.from, 0..=u64::MAX),
                "--about" => {
                    settings.about = parse_topics(&arguments.next().unwrap_or_default())?;
                    continue;
                }
                "--threads" => (&mut settings.threads, 1..=MAX_THREADS),
                "--failures" => (&mut settings.failures, 1..=u64::MAX),
                _ => return Err(format!("there is no option {flag}")),
            };
            let value = arguments.next().and_then(|value| value.parse().ok());
            *setting = (value.filter(|value| allowed.contains(value))).ok_or_else(|| {
                format!("{flag} takes a number from {} to {}", allowed.start(), allowed.end())
            })?;
            settings.is_traced |= flag == "--replay";
        }
        Ok(if settings.is_traced { Self { seeds: 1, ..settings } } else { settings })
    }
}

fn parse_topics(text: &str) -> Result<Vec<String>, String> {
    let known: BTreeSet<_> = (0..2000).flat_map(topics).collect();
    let unknown = |topic| format!("there is no topic \"{topic}\"; choose among {known:?}");
    text.split(',').map(|topic| known.get(topic.trim()).cloned().ok_or_else(|| unknown(topic))).collect()
}

#[derive(Default)]
struct Totals {
    seeds: u64,
    failures: u64,
    ids: u64,
    faults: u64,
    losses: u64,
    promotions: u64,
    unjudged: u64,
    simulated_ms: u64,
    shown_after: Duration,
}

impl Totals {
    fn add(&mut self, report: &Report) {
        self.seeds += 1;
        self.failures += u64::from(report.violation.is_some());
        self.ids += report.ids;
        self.faults += report.faults;
        self.losses += u64::from(report.lost_writes);
        self.promotions += report.promotions;
        self.unjudged += u64::from(report.is_unjudged);
        self.simulated_ms += report.simulated_ms;
    }

    fn line(&self, took: Duration) -> String {
        let Self { seeds, failures, ids, faults, losses, promotions, unjudged, .. } = self;
        let (hours, took) = (self.simulated_ms as f64 / 3.6e6, took.as_secs_f64());
        format!(
            "{seeds} seeds, {failures} failed, {unjudged} not judged: {ids} IDs, {faults} faults, {losses} store losses, \
             {promotions} promotions, \
             {hours:.1} simulated hours in {took:.1} s"
        )
    }
}

fn main() -> ExitCode {
    if std::env::args().any(|argument| argument == "--help" || argument == "-h") {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    let settings = match Settings::parse(std::env::args().skip(1)) {
        Ok(settings) => settings,
        Err(error) => {
            eprintln!("{error}\n\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    let (began, taken, totals) = (Instant::now(), AtomicU64::new(0), Mutex::new(Totals::default()));
    let work = || {
        while let Some(index) = Some(taken.fetch_add(1, Relaxed)).filter(|index| *index < settings.seeds) {
            let seed = settings.from.wrapping_add(index);
            let has = if settings.about.is_empty() { Vec::new() } else { topics(seed) };
            if !settings.about.iter().all(|topic| has.contains(topic)) {
                continue;
            }
            let report = simulate(seed, settings.is_traced);
            // A reader such as `head` may have gone.
            let _ = io::stdout().write_all(report.trace.as_bytes());
            let mut totals = totals.lock();
            totals.add(&report);
            if let Some(violation) = report.violation {
                let _ = writeln!(io::stdout(), "seed {seed} fails. {violation}");
            }
            if totals.failures >= settings.failures {
                return;
            }
            if began.elapsed() > totals.shown_after + PROGRESS_EVERY {
                totals.shown_after = began.elapsed();
                eprintln!("{}", totals.line(began.elapsed()));
            }
        }
    };
    thread::scope(|scope| (0..settings.threads).for_each(|_| drop(scope.spawn(work))));
    let totals = totals.into_inner();
    let _ = writeln!(io::stdout(), "{}", totals.line(began.elapsed()));
    if totals.failures == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
