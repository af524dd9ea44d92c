//! Grants for clients that issue in their own process.

use serde_json::{Value, json};

use crate::support::{Answer, Node, assert_has};

fn reserve(node: &Node, name: &str, body: Value) -> Answer {
    node.send(&format!("POST /v1/generators/{name}/reserve"), &body.to_string())
}

fn reserve_as(node: &Node, secret: &str, name: &str, body: Value) -> Answer {
    let (line, bearer) =
        (format!("POST /v1/generators/{name}/reserve"), format!("Authorization: Bearer {secret}"));
    node.http().request(&line, &[&bearer], &body.to_string())
}

fn number(value: &Value) -> u64 {
    value.as_str().unwrap().parse().unwrap()
}

#[test]
fn a_range_is_the_clients_alone_until_it_gives_back_the_tail() {
    let node = Node::start("");
    // Not in the config, or the node would reserve from it too.
    node.send("PUT /v1/generators/seq", r#"{"kind":"sequence"}"#).json();
    let first = reserve(&node, "seq", json!({ "count": 5000 })).json();
    assert_eq!(
        (&first["first"], &first["count"], &first["increment"]),
        (&json!("1"), &json!(5000), &json!(1))
    );
    assert_eq!(number(&first["left"]), fahao_core::MAX_ID - 5000);
    let second = reserve(&node, "seq", json!({ "count": "10", "after": first["receipt"] })).json();
    assert_eq!(second["first"], "5001");

    let give_back = |grant: &Value, unused: &str| {
        reserve(&node, "seq", json!({ "action": "give_back", "receipt": grant["receipt"], "unused": unused }))
            .json()
    };
    give_back(&first, "1");
    give_back(&second, "4001");
    let third = reserve(&node, "seq", json!({ "count": 10 })).json();
    assert_eq!(third["first"], "4001");
    // Neither a repeat nor a tail that starts too low frees what another holder has.
    give_back(&second, "4001");
    assert_eq!(reserve(&node, "seq", json!({ "count": 10 })).json()["first"], "4011");
    give_back(&reserve(&node, "seq", json!({ "count": 10 })).json(), "1");
    assert_eq!(node.ask("GET /v1/ids/seq").ids(), ["4021"]);
}

#[test]
fn a_window_is_claimed_extended_and_given_back() {
    let node = Node::with("");
    let terms = node.ask("GET /v1/generators/default/reserve").json();
    assert_eq!(
        terms["snowflake"]["fields"][1],
        json!({ "name": "datacenter", "role": "datacenter", "shift": 17, "bits": 5 })
    );
    let window = node.send("POST /v1/generators/default/reserve", "").json();
    let (from, until) = (number(&window["from"]), number(&window["until"]));
    let now = window["now_ms"].as_u64().unwrap() - terms["snowflake"]["epoch_ms"].as_u64().unwrap();
    assert!(until == from + 60_001 && from.abs_diff(now) < 10_000, "{window}");
    let own: u64 = node.ask("GET /v1/ids/default").ids()[0].parse().unwrap();
    assert_ne!(window["worker"], own >> 12 & 1023);

    let (worker, receipt) = (&window["worker"], &window["receipt"]);
    let extend = json!({ "action": "extend", "worker": worker, "receipt": receipt, "length_ms": u64::MAX });
    let longer = number(&reserve(&node, "default", extend.clone()).json()["until"]);
    assert!((900_000..960_000).contains(&(longer - from)), "the outage budget bounds it");
    let give_back =
        json!({ "action": "give_back", "worker": worker, "receipt": receipt, "unused": from + 500 });
    reserve(&node, "default", give_back).json();
    assert_eq!(reserve(&node, "default", extend).json()["lost"], true);
    let next = reserve(&node, "default", json!({ "action": "claim" })).json();
    assert!(next["worker"] == *worker && number(&next["from"]) >= from + 500, "{next}");
}

#[test]
fn what_cannot_be_lent_is_refused_and_its_definition_kept_back() {
    let node = Node::with("[generators.strict]\nkind = 'sequence'\norder = 'strict'");
    for name in ["strict", "dense", "hidden"] {
        assert_has(
            &reserve(&node, name, json!({ "count": 1 })).problem(400, "invalid_request"),
            "ask the server",
        );
        let terms = node.ask(&format!("GET /v1/generators/{name}/reserve")).json();
        assert!(
            terms["local"] == false && terms["order"].is_string() && terms["definition"].is_null(),
            "{terms}"
        );
    }
    reserve(&node, "nothing", json!({ "count": 1 })).problem(404, "not_found");
    for (name, body, cause) in [
        ("seq", json!({}), "`count`"),
        ("seq", json!({ "count": 0 }), "from 1 to"),
        ("seq", json!({ "count": 1_000_000_001 }), "from 1 to"),
        ("seq", json!({ "count": -1 }), "whole number"),
        ("seq", json!({ "cuont": 1 }), "cuont"),
        ("seq", json!({ "count": 1, "period": 7 }), "period"),
        ("seq", json!({ "action": "extend" }), "another range"),
        ("seq", json!({ "action": "steal" }), "give_back"),
        ("default", json!({ "action": "extend", "worker": 1 }), "`receipt`"),
        ("default", json!({ "action": "give_back", "worker": 1, "receipt": "r" }), "`unused`"),
    ] {
        assert_has(&reserve(&node, name, body).problem(400, "invalid_request"), cause);
    }
    assert_eq!(node.ask("GET /v1/ids/seq").ids(), ["1"]);
}

#[test]
fn a_client_can_drain_neither_its_rate_nor_a_counter_nor_a_pool() {
    let node = Node::with(
        "[tokens.slow]\nsecret = 'slow'\nallow = ['issue']\nrate = 5
         [tokens.a]\nsecret = 'a'\nallow = ['issue']\n[tokens.b]\nsecret = 'b'\nallow = ['issue']
         [tokens.reader]\nsecret = 'reader'\nallow = ['decode']
         [generators.few]\nkind = 'snowflake'\nworkers = '0-3'\n[generators.short]\nkind = 'sequence'\nmax = 100000",
    );
    let most = || json!({ "count": 1_000_000_000 });
    reserve(&node, "seq", most()).problem(401, "unauthenticated");
    reserve_as(&node, "reader", "seq", most()).problem(403, "forbidden");
    assert_eq!(reserve_as(&node, "slow", "seq", most()).json()["count"], 5);
    for (name, body) in [("seq", most()), ("default", json!({}))] {
        let mut answers = std::iter::repeat_with(|| reserve_as(&node, "slow", name, body.clone())).take(200);
        answers.find(|answer| answer.status != 200).unwrap().problem(429, "rate_limited");
    }
    assert_eq!(reserve_as(&node, "a", "short", most()).json()["count"], 100);
    let claims = ["a", "a", "a", "b", "b"].map(|secret| reserve_as(&node, secret, "few", json!({})).status);
    assert_eq!(claims, [200, 200, 503, 200, 503]);
}
