//! A deterministic simulation of fahao's real engine.
//!
//! A seed picks a `scenario`. The director in `run` plays it in a `world` of simulated machines and keeps a
//! `history` of what callers were told, which `check` then judges.

mod check;
mod dice;
mod history;
mod run;
mod scenario;
mod world;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fahao_store::Replicas;
pub use history::{Rule, Violation};

/// In simulated time, and far beyond any scenario.
const LONGEST_RUN: Duration = Duration::from_hours(6);

/// How one seed went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The first promise that it broke.
    pub violation: Option<Violation>,
    /// How many IDs callers got.
    pub ids: u64,
    /// How many faults struck.
    pub faults: u64,
    /// Whether a node without a reserve was served by a peer.
    pub forwarded: bool,
    /// Whether the store went back.
    pub lost_writes: bool,
    /// How often a replica was promoted.
    pub promotions: u64,
    /// Whether it did what fahao does not promise to survive, so that its IDs were not judged.
    pub is_unjudged: bool,
    /// How much time it simulated, in milliseconds.
    pub simulated_ms: u64,
    /// How often the engine was polled or read a clock.
    pub steps: u64,
    /// A hash of every call and answer, and of the state that chance was left in.
    pub digest: u64,
    /// Every event, one a line, if that was asked for.
    pub trace: String,
}

/// The kinds of generator and of fault in a seed, such as `Strict` and `Pause`. Far cheaper than running it.
pub fn topics(seed: u64) -> Vec<String> {
    let scenario = scenario::Scenario::new(&dice::Dice::new(seed));
    let kinds = scenario.subjects.iter().map(|subject| format!("{:?}", subject.kind));
    let faults = scenario.faults.iter().map(|fault| format!("{fault:?}"));
    let others = [
        ("Reset", scenario.subjects.iter().any(scenario::Subject::resets)),
        ("Source", scenario.subjects.iter().any(scenario::Subject::has_source)),
        ("Backdate", scenario.subjects.iter().any(scenario::Subject::is_backdated)),
        ("LongTick", scenario.subjects.iter().any(|it| it.definition.tick.as_deref() == Some("20s"))),
        ("CounterCode", scenario.has_counter_code),
        ("Client", scenario.clients > 0),
        ("Offline", scenario.offline_start),
        ("Drift", scenario.drift > 1),
        ("Format1", scenario.format == scenario::Format::Released),
        ("NewCluster", scenario.format == scenario::Format::New),
        ("Format2", scenario.format == scenario::Format::Upgraded),
        ("Asynchronous", scenario.servers > 1 && scenario.replicas == Replicas::Unstated),
        ("All", scenario.replicas == Replicas::All),
        ("Synchronous", scenario.replicas == Replicas::Synchronous),
        ("Survivors", scenario.spares_nodes),
    ];
    kinds
        .chain(faults)
        .chain(others.iter().filter(|(_, holds)| *holds).map(|(topic, _)| topic.to_string()))
        .collect()
}

/// Runs one seed on this thread.
pub fn simulate(seed: u64, is_traced: bool) -> Report {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime without I/O needs nothing of the system").block_on(async {
        let world = world::World::new(seed, is_traced);
        let director = run::Director::new(world.clone());
        if tokio::time::timeout(LONGEST_RUN, director.run()).await.is_err() {
            world.history.lock().violate(history::Rule::Resume, "the run does not end".into());
        }
        let history = world.history.lock();
        let mut digest = DefaultHasher::new();
        history
            .calls
            .iter()
            .for_each(|call| (call.process, call.began, call.ended, call.ids.last()).hash(&mut digest));
        world.dice.any().hash(&mut digest);
        Report {
            violation: check::check(&world.scenario, &director.specs, &history).err(),
            ids: history.calls.iter().map(|call| call.ids.len() as u64).sum(),
            faults: world.faults.load(Relaxed),
            forwarded: !history.forwarded.is_empty(),
            lost_writes: history.loss.is_some(),
            promotions: history.promotions,
            is_unjudged: history.has_unseen_process,
            simulated_ms: world.now(),
            steps: world.steps.load(Relaxed),
            digest: digest.finish(),
            trace: std::mem::take(&mut world.trace.lock()),
        }
    })
}
