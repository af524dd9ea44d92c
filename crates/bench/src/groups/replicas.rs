//! What `replicas=all` costs: two clusters on one primary and its replica, of which one waits for the replica.

use anyhow::{Context, Result};
use fahao_testkit::{ReplicaSet, StoreKind};

use crate::report::Row;
use crate::rig::{Line, Load, Node, ROUNDS};
use crate::timing::medians;

const GENERATORS: &str = "[generators]
dense = { kind = 'sequence', order = 'dense' }
trend = { kind = 'sequence' }
snowflake = { kind = 'snowflake' }";

/// Each generator, the depth of its pipeline, and the least share of its rate that must be left.
const CASES: [(&str, u32, f64); 4] =
    [("dense", 1, 0.5), ("dense", 64, 0.5), ("trend", 64, 0.95), ("snowflake", 64, 0.95)];

pub fn run() -> Result<Vec<Row>> {
    let stores = [
        (StoreKind::MySql, "MariaDB", "table"),
        (StoreKind::Postgres, "PostgreSQL", "table"),
        (StoreKind::Redis, "Redis", "prefix"),
    ];
    let mut rows = Vec::new();
    for (kind, store, apart) in stores {
        let set = ReplicaSet::start(kind, 2);
        // The second is served only once it has upgraded itself, by when the first has too.
        let without = serving(&set.url_with(&format!("{apart}=plain")))?;
        let with = serving(&set.url_with(&format!("{apart}=confirmed&replicas=all")))?;
        for (generator, depth, target) in CASES {
            let on = |node: &Node| {
                // The replica must not still be applying the other cluster's trial.
                set.catch_up(1);
                Ok(Load::trial(node.resp, &format!("{generator} --protocol incr -P {depth}"))?.micros_an_id())
            };
            let [peer, ours] = medians(ROUNDS, [&|| on(&without), &|| on(&with)])?;
            let row = Row::new(format!("{store}, {generator}, pipeline {depth}"), ours, "µs");
            rows.push(row.beside("without `replicas=all`", peer).target(target));
        }
    }
    Ok(rows)
}

fn serving(url: &str) -> Result<Node> {
    let node = Node::start(&format!("store = '{url}'\n{GENERATORS}"))?;
    Line::connect(node.resp)?.incr("dense")?.context("the node cannot issue")?;
    Ok(node)
}
