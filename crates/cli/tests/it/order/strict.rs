use std::sync::Arc;
use std::thread;
use std::time::Instant;

use super::PACE;
use crate::cluster::rig::{Cluster, Journal, Load, Stream, start};
use crate::support::wait_until;

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill,
    Stop,
    /// Past the lease.
    Pause,
    /// From the store, but not from callers or the other nodes.
    CutOff,
}

/// The owner fails in every way: with two rivals for its place, then with only one, so from A to B to A.
pub fn owners_fail(cluster: &mut Cluster, journal: &Arc<Journal>) {
    use Fault::*;
    let load = Load::start(
        &cluster.nodes,
        &[Stream::STRICT, Stream::STRICT, Stream::KEYED, Stream::TSO],
        journal,
        PACE,
    );
    for fault in [Kill, Pause, Stop] {
        depose(cluster, journal, &load, 3, fault);
    }
    cluster.nodes[2].stop();
    for fault in [Pause, Pause, Kill, Kill, Stop, Stop, Pause, Stop, Pause, Kill, Stop, Pause, Stop, CutOff] {
        depose(cluster, journal, &load, 2, fault);
    }
    load.wait_for_calls(2, |at| at < 2);
    load.finish();
}

/// Fails the owner among the first `size` nodes until another has served, then brings it back.
fn depose(cluster: &mut Cluster, journal: &Journal, load: &Load, size: usize, fault: Fault) {
    load.wait_for_calls(3, |at| at < size);
    let owner = find_owner(cluster, (0..size).collect());
    match fault {
        Fault::Kill => cluster.nodes[owner].kill(),
        Fault::Stop => cluster.nodes[owner].stop(),
        Fault::Pause => cluster.pause_alone(owner),
        Fault::CutOff => cluster.links[owner].black_hole(),
    }
    let began = Instant::now();
    find_owner(cluster, (0..size).filter(|&at| at != owner).collect());
    println!("{fault:?}: a new owner within {:.1?}", began.elapsed());
    load.wait_for_calls(3, |at| at < size && at != owner);

    // These calls begin after the successor's have ended, and wait for a node that still holds lower numbers.
    let node = &cluster.nodes[owner];
    thread::scope(|scope| {
        for stream in [&Stream::STRICT, &Stream::KEYED, &Stream::TSO].repeat(2) {
            scope.spawn(move || journal.call(&mut node.http(), stream, 1, None));
        }
        thread::sleep(5 * PACE);
        match fault {
            Fault::Pause => node.resume(),
            Fault::CutOff => cluster.links[owner].heal(),
            Fault::Kill | Fault::Stop => {}
        }
    });
    if matches!(fault, Fault::Kill | Fault::Stop) {
        start(&mut cluster.nodes[owner]);
    }
}

/// Waits until exactly one of the candidates says that it is the owner.
fn find_owner(cluster: &Cluster, candidates: Vec<usize>) -> usize {
    let claims = |at: &&usize| {
        cluster.nodes[**at].http().get("/metrics").body.contains("fahao_owner{generator=\"strict\"} 1")
    };
    let mut owners = Vec::new();
    wait_until("one owner", || {
        owners = candidates.iter().filter(claims).copied().collect();
        owners.len() == 1
    });
    owners[0]
}
