//! Stores as a team finds them: under another client's address, or full.

use fahao_testkit::{StoreKind, StoreServer};

use crate::support::{Node, assert_unique};

#[test]
#[ignore = "needs MariaDB"]
fn a_jdbc_url_serves_as_the_store_and_in_an_import() {
    let db = StoreServer::start(StoreKind::MySql);
    db.execute(
        "CREATE TABLE leaf_alloc (biz_tag VARCHAR(128) PRIMARY KEY, max_id BIGINT NOT NULL, step INT NOT NULL,
            description VARCHAR(256), update_time TIMESTAMP);
         INSERT INTO leaf_alloc (biz_tag, max_id, step) VALUES ('order', 5000, 10)",
    );
    let jdbc = format!("jdbc:mysql://127.0.0.1:{}/fahao?user=fahao&useSSL=false&useUnicode=true", db.port());
    let node = Node::new().store(&jdbc).started();
    node.cli(&["import", "leaf", "--url", &jdbc, "--apply"]).ok();
    assert_eq!(node.http().get("/v1/ids/order").numbers(), [5000]);
    assert_eq!(node.http().get("/v1/generators/order").json()["definition"]["source"]["url"], db.url());
}

#[test]
#[ignore = "needs redis-server"]
fn a_full_redis_heals_as_keys_expire() {
    let redis = StoreServer::start(StoreKind::Redis);
    let mut node = Node::new().store(redis.url()).started();
    node.http().define("invoice", r#"{"kind":"sequence","order":"dense","idempotency_ttl":"3s"}"#);
    let take = |node: &Node, key: &str| node.http().get(&format!("/v1/ids/invoice?idempotency_key={key}"));
    let mut ids = Vec::from_iter((0..20).flat_map(|key| take(&node, &key.to_string()).numbers()));

    // No sweep can bring it under this limit, so the whole of one must pass while it is full.
    redis.execute("CONFIG SET maxmemory 1");
    let refused = take(&node, "refused");
    assert!(refused.status == 503 && refused.body.contains("raise maxmemory"), "{refused:?}");
    node.kill();
    node.start();
    fahao_testkit::wait_until("the sweep", || {
        assert_eq!(take(&node, "refused").status, 503);
        redis.execute("HLEN fahao:replies/invoice") == "0"
    });

    redis.execute("CONFIG SET maxmemory 0");
    fahao_testkit::wait_until("an ID", || take(&node, "refused").status == 200);
    ids.extend(take(&node, "refused").numbers());
    assert_eq!(ids.last(), Some(&21));
    assert_unique(ids);
}

#[test]
#[ignore = "needs etcd-server"]
fn a_full_etcd_is_swept_as_keys_expire() {
    let args = vec!["--quota-backend-bytes=4000000".into()];
    let etcd =
        StoreServer::start_with(StoreKind::Etcd, fahao_testkit::Options { args, ..Default::default() });
    let node = Node::new().store(etcd.url()).started();
    // They outlast the last reports that the node can write by more than clocks may differ.
    node.http().define("invoice", r#"{"kind":"sequence","order":"dense","idempotency_ttl":"14s"}"#);
    let take = |key: u32| node.http().get(&format!("/v1/ids/invoice?idempotency_key={key}"));
    assert_eq!(Vec::from_iter((0..20).flat_map(|key| take(key).numbers())), Vec::from_iter(1..=20));

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let store = fahao_drivers::open(&etcd.url()).unwrap();
    let ballast =
        |index: u32| {
            let record =
                fahao_store::Record { token: fahao_store::Token(1), writes: 1, value: vec![b'x'; 200_000] };
            runtime.block_on(store.commit(&[fahao_store::Op::Create(
                fahao_store::Key::new("ballast", index.to_string()),
                record,
            )]))
        };
    assert!((0..1000).any(|index| ballast(index).is_err_and(|error| error.to_string().contains("quota"))));
    let replies = || runtime.block_on(store.scan("replies/invoice", None)).unwrap().records.len();
    assert_eq!((take(20).status, replies()), (503, 20));
    fahao_testkit::wait_until("the sweep", || replies() == 0);
}
