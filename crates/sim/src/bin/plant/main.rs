//! Shows that the simulation can fail: takes each safety rule out of the engine, and looks for a seed that
//! notices. The engine is built once, in `target/planted`, and the environment picks the fault.

mod faults;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use faults::{DIRECTED, HARMLESS_TO_UNIQUENESS, TRIALS};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const USAGE: &str = "\
usage: plant [CUT…] [-- OPTION…]

Tries every fault, or those with the named cuts. The options go to fahao-sim.";

/// How many seeds a fault may take to be caught.
const SEEDS: &str = "500000";

const TARGET: &str = "target/planted";

/// The checks in `transact` back many rules up. They are cut with each, so that a caller sees the harm.
const ASSERTIONS: &str = "assertions";

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// A cargo command for the build in which rules can be taken out.
fn cargo(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.args(arguments).current_dir(workspace());
    command.env("CARGO_TARGET_DIR", TARGET).env("RUSTFLAGS", "--cfg fahao_plant");
    command
}

fn build() -> Result<PathBuf> {
    match cargo(&["build", "--release", "-p", "fahao-sim", "--bin", "fahao-sim"]).status()?.success() {
        true => Ok(workspace().join(TARGET).join("release/fahao-sim")),
        false => Err("the simulator does not build".into()),
    }
}

fn all_cuts() -> impl Iterator<Item = &'static str> {
    TRIALS.iter().flat_map(|(_, cuts, _)| *cuts).chain(DIRECTED.iter().map(|(_, cut, _)| cut)).copied()
}

/// The lowest seed that fails with `cuts` in force, and the promise that it breaks.
fn failure(simulator: &Path, cuts: &[&str], options: &[&str]) -> Result<Option<(u64, String)>> {
    let mut command = Command::new(simulator);
    let output = command
        .args(options)
        .env("FAHAO_PLANT", [cuts, &[ASSERTIONS]].concat().join(","))
        .stderr(Stdio::inherit())
        .output()?;
    let parse = |line: &str| {
        let (seed, violation) = line.strip_prefix("seed ")?.split_once(" fails. ")?;
        Some((seed.parse().ok()?, violation.split_once(':')?.0.to_owned()))
    };
    match str::from_utf8(&output.stdout)?.lines().filter_map(parse).min() {
        None if !output.status.success() => Err(format!("the simulator ended with {}", output.status).into()),
        failure => Ok(failure),
    }
}

/// The lowest seed that fails with `cuts` in force and passes without them, and the promise that it breaks.
fn catch(simulator: &Path, cuts: &[&str], options: &[&str]) -> Result<Option<(u64, String)>> {
    // The simulator takes the last of a flag that is given twice.
    let number = |flag| {
        let given = options.windows(2).rfind(|it| it[0] == flag);
        given.map_or(Ok(0), |it| it[1].parse::<u64>()).map_err(|_| format!("{flag} takes a number"))
    };
    let mut from = number("--from")?;
    let end = from.saturating_add(number("--seeds")?);
    let search = |cuts, from: u64, seeds: u64| {
        let (from, seeds) = (from.to_string(), seeds.to_string());
        failure(simulator, cuts, &[options, &["--from", &from, "--seeds", &seeds]].concat())
    };
    while from < end {
        let Some((seed, broken)) = search(cuts, from, end - from)? else { break };
        let Some((_, anyway)) = search(&[], seed, 1)? else { return Ok(Some((seed, broken))) };
        if anyway == "Unique" {
            return Err(format!("seed {seed} repeats an ID with nothing planted; fix that first").into());
        }
        eprintln!("seed {seed} fails `{anyway}` with nothing planted, so it shows nothing of this rule");
        from = seed + 1;
    }
    Ok(None)
}

/// Whether one of the engine's tests passes with `cut` in force.
fn passes(test: &str, cut: &str) -> Result<bool> {
    let mut command = cargo(&["test", "-p", "fahao-engine", "--test", "it", "--", "--exact", test]);
    let output = command.env("FAHAO_PLANT", format!("{cut},{ASSERTIONS}")).output()?;
    match str::from_utf8(&output.stdout)?.contains("running 1 test") {
        true => Ok(output.status.success()),
        false => Err(format!("the engine has no test {test}, or it does not build").into()),
    }
}

fn run(arguments: &[&str]) -> Result<()> {
    let (named, options) =
        arguments.split_at(arguments.iter().position(|it| *it == "--").unwrap_or(arguments.len()));
    if let Some(unknown) = named.iter().find(|name| all_cuts().all(|cut| cut != **name)) {
        return Err(format!("there is no cut named {unknown}\n\n{USAGE}").into());
    }
    let (simulator, options) =
        (build()?, [&["--seeds", SEEDS], options.get(1..).unwrap_or_default()].concat());
    println!("| rule removed | cuts | seed | breaks |\n|---|---|---|---|");
    let mut missed = 0;
    for (rule, cuts, about) in
        TRIALS.iter().filter(|(_, cuts, _)| named.is_empty() || cuts.iter().any(|it| named.contains(it)))
    {
        let names = cuts.join("`, `");
        let Some((seed, broken)) = catch(&simulator, cuts, &[&options[..], &["--about", about]].concat())?
        else {
            println!("| {rule} | `{names}` | none | |");
            missed += 1;
            continue;
        };
        println!("| {rule} | `{names}` | {seed} | {broken} |");
        if broken == "Unique" && cuts.iter().all(|cut| HARMLESS_TO_UNIQUENESS.contains(cut)) {
            return Err(format!("`{names}` repeats an ID, so it belongs in the engine's `protocol`").into());
        }
    }
    for (rule, cut, test) in DIRECTED.iter().filter(|(_, cut, _)| named.is_empty() || named.contains(cut)) {
        if !passes(test, "")? {
            return Err(format!("{test} fails with nothing planted; fix that first").into());
        }
        let is_missed = passes(test, cut)?;
        missed += usize::from(is_missed);
        println!("| {rule} | `{cut}` | none | {} |", if is_missed { "" } else { "Its own test" });
    }
    if missed == 0 { Ok(()) } else { Err(format!("{missed} planted faults were not caught").into()) }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let ended = run(&arguments.iter().map(String::as_str).collect::<Vec<_>>());
    ended.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The name of every `rule!` under `path`, with the file that it is in.
    fn rules(path: &Path) -> Vec<(String, PathBuf)> {
        if path.is_dir() {
            return path.read_dir().unwrap().flat_map(|entry| rules(&entry.unwrap().path())).collect();
        }
        let source = std::fs::read_to_string(path).unwrap();
        let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let names = code
            .split("rule!(")
            .skip(1)
            .filter_map(|rest| rest.trim_start().strip_prefix('"')?.split_once('"'));
        names.map(|(name, _)| (name.to_owned(), path.to_owned())).collect()
    }

    fn engine_rules() -> Vec<(String, PathBuf)> {
        rules(&workspace().join("crates/engine/src"))
    }

    #[test]
    fn rules_and_trials_name_each_other() {
        let marked: Vec<_> = engine_rules().into_iter().map(|(name, _)| name).collect();
        for name in marked.iter().filter(|name| *name != ASSERTIONS) {
            assert!(all_cuts().any(|cut| cut == name), "no trial takes out {name}");
        }
        // The one rule that is the store's own is cut in the simulated store.
        for cut in all_cuts().filter(|cut| *cut != "compare") {
            assert!(marked.iter().any(|name| name == cut), "the engine has no rule {cut}");
        }
    }

    #[test]
    fn every_rule_that_uniqueness_rests_on_is_in_the_protocol_or_transact_or_the_dispenser() {
        for (name, file) in engine_rules() {
            let file = file.to_str().unwrap();
            let is_core =
                ["/protocol/", "/transact.rs", "/dispenser.rs"].iter().any(|place| file.contains(place));
            assert!(is_core || HARMLESS_TO_UNIQUENESS.contains(&name.as_str()), "{name} is in {file}");
        }
    }
}
