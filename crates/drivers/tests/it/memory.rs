//! What needs no database: the memory store, the limits and the URLs.

use fahao_drivers::{open, redact};
use fahao_store::conformance::{self, record};
use fahao_store::{Key, MAX_COMMIT_BYTES, Op, Record};

#[tokio::test]
async fn conforms() {
    let store = open("memory://").unwrap();
    conformance::run(&[store.clone(), store]).await;
}

#[tokio::test]
async fn calls_past_a_limit_are_refused() {
    let store = open("memory://").unwrap();
    let create = |namespace: &str, name: &[u8]| Op::Create(Key::new(namespace, name), record(""));
    for (ops, cause) in [
        (vec![create("f", &[0; 513])], "512 bytes"),
        (vec![create(&"f".repeat(161), b"")], "160 bytes"),
        (vec![create("", b"")], "letters"),
        (vec![create("a b", b"")], "letters"),
        (vec![create("f", b"a"), create("f", b"b"), create("f", b"a")], "once"),
        ((0..1025u32).map(|i| create("f", &i.to_be_bytes())).collect(), "1024 keys"),
        (vec![Op::Create(Key::new("f", ""), record(vec![0; MAX_COMMIT_BYTES + 1]))], "bytes in a commit"),
        (vec![Op::Create(Key::new("f", ""), Record { writes: 1 << 63, ..record("") })], "2^63"),
    ] {
        let error = store.commit(&ops).await.unwrap_err();
        assert!(error.is_permanent() && error.to_string().contains(cause), "{error}");
    }
    assert_eq!(store.scan("f", None).await.unwrap().records, []);
}

#[test]
fn an_unknown_scheme_lists_the_known_ones() {
    for url in ["", "fahao.db", "mongodb://user:hunter2@db", "user:hunter2://"] {
        let error = open(url).err().unwrap().to_string();
        assert!(error.contains("sqlite://") && !error.contains("hunter2"), "{error}");
    }
}

#[test]
fn passwords_are_hidden() {
    for (url, shown) in [
        ("mysql://app:secret@db:3306/ids", "mysql://app:***@db:3306/ids"),
        ("mysql://app:s@e/c?r#e:t@db/ids", "mysql://app:***@db/ids"),
        ("mysql://app@db/ids", "mysql://app@db/ids"),
        ("redis://secret@cache", "redis://***@cache"),
        ("redis://:secret@cache?sentinel_password=a@b&c", "redis://:***@cache?sentinel_password=***"),
        ("postgres://db/ids?Password=secret", "postgres://db/ids?Password=***"),
        ("app:se://cret@db", "app:***@db"),
        ("sqlite:///a:b@c/fahao.db", "sqlite:///a:b@c/fahao.db"),
    ] {
        assert_eq!(redact(url), shown);
    }
}

#[test]
fn replicas_is_refused_where_there_are_none() {
    for url in ["memory://?replicas=all", "sqlite:///nowhere/fahao.db?replicas=synchronous"] {
        let error = fahao_drivers::open(url).err().expect(url);
        assert!(error.is_permanent() && error.to_string().contains("`replicas` is for"), "{error}");
    }
}
