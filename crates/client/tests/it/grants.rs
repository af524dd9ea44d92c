//! Grants that must not be used.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fahao_client::{Client, ErrorKind, Generator};
use serde_json::{Value, json};

use crate::support::{assert_fails, generator, impostor};

const EPOCH_MS: u64 = 1_288_834_974_657;

fn now_ms() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
}

fn with(mut document: Value, changes: &Value) -> Value {
    document.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    document
}

/// A generator whose node, with a clock that leads by `lead_ms`, answers each reservation with `grant`.
fn lent(definition: Value, lead_ms: u64, grant: impl Fn(&str) -> Value + Send + 'static) -> Generator {
    let node = impostor(move |request| {
        let terms = json!({ "local": true, "integer": true, "definition": definition });
        let reply = if request.starts_with("GET") { terms } else { grant(request) };
        Some(with(json!({ "now_ms": now_ms() + lead_ms }), &reply))
    });
    generator(&Client::builder(&node).timeout(Duration::from_millis(400)).build().unwrap(), "lent")
}

fn sequence(changes: Value) -> Generator {
    let range =
        json!({ "first": "15", "count": 3, "increment": 10, "period": 0, "receipt": "", "left": "99" });
    let definition = json!({ "kind": "sequence", "start": 15, "increment": 10, "max": 100_000 });
    lent(definition, 0, move |_| with(range.clone(), &changes))
}

fn window(from: u64, until: u64) -> Value {
    json!({ "worker": 5, "from": from.to_string(), "until": until.to_string(), "receipt": "r" })
}

/// The outcome of one call on each, all at once.
fn assert_malformed(cases: Vec<Value>, make: impl Fn(Value) -> Generator + Sync) {
    std::thread::scope(|scope| {
        for changes in cases {
            let named = std::thread::Builder::new().name(changes.to_string());
            let check = || assert_fails(make(changes).next_u64(), ErrorKind::Unavailable, "malformed");
            named.spawn_scoped(scope, check).unwrap();
        }
    });
}

#[test]
fn a_malformed_range_is_not_used() {
    let cases = vec![
        json!({ "count": 0 }),
        json!({ "count": u64::MAX }),
        json!({ "increment": 0 }),
        json!({ "increment": 15 }),
        json!({ "first": "5" }),
        json!({ "first": "16" }),
        json!({ "first": "-15" }),
        json!({ "first": "99985" }),
        json!({ "first": null }),
        json!({ "period": 1 }),
        json!({ "lost": true }),
        json!({ "now_ms": i64::MAX }),
    ];
    assert_malformed(cases, sequence);
}

#[test]
fn a_range_that_comes_twice_is_used_once() {
    let ids = sequence(json!({ "increment": 20 }));
    assert_eq!([(); 3].map(|()| ids.next_u64().unwrap()), [15, 35, 55]);
    assert_fails(ids.next_u64(), ErrorKind::Conflict, "share one store");
}

#[test]
fn a_lower_range_is_used_only_if_it_is_of_another_share() {
    let ranges =
        std::sync::Mutex::new([(1001, 2), (2, 2), (7, 4)].into_iter().chain(std::iter::repeat((7, 4))));
    let ids = lent(json!({ "kind": "sequence" }), 0, move |_| {
        let (first, step) = ranges.lock().unwrap().next().unwrap();
        json!({ "first": first.to_string(), "count": 2, "increment": step, "period": 0, "receipt": "", "left": "99" })
    });
    assert_eq!([(); 4].map(|()| ids.next_u64().unwrap()), [1001, 1003, 2, 4]);
    assert_fails(ids.next_u64(), ErrorKind::Conflict, "share one store");
}

#[test]
fn a_malformed_window_is_not_used() {
    let now = now_ms() - EPOCH_MS;
    let cases = vec![
        json!({ "worker": 1024 }),
        window(now, now),
        window(now, (1 << 41) + 1),
        json!({ "lost": true }),
    ];
    let make = |changes| lent(json!({}), 0, move |_| with(window(now, now + 60_000), &changes));
    assert_eq!(make(json!({})).next_u64().unwrap() >> 12 & 1023, 5);
    assert_malformed(cases, make);
}

#[test]
fn nothing_is_stamped_past_a_window_on_a_bad_extension_or_an_overlapping_claim() {
    for (extension, kind) in
        [(json!({ "lost": true }), ErrorKind::Conflict), (json!({ "worker": 6 }), ErrorKind::Unavailable)]
    {
        let (from, until) = (now_ms() - EPOCH_MS, now_ms() - EPOCH_MS + 1000);
        let claims = std::sync::atomic::AtomicU64::new(0);
        let ids = lent(json!({}), 0, move |request| match request {
            _ if request.contains("extend") => with(window(from, until + 60_000), &extension),
            _ if claims.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0 => window(from, until),
            _ => window(from - 1, until + 60_000),
        });
        let error = loop {
            match ids.next_u64() {
                Ok(id) => assert!(id >> 22 < until),
                Err(error) => break error,
            }
            std::thread::sleep(Duration::from_millis(5));
        };
        assert_eq!(error.kind(), kind, "{error}");
    }
}

#[test]
fn a_wrong_clock_yields_to_the_nodes() {
    const HOUR_MS: u64 = 3_600_000;
    // This window would admit the wrong time too.
    let from = now_ms() - EPOCH_MS;
    let ids = lent(json!({}), HOUR_MS, move |_| window(from, from + 2 * HOUR_MS));
    assert!((ids.next_u64().unwrap() >> 22).abs_diff(from + HOUR_MS) < 60_000);
}
