//! `fahao upgrade`, and what it does to old nodes.

use std::thread;
use std::time::{Duration, Instant};

use super::release::{Build, format_of, name_of};
use super::{PACE, Run, SERVING, streams};
use crate::cluster::rig::{Journal, Order, Stream, node_on, start};
use crate::support::{Node, wait_until};

/// What the release says of a record that it cannot read.
const TOO_NEW: &str = "this fahao reads up to 1; upgrade fahao";

/// Longer than the release waits before it trusts a store again, so that it has tried to reserve.
const WATCH: Duration = Duration::from_secs(6);

/// A window of this snowflake is over by the time that an upgrade is.
const BRIEF: Stream = Stream::new("brief", r#"{"kind":"snowflake","outage_budget":"1s"}"#, Order::Node);

pub fn is_refused_while_old_nodes_report(run: &mut Run) {
    let [new, old @ ..] = &run.cluster.nodes[..SERVING] else { unreachable!() };
    for command in [&["upgrade"][..], &["upgrade", "--store", &run.cluster.links[0].url]] {
        let said = new.cli(command).fails(1, "still running").stderr;
        assert!(
            old.iter().all(|node| said.contains(&name_of(node))) && !said.contains(&name_of(new)),
            "{said}"
        );
    }
    assert_eq!(new.http().post("/v1/upgrade", "").status, 409);
    assert_eq!(format_of(new), 1);
}

/// An old node is paused, so that it looks dead, and wakes in an upgraded cluster.
pub fn shuts_out_old_nodes(run: &mut Run) {
    let Run { cluster, journal, load } = run;
    start(&mut cluster.nodes[SERVING]);
    cluster.nodes[0].http().define(BRIEF.name, BRIEF.definition);
    for stream in [&Stream::RESERVED[..], &[BRIEF]].concat() {
        let mut http = cluster.nodes[SERVING].http();
        wait_until("the old node to serve", || {
            journal.call(&mut http, &stream, 1, None).unwrap().status == 200
        });
    }
    cluster.pause_alone(SERVING);
    let paused = Instant::now();

    cluster.nodes[0].cli(&["upgrade"]).ok();
    wait_until("every node to see it", || cluster.nodes[..SERVING].iter().all(|node| format_of(node) == 2));
    cluster.nodes[1].cli(&["upgrade"]).ok();
    load.wait_for_service();

    // A range that is reserved now and never given back lies above every earlier grant, and below every later one.
    let path = format!("/v1/generators/{}/reserve", Stream::TREND.name);
    let reserved = cluster.nodes[0].http().post(&path, r#"{"count":1}"#).json();
    let boundary = reserved["first"].as_str().unwrap().parse().unwrap();
    thread::sleep(Duration::from_secs(3).saturating_sub(paused.elapsed()));
    wakes_to_no_grant(&cluster.nodes[SERVING], journal, boundary);

    // Neither its data folder nor an empty one lets it back in. The new build takes that folder over.
    let straggler = &mut cluster.nodes[SERVING];
    straggler.stop();
    assert_cannot_start(straggler);
    let url = &cluster.links[SERVING].url;
    assert_cannot_start(&mut Build::Old.of(node_on(url, &streams())));
    straggler.cli(&["recover", "--store", url, "--data-dir", "fahao-data"]).fails(1, TOO_NEW);
    Build::New.install(straggler);
    start(straggler);
    for stream in streams() {
        let mut http = straggler.http();
        wait_until("the last node to serve", || {
            journal.call(&mut http, &stream, 1, None).unwrap().status == 200
        });
    }
}

/// It may spend the trend range that it held, which lies below `boundary`, and forward strict calls. No more.
fn wakes_to_no_grant(node: &Node, journal: &Journal, boundary: u64) {
    let (began, pause) = (Instant::now(), 3 * PACE);
    let keep_asking = |stream: Stream, count: u32, may_give: &(dyn Fn(&str) -> bool + Sync)| {
        let mut http = node.http();
        loop {
            let answer = journal.call(&mut http, &stream, count, None).unwrap();
            if answer.status == 200 {
                let last = answer.body.lines().next_back().unwrap();
                assert!(may_give(last), "the old node got a new grant of {}, and gave {last}", stream.name);
            } else if began.elapsed() > pause + WATCH {
                return assert!(answer.body.contains(TOO_NEW), "{}: {}", stream.name, answer.body);
            } else {
                thread::sleep(PACE);
            }
        }
    };
    // The calls are already waiting when it wakes, so they race its poll to the store.
    thread::scope(|scope| {
        scope.spawn(|| keep_asking(Stream::DENSE, 1, &|_| false));
        scope.spawn(|| keep_asking(BRIEF, 1, &|_| false));
        scope.spawn(|| keep_asking(Stream::TREND, 1000, &|last| last.parse::<u64>().unwrap() < boundary));
        scope.spawn(|| journal.call(&mut node.http(), &Stream::STRICT, 1, None).unwrap());
        thread::sleep(pause);
        node.resume();
    });
}

#[track_caller]
pub fn assert_cannot_start(old: &mut Node) {
    let said = old.try_start().expect_err("an old node started on an upgraded store");
    assert!(said.contains(TOO_NEW), "{said}");
}
