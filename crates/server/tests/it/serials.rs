//! Business numbers on each protocol, and counter code that reads before it sets.

use serde_json::json;

use crate::support::{Node, assert_has, assert_starts};

const SERIALS: &str = r#"
[generators.pay]
kind = "sequence"
order = "dense"
reset = "daily"
backdate = "400d"
format = "P/{date:%Y%m%d}/{key:4}{n:3}"
[generators.chat]
kind = "sequence"
order = "strict"
keyed = true
format = "{key}-{n:7}"
scramble = "key"
[generators.queue]
kind = "sequence"
order = "dense"
reset = "yearly"
unique = "period"
[generators.dated]
kind = "sequence"
format = "FV-{date:%Y}-{n}"
[generators.shanghai]
timezone = "Asia/Shanghai"
"#;

fn days_ago(days: i64) -> String {
    let at = jiff::Timestamp::now().as_millisecond() - days * 86_400_000;
    fahao_core::format_time(at)[..10].into()
}

#[test]
fn a_serial_bears_its_key_and_business_date() {
    let (node, date) = (Node::start(SERIALS), days_ago(40));
    let (mut wire, serial) = (node.resp(), |n| format!("P/{}/004200{n}", date.replace('-', "")));
    assert_eq!(node.ask(&format!("POST /v1/ids/pay?key=42&date={date}")).ids(), [serial(1)]);
    let replies = wire.pipeline(&format!(
        "NEXT pay KEY 42 DATE {date}; CURRENT pay KEY 42 DATE {date}; CURRENT pay KEY 42"
    ));
    assert_eq!(replies, [format!("${}", serial(2)), "$2".into(), "$-1".into()]);
    assert_eq!(
        node.ask(&format!("GET /v1/generators/pay/current?key=42&date={date}")).json(),
        json!({ "current": "2" })
    );
    assert_eq!(
        node.ask(&format!("GET /v1/ids/pay/{}", serial(2))).json(),
        json!({ "id": serial(2), "n": "2", "period": date, "key": "42" })
    );
    for query in
        ["pay", "pay?key=042", "pay?key=1&date=2020-01-01", "pay?key=1&date=x", &format!("dated?date={date}")]
    {
        node.ask(&format!("POST /v1/ids/{query}")).problem(400, "invalid_request");
    }
    let listed = json!({ "keys": [{ "key": "42", "period": date, "current": "2" }], "next": null });
    assert_eq!(node.ask("GET /v1/generators/pay/keys").json(), listed);
    node.ask("GET /v1/generators/pay/keys?cursor=zz").problem(400, "invalid_request");
}

#[test]
fn a_keyed_sequence_prints_its_key_on_every_path() {
    let node = Node::start(SERIALS);
    let mut wire = node.resp();
    let mut ids = node.ask("POST /v1/ids/chat?key=a").ids();
    for commands in ["NEXT chat KEY a", "NEXT chat KEY a; NEXT chat KEY a", "NEXT chat KEY a IDEMPOTENCY i"] {
        ids.extend(wire.pipeline(commands).iter().map(|reply| reply[1..].to_owned()));
    }
    for (id, n) in ids.iter().zip(1..) {
        assert_eq!(wire.command(&format!("DECODE chat {id}")), format!("*[$id ${id} $n ${n} $key $a]"));
    }
}

#[test]
fn a_reply_names_the_period_in_which_it_is_unique() {
    let node = Node::start(SERIALS);
    let answer = node.ask("POST /v1/ids/queue");
    assert_eq!(answer.json(), json!({ "ids": ["1"], "period": answer.header("fahao-period").unwrap() }));
    assert_eq!(node.resp().command("INCR queue"), ":2");
}

#[test]
fn released_clients_are_not_offered_a_finer_date() {
    let node = Node::start(SERIALS);
    assert_eq!(node.ask("GET /v1/generators/dated/reserve").json()["local"], false);
    node.send("POST /v1/generators/dated/reserve", r#"{"count":10}"#).problem(400, "invalid_request");
}

#[test]
fn a_range_of_one_date_is_that_day_in_the_generators_zone() {
    let node = Node::start(SERIALS);
    let range = node.ask("GET /v1/generators/shanghai/range?from=2026-12-26&to=2026-12-26").json();
    let time = |end: &str| {
        node.ask(&format!("GET /v1/ids/shanghai/{}", range[end].as_str().unwrap())).json()["time"].take()
    };
    assert_eq!([time("min"), time("max")], ["2026-12-25T16:00:00.000Z", "2026-12-26T15:59:59.999Z"]);
}

#[test]
fn the_server_says_which_generators_could_have_made_an_id() {
    let node = Node::start(SERIALS);
    let makers = |id: &str| {
        let found = node.ask(&format!("GET /v1/decode/{id}")).json();
        found["matches"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["name"].as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(makers(&node.ask("POST /v1/ids/pay?key=1").ids()[0]), "pay");
    assert_eq!(makers(&node.ask("POST /v1/ids/chat?key=a").ids()[0]), "chat");
    assert_eq!([makers("42"), makers("nonsense")], ["queue", ""]);
}

#[test]
fn two_callers_who_read_and_set_cannot_take_one_number() {
    let node = Node::with("");
    let (mut one, mut other) = (node.resp(), node.resp());
    assert_eq!(one.command("SET order:a 1"), "+OK");
    assert_has(&other.command("SET order:a 1"), "WATCH");

    assert_eq!(one.pipeline("WATCH order:a order:b; GET order:a"), ["+OK", "$1"]);
    assert_eq!(other.pipeline("WATCH order:a; MULTI; SET order:a 2; GET order:a; EXEC")[4], "*[+OK $2]");
    assert_eq!(one.pipeline("MULTI; INCR order:b; SET order:a 2; EXEC; GET order:b")[3..], ["*-1", "$-1"]);

    // Only a watched key may stay as it is, and `UNWATCH` ends the condition.
    assert_eq!(one.pipeline("WATCH order:a; MULTI; SET order:a 2; EXEC")[3], "*[+OK]");
    assert_starts(
        &one.pipeline("INCR order:c; WATCH order:c; MULTI; SET order:a 2; EXEC")[4],
        "-ERR conflict",
    );
    assert_eq!(one.pipeline("WATCH order:a; INCR order:a; UNWATCH; MULTI; INCR order:a; EXEC")[5], "*[:4]");
    assert_starts(
        &one.pipeline("WATCH order:a; MULTI; INCR order:a; SET order:a 1; EXEC")[4],
        "-ERR conflict",
    );
    assert_eq!(one.command("GET order:a"), "$4");
    assert_has(&one.pipeline("WATCH seq; MULTI; INCR order:a; EXEC")[3], "a WATCH failed");
}

#[test]
fn raising_a_counter_needs_its_own_scope() {
    let tokens = "[tokens.a]\nsecret = 'plain'\n[tokens.b]\nsecret = 'seeder'\nallow = ['issue', 'raise']";
    let node = Node::with(tokens);
    let mut wire = node.resp();
    let replies = wire.pipeline("AUTH plain; SETNX order:a 5; WATCH order:a; MULTI; SET order:a 5; EXEC");
    assert_has(&replies[1], "`raise`");
    assert_starts(&replies[5], "-NOPERM");
    assert_eq!(wire.pipeline("AUTH seeder; SET order:a 5 NX; INCR order:a"), ["+OK", "+OK", ":6"]);
}

#[test]
fn a_javascript_client_gets_a_large_id_as_text() {
    let node = Node::with("");
    let mut wire = node.resp();
    assert_starts(&wire.command("INCR default"), ":");
    wire.pipeline("CLIENT SETINFO LIB-NAME ioredis(app); SET order:a 9007199254740992");
    for commands in
        ["INCR default", &["INCR default"; 8].join(";"), "INCR order:a", "INCRBY order:a 2; INCRBY order:a 0"]
    {
        wire.pipeline(commands).iter().for_each(|reply| assert_starts(reply, "$"));
    }
    assert_eq!(wire.command("INCR seq"), ":1");
}
