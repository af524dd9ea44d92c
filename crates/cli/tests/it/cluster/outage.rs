//! The store dies or hangs, and loses nothing.

use std::sync::Arc;
use std::time::Instant;

use super::PACE;
use super::rig::{Cluster, Journal, Load, Order, Stream, wait_for_refusal};
use crate::support::{Node, wait_until};

/// Their budgets outlast the outage.
const STEADY: [Stream; 2] = [Stream::SNOWFLAKE, Stream::TREND];
/// Their budgets do not. Their definitions are JSON, since they go to a running node.
const BRIEF: [Stream; 2] = [
    Stream::new("brief-snowflake", r#"{"kind":"snowflake","outage_budget":"1s"}"#, Order::Node),
    Stream::new("brief-trend", r#"{"kind":"sequence","outage_budget":"1s"}"#, Order::Node),
];
const SPENT: [Stream; 4] = [BRIEF[0], BRIEF[1], Stream::STRICT, Stream::DENSE];

pub fn outages_are_ridden_out(cluster: &mut Cluster, journal: &Arc<Journal>) {
    for stream in BRIEF {
        cluster.nodes[0].http().define(stream.name, stream.definition);
    }
    let steady = Load::start(&cluster.nodes, &STEADY, journal, 4 * PACE);
    let spent = Load::start(&cluster.nodes, &SPENT, journal, PACE);
    steady.wait_for_service();
    spent.wait_for_service();
    let failures = || STEADY.map(|stream| steady.calls(&stream).1);
    let before = failures();

    cluster.with_store_hung(|| outlast_the_brief(&cluster.nodes[0], journal, &steady));
    spent.wait_for_service();

    cluster.kill_store();
    outlast_the_brief(&cluster.nodes[1], journal, &steady);
    cluster.restart_store();
    spent.wait_for_service();

    assert_eq!(failures(), before, "calls failed within the budget");
    steady.finish();
    spent.finish();
}

/// Waits until all that needs the store is refused on its account, while the rest is served.
fn outlast_the_brief(node: &Node, journal: &Journal, steady: &Load) {
    wait_until("the alarm", || node.http().get("/metrics").body.contains("\nfahao_store_up 0"));
    for stream in &SPENT {
        wait_for_refusal(node, journal, stream, 200, "unavailable");
    }
    // A refusal that waited out the call's deadline would say so instead.
    let began = Instant::now();
    for stream in &SPENT {
        let refusal = journal.call(&mut node.http(), stream, 100_000, None).unwrap();
        assert!(refusal.status == 503 && !refusal.body.contains("within 5 s"), "{refusal:?}");
    }
    println!("a refusal took {:.1?}", began.elapsed() / SPENT.len() as u32);
    steady.wait_for_service();
    assert_eq!(node.http().get("/readyz").status, 200);
    assert_eq!(node.http().get("/readyz?generator=brief-snowflake").status, 503);
}

/// A killed node starts without its store only if told to, and then resumes inside its window.
pub fn a_crashed_node_starts_offline(cluster: &mut Cluster, journal: &Arc<Journal>) {
    let load = Load::start(&cluster.nodes[..1], &STEADY, journal, PACE);
    load.wait_for_service();
    let (node, link) = (&mut cluster.nodes[0], &cluster.links[0]);
    let issue = |node: &Node| journal.call(&mut node.http(), &Stream::SNOWFLAKE, 1, None).unwrap();
    let before: u64 = issue(node).body.trim().parse().unwrap();
    node.kill();
    link.cut();
    node.try_start().unwrap_err();

    node.args.push("--offline-start".into());
    node.start();
    let after = issue(node);
    assert_eq!(after.status, 200, "{}", after.body);
    let after: u64 = after.body.trim().parse().unwrap();
    assert!(after > before && (after ^ before) >> 12 & 1023 == 0, "{after} does not follow {before}");
    assert_eq!(node.http().issue(Stream::TREND.name, 1).unwrap().status, 503);

    link.heal();
    load.wait_for_service();
    load.finish();
    node.args.pop();
}
