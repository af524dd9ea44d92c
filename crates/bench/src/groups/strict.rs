//! Strict order through a node that is not the owner, and across a change of owner.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::report::Row;
use crate::rig::{Line, Load, Node, ROUNDS};
use crate::timing::medians;

/// The owner, and another node.
fn pair() -> Result<(Node, Node)> {
    let owner = Node::start("generators.strict = { kind = 'sequence', order = 'strict' }")?;
    Line::connect(owner.resp)?.incr("strict")?.context("the first node cannot issue")?;
    let other = owner.start_peer()?;
    Ok((owner, other))
}

pub fn run() -> Result<Vec<Row>> {
    let (owner, other) = pair()?;
    let through = |node: &Node| Ok(Load::trial(node.resp, "strict --protocol incr -P 64")?.micros_an_id());
    let [direct, forwarded] = medians(ROUNDS, [&|| through(&owner), &|| through(&other)])?;
    drop((other, owner));
    let [killed] = medians(3, [&|| longest_pause(libc::SIGKILL)])?;
    let [stopped] = medians(3, [&|| longest_pause(libc::SIGTERM)])?;
    Ok(vec![
        Row::new("through another node, pipeline 64", forwarded, "µs")
            .beside("at the owner", direct)
            .target(0.5),
        Row::new("owner killed, longest pause", killed, "ms").under(3000.0),
        Row::new("owner stopped, longest pause", stopped, "ms").under(100.0),
    ])
}

/// The slowest call on the other node once the owner has had `signal`, in milliseconds. No call may fail.
fn longest_pause(signal: i32) -> Result<f64> {
    let (owner, other) = pair()?;
    let (mut line, mut last) = (Line::connect(other.resp)?, 0);
    let mut call_for = |length| {
        let (began, mut longest) = (Instant::now(), Duration::ZERO);
        while began.elapsed() < length {
            let sent = Instant::now();
            let number = line.incr("strict")?.context("a call failed during the change of owner")?;
            ensure!(number > last, "{number} came after {last}");
            (last, longest) = (number, longest.max(sent.elapsed()));
        }
        Ok(longest.as_secs_f64() * 1000.0)
    };
    call_for(Duration::from_millis(300))?;
    owner.process().signal(signal);
    call_for(Duration::from_millis(700))
}
