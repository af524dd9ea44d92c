//! Brings the simulation into a plain `cargo test`.

/// `fahao-sim`'s own tests run the seeds below these, so a test of the whole workspace repeats none.
#[test]
fn the_simulation_keeps_every_promise() {
    let mut busy = 0;
    for seed in 1000..1500 {
        let report = fahao_sim::simulate(seed, false);
        if let Some(violation) = &report.violation {
            panic!("{violation}\nreplay it with `cargo run -p fahao-sim -- --replay {seed}`");
        }
        busy += usize::from(report.ids >= 20 && report.faults >= 5);
    }
    // A simulation in which nothing happens would pass too.
    assert!(busy > 250, "{busy}");
}
