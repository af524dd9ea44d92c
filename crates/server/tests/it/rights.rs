//! `/v1/caller` offers what the routes would allow, and nothing else.

use serde_json::{Value, json};

use crate::support::{Answer, Node};

const TOKENS: [(&str, &str); 6] = [
    ("issue", "allow = ['issue']"),
    ("decode", "allow = ['decode']\ngenerators = ['hid*', 'seq']"),
    ("watch", "allow = ['issue', 'monitor']"),
    ("some", "allow = ['admin']\ngenerators = ['d*']"),
    ("admin", "allow = ['admin']"),
    ("all", "allow = ['issue', 'decode', 'monitor', 'admin']"),
];

fn start() -> Node {
    Node::with(
        &TOKENS.map(|(name, rest)| format!("[tokens.{name}]\nsecret = 'secret-{name}'\n{rest}\n")).concat(),
    )
}

fn ask(node: &Node, token: &str, line: &str) -> Answer {
    // No route can act on this body, and each checks the token first.
    node.http().request(line, &[&format!("Authorization: Bearer secret-{token}")], "?")
}

fn offers(rights: &Value, action: &str) -> bool {
    rights["may"].as_array().unwrap().contains(&json!(action))
}

#[test]
fn an_action_is_offered_if_its_route_lets_the_token_in() {
    let node = start();
    for (token, _) in TOKENS {
        let rights = ask(&node, token, "GET /v1/caller").json();
        let agree = |rights: &Value, action, line: &str| {
            assert_eq!(offers(rights, action), ask(&node, token, line).status != 403, "{token}: {line}");
        };
        agree(&rights, "monitor", "GET /v1/status");
        agree(&rights, "preview", "POST /v1/preview");
        agree(&rights, "create", "PUT /v1/generators/dozen");
        agree(&rights, "identify", "GET /v1/decode/1");
        agree(&rights, "recover", "GET /v1/recover/plan");
        for generator in rights["generators"].as_array().unwrap() {
            let name = generator["name"].as_str().unwrap();
            agree(generator, "issue", &format!("POST /v1/ids/{name}"));
            agree(generator, "decode", &format!("GET /v1/ids/{name}/1"));
            agree(generator, "describe", &format!("GET /v1/generators/{name}"));
            agree(generator, "edit", &format!("PATCH /v1/generators/{name}"));
            assert_eq!(offers(generator, "delete"), offers(generator, "edit"));
            if generator["kind"] == "snowflake" {
                assert!(!offers(generator, "counter") && !offers(generator, "advance"));
            } else {
                agree(generator, "counter", &format!("GET /v1/generators/{name}/counter"));
                agree(generator, "advance", &format!("POST /v1/generators/{name}/advance"));
            }
        }
    }
}

#[test]
fn a_token_is_told_only_the_names_that_it_may_know() {
    let node = start();
    let generators = |token| ask(&node, token, "GET /v1/caller").json()["generators"].take();
    let decodable = |name| json!({"name": name, "kind": "trend", "may": ["decode"]});
    assert_eq!(generators("decode"), json!([decodable("hidden"), decodable("seq")]));
    assert_eq!(generators("issue"), json!([]));
    assert_eq!(generators("all").as_array().unwrap().len(), 7);
}
