//! Holds `/openapi.json` against the server.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::Node;

/// Checks the parts of JSON Schema that the document uses. A property that it does not list is a mistake.
pub fn check(document: &Value, schema: &Value, value: &Value, at: &str) -> Result<(), String> {
    if let Some(target) = schema["$ref"].as_str() {
        return check(document, document.pointer(&target[1..]).unwrap(), value, at);
    }
    if let Some(choices) = schema["oneOf"].as_array() {
        return choices.iter().map(|choice| check(document, choice, value, at)).reduce(Result::or).unwrap();
    }
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    };
    let list = |key: &str| schema[key].as_array().into_iter().flatten();
    let is_kind = schema["type"] == kind || list("type").any(|one| one == kind);
    let is_listed = schema["enum"].is_null() || list("enum").any(|one| one == value);
    if !is_kind || !is_listed || list("required").any(|key| value.get(key.as_str().unwrap()).is_none()) {
        return Err(format!("{at}: {value} does not fit {schema}"));
    }
    for item in value.as_array().into_iter().flatten() {
        check(document, &schema["items"], item, at)?;
    }
    for (key, item) in value.as_object().into_iter().flatten() {
        match (schema["properties"].get(key), &schema["additionalProperties"]) {
            (Some(inner), _) | (None, inner @ Value::Object(_)) => {
                check(document, inner, item, &format!("{at}.{key}"))?
            }
            _ if schema["properties"].is_object() => return Err(format!("{at}: {key} is not documented")),
            _ => {}
        }
    }
    Ok(())
}

#[test]
fn every_operation_answers_as_documented() {
    let node = Node::with("");
    let document = node.ask("GET /openapi.json").json();
    let calls = [
        ("issue", "seq", "?count=2", "", 200),
        ("issueByGet", "dense", "?key=k", "", 200),
        ("decode", "default", "", "", 200),
        ("decode", "seq", "", "", 200),
        ("list", "", "", "", 200),
        ("define", "new", "", r#"{"kind":"uuid"}"#, 201),
        ("edit", "new", "", r#"{"outage_budget":"1h"}"#, 200),
        ("plan", "new", "", r#"{"kind":"uuid"}"#, 200),
        ("planEdit", "new", "", r#"{"outage_budget":"2h"}"#, 200),
        ("describe", "new", "", "", 200),
        ("delete", "new", "", "", 204),
        ("describe", "new", "", "", 404),
        ("current", "dense", "?key=k", "", 200),
        ("keys", "dense", "", "", 200),
        ("identify", "", "", "", 200),
        ("advance", "dense", "", r#"{"keys":{"k":"9"}}"#, 200),
        ("terms", "default", "", "", 200),
        ("terms", "invoice", "", "", 200),
        ("reserve", "seq", "", r#"{"count":10}"#, 200),
        ("reserve", "default", "", r#"{"action":"claim","length_ms":1000}"#, 200),
        ("detach", "nothing", "", "", 404),
        ("explain", "default", "", "", 200),
        ("range", "default", "?from=2024-01-01&to=2024-01-02", "", 200),
        ("compose", "gene", "?time=2024-01-01&field.gene=1", "", 200),
        ("preview", "", "", r#"{"kind":"snowflake"}"#, 200),
        ("preview", "", "", r#"{"kind":"ulid"}"#, 200),
        ("status", "", "", "", 200),
        ("cluster", "", "", "", 200),
        ("caller", "", "", "", 200),
        ("counter", "seq", "", "", 200),
        ("health", "", "", "", 200),
        ("ready", "", "?generator=seq", "", 200),
        ("metrics", "", "", "", 200),
        ("openapi", "", "", "", 200),
        ("upgrade", "", "", "", 200),
        ("excuse", "", "", r#"{"server":"2"}"#, 400),
        ("planRecovery", "", "?lost=90m&rate=5", "", 200),
        ("lift", "dense", "", "", 200),
        ("recover", "", "", r#"{"margin":"1000","margins":{"tiny":0}}"#, 200),
    ];
    let paths = document["paths"].as_object().unwrap();
    let operations: Vec<_> = paths
        .iter()
        .flat_map(|(path, methods)| {
            methods.as_object().unwrap().iter().map(move |(method, it)| (path, method, it))
        })
        .collect();
    let documented: BTreeSet<_> =
        operations.iter().map(|(.., it)| it["operationId"].as_str().unwrap()).collect();
    assert_eq!(documented, calls.iter().map(|call| call.0).collect());

    for (id, name, query, body, status) in calls {
        let (path, method, operation) = operations.iter().find(|(.., it)| it["operationId"] == id).unwrap();
        if !body.is_empty() {
            let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
            check(&document, schema, &serde_json::from_str(body).unwrap(), id).unwrap();
        }
        let path = path.replace("{name}", name).replace("{id}", "42");
        let answer = node.send(&format!("{} {path}{query}", method.to_uppercase()), body);
        assert_eq!(answer.status, status, "{id}: {answer:?}");
        let response = match status {
            400.. => &document["components"]["responses"]["problem"],
            _ => &operation["responses"][status.to_string()],
        };
        assert!(response.is_object(), "{id} does not document {status}");
        if let Some(media) = answer.header("content-type").and_then(|media| media.split(';').next()) {
            let value = serde_json::from_str(&answer.body).unwrap_or(Value::String(answer.body.clone()));
            check(&document, &response["content"][media]["schema"], &value, id).unwrap();
        }
    }

    for (path, methods) in paths {
        for method in
            ["get", "put", "post", "delete", "patch"].into_iter().filter(|it| methods.get(it).is_none())
        {
            let path = path.replace("{name}", "seq").replace("{id}", "1");
            assert_eq!(node.ask(&format!("{} {path}", method.to_uppercase())).status, 405, "{method} {path}");
        }
    }
}
