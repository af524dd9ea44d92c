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
