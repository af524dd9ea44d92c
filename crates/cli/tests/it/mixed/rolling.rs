//! Nodes change their build, and keep their data folders.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::release::{Build, format_of};
use super::{Run, SERVING};
use crate::cluster::rig::{Stream, start};
use crate::support::Node;

/// Well over the time after which a store that new nodes founded upgrades itself.
const QUIET_TIME: Duration = Duration::from_secs(8);

/// Stops each node in turn, and starts it as `build`. The others serve meanwhile.
pub fn roll(run: &mut Run, nodes: Range<usize>, build: Build) {
    for at in nodes {
        run.load.wait_for_service();
        let node = &mut run.cluster.nodes[at];
        node.stop();
        run.load.wait_for_calls(2, |other| other != at);
        build.install(node);
        start(node);
    }
}

/// With no old node left, the way back must stay open until the operator closes it.
pub fn forward_stays_in_format_1(run: &mut Run) {
    roll(run, 1..SERVING, Build::New);
    let began = Instant::now();
    while began.elapsed() < QUIET_TIME {
        run.load.wait_for_service();
        run.cluster.nodes[..SERVING].iter().for_each(|node| assert_eq!(format_of(node), 1));
    }
}

/// A killed node's worker number stays taken, so only a process that understood its data folder can have it.
///
/// The kills also leave reports of old nodes in the store, which must not hold up the upgrade.
pub fn a_crashed_folder_passes_both_ways(run: &mut Run) {
    let worker = |node: &Node| {
        let answer = run.journal.call(&mut node.http(), &Stream::SNOWFLAKE, 1, None).unwrap();
        answer.body.trim().parse::<u64>().expect(&answer.body) >> 12 & 1023
    };
    let node = &mut run.cluster.nodes[1];
    let before = worker(node);
    for build in [Build::New, Build::Old] {
        node.kill();
        build.install(node);
        start(node);
        run.load.wait_for_service();
        assert_eq!(worker(node), before, "the {build:?} build did not resume from the data folder");
    }
}
