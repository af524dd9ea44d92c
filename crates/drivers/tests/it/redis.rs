use std::time::Instant;

use fahao_store::Op;
use fahao_store::conformance::{create, get, record};
use fahao_testkit::StoreKind::Redis;
use fahao_testkit::{Fate, Options, Proxy, Replica, ReplicaSet, Sentinel, StoreServer, free_port};

use crate::remote::{PASSWORD, assert_demotion_is_noticed, assert_refused, assert_risks, key, open, reach};
use crate::replicas::{
    assert_setting_is_checked, assert_surveyed, assert_unconfirmed, confirmed, fails_over, settle,
    size_and_rounds,
};

crate::common_tests!(Redis, "needs redis-server", [conforms, rides_out_faults, checks_passwords, speaks_tls]);
crate::common_tests!(
    Redis,
    "needs redis-server",
    replicas,
    [knows_a_lone_server, confirms, deposes, keeps_confirmed_writes]
);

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

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_first_replica_is_no_change_of_server() {
    let primary = StoreServer::start(Redis);
    let store = open(&primary.url());
    let before = store.probe().await.unwrap();
    assert!(primary.execute("INFO server").contains(&format!("run_id:{}\r", before.server)));
    let replica = Replica::start(&primary);
    let after = store.probe().await.unwrap();
    assert!(after.server == before.server && after.replication.has_asynchronous_replica);
    drop(replica);
    assert!(store.probe().await.unwrap().replication.is_replicated);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn a_replica_confirms_only_with_a_whole_append_only_file() {
    let set = ReplicaSet::start(Redis, 2);
    for (setting, wrong, right) in [("appendfsync", "everysec", "always"), ("slave-read-only", "no", "yes")] {
        let [change, undo] = [wrong, right].map(|value| format!("CONFIG SET {setting} {value}"));
        assert_setting_is_checked(&set, [&change, &undo], setting).await;
    }
    let (store, primary, replica) = (open(&set.url_with("replicas=all")), &set.members[0], &set.members[1]);
    create(&*store, &key("k"), "").await;
    confirmed(&*store, "2").await;

    // An ordinary rewrite leaves the old file in use. This one never ends.
    replica.execute("CONFIG SET rdb-key-save-delay 100000000");
    replica.execute("BGREWRITEAOF");
    create(&*store, &key("during a rewrite"), "").await;
    let run = confirmed(&*store, "2").await;

    // It misses more than the backlog holds, so it resyncs in full under the same replication ID.
    set.lag(1);
    primary.execute("CONFIG SET repl-backlog-size 16384");
    for round in 0..20 {
        create(&*store, &key(&round.to_string()), "x".repeat(100_000)).await;
    }
    assert_unconfirmed(&*store, "2", "link to the primary is down").await;
    set.end_lag(1);
    assert!(!assert_unconfirmed(&*store, "2", "not yet whole").await);
    replica.execute("CONFIG SET rdb-key-save-delay 0 appendonly no");
    replica.execute("CONFIG SET appendonly yes");
    assert_ne!(confirmed(&*store, "2").await, run);
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn keeps_confirmed_writes_under_sentinel() {
    let (size, rounds) = size_and_rounds();
    fails_over(ReplicaSet::start_with_sentinel(size), rounds).await;
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn believes_the_sentinel_that_knows_of_the_latest_failover() {
    let mut set = ReplicaSet::start_with_sentinel(2);
    set.fail_over(1, Fate::Killed);
    let deposed = StoreServer::start(Redis);
    let (stale, current) = (Sentinel::start(&deposed, "watcher"), set.sentinel().unwrap());
    let silent = Proxy::start(current.port());
    silent.black_hole();
    let base = deposed.url_via(&[silent.port(), stale.port(), current.port()]);
    let store = open(&format!("{base}?sentinel=main&sentinel_password=watcher&replicas=all"));
    let facts = settle(&*store).await.replication;
    assert_eq!((facts.name, facts.servers.len()), (set.name(1), 2));
    assert_surveyed(&*store, &[format!("{} ReadOnly", set.name(0)), format!("{} None", set.name(1))]).await;

    current.execute("ACL SETUSER app on >hunter2 +sentinel|get-master-addr-by-name");
    let narrow = format!(
        "{}?sentinel=main&sentinel_user=app&sentinel_password=hunter2",
        deposed.url_via(&[current.port()])
    );
    assert_eq!(open(&narrow).probe().await.unwrap().replication.name, set.name(1));
    assert_refused(open(&format!("{narrow}&replicas=all")).probe().await, "SENTINEL REPLICAS");
}

#[tokio::test]
#[ignore = "needs redis-server"]
async fn stops_waiting_for_a_hung_primary_once_sentinel_names_another() {
    let mut set = ReplicaSet::start_with_sentinel(2);
    let store = open(&set.url());
    set.members[0].pause();
    let failover = std::thread::spawn(move || {
        set.promote(1, Fate::Paused);
        (Instant::now(), set)
    });
    let name = settle(&*store).await.replication.name;
    let (promoted, set) = failover.join().unwrap();
    assert!(name == set.name(1) && promoted.elapsed().as_millis() < 1500, "{:?}", promoted.elapsed());
}
