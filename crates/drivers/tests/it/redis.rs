use fahao_store::Op;
use fahao_store::conformance::{create, get, record};
use fahao_testkit::StoreKind::Redis;
use fahao_testkit::{Options, Proxy, Replica, Sentinel, StoreServer, free_port};

use crate::remote::{PASSWORD, assert_demotion_is_noticed, assert_refused, assert_risks, key, open, reach};

crate::common_tests!(Redis, "needs redis-server", [conforms, rides_out_faults, checks_passwords, speaks_tls]);

#[tokio::test]
#[ignore = "needs redis-server"]
async fn minds_settings_rights_and_keys() {
    let server = StoreServer::start(Redis);
    let url = server.url();
    server.execute("CONFIG SET maxmemory-policy volatile-lru");
    assert_risks(&url, &[]).await;
    server.execute("CONFIG SET appendonly no appendfsync everysec no-appendfsync-on-rewrite yes");
    server.execute("CONFIG SET maxmemory-policy allkeys-lru");
    assert_risks(&url, &["appendonly no", "everysec", "on-rewrite", "allkeys-lru"]).await;

    server.execute("ACL SETUSER app on >hunter2 ~fahao:* +eval +hget +hset +hscan +info +time");
    let app = url.replace("://", "://app:hunter2@");
    assert_risks(&app, &["cannot be read"]).await;
    let store = open(&app);
    let token = create(&*store, &key("k"), "").await.token;
    assert_refused(
        store.commit(&[Op::Create(key("half"), record("")), Op::Delete(key("k"), token)]).await,
        "HDEL",
    );
    assert_eq!(get(&*store, &key("half")).await, None);
    assert_refused(open(&format!("{app}?prefix=other")).read(&[key("k")]).await, "permission denied");

    assert_eq!(get(&*open(&format!("{url}/1")), &key("k")).await, None);
    assert_refused(open(&format!("{url}/99")).probe().await, "DB index");
    assert_refused(fahao_drivers::open(&format!("{url}/ids")), "number");
    server.execute("SET theirs:f 1");
    assert_refused(open(&format!("{url}?prefix=theirs")).read(&[key("k")]).await, "did not write");
    server.flush();
    create(&*store, &key("k"), "").await;

    server.execute("CONFIG SET replica-read-only no");
    assert_demotion_is_noticed(&url, || {
        drop(server.execute(&format!("REPLICAOF 127.0.0.1 {}", free_port())))
    })
    .await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn follows_sentinel() {
    let primary =
        StoreServer::start_with(Redis, Options { password: Some(PASSWORD.into()), ..Options::default() });
    let replica = Replica::start(&primary);
    let sentinel = Sentinel::start(&primary, "hunter2");
    let base = primary.url_via(&[free_port(), sentinel.port()]);
    assert_refused(open(&format!("{base}?sentinel=main")).probe().await, "sentinel_password");
    assert_refused(open(&format!("{base}?sentinel=x&sentinel_password=hunter2")).probe().await, "no primary");
    assert_refused(
        open(&format!("redis://hunter2@127.0.0.1:{}", sentinel.port())).probe().await,
        "sentinel=",
    );

    let store = open(&format!("{base}?sentinel=main&sentinel_password=hunter2"));
    let kept = create(&*store, &key("kept"), "").await;
    let before = store.probe().await.unwrap().server;
    replica.catch_up(&primary);
    sentinel.fail_over(&replica);
    assert!(store.probe().await.is_err(), "the old primary was still used");
    reach(&*store).await;
    assert_eq!(get(&*store, &key("kept")).await, Some(kept));
    drop(sentinel);
    assert_ne!(store.probe().await.unwrap().server, before);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn no_commit_reaches_a_new_server_unannounced() {
    let [old, new] = [(); 2].map(|()| StoreServer::start(Redis));
    let proxy = Proxy::start(old.port());
    let store = open(&old.url_via(&[proxy.port()]));
    create(&*store, &key("k"), "").await;
    // A dropped call takes the pool's connection with it, and no failure is seen.
    proxy.black_hole();
    assert!(tokio::time::timeout(std::time::Duration::from_millis(10), store.probe()).await.is_err());
    proxy.retarget(new.port());
    let ops = ["k", "beside"].map(|name| [Op::Create(key(name), record(""))]);
    for outcome in futures_util::future::join_all(ops.iter().map(|ops| store.commit(ops))).await {
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains("another has taken its place"), "{error}");
    }
    assert_eq!(store.read(&[key("k"), key("beside")]).await.unwrap(), [None, None]);
}
