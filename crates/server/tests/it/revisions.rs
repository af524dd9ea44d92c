//! Edits and creations that are conditional on what the caller last read.

use std::thread;

use serde_json::json;
use tempfile::TempDir;

use crate::support::{Node, assert_has};

fn revision(node: &Node) -> String {
    node.ask("GET /v1/generators/seq").json()["revision"].as_str().unwrap().into()
}

#[test]
fn an_edit_is_planned_then_made_once() {
    let node = Node::with("");
    let (read, edit) = (revision(&node), r#"{"outage_budget":"1h"}"#);
    let change = json!([{"key": "outage_budget", "from": "15m", "to": "1h"}]);
    let planned = node.send(&format!("PATCH /v1/generators/seq/plan?revision={read}"), edit).json();
    node.ask("POST /v1/ids/seq").ids();
    assert_eq!((&planned["changes"], revision(&node)), (&change, read.clone()));

    let line = format!("PATCH /v1/generators/seq?revision={read}");
    let made = node.send(&line, edit).json();
    assert_eq!((&made["changes"], &made["revision"]), (&change, &json!(revision(&node))));
    assert_eq!(node.send(&line, edit).json()["changes"], json!([]), "as if its reply had been lost");

    for line in [line.clone(), line.replace('?', "/plan?"), line.replace("PATCH", "PUT")] {
        let late = node.send(&line, r#"{"kind":"sequence","outage_budget":"2h"}"#);
        assert_has(&late.problem(409, "conflict"), "was changed after it was read");
        assert_has(&late.body, r#""reason":"edited_meanwhile""#);
    }
    assert_eq!(json!(revision(&node)), made["revision"]);
}

#[test]
fn of_two_edits_that_race_on_two_nodes_one_is_refused() {
    let store = TempDir::new().unwrap();
    let nodes =
        [(); 2].map(|()| Node::with(&format!("store = 'sqlite://{}/fahao.db'", store.path().display())));
    for round in 1..=10 {
        let line = &format!("PATCH /v1/generators/seq?revision={}", revision(&nodes[0]));
        let mut statuses = thread::scope(|scope| {
            let edits = [0, 1].map(|index| {
                let (mut wire, body) =
                    (nodes[index].http(), format!(r#"{{"outage_budget":"{round}{index}s"}}"#));
                scope.spawn(move || wire.request(line, &[], &body).status)
            });
            edits.map(|edit| edit.join().unwrap())
        });
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 409]);
    }
}

#[test]
fn a_creation_can_be_repeated_and_never_edits() {
    let node = Node::with("");
    let create = |body| node.send("PUT /v1/generators/new?revision=none", body);
    let definition = r#"{"kind":"sequence","scramble":true,"outage_budget":"1h"}"#;
    assert_eq!([create(definition).status, create(definition).status], [201, 200]);
    for other in [r#"{"kind":"sequence","scramble":true}"#, r#"{"kind":"uuid"}"#] {
        assert_has(&create(other).problem(409, "conflict"), "choose another name");
    }
    assert_eq!(node.ask("GET /v1/generators/new").json()["definition"]["outage_budget"], "1h");
    assert_eq!(node.ask("DELETE /v1/generators/new").status, 204);
    assert_eq!(create(definition).status, 201);
}
