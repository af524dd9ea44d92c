//! `/v1/cluster` and a sequence's counter. The tests that kill a node or a store are with the binary's.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fahao_testkit::wait_until;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Node, assert_has};

fn cluster<const N: usize>(store: &TempDir, toml: &str) -> [Node; N] {
    [(); N].map(|()| Node::with(&format!("store = 'sqlite://{}/fahao.db'\n{toml}", store.path().display())))
}

/// The first figures from `node` that pass `test`, since those of a moment ago may be shared.
#[track_caller]
fn figures_when(node: &Node, query: &str, test: impl Fn(&Value) -> bool) -> Value {
    let mut figures = Value::Null;
    wait_until("the figures", || {
        figures = node.ask(&format!("GET /v1/cluster{query}")).json();
        test(&figures)
    });
    figures
}

fn column<'a>(rows: &'a Value, key: &str) -> Vec<&'a Value> {
    rows.as_array().unwrap().iter().map(|row| &row[key]).collect()
}

fn findings(figures: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["code"], it["params"]["generator"]).replace('"', "");
    figures["health"]["findings"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn any_node_gives_the_totals_and_the_rate_of_all() {
    let store = TempDir::new().unwrap();
    let nodes: [_; 3] = cluster(&store, "");
    // Each node has reserved one of its three numbers, which is worth a warning.
    nodes[0].ask("DELETE /v1/generators/tiny");
    for (node, count) in nodes.iter().zip([1, 20, 300]) {
        node.ask(&format!("POST /v1/ids/seq?count={count}")).ids();
    }
    nodes[2].resp().command("INCR seq");
    for node in &nodes {
        let figures =
            figures_when(node, "?generator=seq", |it| column(&it["nodes"], "state") == ["answered"; 3]);
        assert_eq!(column(&figures["generators"], "issued"), ["322"]);
        assert_eq!(figures["shortest"], "seq");
        figures_when(node, "", |it| it["health"]["verdict"] == "healthy");
    }

    let is_done = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let mut wire = nodes[1].http();
            while !is_done.load(Relaxed) {
                wire.request("POST /v1/ids/default?count=10", &[], "").ids();
                thread::sleep(Duration::from_millis(5));
            }
        });
        let busy = scope.spawn(|| figures_when(&nodes[0], "", |it| it["rate"].as_f64() > Some(0.0))).join();
        is_done.store(true, Relaxed);
        let busy = busy.unwrap();
        let rates: Vec<_> = column(&busy["nodes"], "rate").into_iter().filter(|rate| **rate != 0.0).collect();
        assert_eq!(rates, [&busy["rate"]]);
        // Ten IDs at most every 5 ms, and one more call at the span's edge.
        assert!(busy["rate"].as_f64() <= Some(2020.0), "{busy}");
    });
    figures_when(&nodes[0], "", |it| it["rate"] == 0.0);
}

#[test]
fn every_generator_of_a_peer_is_counted() {
    let store = TempDir::new().unwrap();
    let toml: String = (0..150).map(|n| format!("[generators.many-{n}]\nkind = 'uuid'\n")).collect();
    let [busy, asked] = cluster(&store, &toml);
    let mut wire = busy.http();
    (0..150).for_each(|n| drop(wire.request(&format!("POST /v1/ids/many-{n}?count=2"), &[], "").ids()));
    let figures = figures_when(&asked, "", |it| column(&it["nodes"], "state") == ["answered"; 2]);
    assert_eq!(column(&figures["generators"], "issued").into_iter().filter(|it| **it == "2").count(), 150);
    let peer = figures["nodes"].as_array().unwrap().iter().find(|it| it["node"] != figures["node"]["node"]);
    let peer = peer.unwrap();
    assert!(peer["generator_count"].as_u64() >= Some(150) && column(&peer["generators"], "name").len() == 64);
}

#[test]
fn what_clients_reserve_is_counted_once() {
    let store = TempDir::new().unwrap();
    let [one, other] = cluster(&store, "");
    one.send("POST /v1/generators/seq/reserve", r#"{"count":3000}"#).json();
    let window = one.send("POST /v1/generators/default/reserve", r#"{"length_ms":600000}"#).json();
    let held = |action, window: &Value| json!({"action": action, "worker": window["worker"], "receipt": window["receipt"], "unused": window["until"]});
    let window =
        other.send("POST /v1/generators/default/reserve", &held("extend", &window).to_string()).json();
    let figures = figures_when(&other, "", |it| column(&it["nodes"], "state") == ["answered"; 2]);
    assert_eq!(
        [&figures["rate"], &figures["reserved_rate"], &figures["clients"]],
        [&json!(0.0), &json!(10.0), &json!(1)]
    );
    assert!(column(&figures["generators"], "reserved").contains(&&json!("3000")), "{figures}");

    one.send("POST /v1/generators/default/reserve", &held("give_back", &window).to_string()).json();
    figures_when(&other, "", |it| it["clients"] == 0);
}

#[test]
fn health_counts_counters_and_layouts_whether_or_not_they_are_in_use() {
    let now_ms = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64;
    let ending_at = |ms: u64| {
        format!("kind = 'snowflake'\nlayout = 'time:36 worker:4 sequence:8'\nepoch = {}", ms - (1 << 36))
    };
    let toml = format!(
        "[generators.ended]\n{}\n[generators.ending]\n{}\n[generators.most]\nkind = 'sequence'\norder = 'dense'\nmax = 100\n\
         [generators.owned]\nkind = 'sequence'\norder = 'strict'\nmax = 2",
        ending_at(now_ms - 1000),
        ending_at(now_ms + 30 * 86_400_000 + 3_600_000),
    );
    let store = TempDir::new().unwrap();
    let [first] = cluster(&store, &toml);
    first.ask("POST /v1/ids/most?count=85").ids();
    first.ask("POST /v1/ids/tiny?count=2").ids();
    let figures = first.ask("GET /v1/cluster").json();
    assert!(!findings(&figures).contains(&"exhausted tiny".into()), "one is left: {figures}");
    first.ask("POST /v1/ids/tiny").ids();
    first.ask("POST /v1/ids/owned?count=2").ids();

    let expected = [
        "exhausted owned",
        "exhausted tiny",
        "layout_ended ended",
        "layout_ending ending",
        "nearly_exhausted most",
    ];
    let has_all = |figures: &Value| {
        let mut found = findings(figures);
        found.sort();
        found == expected
    };
    let health = &figures_when(&first, "", has_all)["health"];
    assert_eq!(health["verdict"], "critical");
    assert_eq!(
        column(&health["findings"], "severity"),
        ["critical", "critical", "critical", "warning", "warning"]
    );
    assert_has(&health.to_string(), r#""percent":"85""#);
    assert_has(&health.to_string(), r#""days":"30""#);

    first.server.shutdown().unwrap();
    let [second] = cluster(&store, "");
    figures_when(&second, "", has_all);
    for name in ["owned", "tiny", "ended", "ending", "most"] {
        assert_eq!(second.ask(&format!("DELETE /v1/generators/{name}")).status, 204);
    }
    figures_when(&second, "", |it| it["health"]["verdict"] == "healthy");
}

#[test]
fn a_sequence_is_exhausted_once_one_node_refuses() {
    let store = TempDir::new().unwrap();
    let [busy, idle] = cluster(&store, "");
    idle.server.engine().generator("tiny").wait().unwrap().prepare().wait().unwrap();
    busy.ask("POST /v1/ids/tiny?count=2").ids();
    assert!(busy.ask("POST /v1/ids/tiny").body.contains("exhausted"));
    figures_when(&idle, "", |it| findings(it) == ["exhausted tiny"]);
}

#[test]
fn a_token_sees_only_the_generators_that_it_covers() {
    let node = Node::with(
        "allow_anonymous = true\n[tokens.t]\nsecret = 'secret-t'\nallow = ['monitor']\ngenerators = ['s*']",
    );
    node.ask("POST /v1/ids/tiny?count=3").ids();
    node.ask("POST /v1/ids/seq").ids();
    let ask = |line| node.http().request(line, &["Authorization: Bearer secret-t"], "");
    let answer = ask("GET /v1/cluster");
    assert_eq!(column(&answer.json()["generators"], "name"), ["seq"]);
    assert!(!answer.body.contains("tiny"), "{answer:?}");
    ask("GET /v1/cluster?generator=tiny").problem(403, "forbidden");
    ask("GET /v1/cluster?generatr=seq").problem(400, "invalid_request");
}

#[test]
fn the_link_gives_no_figures_without_the_pass() {
    let node = Node::with("");
    let mut wire = node.resp();
    wire.write(b"\0{\"survey\":\"wrong\"}\n");
    assert_eq!(wire.rest(), "");
}

#[test]
fn looking_reserves_nothing() {
    let node = Node::with("");
    node.send("PUT /v1/generators/idle", r#"{"kind":"sequence"}"#).json();
    let current = || node.ask("GET /v1/generators/idle/counter").json()["current"].take();
    assert_eq!(current(), Value::Null);
    node.ask("GET /v1/caller").json();
    node.ask("GET /v1/cluster").json();
    assert_eq!(current(), Value::Null);
}

#[test]
fn a_counter_shows_its_floor_and_its_number() {
    let node = Node::with(
        "[generators.strict]\nkind = 'sequence'\norder = 'strict'\n\
         [generators.keyed]\nkind = 'sequence'\norder = 'strict'\nkeyed = true",
    );
    let counter = |name: &str| node.ask(&format!("GET /v1/generators/{name}/counter"));
    let number = |value: &Value| value.as_str().unwrap().parse::<u64>().unwrap();
    assert_eq!(counter("tiny").json(), json!({"floor": null, "current": null, "exact": false, "last": "3"}));

    node.send("POST /v1/generators/dense/advance", r#"{"above":"40"}"#).json();
    node.ask("POST /v1/ids/dense?count=2").ids();
    let dense = counter("dense").json();
    assert_eq!(
        [&dense["floor"], &dense["current"], &dense["exact"]],
        [&Value::Null, &json!("42"), &json!(true)]
    );

    for (name, query) in [("seq", ""), ("strict", ""), ("keyed", "?key=k")] {
        node.send(&format!("POST /v1/generators/{name}/advance"), r#"{"above":"5000"}"#).json();
        let id: u64 = node.ask(&format!("POST /v1/ids/{name}{query}")).ids()[0].parse().unwrap();
        let shown = counter(name).json();
        assert!(shown["floor"] == "5000" && (5001..=number(&shown["current"])).contains(&id), "{id} {shown}");
    }
    assert_has(&counter("default").problem(400, "invalid_request"), "not a sequence");
    counter("nothing").problem(404, "not_found");
}
