//! A node whose wall clock is wrong.

use serde_json::Value;

use crate::support::{FakeClock, Node, assert_unique, now_ms, wait_until};

const DAY: i64 = 86_400;

fn clock_status(node: &Node) -> Value {
    node.http().get("/v1/status").json()["node"]["clock"].take()
}

/// Steps the clock, and waits until the node has noticed.
fn step(node: &Node, clock: &FakeClock, seconds: i64) {
    let steps = || ["steps_back", "steps_ahead"].map(|key| clock_status(node)[key].take());
    let before = steps();
    clock.set(seconds);
    wait_until("the node to see the step", || steps() != before);
}

fn stamp_ms(id: u64) -> i64 {
    (id >> 22) as i64 + 1_288_834_974_657
}

#[test]
#[ignore = "needs libfaketime"]
fn ids_keep_rising_and_keep_true_time_as_the_clock_steps() {
    let clock = FakeClock::ahead(0);
    let node = Node::new().clock(&clock).config("generators.uuid = { kind = 'uuid' }").started();
    let (began_ms, mut flakes, mut uuids) = (now_ms(), Vec::new(), Vec::new());
    for seconds in [DAY, 0, -2, -3600, 365 * DAY, 0] {
        step(&node, &clock, seconds);
        flakes.extend(node.http().numbers("default", 10_000));
        uuids.extend(node.http().ids("uuid", 1000));
        if seconds.abs() > 60 {
            assert!(node.cli(&["status"]).ok().contains("ALARM"));
        }
    }
    assert!(flakes.is_sorted_by(|a, b| a < b) && uuids.is_sorted_by(|a, b| a < b));
    assert!(stamp_ms(flakes[0]) > began_ms - 60_000 && stamp_ms(flakes[flakes.len() - 1]) < now_ms() + 2000);
}

#[test]
#[ignore = "needs libfaketime"]
fn restarts_at_the_same_or_a_wrong_time_repeat_nothing() {
    let (clock, began_ms) = (FakeClock::ahead(0), now_ms());
    let (mut node, mut windows) = (Node::new().clock(&clock), Vec::<(u64, u64, u64)>::new());
    let runs = [(0, true), (0, false), (-1, true), (-3600, false), (DAY, true), (0, false), (0, true)];
    for (seconds, crash) in runs {
        clock.set(seconds - (now_ms() - began_ms) / 1000);
        node.start();
        let ids = node.http().numbers("default", 20_000);
        let (worker, first, last) = (ids[0] >> 12 & 1023, ids[0], ids[ids.len() - 1]);
        // Stronger than finding no duplicate, which luck could pass: a worker number never goes back.
        assert!(
            windows.iter().all(|earlier| earlier.0 != worker || earlier.2 < first),
            "{windows:?} {first}"
        );
        assert!((stamp_ms(first) - began_ms - seconds * 1000).abs() < 120_000, "at {seconds}: {first}");
        windows.push((worker, first, last));
        if crash { node.kill() } else { node.stop() }
    }
}

#[test]
#[ignore = "needs libfaketime"]
fn midnight_starts_a_new_counter_once_in_every_order() {
    const ORDERS: [&str; 3] = ["trend", "strict", "dense"];
    /// 2030-01-01T00:00:00+08:00.
    const MIDNIGHT: i64 = 1_893_427_200;
    let keys =
        "kind = 'sequence', reset = 'daily', timezone = 'Asia/Shanghai', format = '{date:%Y%m%d}-{n:9}'";
    let config =
        ORDERS.map(|order| format!("generators.{order} = {{ order = '{order}', {keys} }}\n")).concat();
    let mut seconds = MIDNIGHT - 120 - now_ms() / 1000;
    let clock = FakeClock::ahead(seconds);
    let mut node = Node::new().clock(&clock).config(&config).started();
    let mut seen = [const { Vec::new() }; 3];
    let mut draw = |node: &Node| {
        seen.iter_mut().zip(ORDERS).for_each(|(ids, order)| ids.extend(node.http().ids(order, 1)));
        seen.iter().all(|ids| ids[ids.len() - 1].starts_with("20300101"))
    };
    // Steps of under 10 s are followed at once.
    while now_ms() / 1000 + seconds <= MIDNIGHT {
        draw(&node);
        seconds += 8;
        step(&node, &clock, seconds);
    }
    // Numbers in hand are checked against a clock that may have stepped only ten times a second.
    wait_until("the day to change", || draw(&node));
    step(&node, &clock, seconds - 3600);
    assert!(draw(&node), "a running node went back a day");
    node.stop();
    node.start();
    draw(&node);

    for (ids, order) in seen.iter().zip(ORDERS) {
        assert_unique(ids);
        assert_eq!(ids[0], "20291231-000000001");
        assert_eq!(ids.iter().find(|id| id.starts_with("20300101")).unwrap(), "20300101-000000001");
        // Only a trend forgets the day when it restarts.
        assert!(ids[..ids.len() - usize::from(order == "trend")].is_sorted(), "{order}: {ids:?}");
    }
}
