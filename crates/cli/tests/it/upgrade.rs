//! `fahao upgrade`, and what a node shows of records that it cannot read.

use serde_json::json;

use crate::support::{Node, wait_until};

const TOKENS: &str = "\
    [tokens.root]\nsecret = 'root'\nallow = ['admin', 'monitor', 'issue']\n\
    [tokens.team]\nsecret = 'team'\nallow = ['admin']\ngenerators = ['team-*']";

/// A node, not yet started, whose store has format 1.
fn of_format_1(config: &str) -> Node {
    let node = Node::new().config(config);
    std::fs::create_dir_all(node.data_dir()).unwrap();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/../fahao/tests/fixtures/format-1.db");
    std::fs::copy(fixture, node.sqlite_url().strip_prefix("sqlite://").unwrap()).unwrap();
    // A copied file is refused until it is recovered.
    node.cli(&["recover", "--store", &node.sqlite_url()]).ok();
    node
}

#[test]
fn an_admin_of_everything_upgrades_through_a_node() {
    let node = of_format_1(TOKENS).started();
    let cli = |command, token| node.cli(&[command, "--token", token]);
    let shows = |words| wait_until(words, || cli("status", "root").ok().contains(words));
    cli("upgrade", "team").fails(1, "does not cover `*`");
    assert_eq!(node.http().post("/v1/upgrade", "").status, 401);
    assert_eq!(node.http().token("root").post("/v1/upgrade", r#"{"plan":true}"#).status, 400);
    shows("store format 1; `fahao upgrade` raises it to 2\n");

    assert!(cli("upgrade", "root").ok().starts_with("upgraded the cluster"));
    shows("store format 2\n");
    assert_eq!(node.http().token("root").post("/v1/upgrade", "").json(), json!({ "upgraded": false }));
    assert_eq!(node.http().token("root").ids("trend", 2).len(), 2);
    for outcome in ["forbidden", "ok"] {
        let is_it = |line: &str| {
            line.contains(r#"action="upgrade""#) && line.contains(&format!("outcome={outcome:?}"))
        };
        wait_until("the audit line", || node.log().lines().any(is_it));
    }
}

#[test]
fn with_no_node_it_goes_to_a_store_that_exists() {
    let node = of_format_1("");
    node.cli(&["upgrade", "--store", "sqlite://typo.db"]).fails(1, "there is no store at typo.db");
    assert!(!node.folder().join("typo.db").exists());
    let upgrade = || node.cli(&["upgrade", "--store", &node.sqlite_url()]).ok();
    assert!(upgrade().starts_with("upgraded the store"));
    assert_eq!(upgrade(), "the store is upgraded already\n");
    assert!(node.started().cli(&["status"]).ok().contains("store format 2\n"));
}

#[test]
fn a_generator_that_the_node_cannot_read_is_listed_with_the_reason() {
    let node = Node::new().started();
    node.cli(&["create", "later", "--kind", "ulid"]).ok();
    let store = rusqlite::Connection::open(node.sqlite_url().strip_prefix("sqlite://").unwrap()).unwrap();
    let add_a_key = r#"UPDATE fahao_records
        SET value = CAST(replace(CAST(value AS TEXT), '"kind":"ulid"', '"kind":"ulid","prefix":"user"') AS BLOB)
        WHERE folder = 'generators' AND name = CAST('later' AS BLOB)"#;
    assert_eq!(store.execute(add_a_key, []).unwrap(), 1);

    let listed = node.http().get("/v1/generators").json();
    assert_eq!(listed["generators"].as_array().unwrap().len(), 1, "{listed}");
    assert_eq!(listed["refused"][0]["name"], "later");
    let reason = listed["refused"][0]["refusal"].as_str().unwrap();
    let table = node.cli(&["list"]).fails(0, reason).stdout;
    let row = |name| table.lines().find(|line| line.starts_with(name)).unwrap();
    assert!(row("default").contains("snowflake") && !row("later").contains("snowflake"), "{table}");
    node.cli(&["show", "later"]).fails(1, reason);
    node.cli(&["next", "default"]).ok();
}
