//! Other systems' routes, against replies recorded from those systems.

use super::assert_has;
use crate::support::{Http, Node, assert_unique};

const TEXT: &str = "text/plain;charset=UTF-8";
const JSON: &str = "application/json;charset=UTF-8";

#[track_caller]
fn answers(http: &mut Http, path: &str, content_type: &str, body: &str) {
    let reply = http.get(path);
    assert_eq!((reply.status, reply.header("content-type"), &*reply.body), (200, Some(content_type), body));
}

#[test]
fn leaf() {
    let config = "[generators.order]\nkind='sequence'\n[generators.'order.v2']\nkind='sequence'\nstart=500\n\
        [generators.text]\nkind='uuid'";
    let node = Node::new().env("TZ", "Asia/Shanghai").config(config).started();
    let http = &mut node.http();
    assert_eq!(http.send("HEAD", "/api/segment/get/order", &[], "").unwrap().status, 200);
    answers(http, "/api/segment/get/order", TEXT, "1");
    answers(http, "/api/segment/get/order/?x=1", TEXT, "2");
    answers(http, "/api/segment/get/order.v2", TEXT, "500");
    let posted = http.send("POST", "/api/segment/get/order", &[("Accept", "application/json")], "").unwrap();
    assert_eq!((posted.header("content-type"), &*posted.body), (Some(JSON), "3"));
    assert_eq!(http.get("/api/segment/get/").status, 404);
    assert_eq!(http.get("/api/segment/get/text").status, 500);
    let unknown = http.get("/api/segment/get/Order");
    assert_eq!(unknown.status, 500);
    assert_eq!(unknown.json()["message"], "Result{id=-2, status=EXCEPTION}");
    assert_eq!(unknown.json()["path"], "/api/segment/get/Order");

    let id = http.get("/api/snowflake/get/anything").body;
    assert!(id.parse::<u64>().unwrap() < http.numbers("default", 1)[0]);
    let decoded =
        r#"{"workerId":"5","sequenceId":"103","timestamp":"1700000000999(2023-11-15 06:13:20.999)"}"#;
    answers(http, "/decodeSnowflakeId?snowflakeId=1724551114646376551", JSON, decoded);
    answers(http, "/decodeSnowflakeId?snowflakeId=x", JSON, r#"{"errorMsg":"snowflake Id反解析发生异常!"}"#);
    assert_eq!(http.get("/decodeSnowflakeId").status, 400);

    assert_has(&http.get("/cache").body, "<tr><td>order</td><td>true</td><td>false</td><td>0</td><td>4</td>");
    assert_has(&http.get("/db").body, "<tr><th>tag</th><th>max</th><th>step</th><th>update</th></tr>");
    assert_eq!(http.get("/v1/status").json()["issued"]["order"], 3);
}

#[test]
fn tinyid() {
    let config = "[compat]\ntinyid_segment=100000\n\
        [generators.test]\nkind='sequence'\nstart=3\n[generators.wide]\nkind='sequence'\nstart=100002\n\
        [generators.odd]\nkind='sequence'\nincrement=2\n[generators.strict]\nkind='sequence'\norder='strict'\n\
        [generators.secret]\nkind='sequence'\n\
        [tokens.app]\nsecret='t'\ngenerators=['test','wide','odd','strict','absent']\n[tokens.slow]\nsecret='slow'\nrate=5";
    let node = Node::new().config(config).started();
    let http = &mut node.http();
    let path = |route: &str, rest: &str| format!("/tinyid/id/{route}?token=t&bizType={rest}");
    answers(http, &path("nextId", "test&batchSize=3"), JSON, r#"{"data":[3,4,5],"code":200,"message":""}"#);
    answers(http, &path("nextIdSimple", "test&batchSize=3"), TEXT, "6,7,8");
    answers(http, &path("nextIdSimple", "test"), TEXT, "9");
    answers(http, &path("nextId", "test&batchSize=0"), JSON, r#"{"data":[],"code":200,"message":""}"#);
    answers(http, &path("nextIdSimple", "test&batchSize=0"), TEXT, "");
    assert_eq!(http.post("/tinyid/id/nextIdSimple?token=t", "bizType=test").body, "10");
    assert_eq!(http.get(&path("nextIdSimple", "test&batchSize=200000")).body.split(',').count(), 100_000);
    assert_eq!(http.get(&path("nextId", "test&batchSize=x")).status, 400);

    let segment = r#"{"maxId":200001,"loadingId":120001,"currentId":100001,"delta":1,"remainder":0}"#;
    answers(
        http,
        &path("nextSegmentId", "wide"),
        JSON,
        &format!(r#"{{"data":{segment},"code":200,"message":""}}"#),
    );
    assert_eq!(http.post(&path("nextSegmentIdSimple", "wide"), "").body, "200001,220001,300001,1,0");

    // As its Java client reads a segment.
    let mut ids = Vec::new();
    for _ in 0..2 {
        let reply = http.post(&path("nextSegmentIdSimple", "odd"), "").body;
        let parts: Vec<u64> = reply.split(',').map(|part| part.parse().unwrap()).collect();
        ids.extend((parts[0] + 1..=parts[2]).filter(|id| id % parts[3] == parts[4]));
        ids.push(http.get(&path("nextIdSimple", "odd")).body.parse().unwrap());
    }
    assert!(ids.len() == 200_002 && ids.iter().all(|id| id % 2 == 1));
    assert_unique(ids);

    let refused = r#"{"data":null,"code":5,"message":"token is error"}"#;
    for query in ["bizType=test", "token=t", "token=wrong&bizType=test", "token=t&bizType=secret"] {
        answers(http, &format!("/tinyid/id/nextId?{query}"), JSON, refused);
        answers(http, &format!("/tinyid/id/nextSegmentIdSimple?{query}"), TEXT, "");
    }
    assert_eq!(http.get(&path("nextId", "absent")).json()["code"], 6);
    assert_eq!(http.get(&path("nextSegmentId", "strict")).json()["code"], 6);
    assert_has(&http.get("/tinyid/id/nextId?token=slow&bizType=test&batchSize=6").body, "limited to 5");
    for path in
        ["/api/segment/get/test", "/api/segment/get/test?token=t", "/genid", "/cache", "/db", "/expid?id=1"]
    {
        assert_eq!(http.get(path).status, 401, "{path}");
    }
}

#[test]
fn vesta() {
    let start = |layout| {
        let compat = "[compat]\nsnowflake='v'\ntimezone='Asia/Shanghai'";
        Node::new().config(&format!("{compat}\n[generators.v]\nlayout='{layout}'\nworkers='9'")).started()
    };
    let node = start("vesta-2015-max-peak");
    let published = r#"{"genMethod":2,"machine":1022,"seq":0,"time":12758739,"type":0,"version":0}"#;
    answers(&mut node.http(), "/expid?id=3456526092514361344", "text/plain", published);

    let node = start("vesta-max-peak");
    let http = &mut node.http();
    answers(http, "/transtime?time=12758739", "text/plain", "Thu May 28 16:05:39 CST 2015");
    answers(http, "/makeid?time=279958400&seq=7&machine=5&genMethod=2", "text/plain", "2606446052273822725");
    for id in [http.get("/genid").body, http.get("/makeid?time=1&seq=2").body] {
        assert_has(&http.get(&format!("/expid?id={id}")).body, r#"{"genMethod":3,"machine":9,"#);
    }
    let negative = http.get("/makeid?time=1&seq=2&version=1&type=1").body;
    let fields = r#"{"genMethod":3,"machine":9,"seq":2,"time":1,"type":1,"version":1}"#;
    assert!(negative.starts_with('-'));
    answers(http, &format!("/expid?id={negative}"), "text/plain", fields);
    for path in ["/makeid?time=1", "/makeid?time=1&seq=1048576", "/expid?id=x", "/transtime?time=-1"] {
        assert_eq!(http.get(path).status, 400, "{path}");
    }
}
