//! Changing generators as an operator does, and the advice that they are given.

use serde_json::json;

use crate::support::{Node, Ran, assert_unique, run, run_with_input};

fn cli(node: &Node, line: &str) -> Ran {
    run(node.command(&[]).args(line.split(' ')))
}

#[test]
fn an_edit_changes_what_it_names_and_says_so() {
    let node = Node::new().started();
    cli(&node, "create order --workers 512-1023 --max-workers 2").ok();
    assert!(cli(&node, "create order --outage-budget 1h").ok().contains("  max_workers: 2 -> 1\n"));
    assert_eq!(cli(&node, "edit order --max-drift 5s").ok(), "edited order\n  max_drift: \"1s\" -> \"5s\"\n");
    node.wait_for_log("max_drift: ");
    let definition = &cli(&node, "show order --json").json()["definition"];
    assert_eq!((&definition["workers"], &definition["outage_budget"]), (&json!("512-1023"), &json!("1h")));
    assert_eq!(cli(&node, "edit order --max-drift 5s").ok(), "order is unchanged\n");
    cli(&node, "edit order --workers all").fails(0, "another site");
    cli(&node, "edit order --tick 1s").fails(1, "cannot equal");
    cli(&node, "edit order").fails(2, "name a key");
    cli(&node, "edit nothing --max-drift 5s").fails(1, "no generator named");
    let patch = |body| node.http().send("PATCH", "/v1/generators/order", &[], body).unwrap();
    assert_eq!(
        patch(r#"{"max_drift":null}"#).json()["changes"],
        json!([{"key":"max_drift","from":"5s","to":"1s"}])
    );
    assert_eq!([patch(r#"{"wrokers":null}"#).status, patch("[]").status], [400, 400]);

    cli(
        &node,
        "create s --kind sequence --source-type redis --source-key k --source-url redis://:hush@127.0.0.1:1",
    )
    .ok();
    let edited = cli(&node, "edit s --source-url redis://:quiet@127.0.0.1:1").ok();
    assert_eq!(edited, "edited s\n  source: another password\n");
    assert!(!node.log().contains("hush") && !node.log().contains("quiet@"));
}

#[test]
fn a_file_is_planned_and_applied_whole_or_not_at_all() {
    let node = Node::new().started();
    let apply = |text: &str, flags: &[&str]| run_with_input(node.command(&["apply", "-"]).args(flags), text);
    let file = "[tokens.a]\nsecret_env = 'ONLY_ON_NODES'\n[generators.a]\nkind = 'sequence'\n[generators.default]\nmax_workers = 2\n";
    let plan = apply(file, &["--plan"]).fails(3, "").stdout;
    assert_eq!(
        plan,
        "would create a\nwould edit default\n  max_workers: 1 -> 2\n2 to change, 0 refused, 0 unchanged\n"
    );
    let frozen = format!("{file}tick = '1s'");
    apply(&frozen, &["--plan"]).fails(3, "`tick` is frozen");
    apply(&frozen, &[]).fails(1, "nothing was changed");
    cli(&node, "show a").fails(1, "no generator named");
    assert!(apply(file, &[]).ok().ends_with("2 changed, 0 unchanged\n"));
    assert_eq!(apply(file, &["--plan"]).ok(), "0 to change, 0 refused, 2 unchanged\n");
    apply("[generators.a]\nknid = 'uuid'", &[]).fails(1, "line 2");
    apply("", &[]).fails(1, "no [generators.NAME]");
}

#[test]
fn a_doubtful_definition_is_warned_of_and_can_be_corrected_until_it_issues() {
    let node = Node::new().started();
    for (definition, words) in [
        (json!({ "layout": "time:32 worker:16 sequence:15", "epoch": "2022-01-01" }), "can never issue"),
        (json!({ "epoch": 1577836800 }), "did you mean 2020-01-01"),
        (json!({ "epoch": "2999-01-01" }), "has not begun"),
        (json!({ "layout": "time:37 sequence:12", "epoch": crate::support::now_ms() }), "within ten years"),
        (json!({ "layout": "time:41 wroker:6 sequence:12" }), "did you mean `worker`"),
        (json!({ "kind": "sequence", "increment": 2, "scramble": true }), "scramble_key_file"),
    ] {
        let warnings =
            node.http().post("/v1/preview", &definition.to_string()).json()["warnings"].to_string();
        assert!(warnings.contains(words), "{warnings}");
        run_with_input(&mut node.command(&["create", "jobs", "--file", "-"]), definition.to_string())
            .fails(0, words);
        cli(&node, "delete jobs").ok();
    }
    assert_eq!(node.http().post("/v1/preview", "{}").json()["warnings"], json!([]));

    cli(&node, "create jobs --tick 1s --layout time:3,sequence:8").ok();
    cli(&node, "next jobs").fails(1, "whose IDs cannot equal");
    cli(&node, "delete jobs").ok();
    cli(&node, "create jobs").ok();
    cli(&node, "next jobs").ok();
    assert_eq!(node.http().get("/v1/generators/jobs/reserve").json()["local"], false);
    cli(&node, "delete jobs").ok();
    cli(&node, "create jobs --tick 1s").fails(1, "it has reserved numbers");
}

#[test]
fn a_key_moves_to_a_file_and_a_second_site_shares_it() {
    let (one, two) = (Node::new().started(), Node::new().started());
    let keys = "--kind sequence --increment 2 --format {n:6} --scramble";
    cli(&one, &format!("create t {keys}")).ok();
    let mut ids = one.http().ids("t", 5000);
    let (wrong, key) = (one.write("wrong.key", "ab".repeat(32)), one.folder().join("t.key"));
    cli(&one, &format!("edit t --scramble-key-file {}", wrong.display())).fails(1, "fahao export-key");
    let export = |file: &str| cli(&one, &format!("export-key t {file} --store {}", one.sqlite_url()));
    export("wrong.key").fails(1, "cannot create");
    let said = export("t.key").ok();
    assert!(!said.contains(std::fs::read_to_string(&key).unwrap().trim()));
    cli(&one, &format!("edit t --scramble-key-file {}", key.display())).fails(0, "every node");
    export("again.key").fails(1, "the store has no key");

    cli(&two, &format!("create t {keys} --start 2 --scramble-key-file {}", key.display())).ok();
    let fresh = Node::new().store(one.sqlite_url()).started();
    [&one, &two, &fresh].iter().for_each(|node| ids.extend(node.http().ids("t", 5000)));
    assert_unique(ids);
}

#[test]
fn a_check_holds_the_config_to_the_store_and_changes_nothing() {
    let mut node = Node::new().config("[generators.n]\nkind = 'sequence'\nscramble = true").started();
    node.stop();
    let check = |node: &Node, keys: &str| {
        node.write(
            "new.toml",
            format!("[generators.m]\n[generators.n]\nkind = 'sequence'\nscramble = true\n{keys}"),
        );
        cli(node, &format!("serve --check --config new.toml --store {}", node.sqlite_url()))
    };
    check(&node, "timezone = 'Asia/Shanghai'").fails(1, "`timezone` is frozen");
    check(&node, "lease = '5s'").fails(0, "does not apply lease");
    node.write("other.key", "ab".repeat(32));
    check(&node, "scramble_key_file = 'other.key'").fails(1, "does not hold the key");
    cli(&node, "serve --check --store sqlite://none.db").ok();
    assert!(!node.folder().join("none.db").exists());
    node.start();
    cli(&node, "show m").fails(1, "no generator named");
}

#[test]
fn a_spreadsheet_raises_the_right_counters_or_none() {
    let node = Node::new().config("[generators.n]\nkind = 'sequence'\norder = 'dense'\nmax = 9999").started();
    let advance = |text: &str| run_with_input(&mut node.command(&["advance", "n", "--file", "-"]), text);
    for (text, words) in [
        ("x,5\nStore 12,\n", "line 2"),
        ("x\t5\nStore 12\t\n", "line 2"),
        ("x,5\nStore 12\n", "line 2"),
        ("Counters 2026\nx,5\n", "line 1"),
        ("Counters 2026;;\nx;5;\n", "line 1"),
        ("x 5\nacme 4,711\n", "line 2"),
        ("x,5\n1.23E+11,7\n", "line 2: the key"),
        ("x,5\n“y”,7\n", "line 2"),
        ("x,5\ny,1724551114655500000\n", "line 2: 1724551114655500000 may have been rounded"),
        ("x,5\ny,10000\n", "line 2: 10000 is past"),
    ] {
        advance(text).fails(1, words);
    }
    advance("=\"007\",=\"100\"\n\"=\"\"008\"\"\",\"=\"\"200\"\"\"\nStore 12,300\na,b;400\n").ok();
    let next = |key| node.cli(&["next", "n", "--key", key]).ok();
    assert_eq!(["007", "008", "Store 12", "a,b", "x"].map(next), ["101\n", "201\n", "301\n", "401\n", "1\n"]);
}

#[test]
fn anonymous_callers_get_the_generators_that_match() {
    let config =
        "admin_token = 'boss'\nallow_anonymous = ['leaf-*']\n[generators.leaf-a]\n[generators.invoice]";
    for (flag, statuses) in [
        (None, [200, 401]),
        (Some("--allow-anonymous"), [200, 200]),
        (Some("--allow-anonymous=false"), [401, 401]),
        (Some("--allow-anonymous=x,inv*"), [401, 200]),
    ] {
        let node = Node::new().config(config).args(flag).started();
        assert_eq!(
            ["leaf-a", "invoice"].map(|name| node.http().issue(name, 1).unwrap().status),
            statuses,
            "{flag:?}"
        );
    }
    cli(&Node::new(), "serve --check --allow-anonymous=a/b").fails(1, "each of `allow_anonymous`");
}

#[test]
fn tinyid_takes_its_token_from_a_form_and_gets_the_last_numbers_as_a_segment() {
    let config = "admin_token = 'boss'\n[generators.a]\nkind = 'sequence'\n[generators.small]\nkind = 'sequence'\nmax = 9999";
    let node = Node::new().config(config).started();
    let ask = |route, form| node.http().post(&format!("/tinyid/id/{route}"), form).body;
    assert_eq!(ask("nextIdSimple", "token=boss&bizType=a&batchSize=3"), "1,2,3");
    assert!(ask("nextId", "token=wrong&bizType=a").contains("token is error"));
    assert_eq!(ask("nextSegmentIdSimple?token=boss", "bizType=small"), "0,1999,9999,1,0");
    assert!(ask("nextSegmentId?token=boss", "bizType=small").contains("too few numbers"));
}

#[test]
fn decode_names_the_node_or_client_to_those_who_may_know() {
    let node = Node::new().config("admin_token = 'boss'\nallow_anonymous = true").started();
    let (id, mut boss) = (node.http().ids("default", 1).remove(0), node.http().token("boss"));
    let name = boss.get("/v1/status").json()["node"]["node"].as_str().unwrap().to_owned();
    let text = cli(&node, &format!("decode default {id} --token boss")).ok();
    assert!(text.contains(&format!(" holder=\"node {name} at tcp://")), "{text}");
    assert!(!cli(&node, &format!("decode default {id}")).ok().contains("holder"));

    let grant = boss.post("/v1/generators/default/reserve", r#"{"length_ms":5000}"#).json();
    let tick: u64 = grant["from"].as_str().unwrap().parse().unwrap();
    let id = tick << 22 | grant["worker"].as_u64().unwrap() << 12;
    let holder = &boss.get(&format!("/v1/ids/default/{id}?holder=true")).json()["holder"];
    assert_eq!(holder, "client admin_token at 127.0.0.1");
}
