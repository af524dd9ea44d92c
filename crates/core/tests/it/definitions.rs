use std::time::Duration;

use fahao_core::{Definition, ErrorKind, Order, Source, System, check_name, parse_duration, parse_time};
use serde_json::json;

use crate::{assert_refused, compile, sequence};

const LEAF: &str = "kind='sequence', source={ type='leaf', url='mysql://app:hunter2@db/leaf', key='order' }";

#[test]
fn defaults_and_presets_are_pinned() {
    let stored = |keys| serde_json::to_value(compile(keys).unwrap().definition()).unwrap();
    let snowflake = json!({
        "kind": "snowflake", "layout": "time:41 datacenter:5 worker:5 sequence:12",
        "epoch": "2010-11-04T01:42:54.657Z", "tick": "1ms", "workers": "0-1023", "max_workers": 1,
        "max_drift": "1s", "max": "9223372036854775807", "timezone": "UTC", "scramble": false,
        "outage_budget": "15m", "idempotency_ttl": "24h",
    });
    assert_eq!(stored(""), snowflake);
    let sequence = json!({
        "kind": "sequence", "order": "trend", "lease": "2s", "start": 1, "increment": 1,
        "max": "9223372036854775807", "reset": "never", "timezone": "UTC", "scramble": false,
        "outage_budget": "15m", "idempotency_ttl": "24h",
    });
    assert_eq!(stored("kind='sequence'"), sequence);
    assert_eq!(stored("kind='uuid'")["version"], 7);
    assert_eq!(stored("format='{date:%H}{n}', timezone='Asia/Shanghai'")["timezone"], "+08:00");
}

#[test]
fn spellings_of_one_definition_are_equal() {
    let pairs = [
        ("layout='leaf'", "layout=' time:41,  worker:10 sequence:12', epoch=1288834974657, workers='all'"),
        ("epoch=2020-01-01T08:00:00+08:00, tick='1s'", "epoch=2020-01-01, tick='1000ms'"),
        ("workers=3", "workers='3-3'"),
        (
            "kind='sequence', start='5', timezone='asia/shanghai'",
            "kind='sequence', start=5, timezone='Asia/Shanghai'",
        ),
        ("timezone='+8', outage_budget='1h30m'", "timezone='+0800', outage_budget='90m'"),
        (
            "kind='sequence', order='dense', redis_keys=['b**', '\\x61']",
            "kind='sequence', order='dense', redis_keys=['a', 'b*']",
        ),
    ];
    for (one, other) in pairs {
        assert_eq!(compile(one).unwrap().definition(), compile(other).unwrap().definition());
    }
    let built = Definition::sequence().order(Order::Strict).lease(Duration::from_millis(500)).start(0);
    assert_eq!(built.compile(), compile("kind='sequence', order='strict', lease='500ms', start=0"));
}

#[test]
fn definitions_survive_toml_and_json() {
    for keys in ["scramble='tail', scramble_key_file='key.hex'", "kind='ulid'", LEAF] {
        let definition = compile(keys).unwrap().definition().clone();
        assert_eq!(toml::from_str::<Definition>(&toml::to_string(&definition).unwrap()).unwrap(), definition);
        assert_eq!(serde_json::from_value::<Definition>(json!(definition)).unwrap(), definition);
    }
    let twice = serde_json::from_str::<Definition>(r#"{"max": 1, "max": 2}"#).unwrap_err();
    assert!(twice.to_string().contains("given twice"));
}

#[test]
fn bad_snowflakes_are_refused_with_the_reason() {
    let cases = [
        ("layuot='twitter'", "did you mean `layout`"),
        ("kind='snowflak'", "did you mean `snowflake`"),
        ("start=5", "set `kind` to \"sequence\""),
        ("kind='uuid', format='{n}'", "does not apply to a uuid"),
        ("kind='uuid', version=1", "7 or 4"),
        ("layout='twiter'", "did you mean `twitter`"),
        ("layout='time:41 worker:10'", "needs `time` and `sequence`"),
        ("layout='worker:11 time:41 sequence:12'", "take 64 bits"),
        ("layout='sign:1=1 time:51 sequence:12'", "take 64 bits"),
        ("layout='time:41 worker:5 node:5 sequence:12'", "same field"),
        ("layout='time:41 seq:5 a:1 a:2'", "same field"),
        ("layout='time:41 seq:5 site:2=4'", "0 to 3"),
        ("layout='time:41 seq:5=1'", "cannot be constants"),
        ("layout='time:20 seq:33'", "at most 32 bits"),
        ("layout='time:41 seq:5 a\"b:1'", "a name is"),
        ("epoch='2020-01-01T00:00:00'", "with an offset"),
        ("epoch=-1", "out of range"),
        ("tick='0ms'", "1ms to 1h"),
        ("tick=10", "not a duration"),
        ("workers='0-1024'", "use 0 to 1023"),
        ("workers='9-3'", "rising ranges"),
        ("max_workers=257", "from 1 to 256"),
        ("layout='sonyflake', max_workers=2", "time above worker above sequence"),
        ("layout='time:41 worker:5 datacenter:5 sequence:12', max_workers=2", "time above worker"),
        ("order='dense'", "cannot be dense"),
        ("lease='1s'", "only to a strict snowflake"),
        ("order='strict', max_workers=2", "one owner"),
        ("order='strict', layout='time:41 shard:4 sequence:12'", "above any field of the caller's"),
        ("order='strict', layout='sequence:12 time:41'", "time above sequence"),
        ("order='strict', keyed=true", "set `kind` to \"sequence\""),
        ("kind='sequence', keyed=true", "needs `order = \"strict\"`"),
        ("kind='sequence', order='strict', keyed='yes'", "true or false"),
        ("kind='sequence', order='strict', sections=4", "set `keyed = true`"),
        ("kind='sequence', order='strict', keyed=true, sections=1025", "from 1 to 1024"),
        ("kind='sequence', order='strict', keyed=true, max_keys=127", "from 128"),
        ("kind='sequence', order='strict', keyed=true, reset='daily'", "remove `reset`"),
        ("outage_budget='8d'", "from 1s to 7d"),
        ("max=1000", "no tick"),
        ("max='9223372036854775808'", "must be from 0"),
        ("timezone='Asia/Shangai'", "such as Asia/Shanghai"),
        ("layout='js53', scramble='tail'", "at least 20 bits"),
        ("scramble_key_file='key'", "does nothing alone"),
        ("format='{date:%Y%m%d%H%M%S}{tail}'", "does not tell every tick apart"),
        ("format='{date:%m%d%H%M%S%3f}{tail}'", "does not tell every tick apart"),
        ("format='{date:%Y%m%d%H%M%S%3f}{tail}', scramble=true", "use `scramble = \"tail\"`"),
        ("format='{date:%H}{n}', timezone='Europe/Berlin'", "repeat an hour"),
        ("format='{field.wroker}{n}'", "did you mean `worker`"),
        ("format='{field.worker:1}{n}'", "use 2 to 32"),
    ];
    for (keys, reason) in cases {
        assert_refused(compile(keys), reason);
    }
}

#[test]
fn bad_sequences_are_refused_with_the_reason() {
    let cases = [
        ("increment=0", "from 1"),
        ("start=-1", "negative"),
        ("start=1.5", "not a whole number"),
        ("start=1000, format='{n:3}'", "above 999"),
        ("lease='99ms'", "from 100ms to 1m"),
        ("reset='daily'", "needs a `format`"),
        ("reset='daily', format='{date:%m%d}{n}'", "whole period"),
        ("reset='daily', format='{date:%Y%m}{n}'", "whole period"),
        ("reset='daily', format='{date:%Y%-m%d}{n}'", "not a date code"),
        ("format='ABC'", "no number"),
        ("format='{n}{n:4}'", "two numbers"),
        ("format='{n'", "not closed"),
        ("format='{tail}'", "part of a snowflake"),
        ("format='{luhn}{n}'", "after the number"),
        ("format='{n:base32}{luhn}'", "use {check}"),
        ("format='{n:base64}'", "unknown alphabet"),
        ("format='a {n}'", "cannot hold ' '"),
        ("format='\"{n}'", "cannot hold"),
        ("format='\u{202e}{n}'", "cannot hold"),
        ("scramble=true, format='{n:5}'", "at least 1000000 values"),
        ("scramble='tail'", "for snowflakes"),
        ("redis_keys=['a*']", "order = \"dense\""),
        ("order='dense', redis_keys=['a\\q']", "escapes"),
        ("scramble=true, source={ type='leaf', url='mysql://db', key='k' }", "plain trend"),
        ("source={ type='leaf', url='mysql://db' }", "`type`, `url` and `key`"),
        ("source={ type='leaf', url='mysql://db', key='k', table='a;b' }", "`table` must be"),
    ];
    for (keys, reason) in cases {
        assert_refused(compile(&format!("kind='sequence', {keys}")), reason);
    }
}

#[test]
fn only_edits_that_cannot_repeat_an_id_are_allowed() {
    let edit = |was: &str, now: &str| compile(was).unwrap().check_edit(&compile(now).unwrap());
    edit("", "workers='0-15', max_workers=4, max_drift='0s', outage_budget='1h', idempotency_ttl='1m'")
        .unwrap();
    edit("kind='sequence', increment=2", "kind='sequence', increment=6, lease='1s'").unwrap();
    edit("kind='sequence', order='dense'", "kind='sequence', order='dense', redis_keys=['a*']").unwrap();
    edit(LEAF, &LEAF.replace("@db", "@replacement")).unwrap();
    edit("scramble='tail', workers='1-3,7'", "scramble='tail', workers='0-7'").unwrap();
    edit("scramble=true, scramble_key_file='k'", "scramble=true, scramble_key_file='k', workers='0'")
        .unwrap();
    let frozen = [
        ("scramble='tail'", "scramble='tail', workers='0-511'", "`scramble_key_file`"),
        ("scramble=true, workers='0-3'", "scramble=true, workers='0-1,3-9'", "`scramble_key_file`"),
        (
            "kind='sequence', scramble=true",
            "kind='sequence', scramble=true, increment=2",
            "`scramble_key_file`",
        ),
        ("", "kind='ulid'", "`kind`"),
        ("", "layout='ecp-snowflake'", "`epoch`"),
        ("", "scramble=true", "`scramble`"),
        ("", "format='{n}'", "`format`"),
        ("kind='sequence', increment=2", "kind='sequence', increment=3", "`increment`"),
        ("kind='sequence', increment=2", "kind='sequence'", "`increment`"),
        ("kind='sequence'", "kind='sequence', increment=2, start=2", "`start`"),
        ("kind='sequence'", LEAF, "cannot be added"),
        (LEAF, "kind='sequence'", "fahao detach"),
        (LEAF, &LEAF.replace("order", "other"), "but for its `url`"),
        (LEAF, &LEAF.replace("hunter2", "***"), "give the real one"),
    ];
    for (was, now, reason) in frozen {
        let error = edit(was, now).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Conflict);
        assert!(error.detail().contains(reason) && !error.detail().contains("hunter2"), "{error}");
    }
    let detached = compile(LEAF).unwrap().without_source();
    assert_eq!(detached, compile("kind='sequence'").unwrap());
    assert!(sequence(&detached).source.is_none());
}

#[test]
fn passwords_are_never_shown() {
    let urls = [
        ("mysql://app:hun@ter/2#@db:3306/leaf", "mysql://app:***@db:3306/leaf"),
        ("redis://:hunter2@cache", "redis://:***@cache"),
        ("redis://hunter2@cache", "redis://***@cache"),
        (
            "mysql://db:3306/leaf?user=app&Password=hun@ter&ssl=on",
            "mysql://app:***@db:3306/leaf?sslmode=verify-full",
        ),
        ("mysql://app@db/leaf", "mysql://app@db/leaf"),
    ];
    for (url, shown) in urls {
        let spec = Definition::sequence().source(Source::new(System::Leaf, url, "order")).compile().unwrap();
        assert_eq!(spec.definition().redacted().source.unwrap().url, shown);
        assert!(!format!("{spec:?}").contains("hun"));
    }
}

#[test]
fn names_times_and_durations_are_checked() {
    check_name("Order_1-a.b:c").unwrap();
    for name in ["", "a b", "a/b", "订单", "..", &"a".repeat(129)] {
        assert_refused(check_name(name), "name");
    }
    assert_eq!(parse_time(" 2023-11-15T06:13:20.999+08:00 "), Ok(1_700_000_000_999));
    assert_eq!(parse_duration("1m 30s"), Ok(Duration::from_secs(90)));
    for text in ["", "5", "s", "1.5s", "-1s", "99999999999999999d"] {
        assert_refused(parse_duration(text), "not a duration");
    }
}
