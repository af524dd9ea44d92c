//! Promotions under `replicas=all`, each while a node is dead, paused or has a wrong clock.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fahao_testkit::Fate;
use fastrand::Rng;

use super::NODES;
use super::faults::CLOCK_OFFSETS;
use crate::cluster::rig::{
    Journal, Load, Stream, assert_never_stopped, node_on, setting, start, start_together,
};
use crate::failover::rig::{SetUp, on_every_set_up, wait_for_replicas};
use crate::support::FakeClock;

const PACE: Duration = Duration::from_millis(250);

on_every_set_up!(nothing_repeats);

fn nothing_repeats(set_up: SetUp) {
    let seed = setting("FAHAO_CHAOS_SEED").unwrap_or(1);
    let length = Duration::from_secs(setting("FAHAO_CHAOS_SECONDS").unwrap_or(0));
    let streams = [&Stream::RESERVED[..], &Stream::OTHERS, &[Stream::INVOICES]].concat();
    let (mut random, journal) = (Rng::with_seed(seed), Arc::new(Journal::new()));
    let (mut set, clocks) = (set_up.start(2 + seed as usize % 2), [(); NODES].map(|()| FakeClock::ahead(0)));
    let url = set.url_with("replicas=all");
    let mut nodes = start_together(clocks.iter().map(|clock| node_on(&url, &streams).clock(clock)));
    let load = Load::start(&nodes, &streams, &journal, PACE);

    let (began, mut promotions) = (Instant::now(), 0);
    while promotions < 2 || began.elapsed() < length {
        load.wait_for_service();
        wait_for_replicas(&set, &nodes);
        clocks[random.usize(..NODES)].set(random.choice(CLOCK_OFFSETS).unwrap());
        // The node goes before the lag begins. It cannot agree to excuse the replica, so no grant is lost.
        let (at, is_killed) = (random.usize(..NODES), promotions % 2 == 0);
        if is_killed {
            nodes[at].kill()
        } else {
            nodes[at].pause()
        }
        let heir = random.choice(set.others()).unwrap();
        set.lag(heir);
        sleep(Duration::from_millis(random.u64(50..2500)));
        set.fail_over(heir, random.choice([Fate::Killed, Fate::Paused, Fate::Serving]).unwrap());
        sleep(Duration::from_millis(random.u64(50..900)));
        if is_killed {
            start(&mut nodes[at])
        } else {
            nodes[at].resume()
        }
        promotions += 1;
    }
    clocks.iter().for_each(|clock| clock.set(0));
    load.wait_for_service();
    load.finish();

    let ids = journal.verify();
    journal.assert_no_gap(&Stream::INVOICES);
    assert_never_stopped(&nodes);
    println!(
        "{set_up:?}, seed {seed}: {ids} IDs over {promotions} promotions; no duplicate, inversion or gap"
    );
}
