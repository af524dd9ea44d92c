//! The steps of docs/recovery.md, on a SQLite store that is restored with no node to remember what it lost.

use std::fs;

use crate::support::{Node, assert_unique, now_ms};

const TWITTER_EPOCH_MS: i64 = 1_288_834_974_657;
const CONFIG: &str = "
[generators.order]
kind = 'sequence'

[generators.invoice]
kind = 'sequence'
order = 'dense'
format = 'INV-{n:6}'";

#[test]
fn a_restore_is_planned_recovered_and_lifted() {
    let mut node = Node::new().config(CONFIG).started();
    // The latest commits may be only in the write-ahead log, even after a clean stop.
    let files = ["fahao.db", "fahao.db-wal"].map(|name| node.data_dir().join(name));
    let draw = |node: &Node| ["order", "invoice", "default"].map(|name| node.http().ids(name, 100)).concat();
    node.stop();
    let backup = files.each_ref().map(|file| fs::read(file).unwrap_or_default());
    node.start();
    node.cli(&["advance", "order", "--above", "5000000000"]).ok();
    let mut issued = draw(&node);
    node.stop();
    files.iter().zip(&backup).for_each(|(file, bytes)| fs::write(file, bytes).unwrap());
    fs::remove_dir_all(node.data_dir().join("node-0")).unwrap();

    let recover = |node: &Node, words: &str| {
        let words = format!("recover {words}");
        node.cli(&words.split(' ').collect::<Vec<_>>())
    };
    let plan = recover(&node, "--config fahao.toml --plan --lost 1m --rate 100").ok();
    assert!(plan.contains("a gap of 12000 in every key, which is 1.2% of what it can print"), "{plan}");
    recover(&node, "--config fahao.toml --margin 2700000").fails(1, "--margin invoice=N");
    recover(&node, "--margin 1 --margin 2").fails(1, "twice");
    recover(&node, "--margin invoice=many").fails(2, "NAME=NUMBER");
    let proposed = plan.trim_end().rsplit_once("fahao recover ").unwrap().1;
    recover(&node, &format!("--config fahao.toml {proposed}")).ok();

    node.start();
    issued.extend(draw(&node));
    node.cli(&["advance", "order", "--above", "5000000000"]).ok();
    issued.extend(draw(&node));
    assert_unique(issued);

    // A client stamps nothing further ahead than `max_drift` of the time that it is told.
    let window = node.http().post("/v1/generators/default/reserve", "").json();
    let opens_ms = TWITTER_EPOCH_MS + window["from"].as_str().unwrap().parse::<i64>().unwrap();
    assert!(
        opens_ms > now_ms() + 800_000 && opens_ms <= window["now_ms"].as_i64().unwrap() + 1000,
        "{window}"
    );

    let first_of = |node: &Node, key| node.cli(&["next", "invoice", "--key", key]).ok();
    assert_eq!(first_of(&node, "unknown").trim(), "INV-012001");
    recover(&node, "--lift invoice").ok();
    assert_eq!(first_of(&node, "new").trim(), "INV-000001");
    assert!(recover(&node, "--plan").ok().contains("give both, with --lost and --rate"));
    recover(&node, "--lift default").fails(1, "not a sequence");
    node.stop();
    recover(&node, "--config fahao.toml --lift order").ok();
}
