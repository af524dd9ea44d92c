//! Measures fahao beside its peers. `scripts/bench.sh` builds and runs it.

mod groups;
mod report;
#[cfg(feature = "full")]
mod rig;
mod timing;

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use groups::GROUPS;
use report::Table;

fn main() -> Result<()> {
    let (mut chosen, mut record) = (Vec::new(), true);
    for argument in std::env::args().skip(1) {
        match argument.as_str() {
            #[cfg(feature = "full")]
            rig::tonic::FLAG => return rig::tonic::serve(),
            #[cfg(feature = "full")]
            rig::bare::FLAG => return rig::bare::serve(),
            "--no-record" => record = false,
            "--cpu-time" => {
                timing::use_cpu_time();
                record = false;
            }
            name if GROUPS.iter().any(|group| group.0 == name) => chosen.push(argument),
            _ => bail!(
                "usage: scripts/bench.sh [--no-record] [--cpu-time] [GROUP…]\n\
                 --no-record  leave docs/performance.md alone\n\
                 --cpu-time   time loops by CPU time, for a busy machine; records nothing\n\
                 groups: {}",
                GROUPS.iter().map(|group| group.0).collect::<Vec<_>>().join(" ")
            ),
        }
    }
    let (mut table, mut failed) = (Table::default(), Vec::new());
    for &(name, run) in GROUPS {
        if !chosen.is_empty() && !chosen.iter().any(|one| one == name) {
            continue;
        }
        let began = Instant::now();
        // The test kit panics when a server is missing, which must not lose the other groups' results.
        match std::panic::catch_unwind(run).unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
            Ok(rows) => table.add(name, &rows),
            Err(error) => {
                eprintln!("{name} failed: {error:#}");
                failed.push(name);
            }
        }
        eprintln!("{name}: {:.0} s", began.elapsed().as_secs_f64());
    }
    print!("{}", table.text());
    // A partial build would drop the groups that it does not know.
    if record && cfg!(feature = "full") {
        let order: Vec<_> = GROUPS.iter().map(|group| group.0).collect();
        report::record(&repository().join("docs"), table, &order)?;
    }
    ensure!(failed.is_empty(), "not measured: {}", failed.join(", "));
    Ok(())
}

fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}
