use serde_json::json;

use crate::support::{Node, assert_has, assert_starts};

#[test]
fn issues_as_json_or_text_and_head_spends_nothing() {
    let node = Node::with("");
    let answer = node.ask("POST /v1/ids/seq?count=2");
    assert_eq!(answer.body, r#"{"ids":["1","2"]}"#);
    assert_eq!(answer.header("cache-control"), Some("no-store"));
    assert_eq!(node.ask("HEAD /v1/ids/seq").status, 200);
    assert_eq!(node.ask("HEAD /v1/ids/nothing").status, 404);

    let mut wire = node.http();
    assert_eq!(wire.request("GET /v1/ids/seq?count=2", &["Accept: text/plain"], "").body, "3\n4\n");
    assert_eq!(wire.request("GET /v1/ids/seq", &["Accept: application/json, text/plain"], "").ids(), ["5"]);
    assert_eq!(wire.request("GET /v1/ids/invoice", &[], "").ids(), ["INV-000001"]);

    let many = wire.request("GET /v1/ids/default?count=100000", &[], "").ids();
    assert_eq!(many.len(), 100_000);
    assert!(many.iter().map(|id| id.parse::<u64>().unwrap()).is_sorted_by(|a, b| a < b));
}

#[test]
fn bad_requests_name_the_cause_and_spend_nothing() {
    let node = Node::with("");
    for query in
        ["count=0", "count=100001", "count=-1", "count=x", "count=", "count=1&count=2", "cout=2", "key=k"]
    {
        node.ask(&format!("GET /v1/ids/seq?{query}")).problem(400, "invalid_request");
    }
    node.send("POST /v1/ids/seq", r#"{"count":2}"#).problem(400, "invalid_request");
    node.ask(&format!("GET /v1/ids/dense?key={}", "k".repeat(257))).problem(400, "invalid_request");
    for query in ["", "field.gene=16", "field.gene=x", "field.gene=1&field.other=1"] {
        node.ask(&format!("GET /v1/ids/gene?{query}")).problem(400, "invalid_request");
    }
    assert_has(&node.ask("GET /v1/ids/nothing").problem(404, "not_found"), "nothing");
    node.ask("GET /v2/ids").problem(404, "not_found");
    let wrong_method = node.ask("DELETE /v1/ids/seq");
    wrong_method.problem(405, "invalid_request");
    assert_eq!(wrong_method.header("allow"), Some("GET, POST, HEAD"));
    assert_eq!(node.ask("GET /v1/ids/seq").ids(), ["1"]);

    assert_eq!(node.ask("GET /v1/ids/tiny?count=3").ids(), ["1", "2", "3"]);
    node.ask("GET /v1/ids/tiny").problem(409, "exhausted");
}

#[test]
fn an_idempotency_key_repeats_its_answer() {
    let node = Node::with("");
    for name in ["default", "seq", "dense"] {
        let ask = |count| {
            node.http().request(&format!("POST /v1/ids/{name}?count={count}"), &["Idempotency-Key: a"], "")
        };
        assert_eq!(ask(2).ids(), ask(2).ids());
        ask(3).problem(422, "idempotency_mismatch");
    }
}

#[test]
fn decodes() {
    let node = Node::with("");
    let id = (1_700_000_000_999_u64 - 1_288_834_974_657) << 22 | 10 << 17 | 21 << 12 | 99;
    let fields = json!({"datacenter": 10, "worker": 21, "sequence": 99});
    assert_eq!(
        node.ask(&format!("GET /v1/ids/default/{id}")).json(),
        json!({"id": id.to_string(), "unix_ms": 1_700_000_000_999_u64, "time": "2023-11-14T22:13:20.999Z", "fields": fields})
    );
    assert_eq!(node.ask("GET /v1/ids/invoice/%20INV-000042").json()["n"], "42");
    let id = node.ask("GET /v1/ids/gene?field.gene=9").ids().remove(0);
    assert_eq!(node.ask(&format!("GET /v1/ids/gene/{id}")).json()["fields"]["gene"], 9);
    node.ask("GET /v1/ids/default/banana").problem(400, "invalid_request");
}

#[test]
fn generators_are_created_changed_and_deleted() {
    let node = Node::start("");
    let definition = r#"{"kind":"sequence","start":10}"#;
    let created = node.send("PUT /v1/generators/a%3Ab", definition);
    assert_eq!((created.status, &created.json()["name"]), (201, &json!("a:b")));
    assert_eq!(node.send("PUT /v1/generators/a:b", &format!("\u{feff}{definition}\r\n")).status, 200);
    node.send("PUT /v1/generators/a:b", r#"{"kind":"sequence","start":1}"#).problem(409, "conflict");
    for body in ["", "{", "[]", r#"{"kind":"sequence","strat":1}"#] {
        node.send("PUT /v1/generators/c", body).problem(400, "invalid_request");
    }
    node.send("PUT /v1/generators/no%20spaces", definition).problem(400, "invalid_request");
    assert_eq!(node.ask("GET /v1/generators/a:b").json()["definition"]["kind"], "sequence");
    let list = node.ask("GET /v1/generators").json();
    assert_eq!(
        (&list["generators"][0]["name"], &list["generators"][1]["name"]),
        (&json!("a:b"), &json!("default"))
    );

    let mut wire = node.http();
    assert_eq!(wire.request("GET /v1/ids/a:b", &[], "").ids(), ["10"]);
    let narrowed =
        node.send("PUT /v1/generators/a:b", r#"{"kind":"sequence","start":10,"increment":2}"#).json();
    assert!(narrowed["mark"].as_str().unwrap().parse::<u64>().unwrap() >= 10);
    assert_eq!(node.ask("DELETE /v1/generators/a:b").status, 204);
    wire.request("GET /v1/ids/a:b", &[], "").problem(404, "not_found");
    node.ask("GET /v1/generators/a:b").problem(404, "not_found");
}

#[test]
fn counters_are_read_and_advanced() {
    let node = Node::with("");
    let current =
        |key| node.ask(&format!("GET /v1/generators/dense/current?key={key}")).json()["current"].take();
    assert_eq!(current("a"), json!(null));
    assert_eq!(node.ask("GET /v1/ids/dense?key=a&count=2").ids(), ["1", "2"]);
    assert_eq!(current("a"), "2");

    let advance = |name, body| node.send(&format!("POST /v1/generators/{name}/advance"), body);
    assert_eq!(advance("dense", r#"{"keys":{"a":"1","b c":"100","订单":7}}"#).json()["raised"], 2);
    assert_eq!(advance("dense", r#"{"key":"d","above":"5"}"#).json()["raised"], 1);
    assert_eq!(
        [current("a"), current("b+c"), current("%E8%AE%A2%E5%8D%95"), current("d")],
        ["2", "100", "7", "5"]
    );

    assert_eq!(advance("seq", r#"{"above":"1000000"}"#).status, 200);
    assert_eq!(node.ask("GET /v1/ids/seq").ids(), ["1000001"]);
    for body in ["{}", r#"{"above":"1e6"}"#, r#"{"above":-1}"#, r#"{"key":"k","above":"1"}"#] {
        advance("seq", body).problem(400, "invalid_request");
    }
    node.ask("GET /v1/generators/seq/current").problem(400, "invalid_request");
}

#[test]
fn explains_ranges_composes_and_previews() {
    let node = Node::with("");
    assert_eq!(node.ask("GET /v1/generators/default/explain").json()["ids_per_second"], 4_096_000);
    node.ask("GET /v1/generators/seq/explain").problem(400, "invalid_request");

    let first = (1_700_000_000_000_u64 - 1_288_834_974_657) << 22;
    let range = node.ask("GET /v1/generators/default/range?from=1700000000000&to=2023-11-15T06:13:20+08:00");
    assert_eq!(range.json(), json!({"min": first.to_string(), "max": (first + (1 << 22) - 1).to_string()}));
    node.ask("GET /v1/generators/default/range?from=1").problem(400, "invalid_request");
    let composed = node.ask("GET /v1/generators/default/compose?time=1700000000000&field.sequence=7");
    assert_eq!(composed.json(), json!({"id": (first + 7).to_string(), "issued": false}));

    let preview = |definition| node.send("POST /v1/preview", definition).json();
    let serial = preview(r#"{"kind":"sequence","format":"A{n:3}","increment":5}"#);
    assert_eq!((&serial["samples"], &serial["issued"]), (&json!(["A001", "A006", "A011"]), &json!(false)));
    assert_eq!(preview(r#"{"kind":"snowflake","layout":"js53"}"#)["explanation"]["javascript_safe"], true);
    for (definition, len) in [(r#"{"kind":"uuid"}"#, 36), (r#"{"kind":"ulid"}"#, 26)] {
        assert_eq!(preview(definition)["samples"][0].as_str().unwrap().len(), len);
    }
    let scrambled =
        preview(r#"{"kind":"snowflake","layout":"time:41 worker:8 sequence:12 g:2","scramble":"tail"}"#);
    assert_eq!(scrambled["samples"].as_array().unwrap().len(), 3);
    node.send("POST /v1/preview", r#"{"kind":"sequence","format":"A"}"#).problem(400, "invalid_request");
}

#[test]
fn reports_health_status_and_metrics() {
    let node = Node::with("");
    for path in ["/healthz", "/readyz", "/readyz?generator=seq"] {
        assert_eq!(node.ask(&format!("GET {path}")).status, 200, "{path}");
    }
    node.ask("GET /readyz?generator=nothing").problem(404, "not_found");
    assert_eq!(node.ask("GET /v1/ids/seq?count=5").ids()[0], "1");
    node.resp().pipeline("INCR seq; INCR order:secret-key");

    assert_eq!(node.ask("GET /v1/status").json()["issued"], json!({"seq": 6, "dense": 1}));
    assert_eq!(node.metric(r#"fahao_ids_issued_total{generator="seq"}"#), 6.0);
    assert_eq!(node.metric(r#"fahao_errors_total{protocol="http",code="not_found"}"#), 1.0);
    assert_eq!(node.metric(r#"fahao_call_duration_seconds_count{protocol="http"}"#), 1.0);
    assert_eq!(node.metric("fahao_store_up"), 1.0);

    assert!(!node.ask("GET /metrics").body.contains("secret-key"));
}

#[test]
fn an_idempotency_key_means_the_same_in_the_query_as_in_the_header() {
    let node = Node::with("");
    let with_header = |line| node.http().request(line, &["Idempotency-Key: order 7"], "");
    assert_eq!(with_header("POST /v1/ids/dense").ids(), ["1"]);
    assert_eq!(node.ask("POST /v1/ids/dense?idempotency_key=order%207").ids(), ["1"]);
    assert_has(
        &with_header("POST /v1/ids/dense?idempotency_key=other").problem(400, "invalid_request"),
        "not both",
    );
    assert_eq!(node.ask("POST /v1/ids/dense").ids(), ["2"]);
}

#[test]
fn a_web_page_cannot_drive_an_open_node() {
    let node = Node::with("");
    let put = |headers: &[&str]| node.http().request("PUT /v1/generators/new", headers, r#"{"kind":"ulid"}"#);
    let issue = |headers: &[&str]| node.http().request("GET /v1/ids/seq", headers, "");
    for headers in [
        &["Origin: http://page.example"][..],
        &["Origin: null"],
        &["Origin: http://127.0.0.1:1"],
        &["Sec-Fetch-Site: cross-site"],
        &["Sec-Fetch-Site: same-site"],
        &["Host: page.example:7070", "Origin: http://page.example:7070"],
        &["Host: 127.0.0.1.page.example", "User-Agent: Mozilla/5.0"],
    ] {
        put(headers).problem(403, "forbidden");
        issue(headers).problem(403, "forbidden");
    }
    put(&["Host: page.example"]).problem(403, "forbidden");
    assert_eq!(issue(&["Host: upstream"]).ids(), ["1"]);
    assert_eq!(
        put(&["Host: localhost:1", "Origin: http://localhost:1", "Sec-Fetch-Site: same-origin"]).status,
        201
    );
    assert_eq!(put(&["Host: [::1]:7070"]).status, 200);

    for request in [
        "POST / HTTP/1.1\r\nHost: x\r\n\r\nINCR seq\r\n",
        "GET / HTTP/1.1\r\nINCR seq\r\n",
        "\x16\x03\nINCR seq\n",
    ] {
        let mut wire = node.resp();
        wire.write(request);
        let replies = wire.rest();
        assert_starts(&replies, "-ERR invalid_request: Protocol error");
        assert_eq!(replies.lines().count(), 1);
    }
    assert_eq!(issue(&[]).ids(), ["2"]);
}

#[test]
fn a_connection_answers_alike_before_and_after_hyper_takes_it_over() {
    let node = Node::with("");
    let (mut direct, mut taken_over) = (node.http(), node.http());
    assert_eq!(taken_over.request("HEAD /healthz", &[], "").status, 200);
    let cases: [(&str, &[&str]); 8] = [
        ("POST /v1/ids/invoice?count=2", &["IDEMPOTENCY-KEY: a", "Accept: text/plain"]),
        ("GET /v1/ids/invoice/INV-000001", &["Connection: Keep-Alive"]),
        ("GET /v1/ids/seq", &["oRiGiN: http://other.example"]),
        ("GET /v1/ids/seq?count=0", &[]),
        ("GET /v1/ids/no%20such", &[]),
        ("POST /healthz", &[]),
        ("GET /nowhere?", &[]),
        ("GET /", &[]),
    ];
    for (line, headers) in cases {
        let [one, other] = [&mut direct, &mut taken_over].map(|wire| {
            let mut answer = wire.request(line, headers, "");
            assert!(answer.header("date").is_some_and(|date| date.ends_with(" GMT")), "{answer:?}");
            answer.headers.retain(|header| !header.starts_with("date"));
            answer.headers.sort();
            format!("{answer:?}")
        });
        assert_eq!(one, other, "{line}");
    }
}

#[test]
fn a_pipeline_keeps_its_order_when_hyper_takes_over_in_the_middle() {
    let node = Node::with("");
    let plain = "GET /v1/ids/seq HTTP/1.1\r\nHost: localhost\r\n\r\n";
    let others = [
        "POST /v1/ids/seq HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}".to_owned(),
        "POST /v1/ids/seq HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n2\r\n{}\r\n0\r\n\r\n".to_owned(),
        format!("GET /v1/ids/seq HTTP/1.1\r\nHost: localhost\r\nCookie: {}\r\n\r\n", "a".repeat(5000)),
        format!("GET /v1/ids/seq HTTP/1.1\r\nHost: localhost\r\n{}\r\n", "A: b\r\n".repeat(40)),
    ];
    let mut expected = 1..;
    for other in others {
        let mut wire = node.http();
        wire.write([plain.repeat(60), other, plain.into()].concat());
        for number in expected.by_ref().take(62) {
            assert_eq!(wire.answer(true).ids(), [number.to_string()]);
        }
    }
}
