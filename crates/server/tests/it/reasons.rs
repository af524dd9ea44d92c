//! Errors and warnings carry a code, its parameters and the keys at fault, beside their English.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Answer, Node, assert_has};

fn problem(answer: Answer) -> Value {
    assert!(answer.status >= 400, "{answer:?}");
    serde_json::from_str(&answer.body).unwrap()
}

#[test]
fn a_refusal_has_a_code_parameters_and_keys() {
    let node = Node::with("");
    let refusal = problem(node.send("POST /v1/preview", r#"{"max_workers":900}"#));
    assert_eq!(refusal["detail"], "`max_workers` must be from 1 to 256, not 900");
    assert_eq!(refusal["params"], json!({ "key": "max_workers", "low": "1", "high": "256", "value": "900" }));
    let unreadable = problem(node.send("POST /v1/preview", r#"{"lease":"soon"}"#));
    assert_has(unreadable["detail"].as_str().unwrap(), "at line 1 column");

    for (line, body, reason, key) in [
        ("POST /v1/preview", r#"{"max_workers":900}"#, "number_out_of_range", Some("max_workers")),
        ("POST /v1/preview", r#"{"layout":"twiter"}"#, "misspelt_word", Some("layout")),
        ("POST /v1/preview", r#"{"layout":"time:41 sequence"}"#, "field_syntax", Some("layout")),
        ("POST /v1/preview", r#"{"format":"{n"}"#, "brace_not_closed", Some("format")),
        ("PUT /v1/generators/new", r#"{"lease":"soon"}"#, "bad_duration", Some("lease")),
        ("PUT /v1/generators/new", r#"{"source":{"type":"x"}}"#, "unknown_word", Some("source")),
        ("PUT /v1/generators/a%20b", "{}", "bad_name", None),
        ("PATCH /v1/generators/seq", r#"{"start":"x"}"#, "bad_integer", Some("start")),
        ("PATCH /v1/generators/seq", r#"{"start":9}"#, "key_frozen", Some("start")),
        ("DELETE /v1/generators/absent", "", "no_such_generator", None),
        ("POST /v1/ids/gene", "", "field_missing", None),
        ("POST /v1/ids/tiny?count=4", "", "sequence_exhausted", None),
        ("POST /v1/generators/tiny/advance", r#"{"above":"9"}"#, "number_past_limit", None),
        ("GET /v1/ids/invoice/7", "", "id_of_other_format", None),
    ] {
        let refusal = problem(node.send(line, body));
        assert_eq!(
            (refusal["reason"].as_str(), refusal["keys"][0].as_str()),
            (Some(reason), key),
            "{refusal}"
        );
    }
    assert_eq!(problem(Node::start("admin_token = 'x'").ask("GET /v1/status"))["reason"], "token_needed");
}

#[test]
fn no_key_of_a_definition_is_refused_without_a_reason() {
    let node = Node::start("");
    let values = [json!("?"), json!(-1), json!(u64::MAX), json!("9999d"), json!([""]), json!({})];
    for &key in fahao_core::Definition::KEYS {
        for (kind, value) in ["snowflake", "sequence", "uuid"]
            .iter()
            .flat_map(|kind| values.iter().map(move |value| (kind, value)))
        {
            let mut definition = json!({ "kind": kind });
            definition[key] = value.clone();
            let answer = node.send("POST /v1/preview", &definition.to_string());
            if answer.status != 200 {
                let refusal = problem(answer);
                let is_blamed = refusal["keys"].as_array().is_some_and(|keys| keys.contains(&key.into()));
                assert!(refusal["reason"].is_string() && is_blamed, "{definition}: {refusal}");
            }
        }
    }
}

#[test]
fn each_warning_has_its_reason_beside_it() {
    let node = Node::with("");
    let dated = "{date:%Y}{n}";
    for (definition, wanted) in [
        (json!({ "layout": "js53", "scramble": true }), Some("scramble_unsafe_in_javascript")),
        (json!({ "layout": "js53", "scramble": true, "max": (1u64 << 53) - 1 }), None),
        (json!({ "scramble": true }), None),
        (json!({ "format": dated }), Some("zone_defaults_to_utc")),
        (json!({ "format": dated, "timezone": "UTC" }), None),
        (
            json!({ "kind": "sequence", "order": "dense", "reset": "daily", "unique": "period" }),
            Some("zone_defaults_to_utc"),
        ),
        (json!({ "kind": "sequence", "format": "A{n}" }), None),
    ] {
        let preview = node.send("POST /v1/preview", &definition.to_string()).json();
        assert_eq!(preview["warning_reasons"][0]["reason"].as_str(), wanted, "{definition}");
        assert_eq!(preview["warning_reasons"][0]["detail"], preview["warnings"][0]);
    }
    let created = node.send("PUT /v1/generators/late", r#"{"epoch":"2999-01-01"}"#).json();
    assert_eq!(created["warning_reasons"][0]["reason"], "layout_not_begun");
    let advanced = node.send("POST /v1/generators/hidden/advance", r#"{"above":"9"}"#).json();
    assert_eq!(advanced["warning_reason"]["reason"], "floor_before_scrambling");
    let rounded = "1541815603606030000";
    let decoded = node.ask(&format!("GET /v1/ids/default/{rounded}")).json();
    assert_eq!(decoded["warning_reason"]["reason"], "maybe_rounded_by_spreadsheet");
    let offline = node.server.engine().generator("default").wait().unwrap().decode(rounded).unwrap();
    assert_eq!(decoded, json!(offline));
}

#[test]
fn a_reason_comes_back_from_the_node_that_owns_a_counter() {
    let store = TempDir::new().unwrap();
    let strict = "[generators.strict]\nkind = 'sequence'\norder = 'strict'\nlease = '30s'\nmax = 3";
    let toml = format!("store = 'sqlite://{}/fahao.db'\n{strict}", store.path().display());
    let owner = Node::start(&toml);
    assert_eq!(owner.ask("POST /v1/ids/strict?count=3").ids(), ["1", "2", "3"]);
    assert_eq!(problem(Node::start(&toml).ask("POST /v1/ids/strict"))["reason"], "sequence_exhausted");
}
