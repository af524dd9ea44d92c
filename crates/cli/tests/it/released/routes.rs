use crate::support::Node;

const GENERATORS: &str = r#"
[generators]
gene = { layout = "time:41 worker:6 sequence:12 gene:4" }
trend = { kind = "sequence" }
dense = { kind = "sequence", order = "dense" }
"#;

/// A request, its body, and the status and a part of the answer.
const ROUTES: &[(&str, &str, u16, &str)] = &[
    ("POST /v1/ids/trend?count=2", "", 200, r#""ids":["1","2"]"#),
    ("GET /v1/ids/dense?key=k", "", 200, r#""ids":["1"]"#),
    ("GET /v1/ids/gene?field.gene=1", "", 200, r#""ids""#),
    ("GET /v1/ids/gene?field.gene.key=77", "", 200, r#""ids""#),
    ("HEAD /v1/ids/trend", "", 200, ""),
    ("GET /v1/ids/trend/42", "", 200, r#""n":"42""#),
    ("PUT /v1/generators/made", r#"{"kind":"uuid"}"#, 201, r#""definition""#),
    ("PUT /v1/generators/made", r#"{"kind":"uuid"}"#, 200, r#""definition""#),
    ("GET /v1/generators/made", "", 200, r#""kind":"uuid""#),
    ("GET /v1/generators", "", 200, r#""generators""#),
    ("DELETE /v1/generators/made", "", 204, ""),
    ("GET /v1/generators/made", "", 404, r#""code":"not_found""#),
    ("POST /v1/preview", r#"{"kind":"snowflake"}"#, 200, r#""samples""#),
    ("GET /v1/generators/dense/current?key=k", "", 200, r#""current":"1""#),
    ("POST /v1/generators/dense/advance", r#"{"above":"5"}"#, 200, r#""name":"dense""#),
    ("POST /v1/generators/dense/advance", r#"{"key":"k","above":"5"}"#, 200, r#""raised":1"#),
    ("POST /v1/generators/dense/advance", r#"{"keys":{"k":"6","l":"7"}}"#, 200, r#""raised":2"#),
    ("POST /v1/generators/dense/advance", r#"{"keys_hex":{"ff":"7"}}"#, 200, r#""raised":1"#),
    ("POST /v1/generators/trend/detach", "", 409, "source"),
    ("GET /v1/generators/gene/explain", "", 200, r#""ids_per_second""#),
    ("GET /v1/generators/gene/range?from=2024-01-01&to=2024-01-02", "", 200, r#""min""#),
    ("GET /v1/generators/gene/compose?time=2024-01-01&field.gene=1", "", 200, r#""issued":false"#),
    ("GET /v1/generators/gene/reserve", "", 200, r#""local":true"#),
    ("POST /v1/generators/trend/reserve", r#"{"count":10}"#, 200, r#""receipt""#),
    ("POST /v1/generators/gene/reserve", r#"{"action":"claim","length_ms":1000}"#, 200, r#""until""#),
    ("GET /v1/status", "", 200, r#""nodes""#),
    ("GET /metrics", "", 200, "fahao_store_up"),
    ("GET /openapi.json", "", 200, r#""openapi""#),
    ("GET /healthz", "", 200, ""),
    ("GET /readyz", "", 200, ""),
    ("GET /readyz?generator=trend", "", 200, ""),
    ("GET /", "", 200, "<html"),
    // Leaf's.
    ("GET /api/segment/get/dense", "", 200, "6"),
    ("GET /api/snowflake/get/any", "", 200, ""),
    ("GET /decodeSnowflakeId?snowflakeId=1724551114655502435", "", 200, r#""workerId""#),
    ("GET /cache", "", 200, "trend"),
    ("GET /db", "", 200, "trend"),
    // tinyid's.
    ("GET /tinyid/id/nextId?bizType=dense&batchSize=2", "", 200, r#""data":[7,8]"#),
    ("GET /tinyid/id/nextIdSimple?bizType=dense&batchSize=2", "", 200, "9,10"),
    ("GET /tinyid/id/nextSegmentId?bizType=trend", "", 200, r#""maxId""#),
    ("GET /tinyid/id/nextSegmentIdSimple?bizType=trend", "", 200, ","),
    // vesta's.
    ("GET /genid", "", 200, ""),
    ("GET /expid?id=1724551114655502435", "", 200, r#""machine""#),
    ("GET /transtime?time=15000000000", "", 200, "2011"),
    ("GET /makeid?time=1&seq=2&machine=3", "", 200, "4206594"),
    ("POST /v1/recover", r#"{"margin":"1000"}"#, 200, ""),
];

#[test]
fn every_route_answers_as_it_did() {
    let node = Node::new().config(GENERATORS).started();
    let mut http = node.http();
    for (request, body, status, part) in ROUTES {
        let (method, path) = request.split_once(' ').unwrap();
        let answer = http.send(method, path, &[], body).unwrap();
        assert!(answer.status == *status && answer.body.contains(part), "{request} {body}: {answer:?}");
    }
}
