//! Shows that the simulation can fail: takes each safety rule out of a copy of the engine, and looks for a seed
//! that notices. The copy is built once, in `target/planted`, and the environment picks the fault.

mod faults;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use faults::{CUTS, Cut, DIRECTED, TRIALS};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Sources = BTreeMap<PathBuf, Vec<u8>>;

const USAGE: &str = "\
usage: plant [CUT…] [-- OPTION…]

Tries every fault, or those with the named cuts. The options go to fahao-sim.";

/// How many seeds a fault may take to be caught.
const SEEDS: &str = "500000";

const COPY: &str = "target/planted";

const SWITCH: &str = r#"
fn planted(name: &str) -> bool {
    static CUTS: std::sync::LazyLock<String> =
        std::sync::LazyLock::new(|| std::env::var("FAHAO_PLANT").unwrap_or_default());
    CUTS.split(',').any(|cut| cut == name)
}
"#;

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn read_tree(path: PathBuf, sources: &mut Sources) -> Result<()> {
    let whole = workspace().join(&path);
    if !whole.is_dir() {
        sources.insert(path, fs::read(&whole).map_err(|error| format!("{}: {error}", whole.display()))?);
        return Ok(());
    }
    fs::read_dir(whole)?.try_for_each(|entry| read_tree(path.join(entry?.file_name()), sources))
}

fn apply(cut: &Cut, source: &str) -> Result<String> {
    let solid = |text: &str| -> (Vec<usize>, Vec<u8>) {
        text.bytes().enumerate().filter(|(_, byte)| !byte.is_ascii_whitespace()).unzip()
    };
    let ((places, text), (_, find)) = (solid(source), solid(cut.find));
    let matches: Vec<_> = (0..text.len()).filter(|at| text[*at..].starts_with(&find)).collect();
    let [at] = matches[..] else {
        let (name, file, count) = (cut.name, cut.file, matches.len());
        return Err(format!("the cut \"{name}\" matches {file} {count} times; bring it up to date").into());
    };
    let (from, to) = (places[at], places[at + find.len() - 1] + 1);
    let put =
        cut.put.replace("ON", &format!("crate::planted({:?})", cut.name)).replace('$', &source[from..to]);
    Ok([&source[..from], &put, &source[to..]].concat())
}

/// What the simulation is built from, with every cut made.
fn planted_sources() -> Result<Sources> {
    let mut sources = Sources::new();
    let paths = ["Cargo.toml", "Cargo.lock", "crates/core", "crates/store", "crates/engine", "crates/sim"];
    paths.into_iter().try_for_each(|path| read_tree(path.into(), &mut sources))?;
    // The manifest's default members are not copied.
    let manifest = sources.entry("Cargo.toml".into()).or_default();
    if let Some((before, list)) = str::from_utf8(manifest)?.split_once("default-members") {
        *manifest = [before, list.split_once(']').unwrap_or_default().1].concat().into();
    }
    for cut in CUTS {
        let source = sources.entry(Path::new("crates").join(cut.file)).or_default();
        *source = apply(cut, str::from_utf8(source)?)?.into();
    }
    for root in ["crates/store/src/lib.rs", "crates/engine/src/lib.rs"] {
        sources.entry(root.into()).or_default().extend(SWITCH.bytes());
    }
    Ok(sources)
}

fn build() -> Result<PathBuf> {
    let copy = workspace().join(COPY);
    for (path, bytes) in planted_sources()? {
        // Files that have not changed keep their times, so a second build is quick.
        let path = copy.join(path);
        if fs::read(&path).ok().as_ref() != Some(&bytes) {
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, bytes)?;
        }
    }
    let arguments = ["build", "--release", "-p", "fahao-sim", "--bin", "fahao-sim", "--target-dir", "target"];
    match Command::new(env!("CARGO")).args(arguments).current_dir(&copy).status()?.success() {
        true => Ok(copy.join("target/release/fahao-sim")),
        false => Err("the copy does not build; bring the cuts up to date".into()),
    }
}

/// The lowest seed that fails with `cuts` in force, and the promise that it breaks.
fn failure(simulator: &Path, cuts: &[&str], options: &[&str]) -> Result<Option<(u64, String)>> {
    let mut command = Command::new(simulator);
    let output =
        command.args(options).env("FAHAO_PLANT", cuts.join(",")).stderr(Stdio::inherit()).output()?;
    let parse = |line: &str| {
        let (seed, violation) = line.strip_prefix("seed ")?.split_once(" fails. ")?;
        Some((seed.parse().ok()?, violation.split_once(':')?.0.to_owned()))
    };
    match str::from_utf8(&output.stdout)?.lines().filter_map(parse).min() {
        None if !output.status.success() => Err(format!("the simulator ended with {}", output.status).into()),
        failure => Ok(failure),
    }
}

/// Whether one of the engine's tests passes with `cut` in force.
fn passes(test: &str, cut: &str) -> Result<bool> {
    let mut command = Command::new(env!("CARGO"));
    command.args([
        "test",
        "-p",
        "fahao-engine",
        "--test",
        "it",
        "--target-dir",
        "target",
        "--",
        "--exact",
        test,
    ]);
    Ok(command.current_dir(workspace().join(COPY)).env("FAHAO_PLANT", cut).output()?.status.success())
}

fn run(arguments: &[&str]) -> Result<()> {
    let (named, options) =
        arguments.split_at(arguments.iter().position(|it| *it == "--").unwrap_or(arguments.len()));
    if let Some(unknown) = named.iter().find(|name| CUTS.iter().all(|cut| cut.name != **name)) {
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
        let Some((seed, broken)) = failure(&simulator, cuts, &[&options[..], &["--about", about]].concat())?
        else {
            println!("| {rule} | `{names}` | none | |");
            missed += 1;
            continue;
        };
        if failure(&simulator, &[], &["--from", &seed.to_string(), "--seeds", "1"])?.is_some() {
            return Err(format!("seed {seed} fails with nothing planted; fix that first").into());
        }
        println!("| {rule} | `{names}` | {seed} | {broken} |");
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

    #[test]
    fn every_cut_still_fits_the_source() {
        planted_sources().unwrap();
    }

    #[test]
    fn cuts_and_trials_name_each_other() {
        let directed = DIRECTED.iter().map(|(_, cut, _)| cut);
        let tried: Vec<_> = TRIALS.iter().flat_map(|(_, cuts, _)| *cuts).chain(directed).collect();
        assert!(CUTS.iter().all(|cut| tried.contains(&&cut.name)));
        assert!(tried.iter().all(|name| CUTS.iter().any(|cut| cut.name == **name)));
    }

    #[test]
    fn a_cut_must_match_exactly_once() {
        let cut = Cut { name: "x", file: "f", find: "a < b", put: "ON || $" };
        assert_eq!(apply(&cut, "if a\n<  b {").unwrap(), "if crate::planted(\"x\") || a\n<  b {");
        assert!(apply(&cut, "a <= b").is_err());
        assert!(apply(&cut, "a < b, a < b").is_err());
    }
}
