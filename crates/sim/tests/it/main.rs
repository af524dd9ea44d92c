//! The quick set of seeds.

use fahao_sim::{Report, simulate};

fn pass(seed: u64) -> Report {
    let report = simulate(seed, false);
    if let Some(violation) = &report.violation {
        panic!("{violation}\nreplay it with `cargo run -p fahao-sim -- --replay {seed}`");
    }
    report
}

#[test]
fn the_first_seeds_keep_every_promise() {
    let reports: Vec<_> = (0..1000).map(pass).collect();
    let share = |holds: fn(&Report) -> bool| reports.iter().filter(|report| holds(report)).count();
    // A simulation in which nothing happens would pass too.
    assert!(share(|report| report.ids >= 20) > 800);
    assert!(share(|report| report.faults >= 5) > 800);
    assert!(share(|report| report.lost_writes) > 30);
    assert!(share(|report| report.forwarded) > 15);
}

#[test]
fn a_seed_replays_exactly_on_any_thread() {
    let run = || (0..40).map(|seed| simulate(seed, false)).collect::<Vec<_>>();
    let reports = run();
    assert_eq!(reports, std::thread::spawn(run).join().unwrap());
    assert!(reports.windows(2).all(|pair| pair[0].digest != pair[1].digest));
}

#[test]
fn tracing_a_seed_does_not_change_it() {
    let traced = simulate(0, true);
    assert!(traced.trace.contains("Committed cluster/identity"));
    assert_eq!(Report { trace: String::new(), ..traced }, simulate(0, false));
}
